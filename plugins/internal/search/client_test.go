package search_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/engine/retry"
	"github.com/sluice/sluice/plugins/internal/search"
	"github.com/sluice/sluice/plugins/internal/search/searchtest"
	"github.com/sluice/sluice/test/testenv"
)

func TestEndpointsInEveryDialect(t *testing.T) {
	for members, want := range map[string]string{
		`"endpoint": "http://a:1/, http://b:2"`:                                    "http://a:1/i",
		`"endpoints": ["https://user:pw@a"]`:                                       "https://a/i",
		`"address": "a:1,b:2"`:                                                     "http://a:1/i",
		`"es.nodes": "a", "es.port": "9003"`:                                       "http://a:9003/i",
		`"es.nodes": "[::1]", "es.net.ssl": "yes", "es.nodes.path.prefix": "/es/"`: "https://[::1]:9200/es/i",
	} {
		if got := searchtest.Client(t, members).URL("i"); got != want {
			t.Errorf("%s gives %s, want %s", members, got, want)
		}
	}
}

func TestFaultySettings(t *testing.T) {
	for members, want := range map[string]string{
		`"endpoint": "ftp://a"`:                                      "http://",
		`"endpoint": " , "`:                                          "names no server",
		`"endpoint": "http://user:hunter2/x@a"`:                      "not a server's address",
		`"endpoint": "a", "timeout": "soon"`:                         "length of time",
		`"endpoint": "a", "esVersion": "5.6"`:                        "too old",
		`"endpoint": "a", "apiKey": "hunter2", "username": "u"`:      "keep one",
		`"endpoint": "a", "headers": {"X": "hunter2\nY: z"}`:         "line break",
		`"endpoint": "a", "es.net.ssl.truststore.location": "t.jks"`: "caFile",
	} {
		_, j := searchtest.Parse(members)
		if got := fmt.Sprint(j.Faults()); !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s gives %s, want %s", members, got, want)
		}
	}
}

func TestCredentialsAreSentAndNeverShown(t *testing.T) {
	echo := testenv.HTTPProxy(t, testenv.Search(t), func(x *testenv.Exchange) {
		if x.Request.Header.Get("Authorization") == x.Request.URL.Query().Get("want") {
			x.Respond(http.StatusForbidden, "<html>refused: "+x.Request.Header.Get("Authorization")+"</html>")
		}
	})
	for members, want := range map[string]string{
		`"apiKey": "id:hunter2"`:                         "ApiKey aWQ6aHVudGVyMg==",
		`"apiKey": "aWQ6aHVudGVyMg=="`:                   "ApiKey aWQ6aHVudGVyMg==",
		`"accessId": "id", "accessKey": "hunter2"`:       "Basic aWQ6aHVudGVyMg==",
		`"headers": {"Authorization": "Bearer hunter2"}`: "Bearer hunter2",
	} {
		err := searchtest.Client(t, fmt.Sprintf(`"endpoint": %q, %s`, echo, members)).Get(t.Context(), "/_cat/health", url.Values{"want": {want}}, nil)
		if search.Status(err) != http.StatusForbidden || strings.Contains(err.Error(), strings.Fields(want)[1]) {
			t.Errorf("%s gives %v", members, err)
		}
	}
}

func TestFailover(t *testing.T) {
	down := httptest.NewServer(nil)
	down.Close()
	client := searchtest.Client(t, fmt.Sprintf(`"endpoint": [%q, %q]`, down.URL, testenv.Search(t)))
	for range 3 {
		if err := client.JSON(t.Context(), search.Request{Method: http.MethodGet, Path: "/"}, nil); err != nil {
			t.Fatal(err)
		}
	}
	if v, err := client.Version(t.Context()); err != nil || v.Major != 8 || v.OpenSearch || !v.Has(search.PointInTime) {
		t.Errorf("version %v, %v", v, err)
	}
}

