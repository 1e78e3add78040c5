package filestore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/colinmarc/hdfs/v2"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/retry"
)

type hdfsStore struct {
	env              *engine.Env
	name             string   // the authority in its URLs
	known            []string // its NameNodes
	timeouts         timeouts
	umask            fs.FileMode
	replication      int   // 0 leaves it to the NameNode
	blockSize        int64 // likewise
	trash            bool  // asked for by the client's configuration
	kerberos         *kerberos
	servicePrincipal string
	protected        bool // whether DataNodes are spoken to with SASL
	shunned          shunList
	web              func() (Store, error) // the same cluster, for erasure-coded files

	loginMu  sync.Mutex
	loggedIn bool
	options  hdfs.ClientOptions

	mu        sync.Mutex
	addresses []string // known, in the order to try them
	idle      []*client
	closed    bool
}

func openHDFS(settings *Settings, at address, env *engine.Env) (Store, error) {
	conf, err := settings.loadHadoopConf()
	if err != nil {
		return nil, err
	}
	for _, fallback := range []string{settings.DefaultFS, conf.values["fs.defaultFS"], conf.values["fs.default.name"]} {
		if other := parseAddress(strings.TrimSpace(fallback)); at.authority == "" && other.scheme == "hdfs" {
			at.authority = other.authority
		}
	}
	if at.authority == "" || strings.ContainsAny(at.authority, "@, $") {
		return nil, errors.New("an hdfs:// URL must name one NameNode or name service, as in hdfs://host:8020; the user goes in hdfsUsername")
	}
	s := &hdfsStore{
		env: env,
		timeouts: timeouts{
			connect:  conf.millis("ipc.client.connect.timeout", 10*time.Second),
			nameNode: conf.millis("ipc.client.rpc-timeout.ms", 30*time.Second),
			dataNode: conf.millis("dfs.client.socket-timeout", time.Minute),
		},
		umask:       conf.umask(),
		replication: int(conf.number("dfs.replication")),
		blockSize:   conf.blockSize(),
		trash:       conf.trash(),
	}
	if s.name, s.known, err = conf.nameNodes(at.authority); err != nil {
		return nil, err
	}
	for _, address := range s.known {
		if _, err := strconv.ParseUint(address[strings.LastIndexByte(address, ':')+1:], 10, 16); err != nil {
			return nil, cmp.Or(conf.err, fmt.Errorf("the NameNode address %s has no valid port", address))
		}
	}
	s.addresses = s.known
	s.web = sync.OnceValues(func() (Store, error) { return s.overHTTP(settings, conf, env) })
	if s.kerberos, err = settings.kerberos(conf); err != nil {
		return nil, err
	}
	if s.kerberos != nil && strings.Contains(conf.text("hadoop.rpc.protection"), "privacy") {
		env.Log.Warn("hadoop.rpc.protection is privacy, but sluice's requests to the NameNode, with their paths, are not encrypted")
	}
	s.options = hdfs.ClientOptionsFromConf(conf.values)
	s.servicePrincipal, _, _ = strings.Cut(cmp.Or(conf.text("dfs.namenode.kerberos.principal"), "nn/_HOST"), "@")
	s.options.KerberosClient, s.options.KerberosServicePrincipleName = nil, s.servicePrincipal
	s.options.User = settings.hdfsUser()
	s.protected = s.options.DataTransferProtection != ""
	if s.options.User == "" && s.kerberos == nil {
		return nil, errors.New("this account has no name: set hdfsUsername or HADOOP_USER_NAME")
	}
	return s, conf.err
}

func (s *Settings) hdfsUser() string {
	return cmp.Or(s.HDFSUsername, os.Getenv("HADOOP_USER_NAME"), accountName())
}

func accountName() string {
	if me, err := user.Current(); err == nil {
		return me.Username
	}
	return ""
}

func (s *hdfsStore) Resolve(location string) (string, error) {
	at := parseAddress(location)
	clean := path.Clean(at.path)
	ours := at.authority == "" || at.authority == s.name || slices.Contains(s.known, withPort(at.authority))
	switch {
	case at.scheme != "" && (at.scheme != "hdfs" || !ours):
		return "", fmt.Errorf("the path is not on %s; all the paths of one plugin must be on one file system", s.URL(""))
	case !path.IsAbs(clean):
		return "", fmt.Errorf("%q is not an absolute path: on HDFS a path starts with /", location)
	case strings.Contains(clean, ":"):
		return "", fmt.Errorf("%q holds a colon, which HDFS does not allow in a name", at.path)
	case strings.HasPrefix(clean+"/", "/.reserved/"):
		return "", errors.New("paths under /.reserved are refused, as they give an encryption zone's data undecrypted")
	}
	return clean, nil
}

func (s *hdfsStore) URL(path string) string { return "hdfs://" + s.name + path }

func (s *hdfsStore) retryPolicy() retry.Policy { return s.env.Retry }

func (s *hdfsStore) fail(ctx context.Context, op, path string, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	}
	return fmt.Errorf("%s %s: %w", op, s.URL(path), err)
}

// hold repeats work until it succeeds or fails for good. On success the caller has the client.
func (s *hdfsStore) hold(ctx context.Context, op, path string, work func(*client) error) (c *client, err error) {
	err = s.env.Retry.Do(ctx, "HDFS", func() error {
		if c, err = s.take(ctx); err == nil {
			if err = c.explain(work(c)); err != nil {
				s.give(c, err)
			}
		}
		return s.fail(ctx, op, path, err)
	})
	return c, err
}

