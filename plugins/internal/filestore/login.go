package filestore

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/engine/job"
)

// Login holds the keys for the stores other than hdfs:// and the local disk.
type Login struct {
	Username   string        `key:"username" doc:"The user on an SFTP or FTP server, if the URL names none."`
	Password   job.Secret    `key:"password" doc:"That user's password."`
	UseKey     bool          `key:"useKey" doc:"Log in to SFTP with a private key. Giving keyPath turns this on."`
	KeyPath    string        `key:"keyPath" file:"true" doc:"The local file of the private key for SFTP. If absent, ~/.ssh/id_rsa."`
	KeyPass    job.Secret    `key:"keyPass" doc:"The private key's passphrase."`
	HostKeys   []string      `key:"hostKey" doc:"The SFTP server's key, as a SHA256: fingerprint or a public key line; or a list of those. It takes the place of knownHostsFile."`
	KnownHosts string        `key:"knownHostsFile" file:"true" doc:"A local file of SSH host keys. If absent, ~/.ssh/known_hosts and /etc/ssh/ssh_known_hosts."`
	CAFile     string        `key:"caFile" file:"true" doc:"A local PEM file of the authorities that may sign the certificate of an FTPS, S3 or swebhdfs server. If absent, the system's."`
	SkipVerify bool          `key:"insecureSkipVerify" doc:"Accept any TLS certificate or SSH host key. Whoever is on the network path can then read the login and the data."`
	Timeout    time.Duration `key:"timeout" unit:"ms" default:"60000" volatile:"true" doc:"How long an SFTP, FTP, S3 or WebHDFS server may be silent before the call is tried again."`
}

func (l *Login) timeout() time.Duration {
	if l.Timeout <= 0 {
		return time.Minute
	}
	return l.Timeout
}

func (l *Login) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{InsecureSkipVerify: l.SkipVerify}
	if l.CAFile == "" {
		return config, nil
	}
	pem, err := os.ReadFile(l.CAFile)
	if err != nil {
		return nil, &settingError{"caFile", err}
	}
	if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
		return nil, badSetting("caFile", "%s holds no PEM certificate", l.CAFile)
	}
	return config, nil
}

// account is a server and who to be on it.
type account struct{ address, user, password string }

// account reads user:password@host:port. Its errors quote none of that.
func (l *Login) account(authority, defaultPort string) (account, error) {
	at := strings.LastIndexByte(authority, '@')
	user, password, _ := strings.Cut(authority[:max(at, 0)], ":")
	address, ok := hostAndPort(authority[at+1:], defaultPort)
	if !ok {
		return account{}, errors.New("the URL must name a host and may add a port, as in user@host:" + defaultPort + "; a password is best given in password")
	}
	return account{address, cmp.Or(unescaped(user), l.Username), cmp.Or(unescaped(password), l.Password.Reveal())}, nil
}

// owner returns the test of whether a URL is on the account's server, and for no other user.
func (a account) owner(scheme, defaultPort string) func(address) bool {
	return func(at address) bool {
		other, err := (&Login{Username: a.user}).account(at.authority, defaultPort)
		return at.scheme == scheme && err == nil && other.address == a.address && other.user == a.user
	}
}

func unescaped(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

func hostAndPort(authority, defaultPort string) (string, bool) {
	host, port, err := net.SplitHostPort(authority)
	if err != nil {
		host, port = strings.Trim(authority, "[]"), defaultPort
	}
	_, err = strconv.ParseUint(port, 10, 16)
	return net.JoinHostPort(strings.ToLower(host), port), err == nil && host != "" && !strings.ContainsAny(host, "@, $/")
}
