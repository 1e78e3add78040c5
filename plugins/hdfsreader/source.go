package hdfsreader

import (
	"context"
	"errors"
	"io"
	"sync"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/plugins/internal/format"
)

// How many files of a pack are open before their turn, to hide the store's latency.
const (
	openAhead   = 4
	copiedAhead = 12
)

// source reads the parts of a task one after another.
type source struct {
	*reading
	ctx     context.Context
	stop    context.CancelFunc
	waiting []format.Part // not opened yet
	queue   []*openPart   // the first is being read

	mu   sync.Mutex
	open map[*openPart]bool
}

type openPart struct {
	path  string
	ready chan struct{} // closed once the source or err is set
	engine.Source
	err   error
	users int // the queue, and each chunk not decoded yet; guarded by source.mu
}

// chunkState ties a chunk to its part, and keeps the format's own state.
type chunkState struct {
	part  *openPart
	inner any
}

func newSource(ctx context.Context, g *reading, parts []format.Part) *source {
	s := &source{reading: g, waiting: parts, open: map[*openPart]bool{}}
	s.ctx, s.stop = context.WithCancel(ctx)
	return s
}

func (s *source) openMore() {
	ahead := openAhead
	if s.FileType == unparsedType {
		ahead = copiedAhead
	}
	for ; len(s.waiting) > 0 && len(s.queue) <= ahead; s.waiting = s.waiting[1:] {
		part := s.waiting[0]
		next := &openPart{path: part.File.Path, ready: make(chan struct{}), users: 1}
		s.queue = append(s.queue, next)
		s.mu.Lock()
		s.open[next] = true
		s.mu.Unlock()
		go func() {
			defer close(next.ready)
			next.Source, next.err = s.Open(s.ctx, s.Layout, part)
		}()
	}
}

func (s *source) Next(ctx context.Context, c *engine.Chunk) error {
	state := engine.State[chunkState](&c.ReaderState)
	for s.openMore(); len(s.queue) > 0; s.openMore() {
		state.part = s.queue[0]
		select {
		case <-state.part.ready:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		if state.part.err != nil {
			return state.part.err
		}
		err := state.lend(c, func() error { return state.part.Next(ctx, c) })
		if err == nil {
			return s.use(state.part, +1)
		}
		if err != io.EOF { //nolint:errorlint // only io.EOF itself is the end
			return err
		}
		s.queue = s.queue[1:]
		if err := s.use(state.part, -1); err != nil {
			return err
		}
	}
	return io.EOF
}

func (s *source) Decode(c *engine.Chunk) error {
	state := engine.State[chunkState](&c.ReaderState)
	if err := state.lend(c, func() error { return state.part.Decode(c) }); err != nil {
		return err
	}
	s.arrange(&c.Batch, state.part.path)
	return s.use(state.part, -1)
}

// lend gives the format the chunk's state slot for one call.
func (state *chunkState) lend(c *engine.Chunk, call func() error) error {
	c.ReaderState = state.inner
	err := call()
	state.inner, c.ReaderState = c.ReaderState, state
	return err
}

// use counts a part's users, and closes it after the last.
func (s *source) use(part *openPart, change int) error {
	s.mu.Lock()
	part.users += change
	done := part.users == 0
	if done {
		delete(s.open, part)
	}
	s.mu.Unlock()
	if done {
		return part.Close()
	}
	return nil
}

func (s *source) Close() (err error) {
	s.stop()
	for part := range s.open {
		if <-part.ready; part.err == nil {
			err = errors.Join(err, part.Close())
		}
	}
	return err
}
