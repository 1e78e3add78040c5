package filestore_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/colinmarc/hdfs/v2"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/retry"
	"github.com/sluice/sluice/plugins/internal/filestore"
	"github.com/sluice/sluice/test/testenv"
)

const dfsAdmin = "org.apache.hadoop.hdfs.tools.DFSAdmin"

var smallBlocks = map[string]string{"dfs.blocksize": "1m"}

func openWith(t testing.TB, settings filestore.Settings, budget time.Duration) filestore.Store {
	t.Helper()
	store, err := settings.Open("/", &engine.Env{Retry: retry.Policy{Budget: budget}})
	must(t, err)
	t.Cleanup(func() { must(t, store.Close()) })
	return store
}

func openHDFS(t testing.TB, url string, config map[string]string) filestore.Store {
	t.Helper()
	return openWith(t, filestore.Settings{DefaultFS: url, HadoopConfig: config}, time.Minute)
}

func proxied(t *testing.T, plan func(connection int) testenv.Fault) string {
	return "hdfs://" + testenv.TCPProxy(t, strings.TrimPrefix(testenv.HDFS(t), "hdfs://"), plan)
}

// Every reply of a whole sequence of calls is lost in turn, after the NameNode has acted.
func TestHDFSLostReplies(t *testing.T) {
	root, data := testenv.HDFSDir(t), noise(1000)
	direct := openHDFS(t, testenv.HDFS(t), nil)
	for after, cut := int64(0), true; cut; after += 29 {
		var connections atomic.Int32
		s := openHDFS(t, proxied(t, func(n int) testenv.Fault {
			if connections.Add(1); n > 0 {
				return testenv.Fault{}
			}
			return testenv.Fault{Kind: testenv.Cut, After: after}
		}), nil)
		dir := fmt.Sprintf("%s/%d", root, after)
		folder := filestore.NewFolder(s, dir)
		must(t, folder.Claim(t.Context(), "lock"))
		must(t, folder.Put(t.Context(), "a", bytes.NewReader(data)))
		wantContent(t, s, dir+"/a", data)
		must(t, folder.Remove(t.Context(), "lock"))
		cut = connections.Load() > 1
		if entries, err := direct.List(t.Context(), dir); len(entries) != 1 {
			t.Fatalf("cut after %d bytes: left %v (%v)", after, entries, err)
		}
	}
}

