package filestore

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/sluice/sluice/engine/retry"
)

const (
	// maxIdle is shorter than the time after which servers usually hang up.
	maxIdle = 30 * time.Second
	// maxDials stays below the ten logins that OpenSSH lets be under way at once.
	maxDials = 4
)

var errHungUp = retry.Transient(errors.New("the connection was closed"))

// errSpent says that the work went well, but its session cannot be used again.
var errSpent = errors.New("the session is spent")

// netFault words an error that is not a server's answer, and marks it if it may pass. It comes out
// as text alone: an io.EOF in it would pass for the end of a file, and a URL may hold a token.
func netFault(err error) error {
	if err == nil || passing(err) {
		return err
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	text := err.Error()
	dns, _ := errors.AsType[*net.DNSError](err)
	switch {
	case errors.As(err, new(final)):
		return err
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return final{fmt.Errorf("%s: if a private CA signed the server's certificate, name the CA's PEM file in caFile", text)}
	case errors.As(err, new(tls.RecordHeaderError)), errors.Is(err, http.ErrSchemeMismatch):
		return final{errors.New("the server does not speak TLS on this port: check the scheme and the port")}
	case dns != nil && dns.IsNotFound:
		return final{fmt.Errorf("there is no host %s", dns.Name)}
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return errHungUp
	}
	return retry.Transient(errors.New(text))
}

// dialTimed makes a connection that is closed when life ends.
func dialTimed(life context.Context, address string, timeout time.Duration) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: timeout}).DialContext(life, "tcp", address)
	if err != nil {
		return nil, err
	}
	return &timedConn{conn, timeout, func(error) {}, context.AfterFunc(life, func() { _ = conn.Close() })}, nil
}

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

// timedTransport bounds each silence of the server, and not a whole transfer or a pause of ours.
type timedTransport struct {
	*http.Transport
	timeout time.Duration
}

func newTransport(config *tls.Config, timeout time.Duration) timedTransport {
	return timedTransport{timeout: timeout, Transport: &http.Transport{
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := (&net.Dialer{Timeout: timeout}).DialContext(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return writeTimedConn{conn, timeout}, nil
		},
		TLSClientConfig: config, TLSHandshakeTimeout: timeout, ResponseHeaderTimeout: timeout,
		MaxIdleConnsPerHost: 4 * Parallel, IdleConnTimeout: maxIdle, WriteBufferSize: packetSize,
		DisableCompression: true, // an object stored with Content-Encoding is read as it is stored
	}}
}

func (t timedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(request.Context())
	response, err := t.Transport.RoundTrip(request.WithContext(ctx))
	if err != nil {
		cancel(nil)
		return nil, err
	}
	alarm := time.AfterFunc(t.timeout, func() { cancel(fmt.Errorf("the server sent nothing for %s", t.timeout)) })
	alarm.Stop()
	response.Body = timedBody{response.Body, t.timeout, alarm, cancel}
	return response, nil
}

type timedBody struct {
	io.ReadCloser
	timeout time.Duration
	alarm   *time.Timer
	cancel  context.CancelCauseFunc
}

func (b timedBody) Read(p []byte) (int, error) {
	b.alarm.Reset(b.timeout)
	defer b.alarm.Stop()
	return b.ReadCloser.Read(p)
}

func (b timedBody) Close() error {
	defer b.cancel(nil)
	return b.ReadCloser.Close()
}

type writeTimedConn struct {
	net.Conn
	timeout time.Duration
}

func (c writeTimedConn) Write(p []byte) (int, error) {
	_ = c.SetWriteDeadline(time.Now().Add(c.timeout))
	return c.Conn.Write(p)
}
