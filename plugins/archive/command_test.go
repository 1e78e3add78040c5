package archive_test

import (
	"bufio"
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/plugins/archive"
	"github.com/sluice/sluice/test/testenv"
)

var documents = flag.Int("documents", 3000, "how many 2 KB documents TestLargeArchive stores")

func (f *fixture) command(args ...string) *exec.Cmd {
	command := exec.Command(testenv.Binary(f), args...)
	command.Env = append(os.Environ(), "XDG_STATE_HOME="+f.TempDir())
	return command
}

// sluice runs the built command and returns its standard output.
func (f *fixture) sluice(exitCode int, args ...string) string {
	f.Helper()
	var log bytes.Buffer
	command := f.command(args...)
	command.Stderr = &log
	out, err := command.Output()
	if command.ProcessState.ExitCode() != exitCode {
		f.Fatalf("%q: %v\n%.2000s%s", args, err, out, &log)
	}
	return string(out)
}

// large returns a document of 2 KB. Every tenth has a second version, in an earlier day.
func large(n, version int) string {
	random := rand.New(rand.NewPCG(uint64(n), uint64(version)))
	text := []byte(strings.TrimSuffix(doc(strconv.Itoa(n), 2+n%3-version, fmt.Sprintf("word%d v%d", n%100, version)), "}") + `,"text":"`)
	for len(text) < 2040 {
		text = strconv.AppendUint(append(text, ' '), random.Uint64(), 36)
	}
	return string(text) + `"}`
}

func newest(n int) string { return large(n, max(1-n%10, 0)) }

func (f *fixture) largeInput(count, version int) string {
	file, err := os.Create(f.TempDir() + "/input.json")
	f.check(err)
	out := bufio.NewWriter(file)
	for n := 0; n < count; n += 1 + 9*version {
		fmt.Fprintln(out, large(n, version))
	}
	f.check(out.Flush())
	f.check(file.Close())
	return file.Name()
}

func TestLargeArchive(t *testing.T) {
	f, count := onHDFS(t), *documents
	for version := range 2 {
		f.sluice(0, "run", f.input(f.storeJob(f.largeInput(count, version))))
	}
	job := f.input(f.storeJob("/unused"))
	answers := func() {
		out := t.TempDir()
		f.sluice(0, "run", f.input(f.job(f.plugin("archivereader", ""), files("hdfswriter", out, "json", ""))))
		seen := map[int]bool{}
		for _, name := range glob(out + "/part*") {
			file, err := os.Open(name)
			f.check(err)
			for lines := bufio.NewScanner(file); lines.Scan(); {
				n, _ := strconv.Atoi(strings.SplitN(lines.Text(), `"`, 5)[3])
				if seen[n] || lines.Text() != newest(n) {
					t.Fatalf("repeated or altered: %s", lines.Text())
				}
				seen[n] = true
			}
			f.check(file.Close())
		}
		f.check(os.RemoveAll(out))
		found, err := f.open().Search(t.Context(), archive.Query{Text: "word20", Size: 1000})
		f.check(err)
		if len(seen) != count || found.Total != int64(count+79)/100 {
			t.Fatalf("%d documents, %d hits", len(seen), found.Total)
		}
		for _, hit := range found.Hits {
			if n, _ := strconv.Atoi(hit.ID); n%100 != 20 || string(hit.JSON) != newest(n) {
				t.Fatalf("%+v", hit)
			}
		}
		f.same(split(f.sluice(0, "archive", "get", job, "10", "11")), []string{newest(10), newest(11)})
		f.sluice(0, "archive", "verify", job)
	}
	answers()
	f.deleteIndex()
	f.sluice(1, "archive", "verify", job)
	f.sluice(0, "archive", "reindex", job)
	answers()
}

func TestKillsAndAFlippedByte(t *testing.T) {
	const count, rounds = 1500, 10
	f, random := onHDFS(t), rand.New(rand.NewPCG(8, 2))
	job := f.input(f.storeJob(f.largeInput(count, 0)))
	testenv.Binary(t)
	began := time.Now()
	f.sluice(0, "run", "--run-key", "0", job)
	whole, kills := time.Since(began), 0
	for round := 1; round <= rounds; round++ {
		// The key makes a rerun harmless where the kill came after the run's end.
		args := []string{"run", "--run-key", strconv.Itoa(round), job}
		for range 2 {
			command := f.command(args...)
			f.check(command.Start())
			timer := time.AfterFunc(time.Duration(random.Float64()*float64(whole)), func() { _ = command.Process.Kill() })
			if command.Wait() != nil {
				kills++
			}
			timer.Stop()
		}
		for _, problem := range f.problems() {
			if !strings.HasPrefix(problem, "unindexed") {
				t.Fatalf("after a kill: %s", problem)
			}
		}
		began = time.Now()
		f.sluice(0, args...)
		whole = (3*whole + time.Since(began)) / 4
		f.same(f.problems(), nil)
	}
	if t.Logf("%d kills", kills); kills == 0 {
		t.Error("no run was killed")
	}
	var want []string
	for n := range count {
		want = append(want, large(n, 0))
	}
	f.holds(count*(rounds+1), want...)

	victim, err := f.open().Get(t.Context(), strconv.Itoa(random.IntN(count)))
	f.check(err)
	client := testenv.HDFSClient(t)
	text, err := client.ReadFile(victim.Path)
	f.check(err)
	text[victim.Offset+int64(random.IntN(4+len(victim.JSON)))] ^= 1
	f.check(client.Remove(victim.Path))
	testenv.PutHDFS(t, client, victim.Path, text)
	named := fmt.Sprintf(`{"cause":"bad-checksum","id":%q,"path":%q,"offset":%d,`, victim.ID, victim.Path, victim.Offset)
	if out := f.sluice(1, "archive", "verify", job); len(split(out)) != 1 || !strings.HasPrefix(out, named) {
		t.Errorf("verify printed %s", out)
	}
	if out := f.sluice(1, "archive", "get", job, victim.ID); out != "" {
		t.Errorf("get printed %s", out)
	}
}
