package faults_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/colinmarc/hdfs/v2"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/report"
)

const (
	// patience only ends a test that hangs. It is shorter than the jobs' retry budget.
	patience = 4 * time.Minute
	killed   = -1
)

// flow is a kind of job.
type flow struct {
	name    string
	paging  string // set if it reads an index
	targets func(*trial) []target
	// Of its clean run.
	calls int
	dirty []engine.DirtyLine
}

func toFiles(name string, modes ...string) *flow {
	return &flow{name: name, targets: func(r *trial) (all []target) {
		for i, mode := range modes {
			all = append(all, r.newDirectory(fmt.Sprint("out", i), mode))
		}
		return all
	}}
}

func toIndex(kind string) *flow {
	return &flow{name: kind, targets: func(r *trial) []target { return []target{r.newIndex(kind)} }}
}

func fromIndex(paging, mode string) *flow {
	return &flow{name: paging, paging: paging, targets: func(r *trial) []target {
		d := r.newDirectory("out", mode)
		d.unordered = true
		return []target{d}
	}}
}

// trial is one job on targets of its own, and the runs of it that a fault takes.
type trial struct {
	*testing.T
	cluster *cluster
	flow    *flow
	random  *rand.Rand
	hdfs    *hdfs.Client
	wire    *wire
	dir     string
	targets []target
	fired   atomic.Bool

	// A fault may change these before it starts a run.
	input     *input
	tasks     int
	setting   object
	timeout   time.Duration
	state     string
	mayLitter bool
}

var trials atomic.Int64

func newTrial(t *testing.T, c *cluster, f *flow, seed uint64) *trial {
	r := &trial{
		T: t, cluster: c, flow: f, random: rand.New(rand.NewPCG(seed, 0)), hdfs: c.client(t), wire: newWire(t, c),
		dir: fmt.Sprintf("%s/%d", c.root, trials.Add(1)), input: c.small, tasks: 3, timeout: time.Minute, state: t.TempDir(),
		setting: object{"errorLimit": -1, "retryBudget": "10m", "speed": object{"channel": 2}},
	}
	r.targets = f.targets(r)
	t.Cleanup(func() {
		if r.fired.Load() && !t.Failed() {
			c.injected.Add(1)
		}
		_ = r.hdfs.RemoveAll(r.dir) // the servers go anyway
	})
	return r
}

func (r *trial) onHDFS(settings object) object {
	millis := fmt.Sprint(r.timeout.Milliseconds())
	maps.Copy(settings, object{"defaultFS": "hdfs://ns", "hdfsUsername": r.cluster.user, "hadoopConfig": object{
		"dfs.nameservices": "ns", "dfs.ha.namenodes.ns": "a,b",
		"dfs.namenode.rpc-address.ns.a": r.wire.nameNodes[0], "dfs.namenode.rpc-address.ns.b": r.wire.nameNodes[1],
		"ipc.client.rpc-timeout.ms": millis, "dfs.client.socket-timeout": millis,
	}})
	return settings
}

func (r *trial) onSearch(settings object) object {
	maps.Copy(settings, object{"endpoint": r.wire.search, "timeout": r.timeout.String()})
	return settings
}

var columns = []object{{"index": 0, "name": "id", "type": "long"}, {"index": 1, "name": "key", "type": "long"}, {"index": 2, "name": "note", "type": "string"}}

func (r *trial) job() []byte {
	reader := object{"name": "hdfsreader", "parameter": r.onHDFS(object{
		"path": r.input.path, "fileType": "csv", "column": columns, "splitSize": len(r.input.text)/r.tasks + 1,
	})}
	if r.flow.paging != "" {
		reader = object{"name": "esreader", "parameter": r.onSearch(object{
			"index": r.cluster.source, "paging": r.flow.paging, "pageSize": 200, "sliceSize": len(r.input.good)/r.tasks + 1,
		})}
	}
	var content []object
	for _, to := range r.targets {
		content = append(content, object{"reader": reader, "writer": to.writer()})
	}
	return encode(object{"job": object{"setting": r.setting, "content": content}})
}

// process is one run of the command.
type process struct {
	cmd    *exec.Cmd
	log    bytes.Buffer
	report string
	ready  chan struct{} // closed once it has started
	ended  chan struct{}
}

func newProcess(t *testing.T, binary, state string, job []byte, flags ...string) *process {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "job.json"), job, 0o600))
	p := &process{report: filepath.Join(dir, "report.json"), ready: make(chan struct{}), ended: make(chan struct{})}
	p.cmd = exec.CommandContext(t.Context(), binary, append([]string{"run", "job.json", "--report", p.report}, flags...)...)
	p.cmd.Dir, p.cmd.Env, p.cmd.Stderr = dir, []string{"XDG_STATE_HOME=" + state}, &p.log
	t.Cleanup(func() {
		if p.cmd.Process == nil {
			return
		}
		if <-p.ended; t.Failed() {
			t.Logf("a run ended with %s:\n%s", p.cmd.ProcessState, &p.log)
		}
	})
	return p
}

func (p *process) start(t *testing.T) *process {
	must(t, p.cmd.Start())
	close(p.ready)
	go func() {
		_ = p.cmd.Wait()
		close(p.ended)
	}()
	return p
}

