package hdfswriter_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/enginetest"
	"github.com/sluice/sluice/plugins/hdfsreader"
	"github.com/sluice/sluice/test/testenv"
)

type keys = map[string]any

func plugin(t *testing.T, name string, parts ...keys) string {
	parameter := keys{}
	for _, part := range parts {
		maps.Copy(parameter, part)
	}
	text, err := json.Marshal(keys{"name": name, "parameter": parameter})
	must(t, err)
	return string(text)
}

func (in input) send(t *testing.T, writer string) enginetest.Result {
	return enginetest.Run(t, in.registry(t), fmt.Sprintf(`{"job": {"content": [{"reader": {"name": "memreader"}, "writer": %s}]}}`, writer))
}

func fetch(t *testing.T, reader string) [][]any {
	t.Helper()
	writer, collected := enginetest.Collect()
	registry := engine.Registry{Readers: hdfsreader.Plugins(), Writers: []engine.Plugin[engine.Writer]{writer}}
	succeeded(t, enginetest.Run(t, registry, fmt.Sprintf(`{"job": {"content": [{"reader": %s, "writer": {"name": "memwriter"}}]}}`, reader)))
	return collected.Rows
}

func succeeded(t *testing.T, result enginetest.Result) {
	t.Helper()
	if result.ExitCode != 0 {
		t.Fatalf("exit %d: %s\n%s", result.ExitCode, result.Error, result.Log)
	}
}

func TestEveryModeOnEveryStore(t *testing.T) {
	for name, find := range testenv.Places() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			place := find(t)
			at := keys{"path": place.URL() + "/表 1"}
			for _, step := range []struct {
				mode   string
				format keys
				in     input
				want   [][]any
			}{
				{"nonConflict", keys{"fileType": "csv", "compress": "gzip"}, people, people.rows},
				{"append", keys{"fileType": "csv"}, people, append(people.rows[:3:3], people.rows...)},
				{"overwrite", keys{"fileType": "parquet"}, numbered(5000), numbered(5000).rows},
				{"truncate", keys{"fileType": "json", "compress": "zstd"}, numbered(2), numbered(2).rows},
				{"swap", keys{"fileType": "text", "fileName": "other", "markDoneFile": true}, people, people.rows},
			} {
				writer := plugin(t, "hdfswriter", at, place.Login, step.format, keys{"writeMode": step.mode})
				succeeded(t, step.in.send(t, writer))
				if step.mode == "nonConflict" && !strings.Contains(step.in.send(t, writer).Error, "writeMode is nonConflict") {
					t.Fatal("a second run was not refused")
				}
				if got := fetch(t, plugin(t, "hdfsreader", at, place.Login, keys{"fileType": step.format["fileType"]})); !reflect.DeepEqual(got, step.want) {
					t.Fatalf("%s: read %d rows, want %d: %.200s", step.mode, len(got), len(step.want), fmt.Sprint(got))
				}
			}
			if left, err := os.ReadDir(place.Disk + "/表 1"); place.Disk != "" && len(left) != 2 {
				t.Fatalf("want a file and its marker, found %v (%v)", left, err)
			}
		})
	}
}

func TestFTPPluginsTakeDataXKeys(t *testing.T) {
	for _, place := range []testenv.Place{testenv.FTP(t), testenv.SFTP(t)} {
		server, err := url.Parse(place.FS)
		must(t, err)
		login := keys{
			"protocol": server.Scheme, "host": server.Hostname(), "port": server.Port(), "username": server.User.Username(),
			"timeout": "60000", "connectPattern": "PASV", "path": place.Dir, "fieldDelimiter": ",", "encoding": "UTF-8",
		}
		succeeded(t, people.send(t, plugin(t, "ftpwriter", login, place.Login, keys{"fileName": "a", "writeMode": "truncate", "fileFormat": "csv", "suffix": ".dat"})))
		if names, text := contents(t, place.Disk); len(names) != 1 || !strings.HasSuffix(names[0], ".dat") || !strings.HasSuffix(text, "3,null\n") {
			t.Fatalf("wrote %v: %q", names, text)
		}
		must(t, os.WriteFile(place.Disk+"/in.dat", []byte("\"a,b\",\n"), 0o644))
		got := fetch(t, plugin(t, "ftpreader", login, place.Login, keys{"path": []string{place.Dir + "/in*"}, "maxTraversalLevel": 100}))
		if !reflect.DeepEqual(got, [][]any{{"a,b", ""}}) {
			t.Fatalf("read %v", got)
		}
	}
}

func TestStoreSecretsAreNotPrinted(t *testing.T) {
	const secret = "hush-hush-123"
	bucket := testenv.S3(t)
	config := maps.Clone(bucket.Login["hadoopConfig"].(map[string]string))
	config["fs.s3a.secret.key"] = secret
	for _, parameter := range []keys{
		{"path": strings.Replace(testenv.FTP(t).URL(), "@", ":"+secret+"@", 1)},
		{"path": strings.Replace(testenv.FTP(t).URL(), "@", ":"+secret+"*?@", 1)}, // which are no wildcards
		{"path": bucket.URL() + "/" + secret, "hadoopConfig": config},             // so that the refusal would show it
	} {
		result := people.send(t, plugin(t, "hdfswriter", parameter))
		if parameter["hadoopConfig"] != nil {
			result.Target, result.Jobs = "", nil // the path as the job gave it
		}
		report, err := json.Marshal(result.Report)
		if must(t, err); result.ExitCode != 1 || strings.Contains(string(report)+result.Log, secret) {
			t.Errorf("exit %d: %s\n%s", result.ExitCode, report, result.Log)
		}
	}
}
