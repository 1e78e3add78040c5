package testenv

import (
	"bytes"
	"compress/gzip"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"
)

// Exchange is one request on its way through an HTTP proxy. A hook may read
// and change the request, and calls the methods to inject a fault. If it
// neither forwards nor replies, the request is forwarded after it returns.
type Exchange struct {
	Request *http.Request
	Body    []byte // the request's body, uncompressed

	target    string
	transport *http.Transport
	reply     *Reply
}

// Reply is what the client gets once the hook returns.
type Reply struct {
	Status int
	Header http.Header
	Body   []byte // uncompressed
}

// HTTPProxy starts a proxy in front of the server at the target URL and
// returns its own URL. The hook sees each request, and may run concurrently.
func HTTPProxy(t testing.TB, target string, hook func(*Exchange)) string {
	t.Helper()
	transport := &http.Transport{}
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		x := &Exchange{Request: r, target: target, transport: transport}
		x.readBody()
		hook(x)
		if x.reply == nil {
			x.Forward()
		}
		maps.Copy(w.Header(), x.reply.Header)
		w.Header().Del("Content-Length")
		w.WriteHeader(x.reply.Status)
		_, _ = w.Write(x.reply.Body)
	}))
	t.Cleanup(func() {
		proxy.CloseClientConnections()
		proxy.Close()
		transport.CloseIdleConnections()
	})
	return proxy.URL
}

// Forward sends the request to the real server and returns its reply, which
// the hook may rewrite. If the server cannot be reached, it acts as Drop.
func (x *Exchange) Forward() *Reply {
	req, err := http.NewRequest(x.Request.Method, x.target+x.Request.URL.RequestURI(), bytes.NewReader(x.Body))
	x.dropOn(err)
	req.Header = x.Request.Header.Clone()
	req.Header.Del("Accept-Encoding")
	resp, err := x.transport.RoundTrip(req)
	x.dropOn(err)
	defer func() { _ = resp.Body.Close() }()
	body, err := io.ReadAll(resp.Body)
	x.dropOn(err)
	x.reply = &Reply{Status: resp.StatusCode, Header: resp.Header, Body: body}
	return x.reply
}

// Respond answers with a JSON body in the server's place, as a gateway would.
func (x *Exchange) Respond(status int, body string) *Reply {
	x.reply = &Reply{Status: status, Header: http.Header{"Content-Type": {"application/json"}}, Body: []byte(body)}
	return x.reply
}

// Drop closes the connection with no reply, and does not return. After
// Forward, the server has applied a request that the client believes failed.
func (x *Exchange) Drop() {
	panic(http.ErrAbortHandler)
}

// Delay waits for d, or until the client gives up.
func (x *Exchange) Delay(d time.Duration) {
	select {
	case <-time.After(d):
	case <-x.Request.Context().Done():
	}
}

func (x *Exchange) readBody() {
	var body io.Reader = x.Request.Body
	var err error
	if x.Request.Header.Get("Content-Encoding") == "gzip" {
		x.Request.Header.Del("Content-Encoding")
		body, err = gzip.NewReader(body)
		x.dropOn(err)
	}
	x.Body, err = io.ReadAll(body)
	x.dropOn(err)
}

func (x *Exchange) dropOn(err error) {
	if err != nil {
		x.Drop()
	}
}