func TestHDFSSilentNameNode(t *testing.T) {
	url := proxied(t, func(int) testenv.Fault { return testenv.Fault{Kind: testenv.Stall} })
	impatient := filestore.Settings{DefaultFS: url, HadoopConfig: map[string]string{"ipc.client.rpc-timeout.ms": "50"}}
	_, err := openWith(t, impatient, 200*time.Millisecond).Stat(t.Context(), "/")
	if wantText(t, err, "timeout"); !retry.IsTransient(err) {
		t.Errorf("%v is not marked as passing", err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err = openHDFS(t, url, nil).Stat(ctx, "/")
	wantError(t, err, context.DeadlineExceeded)
}

func TestHDFSFileSettings(t *testing.T) {
	dir := testenv.HDFSDir(t)
	s := openHDFS(t, testenv.HDFS(t), map[string]string{"fs.permissions.umask-mode": "027", "dfs.replication": "2", "dfs.blocksize": "2m"})
	write(t, s, dir+"/d/f", []byte("x"))
	file, err := testenv.HDFSClient(t).Stat(dir + "/d/f")
	must(t, err)
	parent, err := testenv.HDFSClient(t).Stat(dir + "/d")
	must(t, err)
	status := file.Sys().(*hdfs.FileStatus)
	if file.Mode().Perm() != 0o640 || parent.Mode().Perm() != 0o750 || status.GetBlockReplication() != 2 || status.GetBlocksize() != 2<<20 {
		t.Errorf("got %v in a directory of mode %v", status, parent.Mode())
	}
}

func TestHDFSWriterLeftIdle(t *testing.T) {
	name, data := testenv.HDFSDir(t)+"/f", noise(1<<20)
	s := openHDFS(t, testenv.HDFS(t), map[string]string{"dfs.client.socket-timeout": "1000", "ipc.client.rpc-timeout.ms": "1000"})
	f, err := s.Create(t.Context(), name, 0o666)
	must(t, err)
	_, err = f.Write(data)
	must(t, err)
	time.Sleep(2 * time.Second)
	_, err = f.Write(data)
	must(t, errors.Join(err, f.Close()))
	wantContent(t, s, name, bytes.Repeat(data, 2))
}

func TestHDFSRefusalsAreFinal(t *testing.T) {
	dir := testenv.HDFSDir(t)
	t.Setenv("HADOOP_USER_NAME", "guest")
	err := tryWrite(t.Context(), openHDFS(t, testenv.HDFS(t), nil), dir+"/f", nil)
	wantError(t, err, fs.ErrPermission)
	wantText(t, err, "user guest")

	t.Setenv("HADOOP_USER_NAME", "")
	s := openHDFS(t, testenv.HDFS(t), nil)
	write(t, s, dir+"/file", nil)
	err = s.MkdirAll(t.Context(), dir+"/file/below")
	if wantText(t, err, "not a directory"); retry.IsTransient(err) {
		t.Errorf("%v is marked as passing", err)
	}

	must(t, s.MkdirAll(t.Context(), dir+"/twin"))
	testenv.Hadoop(t, dfsAdmin, "-setSpaceQuota", "1k", dir)
	err = tryWrite(t.Context(), s, dir+"/f", noise(10))
	if wantText(t, err, "quota"); retry.IsTransient(err) {
		t.Errorf("%v is marked as passing", err)
	}
	wantText(t, s.(filestore.DirMover).Imitate(t.Context(), dir+"/twin", dir), "quota")
}

func TestHDFSTrash(t *testing.T) {
	dir, client := testenv.HDFSDir(t), testenv.HDFSClient(t)
	if has, err := openHDFS(t, testenv.HDFS(t), nil).(filestore.Trasher).PrepareTrash(t.Context(), dir); has || err != nil {
		t.Fatalf("a trash that nobody configured: %v, %v", has, err)
	}
	s := openHDFS(t, testenv.HDFS(t), map[string]string{"fs.trash.interval": "60"})
	trash := "/user/" + client.User() + "/.Trash/Current" + dir
	t.Cleanup(func() { must(t, client.RemoveAll(trash)) })
	if has, err := s.(filestore.Trasher).PrepareTrash(t.Context(), dir); !has {
		t.Fatalf("no trash: %v", err)
	}
	for _, content := range []string{"first", "second"} {
		write(t, s, dir+"/d/f", []byte(content))
		for range 2 {
			must(t, s.(filestore.Trasher).Trash(t.Context(), dir+"/d/f", dir+"/d/f"))
		}
	}
	wantContent(t, s, trash+"/d/f", []byte("first"))
	if entries, err := s.List(t.Context(), trash+"/d"); len(entries) != 2 {
		t.Errorf("the trash holds %v (%v)", entries, err)
	}
}

func TestHDFSCluster(t *testing.T) {
	cluster := testenv.Start(t, "ha:3")
	t.Setenv("HADOOP_CONF_DIR", cluster.Get("HADOOP_CONF"))
	s, data := openHDFS(t, "", smallBlocks), noise(6<<20)
	info := write(t, s, "/before", data)

	t.Run("erasure coding", func(t *testing.T) { erasureCoding(t, cluster, data) })

	t.Run("dead DataNode", func(t *testing.T) {
		r, err := s.Open(t.Context(), info, 0)
		must(t, err)
		head := make([]byte, 1000)
		_, err = io.ReadFull(r, head)
		must(t, err)
		f, err := s.Create(t.Context(), "/cut", 0o666)
		must(t, err)
		_, err = f.Write(data[:600_000])
		must(t, err)
		cluster.Kill(t, "dn2")

		_, err = f.Write(data)
		if err = errors.Join(err, f.Close()); !retry.IsTransient(err) {
			t.Fatalf("a write through a dead node gave %v", err)
		}
		f.Abort()
		// The NameNode still offers the dead node, and each pipeline would hold all three.
		for i := range 3 {
			write(t, s, fmt.Sprint("/after", i), data)
			wantContent(t, s, fmt.Sprint("/after", i), data)
		}
		must(t, filestore.Put(t.Context(), openHDFS(t, "", nil), "/new-process", 0o666, bytes.NewReader(data)))
		rest, err := io.ReadAll(r)
		if must(t, errors.Join(err, r.Close())); !bytes.Equal(append(head, rest...), data) {
			t.Error("the read went wrong")
		}
	})

	t.Run("failover and safe mode", func(t *testing.T) {
		standby := "hdfs://" + strings.Split(cluster.Get("NAMENODES"), ",")[1]
		cluster.Kill(t, "nna")
		written := make(chan error)
		go func() { written <- filestore.Put(t.Context(), s, "/during", 0o666, bytes.NewReader(data)) }()
		cluster.Hadoop(t, "org.apache.hadoop.hdfs.tools.DFSHAAdmin", "-failover", "--forcefence", "--forceactive", "a", "b")
		must(t, <-written)
		wantContent(t, s, "/during", data)

		cluster.Hadoop(t, dfsAdmin, "-fs", standby, "-safemode", "enter")
		go func() { written <- s.MkdirAll(t.Context(), "/safe") }()
		cluster.Hadoop(t, dfsAdmin, "-fs", standby, "-safemode", "leave")
		must(t, <-written)
	})
}

func TestHDFSKerberos(t *testing.T) {
	cluster := testenv.Start(t, "kerberos")
	secured := map[string]string{"dfs.namenode.kerberos.principal": "hdfs/localhost@TEST", "dfs.data.transfer.protection": "privacy"}
	byKeytab := filestore.Settings{
		DefaultFS: cluster.Get("HDFS"), HadoopConfig: secured, HaveKerberos: true,
		Keytab: cluster.Get("KEYTAB"), Principal: cluster.Get("PRINCIPAL"), KerberosConf: cluster.Get("KRB5_CONF"),
	}
	roundTrip(t, openWith(t, byKeytab, time.Second), "/keytab")

	cache := filepath.Join(t.TempDir(), "cache")
	t.Setenv("KRB5CCNAME", "FILE:"+cache)
	t.Setenv("KRB5_CONFIG", byKeytab.KerberosConf)
	for want, change := range map[string]func(*filestore.Settings){
		"set haveKerberos":                func(s *filestore.Settings) { s.HaveKerberos = false },
		"cannot log in":                   func(s *filestore.Settings) { s.Principal = "nobody@TEST" },
		"is not a keytab":                 func(s *filestore.Settings) { s.Keytab = s.KerberosConf },
		"run kinit":                       func(s *filestore.Settings) { s.Keytab = "" },
		"dfs.namenode.kerberos.principal": func(s *filestore.Settings) { s.HadoopConfig = nil },
		"dfs.data.transfer.protection": func(s *filestore.Settings) {
			s.HadoopConfig = map[string]string{"dfs.namenode.kerberos.principal": "hdfs/localhost"}
		},
	} {
		settings := byKeytab
		change(&settings)
		if err := tryWrite(t.Context(), openWith(t, settings, time.Second), "/refused", noise(10)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}

	kinit := exec.Command("kinit", "-k", "-t", byKeytab.Keytab, byKeytab.Principal)
	kinit.Stderr = os.Stderr
	must(t, kinit.Run())
	t.Setenv("HADOOP_CONF_DIR", cluster.Get("HADOOP_CONF"))
	roundTrip(t, openWith(t, filestore.Settings{}, time.Second), "/cache")
}

// A busy DataNode reports a block only after the writer has asked to complete the file.
func TestHDFSLateBlockReports(t *testing.T) {
	cluster := testenv.Start(t, "hdfs")
	file := filepath.Join(cluster.Get("HADOOP_CONF"), "hdfs-site.xml")
	site, err := os.ReadFile(file)
	must(t, err)
	const late = "<property><name>dfs.blockreport.incremental.intervalMsec</name><value>1500</value></property></configuration>"
	must(t, os.WriteFile(file, bytes.Replace(site, []byte("</configuration>"), []byte(late), 1), 0o644))
	cluster.Restart(t, "dn1")
	s, data := openHDFS(t, cluster.Get("HDFS"), smallBlocks), noise(1<<20+1)
	must(t, filestore.Put(t.Context(), s, "/ready", 0o666, strings.NewReader("x")))
	for _, name := range []string{"/a", "/b"} {
		write(t, s, name, data)
		wantContent(t, s, name, data)
	}
}
