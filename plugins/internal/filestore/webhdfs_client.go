package filestore

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	krb "github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/spnego"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/retry"
)

// webHDFS speaks Hadoop's REST protocol, to NameNodes and HttpFS.
type webHDFS struct {
	env       *engine.Env
	client    *http.Client
	transport timedTransport
	scheme    string
	addresses []string
	active    atomic.Int64 // the index of the address to try first
	buffering atomic.Bool
	user      string

	umask                  fs.FileMode
	replication, blockSize int64
	trash                  bool

	kerberos *kerberos
	loginMu  sync.Mutex
	ticket   *krb.Client
}

// webDialect is what differs between WebHDFS with TLS and without.
type webDialect struct{ scheme, httpScheme, addressKey, port string }

var (
	plainWeb  = webDialect{"webhdfs", "http", "dfs.namenode.http-address", "9870"}
	secureWeb = webDialect{"swebhdfs", "https", "dfs.namenode.https-address", "9871"}
)

func (d webDialect) open(settings *Settings, at address, env *engine.Env) (Store, error) {
	conf, err := settings.loadHadoopConf()
	if err != nil {
		return nil, err
	}
	name, ok := hostAndPort(at.authority, d.port)
	if !ok {
		return nil, fmt.Errorf("a %s:// URL must name one NameNode's HTTP address or a name service, as in %[1]s://host:%s; the user goes in hdfsUsername", d.scheme, d.port)
	}
	addresses := []string{name}
	for _, service := range append(conf.list("dfs.nameservices"), at.authority) {
		if nodes := d.serviceNodes(conf, service); len(nodes) > 0 && service == at.authority || slices.Contains(nodes, name) {
			name, addresses = service, nodes
			break
		} else if service == at.authority && conf.text("dfs.ha.namenodes."+service) != "" {
			return nil, badSetting("hadoopConfig", "the name service %s has no HTTP addresses: set %s.%[1]s.<id> for each NameNode", service, d.addressKey)
		}
	}
	return d.store(settings, conf, name, addresses, env)
}

// serviceNodes returns the HTTP addresses of a name service's NameNodes.
func (d webDialect) serviceNodes(conf *hadoopConf, service string) []string {
	suffixes := []string{"." + service}
	for _, id := range conf.list("dfs.ha.namenodes." + service) {
		suffixes = append(suffixes, "."+service+"."+id)
	}
	var addresses []string
	for _, suffix := range suffixes {
		addresses = append(addresses, d.node(conf, suffix, conf.text("dfs.namenode.rpc-address"+suffix))...)
	}
	return addresses
}

// node returns one NameNode's HTTP address, if it is set. One that listens everywhere is on the host of its RPC address.
func (d webDialect) node(conf *hadoopConf, suffix, rpcAddress string) []string {
	address, ok := hostAndPort(conf.text(d.addressKey+suffix), d.port)
	if !ok {
		return nil
	}
	if host, port, _ := net.SplitHostPort(address); net.ParseIP(host).IsUnspecified() {
		if host, _, _ = net.SplitHostPort(withPort(rpcAddress)); host == "" {
			return nil
		}
		address = net.JoinHostPort(host, port)
	}
	return []string{address}
}

