// Package e2e tests the built command against real servers, as a user or a scheduler meets it.
package e2e

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/colinmarc/hdfs/v2"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/report"
	"github.com/sluice/sluice/test/testenv"
)

// user has a working directory and a state folder of their own.
type user struct {
	*testing.T
	dir, state, binary string
	env                []string
}

func newUser(t *testing.T) *user {
	t.Helper()
	u := &user{T: t, dir: t.TempDir(), state: t.TempDir(), binary: testenv.Binary(t)}
	u.env = append(os.Environ(), "XDG_STATE_HOME="+u.state, "HADOOP_CONF_DIR=", "PATH="+filepath.Dir(u.binary)+":"+os.Getenv("PATH"))
	return u
}

func (u *user) ok(err error) {
	u.Helper()
	if err != nil {
		u.Fatal(err)
	}
}

func (u *user) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(u.dir, name)
}

func (u *user) write(name, content string) {
	u.Helper()
	u.ok(os.MkdirAll(filepath.Dir(u.path(name)), 0o700))
	u.ok(os.WriteFile(u.path(name), []byte(content), 0o600))
}

// read joins the files that a pattern matches, by name.
func (u *user) read(pattern string) string {
	u.Helper()
	names, err := filepath.Glob(u.path(pattern))
	u.ok(err)
	var all strings.Builder
	for _, name := range names {
		content, err := os.ReadFile(name)
		u.ok(err)
		all.Write(content)
	}
	return all.String()
}

// files gives every file below a directory, with its content.
func (u *user) files(dir string) map[string]string {
	u.Helper()
	found := map[string]string{}
	if _, err := os.Stat(u.path(dir)); err != nil {
		return found
	}
	u.ok(filepath.WalkDir(u.path(dir), func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			content, _ := os.ReadFile(name) // a run may be removing it
			found[name] = string(content)
		}
		return err
	}))
	return found
}

// process is a started command.
type process struct {
	*exec.Cmd
	user           *user
	stdout, stderr string // files, so that an orphan can go on writing them
}

func (u *user) start(program string, args ...string) *process {
	u.Helper()
	p := &process{Cmd: exec.Command(program, args...), user: u}
	create := func() *os.File {
		file, err := os.Create(filepath.Join(u.TempDir(), "output"))
		u.ok(err)
		u.Cleanup(func() { _ = file.Close() })
		return file
	}
	stdout, stderr := create(), create()
	p.Dir, p.Env, p.Stdout, p.Stderr, p.stdout, p.stderr = u.dir, u.env, stdout, stderr, stdout.Name(), stderr.Name()
	u.ok(p.Start())
	u.Cleanup(func() { _ = p.Process.Kill() })
	return p
}

type ending struct{ stdout, stderr string }

func (p *process) ends(code int) ending {
	u := p.user
	u.Helper()
	_ = p.Wait() // the code tells
	e := ending{u.read(p.stdout), u.read(p.stderr)}
	if got := p.ProcessState.ExitCode(); got != code {
		u.Fatalf("%q ended with %d, not %d:\n%.4000s", p.Args[1:], got, code, e.stderr)
	}
	return e
}

// sluice runs the command, which must end with the code.
func (u *user) sluice(code int, args ...string) ending {
	u.Helper()
	return u.start(u.binary, args...).ends(code)
}

// run runs jobs, and returns the report.
func (u *user) run(code int, args ...string) report.Report {
	u.Helper()
	u.sluice(code, append([]string{"run", "--report", "report.json"}, args...)...)
	return u.report(code)
}

// report reads report.json, and checks what holds of every ending.
func (u *user) report(code int) (r report.Report) {
	u.Helper()
	u.ok(json.Unmarshal([]byte(u.read("report.json")), &r))
	u.ok(os.Remove(u.path("report.json")))
	status := cmp.Or(map[int]report.Status{0: report.Succeeded, 130: report.Cancelled, 143: report.Cancelled}[code], report.Failed)
	if r.ExitCode != code || r.Status != status || (r.Error == "") != (code == 0) || r.RunID == "" || r.StartedAt.IsZero() || r.EndedAt.Before(r.StartedAt) {
		u.Fatalf("exit code %d has the report %+v", code, r.Result)
	}
	return r
}

