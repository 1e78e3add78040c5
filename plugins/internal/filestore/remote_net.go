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
	"time"

	"github.com/sluice/sluice/engine/retry"
)

var errHungUp = retry.Transient(errors.New("the connection was closed"))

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
