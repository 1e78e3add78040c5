package filestore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"syscall"

	"github.com/pkg/sftp"

	"github.com/sluice/sluice/engine"
)

const (
	sshPort = "22"
	// sftpRequests is how many reads or writes of 32 KiB one file has under way.
	sftpRequests = 64
)

type sftpProtocol struct{ *pool[*sftp.Client] }

func openSFTP(settings *Settings, at address, env *engine.Env) (Store, error) {
	who, err := settings.account(at.authority, sshPort)
	if err != nil {
		return nil, err
	}
	login, err := settings.sshLogin(who)
	if err != nil {
		return nil, err
	}
	return &remote{
		protocol: sftpProtocol{newPool(login.dial, explainSFTP)}, env: env,
		root: "sftp://" + who.address, owns: who.owner(at.scheme, sshPort), plainFiles: true,
	}, nil
}

func explainSFTP(err error) error {
	err = bare(err)
	status, answered := errors.AsType[*sftp.StatusError](err)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, fs.ErrExist), errors.Is(err, fs.ErrPermission), errors.Is(err, ErrChanged):
		return err
	case answered && status.FxCode() == sftp.ErrSSHFxFailure:
		return fmt.Errorf("the server refused, as it does when a disk is full or a name is taken: %w", err)
	case answered:
		return err
	}
	return netFault(err)
}

func (p sftpProtocol) stat(ctx context.Context, name string) (info Info, err error) {
	err = p.use(ctx, func(c *sftp.Client) error {
		fi, err := c.Stat(name)
		if err == nil {
			info = localInfo(name, fi)
		}
		return err
	})
	return info, err
}

func (p sftpProtocol) list(ctx context.Context, dir string) (infos []Info, err error) {
	err = p.use(ctx, func(c *sftp.Client) error {
		entries, listErr := c.ReadDir(dir)
		// An answer here also shows that the listing was not ended by a broken connection.
		if fi, err := c.Stat(dir); err != nil {
			return err
		} else if !fi.IsDir() {
			return final{errNotDirectory}
		}
		for _, fi := range entries {
			if !isEntry(fi.Name()) {
				continue
			}
			info := localInfo(path.Join(dir, fi.Name()), fi)
			if fi.Mode()&fs.ModeSymlink != 0 {
				if err := followLink(c, &info); err != nil {
					return err
				}
			}
			infos = append(infos, info)
		}
		return listErr
	})
	return infos, err
}

// followLink leaves a broken link as it is. A linked directory gets an id, by which a loop is found.
func followLink(c *sftp.Client, link *Info) error {
	fi, err := c.Stat(link.Path)
	if err != nil {
		return IgnoreMissing(err)
	}
	if *link = localInfo(link.Path, fi); link.IsDir {
		var target string
		target, err = c.RealPath(link.Path)
		link.ID = idOf(target)
	}
	link.Link = true
	return err
}

func (p sftpProtocol) read(ctx context.Context, file Info, offset, end int64) (io.ReadCloser, error) {
	return p.hold(ctx, func(c *sftp.Client) (io.Reader, func() error, error) {
		f, err := c.Open(file.Path)
		if err != nil {
			return nil, nil, err
		}
		fi, err := c.Stat(file.Path)
		if err == nil {
			err = file.still(localInfo("", fi), nil)
		}
		if err != nil {
			_ = f.Close()
			return nil, nil, err
		}
		return io.NewSectionReader(f, offset, end-offset), f.Close, nil
	})
}

func (p sftpProtocol) write(ctx context.Context, name string, perm fs.FileMode, content io.Reader) error {
	return p.use(ctx, func(c *sftp.Client) error {
		f, err := c.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
		if err != nil {
			return err
		}
		if perm&0o077 == 0 {
			_ = f.Chmod(perm) // gateways to other stores have no modes
		}
		size, err := f.ReadFromWithConcurrency(content, sftpRequests)
		if _, canSync := c.HasExtension("fsync@openssh.com"); err == nil && canSync && size > 0 {
			err = f.Sync()
		}
		return cmp.Or(err, f.Close())
	})
}

func (p sftpProtocol) mkdirAll(ctx context.Context, dir string) error {
	return p.use(ctx, func(c *sftp.Client) error {
		err := c.MkdirAll(dir)
		if errors.Is(err, syscall.ENOTDIR) {
			return final{errNotDirectory}
		}
		return err
	})
}

func (p sftpProtocol) move(ctx context.Context, from Info, to string) error {
	return p.use(ctx, func(c *sftp.Client) error {
		if _, ok := c.HasExtension("posix-rename@openssh.com"); ok {
			return c.PosixRename(from.Path, to)
		}
		return c.Rename(from.Path, to)
	})
}

func (p sftpProtocol) remove(ctx context.Context, name string) error {
	return p.use(ctx, func(c *sftp.Client) error {
		fi, err := c.Lstat(name)
		if err != nil {
			return err
		}
		if !fi.IsDir() {
			return c.Remove(name)
		}
		// The protocol has no word for a directory that is not empty.
		if err = c.RemoveDirectory(name); errors.As(err, new(*sftp.StatusError)) {
			return fs.ErrExist
		}
		return err
	})
}
