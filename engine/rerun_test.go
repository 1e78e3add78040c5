package engine_test

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/enginetest"
	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/engine/report"
	"github.com/sluice/sluice/engine/retry"
)

const twoEntries = `{"job": {"setting": {"errorLimit": -1}, "content": [
	{"reader": {"name": "memreader"}, "writer": {"name": "memwriter"}}, {"reader": {"name": "memreader"}, "writer": {"name": "second"}}]}}`

func twoRigs(t *testing.T) (r, second *rig, registry engine.Registry) {
	r, second = newRig(t, 100, 4), newRig(t, 0)
	registry = r.registry()
	registry.Writers = append(registry.Writers, enginetest.Fixed[engine.Writer]("second", second))
	return r, second, registry
}

func TestAnEntryThatCommittedApartIsNotPlannedAgainWhenAnotherFails(t *testing.T) {
	r, second, registry := twoRigs(t)
	work := engine.LocalFolder(t.TempDir())
	run := func(exit, commits int) {
		step := func() engine.Apart {
			return engine.Apart{Registry: registry, Job: job.Parse("job.json", []byte(twoEntries), job.Options{}), Work: work, Options: r.opts}
		}
		equal(t, "plan", step().Plan(t.Context()).Error, "")
		equal(t, "tasks", step().Task(t.Context(), engine.Share{Count: 1}).Error, "")
		equal(t, "exit code", step().Commit(t.Context()).ExitCode, exit)
		equal(t, "commits of the first entry", r.calls["commit"], commits)
		discarded, err := engine.Discard(t.Context(), work)
		equal(t, "discarded", discarded && err == nil, exit == 0)
	}
	second.onCommit = func() error { return engine.Refused(errors.New("conflict")) }
	run(report.ExitFailed, 1)
	second.onCommit = nil
	run(0, 1)
	run(0, 2)
}

func TestAnEntryThatCommittedIsNotRedoneWhenAnotherFails(t *testing.T) {
	r, second, registry := twoRigs(t)
	second.onWrite = failInTask(0, errDiskFull)
	equal(t, "exit code", enginetest.RunWith(t, registry, twoEntries, r.opts).ExitCode, report.ExitFailed)

	second.onWrite = nil
	result := enginetest.RunWith(t, registry, twoEntries, r.opts)
	equal(t, "records", result.Records, report.Records{Read: 200, Written: 198, Dirty: 2})
	equal(t, "dirty lines", len(result.DirtyLines), 2)
	equal(t, "tasks resumed", result.Tasks.Resumed, 1)
	equal(t, "tasks resumed after a success", enginetest.RunWith(t, registry, twoEntries, r.opts).Tasks.Resumed, 0)
}

func TestARunThatDiesWhileItReportsIsNotRedoneEvenAfresh(t *testing.T) {
	r := newRig(t, 100)
	r.opts.Fresh, r.opts.Announce = true, func(*report.Report) { runtime.Goexit() }
	died := make(chan struct{})
	go func() {
		defer close(died)
		enginetest.RunWith(t, r.registry(), jobText(""), r.opts)
	}()
	<-died
	r.opts.Announce = nil
	r.run(t, "", 0)
	equal(t, "reads", r.calls["read"], 1)
}

func TestAStateFolderThatCannotNoteTheCommitFailsNothing(t *testing.T) {
	r := newRig(t, 100)
	if err := os.WriteFile(filepath.Join(r.opts.StateDir, "committed"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	r.run(t, "", 0)
	equal(t, "resumed", r.run(t, "", 0).Tasks.Resumed, 0)
}

func TestEachOutageOfATaskHasTheWholeBudget(t *testing.T) {
	for failures, exit := range map[int32]int{4: 0, 100: report.ExitOutage} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, 10)
			var tries atomic.Int32
			r.onWrite = func(int) error {
				if time.Sleep(time.Minute); tries.Add(1) <= failures {
					return retry.Transient(errors.New("connection reset"))
				}
				return nil
			}
			r.run(t, `"retryBudget": 10`, exit)
		})
	}
}

func TestALostSnapshotStartsTheEntryOver(t *testing.T) {
	for losses, exit := range map[int32]int{2: 0, 3: report.ExitOutage} {
		r := newRig(t, 10, 4)
		var tries atomic.Int32
		r.onWrite = func(int) error {
			if tries.Add(1) <= losses {
				return engine.SnapshotLost(errors.New("gone"))
			}
			return nil
		}
		result := r.run(t, anyDirty, exit)
		equal(t, "dirty lines", len(result.DirtyLines), 1)
		if exit == 0 {
			r.wantGoodRows(t)
			equal(t, "records", result.Records, report.Records{Read: 10, Written: 9, Dirty: 1})
		}
	}
}
