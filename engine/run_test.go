package engine_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/enginetest"
	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/engine/report"
	"github.com/sluice/sluice/engine/retry"
)

const anyDirty = `"errorLimit": {"record": -1}`

func TestEveryChannelCountKeepsOrderAndCounts(t *testing.T) {
	for _, channels := range []int{1, 2, 3, 16} {
		r := newRig(t, 20000, 0, 250, 251, 2503, 19999)
		r.opts.Channels = channels
		result := r.run(t, anyDirty, 0)
		r.wantGoodRows(t)
		equal(t, "records", result.Records, report.Records{Read: 20000, Written: 19995, Dirty: 5})
		var lines []int64
		for _, line := range result.DirtyLines {
			lines = append(lines, line.Line)
		}
		equal(t, "dirty lines", lines, []int64{1, 251, 252, 2504, 20000})
	}
}

func TestADirtyRecordIsSavedPrivatelyWithItsPlaceAndCause(t *testing.T) {
	r := newRig(t, 10, 6)
	result := r.run(t, "", report.ExitErrorLimit)
	equal(t, "calls", r.calls, map[string]int{"read": 1, "abort": 1})
	equal(t, "exceeded", result.ErrorLimit.Exceeded, true)
	equal(t, "written", result.Records.Written, 0)
	line := result.DirtyLines[0]
	equal(t, "place", fmt.Sprint(line.Source, ":", line.Line, " ", line.Stage, " ", line.Column), "memory:7 reader id")
	equal(t, "record", string(line.Record), `{"id":"x6","name":"名6"}`)
	equal(t, "by cause", result.Dirty.ByCause, map[string]int64{line.Cause: 1})
	info, err := os.Stat(result.Dirty.File)
	if err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the dirty file is not private: %v, %v", info, err)
	}
}

func TestErrorLimits(t *testing.T) {
	for limit, exit := range map[string]int{
		`"record": 2`: 0, `"record": 1`: 3, `"percentage": 0.02`: 0, `"percentage": 0.019`: 3,
		`"record": 5, "percentage": 0.01`: 3, `"record": 1, "percentage": 0.5`: 3, `"record": -1`: 0,
	} {
		t.Run(limit, func(t *testing.T) {
			r := newRig(t, 100, 3, 50)
			result := r.run(t, `"errorLimit": {`+limit+`}`, exit)
			equal(t, "dirty records saved", len(result.DirtyLines), 2)
			equal(t, "committed", r.calls["commit"] == 1, exit == 0)
		})
	}
}

func TestARecordLimitStopsTheRunAtOnce(t *testing.T) {
	r := newRig(t, 50000, 5)
	r.opts.Channels = 1
	equal(t, "records read", r.run(t, "", report.ExitErrorLimit).Records.Read, 251)
}

func TestTotalsThatDoNotAddUpAreNeverCommitted(t *testing.T) {
	for want, spoil := range map[string]func(*rig){
		"the counts do not add up":                func(r *rig) { r.lose = 1 },
		"read 10 records where the source has 11": func(r *rig) { r.reader.onPlan = func(p *engine.Plan) { *p.Records++ } },
		"read 10 records where the source has 9":  func(r *rig) { r.reader.onPlan = func(p *engine.Plan) { p.Tasks[0].Records = new(int64(9)) } },
		"read 0 bytes where the source has 5":     func(r *rig) { r.reader.onPlan = func(p *engine.Plan) { p.Tasks[0].Bytes = 5 } },
		"internal error":                          func(r *rig) { r.onWrite = func(int) error { panic("oops") } },
	} {
		r := newRig(t, 10)
		spoil(r)
		if result := r.run(t, "", report.ExitFailed); !strings.Contains(result.Error, want) {
			t.Errorf("got %q, want %q", result.Error, want)
		}
		equal(t, want, r.calls, map[string]int{"read": 1, "abort": 1})
	}
}

func TestARetriedTaskCountsOnce(t *testing.T) {
	r := newRig(t, 8000, 2510)
	var writes atomic.Int32
	r.onWrite = func(task int) error {
		if task == 1 && writes.Add(1) == 4 {
			return retry.Transient(errors.New("connection reset"))
		}
		return nil
	}
	result := r.run(t, `"errorLimit": {"record": 1}`, 0)
	r.wantGoodRows(t)
	equal(t, "records", result.Records, report.Records{Read: 8000, Written: 7999, Dirty: 1})
	equal(t, "dirty lines", len(result.DirtyLines), 1)
	equal(t, "retried", result.Tasks.Retried, 1)
}

func TestATaskThatTookOverFromAFailedOneRunsAgainAfterIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, 10000)
		r.handover, r.opts.Channels = true, 2
		var order []int
		r.onWrite = func(task int) error { order = append(order, task); return nil }
		var failed atomic.Bool
		r.onFinish = func(task int) error {
			time.Sleep(time.Second) // on the bubble's clock, so the next task gets as far as it may
			if task == 1 && !failed.Swap(true) {
				time.Sleep(time.Second)
				return retry.Transient(errors.New("connection reset"))
			}
			return nil
		}
		r.run(t, "", 0)
		r.wantGoodRows(t)
		equal(t, "tasks in the order written", slices.Compact(order), []int{0, 1, 2, 3, 1, 2, 3})
	})
}

