package filestore

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/retry"
)

// protocol is what a remote store needs of a kind of server. Each call makes one try, and marks an
// error that may pass with retry.Transient. Errors do not name the path.
type protocol interface {
	stat(ctx context.Context, name string) (Info, error)
	list(ctx context.Context, dir string) ([]Info, error)
	// read streams the bytes from offset up to at least end, or fails with ErrChanged. The stream
	// may stop early with no error.
	read(ctx context.Context, file Info, offset, end int64) (io.ReadCloser, error)
	// write stores content in place of any file there. It first reads content once the file is
	// open, so that removing it after that leaves nothing.
	write(ctx context.Context, name string, perm fs.FileMode, content io.Reader) error
	mkdirAll(ctx context.Context, dir string) error
	// move replaces any file at to, if the server is willing.
	move(ctx context.Context, from Info, to string) error
	// remove deletes a file, a link or an empty directory.
	remove(ctx context.Context, name string) error
	Close() error
}

// treeRemover is a protocol with a better way to delete a tree than entry by entry.
type treeRemover interface {
	removeTree(ctx context.Context, tree string) error
}

// remote makes a Store of a protocol. Retries, reading on after a fault, and the checks that a
// file is whole and unchanged are all here.
type remote struct {
	protocol
	env  *engine.Env
	root string             // the start of its URLs
	owns func(address) bool // whether a URL is of this store
	// plainFiles says that the server keeps files on a disk, where they can be rewritten while they
	// are read, and where a rename may refuse to replace one.
	plainFiles bool
	creating   sync.Map // the paths being written, which not every server shows
}

func (s *remote) Resolve(location string) (string, error) {
	at := parseAddress(location)
	switch {
	case at.scheme != "" && !s.owns(at):
		return "", fmt.Errorf("the path is not on %s; all the paths of one plugin must be on one file system", s.root)
	case !path.IsAbs(at.path):
		return "", fmt.Errorf("%q is not an absolute path: on %s a path starts with /", at.path, s.root)
	}
	return path.Clean(at.path), nil
}

func (s *remote) URL(path string) string { return s.root + path }

func (s *remote) retryPolicy() retry.Policy { return s.env.Retry }

func (s *remote) do(ctx context.Context, op, name string, try func() error) error {
	return s.env.Retry.Do(ctx, s.root, func() error { return failure(ctx, op, s.URL(name), try()) })
}

func failure(ctx context.Context, op, url string, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	}
	return fmt.Errorf("%s %s: %w", op, url, err)
}

func (s *remote) Stat(ctx context.Context, name string) (info Info, err error) {
	err = s.do(ctx, "stat", name, func() error {
		info, err = s.stat(ctx, name)
		return err
	})
	return info, err
}

func (s *remote) List(ctx context.Context, dir string) (infos []Info, err error) {
	err = s.do(ctx, "list", dir, func() error {
		infos, err = s.list(ctx, dir)
		return err
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(infos, func(a, b Info) int { return strings.Compare(a.Path, b.Path) })
	return infos, nil
}

var errNotDirectory = errors.New("not a directory")

// isEntry reports whether a name that a server listed is one of something inside the directory.
func isEntry(name string) bool {
	return name != "" && name != "." && name != ".." && !strings.Contains(name, "/")
}

// idOf makes an Info.ID of a server's own word for a file's identity.
func idOf(text string) uint64 {
	sum := fnv.New64a()
	_, _ = io.WriteString(sum, text)
	return sum.Sum64()
}

func (s *remote) MkdirAll(ctx context.Context, dir string) error {
	return s.do(ctx, "make directory", dir, func() error { return s.makeDirs(ctx, dir) })
}

func (s *remote) makeDirs(ctx context.Context, dir string) error {
	err := s.mkdirAll(ctx, dir)
	for try := 0; try < parentTries && errors.Is(err, fs.ErrNotExist); try++ {
		err = s.mkdirAll(ctx, dir)
	}
	return err
}

// Publish takes a move whose reply was lost as done if the file is gone and one of its size is in place.
func (s *remote) Publish(ctx context.Context, from, to string) error {
	var moving *Info
	return s.do(ctx, "move "+s.URL(from)+" to", to, func() error {
		file, err := s.stat(ctx, from)
		if moving != nil && errors.Is(err, fs.ErrNotExist) {
			if there, statErr := s.stat(ctx, to); statErr != nil || there.Size == moving.Size {
				return statErr
			}
		}
		if err != nil {
			return err
		}
		moving = &file
		if err = s.move(ctx, file, to); err != nil && s.plainFiles && !passing(err) {
			return s.moveOver(ctx, file, to, err)
		}
		return err
	})
}

// moveOver is for servers that rename only onto a free name. The old file is kept until the new one is in place.
func (s *remote) moveOver(ctx context.Context, file Info, to string, refusal error) error {
	old, err := s.stat(ctx, to)
	if passing(err) {
		return err
	}
	aside := Info{Path: path.Join(path.Dir(to), DraftPrefix+strings.ToLower(rand.Text()))}
	if err != nil || old.IsDir {
		return refusal
	}
	if err := s.move(ctx, old, aside.Path); err != nil {
		return err
	}
	if err := s.move(ctx, file, to); err != nil {
		if !passing(err) {
			err = errors.Join(err, s.move(ctx, aside, to))
		}
		return err
	}
	return s.Remove(ctx, aside.Path)
}

func (s *remote) Remove(ctx context.Context, name string) error {
	return s.do(ctx, "remove", name, func() error { return IgnoreMissing(s.remove(ctx, name)) })
}

func (s *remote) RemoveAll(ctx context.Context, tree string) error {
	if err := checkRemovable(tree); err != nil {
		return err
	}
	if remover, ok := s.protocol.(treeRemover); ok {
		return s.do(ctx, "remove", tree, func() error { return IgnoreMissing(remover.removeTree(ctx, tree)) })
	}
	// Removing comes first, so that a link is deleted and never followed.
	if err := s.Remove(ctx, tree); !errors.Is(err, fs.ErrExist) {
		return err
	}
	entries, err := s.List(ctx, tree)
	if err == nil {
		err = Each(ctx, len(entries), func(ctx context.Context, i int) error { return s.RemoveAll(ctx, entries[i].Path) })
	}
	if err != nil {
		return IgnoreMissing(err)
	}
	return s.Remove(ctx, tree)
}