func (d webDialect) store(settings *Settings, conf *hadoopConf, name string, addresses []string, env *engine.Env) (Store, error) {
	config, err := settings.tlsConfig()
	if err != nil {
		return nil, err
	}
	w := &webHDFS{
		env: env, transport: newTransport(config, settings.timeout()), scheme: d.httpScheme, addresses: addresses, user: settings.hdfsUser(),
		umask: conf.umask(), replication: conf.number("dfs.replication"), blockSize: conf.blockSize(), trash: conf.trash(),
	}
	if w.kerberos, err = settings.kerberos(conf); err != nil {
		return nil, err
	}
	cookies, _ := cookiejar.New(nil)
	w.client = &http.Client{Transport: w.transport, Jar: cookies, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	owns := func(at address) bool {
		node, _ := hostAndPort(at.authority, d.port)
		return at.scheme == d.scheme && (at.authority == name || slices.Contains(addresses, node))
	}
	return webStore{&remote{protocol: w, env: env, root: d.scheme + "://" + name, owns: owns}, w}, conf.err
}

func (w *webHDFS) Close() error {
	w.transport.CloseIdleConnections()
	return nil
}

var errNotWebHDFS = errors.New("the server's answer is not WebHDFS: check that the port is the NameNode's HTTP port, and that dfs.webhdfs.enabled is true")

// call asks for an operation that the NameNode answers itself.
func (w *webHDFS) call(ctx context.Context, method, name string, query url.Values, reply any) error {
	response, err := w.ask(ctx, method, name, query) //nolint:bodyclose // readBody does
	if err != nil {
		return err
	}
	text, err := readBody(response)
	if err == nil && (response.StatusCode != http.StatusOK || reply != nil && json.Unmarshal(text, reply) != nil) {
		return errNotWebHDFS
	}
	return err
}

func readBody(response *http.Response) ([]byte, error) {
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	return text, netFault(err)
}

// ask sends a request to the active NameNode. It goes on to another only if the request cannot have taken effect.
func (w *webHDFS) ask(ctx context.Context, method, name string, query url.Values) (response *http.Response, err error) {
	if w.kerberos == nil {
		query.Set("user.name", w.user)
	}
	var escaped strings.Builder
	for part := range strings.SplitSeq(strings.TrimPrefix(name, "/"), "/") {
		escaped.WriteString("/" + strings.ReplaceAll(url.QueryEscape(part), "+", "%20"))
	}
	first := w.active.Load()
	for i := range int64(len(w.addresses)) {
		at := (first + i) % int64(len(w.addresses))
		target := w.scheme + "://" + w.addresses[at] + "/webhdfs/v1" + escaped.String() + "?" + strings.ReplaceAll(query.Encode(), "+", "%20")
		if response, err = w.send(ctx, method, target, nil); ctx.Err() != nil || !passing(err) && !errors.Is(err, errUnreached) {
			break
		}
		w.active.CompareAndSwap(at, (at+1)%int64(len(w.addresses)))
		if !errors.Is(err, errStandby) && !errors.Is(err, errUnreached) {
			break
		}
	}
	return response, err
}

var (
	errStandby   = errors.New("the NameNode is on standby")
	errUnreached = errors.New("cannot connect")
)

// follow sends a request on to the DataNode that the NameNode named.
func (w *webHDFS) follow(ctx context.Context, redirect *http.Response, body io.Reader) (*http.Response, error) {
	_, _ = readBody(redirect)
	to, err := redirect.Location()
	if err != nil || redirect.StatusCode != http.StatusTemporaryRedirect {
		return nil, errNotWebHDFS
	}
	if w.scheme == "https" && to.Scheme != "https" {
		return nil, fmt.Errorf("the NameNode sent the transfer to %s without TLS, which swebhdfs:// does not allow", to.Host)
	}
	response, err := w.send(ctx, redirect.Request.Method, to.String(), body)
	if err == nil && response.StatusCode >= http.StatusMultipleChoices {
		_ = response.Body.Close()
		return nil, errNotWebHDFS
	}
	return response, err
}

// send logs in if the server asks for that. The cookie that it then sets serves for later requests.
func (w *webHDFS) send(ctx context.Context, method, target string, body io.Reader) (*http.Response, error) {
	for negotiate := false; ; negotiate = true {
		request, err := http.NewRequestWithContext(ctx, method, target, body)
		if err != nil {
			return nil, errNotWebHDFS
		}
		if body != nil {
			request.Header.Set("Content-Type", "application/octet-stream")
		}
		if negotiate {
			if err := w.sign(request); err != nil {
				return nil, err
			}
		}
		response, err := w.client.Do(request)
		if dial, ok := errors.AsType[*net.OpError](err); ok && dial.Op == "dial" {
			return nil, fmt.Errorf("%w: %w", errUnreached, netFault(err))
		} else if err != nil {
			return nil, netFault(err)
		}
		if response.StatusCode < http.StatusBadRequest {
			return response, nil
		}
		text, err := readBody(response)
		if response.StatusCode != http.StatusUnauthorized || w.kerberos == nil || negotiate || body != nil {
			return nil, cmp.Or(err, w.explain(response, text))
		}
	}
}

func (w *webHDFS) sign(request *http.Request) (err error) {
	w.loginMu.Lock()
	defer w.loginMu.Unlock()
	if w.ticket == nil {
		if w.ticket, err = w.kerberos.login(w.env.Log); err != nil {
			return err
		}
	}
	service := "HTTP/" + request.URL.Hostname()
	if err = spnego.SetSPNEGOHeader(w.ticket, request, service); err == nil {
		return nil
	}
	err = fmt.Errorf("cannot get a Kerberos ticket for %s; name the host as its principal does: %w", service, err)
	if kdcUnreachable(err) {
		return retry.Transient(err)
	}
	return err
}

func (w *webHDFS) explain(response *http.Response, text []byte) error {
	var reply struct {
		RemoteException struct{ Exception, Message string }
	}
	_ = json.Unmarshal(text, &reply)
	class, message := reply.RemoteException.Exception, reply.RemoteException.Message
	reason, _, _ := strings.Cut(message, "\n")
	switch {
	case class == "StandbyException", strings.Contains(reason, "StandbyException"):
		return retry.Transient(errStandby)
	case class == "PathIsNotEmptyDirectoryException":
		return fs.ErrExist
	case class == "IOException" && !strings.Contains(reason, "rename"), class == "ConnectException", class == "EOFException":
		// This is all that a DataNode says of its own troubles with the rest of the cluster.
		return retry.Transient(classifyException(class, message))
	case class != "":
		return classifyException(class, message)
	case response.StatusCode == http.StatusUnauthorized && w.kerberos == nil:
		return errors.New("the server refused a login without Kerberos: set haveKerberos, with a keytab or after kinit")
	case response.StatusCode == http.StatusUnauthorized, response.StatusCode == http.StatusForbidden:
		return fmt.Errorf("the server refused the login (%s)", response.Status)
	case response.StatusCode >= http.StatusInternalServerError, response.StatusCode == http.StatusTooManyRequests:
		return retry.Transient(fmt.Errorf("the server answered %s", response.Status))
	}
	return fmt.Errorf("%s: %w", response.Status, errNotWebHDFS)
}
