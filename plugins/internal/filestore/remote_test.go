package filestore_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/engine/retry"
	"github.com/sluice/sluice/plugins/internal/filestore"
	"github.com/sluice/sluice/test/testenv"
)

// settingsOf asks for the smallest parts and blocks, so that modest files have several.
func settingsOf(place testenv.Place) filestore.Settings {
	text := func(key string) string { value, _ := place.Login[key].(string); return value }
	config := map[string]string{"dfs.blocksize": "1m", "fs.s3a.multipart.size": "5m", "fs.s3a.multipart.threshold": "5m"}
	given, _ := place.Login["hadoopConfig"].(map[string]string)
	maps.Copy(config, given)
	return filestore.Settings{
		DefaultFS: place.FS, HadoopConfig: config,
		Password: job.Secret(text("password")), KnownHosts: text("knownHostsFile"), CAFile: text("caFile"),
	}
}

func openPlace(t testing.TB, place testenv.Place) filestore.Store {
	t.Helper()
	return openWith(t, settingsOf(place), 20*time.Second)
}

func TestRemoteStores(t *testing.T) {
	for name, find := range testenv.Places() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			conforms(t, func(t *testing.T) (filestore.Store, string) {
				place := find(t)
				return openPlace(t, place), place.Dir
			})
		})
	}
}

// A directory of more entries than one page, or than one connection's share.
func TestLongListings(t *testing.T) {
	for name, count := range map[string]int{"s3": 1100, "ftp": 150, "sftp": 150} {
		t.Run(name, func(t *testing.T) {
			place := testenv.Places()[name](t)
			s := openPlace(t, place)
			for i := range count {
				if file := fmt.Sprintf("/%04d", i); place.Disk != "" {
					must(t, os.WriteFile(place.Disk+file, nil, 0o644))
				} else {
					must(t, filestore.Touch(t.Context(), s, place.Dir+file))
				}
			}
			listed, err := s.List(t.Context(), place.Dir)
			must(t, err)
			found, err := filestore.Glob(t.Context(), s, place.Dir)
			if len(listed) != count || !slices.Equal(listed, found) || listed[count-1].ModTime.IsZero() {
				t.Fatalf("listed %d and found %d of %d (%v)", len(listed), len(found), count, err)
			}
		})
	}
}

// through returns the place's settings with a proxy in front of its server.
func through(t *testing.T, place testenv.Place, plan func(int) testenv.Fault) filestore.Settings {
	settings := settingsOf(place)
	settings.Timeout, settings.SkipVerify = time.Second, true
	if endpoint, ok := settings.HadoopConfig["fs.s3a.endpoint"]; ok {
		settings.HadoopConfig["fs.s3a.endpoint"] = "http://" + testenv.TCPProxy(t, strings.TrimPrefix(endpoint, "http://"), plan)
		return settings
	}
	at := strings.LastIndexAny(place.FS, "@/") + 1
	settings.DefaultFS = place.FS[:at] + testenv.TCPProxy(t, place.FS[at:], plan)
	return settings
}

// The connection is cut after each few bytes of the replies to a whole sequence of calls.
func TestRemoteLostReplies(t *testing.T) {
	for name, step := range map[string]int64{"sftp": 61, "ftp": 23, "s3": 401, "webhdfs": 251} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			place, data := testenv.Places()[name](t), noise(1000)
			direct := openPlace(t, place)
			for after, cut := int64(0), true; cut; after += step {
				var connections atomic.Int32
				s := openWith(t, through(t, place, func(n int) testenv.Fault {
					if connections.Add(1); n > 0 {
						return testenv.Fault{}
					}
					return testenv.Fault{Kind: testenv.Cut, After: after}
				}), 20*time.Second)
				dir := fmt.Sprintf("%s/%d", place.Dir, after)
				folder := filestore.NewFolder(s, dir)
				must(t, folder.Claim(t.Context(), "lock"))
				must(t, folder.Put(t.Context(), "a", bytes.NewReader(data)))
				wantContent(t, s, dir+"/a", data)
				must(t, folder.Remove(t.Context(), "lock"))
				cut = connections.Load() > 1 && after < 100*step
				must(t, s.Close())
				if entries, err := direct.List(t.Context(), dir); len(entries) != 1 {
					t.Fatalf("cut after %d bytes: left %v (%v)", after, entries, err)
				}
			}
		})
	}
}

func TestBrokenTransfers(t *testing.T) {
	data := noise(12 << 20)
	for name, route := range map[string]func(*testing.T, testenv.Place, func(int) testenv.Fault) filestore.Settings{
		"sftp": through, "s3": through, "ftp": throughFTPData, "webhdfs": throughDataNodes,
	} {
		for kindName, kind := range map[string]testenv.FaultKind{"cut": testenv.Cut, "stall": testenv.Stall} {
			t.Run(name+"/"+kindName, func(t *testing.T) {
				place := testenv.Places()[name](t)
				direct := openPlace(t, place)
				write(t, direct, place.Dir+"/whole", data)
				var connections atomic.Int32
				wantContent(t, openWith(t, route(t, place, func(int) testenv.Fault {
					connections.Add(1)
					return testenv.Fault{Kind: kind, After: 7 << 20}
				}), 20*time.Second), place.Dir+"/whole", data)
				if connections.Load() < 2 {
					t.Fatal("the read was not broken")
				}

				s := openWith(t, route(t, place, func(int) testenv.Fault {
					return testenv.Fault{Kind: kind, After: 2 << 20, Upload: true}
				}), 500*time.Millisecond)
				if err := tryWrite(t.Context(), s, place.Dir+"/broken", data); !retry.IsTransient(err) {
					t.Fatalf("a broken upload gave %v", err)
				}
				if entries, err := direct.List(t.Context(), place.Dir); len(entries) != 1 {
					t.Fatalf("left %v (%v)", entries, err)
				}
				if name == "s3" {
					wantNoUploads(t, place.Dir+"/broken")
				}
			})
		}
	}
}

