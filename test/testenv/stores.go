package testenv

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"
)

// Place is a new directory on a file store, which lasts until the test ends.
type Place struct {
	FS  string // the store's URL, for a job's defaultFS
	Dir string // the directory's absolute path in the store
	// Login holds the other keys that a job needs to reach the store.
	Login map[string]any
	// Disk is the same directory on this machine's disk, for SFTP and FTP.
	Disk string
}

// URL returns the directory's URL.
func (p Place) URL() string { return p.FS + p.Dir }

// Places returns a way to get a Place on each kind of server, by a name for its subtest.
func Places() map[string]func(testing.TB) Place {
	return map[string]func(testing.TB) Place{
		"webhdfs": WebHDFS, "sftp": SFTP, "ftp": FTP, "ftpes": FTPES, "ftps": FTPS, "ftp-mlsd": FTPWithMLSD, "s3": S3,
	}
}

// Shared returns the shared servers of a set-up, given with one of its variables: Shared(t, "sftp", "SFTP").
func Shared(t testing.TB, setup, variable string) *Servers {
	t.Helper()
	return shared(t, setup, variable)
}

var httpAddress = regexp.MustCompile(`<name>dfs\.namenode\.http-address[^<]*</name><value>([^<]+)`)

// NameNodesHTTP returns the host:port of each NameNode's HTTP server.
func (s *Servers) NameNodesHTTP(t testing.TB) []string {
	t.Helper()
	site, err := os.ReadFile(filepath.Join(s.Get("HADOOP_CONF"), "hdfs-site.xml"))
	check(t, err)
	var addresses []string
	for _, match := range httpAddress.FindAllSubmatch(site, -1) {
		addresses = append(addresses, string(match[1]))
	}
	return addresses
}

// WebHDFS returns a place on the shared HDFS cluster, reached over HTTP.
func WebHDFS(t testing.TB) Place {
	t.Helper()
	return Place{FS: "webhdfs://" + shared(t, "hdfs", "HDFS").NameNodesHTTP(t)[0], Dir: HDFSDir(t), Login: map[string]any{}}
}

// SFTP returns a place on OpenSSH, with a login by password.
func SFTP(t testing.TB) Place {
	t.Helper()
	s := shared(t, "sftp", "SFTP")
	dir := diskDir(t, s.Get("SFTP_ROOT"))
	return Place{s.Get("SFTP"), dir, map[string]any{"password": s.Get("SFTP_PASSWORD"), "knownHostsFile": s.Get("SFTP_KNOWN_HOSTS")}, dir}
}

// FTP returns a place on vsftpd, without TLS.
func FTP(t testing.TB) Place { return vsftpd(t, "FTP") }

// FTPES returns a place on vsftpd, with explicit TLS.
func FTPES(t testing.TB) Place { return vsftpd(t, "FTPES") }

// FTPS returns a place on vsftpd, with implicit TLS.
func FTPS(t testing.TB) Place { return vsftpd(t, "FTPS") }

func vsftpd(t testing.TB, variable string) Place {
	t.Helper()
	s := shared(t, "ftp", "FTP")
	dir := diskDir(t, s.Get("FTP_ROOT"))
	return Place{s.Get(variable), dir, map[string]any{"password": s.Get("FTP_PASSWORD"), "caFile": s.Get("FTP_CA")}, dir}
}

// FTPWithMLSD returns a place on pyftpdlib. It stays until the server stops: pyftpdlib is still in a
// directory just after it answers CWD, and never recovers if that is removed then.
func FTPWithMLSD(t testing.TB) Place {
	t.Helper()
	s := shared(t, "ftp", "FTP")
	dir := filepath.Join(s.Get("FTP_MLSD_ROOT"), uniqueName(t))
	check(t, os.Mkdir(dir, 0o777))
	return Place{s.Get("FTP_MLSD"), "/" + filepath.Base(dir), map[string]any{"password": s.Get("FTP_PASSWORD")}, dir}
}

// S3 returns a place on MinIO. Its objects stay until the server stops.
func S3(t testing.TB) Place {
	t.Helper()
	s := shared(t, "s3", "S3")
	return Place{FS: s.Get("S3"), Dir: "/" + uniqueName(t), Login: map[string]any{"hadoopConfig": map[string]string{
		"fs.s3a.endpoint": s.Get("S3_ENDPOINT"), "fs.s3a.access.key": s.Get("S3_ACCESS_KEY"), "fs.s3a.secret.key": s.Get("S3_SECRET_KEY"),
	}}}
}

// diskDir is open to all, as the server may run under another account.
func diskDir(t testing.TB, root string) string {
	t.Helper()
	dir := filepath.Join(root, uniqueName(t))
	check(t, os.Mkdir(dir, 0o777))
	check(t, os.Chmod(dir, 0o777))
	t.Cleanup(func() { check(t, os.RemoveAll(dir)) })
	return dir
}
