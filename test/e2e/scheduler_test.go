package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/sluice/sluice/test/testenv"
)

const (
	typed    = `"column": [{"name": "id", "type": "bigint"}, {"name": "n", "type": "int"}]`
	replaced = `"fileType": "csv", "writeMode": "overwrite", "markDoneFile": true`
)

func counter(records int) string {
	return plugin("streamreader", `"sliceRecordCount": %d, "column": [{"type": "long", "incr": "1"}]`, records)
}

// published gives the visible files in out.
func (u *user) published() (names []string) {
	const dir = "out"
	for name := range u.files(dir) {
		if name = strings.TrimPrefix(name, u.path(dir)+"/"); name[0] != '.' {
			names = append(names, name)
		}
	}
	return names
}

func (u *user) awaitStaging(dir string) {
	u.Helper()
	u.await("a staged file", func() bool { return len(u.files(dir+"/.sluice")) > 1 })
}

func TestEachExitCodeHasItsReport(t *testing.T) {
	u := newUser(t)
	u.job("job.json", "", entry(fromFiles("${in}", typed), toFiles("out", replaced)))
	u.write("good.csv", "id,n\n1,2\n")
	u.write("bad.csv", "id,n\n"+strings.Repeat("1,2\n", 9)+"2,x\n")

	u.contains(u.run(1, "job.json", "-D", "in=missing.csv").Error, "missing.csv")
	u.contains(u.run(2, "job.json").Error, "job.json:1:", "${in}")
	u.contains(u.run(2, "missing.json").Error, "missing.json")
	u.contains(u.run(2, "job.json", "-D", "in=good.csv", "--time", "soon").Error, "soon")
	u.equal(u.run(3, "job.json", "-D", "in=bad.csv").ErrorLimit.Exceeded, true)
	u.equal(u.published(), "[]")
	u.equal(u.run(0, "job.json", "-D", "in=good.csv").Records, "{1 1 0 0}")
	u.contains(u.sluice(2, "run", "--no-such-flag").stderr, "--help")
	u.contains(u.sluice(2, "prevew", "job.json").stderr, `did you mean "preview"`)

	server, index := u.index()
	down := testenv.HTTPProxy(t, server, func(x *testenv.Exchange) { x.Respond(http.StatusServiceUnavailable, `{}`) })
	u.job("outage.json", `"retryBudget": "200ms"`, entry(counter(1), plugin("eswriter", `"endpoint": %q, "index": %q`, down, index)))
	u.contains(u.run(4, "outage.json").Error, "503")
}

func TestSignalStopsARunCleanly(t *testing.T) {
	for signal, code := range map[syscall.Signal]int{syscall.SIGINT: 130, syscall.SIGTERM: 143} {
		t.Run(signal.String(), func(t *testing.T) {
			u := newUser(t)
			u.job("job.json", `"speed": {"channel": 1, "record": 100}`, entry(counter(1_000_000), toFiles("out", replaced)))
			p := u.start("sh", "-c", "exec sluice run job.json --report report.json")
			u.awaitStaging("out")
			u.ok(p.Process.Signal(signal))
			p.ends(code)
			u.report(code)
			u.equal(u.published(), "[]")
			u.job("job.json", `"speed": {"channel": 1}`, entry(counter(2), toFiles("out", replaced)))
			u.run(0, "job.json")
			u.equal(u.read("out/part__*"), "1\n2\n")
		})
	}
}

func TestOrphanAndItsRetryCannotBothCommit(t *testing.T) {
	u := newUser(t)
	u.job("job.json", `"speed": {"channel": 1, "record": 100}`, entry(counter(200), toFiles("out", `"writeMode": "append"`)))
	wrapper := u.start("sh", "-c", "sluice run job.json --report report.json & echo $! > pid; wait")
	u.awaitStaging("out")
	u.await("the process id", func() bool { return strings.HasSuffix(u.read("pid"), "\n") })
	orphan, err := strconv.Atoi(strings.TrimSpace(u.read("pid")))
	u.ok(err)
	u.ok(syscall.Kill(orphan, syscall.SIGSTOP)) // so that it outlasts the retry, however slow the machine
	u.ok(wrapper.Process.Kill())
	wrapper.ends(-1)

	retry := u.start(u.binary, "run", "job.json")
	_ = retry.Wait()
	u.ok(syscall.Kill(orphan, syscall.SIGCONT))
	u.equal(retry.ProcessState.ExitCode(), 4)
	u.await("the orphan's report", func() bool { return u.read("report.json") != "" })
	u.report(0)
	u.equal(strings.Count(u.read("out/part__*"), "\n"), 200)
}

