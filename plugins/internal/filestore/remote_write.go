package filestore

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"
	"sync"

	"github.com/sluice/sluice/engine/retry"
)

// reserve fails with fs.ErrExist unless the name is free. FTP cannot make a file only if it is
// new, so two processes may both find that it is. The names that sluice makes are unique.
func (s *remote) reserve(ctx context.Context, name string) (release func(), err error) {
	if _, taken := s.creating.LoadOrStore(name, true); taken {
		return nil, failure(ctx, "create", s.URL(name), fs.ErrExist)
	}
	release = sync.OnceFunc(func() { s.creating.Delete(name) })
	err = s.do(ctx, "create", name, func() error {
		if _, err := s.stat(ctx, name); !errors.Is(err, fs.ErrNotExist) {
			return cmp.Or(err, fs.ErrExist)
		}
		return nil
	})
	if err != nil {
		release()
	}
	return release, err
}

// inParent runs create, making the parent if need be. Some servers refuse a missing parent and a
// missing right in the same words.
func (s *remote) inParent(ctx context.Context, name string, create func() error) error {
	return s.do(ctx, "create", name, func() error {
		for try := 0; ; try++ {
			err := create()
			if try == parentTries || !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
				return err
			}
			if err := s.makeDirs(ctx, path.Dir(name)); err != nil {
				return err
			}
		}
	})
}

func (s *remote) claim(ctx context.Context, name string) error {
	release, err := s.reserve(ctx, name)
	if err != nil {
		return err
	}
	defer release()
	return s.inParent(ctx, name, func() error { return s.write(ctx, name, 0o666, strings.NewReader("")) })
}

func (s *remote) Create(ctx context.Context, name string, perm fs.FileMode) (File, error) {
	release, err := s.reserve(ctx, name)
	if err != nil {
		return nil, err
	}
	f := &remoteFile{ctx: ctx, store: s, name: name, release: release}
	if err := s.inParent(ctx, name, func() error { return f.start(perm) }); err != nil {
		if ctx.Err() != nil {
			discard(ctx, s, name)
		}
		release()
		return nil, err
	}
	return f, nil
}

// remoteFile feeds a protocol's write, which runs beside it.
type remoteFile struct {
	ctx     context.Context
	store   *remote
	name    string
	release func()

	pipe    *io.PipeWriter
	buffer  *bufio.Writer
	cancel  context.CancelFunc
	stopped chan struct{}
	sendErr error // set before stopped is closed

	size  int64
	err   error
	ended bool
}

// watchedReader calls before ahead of each read.
type watchedReader struct {
	io.Reader
	before func()
}

func (r watchedReader) Read(p []byte) (int, error) {
	r.before()
	return r.Reader.Read(p)
}

// start returns once the file is open on the server.
func (f *remoteFile) start(perm fs.FileMode) error {
	sending, cancel := context.WithCancel(f.ctx)
	content, pipe := io.Pipe()
	opened, stopped := make(chan struct{}), make(chan struct{})
	context.AfterFunc(sending, func() { pipe.CloseWithError(context.Canceled) })
	f.pipe, f.cancel, f.stopped = pipe, cancel, stopped
	go func() {
		defer close(stopped)
		defer cancel()
		f.sendErr = f.store.write(sending, f.name, perm, watchedReader{content, sync.OnceFunc(func() { close(opened) })})
	}()
	select {
	case <-opened:
		f.buffer = bufio.NewWriterSize(pipe, packetSize)
		return nil
	case <-stopped:
		return cmp.Or(f.sendErr, errHungUp)
	}
}

func (f *remoteFile) Write(p []byte) (int, error) {
	if f.err != nil {
		return 0, f.err
	}
	n, err := f.buffer.Write(p)
	if f.size += int64(n); err != nil {
		<-f.stopped
		f.fail(cmp.Or(f.sendErr, errHungUp))
	}
	return n, f.err
}

func (f *remoteFile) fail(err error) { f.err = failure(f.ctx, "write", f.store.URL(f.name), err) }

// Close does not take the server's word: FTP reports a transfer that was cut as complete.
func (f *remoteFile) Close() error {
	if f.ended || f.err != nil {
		return f.err
	}
	if f.buffer.Flush() == nil {
		_ = f.pipe.Close()
	}
	<-f.stopped
	if f.fail(f.sendErr); f.err != nil {
		return f.err
	}
	stored, err := f.store.Stat(f.ctx, f.name)
	if f.err = err; err == nil && stored.Size != f.size {
		f.fail(retry.Transient(fmt.Errorf("the server holds %d of the %d bytes written", stored.Size, f.size)))
	}
	if f.ended = f.err == nil; f.ended {
		f.release()
	}
	return f.err
}

func (f *remoteFile) Abort() {
	if f.ended {
		return
	}
	f.ended, f.err = true, cmp.Or(f.err, fs.ErrClosed)
	f.cancel()
	<-f.stopped
	discard(f.ctx, f.store, f.name)
	f.release()
}