func (p *process) signal(s syscall.Signal) {
	<-p.ready
	_ = p.cmd.Process.Signal(s) // it may have ended
}

func (p *process) kill() {
	p.signal(syscall.SIGKILL)
	<-p.ended
}

// exits waits for the end, and returns the exit code, which must be one of those given.
func (p *process) exits(t *testing.T, codes ...int) int {
	t.Helper()
	select {
	case <-p.ended:
	case <-time.After(patience):
		p.signal(syscall.SIGQUIT)
		<-p.ended
		t.Fatal("the run hangs")
	}
	code := p.cmd.ProcessState.ExitCode()
	if !slices.Contains(codes, code) {
		t.Fatalf("the run ended with %d, want one of %v", code, codes)
	}
	return code
}

func (p *process) result(t *testing.T) (result report.Report) {
	text, err := os.ReadFile(p.report)
	must(t, errors.Join(err, json.Unmarshal(text, &result)))
	return result
}

func decodeLines[T any](t *testing.T, text []byte) (values []T) {
	t.Helper()
	for line := range bytes.Lines(text) {
		var value T
		must(t, json.Unmarshal(line, &value))
		values = append(values, value)
	}
	return values
}

func (r *trial) prepare(flags ...string) *process {
	return newProcess(r.T, r.cluster.binary, r.state, r.job(), flags...)
}

// at sets a trap for the nth call, from 1, of those that pick chooses.
func (r *trial) at(n int, pick func(*call) bool, strike func(*call)) {
	var mu sync.Mutex
	r.wire.set(func(c *call) {
		mu.Lock()
		hit := false
		if pick(c) {
			n--
			hit = n == 0
		}
		mu.Unlock()
		if hit {
			r.fired.Store(true)
			strike(c)
		}
	})
}

func anyCall(*call) bool { return true }

func (r *trial) atRandom(strike func(*call)) { r.at(1+r.random.IntN(r.flow.calls), anyCall, strike) }

// commitSteps picks the calls that change something, from the start of the first commit on.
func commitSteps() func(*call) bool {
	records := 0
	return func(c *call) bool {
		if c.is("rename2", "/run.json") { // once when the run begins, and once when it commits
			records++
		} else if c.is("/_refresh", "") {
			records = 2
		}
		return records >= 2 && c.changes
	}
}

// settle holds a run to the promise: it has succeeded, or the same command now does.
func (r *trial) settle(p *process, codes ...int) report.Report {
	r.Helper()
	code := p.exits(r.T, codes...)
	r.wire.set(nil)
	if code != 0 {
		r.checkSafe()
		p = r.prepare().start(r.T)
		p.exits(r.T, 0)
	}
	r.checkDone(1)
	return r.checkAccount(p)
}

func (r *trial) checkSafe() {
	for _, to := range r.targets {
		to.checkSafe()
	}
}

func (r *trial) checkDone(runs int) {
	for _, to := range r.targets {
		to.checkDone(runs)
	}
}

func (r *trial) dirtyLines(result report.Report) []engine.DirtyLine {
	if result.Dirty.File == "" {
		return nil
	}
	text, err := os.ReadFile(result.Dirty.File)
	must(r.T, err)
	return decodeLines[engine.DirtyLine](r.T, text)
}

// checkAccount compares the counts and dirty records with the input's, and with a clean run's.
func (r *trial) checkAccount(p *process) report.Report {
	r.Helper()
	result, wantLines := p.result(r.T), slices.Repeat(r.input.dirtyLines, len(r.targets))
	if r.flow.paging != "" {
		wantLines = nil
	}
	good, dirty := int64(len(r.input.good)*len(r.targets)), int64(len(wantLines))
	if want := (report.Records{Read: good + dirty, Written: good, Dirty: dirty}); result.Records != want {
		r.Fatalf("the report counts %+v, want %+v", result.Records, want)
	}
	saved := r.dirtyLines(result)
	var lines []int64
	for _, line := range saved {
		lines = append(lines, line.Line)
	}
	if !slices.Equal(lines, wantLines) {
		r.Fatalf("the dirty records are on lines %v, want %v", lines, wantLines)
	}
	if r.input == r.cluster.small && r.flow.dirty != nil && !reflect.DeepEqual(saved, r.flow.dirty) {
		r.Fatalf("the dirty records are %+v, and a clean run's %+v", saved, r.flow.dirty)
	}
	return result
}

func (r *trial) find(part string) (names []string) {
	err := r.hdfs.Walk(r.dir, func(name string, _ fs.FileInfo, err error) error {
		if strings.Contains(path.Base(name), part) {
			names = append(names, name)
		}
		return err
	})
	if !errors.Is(err, fs.ErrNotExist) {
		must(r.T, err)
	}
	return names
}

// moveHost makes the runs so far those of another host, whose locks were renewed this long ago.
func (r *trial) moveHost(ago time.Duration) {
	r.state = r.TempDir()
	for i, name := range r.find(".lock.") {
		lock, _, _ := strings.Cut(name, ".lock.")
		must(r.T, r.hdfs.Rename(name, fmt.Sprintf("%s.lock.elsewhere.1.token%d.%d", lock, i, time.Now().Add(-ago).UnixMilli())))
	}
}