func TestOnlyRepeatableRequestsAreRepeated(t *testing.T) {
	for name, fault := range map[string]func(*testenv.Exchange){
		"lost reply": func(x *testenv.Exchange) { x.Drop() },
		"gateway":    func(x *testenv.Exchange) { x.Respond(http.StatusBadGateway, "") },
		"time-out":   func(x *testenv.Exchange) { x.Delay(time.Minute) },
	} {
		var calls atomic.Int32
		proxy := testenv.HTTPProxy(t, testenv.Search(t), func(x *testenv.Exchange) {
			if calls.Add(1) <= 2 {
				fault(x)
			}
		})
		client := searchtest.Client(t, fmt.Sprintf(`"endpoint": %q, "timeout": "700ms"`, proxy))
		request := search.Request{Method: http.MethodGet, Path: "/"}
		if err := client.JSON(t.Context(), request, nil); !retry.IsTransient(err) || calls.Load() != 1 {
			t.Errorf("%s: %d calls gave %v", name, calls.Load(), err)
		}
		request.Repeatable = true
		if err := client.JSON(t.Context(), request, nil); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestErrorsAreTypedAndNamesEscaped(t *testing.T) {
	err := searchtest.Client(t, fmt.Sprintf(`"endpoint": %q`, testenv.Search(t))).Get(t.Context(), search.Path("no+such%春#x", "_mapping"), nil, nil)
	if !search.Is(err, "index_not_found_exception") || retry.IsTransient(err) || !strings.Contains(err.Error(), "[no+such%春#x]") {
		t.Errorf("got %v", err)
	}
}

func TestClientCertificate(t *testing.T) {
	server, err := url.Parse(testenv.Search(t))
	if err != nil {
		t.Fatal(err)
	}
	gateway := httptest.NewUnstartedServer(httputil.NewSingleHostReverseProxy(server))
	gateway.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	gateway.StartTLS()
	defer gateway.Close()
	key, err := x509.MarshalPKCS8PrivateKey(gateway.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	file := filepath.Join(t.TempDir(), "both.pem")
	text := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: gateway.Certificate().Raw}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	if err := os.WriteFile(file, text, 0o600); err != nil {
		t.Fatal(err)
	}
	for members, want := range map[string]string{
		``:                                 "caFile",
		`"caFile": FILE`:                   "certFile",
		`"caFile": FILE, "certFile": FILE`: "<nil>",
	} {
		members = fmt.Sprintf(`"endpoint": %q, %s`, gateway.URL, strings.ReplaceAll(members, "FILE", fmt.Sprintf("%q", file)))
		if _, err := searchtest.Client(t, members).Version(t.Context()); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s gives %v, want %s", members, err, want)
		}
	}
}

func TestVersions(t *testing.T) {
	for text, want := range map[string]string{
		"7": "Elasticsearch 7.0", "7.x": "Elasticsearch 7.0", "8.19.2-SNAPSHOT": "Elasticsearch 8.19", "OpenSearch 3.3": "OpenSearch 3.3", "2.11": "OpenSearch 2.11",
	} {
		if got, err := search.ParseVersion(text); err != nil || got.String() != want {
			t.Errorf("%s gives %v, %v", text, got, err)
		}
	}
}

func TestNames(t *testing.T) {
	for _, name := range []string{"", "A", "É", ".x", "_x", "-x", "+x", "a b", "a,b", "a*", "<a-{now/d}>", "a#b", "a:b", "a\n", "\xff", strings.Repeat("x", 256)} {
		if search.CheckName(name) == nil {
			t.Errorf("%q passes", name)
		}
	}
	if err := search.CheckName("春城-2031.03_a+b"); err != nil {
		t.Error(err)
	}
	if search.CheckPattern("logs-*,-logs-old,far:.hidden") != nil || search.CheckPattern("a,,b") == nil || search.CheckPattern("a/b") == nil {
		t.Error("patterns are misjudged")
	}
}

func TestMappings(t *testing.T) {
	server := testenv.Search(t)
	index := testenv.Index(t, server)
	testenv.JSON(t, http.MethodPut, server+"/"+index, `{"mappings": {"dynamic": "strict", "_routing": {"required": true},
		"_meta": {"sluice": {"columns": ["z", "gone"], "types": {"o": "struct<d:date>"}}}, "properties": {
		"z": {"type": "keyword", "meta": {"sluice_type": "decimal(4,2)"}, "fields": {"t": {"type": "text"}}},
		"o.d": {"type": "date", "format": "basic_date"}, "a": {"type": "alias", "path": "z"}}}}`, nil)
	all, err := searchtest.Client(t, fmt.Sprintf(`"endpoint": %q`, server)).Mappings(t.Context(), index+"*")
	if err != nil {
		t.Fatal(err)
	}
	want := []search.Field{
		{Path: "z", Type: "keyword", SluiceType: "decimal(4,2)"}, {Path: "a", Type: "alias", AliasOf: "z"},
		{Path: "o", Type: "object", SluiceType: "struct<d:date>"}, {Path: "o.d", Parent: "o", Type: "date", Format: "basic_date"},
	}
	if m := all[0]; !slices.Equal(m.Fields, want) || m.Dynamic != "strict" || !m.RoutingRequired {
		t.Errorf("got %+v", m)
	}
	typed, err := search.ParseMapping("old", []byte(`{"artists": {"properties": {"n": {"type": "long"}}}}`))
	if f, _ := typed.Field("n"); err != nil || typed.Type != "artists" || f.Type != "long" {
		t.Errorf("got %+v, %v", typed, err)
	}
}
