package filestore_test

import (
	"bytes"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/plugins/internal/filestore"
	"github.com/sluice/sluice/test/testenv"
)

// throughDataNodes passes requests on to the NameNode, and points its redirects at a proxy.
func throughDataNodes(t *testing.T, place testenv.Place, plan func(int) testenv.Fault) filestore.Settings {
	relay := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: strings.TrimPrefix(place.FS, "webhdfs://")})
	relay.ModifyResponse = func(response *http.Response) error {
		if to, err := response.Location(); err == nil {
			to.Host = testenv.TCPProxy(t, "127.0.0.1:"+to.Port(), plan)
			response.Header.Set("Location", to.String())
		}
		return nil
	}
	server := httptest.NewServer(relay)
	t.Cleanup(server.Close)
	settings := settingsOf(place)
	settings.DefaultFS, settings.Timeout = "webhdfs://"+server.Listener.Addr().String(), 2*time.Second
	return settings
}

func TestWebHDFSUserAndModes(t *testing.T) {
	place := testenv.WebHDFS(t)
	settings := settingsOf(place)
	settings.HadoopConfig["fs.permissions.umask-mode"] = "027"
	write(t, openWith(t, settings, time.Minute), place.Dir+"/d/a", []byte("a"))
	for name, want := range map[string]fs.FileMode{"/d": 0o750, "/d/a": 0o640} {
		if fi, err := testenv.HDFSClient(t).Stat(place.Dir + name); err != nil || fi.Mode().Perm() != want {
			t.Errorf("%s is %v (%v)", name, fi, err)
		}
	}
	settings.HDFSUsername = "stranger"
	err := tryWrite(t.Context(), openWith(t, settings, time.Second), place.Dir+"/b", noise(4<<20))
	wantError(t, err, fs.ErrPermission)
	wantText(t, err, "stranger")
}

func TestSecureWebHDFS(t *testing.T) {
	cluster := testenv.Start(t, "kerberos")
	settings := filestore.Settings{DefaultFS: cluster.Get("SWEBHDFS")}
	wantText(t, logIn(t, settings, "/"), "caFile")
	settings.CAFile = cluster.Get("SWEBHDFS_CA")
	wantText(t, logIn(t, settings, "/"), "haveKerberos")
	settings.HaveKerberos, settings.KerberosConf = true, cluster.Get("KRB5_CONF")
	settings.Keytab, settings.Principal = cluster.Get("KEYTAB"), cluster.Get("PRINCIPAL")
	conforms(t, func(t *testing.T) (filestore.Store, string) {
		return openWith(t, settings, 20*time.Second), "/" + t.Name()
	})
}

// erasureCoding wants an HA cluster of three DataNodes in HADOOP_CONF_DIR, with data in /before.
func erasureCoding(t *testing.T, cluster *testenv.Servers, data []byte) {
	const admin = "org.apache.hadoop.hdfs.tools.ECAdmin"
	s := openHDFS(t, "", nil)
	must(t, s.MkdirAll(t.Context(), "/coded"))
	cluster.Hadoop(t, admin, "-enablePolicy", "-policy", "XOR-2-1-1024k")
	cluster.Hadoop(t, admin, "-setPolicy", "-policy", "XOR-2-1-1024k", "-path", "/coded")
	cluster.Hadoop(t, "fs", "-cp", "/before", "/coded/theirs")
	wantContent(t, s, "/coded/theirs", data)
	ours := write(t, s, "/coded/ours", data)
	if cluster.Hadoop(t, "fs", "-cat", ours.Path) != string(data) || !strings.Contains(cluster.Hadoop(t, admin, "-getPolicy", "-path", ours.Path), "XOR-2-1") {
		t.Fatal("Hadoop does not find the data, erasure-coded")
	}
	part := make([]byte, 2<<20)
	if must(t, filestore.ReadAt(t.Context(), s, ours, part, 1<<20+7)); !bytes.HasPrefix(data[1<<20+7:], part) {
		t.Fatal("wrong bytes across cells")
	}
	for _, test := range []func(*testing.T, filestore.Store, string){create, publish, folder} {
		must(t, s.RemoveAll(t.Context(), "/coded/suite"))
		test(t, s, "/coded/suite")
	}

	// The standby is listed first.
	http := cluster.NameNodesHTTP(t)
	wantContent(t, openHDFS(t, "webhdfs://ns", map[string]string{"dfs.ha.namenodes.ns": "b,a"}), ours.Path, data)
	wantContent(t, openHDFS(t, "webhdfs://"+http[1], nil), ours.Path, data)

	t.Setenv("HADOOP_CONF_DIR", "")
	active := "hdfs://" + strings.Split(cluster.Get("NAMENODES"), ",")[0]
	bare := openHDFS(t, active, nil)
	_, readErr := bare.Open(t.Context(), ours, 0)
	for _, err := range []error{readErr, tryWrite(t.Context(), bare, "/coded/refused", data)} {
		wantText(t, err, "erasure coding")
		wantText(t, err, "dfs.namenode.http-address")
	}
	given := func(address string) filestore.Store {
		return openHDFS(t, active, map[string]string{"dfs.namenode.http-address": address})
	}
	wantContent(t, given(http[0]), ours.Path, data)
	other := strings.TrimPrefix(testenv.WebHDFS(t).FS, "webhdfs://")
	wantText(t, tryWrite(t.Context(), given(other), "/coded/refused", data), "another cluster")
	_, err := s.Stat(t.Context(), "/coded/refused")
	wantError(t, err, fs.ErrNotExist)
}
