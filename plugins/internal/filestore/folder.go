package filestore

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"path"
	"strings"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/retry"
)

// DraftPrefix starts the name of a file that Put has not finished.
const DraftPrefix = ".draft-"

// claimer is a Store that can tell its own claim from another's after a lost reply.
type claimer interface {
	claim(ctx context.Context, path string) error
}

// retrier is a Store whose writes may fail for a passing cause.
type retrier interface{ retryPolicy() retry.Policy }

type folder struct {
	store Store
	dir   string
}

// NewFolder returns a directory of the store as a place for the engine's files.
func NewFolder(s Store, dir string) engine.Folder { return folder{s, dir} }

func (f folder) URL() string { return f.store.URL(f.dir) }

func (f folder) Put(ctx context.Context, name string, content io.ReadSeeker) error {
	return Put(ctx, f.store, path.Join(f.dir, name), 0o600, content)
}

// Put writes a file that shows whole or not at all, in place of any older one.
func Put(ctx context.Context, s Store, name string, perm fs.FileMode, content io.ReadSeeker) error {
	put := func() error {
		if _, err := content.Seek(0, io.SeekStart); err != nil {
			return err
		}
		draft := path.Join(path.Dir(name), DraftPrefix+strings.ToLower(rand.Text()))
		file, err := s.Create(ctx, draft, perm)
		if err != nil {
			return err
		}
		if _, err = io.Copy(file, content); err == nil {
			err = file.Close()
		}
		if err != nil {
			file.Abort()
			return err
		}
		if err = s.Publish(ctx, draft, name); err != nil {
			discard(ctx, s, draft)
		}
		return err
	}
	if r, ok := s.(retrier); ok {
		return r.retryPolicy().Do(ctx, "writing "+s.URL(name), put)
	}
	return put()
}

// discard makes a short try at deleting a file of a write that failed or was stopped.
func discard(ctx context.Context, s Store, name string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), discardTimeout)
	defer cancel()
	_ = s.Remove(ctx, name)
}

func (f folder) Claim(ctx context.Context, name string) error {
	return Touch(ctx, f.store, path.Join(f.dir, name))
}

// Touch makes an empty file and any missing parents, or fails with fs.ErrExist.
func Touch(ctx context.Context, s Store, name string) error {
	if c, ok := s.(claimer); ok {
		return c.claim(ctx, name)
	}
	file, err := s.Create(ctx, name, 0o666)
	if err != nil {
		return err
	}
	if err = file.Close(); err != nil {
		file.Abort()
	}
	return err
}

func (f folder) Get(ctx context.Context, name string) (io.ReadCloser, error) {
	for try := 0; ; try++ {
		info, err := f.store.Stat(ctx, path.Join(f.dir, name))
		if err != nil {
			return nil, err
		}
		r, err := f.store.Open(ctx, info, 0)
		if !errors.Is(err, ErrChanged) || try == parentTries {
			return r, err
		}
	}
}

func (f folder) List(ctx context.Context) ([]string, error) {
	entries, err := f.store.List(ctx, f.dir)
	var names []string
	for _, e := range entries {
		if name := path.Base(e.Path); !e.IsDir && !strings.HasPrefix(name, DraftPrefix) {
			names = append(names, name)
		}
	}
	return names, IgnoreMissing(err)
}

func (f folder) Remove(ctx context.Context, name string) error {
	if name != "" {
		return f.store.Remove(ctx, path.Join(f.dir, name))
	}
	err := f.store.Remove(ctx, f.dir)
	if !errors.Is(err, fs.ErrExist) {
		return err
	}
	// Drafts that stand alone are those of a run that was killed.
	entries, err := f.store.List(ctx, f.dir)
	for _, e := range entries {
		if !strings.HasPrefix(path.Base(e.Path), DraftPrefix) {
			return nil
		}
	}
	for _, e := range entries {
		err = errors.Join(err, f.store.Remove(ctx, e.Path))
	}
	if err == nil {
		err = f.store.Remove(ctx, f.dir)
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return IgnoreMissing(err)
}
