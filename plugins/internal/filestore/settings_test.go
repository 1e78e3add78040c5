package filestore_test

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/sluice/sluice/plugins/internal/filestore"
)

var haConfig = map[string]string{
	"dfs.nameservices": "other, mycluster", "dfs.ha.namenodes.mycluster": "nn1, nn2", "dfs.namenode.rpc-address.other": "c:1",
	"dfs.namenode.rpc-address.mycluster.nn1": " a:4007 ", "dfs.namenode.rpc-address.mycluster.nn2": "b:4007", "unused": "${x}",
}

func TestSettingsNameAStore(t *testing.T) {
	site := t.TempDir()
	must(t, os.WriteFile(filepath.Join(site, "core-site.xml"),
		[]byte("<configuration><property><name>fs.defaultFS</name><value>\n hdfs://site:9000 </value></property></configuration>"), 0o644))
	t.Setenv("HADOOP_CONF_DIR", site)
	here, _ := os.Getwd()
	for _, c := range []struct{ defaultFS, location, url, nameNodes string }{
		{"hdfs://b:4007", "/x/", "hdfs://mycluster/x", "a:4007 b:4007"},
		{"hdfs://mycluster/", "hdfs://a:4007/x?%20", "hdfs://mycluster/x?%20", "a:4007 b:4007"},
		{"hdfs://mycluster", "hdfs:///x", "hdfs://mycluster/x", "a:4007 b:4007"},
		{"file:///", "hdfs://other/x", "hdfs://other/x", "c:1"},
		{"hdfs://host", "/x", "hdfs://host:8020/x", "host:8020"},
		{"", "/x", "hdfs://site:9000/x", "site:9000"},
		{"hdfs://host", "file:/x", "file:///x", ""},
		{"file:///", "x/../y", "file://" + here + "/y", ""},
	} {
		store, err := (&filestore.Settings{DefaultFS: c.defaultFS, HadoopConfig: haConfig}).Open(c.location, nil)
		must(t, err)
		resolved, err := store.Resolve(c.location)
		if err != nil || store.URL(resolved) != c.url {
			t.Errorf("%+v: got %s (%v)", c, store.URL(resolved), err)
		}
		if c.nameNodes != "" && strings.Join(filestore.NameNodes(store), " ") != c.nameNodes {
			t.Errorf("%+v: got %v", c, filestore.NameNodes(store))
		}
	}
}

func TestSettingsFaults(t *testing.T) {
	t.Setenv("HADOOP_CONF_DIR", "")
	conf := func(key, value string) filestore.Settings {
		return filestore.Settings{DefaultFS: "hdfs://ns", HadoopConfig: map[string]string{key: value}}
	}
	for want, settings := range map[string]filestore.Settings{
		"set defaultFS":           {},
		"has no scheme":           {DefaultFS: "host:8020"},
		"viewfs:// is not":        {DefaultFS: "viewfs://x"},
		"not a directory":         {DefaultFS: "hdfs://host/user"},
		"three slashes":           {DefaultFS: "file://data"},
		"no valid port":           {DefaultFS: "hdfs://ip:port"},
		"hdfsUsername":            {DefaultFS: "hdfs://me@host"},
		"needs kerberosPrincipal": {DefaultFS: "hdfs://host", HaveKerberos: true, Keytab: "k"},
		"no such file":            {DefaultFS: "hdfs://host", HDFSSitePath: "none.xml"},
		"has no NameNodes":        conf("dfs.nameservices", "ns"),
		"does not expand":         conf("dfs.replication", "${n}"),
		"whole number":            conf("dfs.blocksize", "large"),
		"octal":                   conf("fs.permissions.umask-mode", "u=rwx"),
	} {
		_, err := settings.Open("/x", nil)
		wantText(t, err, want)
	}
	store, _, err := filestore.OpenURL("hdfs://host/x", nil)
	must(t, err)
	for location, want := range map[string]string{"x": "absolute", "/a:b": "colon", "/.reserved/raw/x": "undecrypted", "hdfs://other/x": "one file system"} {
		_, err := store.Resolve(location)
		wantText(t, err, want)
	}
}

func TestLocalFileChangedWhileRead(t *testing.T) {
	s := filestore.Local()
	info := write(t, s, t.TempDir()+"/a", noise(100))
	r, err := s.Open(t.Context(), info, 0)
	must(t, err)
	must(t, os.Truncate(info.Path, 50))
	_, err = io.ReadAll(r)
	wantError(t, err, filestore.ErrChanged)
	must(t, r.Close())
}

func TestGlobRefusesWhatIsNotAFile(t *testing.T) {
	for want, lay := range map[string]func(name string) error{
		"link back":   func(name string) error { return os.Symlink(".", name) },
		"broken link": func(name string) error { return os.Symlink("none", name) },
		"pipe":        func(name string) error { return syscall.Mkfifo(name, 0o600) },
	} {
		dir := t.TempDir()
		must(t, lay(dir+"/x"))
		_, err := filestore.Glob(t.Context(), filestore.Local(), dir)
		wantText(t, err, want)
	}
}
