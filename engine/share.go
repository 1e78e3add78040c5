package engine

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/sluice/sluice/engine/report"
	"github.com/sluice/sluice/engine/retry"
)

// Share is one of Count parts of a plan. Index counts from 0.
type Share struct{ Index, Count int }

var wholePlan = Share{0, 1}

func (s Share) String() string { return fmt.Sprintf("%d/%d", s.Index, s.Count) }

// Type names the form that Set reads, so that a Share can be a flag.
func (*Share) Type() string { return "I/N" }

// Set reads a share as String writes it.
func (s *Share) Set(text string) error {
	before, after, _ := strings.Cut(text, "/")
	index, indexErr := strconv.Atoi(before)
	count, countErr := strconv.Atoi(after)
	if indexErr != nil || countErr != nil || index < 0 || index >= count {
		return errors.New("write a share as I/N, with I from 0 to N-1")
	}
	*s = Share{index, count}
	return nil
}

func (s Share) has(task int) bool { return task%s.Count == s.Index }

// A run's gate is an empty file that is there while its tasks are wanted. It goes before a commit
// or an abort starts, so a task that finds it there after its own last write can leave the tidying
// to them. Any other tidies up after itself.
const (
	gatePrefix     = "open-"
	watchGateEvery = 5 * time.Second
)

var errGateShut = errors.New("the run was stopped or planned anew while this share was running")

func (x *execution) gate() string { return gatePrefix + x.record.Key + "-" + x.record.ID }

// gateShut takes an outage for an open gate, as the tasks will meet that outage themselves.
func (x *execution) gateShut(ctx context.Context) bool {
	gate, err := x.journal.Get(ctx, x.gate())
	if err == nil {
		_ = gate.Close()
	}
	return errors.Is(err, fs.ErrNotExist)
}

// Task runs the unfinished tasks of a share. It is safe to repeat, also at the same time, and
// during or after the commit. The job's rate caps are divided among the shares.
func (a Apart) Task(ctx context.Context, share Share) *report.Report {
	return a.each(ctx, func(ctx context.Context, x *execution) error {
		if planned, err := x.load(ctx, share); !planned || x.record.Committing {
			return err
		}
		tasks := x.remainingTasks(share)
		if err := x.countDirty(0); err != nil || len(tasks) == 0 {
			return err
		}
		for id, stopped := range x.unfinished { // by a limit that has since been raised
			x.dirtyCount.Add(-stopped.Records.Dirty)
			delete(x.unfinished, id)
		}
		count := int64(share.Count)
		x.throttle = newThrottle((x.job.ByteRate+count-1)/count, (x.job.RecordRate+count-1)/count)
		err := x.runWhileWanted(ctx, tasks)
		if ctx.Err() != nil {
			var cancel context.CancelFunc
			ctx, cancel = cleanupContext(ctx)
			defer cancel()
		}
		if x.gateShut(ctx) {
			return x.leaveLate(ctx, a.Work)
		}
		return err
	})
}

func (x *execution) runWhileWanted(ctx context.Context, tasks []Task) error {
	if x.gateShut(ctx) {
		return errGateShut
	}
	var watching sync.WaitGroup
	defer watching.Wait()
	wanted, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watching.Go(func() {
		for retry.Sleep(wanted, watchGateEvery) == nil {
			if x.gateShut(wanted) {
				cancel(errGateShut)
			}
		}
	})
	defer x.discardSpools()
	err := x.runTasks(wanted, tasks)
	if errors.Is(err, errLimit) {
		for _, result := range x.unfinished {
			result.Stopped = true
			err = errors.Join(err, x.journalResult(ctx, result))
		}
	}
	return err
}

// leaveLate ends a share that its run has overtaken. Once the run is over, it removes whatever it
// may have written since.
func (x *execution) leaveLate(ctx context.Context, work Folder) error {
	if err := x.awaitUnlocked(ctx); err != nil {
		return err
	}
	switch current, err := x.journal.run(ctx); {
	case err != nil:
		return err
	case current != nil && current.ID == x.record.ID && current.Committing:
		return nil // whoever finishes the commit tidies up
	case current != nil && current.ID == x.record.ID:
		return errGateShut
	}
	err := x.removeOwnWork(ctx)
	var done commitRecord
	_, readErr := x.journal.get(ctx, committedFile, &done)
	if err = errors.Join(err, readErr, work.Remove(ctx, "")); err == nil && done.RunID != x.record.ID {
		return errGateShut
	}
	x.outcome = done.outcome()
	return err
}

// awaitUnlocked only looks, since to contend for the lock could turn a commit away.
func (x *execution) awaitUnlocked(ctx context.Context) error {
	for {
		names, err := x.journal.List(ctx)
		if err != nil || !slices.ContainsFunc(names, isLiveLock) {
			return err
		}
		if err := retry.Sleep(ctx, time.Second); err != nil {
			return err
		}
	}
}

func isLiveLock(name string) bool {
	_, rest, _ := strings.Cut(name, ".lock.")
	holder, ok := parseClaim(rest)
	return ok && time.Since(time.UnixMilli(holder.renewed)) < deadAfter
}
