package filestore

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/sluice/sluice/engine/retry"
)

// hostKeyOrder is OpenSSH's, so that a fingerprint copied from its prompt is of the key that we are shown.
var hostKeyOrder = []string{
	ssh.KeyAlgoED25519, ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA521, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256, ssh.KeyAlgoRSA,
}

type sshLogin struct {
	address string
	timeout time.Duration
	config  ssh.ClientConfig
}

func (l *Login) sshLogin(who account) (*sshLogin, error) {
	login := &sshLogin{address: who.address, timeout: l.timeout(), config: ssh.ClientConfig{User: who.user}}
	if who.user == "" {
		return nil, badSetting("username", "SFTP needs a user: set username")
	}
	if l.UseKey || l.KeyPath != "" {
		signer, err := l.privateKey()
		if err != nil {
			return nil, err
		}
		login.config.Auth = append(login.config.Auth, ssh.PublicKeys(signer))
	}
	if who.password != "" {
		login.config.Auth = append(login.config.Auth, ssh.Password(who.password),
			ssh.KeyboardInteractive(func(_, _ string, questions []string, _ []bool) ([]string, error) {
				return slices.Repeat([]string{who.password}, len(questions)), nil
			}))
	}
	if len(login.config.Auth) == 0 {
		return nil, badSetting("password", "SFTP needs password or keyPath")
	}
	return login, l.trustHost(login)
}

func inHome(file string) string {
	if rest, ok := strings.CutPrefix(file, "~/"); ok {
		home, _ := os.UserHomeDir()
		return filepath.Join(home, rest)
	}
	return file
}

func (l *Login) privateKey() (ssh.Signer, error) {
	file := l.KeyPath
	if file == "" {
		file = "~/.ssh/id_rsa"
	}
	pem, err := os.ReadFile(inHome(file))
	if err != nil { // the message leaves the name out, in case the key itself was given
		return nil, badSetting("keyPath", "cannot read the file of the private key: %v", bare(err))
	}
	signer, err := ssh.ParsePrivateKey(pem)
	if errors.As(err, new(*ssh.PassphraseMissingError)) {
		if signer, err = ssh.ParsePrivateKeyWithPassphrase(pem, []byte(l.KeyPass.Reveal())); err != nil {
			return nil, badSetting("keyPass", "%s has a passphrase, and keyPass does not open it", file)
		}
	}
	if err != nil {
		return nil, badSetting("keyPath", "%s is not a private key in OpenSSH's format or PEM", file)
	}
	return signer, nil
}

// trustHost sets which host keys are accepted, and asks the server for a kind of key that is among them.
func (l *Login) trustHost(login *sshLogin) (err error) {
	var kinds []string
	switch {
	case l.SkipVerify:
		login.config.HostKeyCallback = ssh.InsecureIgnoreHostKey()
	case len(l.HostKeys) > 0:
		login.config.HostKeyCallback, kinds, err = pinnedKeys(l.HostKeys)
	default:
		login.config.HostKeyCallback, kinds, err = l.knownKeys(login.address)
	}
	var known, others []string
	for _, algorithm := range hostKeyOrder {
		if slices.Contains(kinds, algorithm) || strings.HasPrefix(algorithm, "rsa-") && slices.Contains(kinds, ssh.KeyAlgoRSA) {
			known = append(known, algorithm)
		} else {
			others = append(others, algorithm)
		}
	}
	login.config.HostKeyAlgorithms = slices.Concat(known, others)
	return err
}

func pinnedKeys(pins []string) (check ssh.HostKeyCallback, kinds []string, err error) {
	var fingerprints []string
	for _, pin := range pins {
		if key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(pin)); err == nil {
			pin, kinds = ssh.FingerprintSHA256(key), append(kinds, key.Type())
		}
		if pin = strings.Trim(pin, " ="); !strings.HasPrefix(pin, "SHA256:") {
			return nil, nil, badSetting("hostKey", `give a fingerprint that starts with "SHA256:", or a public key such as "ssh-ed25519 AAAA..."`)
		}
		fingerprints = append(fingerprints, pin)
	}
	return func(_ string, _ net.Addr, key ssh.PublicKey) error {
		if slices.Contains(fingerprints, ssh.FingerprintSHA256(key)) {
			return nil
		}
		return untrusted(key, "is not the one in hostKey, so this may be another server")
	}, kinds, nil
}

func (l *Login) knownKeys(address string) (check ssh.HostKeyCallback, kinds []string, err error) {
	files := []string{inHome(l.KnownHosts)}
	if l.KnownHosts == "" {
		files = slices.DeleteFunc([]string{inHome("~/.ssh/known_hosts"), "/etc/ssh/ssh_known_hosts"}, func(file string) bool {
			_, err := os.Stat(file)
			return err != nil
		})
	}
	lookUp, err := knownhosts.New(files...)
	if err != nil {
		return nil, nil, &settingError{"knownHostsFile", err}
	}
	// The library tells which keys it has for a host only when it refuses another.
	stranger, _ := ssh.NewPublicKey(make(ed25519.PublicKey, ed25519.PublicKeySize))
	if refusal, ok := errors.AsType[*knownhosts.KeyError](lookUp(address, &net.TCPAddr{}, stranger)); ok {
		for _, known := range refusal.Want {
			kinds = append(kinds, known.Key.Type())
		}
	}
	return func(host string, remote net.Addr, key ssh.PublicKey) error {
		err := lookUp(host, remote, key)
		refusal, _ := errors.AsType[*knownhosts.KeyError](err)
		switch {
		case err == nil:
			return nil
		case refusal == nil:
			return final{err}
		case len(refusal.Want) > 0:
			return untrusted(key, fmt.Sprintf("is not the one in line %d of %s, so this may be another server", refusal.Want[0].Line, refusal.Want[0].Filename))
		}
		return untrusted(key, "is not among the known hosts")
	}, kinds, nil
}

func untrusted(key ssh.PublicKey, why string) error {
	return final{fmt.Errorf(`the server's %s host key %s. If its owner confirms the key, set "hostKey": %q, or add it to knownHostsFile`,
		key.Type(), why, ssh.FingerprintSHA256(key))}
}

func (l *sshLogin) dial(life context.Context) (*sftp.Client, error) {
	conn, err := dialTimed(life, l.address, l.timeout)
	if err != nil {
		return nil, err
	}
	secure, channels, requests, err := ssh.NewClientConn(conn, l.address, &l.config)
	switch {
	case err == nil:
	case loginRefused(err):
		return nil, final{fmt.Errorf("the server refused the login as %s: check username, and password or keyPath", l.config.User)}
	case errors.As(err, new(*ssh.AlgorithmNegotiationError)):
		return nil, final{err}
	default:
		return nil, err
	}
	client := ssh.NewClient(secure, channels, requests)
	// The connection is always being read, so silence tells of a fault only if we keep asking.
	go func() {
		for retry.Sleep(life, l.timeout/3) == nil {
			_, _, _ = client.SendRequest("keepalive@openssh.com", true, nil)
		}
	}()
	files, err := sftp.NewClient(client, sftp.MaxConcurrentRequestsPerFile(sftpRequests))
	if err != nil && strings.Contains(err.Error(), "subsystem request failed") {
		return nil, final{errors.New("the SSH server does not offer SFTP")}
	}
	return files, err
}

// loginRefused goes by text, as the library has no type for this. Message 51 is SSH's refusal.
func loginRefused(err error) bool {
	return slices.ContainsFunc([]string{"unable to authenticate", "authentication failures", "unexpected message type 51"},
		func(words string) bool { return strings.Contains(err.Error(), words) })
}
