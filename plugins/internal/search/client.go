package search

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/elastic/elastic-transport-go/v8/elastictransport"
	"github.com/goccy/go-json"
	"github.com/klauspost/compress/gzip"

	"github.com/sluice/sluice/engine/retry"
)

const (
	idleConnections = 256
	// smallestGzip is the size below which a request gains nothing from compression.
	smallestGzip = 1 << 10
)

// Client talks to one cluster. It is safe for concurrent use, and connects on first use.
type Client struct {
	// Retry is the job's policy.
	Retry retry.Policy

	settings  *Settings
	endpoints []*url.URL
	header    http.Header
	secrets   []string
	timeout   time.Duration
	transport func() (*elastictransport.Client, error)
	pool      atomic.Pointer[http.Transport]

	mu      sync.Mutex
	version *Version
}

// Request is one call to the server.
type Request struct {
	Method string
	Path   string // escaped already: build it with Path
	Query  url.Values
	// Body is sent as it is if it is a []byte, and any other but nil as JSON. The client holds no
	// reference to it once the call returns.
	Body any
	// Lines says that the body is newline-delimited JSON.
	Lines bool
	// Repeatable says that sending the request twice does no harm, so passing faults are ridden
	// out within the job's budget. Otherwise it is sent once, and they are returned, marked Transient.
	Repeatable bool
	// Wait is how long the server is asked to hold the request, and is added to the time-out.
	Wait time.Duration
	// MaxReply, when above 0, gives up on a longer reply with ErrReplyTooLarge.
	MaxReply int
}

// ErrReplyTooLarge means that a reply went past Request.MaxReply.
var ErrReplyTooLarge = errors.New("the reply is too large")

// URL returns the address of an index on the first endpoint, without any secret.
func (c *Client) URL(index string) string {
	if len(c.endpoints) == 0 {
		return index
	}
	return c.endpoints[0].String() + "/" + index
}

// Close frees the client's connections.
func (c *Client) Close() error {
	if pool := c.pool.Load(); pool != nil {
		pool.CloseIdleConnections()
	}
	return nil
}

// JSON is Do with the reply decoded into result, unless that is nil.
func (c *Client) JSON(ctx context.Context, r Request, result any) error {
	reply, err := c.Do(ctx, r, nil)
	if err != nil || result == nil {
		return err
	}
	if err := json.Unmarshal(reply, result); err != nil {
		return fmt.Errorf("%s %s: the reply is not a search server's (%w); check the endpoint", r.Method, r.Path, err)
	}
	return nil
}

// Get decodes the reply to a GET, riding out passing faults.
func (c *Client) Get(ctx context.Context, path string, query url.Values, result any) error {
	return c.JSON(ctx, Request{Method: http.MethodGet, Path: path, Query: query, Repeatable: true}, result)
}

// Do sends a request and appends the whole reply to buf. Any status but 2xx gives an *Error.
func (c *Client) Do(ctx context.Context, r Request, buf []byte) ([]byte, error) {
	body, ready := r.Body.([]byte)
	if !ready && r.Body != nil {
		var err error
		if body, err = json.Marshal(r.Body); err != nil {
			return buf, err
		}
	}
	header := http.Header{"Accept": {"application/json"}}
	if r.Lines {
		header.Set("Content-Type", "application/x-ndjson")
	} else if len(body) > 0 {
		header.Set("Content-Type", "application/json")
	}
	if c.settings.Compress && len(body) >= smallestGzip {
		packer := packers.Get().(*packer)
		defer packers.Put(packer)
		body = packer.pack(body)
		header.Set("Content-Encoding", "gzip")
	}
	reply := buf
	try := func() (err error) {
		reply, err = c.send(ctx, r, header, body, reply[:len(buf)])
		return err
	}
	var err error
	if r.Repeatable {
		err = c.Retry.Do(ctx, r.Method+" "+r.Path, try)
	} else {
		// A request that found no server has not been seen, so the next endpoint may have it.
		for range c.endpoints {
			if err = try(); !neverSent(err) {
				break
			}
		}
	}
	return reply, err
}

