package testenv

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"testing"
	"time"
)

// Search returns the URL of the shared Elasticsearch 8.
func Search(t testing.TB) string {
	t.Helper()
	return shared(t, "es", "ES").Get("ES")
}

// Search7 returns the URL of the shared Elasticsearch 7.
func Search7(t testing.TB) string {
	t.Helper()
	return shared(t, "es7", "ES7").Get("ES7")
}

// OpenSearch returns the URL of the shared OpenSearch 3.
func OpenSearch(t testing.TB) string {
	t.Helper()
	return shared(t, "opensearch", "OPENSEARCH").Get("OPENSEARCH")
}

// SecureSearch is an Elasticsearch 8 that needs TLS and a password.
type SecureSearch struct {
	URL, CAFile, User, Password string
}

// SearchTLS returns the shared secured server. Request, JSON and Index log in
// to it by themselves.
func SearchTLS(t testing.TB) SecureSearch {
	t.Helper()
	s := shared(t, "es-tls", "ES_TLS")
	return SecureSearch{s.Get("ES_TLS"), s.Get("ES_TLS_CA"), s.Get("ES_TLS_USER"), s.Get("ES_TLS_PASSWORD")}
}

// Index returns an unused index name without creating the index. When the test
// ends, every index on the server whose name contains it is deleted.
func Index(t testing.TB, server string) string {
	t.Helper()
	name := uniqueName(t)
	t.Cleanup(func() {
		var indices []struct{ Index string }
		JSON(t, http.MethodGet, server+"/_cat/indices/*"+name+"*?format=json&expand_wildcards=all", nil, &indices)
		for _, found := range indices {
			JSON(t, http.MethodDelete, server+"/"+found.Index+"?ignore_unavailable=true", nil, nil)
		}
	})
	return name
}

// Request sends one request and returns the reply, whatever its status. A body
// that is a string or []byte is sent as it is, and any other but nil as JSON.
func Request(t testing.TB, method, url string, body any) (status int, reply []byte) {
	t.Helper()
	req, err := http.NewRequest(method, url, bytes.NewReader(encode(t, body)))
	check(t, err)
	req.Header.Set("Content-Type", "application/json")
	transport := &http.Transport{DisableKeepAlives: true}
	if req.URL.Scheme == "https" {
		secure := SearchTLS(t)
		ca, err := os.ReadFile(secure.CAFile)
		check(t, err)
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(ca)
		req.SetBasicAuth(secure.User, secure.Password)
	}
	resp, err := (&http.Client{Transport: transport, Timeout: 2 * time.Minute}).Do(req)
	check(t, err)
	defer func() { _ = resp.Body.Close() }()
	reply, err = io.ReadAll(resp.Body)
	check(t, err)
	return resp.StatusCode, reply
}

// JSON is Request for calls that must succeed. It decodes the reply into
// result unless that is nil; an untyped number becomes a json.Number.
func JSON(t testing.TB, method, url string, body, result any) {
	t.Helper()
	status, reply := Request(t, method, url, body)
	if status >= http.StatusMultipleChoices {
		t.Fatalf("%s %s: status %d: %s", method, url, status, reply)
	}
	if result != nil {
		decoder := json.NewDecoder(bytes.NewReader(reply))
		decoder.UseNumber()
		check(t, decoder.Decode(result))
	}
}

func encode(t testing.TB, body any) []byte {
	t.Helper()
	switch body := body.(type) {
	case nil:
		return nil
	case string:
		return []byte(body)
	case []byte:
		return body
	}
	data, err := json.Marshal(body)
	check(t, err)
	return data
}
