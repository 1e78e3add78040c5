package transfer_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice/sluice/test/testenv"
)

func TestHDFS(t *testing.T) {
	files := mixed()
	files["空 目录/"] = ""
	dir := testenv.HDFSDir(t) + "/out"
	url := testenv.HDFS(t) + dir
	transfer{reader: at(files.save(t)), writer: at(url)}.succeeds(t)

	const trash = `"hadoopConfig": {"fs.trash.interval": "60"}`
	me, err := user.Current()
	must(t, err)
	client, trashed := testenv.HDFSClient(t), fmt.Sprintf("/user/%s/.Trash/Current%s", me.Username, strings.TrimSuffix(dir, "/out"))
	t.Cleanup(func() { must(t, client.RemoveAll(trashed)) })
	transfer{reader: at(tree{".profile": "new", "_SUCCESS": ""}.save(t)), writer: at(url, trash, `"writeMode": "overwrite"`)}.succeeds(t)
	if old, err := client.ReadFile(trashed + "/out/.profile"); string(old) != "dot" {
		t.Errorf("the trash holds %q: %v", old, err)
	}
	files[".profile"] = "new"

	back, hadoops := t.TempDir(), t.TempDir()+"/out"
	transfer{reader: at(url), writer: at(back)}.succeeds(t)
	files.expectIn(t, back)
	testenv.Hadoop(t, "fs", "-get", dir, hadoops)
	files.expectIn(t, hadoops)

	expectFailure(t, transfer{reader: at(tree{"12:00": ""}.save(t)), writer: at(url)}.run(t), 1, "colon")
	few, back := tree{"many/only": "1"}, t.TempDir()
	transfer{reader: at(few.save(t)), writer: at(url, `"writeMode": "swap"`)}.succeeds(t)
	transfer{reader: at(url), writer: at(back)}.succeeds(t)
	few.expectIn(t, back)
}

// on names a place, with the keys that reach it.
func on(t *testing.T, place testenv.Place) string {
	t.Helper()
	login, err := json.Marshal(place.Login)
	must(t, err)
	return at(place.URL(), string(login[1:len(login)-1]))
}

func TestChainOfStores(t *testing.T) {
	sftp, s3, ftp := testenv.SFTP(t), testenv.S3(t), testenv.FTP(t)
	files := mixed()
	files["大 文件.bin"] = noise(1, 40<<20+17) // several of S3's parts
	files.saveIn(t, sftp.Disk)
	chain := []string{on(t, sftp), at(testenv.HDFS(t) + testenv.HDFSDir(t)), on(t, s3), on(t, ftp)}
	for i, to := range chain[1:] {
		if result := (transfer{reader: chain[i], writer: to}).succeeds(t); result.Records.Written != int64(len(files)) {
			t.Errorf("step %d copied %d of %d files", i+1, result.Records.Written, len(files))
		}
	}
	files.expectIn(t, ftp.Disk)
}

func TestEveryStoreBothWays(t *testing.T) {
	old := tree{"目录/a b": "old", "gone/x": "old", "_SUCCESS": ""}
	files := tree{"目录/a b": noise(1, 1<<20+1), ".hidden": "h", "none": "", "_SUCCESS": "", "empty/": ""}
	for name, open := range testenv.Places() {
		t.Run(name, func(t *testing.T) {
			place, back := open(t), t.TempDir()
			transfer{reader: at(old.save(t)), writer: on(t, place)}.succeeds(t)
			swap := transfer{reader: at(files.save(t)), writer: `"writeMode": "swap", ` + on(t, place)}
			swap.succeeds(t)
			transfer{reader: on(t, place), writer: at(back)}.succeeds(t)
			want := maps.Clone(files)
			if name == "s3" { // it has no directories
				delete(want, "empty/")
			}
			want.expectIn(t, back)
			if place.Disk != "" && name != "ftp-mlsd" { // whose listings hide links
				must(t, os.Symlink("目录", place.Disk+"/link"))
				expectFailure(t, swap.run(t), 1, "is a link")
			}
		})
	}
}

func TestAConnectionCutInTheMiddleOfAFile(t *testing.T) {
	place, back := testenv.SFTP(t), t.TempDir()
	files := tree{"a large": noise(1, 5<<20+17), "small": "after it"}
	through := func(plan func(int) testenv.Fault) string {
		user, server, _ := strings.Cut(place.FS, "@")
		proxied := place
		proxied.FS = user + "@" + testenv.TCPProxy(t, server, plan)
		return `"insecureSkipVerify": true, ` + on(t, proxied) // the host key is known under the server's own port
	}

	// An upload starts again from its first byte, so only the connections made before the tasks break.
	up := transfer{reader: at(files.save(t)), setting: `"speed": {"channel": 1}`, writer: through(func(int) testenv.Fault {
		if begun, _ := filepath.Glob(place.Disk + "/.sluice/*.staging"); len(begun) > 0 {
			return testenv.Fault{}
		}
		return testenv.Fault{Kind: testenv.Cut, After: 2 << 20, Upload: true}
	})}.succeeds(t)
	if files.expectIn(t, place.Disk); up.Tasks.Retried == 0 {
		t.Errorf("the upload was not cut:\n%s", up.Log)
	}

	// No connection lasts for the whole file, so a download must go on from where it was.
	transfer{writer: at(back), reader: through(func(int) testenv.Fault {
		return testenv.Fault{Kind: testenv.Cut, After: 3 << 20}
	})}.succeeds(t)
	files.expectIn(t, back)
}
