package filestore_test

import (
	"bufio"
	"io"
	"net"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/sluice/sluice/plugins/internal/filestore"
	"github.com/sluice/sluice/test/testenv"
)

// throughFTPData relays the dialogue, and puts a proxy in front of each port offered for a transfer.
func throughFTPData(t *testing.T, place testenv.Place, plan func(int) testenv.Fault) filestore.Settings {
	user, server, _ := strings.Cut(place.FS, "@")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	var relays sync.WaitGroup
	t.Cleanup(func() { _ = listener.Close(); relays.Wait() })
	offer := regexp.MustCompile(`^229 .*\|(\d+)\|`)
	relays.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			upstream, err := net.Dial("tcp", server)
			if err != nil {
				return
			}
			go func() { _, _ = io.Copy(upstream, client); _ = upstream.Close() }()
			relays.Go(func() {
				defer func() { _ = client.Close() }()
				for replies := bufio.NewScanner(upstream); replies.Scan(); {
					reply := replies.Text()
					if m := offer.FindStringSubmatch(reply); m != nil {
						_, port, _ := net.SplitHostPort(testenv.TCPProxy(t, "127.0.0.1:"+m[1], plan))
						reply = strings.Replace(reply, "|"+m[1], "|"+port, 1)
					}
					_, _ = io.WriteString(client, reply+"\r\n")
				}
			})
		}
	})
	place.FS = user + "@" + listener.Addr().String()
	return through(t, place, func(int) testenv.Fault { return testenv.Fault{} })
}

func TestFTPLogins(t *testing.T) {
	for _, place := range []testenv.Place{testenv.FTPES(t), testenv.FTPS(t)} {
		settings := settingsOf(place)
		settings.CAFile = ""
		wantText(t, logIn(t, settings, place.Dir), "caFile")
		settings.SkipVerify = true
		must(t, logIn(t, settings, place.Dir))
	}
	plain, secure := settingsOf(testenv.FTP(t)), settingsOf(testenv.FTPES(t))
	as := func(settings filestore.Settings, scheme string) filestore.Settings {
		_, server, _ := strings.Cut(settings.DefaultFS, "://")
		settings.DefaultFS = scheme + "://" + server
		return settings
	}
	wantText(t, logIn(t, as(secure, "ftp"), "/"), "refused the login")
	wantText(t, logIn(t, as(plain, "ftpes"), "/"), "refused the connection or TLS")
	wantText(t, logIn(t, as(plain, "ftps"), "/"), "does not speak TLS")
	plain.Password = "wrong"
	wantText(t, logIn(t, plain, "/"), "refused the login")
}

func TestFTPNameWithLineBreak(t *testing.T) {
	place := testenv.FTP(t)
	s := openPlace(t, place)
	write(t, s, place.Dir+"/a", []byte("kept"))
	name := place.Dir + "/b\r\nDELE " + place.Dir + "/a"
	_, statErr := s.Stat(t.Context(), name)
	for _, err := range []error{statErr, tryWrite(t.Context(), s, name, nil), s.Remove(t.Context(), name), s.MkdirAll(t.Context(), name), s.Publish(t.Context(), place.Dir+"/a", name)} {
		wantText(t, err, "line break")
	}
	if entries, err := os.ReadDir(place.Disk); len(entries) != 1 {
		t.Fatalf("found %v (%v)", entries, err)
	}
	wantContent(t, s, place.Dir+"/a", []byte("kept"))
}

// vsftpd lists a name with a control character under another, by which the file cannot be found.
func TestFTPMislistedFileIsNotTakenForEmpty(t *testing.T) {
	place := testenv.FTP(t)
	must(t, os.WriteFile(place.Disk+"/a\nb", []byte("data"), 0o644))
	_, err := filestore.Glob(t.Context(), openPlace(t, place), place.Dir)
	wantText(t, err, "will not open")
}
