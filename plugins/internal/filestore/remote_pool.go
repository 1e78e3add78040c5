package filestore

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"
)

const (
	// maxIdle is shorter than the time after which servers usually hang up.
	maxIdle = 30 * time.Second
	// maxDials stays below the ten logins that OpenSSH lets be under way at once.
	maxDials = 4
)

// errSpent says that the work went well, but its session cannot be used again.
var errSpent = errors.New("the session is spent")

// pool keeps logins for clients that take no context. A session serves one call or one open file
// at a time, so stopping its work means cutting its connections.
type pool[C any] struct {
	dial    func(life context.Context) (C, error)
	explain func(error) error
	dials   chan struct{}

	mu     sync.Mutex
	idle   []*session[C]
	closed bool
}

type session[C any] struct {
	client C
	sever  context.CancelFunc
	unbind func() bool
	since  time.Time // idle
}

func newPool[C any](dial func(context.Context) (C, error), explain func(error) error) *pool[C] {
	return &pool[C]{dial: dial, explain: explain, dials: make(chan struct{}, maxDials)}
}

// take returns a session that works until ctx ends. It goes back with give.
func (p *pool[C]) take(ctx context.Context) (*session[C], error) {
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	if s := p.takeIdle(); s != nil {
		s.unbind = context.AfterFunc(ctx, s.sever)
		return s, nil
	}
	select {
	case p.dials <- struct{}{}:
		defer func() { <-p.dials }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	life, sever := context.WithCancel(context.Background())
	s := &session[C]{sever: sever, unbind: context.AfterFunc(ctx, sever)}
	var err error
	if s.client, err = p.dial(life); err != nil {
		s.unbind()
		sever()
		return nil, p.explain(err)
	}
	return s, nil
}

func (p *pool[C]) takeIdle() *session[C] {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.idle) > 0 {
		s := p.idle[len(p.idle)-1]
		if p.idle = p.idle[:len(p.idle)-1]; time.Since(s.since) < maxIdle {
			return s
		}
		s.sever()
	}
	return nil
}

// give takes a session back after work that ended with err, and explains err. After a passing
// fault the idle sessions go too, as they are likely to be dead.
func (p *pool[C]) give(s *session[C], err error) error {
	if errors.Is(err, errSpent) {
		s.unbind()
		s.sever()
		return nil
	}
	if err != nil {
		err = p.explain(err)
	}
	sound := s.unbind()
	p.mu.Lock()
	defer p.mu.Unlock()
	if passing(err) {
		sound = false
		p.dropIdle()
	}
	if s.since = time.Now(); sound && !p.closed && len(p.idle) < maxIdleClients {
		p.idle = append(p.idle, s)
	} else {
		s.sever()
	}
	return err
}

func (p *pool[C]) dropIdle() {
	for _, s := range p.idle {
		s.sever()
	}
	p.idle = nil
}

func (p *pool[C]) use(ctx context.Context, work func(C) error) error {
	s, err := p.take(ctx)
	if err != nil {
		return err
	}
	return p.give(s, work(s.client))
}

// hold returns a stream that has a session until it is closed. open says how to read and how to finish.
func (p *pool[C]) hold(ctx context.Context, open func(C) (io.Reader, func() error, error)) (io.ReadCloser, error) {
	s, err := p.take(ctx)
	if err != nil {
		return nil, err
	}
	from, finish, err := open(s.client)
	if err != nil {
		return nil, p.give(s, err)
	}
	return explainedStream{from, p.explain, func() error { return p.give(s, finish()) }}, nil
}

func (p *pool[C]) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	p.dropIdle()
	return nil
}

type explainedStream struct {
	from    io.Reader
	explain func(error) error
	close   func() error
}

func (r explainedStream) Read(p []byte) (int, error) {
	n, err := r.from.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = r.explain(err)
	}
	return n, err
}

func (r explainedStream) Close() error { return r.close() }