func (c *Client) send(parent context.Context, r Request, header http.Header, body, buf []byte) ([]byte, error) {
	transport, err := c.transport()
	if err != nil {
		return buf, err
	}
	ctx, cancel := context.WithTimeout(parent, c.timeout+r.Wait)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, r.Method, r.Path, nil)
	if err != nil {
		return buf, err
	}
	req.URL.RawQuery, req.Header = r.Query.Encode(), header.Clone()
	if len(body) > 0 {
		lent := &lentBody{rest: body}
		defer lent.takeBack()
		req.Body, req.ContentLength = lent, int64(len(body))
	}
	resp, err := transport.Perform(req)
	reply := bytes.NewBuffer(buf)
	if err == nil {
		// The cap keeps a wrong length from taking memory for bytes that never come.
		reply.Grow(min(int(max(resp.ContentLength, 0)), cmp.Or(r.MaxReply, 256<<20)) + bytes.MinRead)
		if r.MaxReply > 0 {
			resp.Body = http.MaxBytesReader(nil, resp.Body, int64(r.MaxReply))
		}
		_, err = reply.ReadFrom(resp.Body)
		_ = resp.Body.Close()
	}
	what := r.Method + " " + req.URL.Scheme + "://" + req.URL.Host + req.URL.Path
	switch {
	case err != nil && parent.Err() != nil:
		return buf, context.Cause(parent)
	case errors.As(err, new(*http.MaxBytesError)):
		return buf, fmt.Errorf("%s: %w", what, ErrReplyTooLarge)
	case err != nil && ctx.Err() != nil:
		return buf, retry.Transient(fmt.Errorf("%s: no answer within %s; raise timeout if the server is only slow", what, c.timeout+r.Wait))
	case err != nil:
		return buf, networkError(what, err)
	case resp.StatusCode/100 != 2:
		return buf, c.replyError(what, resp.StatusCode, reply.Bytes()[len(buf):])
	}
	return reply.Bytes(), nil
}

func (c *Client) connect() (*elastictransport.Client, error) {
	config, err := c.settings.tlsConfig()
	if err != nil {
		return nil, err
	}
	pool := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: c.settings.ConnectTimeout}).DialContext,
		TLSClientConfig:     config,
		TLSHandshakeTimeout: c.settings.ConnectTimeout,
		MaxIdleConnsPerHost: idleConnections,
		IdleConnTimeout:     50 * time.Second, // under the minute after which gateways often hang up
		DisableCompression:  !c.settings.Compress,
	}
	c.pool.Store(pool)
	return elastictransport.NewClient(
		elastictransport.WithURLs(c.endpoints...),
		elastictransport.WithTransport(pool),
		elastictransport.WithHeader(c.header),
		elastictransport.WithUserAgent("sluice"),
		elastictransport.WithDisableRetry(),
	)
}

func (s *Settings) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{InsecureSkipVerify: s.SkipVerify}
	if s.CAFile != "" {
		pem, err := os.ReadFile(s.CAFile)
		if err != nil {
			return nil, fmt.Errorf("caFile: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("caFile: %s holds no PEM certificate (one starts with -----BEGIN CERTIFICATE-----)", s.CAFile)
		}
	}
	if s.CertFile != "" {
		pair, err := tls.LoadX509KeyPair(s.CertFile, cmp.Or(s.KeyFile, s.CertFile))
		if err != nil {
			return nil, fmt.Errorf("certFile and keyFile must be PEM files, with the key unencrypted: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// lentBody is a request's body that can be taken back: net/http may go on reading one after the
// reply has come, by when the caller is filling its buffer again.
type lentBody struct {
	mu    sync.Mutex
	rest  []byte
	taken bool
}

func (b *lentBody) Read(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case len(b.rest) == 0:
		return 0, io.EOF
	case b.taken:
		return 0, errors.New("the request is over")
	}
	n := copy(p, b.rest)
	b.rest = b.rest[n:]
	return n, nil
}

func (b *lentBody) Close() error { return nil }

func (b *lentBody) takeBack() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.taken = true
}

type packer struct {
	out  bytes.Buffer
	gzip *gzip.Writer
}

var packers = sync.Pool{New: func() any {
	writer, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed)
	return &packer{gzip: writer}
}}

// pack cannot fail, as it writes to memory.
func (p *packer) pack(plain []byte) []byte {
	p.out.Reset()
	p.gzip.Reset(&p.out)
	_, _ = p.gzip.Write(plain)
	_ = p.gzip.Close()
	return p.out.Bytes()
}
