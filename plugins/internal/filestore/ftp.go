package filestore

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/textproto"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jlaffaye/ftp"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/retry"
)

type ftpProtocol struct {
	*pool[*ftpClient]
	byList *pool[*ftpClient] // sessions that never use MLSD
	account
	tls      *tls.Config // nil for plain FTP
	implicit bool
	timeout  time.Duration
	admitted atomic.Bool // a login has succeeded
}

func openFTP(settings *Settings, at address, env *engine.Env) (Store, error) {
	p := &ftpProtocol{implicit: at.scheme == "ftps", timeout: settings.timeout()}
	port := "21"
	if p.implicit {
		port = "990"
	}
	var err error
	if p.account, err = settings.account(at.authority, port); err != nil {
		return nil, err
	}
	p.user = cmp.Or(p.user, "anonymous")
	if at.scheme != "ftp" {
		if p.tls, err = settings.tlsConfig(); err != nil {
			return nil, err
		}
		p.tls.ServerName, _, _ = net.SplitHostPort(p.address)
		// TLS 1.3 sends tickets that an upload never reads, and closing it then resets the connection and loses its tail.
		p.tls.MaxVersion = tls.VersionTLS12
	}
	p.pool = newPool(func(life context.Context) (*ftpClient, error) { return p.dial(life, false) }, explainFTP)
	p.byList = newPool(func(life context.Context) (*ftpClient, error) { return p.dial(life, true) }, explainFTP)
	return &remote{protocol: p, env: env, root: at.scheme + "://" + p.address, owns: p.owner(at.scheme, port), plainFiles: true}, nil
}

func (p *ftpProtocol) Close() error { return errors.Join(p.pool.Close(), p.byList.Close()) }

type ftpClient struct {
	*ftp.ServerConn
	refusedLogin bool
	unlisted     bool // the server said that it could not open the directory to list
}

// Write is shown the whole dialogue. vsftpd lists a directory that it may not read as empty, and
// says so only in the words of its reply.
func (c *ftpClient) Write(dialogue []byte) (int, error) {
	c.unlisted = c.unlisted || bytes.Contains(dialogue, []byte("failed to open directory"))
	c.refusedLogin = bytes.HasPrefix(dialogue, []byte("5"))
	return len(dialogue), nil
}

func (p *ftpProtocol) dial(life context.Context, noMLSD bool) (*ftpClient, error) {
	c := &ftpClient{}
	options := []ftp.DialOption{ftp.DialWithDebugOutput(c), ftp.DialWithDisabledMLSD(noMLSD)}
	config := p.tls.Clone()
	if config != nil {
		// Servers want each transfer to resume the TLS session of its own login.
		config.ClientSessionCache = tls.NewLRUClientSessionCache(1)
		if p.implicit {
			options = append(options, ftp.DialWithTLS(config))
		} else {
			options = append(options, ftp.DialWithExplicitTLS(config))
		}
	}
	options = append(options, ftp.DialWithDialFunc(func(_, address string) (net.Conn, error) {
		conn, err := dialTimed(life, address, p.timeout)
		if forData := c.ServerConn != nil; err == nil && config != nil && (forData || p.implicit) {
			conn = tls.Client(conn, config)
		}
		return conn, err
	}))
	var err error
	if c.ServerConn, err = ftp.Dial(p.address, options...); refused(err) {
		return nil, final{fmt.Errorf("the server refused the connection or TLS: %w", err)}
	} else if errors.As(err, new(textproto.ProtocolError)) {
		return nil, final{errors.New("the server does not speak FTP on this port: check the protocol and the port")}
	} else if err != nil {
		return nil, err
	}
	switch err = c.Login(p.user, p.password); {
	case err == nil:
		p.admitted.Store(true)
	case p.admitted.Load(): // some servers turn away one connection too many as they do a wrong password
		return nil, retry.Transient(errors.New("the server took no further login: " + err.Error()))
	case c.refusedLogin, refused(err): // the library gives a refusal of the user as bare text
		return nil, final{fmt.Errorf("the server refused the login as %s (%w): check username and password, and whether it wants TLS (ftpes)", p.user, err)}
	}
	return c, err
}

// refused reports whether the server's answer was a lasting no.
func refused(err error) bool {
	reply, ok := errors.AsType[*textproto.Error](err)
	return ok && reply.Code >= 500
}

func explainFTP(err error) error {
	reply, answered := errors.AsType[*textproto.Error](err)
	switch {
	case errors.Is(err, ftp.ErrInvalidCommand):
		return errors.New("FTP cannot carry a name that holds a line break")
	case errors.As(err, new(final)), errors.Is(err, fs.ErrNotExist), errors.Is(err, fs.ErrExist), errors.Is(err, fs.ErrPermission), errors.Is(err, ErrChanged):
		return err
	case !answered:
		return netFault(err)
	case reply.Code < 500: // also an answer out of step, after which the session is of no use
		return retry.Transient(fmt.Errorf("the server said %w", reply))
	case reply.Code == ftp.StatusFileUnavailable, reply.Code == ftp.StatusBadFileName:
		return fmt.Errorf("%w, or the name is not allowed: the server said %w", fs.ErrPermission, reply)
	}
	return fmt.Errorf("the server said %w", reply)
}