func (s *hdfsStore) do(ctx context.Context, op, path string, work func(*client) error) error {
	c, err := s.hold(ctx, op, path, work)
	if err == nil {
		s.give(c, nil)
	}
	return err
}

func status(fi fs.FileInfo) *hdfs.FileStatus {
	status, _ := fi.Sys().(*hdfs.FileStatus)
	return status
}

func hdfsInfo(path string, fi fs.FileInfo) Info {
	return Info{
		Path: path, Size: fi.Size(), ModTime: fi.ModTime().UTC(), ID: status(fi).GetFileId(),
		IsDir: fi.IsDir(), Special: fi.Mode()&fs.ModeSymlink != 0,
	}
}

func (s *hdfsStore) Stat(ctx context.Context, path string) (info Info, err error) {
	err = s.do(ctx, "stat", path, func(c *client) error {
		fi, err := c.Stat(path)
		if err == nil {
			info = hdfsInfo(path, fi)
		}
		return err
	})
	return info, err
}

func (s *hdfsStore) List(ctx context.Context, dir string) (infos []Info, err error) {
	err = s.do(ctx, "list", dir, func(c *client) error {
		f, err := c.Open(dir)
		if errors.Is(err, hdfs.ErrErasureCoded) || err == nil && !f.Stat().IsDir() {
			return final{errNotDirectory}
		} else if err != nil {
			return err
		}
		entries, err := f.Readdir(0)
		if err != nil {
			return err // the entries before it would be listed again by the next try
		}
		for _, fi := range entries {
			infos = append(infos, hdfsInfo(path.Join(dir, fi.Name()), fi))
		}
		return nil
	})
	// The NameNode compares names as signed bytes.
	slices.SortFunc(infos, func(a, b Info) int { return strings.Compare(a.Path, b.Path) })
	return infos, err
}

func (s *hdfsStore) MkdirAll(ctx context.Context, dir string) error {
	return s.do(ctx, "make directory", dir, func(c *client) error { return c.MkdirAll(dir, 0o777&^s.umask) })
}

func (s *hdfsStore) Publish(ctx context.Context, from, to string) error {
	return s.MoveDir(ctx, from, to)
}

// MoveDir goes by the file's id to tell whether a rename whose reply was lost took effect.
func (s *hdfsStore) MoveDir(ctx context.Context, from, to string) error {
	var id uint64
	return s.do(ctx, "rename "+s.URL(from)+" to", to, func(c *client) error {
		if id == 0 {
			fi, err := c.Stat(from)
			if err != nil {
				return err
			}
			id = status(fi).GetFileId()
		} else if fi, err := c.Stat(to); IgnoreMissing(err) != nil || err == nil && status(fi).GetFileId() == id {
			return err
		}
		return c.Rename(from, to)
	})
}

func (s *hdfsStore) Imitate(ctx context.Context, dir, model string) error {
	return s.do(ctx, "copy the owner and mode of", model, func(c *client) error {
		fi, err := c.Stat(model)
		if err != nil {
			return err
		}
		summary, err := c.GetContentSummary(model)
		if err != nil {
			return err
		}
		const aclBit = 1 << 12 // how Hadoop 2 tells of an ACL; Hadoop 3 has flags for that, encryption and snapshots
		st := status(fi)
		mode := st.GetPermission().GetPerm()
		if st.GetFlags() != 0 || mode >= aclBit || st.GetStoragePolicy() != 0 || summary.NameQuota() >= 0 || summary.SpaceQuota() >= 0 {
			return final{errors.New("it has an ACL, a quota, a policy or snapshots")}
		}
		if err := c.Chmod(dir, fs.FileMode(mode)); err != nil {
			return err
		}
		return c.Chown(dir, st.GetOwner(), st.GetGroup())
	})
}

func (s *hdfsStore) Remove(ctx context.Context, path string) error {
	return s.do(ctx, "remove", path, func(c *client) error { return IgnoreMissing(c.Remove(path)) })
}

func (s *hdfsStore) RemoveAll(ctx context.Context, tree string) error {
	if err := checkRemovable(tree); err != nil {
		return err
	}
	return s.do(ctx, "remove", tree, func(c *client) error { return c.RemoveAll(tree) })
}

// inTrash is where Hadoop's shell would put a path that this user deletes.
func (c *client) inTrash(name string) string {
	short, _, _ := strings.Cut(c.User(), "/")
	return path.Join("/user", short, ".Trash/Current", name)
}

func (s *hdfsStore) PrepareTrash(ctx context.Context, dir string) (enabled bool, err error) {
	err = s.do(ctx, "make a place in the trash for", dir, func(c *client) error {
		defaults, err := c.ServerDefaults()
		if enabled = s.trash || defaults.TrashInterval > 0; err != nil || !enabled {
			return err
		}
		return c.MkdirAll(c.inTrash(dir), 0o700)
	})
	return enabled, err
}

func (s *hdfsStore) Trash(ctx context.Context, name, as string) error {
	return s.do(ctx, "move to the trash", name, func(c *client) error {
		to := c.inTrash(as)
		if _, err := c.Stat(to); err == nil {
			to += strconv.FormatInt(time.Now().UnixMilli(), 10)
		} else if IgnoreMissing(err) != nil {
			return err
		}
		err := c.Rename(name, to)
		if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		// Either the file is gone, or the trash lacks its directory.
		if err := c.MkdirAll(path.Dir(to), 0o700); err != nil {
			return err
		}
		if _, err := c.Stat(name); err != nil {
			return IgnoreMissing(err)
		}
		return c.Rename(name, to)
	})
}