func TestDataXCommandLine(t *testing.T) {
	u := newUser(t)
	u.job("job.json", `"speed": {"channel": 1}`, entry(
		plugin("streamreader", `"sliceRecordCount": 1, "column": [{"value": "${k}"}, {"value": "$other"}, {"value": "${yyyyMMdd-1d}"}]`), plugin("streamwriter", "")))
	e := u.sluice(0, "-p", "-Dk=v -Dother='a b'", "--jobid", "1", "-j", "-Xms1g -Xmx1g", "--jvm=-Xss1m", "-m", "standalone", "--loglevel", "info",
		"--time", "2026-03-01", "--summary", "datax", "--metrics", "m.prom", "--report", "report.json", "job.json")
	u.equal(e.stdout, "v\ta b\t20260228\n")
	u.contains(e.stderr, "任务启动时刻", "读出记录总数", "读写失败总数")
	u.contains(u.read("m.prom"), `sluice_success{name="job.json",entry="0"} 1`)
	u.equal(u.report(0).JobID, "1")
	u.equal(u.start("sh", "-c", `sluice -p"-Dk=w -Dother=x" --time 20260302 - < job.json`).ends(0).stdout, "w\tx\t20260301\n")
	u.contains(u.sluice(0, "-r", "hdfsreader", "-w", "elasticsearchwriter").stdout, `"path"`, `"index"`)
}

func TestSeveralEntriesAndJobFiles(t *testing.T) {
	u := newUser(t)
	u.write("good.csv", "id,n\n1,2\n")
	u.write("bad.csv", "id,n\n1,x\n")
	copying := func(from, to string) string { return entry(fromFiles(from, typed), toFiles(to, replaced)) }
	u.job("a.json", "", copying("good.csv", "one"), copying("bad.csv", "two"))
	u.job("b.json", "", copying("good.csv", "three"))
	var codes []int
	for _, result := range u.run(3, "a.json", "b.json").Jobs {
		codes = append(codes, result.ExitCode)
	}
	u.equal(codes, "[0 3 0]")
	u.equal(u.read("one/part__*")+u.read("two/part*")+u.read("three/part__*"), "1,2\n1,2\n")
	u.contains(u.run(2, "b.json", "b.json").Error, "three")
}

func TestWaitFor(t *testing.T) {
	u := newUser(t)
	c := u.cluster()
	waiting := fmt.Sprintf(`%s, "waitFor": {"path": "%s/in/_SUCCESS", "timeout": "${wait}"}`, typed, c.url)
	u.job("job.json", "", entry(fromFiles(c.url+"/in", waiting), toFiles("out", replaced)))
	u.contains(u.run(4, "job.json", "-D", "wait=200ms").Error, "_SUCCESS")

	p := u.start(u.binary, "run", "job.json", "-D", "wait=1m")
	u.await("the job to wait", func() bool { return strings.Contains(u.read(p.stderr), "waiting") })
	c.put("in/a.csv", "id,n\n1,2\n")
	c.put("in/_SUCCESS", "")
	p.ends(0)
	u.equal(u.read("out/part__*"), "1,2\n")
}

func TestJSONLog(t *testing.T) {
	u := newUser(t)
	u.job("job.json", `"speed": {"channel": 1, "record": 10}, "colour": "red"`, entry(counter(1000), toFiles("out", replaced)))
	p := u.start(u.binary, "run", "job.json", "--log-format", "json")
	u.await("progress", func() bool { return strings.Contains(u.read(p.stderr), `"progress"`) })
	u.ok(p.Process.Signal(syscall.SIGTERM))
	var event struct {
		Msg    string
		Result struct{ ExitCode int }
	}
	e := p.ends(143)
	for line := range strings.Lines(e.stderr) {
		u.ok(json.Unmarshal([]byte(line), &event))
	}
	u.equal(event, "{finished {143}}")
	u.contains(e.stderr, "colour")
}
