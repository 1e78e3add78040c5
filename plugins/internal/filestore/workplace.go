package filestore

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/sluice/sluice/engine"
)

var _ engine.Workplace = folder{}

// HostFolder implements engine.FolderHost for a plugin's store.
func HostFolder(s Store, url string) (engine.Folder, bool) {
	dir, err := s.Resolve(url)
	return NewFolder(s, dir), err == nil
}

// SiteOf implements engine.Sited for a plugin's store and paths.
func SiteOf(s Store, paths ...string) engine.Site {
	var site engine.Site
	for _, p := range paths {
		site.URLs = append(site.URLs, s.URL(p))
	}
	cluster, ok := s.(*hdfsStore)
	if !ok {
		return site
	}
	name := cluster.user()
	if login := cluster.kerberos; login == nil {
		site.User = name
	} else {
		site.Ticket = login.keytab == ""
		name = login.principal[:strings.IndexAny(login.principal+"@", "/@")]
	}
	site.Home = s.URL(path.Join("/user", name))
	return site
}

func (f folder) Site() engine.Site { return SiteOf(f.store, f.dir) }

func (f folder) Child(name string) engine.Workplace { return folder{f.store, path.Join(f.dir, name)} }

func (f folder) RemoveAll(ctx context.Context) error { return f.store.RemoveAll(ctx, f.dir) }

// privateMaker is a Store whose directories have modes.
type privateMaker interface {
	mkdirPrivate(ctx context.Context, dir string) error
}

func (f folder) Make(ctx context.Context) error {
	maker, ok := f.store.(privateMaker)
	if !ok {
		return nil
	}
	if err := f.store.MkdirAll(ctx, path.Dir(f.dir)); err != nil {
		return err
	}
	if err := maker.mkdirPrivate(ctx, f.dir); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

func (l local) mkdirPrivate(_ context.Context, dir string) error {
	return l.fail("make directory", dir, os.Mkdir(dir, 0o700))
}

func (s *hdfsStore) mkdirPrivate(ctx context.Context, dir string) error {
	return s.do(ctx, "make directory", dir, func(c *client) error { return c.Mkdir(dir, 0o700) })
}
