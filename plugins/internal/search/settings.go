// Package search is sluice's client for Elasticsearch and OpenSearch: connection settings,
// requests, server versions, errors, index names and mappings.
package search

import (
	"cmp"
	"encoding/base64"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/job"
)

// Settings are the connection keys of every dialect. A plugin embeds them.
type Settings struct {
	Endpoint   []string `key:"endpoint" alias:"endpoints,address,hosts,esClusterAddress,es.nodes" required:"true" doc:"The servers, as URLs or host:port, in a list or joined by commas. Requests go to each in turn, and pass over one that is down."`
	Port       int      `key:"es.port" default:"9200" min:"1" doc:"The port of an endpoint that has neither a scheme nor a port."`
	PathPrefix string   `key:"pathPrefix" alias:"es.nodes.path.prefix" doc:"A path put before every request's, for a server behind a gateway."`
	Version    string   `key:"esVersion" doc:"The server's version, such as 7, 8.19 or opensearch-2.11. Needed only where the account may not ask the server for it."`

	Username string                `key:"username" alias:"accessId,es.net.http.auth.user" doc:"The user, for basic authentication."`
	Password job.Secret            `key:"password" alias:"accessKey,es.net.http.auth.pass" doc:"The user's password."`
	APIKey   job.Secret            `key:"apiKey" doc:"An API key, either encoded as the server gave it or as id:key."`
	Headers  map[string]job.Secret `key:"headers" doc:"HTTP headers sent with every request."`

	TLS        bool   `key:"ssl" alias:"es.net.ssl" doc:"Use https for an endpoint that has no scheme."`
	CAFile     string `key:"caFile" file:"true" doc:"A PEM file with the certificates to trust, in place of the system's."`
	CertFile   string `key:"certFile" file:"true" doc:"A PEM file with the client's certificate."`
	KeyFile    string `key:"keyFile" file:"true" doc:"A PEM file with the client's private key, unless certFile holds it."`
	SkipVerify bool   `key:"insecureSkipVerify" alias:"es.net.ssl.cert.allow.self.signed" doc:"Accept any server certificate. Prefer caFile."`

	Timeout        string        `key:"timeout" alias:"readTimeOut,es.http.timeout" default:"2m" volatile:"true" doc:"How long one request may take, such as 30s. A bare number is seconds below 10000, and milliseconds from there on."`
	ConnectTimeout time.Duration `key:"connTimeOut" alias:"connectTimeout" unit:"ms" default:"10s" volatile:"true" doc:"How long connecting to a server may take."`
	Compress       bool          `key:"compress" alias:"compression" volatile:"true" doc:"Gzip requests and replies. It helps on a slow network and costs time on a fast one."`

	Discovery   job.Ignored `key:"discovery" alias:"es.nodes.discovery" doc:"Only the listed endpoints are used."`
	Filter      job.Ignored `key:"discoveryFilter" doc:"Only the listed endpoints are used."`
	WANOnly     job.Ignored `key:"es.nodes.wan.only" doc:"Only the listed endpoints are used."`
	MultiThread job.Ignored `key:"multiThread" doc:"Connections are always pooled."`
	Connections job.Ignored `key:"maxTotalConnection" doc:"The number of connections follows the job's channels."`
	HTTPRetries job.Ignored `key:"es.http.retries" doc:"The job's retry budget applies."`
	Datasource  job.Refused `key:"datasource" doc:"Give the server's endpoint, username and password in the job."`
	Truststore  job.Refused `key:"es.net.ssl.truststore.location" doc:"Export the certificates as PEM (keytool -exportcert -rfc) and name that file in caFile."`
	Keystore    job.Refused `key:"es.net.ssl.keystore.location" doc:"Export the certificate and key as PEM and name them in certFile and keyFile."`
	Proxy       job.Refused `key:"es.net.proxy.http.host" alias:"es.net.proxy.https.host,es.net.proxy.socks.host" doc:"Set HTTP_PROXY or HTTPS_PROXY in the environment."`
}

