package engine

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// run takes a bound entry to its end: it resumes or begins a run, does its tasks and commits.
func (x *execution) run(ctx context.Context) error {
	key := x.key(x.opts.Replay)
	if x.binding.Once {
		key = digest(key, randomID(16)) // nothing to resume, so no reason to keep other runs out
	}
	if err := x.openJournal(ctx, key); err != nil {
		return err
	}
	return x.locked(ctx, func(ctx context.Context) error {
		done, err := x.start(ctx, key)
		if done || err != nil {
			return err
		}
		if !x.record.Committing {
			err = x.runTasks(ctx, x.remainingTasks(wholePlan))
		}
		return x.conclude(ctx, err)
	})
}

// key is the same for the runs that can carry one another on.
func (x *execution) key(variant string) string {
	return digest(x.spec.Fingerprint(), x.writer.Target(), variant)
}

// locked keeps other runs out of the journal during a step, and stops it if one takes over.
func (x *execution) locked(ctx context.Context, step func(context.Context) error) (err error) {
	lease, err := Acquire(ctx, x.journal, "run", false)
	if errors.Is(err, ErrHeld) {
		return fmt.Errorf("this job is already running, so wait for it or stop it: %w", err)
	}
	if err != nil {
		return err
	}
	defer func() {
		ctx, cancel := x.tidying(ctx, err)
		defer cancel()
		lease.Release()
		_ = x.journal.Remove(ctx, "") // an empty folder does no harm
	}()
	holding, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(lease.lost, func() { cancel(context.Cause(lease.lost)) })()
	x.lease = lease
	return step(holding)
}

// conclude commits if the tasks ended with no error, and tidies up after any failure.
func (x *execution) conclude(ctx context.Context, err error) error {
	if err == nil {
		err = x.commit(ctx)
	}
	if err != nil {
		x.stop(ctx, err)
	}
	return err
}

func (x *execution) openJournal(ctx context.Context, key string) (err error) {
	x.journal.Folder = LocalFolder(x.state.path(journalDir, key))
	if keeper, ok := x.writer.(Keeper); ok {
		x.journal.Folder, err = keeper.Journal(ctx, key)
	}
	return err
}

// start deals with what an earlier run left, and adopts either that run or a new one. It reports
// whether there is nothing to do, as the run key says.
func (x *execution) start(ctx context.Context, key string) (done bool, err error) {
	input, err := inputDigest(x.plan, x.readsSnapshot())
	if err != nil {
		return false, err
	}
	earlier, err := x.unfinishedRun(ctx, key)
	if err != nil {
		return false, err
	}
	if earlier != nil && earlier.Key != key {
		return false, Usage(fmt.Errorf("%s holds an unfinished run of another job; use another work directory", x.journal.URL()))
	}
	if earlier != nil {
		if resumed, err := x.resume(ctx, earlier, input); resumed || err != nil {
			return false, err
		}
	}
	if done, err := x.alreadyCommitted(ctx, input); done || err != nil {
		return done, err
	}
	return false, x.begin(ctx, Run{ID: newRunID(), Key: key}, input)
}

func (x *execution) begin(ctx context.Context, run Run, input string) (err error) {
	record := &runRecord{Version: journalVersion, ID: run.ID, Key: run.Key, Input: input, Plan: x.plan}
	if _, keeper := x.writer.(Keeper); !keeper && !x.apart && !x.binding.Once {
		if run.Unrecorded, err = x.journal.noteBeginning(ctx, run.ID); err != nil {
			return err
		}
	}
	if record.Writer, err = x.writer.Begin(ctx, run); err != nil {
		return err
	}
	if err := x.journal.put(ctx, runFile, record); err != nil {
		ctx, cancel := x.tidying(ctx, err)
		defer cancel()
		return errors.Join(err, x.writer.Abort(ctx, record.Writer))
	}
	x.adopt(record, make([]*taskResult, len(x.plan.Tasks)))
	return nil
}

