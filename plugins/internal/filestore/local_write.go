package filestore

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
)

func (l local) Create(ctx context.Context, name string, perm fs.FileMode) (File, error) {
	for try := 0; ; try++ {
		f, err := os.OpenFile(native(name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
		if err == nil {
			return &localFile{ctx: ctx, f: f, behind: writeBehind{to: diskWriter(f)}}, nil
		}
		if !errors.Is(err, fs.ErrNotExist) || try == parentTries {
			return nil, l.fail("create", name, err)
		}
		if err := l.MkdirAll(ctx, path.Dir(name)); err != nil {
			return nil, err
		}
	}
}

type localFile struct {
	ctx    context.Context
	f      *os.File
	behind writeBehind
	filled bool
	err    error
	done   bool
}

func (w *localFile) Write(p []byte) (int, error) {
	if w.err == nil {
		w.err = context.Cause(w.ctx)
	}
	if w.err == nil {
		w.fail(w.behind.write(p))
	}
	if w.err != nil {
		return 0, w.err
	}
	w.filled = w.filled || len(p) > 0
	return len(p), nil
}

func (w *localFile) fail(err error) { w.err = local{}.fail("write", w.f.Name(), err) }

func (w *localFile) Close() error {
	if w.done {
		return nil
	}
	if w.err == nil {
		w.fail(w.behind.finish())
	}
	if w.err == nil && w.filled {
		w.fail(w.f.Sync())
	}
	if w.err == nil {
		w.fail(w.f.Close())
	}
	w.done = w.err == nil
	return w.err
}

func (w *localFile) Abort() {
	if !w.done {
		w.behind.stop()
		w.err = cmp.Or(w.err, fs.ErrClosed)
		_ = w.f.Close()
		_ = os.Remove(w.f.Name())
	}
}