// Client checks the settings, adds their faults to p, and returns a client. It does no I/O.
func (s *Settings) Client(p *job.Params, env *engine.Env) *Client {
	c := &Client{Retry: env.Retry, settings: s, header: http.Header{}}
	user, password := s.Username, s.Password.Reveal()
	for _, list := range s.Endpoint {
		for text := range strings.SplitSeq(list, ",") {
			if text = strings.TrimSpace(text); text == "" {
				continue
			}
			u, err := s.parseEndpoint(text)
			if err != nil {
				p.Fault("endpoint", "%v; write it as http://host:9200", err)
				continue
			}
			if u.User != nil && user == "" {
				user = u.User.Username()
				password, _ = u.User.Password()
			}
			u.User = nil
			c.endpoints = append(c.endpoints, u)
		}
	}
	if p.Has("endpoint") && strings.Trim(strings.Join(s.Endpoint, ""), ", ") == "" {
		p.Fault("endpoint", "names no server; write it as http://host:9200")
	}
	c.authorize(p, user, password)

	var err error
	if c.timeout, err = parseTimeout(s.Timeout); err != nil {
		p.Fault("timeout", "%q is not a length of time; write it as 30s or 5m", s.Timeout)
	}
	if s.Version != "" {
		version, err := ParseVersion(s.Version)
		if err != nil {
			p.Fault("esVersion", "%v", err)
		}
		c.version = &version
	}
	if s.KeyFile != "" && s.CertFile == "" {
		p.Fault("keyFile", "needs certFile, the certificate that goes with the key")
	}
	c.transport = sync.OnceValues(c.connect)
	return c
}

// parseEndpoint keeps the text out of its errors, as it may hold a password.
func (s *Settings) parseEndpoint(text string) (*url.URL, error) {
	bare := !strings.Contains(text, "://")
	if bare && (s.TLS || s.CAFile != "" || s.CertFile != "") {
		text = "https://" + text
	} else if bare {
		text = "http://" + text
	}
	u, err := url.Parse(text)
	switch {
	case err != nil || u.Hostname() == "" || u.RawQuery != "" || u.Fragment != "" || strings.Contains(u.Path, "@"):
		return nil, errors.New("is not a server's address")
	case u.Scheme != "http" && u.Scheme != "https":
		return nil, errors.New("must start with http:// or https://")
	case u.Scheme == "http" && s.TLS:
		return nil, errors.New("starts with http://, but ssl is on")
	}
	if bare && u.Port() == "" {
		u.Host = net.JoinHostPort(u.Hostname(), strconv.Itoa(cmp.Or(s.Port, 9200)))
	}
	u.Path = strings.TrimRight(strings.TrimRight(u.Path, "/")+"/"+strings.Trim(s.PathPrefix, "/"), "/")
	u.RawPath = ""
	return u, nil
}

func (c *Client) authorize(p *job.Params, user, password string) {
	key := strings.TrimSpace(c.settings.APIKey.Reveal())
	c.secrets = []string{key, password}
	switch {
	case key != "" && user != "":
		p.Fault("apiKey", "cannot be used together with username; keep one of them")
	case key != "":
		if strings.Contains(key, ":") {
			key = base64.StdEncoding.EncodeToString([]byte(key))
		}
		c.setSecretHeader(p, "apiKey", "Authorization", "ApiKey ", key)
	case user != "" && password != "":
		c.setSecretHeader(p, "password", "Authorization", "Basic ", base64.StdEncoding.EncodeToString([]byte(user+":"+password)))
	case user != "":
		p.Warn("username", "is not used, as there is no password")
	case password != "":
		p.Warn("password", "is not used, as there is no username")
	}
	for name, value := range c.settings.Headers {
		c.setSecretHeader(p, "headers", name, "", value.Reveal())
	}
}

func (c *Client) setSecretHeader(p *job.Params, key, name, scheme, secret string) {
	if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(secret) {
		p.Fault(key, "the header %q holds a line break or another character that HTTP does not allow", name)
	}
	c.header.Set(name, scheme+secret)
	c.secrets = append(c.secrets, secret)
}

// parseTimeout errs on the patient side: the dialects disagree on a bare number's unit.
func parseTimeout(text string) (time.Duration, error) {
	d, err := time.ParseDuration(cmp.Or(text, "2m"))
	if n, notBare := strconv.ParseInt(text, 10, 32); notBare == nil {
		if d, err = time.Duration(n)*time.Millisecond, nil; n < 10000 {
			d *= 1000
		}
	}
	if err == nil && d <= 0 {
		err = strconv.ErrRange
	}
	return d, err
}
