package archival

import (
	"context"
	"io"
	"slices"
	"sync"

	"github.com/sluice/sluice/plugins/internal/filestore"
)

// mostOpenFiles bounds the idle files, each of which holds connections.
const mostOpenFiles = 32

// openFile is a reader that outlives the call which opened it. It is for one goroutine at a time.
type openFile struct {
	store  filestore.Store
	info   filestore.Info
	life   context.Context
	cancel context.CancelFunc
	reader io.ReadCloser
	offset int64
	spent  bool // it holds one record, so it is not worth keeping open
}

func newOpenFile(store filestore.Store, info filestore.Info) *openFile {
	f := &openFile{store: store, info: info}
	f.life, f.cancel = context.WithCancel(context.Background())
	return f
}

func (f *openFile) reaches(offset int64) bool {
	return f.reader != nil && offset >= f.offset && offset-f.offset <= nearby
}

func (f *openFile) readAt(p []byte, offset int64) (err error) {
	if f.reaches(offset) {
		_, err = io.CopyN(io.Discard, f.reader, offset-f.offset)
	} else if jumper, ok := f.reader.(filestore.Jumper); ok {
		jumper.Jump(offset)
	} else {
		f.closeReader()
		f.reader, err = f.store.Open(f.life, f.info, offset)
	}
	if err == nil {
		_, err = io.ReadFull(f.reader, p)
	}
	f.offset = offset + int64(len(p))
	return err
}

func (f *openFile) closeReader() {
	if f.reader != nil {
		_ = f.reader.Close() // what it gave has been checked
		f.reader = nil
	}
}

func (f *openFile) close() {
	f.closeReader()
	f.cancel()
}

// openFiles keeps the files that were read last.
type openFiles struct {
	mu     sync.Mutex
	idle   []*openFile // the oldest first
	closed bool
}

// take returns nil if the file is not open. It prefers a reader that is about to reach offset.
func (o *openFiles) take(path string, offset int64) *openFile {
	o.mu.Lock()
	defer o.mu.Unlock()
	at := slices.IndexFunc(o.idle, func(f *openFile) bool { return f.info.Path == path && f.reaches(offset) })
	if at < 0 {
		at = slices.IndexFunc(o.idle, func(f *openFile) bool { return f.info.Path == path })
	}
	if at < 0 {
		return nil
	}
	file := o.idle[at]
	o.idle = slices.Delete(o.idle, at, at+1)
	return file
}

// use runs work on a file until ctx ends, and then keeps the file among the open ones or closes it.
func (o *openFiles) use(ctx context.Context, file *openFile, work func() error) error {
	unbind := context.AfterFunc(ctx, file.cancel)
	err := work()
	if unbind() && err == nil && !file.spent {
		o.give(file)
	} else {
		file.close()
	}
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func (o *openFiles) give(file *openFile) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.idle = append(o.idle, file); o.closed || len(o.idle) > mostOpenFiles {
		o.idle[0].close()
		o.idle = slices.Delete(o.idle, 0, 1)
	}
}

func (o *openFiles) closeAll() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, file := range o.idle {
		file.close()
	}
	o.idle, o.closed = nil, true
}
