package filestore_test

import (
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/engine/retry"
	"github.com/sluice/sluice/plugins/internal/filestore"
	"github.com/sluice/sluice/test/testenv"
)

// logIn returns the fault of a first call, which must not be one that is tried again.
func logIn(t *testing.T, settings filestore.Settings, dir string) error {
	t.Helper()
	if _, err := settings.Open("/", nil); err != nil {
		return err
	}
	_, err := openWith(t, settings, time.Second).Stat(t.Context(), dir)
	if retry.IsTransient(err) {
		t.Fatalf("%v is taken for an outage", err)
	}
	return err
}

func TestSFTPLogins(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	place, server := testenv.SFTP(t), testenv.Shared(t, "sftp", "SFTP")
	password, key, known := job.Secret(server.Get("SFTP_PASSWORD")), server.Get("SFTP_KEY"), server.Get("SFTP_KNOWN_HOSTS")
	try := func(login filestore.Login) error {
		return logIn(t, filestore.Settings{DefaultFS: place.FS, Login: login}, place.Dir)
	}
	must(t, try(filestore.Login{KeyPath: key, KeyPass: password, KnownHosts: known}))
	wantText(t, try(filestore.Login{KeyPath: key, KnownHosts: known}), "keyPass")
	wantText(t, try(filestore.Login{KeyPath: key + ".pub", KnownHosts: known}), "not a private key")
	wantText(t, try(filestore.Login{Password: "wrong", KnownHosts: known}), "refused the login as tester")

	// The refusal of an unknown server gives the setting that accepts it.
	err := try(filestore.Login{Password: password})
	wantText(t, err, "not among the known hosts")
	pin := regexp.MustCompile(`"hostKey": "(.+)"`).FindStringSubmatch(err.Error())[1]
	must(t, try(filestore.Login{Password: password, HostKeys: []string{pin}}))
	must(t, try(filestore.Login{Password: password, SkipVerify: true}))

	line := func(file string) string {
		text, err := os.ReadFile(strings.TrimSuffix(key, "key") + file)
		must(t, err)
		return string(text)
	}
	hosts := func(key string) string {
		file := t.TempDir() + "/hosts"
		must(t, os.WriteFile(file, []byte(strings.Fields(line("known_hosts"))[0]+" "+key), 0o644))
		return file
	}
	secondKind, another := line("host2.pub"), line("key.pub")
	must(t, try(filestore.Login{Password: password, HostKeys: []string{secondKind}}))
	must(t, try(filestore.Login{Password: password, KnownHosts: hosts(secondKind)}))
	wantText(t, try(filestore.Login{Password: password, HostKeys: []string{another}}), "may be another server")
	wantText(t, try(filestore.Login{Password: password, KnownHosts: hosts(another)}), "in line 1 of")
}

func TestSFTPPrivateFileAndPause(t *testing.T) {
	place := testenv.SFTP(t)
	settings := settingsOf(place)
	settings.Timeout = 900 * time.Millisecond
	f, err := openWith(t, settings, time.Second).Create(t.Context(), place.Dir+"/a", 0o600)
	must(t, err)
	time.Sleep(2 * settings.Timeout) // a slow source is no fault of the server
	_, err = f.Write([]byte("x"))
	must(t, err)
	must(t, f.Close())
	if fi, err := os.Stat(place.Disk + "/a"); err != nil || fi.Mode() != fs.FileMode(0o600) {
		t.Fatalf("found %v (%v)", fi, err)
	}
}
