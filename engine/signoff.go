package engine

import (
	"context"
	"errors"
	"slices"
)

// A run that has not exited with 0 will be run again, and must not add its records twice. So the
// journal of a committed entry stays until all the entries have succeeded, and a rerun resumes it
// and finds nothing left to do. Clearing a journal takes many calls to a server, so meanwhile a
// copy of its record stands in the state folder. Removing that copy is the last thing a run does.

// signOff forgets the entries of a run that has succeeded. Nothing in it can fail the run.
func signOff(ctx context.Context, executions []*execution) {
	var held []*execution
	for _, x := range executions {
		if x.held {
			held = append(held, x)
		}
	}
	for _, x := range held {
		x.record.Dirty = &savedDirty{x.dirtyLocation, x.groups}
		if err := x.state.committed().put(ctx, x.record.Key, x.record); err != nil {
			x.env.Log.Debug("cannot note the commit in the state folder", "error", err)
		}
	}
	ctx, cancel := lingering(ctx)
	defer cancel()
	for _, x := range held {
		if err := x.clearCommitted(ctx); err != nil {
			x.env.Log.Warn("the output is complete, but its journal is left, so the next run on the same input will only remove that", "error", err)
		}
		x.close()
	}
	for _, x := range held {
		_ = x.state.committed().Remove(ctx, x.record.Key) // as above, if it stays
	}
}

func (x *execution) clearCommitted(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, cleanupTimeout)
	defer cancel()
	err := x.locked(ctx, func(ctx context.Context) error {
		if current, err := x.journal.run(ctx); err != nil || current != nil && current.ID != x.record.ID {
			return err
		}
		return x.journal.clear(ctx)
	})
	if errors.Is(err, ErrHeld) {
		return nil // a second run of the job has the journal, and ends it
	}
	return err
}

// committedAhead does the same for steps that run apart: it reports whether the entry has
// committed this input in a run whose other entries have not all succeeded.
func (x *execution) committedAhead(ctx context.Context, work Folder) (bool, error) {
	if names, err := work.List(ctx); err != nil || !slices.Contains(names, partlyFile) {
		return false, err
	}
	var done commitRecord
	if found, err := x.journal.get(ctx, committedFile, &done); !found {
		return false, err
	}
	input, err := inputDigest(x.plan, x.readsSnapshot())
	if err != nil || done.Key != x.key(work.URL()) || done.Input != input {
		return false, err
	}
	x.outcome = done.outcome()
	return true, nil
}

// unfinishedRun returns the record of an earlier run that did not reach its end, or nil.
func (x *execution) unfinishedRun(ctx context.Context, key string) (*runRecord, error) {
	earlier, err := x.journal.run(ctx)
	if err != nil || x.apart {
		return earlier, err
	}
	// It is only a second line of defence, so a state folder that cannot be read stops nothing.
	last, _ := x.state.committed().record(ctx, key)
	if last != nil && (earlier == nil || earlier.ID == last.ID) {
		return last, nil
	}
	return earlier, nil
}
