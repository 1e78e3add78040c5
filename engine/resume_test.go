package engine_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/enginetest"
	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/engine/report"
)

var errDiskFull = errors.New("disk full")

// stoppedRig has failed in the last of its six tasks, with at least four finished.
func stoppedRig(t *testing.T) *rig {
	r := newRig(t, 15000, 10, 14999)
	r.opts.Channels, r.onWrite = 1, failInTask(5, errDiskFull)
	r.run(t, anyDirty, report.ExitFailed)
	equal(t, "calls", r.calls, map[string]int{"read": 6, "suspend": 1})
	r.onWrite, r.calls = nil, map[string]int{}
	return r
}

func TestARerunSkipsFinishedTasksAndKeepsTheirDirtyRecords(t *testing.T) {
	r := stoppedRig(t)
	result := r.run(t, anyDirty, 0)
	r.wantGoodRows(t)
	if result.Tasks.Resumed < 4 || r.calls["read"] != 6-result.Tasks.Resumed {
		t.Errorf("resumed %d tasks and read %d", result.Tasks.Resumed, r.calls["read"])
	}
	equal(t, "records", result.Records, report.Records{Read: 15000, Written: 14998, Dirty: 2})
	equal(t, "dirty lines", len(result.DirtyLines), 2)

	equal(t, "resumed after a finished run", r.run(t, anyDirty, 0).Tasks.Resumed, 0)
	left, _ := filepath.Glob(filepath.Join(r.opts.StateDir, "[rt]*", "*"))
	equal(t, "left in the state folder", len(left), 0)
}

func TestCarriedDirtyRecordsCountAgainstTheLimit(t *testing.T) {
	stoppedRig(t).run(t, `"errorLimit": {"record": 1}`, report.ExitErrorLimit)
}

func TestChangedInputOrFreshStartsAfresh(t *testing.T) {
	for name, change := range map[string]func(*rig){
		"input": func(r *rig) { r.reader.Rows = r.reader.Rows[1:] },
		"fresh": func(r *rig) { r.opts.Fresh = true },
	} {
		r := stoppedRig(t)
		change(r)
		r.run(t, anyDirty, 0)
		r.wantGoodRows(t)
		equal(t, name, r.calls, map[string]int{"abort": 1, "read": 6, "commit": 1})
	}
}

func TestAnUnfinishedCommitIsFinishedAndNotRedone(t *testing.T) {
	r := newRig(t, 100, 4)
	r.onCommit = func() error { return errDiskFull }
	r.run(t, anyDirty, report.ExitFailed)
	r.onCommit = nil
	result := r.run(t, anyDirty, 0)
	r.wantGoodRows(t)
	equal(t, "calls", r.calls, map[string]int{"read": 1, "commit": 2})
	equal(t, "dirty lines", len(result.DirtyLines), 1)
}

func TestARefusedCommitIsAborted(t *testing.T) {
	r := newRig(t, 100)
	r.onCommit = func() error { return engine.Refused(errors.New("conflict")) }
	r.run(t, "", report.ExitFailed)
	equal(t, "calls", r.calls, map[string]int{"read": 1, "commit": 1, "abort": 1})
}

func TestARunKeyRepeatsNothingOnUnchangedInput(t *testing.T) {
	r := newRig(t, 100)
	for _, step := range []struct {
		key     string
		rows    int
		commits int
	}{{"monday", 100, 1}, {"monday", 100, 1}, {"tuesday", 100, 2}, {"monday", 100, 2}, {"monday", 99, 3}} {
		r.opts.RunKey, r.reader.Rows = step.key, r.reader.Rows[:step.rows]
		r.run(t, "", 0)
		equal(t, fmt.Sprint(step), r.calls["commit"], step.commits)
	}
}

func TestARunAndItsRetryCannotBothCommit(t *testing.T) {
	r := newRig(t, 10)
	var retried enginetest.Result
	r.onWrite = func(int) error {
		retried = enginetest.RunWith(t, newRig(t, 10).registry(), jobText(""), r.opts)
		return nil
	}
	r.run(t, "", 0)
	if retried.ExitCode != report.ExitOutage || !strings.Contains(retried.Error, "already running") {
		t.Errorf("the retry ended with %d: %s", retried.ExitCode, retried.Error)
	}
}

func TestANewerJournalIsLeftAlone(t *testing.T) {
	r := stoppedRig(t)
	files, _ := filepath.Glob(filepath.Join(r.opts.StateDir, "runs", "*", "run.json"))
	if err := os.WriteFile(files[0], []byte(`{"version": 2, "plan": "of another shape"}`), 0o600); err != nil {
		t.Fatal(err)
	}
	if result := r.run(t, anyDirty, report.ExitFailed); !strings.Contains(result.Error, "journal format 2") {
		t.Error(result.Error)
	}
	equal(t, "calls", r.calls, map[string]int{})
}

func (r *rig) apart(work, setting string) engine.Apart {
	parsed := job.Parse("job.json", []byte(jobText(setting)), job.Options{})
	return engine.Apart{Registry: r.registry(), Job: parsed, Work: engine.LocalFolder(work), Options: r.opts}
}

func TestStepsApart(t *testing.T) {
	r, work := newRig(t, 15000, 10, 2600), t.TempDir()
	step := func() engine.Apart { return r.apart(work, anyDirty) }
	equal(t, "plan", step().Plan(t.Context()).Tasks.Total, 6)
	for range 2 {
		equal(t, "first share", step().Task(t.Context(), engine.Share{Index: 0, Count: 2}).Error, "")
	}
	if early := step().Commit(t.Context()); !strings.Contains(early.Error, "3 of 6 tasks have no receipt (1, 3, 5)") {
		t.Errorf("an early commit gave %q", early.Error)
	}
	equal(t, "second share", step().Task(t.Context(), engine.Share{Index: 1, Count: 2}).Error, "")
	result := step().Commit(t.Context())
	r.wantGoodRows(t)
	equal(t, "records", result.Records, report.Records{Read: 15000, Written: 14998, Dirty: 2})
	equal(t, "dirty lines", len(enginetest.ReadDirty(t, result.Dirty.File)), 2)
	equal(t, "repeated commit", step().Commit(t.Context()).Error, "")
	equal(t, "calls", r.calls, map[string]int{"read": 6, "commit": 1})
}

func TestTheLimitAppliesToAllSharesTogether(t *testing.T) {
	for limit, shareExit := range map[int]int{1: 0, 0: report.ExitErrorLimit} {
		r, work := newRig(t, 5000, 10, 2600), t.TempDir()
		step := func() engine.Apart { return r.apart(work, fmt.Sprintf(`"errorLimit": {"record": %d}`, limit)) }
		step().Plan(t.Context())
		for i := range 2 {
			equal(t, "share's exit code", step().Task(t.Context(), engine.Share{Index: i, Count: 2}).ExitCode, shareExit)
		}
		result := step().Commit(t.Context())
		equal(t, "exit code", result.ExitCode, report.ExitErrorLimit)
		equal(t, "dirty lines", len(enginetest.ReadDirty(t, result.Dirty.File)), 2)
		equal(t, "calls", r.calls, map[string]int{"read": 2, "abort": 1})
	}
}