// resume adopts an earlier run if its work still holds, and otherwise brings it to an end.
func (x *execution) resume(ctx context.Context, earlier *runRecord, input string) (bool, error) {
	results, err := x.journal.results(ctx, earlier, wholePlan)
	if err != nil {
		return false, err
	}
	receipts := receiptsOf(results)
	obstacle, abort := "", !earlier.Committing
	var outcome Outcome
	if earlier.Committing {
		// Whatever comes next, this is finished first.
		outcome, err = x.writer.Commit(ctx, earlier.Writer, receipts)
		if abort = hopeless(err); err != nil && !abort {
			return false, fmt.Errorf("finishing the commit of run %s: %w", earlier.ID, err)
		}
	}
	switch {
	case earlier.Input != input:
		obstacle = "the input has changed"
	case earlier.Committing && abort:
		obstacle = err.Error()
	case earlier.Committing: // even a fresh run must not add the same records again
		outcome.Notes = append(outcome.Notes, fmt.Sprintf("Run %s had done the work and got as far as its commit, so nothing was written twice.", earlier.ID))
	case x.opts.Fresh:
		obstacle = "a fresh run was asked for"
	default:
		if obstacle, err = x.obstacleToResuming(ctx, earlier, receipts); err != nil {
			return false, err
		}
	}
	if obstacle == "" {
		x.env.Log.Info("resuming an unfinished run", "run", earlier.ID, "finishedTasks", len(receipts), "tasks", len(results))
		x.release(ctx, x.plan)
		x.adopt(earlier, results)
		x.outcome, x.published = outcome, earlier.Committing
		return true, nil
	}

	x.env.Log.Info("not resuming an unfinished run: "+obstacle, "run", earlier.ID)
	if abort {
		if err := x.writer.Abort(ctx, earlier.Writer); err != nil {
			return false, fmt.Errorf("ending the unfinished run %s: %w", earlier.ID, err)
		}
	}
	x.release(ctx, earlier.Plan)
	return false, x.forgetRun(ctx, earlier.Key)
}

func (x *execution) obstacleToResuming(ctx context.Context, earlier *runRecord, receipts []Receipt) (string, error) {
	writer, ok := x.writer.(Resumer)
	if !ok || len(receipts) == 0 {
		return "it has no finished task to keep", nil
	}
	if reader, ok := x.reader.(Snapshotter); ok && !reader.Alive(ctx, earlier.Plan) {
		return "its snapshot of the input is gone", nil
	}
	if intact, err := writer.Resume(ctx, earlier.Writer, receipts); !intact {
		return "the target has changed", err
	}
	return "", nil
}

func (x *execution) alreadyCommitted(ctx context.Context, input string) (bool, error) {
	if x.opts.RunKey == "" || x.opts.Fresh {
		return false, nil
	}
	var done commitRecord
	if found, err := x.journal.get(ctx, runKeyName(x.opts.RunKey), &done); !found || done.Input != input {
		return false, err
	}
	x.outcome = done.outcome()
	return true, nil
}

func (c commitRecord) outcome() Outcome {
	return Outcome{Outputs: c.Outputs, Notes: []string{fmt.Sprintf(
		"Nothing to do: run %s committed this input at %s.", c.RunID, c.At.Format(time.RFC3339))}}
}

// commit checks the totals and publishes.
func (x *execution) commit(ctx context.Context) (err error) {
	if !x.record.Committing {
		if err := x.check(); err != nil {
			return err
		}
	}
	if err := x.saveDirty(ctx); err != nil {
		return err
	}
	if err := errors.Join(context.Cause(ctx), x.lease.Check(ctx)); err != nil {
		return err
	}
	// Finishing is now the quickest way to a clean state, so a signal leaves some time for it.
	ctx, cancel := lingering(ctx)
	defer func() {
		if ctx.Err() != nil {
			x.hurryBy = time.Now() // that was all the time there is
		}
		cancel()
	}()
	if !x.record.Committing {
		x.record.Committing, x.record.Results = true, x.results
		if err := x.journal.put(ctx, runFile, x.record); err != nil {
			return err
		}
	}
	defer x.clock.start()(inWriter)
	if !x.published {
		if x.outcome, err = x.writer.Commit(ctx, x.record.Writer, receiptsOf(x.results)); err != nil {
			return err
		}
	}
	done := commitRecord{journalVersion, x.record.ID, x.record.Key, x.record.Input, time.Now().UTC(), x.outcome.Outputs}
	if x.apart {
		if err := x.journal.put(ctx, committedFile, done); err != nil {
			return err
		}
	}
	if x.opts.RunKey != "" {
		if err := errors.Join(x.journal.expireRunKeys(ctx), x.journal.put(ctx, runKeyName(x.opts.RunKey), done)); err != nil {
			return err
		}
	}
	x.release(ctx, x.plan)
	if x.held = !x.apart && !x.binding.Once; x.held {
		return nil
	}
	return x.journal.clear(ctx)
}

// readsSnapshot reports whether the plan dies with the run, which releases what it holds on every
// orderly exit. Only a killed run can leave a snapshot to resume.
func (x *execution) readsSnapshot() bool {
	_, ok := x.reader.(Snapshotter)
	return ok
}
