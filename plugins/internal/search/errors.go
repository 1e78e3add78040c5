package search

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/goccy/go-json"

	"github.com/sluice/sluice/engine/retry"
)

const longestReason = 1000

// Error is a server's refusal of a request, or of one item in it.
type Error struct {
	Request string // method and URL; empty for an item
	Status  int
	Type    string   // such as "index_not_found_exception"; empty if the server gave none
	Reason  string   // with the reasons of its causes
	Index   string   // that it is about, if the server says
	Causes  []string // the types of its causes and root causes
}

func (e *Error) Error() string {
	text := fmt.Sprintf("%d %s", e.Status, e.Type)
	if e.Type == "" {
		text += http.StatusText(e.Status)
	}
	if e.Request != "" {
		text = e.Request + ": " + text
	}
	if e.Reason != "" {
		text += ": " + e.Reason
	}
	switch {
	case e.Status == http.StatusUnauthorized:
		text += "; check username and password, or apiKey"
	case e.Status/100 == 3:
		text += "; redirects are not followed, so give the final address as the endpoint"
	}
	return text
}

// Has reports whether the error, or one of its causes, is of that type.
func (e *Error) Has(errorType string) bool {
	return e.Type == errorType || slices.Contains(e.Causes, errorType)
}

// Passing reports whether the refusal may end by itself: overload, or a node or shard that is away.
func (e *Error) Passing() bool {
	switch e.Status {
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return true
	}
	return e.Status >= 500 && slices.ContainsFunc(nodeAway, e.Has)
}

var nodeAway = []string{
	"node_closed_exception", "node_not_connected_exception", "node_disconnected_exception", "connect_transport_exception",
}

// Marked returns the error, marked Transient if it is passing.
func (e *Error) Marked() error {
	if e.Passing() {
		return retry.Transient(e)
	}
	return e
}

// Status returns the HTTP status of the *Error in err, or 0 if there is none.
func Status(err error) int {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Status
	}
	return 0
}

// Is reports whether err holds an *Error that Has the type.
func Is(err error, errorType string) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Has(errorType)
}

type cause struct {
	Type      string  `json:"type"`
	Reason    string  `json:"reason"`
	Index     string  `json:"index"`
	CausedBy  *cause  `json:"caused_by"`
	RootCause []cause `json:"root_cause"`
}

// ParseError reads the "error" member of a reply or an item, or the "reason" of a shard's failure.
func ParseError(status int, member []byte) *Error {
	e := &Error{Status: status}
	var top cause
	if json.Unmarshal(member, &top) != nil {
		if json.Unmarshal(member, &e.Reason) != nil {
			e.Reason = string(member)
		}
		return e
	}
	e.Type, e.Reason, e.Index = top.Type, top.Reason, top.Index
	add := func(c *cause) {
		e.Causes = append(e.Causes, c.Type)
		if !strings.Contains(e.Reason, c.Reason) {
			e.Reason = strings.TrimPrefix(e.Reason+": "+c.Reason, ": ")
		}
	}
	for c := top.CausedBy; c != nil; c = c.CausedBy {
		add(c)
	}
	if len(top.RootCause) > 0 {
		add(&top.RootCause[0])
	}
	return e
}

func (c *Client) replyError(request string, status int, body []byte) error {
	var reply struct {
		Error json.RawMessage `json:"error"`
	}
	e := &Error{Status: status, Reason: string(body)}
	if json.Unmarshal(body, &reply) == nil && len(reply.Error) > 0 {
		e = ParseError(status, reply.Error)
	}
	// A gateway's error page may quote the request's headers.
	for _, secret := range c.secrets {
		if len(secret) > 3 {
			e.Reason = strings.ReplaceAll(e.Reason, secret, "***")
		}
	}
	e.Request = request
	e.Reason = fmt.Sprintf("%.*s", longestReason, strings.Join(strings.Fields(e.Reason), " "))
	return e.Marked()
}

func networkError(request string, err error) error {
	err = fmt.Errorf("%s: %w", request, err)
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("%w; name the server's certificate authority in caFile, and use a host name that its certificate lists", err)
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return fmt.Errorf("%w; the server does not use TLS, so start the endpoint with http://", err)
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "remote error" {
		return fmt.Errorf("%w; the server refused the TLS handshake, so check certFile and keyFile", err)
	}
	if !neverSent(err) && strings.Contains(request, " http://") {
		err = fmt.Errorf("%w (a server that wants https:// hangs up too)", err)
	}
	return retry.Transient(err)
}

func neverSent(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "dial"
}
