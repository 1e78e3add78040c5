package testenv

import (
	"os/user"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/colinmarc/hdfs/v2"
)

// HDFS returns the hdfs:// URL of the shared cluster, for a job's defaultFS.
func HDFS(t testing.TB) string {
	t.Helper()
	return shared(t, "hdfs", "HDFS").Get("HDFS")
}

// User returns the account that runs the tests, which is the clusters' superuser.
func User(t testing.TB) string {
	t.Helper()
	me, err := user.Current()
	check(t, err)
	return me.Username
}

// HDFSClient returns a client of the shared cluster, to lay down a test's input
// and look at its output. It is closed when the test ends.
func HDFSClient(t testing.TB) *hdfs.Client {
	t.Helper()
	client, err := hdfs.NewClient(hdfs.ClientOptions{
		Addresses: strings.Split(shared(t, "hdfs", "HDFS").Get("NAMENODES"), ","),
		User:      User(t),
	})
	check(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// HDFSDir makes an empty directory on the shared cluster and returns its
// absolute path, with no scheme. It is removed when the test ends.
func HDFSDir(t testing.TB) string {
	t.Helper()
	client := HDFSClient(t)
	dir := "/tests/" + uniqueName(t)
	check(t, client.MkdirAll(dir, 0o755))
	t.Cleanup(func() { check(t, client.RemoveAll(dir)) })
	return dir
}

// PutHDFS writes a new file and any missing parents. Unlike the client's own
// calls, it waits for the NameNode to complete the file.
func PutHDFS(t testing.TB, client *hdfs.Client, name string, content []byte) {
	t.Helper()
	check(t, client.MkdirAll(path.Dir(name), 0o755))
	file, err := client.Create(name)
	check(t, err)
	if len(content) > 0 { // an empty Write would open a block that never completes
		_, err = file.Write(content)
		check(t, err)
	}
	deadline := time.Now().Add(time.Minute)
	for err = file.Close(); hdfs.IsErrReplicating(err) && time.Now().Before(deadline); err = file.Close() {
		time.Sleep(5 * time.Millisecond)
	}
	check(t, err)
}

// Hadoop runs one of Hadoop's tools against the shared cluster and returns its
// standard output. The first argument is "fs" or the name of a class, as in
// Hadoop(t, "fs", "-text", path).
func Hadoop(t testing.TB, args ...string) string {
	t.Helper()
	return shared(t, "hdfs", "HDFS").Hadoop(t, args...)
}
