package filestore

import (
	"context"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/colinmarc/hdfs/v2"
)

const maxIdleClients = 2 * Parallel

// timeouts bound a connect, and each read or write on a connection.
type timeouts struct{ connect, nameNode, dataNode time.Duration }

// client serves one call or one open file at a time. The library takes no context, so stopping
// its work means cutting its connections.
type client struct {
	*hdfs.Client
	store *hdfsStore
	life  context.Context
	sever context.CancelFunc
	// unbind reports false if the context of the present work has already severed the client.
	unbind func() bool
	// replicate keeps the files that it creates from being erasure-coded.
	replicate bool

	mu       sync.Mutex
	nameNode string // the one last dialled
	netErr   error  // the last failure to reach it
}

// take returns a client that works until ctx ends. It goes back with give.
func (s *hdfsStore) take(ctx context.Context) (*client, error) {
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	s.mu.Lock()
	if last := len(s.idle) - 1; last >= 0 {
		c := s.idle[last]
		s.idle = s.idle[:last]
		s.mu.Unlock()
		c.unbind = context.AfterFunc(ctx, c.sever)
		return c, nil
	}
	addresses := slices.Clone(s.addresses)
	s.mu.Unlock()

	options, err := s.login()
	if err != nil {
		return nil, err
	}
	c := &client{store: s}
	c.life, c.sever = context.WithCancel(context.Background())
	c.unbind = context.AfterFunc(ctx, c.sever)
	options.Addresses, options.NamenodeDialFunc, options.DatanodeDialFunc = addresses, c.dialNameNode, c.dialDataNode
	if c.Client, err = hdfs.NewClient(options); err != nil {
		err = c.explain(err)
		s.give(c, err)
		return nil, err
	}
	return c, nil
}

// give takes a client back after work that ended with err. One that met a passing fault is
// dropped, with the idle ones: they would shun a NameNode that is back, or hold dead connections.
func (s *hdfsStore) give(c *client, err error) {
	sound := c.unbind() && c.Client != nil && c.life.Err() == nil
	c.mu.Lock()
	nameNode, unreachable := c.nameNode, c.netErr != nil
	c.netErr = nil
	c.mu.Unlock()

	var drop []*client
	s.mu.Lock()
	at := slices.Index(s.addresses, nameNode)
	if passing(err) {
		sound, drop, s.idle = false, s.idle, nil
		if unreachable {
			at++
		}
	}
	if at > 0 { // the next client starts with the NameNode likeliest to be active
		s.addresses = slices.Concat(s.addresses[at:], s.addresses[:at])
	}
	if sound && !s.closed && len(s.idle) < maxIdleClients {
		s.idle = append(s.idle, c)
	} else {
		drop = append(drop, c)
	}
	s.mu.Unlock()
	for _, c := range drop {
		c.close()
	}
}

func (c *client) close() {
	c.sever()
	if c.Client != nil {
		_ = c.Close()
	}
}

// login returns the options for a new client, logging in to Kerberos the first time.
func (s *hdfsStore) login() (hdfs.ClientOptions, error) {
	s.loginMu.Lock()
	defer s.loginMu.Unlock()
	if s.loggedIn {
		return s.options, nil
	}
	if s.kerberos != nil {
		ticket, err := s.kerberos.login(s.env.Log)
		if err != nil {
			return s.options, err
		}
		s.options.KerberosClient, s.options.User = ticket, ticket.Credentials.UserName()
	}
	s.loggedIn = true
	s.env.Log.Info("connecting to HDFS", "cluster", s.URL(""), "user", s.options.User)
	return s.options, nil
}

func (s *hdfsStore) user() string {
	s.loginMu.Lock()
	defer s.loginMu.Unlock()
	return s.options.User
}

func (s *hdfsStore) Close() error {
	s.mu.Lock()
	idle := s.idle
	s.idle, s.closed = nil, true
	s.mu.Unlock()
	for _, c := range idle {
		c.close()
	}
	if web, err := s.web(); err == nil {
		return web.Close()
	}
	return nil
}

func (c *client) dial(address string, timeout time.Duration, failed func(error)) (*timedConn, error) {
	conn, err := (&net.Dialer{Timeout: c.store.timeouts.connect}).DialContext(c.life, "tcp", address)
	if err != nil {
		failed(err)
		return nil, err
	}
	timed := &timedConn{Conn: conn, timeout: timeout, failed: failed}
	timed.unbind = context.AfterFunc(c.life, func() { _ = conn.Close() })
	return timed, nil
}

func (c *client) dialNameNode(_ context.Context, _, address string) (net.Conn, error) {
	c.mu.Lock()
	c.nameNode = address
	c.mu.Unlock()
	conn, err := c.dial(address, c.store.timeouts.nameNode, func(err error) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.netErr = err
	})
	if err != nil {
		return nil, err
	}
	return mendingConn{conn, c}, nil
}

func (c *client) dialDataNode(_ context.Context, _, address string) (net.Conn, error) {
	conn, err := c.dial(address, c.store.timeouts.dataNode, func(error) {})
	if err != nil {
		return nil, err
	}
	return &windowConn{Conn: conn}, nil
}

// timedConn gives each read and write its own deadline, so an idle connection lasts.
type timedConn struct {
	net.Conn
	timeout time.Duration
	failed  func(error)
	unbind  func() bool
}

func (c *timedConn) Read(p []byte) (int, error) {
	_ = c.SetReadDeadline(time.Now().Add(c.timeout))
	return c.note(c.Conn.Read(p))
}

func (c *timedConn) Write(p []byte) (int, error) {
	_ = c.SetWriteDeadline(time.Now().Add(c.timeout))
	return c.note(c.Conn.Write(p))
}

func (c *timedConn) note(n int, err error) (int, error) {
	if err != nil {
		c.failed(err)
		if os.IsTimeout(err) {
			_ = c.Close() // or the other direction would wait out a time-out of its own
		}
	}
	return n, err
}

// SetDeadline ignores the library, which only ever clears the deadline.
func (c *timedConn) SetDeadline(time.Time) error { return nil }

func (c *timedConn) Close() error {
	c.unbind()
	return c.Conn.Close()
}