func (p *ftpProtocol) stat(ctx context.Context, name string) (info Info, err error) {
	err = p.use(ctx, func(c *ftpClient) error {
		if info, err = c.stat(name); errors.Is(err, fs.ErrNotExist) {
			return cmp.Or(c.enter(path.Dir(name)), err)
		}
		return err
	})
	return info, err
}

func (p *ftpProtocol) list(ctx context.Context, dir string) ([]Info, error) {
	var infos []Info
	var mayHideLinks bool
	err := p.use(ctx, func(c *ftpClient) error {
		found, err := c.entries(dir)
		for _, info := range found {
			infos = append(infos, info)
			mayHideLinks = mayHideLinks || info.IsDir && c.IsTimePreciseInList()
		}
		return err
	})
	// MLSD may show a link to a directory as the directory, which is not ours to empty.
	if err == nil && mayHideLinks {
		err = p.byList.use(ctx, func(c *ftpClient) error {
			found, err := c.entries(dir)
			for i, info := range infos {
				infos[i].Special = info.Special || found[path.Base(info.Path)].Special
			}
			return err
		})
	}
	if err != nil {
		return nil, err
	}
	const leastShare = 32 // entries that are worth another connection
	shares := slices.Collect(slices.Chunk(infos, max(leastShare, len(infos)/maxDials+1)))
	return infos, Each(ctx, len(shares), func(ctx context.Context, i int) error {
		return p.use(ctx, func(c *ftpClient) error {
			for j, listed := range shares[i] {
				if info, err := c.stat(listed.Path); err == nil {
					info.Link = listed.Special
					shares[i][j] = info
				} else if errors.Is(err, fs.ErrNotExist) {
					// It stays, so that a lock is not missed while it is renewed, but must not pass for an empty file.
					shares[i][j].Special = !listed.IsDir
				} else {
					return err
				}
			}
			return nil
		})
	})
}

func (p *ftpProtocol) read(ctx context.Context, file Info, offset, _ int64) (io.ReadCloser, error) {
	return p.hold(ctx, func(c *ftpClient) (io.Reader, func() error, error) {
		if err := file.still(c.stat(file.Path)); err != nil {
			return nil, nil, err
		}
		transfer, err := c.RetrFrom(file.Path, uint64(offset))
		if err != nil {
			return nil, nil, err
		}
		rest := &io.LimitedReader{R: transfer, N: file.Size - offset}
		return rest, func() error {
			if rest.N == 0 {
				_, _ = io.CopyN(io.Discard, transfer, 1) // for the end of the stream, so that the server sees a clean close
			}
			// Servers answer a transfer that was broken off once or twice, so that session is not used again.
			if err := transfer.Close(); err != nil || rest.N > 0 {
				return errSpent
			}
			return nil
		}, nil
	})
}

func (p *ftpProtocol) write(ctx context.Context, name string, _ fs.FileMode, content io.Reader) error {
	return p.use(ctx, func(c *ftpClient) error { return c.Stor(name, content) })
}

func (p *ftpProtocol) mkdirAll(ctx context.Context, dir string) error {
	return p.use(ctx, func(c *ftpClient) error { return c.mkdirAll(dir) })
}

func (c *ftpClient) mkdirAll(dir string) error {
	if err := c.ChangeDir(dir); !refused(err) || dir == "/" {
		return err
	}
	var refusal error
	for range 3 { // another run may be making or removing the same directories
		if err := c.mkdirAll(path.Dir(dir)); err != nil {
			return err
		}
		if refusal = c.MakeDir(dir); !refused(refusal) {
			return refusal
		}
		if err := c.ChangeDir(dir); !refused(err) {
			return err
		}
	}
	return refusal
}

func (p *ftpProtocol) move(ctx context.Context, from Info, to string) error {
	if strings.ContainsAny(to, "\r\n") { // or the rename would be left half asked
		return explainFTP(ftp.ErrInvalidCommand)
	}
	return p.use(ctx, func(c *ftpClient) error { return c.Rename(from.Path, to) })
}

func (p *ftpProtocol) remove(ctx context.Context, name string) error {
	return p.use(ctx, func(c *ftpClient) error {
		refusal := c.Delete(name)
		if !refused(refusal) {
			return refusal
		}
		if info, err := c.stat(name); err != nil || !info.IsDir {
			return cmp.Or(err, refusal)
		}
		// Some servers will not remove the directory that the session is in.
		if err := c.ChangeDir(path.Dir(name)); err != nil && !refused(err) {
			return err
		}
		if err := c.RemoveDir(name); !refused(err) {
			return err
		}
		return fs.ErrExist
	})
}