func (u *user) dirtyLines(text string) (lines []engine.DirtyLine) {
	u.Helper()
	for line := range strings.Lines(text) {
		lines = append(lines, engine.DirtyLine{})
		u.ok(json.Unmarshal([]byte(line), &lines[len(lines)-1]))
	}
	return lines
}

func (u *user) equal(got, want any) {
	u.Helper()
	if g, w := fmt.Sprint(got), fmt.Sprint(want); g != w {
		u.Errorf("got\n%.3000s\nwant\n%.3000s", g, w)
	}
}

func (u *user) contains(text string, parts ...string) {
	u.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			u.Errorf("no %q in\n%.3000s", part, text)
		}
	}
}

func (u *user) await(what string, done func() bool) {
	u.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			u.Fatalf("gave up waiting for %s", what)
		}
	}
}

// job writes a job file with one entry for each reader and writer.
func (u *user) job(name, setting string, entries ...string) {
	u.Helper()
	u.write(name, fmt.Sprintf(`{"job": {"setting": {%s}, "content": [%s]}}`, setting, strings.Join(entries, ",")))
}

func entry(reader, writer string) string {
	return `{"reader": ` + reader + `, "writer": ` + writer + `}`
}

func plugin(name, format string, args ...any) string {
	return fmt.Sprintf(`{"name": %q, "parameter": {%s}}`, name, fmt.Sprintf(format, args...))
}

// fromFiles and toFiles take a local path or a URL.
func fromFiles(location, more string) string {
	return plugin("hdfsreader", `"defaultFS": "file:///", "path": %q, %s`, location, more)
}

func toFiles(location, more string) string {
	return plugin("hdfswriter", `"defaultFS": "file:///", "path": %q, %s`, location, more)
}

func sortedLines(text string) []string {
	return slices.Sorted(strings.Lines(text))
}

// cluster is a directory of the test's own on HDFS.
type cluster struct {
	user         *user
	client       *hdfs.Client
	fs, dir, url string
}

func (u *user) cluster() cluster {
	u.Helper()
	c := cluster{user: u, client: testenv.HDFSClient(u), fs: testenv.HDFS(u), dir: testenv.HDFSDir(u)}
	c.url = c.fs + c.dir
	return c
}

func (c cluster) put(name, content string) {
	c.user.Helper()
	testenv.PutHDFS(c.user, c.client, c.dir+"/"+name, []byte(content))
}

// list names the files of a directory that Hive would see, and any marker.
func (c cluster) list(dir string) (names []string) {
	c.user.Helper()
	infos, err := c.client.ReadDir(c.dir + "/" + dir)
	c.user.ok(err)
	for _, info := range infos {
		if !strings.HasPrefix(info.Name(), ".") {
			names = append(names, info.Name())
		}
	}
	return names
}

func (c cluster) read(dir string) string {
	c.user.Helper()
	var all bytes.Buffer
	for _, name := range c.list(dir) {
		content, err := c.client.ReadFile(path.Join(c.dir, dir, name))
		c.user.ok(err)
		all.Write(content)
	}
	return all.String()
}

// index returns the search server and an unused index name.
func (u *user) index() (server, name string) {
	u.Helper()
	server = testenv.Search(u)
	return server, testenv.Index(u, server)
}

// documents gives a small index's documents by id.
func (u *user) documents(server, index string) map[string]string {
	u.Helper()
	var reply struct {
		Hits struct {
			Hits []struct {
				ID     string          `json:"_id"`
				Source json.RawMessage `json:"_source"`
			}
		}
	}
	testenv.JSON(u, "GET", server+"/"+index+"/_search?size=1000", nil, &reply)
	found := map[string]string{}
	for _, hit := range reply.Hits.Hits {
		found[hit.ID] = string(hit.Source)
	}
	return found
}

// load indexes documents with the ids 0, 1 and so on.
func (u *user) load(server, index string, documents ...string) {
	u.Helper()
	var body strings.Builder
	for id, document := range documents {
		fmt.Fprintf(&body, `{"index":{"_id":"%d"}}`+"\n%s\n", id, document)
	}
	var reply struct{ Errors bool }
	testenv.JSON(u, "POST", server+"/"+index+"/_bulk?refresh=true", body.String(), &reply)
	u.equal(reply.Errors, false)
}

func defined(pairs ...string) (args []string) {
	for pair := range slices.Chunk(pairs, 2) {
		args = append(args, "-D", pair[0]+"="+pair[1])
	}
	return args
}
