package filestore

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/sluice/sluice/engine/retry"
)

const (
	// Pieces start small, for the reader that wants only a file's head, and double.
	firstAhead  = 64 << 10
	largeAhead  = 2 << 20
	piecesReady = 2
	// closeGrace lets a read in flight finish, which saves its connection.
	closeGrace = time.Second
)

var aheadBuffers = sync.Pool{New: func() any { return new([largeAhead]byte) }}

// stream reads a range of a file, and carries on at the same offset after any passing fault.
type stream struct {
	ctx         context.Context
	store       *remote
	file        Info
	offset, end int64
	outage      *retry.Outage
	body        io.ReadCloser // nil between a fault and the next read
}

func (s *remote) stream(ctx context.Context, file Info, offset, end int64) *stream {
	return &stream{ctx: ctx, store: s, file: file, offset: min(offset, end), end: end, outage: s.env.Retry.Outage(s.root)}
}

// fill reads all of p, which must not reach past the end.
func (r *stream) fill(p []byte) error {
	empty := len(p) == 0
	for len(p) > 0 {
		n, err := r.readSome(p)
		if p, r.offset = p[n:], r.offset+int64(n); n > 0 {
			r.outage.Progressed()
		}
		if err == nil {
			continue
		}
		if r.close(); len(p) == 0 {
			break
		}
		if errors.Is(err, io.EOF) {
			err = retry.Transient(errors.New("the transfer ended before the file did"))
		}
		if err := r.outage.Wait(r.ctx, failure(r.ctx, "read", r.store.URL(r.file.Path), err)); err != nil {
			return err
		}
	}
	if r.offset < r.end {
		return nil
	}
	if r.close(); !empty && !r.store.plainFiles {
		return nil
	}
	return r.store.do(r.ctx, "read", r.file.Path, func() error { return r.file.still(r.store.stat(r.ctx, r.file.Path)) })
}

func (r *stream) readSome(p []byte) (int, error) {
	if r.body == nil {
		body, err := r.store.read(r.ctx, r.file, r.offset, r.end)
		if err != nil {
			return 0, err
		}
		r.body = body
	}
	return r.body.Read(p)
}

func (r *stream) close() {
	if r.body != nil {
		_ = r.body.Close()
		r.body = nil
	}
}

// still judges the result of a new look at the file.
func (i Info) still(now Info, err error) error {
	if err == nil && !now.Same(i) {
		return ErrChanged
	}
	return err
}

// readAt asks the server for no more than p holds.
func (s *remote) readAt(ctx context.Context, file Info, p []byte, offset int64) error {
	r := s.stream(ctx, file, offset, offset+int64(len(p)))
	defer r.close()
	return r.fill(p)
}

func (s *remote) Open(ctx context.Context, file Info, offset int64) (io.ReadCloser, error) {
	fetching, cancel := context.WithCancel(ctx)
	from := s.stream(fetching, file, offset, file.Size)
	r := &aheadReader{ctx: ctx, from: from, cancel: cancel, rest: make([]byte, min(firstAhead, from.end-from.offset))}
	if err := from.fill(r.rest); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

// aheadReader fetches pieces while its caller works, from when the first is used up.
type aheadReader struct {
	ctx    context.Context
	from   *stream
	cancel context.CancelFunc

	buffer *[largeAhead]byte
	rest   []byte
	ready  chan []byte
	stop   chan struct{}
	err    error // set before ready is closed
}

func (r *aheadReader) Read(p []byte) (int, error) {
	if err := context.Cause(r.ctx); err != nil {
		return 0, err
	}
	if len(r.rest) == 0 {
		if r.ready == nil {
			r.ready, r.stop = make(chan []byte, piecesReady), make(chan struct{})
			go r.fetch(r.stop)
		}
		r.recycle()
		var more bool
		if r.rest, more = <-r.ready; !more {
			return 0, r.err
		}
		r.buffer = (*[largeAhead]byte)(r.rest[:largeAhead])
	}
	n := copy(p, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}

func (r *aheadReader) fetch(stop <-chan struct{}) {
	defer close(r.ready)
	for size := int64(2 * firstAhead); r.from.offset < r.from.end; size = min(2*size, largeAhead) {
		piece := aheadBuffers.Get().(*[largeAhead]byte)[:min(size, r.from.end-r.from.offset)]
		if r.err = r.from.fill(piece); r.err != nil {
			return
		}
		r.ready <- piece
		select {
		case <-stop:
			r.err = io.ErrClosedPipe
			return
		default:
		}
	}
	r.err = io.EOF
}

func (r *aheadReader) recycle() {
	if r.buffer != nil {
		aheadBuffers.Put(r.buffer)
	}
	r.buffer, r.rest = nil, nil
}

func (r *aheadReader) Close() error {
	defer r.cancel()
	defer time.AfterFunc(closeGrace, r.cancel).Stop()
	if r.stop != nil {
		close(r.stop)
		r.stop = nil
		for piece := range r.ready {
			aheadBuffers.Put((*[largeAhead]byte)(piece[:largeAhead]))
		}
	}
	r.recycle()
	r.from.close()
	return nil
}
