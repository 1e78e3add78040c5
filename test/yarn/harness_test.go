// Package yarn_test runs a job's steps in separate processes: by hand, and on a real YARN.
package yarn_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/colinmarc/hdfs/v2"

	"github.com/sluice/sluice/engine/report"
	"github.com/sluice/sluice/test/testenv"
)

type object = map[string]any

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %.600s, want %.600s", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func await(t *testing.T, what string, happened func() bool) {
	t.Helper()
	for deadline := time.Now().Add(4 * time.Minute); !happened(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting for " + what)
		}
	}
}

// shell runs sluice in one directory.
type shell struct {
	*testing.T
	dir string
	env []string
}

func newShell(t *testing.T, env ...string) shell {
	return shell{t, t.TempDir(), append(env, "XDG_STATE_HOME="+t.TempDir())}
}

type process struct {
	*exec.Cmd
	t      *testing.T
	stderr bytes.Buffer
	ended  chan struct{}
}

func (s shell) start(args ...string) *process {
	p := &process{Cmd: exec.Command(testenv.Binary(s), args...), t: s.T, ended: make(chan struct{})}
	p.Dir, p.Env, p.Stderr = s.dir, append(os.Environ(), s.env...), &p.stderr
	must(s.T, p.Start())
	go func() {
		_ = p.Wait()
		close(p.ended)
	}()
	s.Cleanup(func() { _ = p.Process.Kill() })
	return p
}

// exits waits for the process to end with a code, and returns what it said.
func (p *process) exits(code int) string {
	p.t.Helper()
	<-p.ended
	if got := p.ProcessState.ExitCode(); got != code {
		p.t.Fatalf("%v: exit code %d, want %d\n%s", p.Args[1:], got, code, &p.stderr)
	}
	return p.stderr.String()
}

// reaches waits for something to happen while the process runs.
func (p *process) reaches(what string, happened func() bool) {
	p.t.Helper()
	await(p.t, what, func() bool {
		select {
		case <-p.ended:
			p.t.Fatalf("sluice ended before %s\n%s", what, &p.stderr)
		default:
		}
		return happened()
	})
}

func (s shell) run(code int, args ...string) string {
	s.Helper()
	return s.start(args...).exits(code)
}

func (s shell) says(code int, want string, args ...string) {
	s.Helper()
	if said := s.run(code, args...); !strings.Contains(said, want) {
		s.Errorf("%v did not say %q:\n%s", args, want, said)
	}
}

func (s shell) write(name, content string) {
	must(s.T, os.WriteFile(filepath.Join(s.dir, name), []byte(content), 0o600))
}

// job writes job.json, from pairs of a reader and a writer.
func (s shell) job(setting object, plugins ...object) {
	var content []object
	for pair := range slices.Chunk(plugins, 2) {
		content = append(content, object{"reader": pair[0], "writer": pair[1]})
	}
	text, err := json.Marshal(object{"job": object{"setting": setting, "content": content}})
	must(s.T, err)
	s.write("job.json", string(text))
}

func (s shell) report() (r report.Report) {
	text, err := os.ReadFile(filepath.Join(s.dir, "report.json"))
	must(s.T, err)
	must(s.T, json.Unmarshal(text, &r))
	return r
}

func plugin(name string, parameters ...object) object {
	all := object{}
	for _, some := range parameters {
		maps.Copy(all, some)
	}
	return object{"name": name, "parameter": all}
}

const rowBytes = len("100000,名100000\n")

// rows returns CSV lines of one length. Those at the given places have no number for an id.
func rows(count int, dirty ...int) []string {
	lines := make([]string, count)
	for i := range lines {
		lines[i] = fmt.Sprintf("%d,名%[1]d", 100000+i)
		if slices.Contains(dirty, i) {
			lines[i] = "x" + lines[i][1:]
		}
	}
	return lines
}

func text(lines []string) string { return strings.Join(lines, "\n") + "\n" }

func csvReader(defaultFS, path string, rowsPerTask int, more ...object) object {
	return plugin("hdfsreader", append(more, object{
		"defaultFS": defaultFS, "path": path, "fileType": "csv", "splitSize": rowsPerTask * rowBytes,
		"column": []object{{"index": 0, "name": "id", "type": "bigint"}, {"index": 1, "name": "name", "type": "string"}},
	})...)
}

func parquetWriter(defaultFS, path string, more ...object) object {
	return plugin("hdfswriter", append(more, object{"defaultFS": defaultFS, "path": path, "fileType": "parquet"})...)
}

func indexReader(t *testing.T, index string, more ...object) object {
	return plugin("esreader", append(more, object{"endpoint": testenv.Search(t), "index": index, "sliceSize": 1000})...)
}

func indexWriter(t *testing.T, index string, more ...object) object {
	return plugin("eswriter", append(more, object{"endpoint": testenv.Search(t), "index": index})...)
}

// loadIndex makes an index of rows.
func loadIndex(t *testing.T, lines []string) string {
	index := testenv.Index(t, testenv.Search(t))
	var bulk strings.Builder
	for _, line := range lines {
		id, name, _ := strings.Cut(line, ",")
		fmt.Fprintf(&bulk, "{\"index\":{}}\n{\"id\":%s,\"name\":%q}\n", id, name)
	}
	testenv.JSON(t, http.MethodPost, testenv.Search(t)+"/"+index+"/_bulk?refresh=true", bulk.String(), nil)
	return index
}

func indexRows(t *testing.T, index string) (lines []string) {
	var reply struct {
		Hits struct {
			Hits []struct {
				Source object `json:"_source"`
			}
		}
	}
	testenv.JSON(t, http.MethodGet, testenv.Search(t)+"/"+index+"/_search?size=10000", nil, &reply)
	for _, hit := range reply.Hits.Hits {
		lines = append(lines, fmt.Sprint(hit.Source["id"], ",", hit.Source["name"]))
	}
	slices.Sort(lines)
	return lines
}

// cluster is an HDFS.
type cluster struct {
	*hdfs.Client
	url string
}

func (c cluster) put(t *testing.T, name, content string) {
	must(t, c.MkdirAll(path.Dir(name), 0o777))
	file, err := c.Create(name)
	must(t, err)
	_, err = file.Write([]byte(content))
	must(t, err)
	await(t, "HDFS to close "+name, func() bool { return file.Close() == nil })
}

// names returns none for a directory that is missing.
func (c cluster) names(dir string) (names []string) {
	entries, _ := c.ReadDir(dir)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// parquetRows has pyarrow read a directory, which must hold nothing but its data files.
func (c cluster) parquetRows(t *testing.T, dir string) []string {
	local := t.TempDir()
	for _, name := range c.names(dir) {
		if !strings.HasPrefix(name, "part__") {
			t.Fatalf("%s holds %s", dir, name)
		}
		must(t, c.CopyToLocal(path.Join(dir, name), filepath.Join(local, name)))
	}
	return strings.Fields(testenv.Python(t, `import sys, pyarrow.parquet as pq
for row in pq.read_table(sys.argv[1]).sort_by("id").to_pylist(): print(row["id"], row["name"], sep=",")`, local))
}