func TestAnOutageThatLastsExitsWithItsOwnCode(t *testing.T) {
	r := newRig(t, 10)
	r.onWrite = failInTask(0, retry.Transient(errors.New("no route")))
	if result := r.run(t, `"retryBudget": "100ms"`, report.ExitOutage); !strings.Contains(result.Error, "no route") {
		t.Errorf("the error does not name the cause: %s", result.Error)
	}
}

func TestASignalCancelsTheRun(t *testing.T) {
	r := newRig(t, 2000)
	ctx, cancel := context.WithCancelCause(t.Context())
	r.onWrite = func(int) error { cancel(engine.Signalled{Signal: syscall.SIGTERM}); return nil }
	result := r.registry().Run(ctx, []*job.Job{job.Parse("j", []byte(jobText("")), job.Options{})}, r.opts)
	equal(t, "ending", fmt.Sprint(result.Status, " ", result.ExitCode), "cancelled 143")
	equal(t, "calls", r.calls, map[string]int{"read": 1, "abort": 1})
}

func TestTheRecordCapHoldsForTheWholeJob(t *testing.T) {
	for _, channels := range []int{1, 4} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, 10000)
			began := time.Now() // on the bubble's clock
			r.run(t, fmt.Sprintf(`"speed": {"channel": %d, "record": 1000}`, channels), 0)
			equal(t, "time", time.Since(began).Round(100*time.Millisecond), 9900*time.Millisecond)
		})
	}
}

func TestAMaskedValueShowsOnlyInTheDirtyFile(t *testing.T) {
	r := newRig(t, 3, 1)
	r.reader.Rows[1][1] = "13800138000"
	result := enginetest.Run(t, r.registry(), `{"job": {"content": {"reader": {"name": "memreader"}, "writer": {"name": "memwriter"},
		"transformer": [{"name": "dx_replace", "parameter": {"columnIndex": 1, "paras": ["1", "9", "***"]}}]}}}`)
	var shown strings.Builder
	if err := errors.Join(result.WriteJSON(&shown), result.WriteSummary(&shown), result.WriteHTML(&shown)); err != nil {
		t.Fatal(err)
	}
	equal(t, "in the reports or the log", strings.Contains(shown.String()+result.Log, "13800138000"), false)
	equal(t, "in the dirty file", strings.Contains(string(result.DirtyLines[0].Record), "13800138000"), true)
}

func TestALooseDateIsADateUnlessTheDataHasTimes(t *testing.T) {
	for value, want := range map[string]record.Kind{"2031-03-04": record.Date, "2031-03-04 00:00:00": record.Timestamp} {
		writer, got := enginetest.Collect()
		reader := enginetest.Rows(record.Schema{{Name: "at", Type: record.Type{Kind: record.Timestamp, Loose: true}}}, [][]any{{value}})
		enginetest.Run(t, engine.Registry{Readers: []engine.Plugin[engine.Reader]{reader}, Writers: []engine.Plugin[engine.Writer]{writer}}, jobText(""))
		equal(t, "rows", got.Rows, [][]any{{value}})
		equal(t, "kind", got.Schema[0].Type.Kind, want)
	}
}

func TestAColumnThatIsAlwaysNullIsNamed(t *testing.T) {
	r := newRig(t, 6000)
	for _, row := range r.reader.Rows {
		row[1] = nil
	}
	equal(t, "notes", r.run(t, "", 0).Notes, []string{"Null in every record: name."})
	r.reader.Rows[5000][1] = "one"
	equal(t, "notes", len(r.run(t, "", 0).Notes), 0)
}

func TestUnknownPluginsAreAllReported(t *testing.T) {
	result := enginetest.Run(t, newRig(t, 0).registry(), `{"job": {"content": {"reader": {"name": "memraeder"},
"writer": {"name": "mysqlwriter"}}}}`)
	equal(t, "exit code", result.ExitCode, report.ExitBadJob)
	for _, want := range []string{"job.json:1:", `did you mean "memreader"`, "job.json:2:", "the writers are memwriter"} {
		if !strings.Contains(result.Error, want) {
			t.Errorf("no %q in %s", want, result.Error)
		}
	}
}

func TestCorrectedRecordsAreReplayed(t *testing.T) {
	r := newRig(t, 10, 2, 7)
	first := r.run(t, anyDirty, 0)
	text, err := os.ReadFile(first.Dirty.File)
	if err != nil {
		t.Fatal(err)
	}
	r.opts.Replay = filepath.Join(t.TempDir(), "corrected.jsonl")
	if err := os.WriteFile(r.opts.Replay, []byte(strings.ReplaceAll(string(text), `"x7"`, `"77"`)), 0o600); err != nil {
		t.Fatal(err)
	}
	second := r.run(t, anyDirty, 0)
	equal(t, "rows", r.Rows, [][]any{{"77", "名7"}})
	equal(t, "still dirty", second.DirtyLines, first.DirtyLines[:1])
}

func TestNoWayOfLoggingShowsAPassword(t *testing.T) {
	const address = "http://me:hunter2@host"
	var out strings.Builder
	log := engine.Options{Log: slog.New(slog.NewTextHandler(&out, nil))}.Env(job.Parse("job.json", []byte(jobText("")), job.Options{})).Log
	log.With("with", address).WithGroup("group").Info(address, "plain", address, slog.Group("inner", "nested", address))
	equal(t, out.String(), strings.Count(out.String(), "me:***@host"), 4)
}