func TestFileRewrittenWhileRead(t *testing.T) {
	for _, find := range []func(testing.TB) testenv.Place{testenv.SFTP, testenv.FTP} {
		place := find(t)
		s := openPlace(t, place)
		r, err := s.Open(t.Context(), write(t, s, place.Dir+"/a", noise(1<<20)), 0)
		must(t, err)
		must(t, os.WriteFile(place.Disk+"/a", noise(2<<20), 0o644))
		_, err = io.ReadAll(r)
		wantError(t, errors.Join(err, r.Close()), filestore.ErrChanged)
	}
}

func TestLinksAndClosedDirectories(t *testing.T) {
	for name, find := range map[string]func(testing.TB) testenv.Place{"sftp": testenv.SFTP, "ftp": testenv.FTP} {
		t.Run(name, func(t *testing.T) {
			place, ctx := find(t), t.Context()
			s := openPlace(t, place)
			write(t, s, place.Dir+"/kept/file", []byte("data"))
			write(t, s, place.Dir+"/tree/own", nil)
			must(t, os.Symlink("../kept", place.Disk+"/tree/link"))
			if files, err := filestore.Glob(ctx, s, place.Dir+"/tree"); len(files) != 2 || files[0].Size != 4 {
				t.Fatalf("found %v (%v)", files, err)
			}
			must(t, os.Symlink(".", place.Disk+"/tree/loop"))
			_, err := filestore.Glob(ctx, s, place.Dir+"/tree")
			wantText(t, err, "link back")
			must(t, s.RemoveAll(ctx, place.Dir+"/tree"))
			wantContent(t, s, place.Dir+"/kept/file", []byte("data"))

			// What may not be read must not pass for empty or missing.
			defer func() { must(t, os.Chmod(place.Disk+"/kept", 0o755)) }()
			for _, mode := range []fs.FileMode{0o111, 0} {
				must(t, os.Chmod(place.Disk+"/kept", mode))
				_, err = filestore.Glob(ctx, s, place.Dir+"/*/f*")
				wantError(t, err, fs.ErrPermission)
				wantError(t, tryWrite(ctx, s, place.Dir+"/kept/new", nil), fs.ErrPermission)
			}
		})
	}
}

func TestALinkThatMLSDHidesIsStillALink(t *testing.T) {
	place := testenv.FTPWithMLSD(t)
	s := openPlace(t, place)
	write(t, s, place.Dir+"/kept/file", []byte("data"))
	write(t, s, place.Dir+"/tree/real/own", nil)
	must(t, os.Symlink("../kept", place.Disk+"/tree/link"))
	if found, err := s.List(t.Context(), place.Dir+"/tree"); len(found) != 2 || !found[0].Link || found[1].Link {
		t.Fatalf("listed %+v (%v)", found, err)
	}
}

func TestRemoteSettingsFaults(t *testing.T) {
	for _, variable := range []string{"HADOOP_CONF_DIR", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "COSN_SECRET_ID", "COSN_SECRET_KEY"} {
		t.Setenv(variable, "")
	}
	keyed := func(key, value string) filestore.Settings {
		return filestore.Settings{DefaultFS: "s3a://bucket", HadoopConfig: map[string]string{"fs.s3a.access.key": "a", "fs.s3a.secret.key": "hush", key: value}}
	}
	for want, settings := range map[string]filestore.Settings{
		"needs a user":             {DefaultFS: "sftp://host"},
		"password or keyPath":      {DefaultFS: "sftp://me@host"},
		"must name a host":         {DefaultFS: "sftp://me:hush@host:port"},
		"not of the form":          {DefaultFS: "ftp://me:a/hush@host"},
		"SHA256:":                  {DefaultFS: "sftp://me:hush@host", Login: filestore.Login{HostKeys: []string{"aa:bb"}}},
		"no PEM":                   {DefaultFS: "ftps://host", Login: filestore.Login{CAFile: os.DevNull}},
		"a bucket and nothing":     {DefaultFS: "s3a://key:hush@bucket"},
		"fs.s3a.access.key":        {DefaultFS: "s3://bucket"},
		"fs.cosn.bucket.region":    {DefaultFS: "cosn://bucket-125"},
		"fs.cosn.userinfo.secretK": {DefaultFS: "cosn://bucket-125", HadoopConfig: map[string]string{"fs.cosn.bucket.region": "ap-guangzhou"}},
		"does not expand":          keyed("fs.s3a.secret.key", "${hush}"),
		"does not honour":          keyed("fs.s3a.bucket.bucket.encryption.algorithm", "SSE-KMS"),
		"URL with no path":         keyed("fs.s3a.endpoint", "https://host/bucket"),
		"hdfsUsername":             {DefaultFS: "webhdfs://me@host"},
		"no HTTP addresses":        {DefaultFS: "webhdfs://mycluster", HadoopConfig: haConfig},
	} {
		_, err := settings.Open("/x", nil)
		if wantText(t, err, want); strings.Contains(err.Error(), "hush") {
			t.Errorf("%v shows a secret", err)
		}
	}
	store, name, err := filestore.OpenURL("ftp://me:hush@Host/a/../b", nil)
	if must(t, err); store.URL(name) != "ftp://host:21/b" {
		t.Errorf("the URL is %s", store.URL(name))
	}
	for _, other := range []string{"ftp://you:hush@host/b", "ftp://host:2121/b", "sftp://host:21/b"} {
		_, err := store.Resolve(other)
		wantText(t, err, "not on ftp://host:21;")
	}
}
