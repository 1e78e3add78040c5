package publish_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"sync/atomic"

	"github.com/sluice/sluice/plugins/internal/filestore"
)

type faultKind string

const (
	refuse    faultKind = "refuse"     // one call fails
	loseReply faultKind = "lose reply" // one call takes effect, and fails
	stop      faultKind = "stop"       // no more calls take effect, as after a kill
)

var errInjected = errors.New("injected fault")

// faulty is a Store that goes wrong at one of its calls, counting from 1.
type faulty struct {
	filestore.Store
	kind  faultKind
	at    int64
	calls atomic.Int64
}

func (f *faulty) do(call func() error) error {
	switch n := f.calls.Add(1); {
	case f.at == 0 || n < f.at || n > f.at && f.kind != stop:
		return call()
	case f.kind == loseReply:
		_ = call()
	}
	return errInjected
}

func ask[T any](f *faulty, call func() (T, error)) (result T, err error) {
	if failed := f.do(func() error { result, err = call(); return nil }); failed != nil {
		var none T
		return none, failed
	}
	return result, err
}

func (f *faulty) Stat(ctx context.Context, path string) (filestore.Info, error) {
	return ask(f, func() (filestore.Info, error) { return f.Store.Stat(ctx, path) })
}

func (f *faulty) List(ctx context.Context, dir string) ([]filestore.Info, error) {
	return ask(f, func() ([]filestore.Info, error) { return f.Store.List(ctx, dir) })
}

func (f *faulty) Open(ctx context.Context, file filestore.Info, offset int64) (io.ReadCloser, error) {
	return ask(f, func() (io.ReadCloser, error) { return f.Store.Open(ctx, file, offset) })
}

// Create needs no fault of its own for a file that is made and not reported: a stop at Close leaves the same.
func (f *faulty) Create(ctx context.Context, path string, perm fs.FileMode) (filestore.File, error) {
	if err := f.do(func() error { return nil }); err != nil {
		return nil, err
	}
	file, err := f.Store.Create(ctx, path, perm)
	return faultyFile{file, f}, err
}

type faultyFile struct {
	filestore.File
	store *faulty
}

func (f faultyFile) Close() error { return f.store.do(func() error { return f.File.Close() }) }

func (f faultyFile) Abort() { _ = f.store.do(func() error { f.File.Abort(); return nil }) }

func (f *faulty) MkdirAll(ctx context.Context, dir string) error {
	return f.do(func() error { return f.Store.MkdirAll(ctx, dir) })
}

func (f *faulty) Publish(ctx context.Context, from, to string) error {
	return f.do(func() error { return f.Store.Publish(ctx, from, to) })
}

func (f *faulty) Remove(ctx context.Context, path string) error {
	return f.do(func() error { return f.Store.Remove(ctx, path) })
}

func (f *faulty) RemoveAll(ctx context.Context, path string) error {
	return f.do(func() error { return f.Store.RemoveAll(ctx, path) })
}

// moving is faulty on a store that renames directories.
type moving struct{ *faulty }

func (m moving) MoveDir(ctx context.Context, from, to string) error {
	return m.do(func() error { return m.Store.(filestore.DirMover).MoveDir(ctx, from, to) })
}

func (m moving) Imitate(ctx context.Context, dir, model string) error {
	return m.do(func() error { return m.Store.(filestore.DirMover).Imitate(ctx, dir, model) })
}

// copying is faulty on a store with no rename, where publishing is a copy and then a delete.
type copying struct{ *faulty }

func (c copying) Publish(ctx context.Context, from, to string) error {
	err := c.do(func() error {
		content, err := read(ctx, c.Store, from)
		if err != nil {
			return err
		}
		return filestore.Put(ctx, c.Store, to, 0o666, bytes.NewReader(content))
	})
	if err != nil {
		return err
	}
	return c.Remove(ctx, from)
}
