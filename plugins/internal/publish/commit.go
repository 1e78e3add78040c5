package publish

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"sync/atomic"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/retry"
	"github.com/sluice/sluice/plugins/internal/filestore"
)

// Commit publishes the staged files. After a failure or a kill at any point it may be called
// again with the same arguments. An error marked with engine.Refused left the target as it was.
func (t *Target) Commit(ctx context.Context, state State, files []File) (engine.Outcome, error) {
	var j *journal
	if err := t.putBack(ctx); err != nil {
		return engine.Outcome{}, err
	}
	err := t.locked(ctx, func(lease *engine.Lease) (err error) {
		if j, err = t.done(ctx, state, files); err != nil {
			return err
		} else if j != nil {
			return t.stands(ctx, j)
		}
		if j, err = t.plan(ctx, state, files); err != nil {
			if forGood(ctx, err) {
				return engine.Refused(err)
			}
			return err
		}
		if err := lease.Check(ctx); err != nil {
			return err
		}
		if err := t.save(ctx, j); err != nil {
			return err
		}
		return t.apply(ctx, lease, j, false)
	})
	if err != nil {
		return engine.Outcome{}, err
	}
	t.setCreated("")
	_ = t.tidy(ctx) // the output stands, and the next run tidies too
	return t.outcome(j), nil
}

func forGood(ctx context.Context, err error) bool { return ctx.Err() == nil && !retry.IsTransient(err) }

// lock takes the target's lock, and returns any commit that its last holder left.
func (t *Target) lock(ctx context.Context) (*engine.Lease, *journal, error) {
	lease, err := engine.Acquire(ctx, t.folder(""), lockName, true)
	if err != nil {
		return nil, nil, err
	}
	var pending *journal
	if err = t.putBack(ctx); err == nil {
		pending, err = t.load(ctx, pendingName)
	}
	if err != nil {
		lease.Release()
	}
	return lease, pending, err
}

// locked runs work with the target's lock held and no commit pending.
func (t *Target) locked(ctx context.Context, work func(*engine.Lease) error) error {
	lease, pending, err := t.lock(ctx)
	if err == nil && pending != nil && pending.Exchange != 0 {
		// The swap's own lock may have been out of sight, while the directory was out of place.
		lease.Release()
		lease, pending, err = t.lock(ctx)
	}
	if err != nil {
		return err
	}
	defer lease.Release()
	if pending != nil {
		if err := t.apply(ctx, lease, pending, true); err != nil {
			return fmt.Errorf("cannot finish the commit of run %s: %w. Mend that and run again; or, to leave the directory as it is now, remove %s",
				pending.Run, err, t.store.URL(t.work(pendingName)))
		}
	}
	return work(lease)
}

// done returns the run's commit if it has been made, by this process or another.
func (t *Target) done(ctx context.Context, state State, files []File) (*journal, error) {
	j, err := t.load(ctx, state.Key+doneSuffix)
	if err != nil || j != nil && j.Run == state.Run {
		return j, err
	}
	if t.Tree != nil { // a file of the same name and size may well be an older one
		return nil, nil
	}
	// A run whose journal is kept elsewhere has only its files to go by.
	if _, err := t.store.Stat(ctx, t.staging(state)); !errors.Is(err, fs.ErrNotExist) || len(files) == 0 {
		return nil, filestore.IgnoreMissing(err)
	}
	if missing, err := t.countMissing(ctx, files); err != nil || missing > 0 {
		return nil, err
	}
	return &journal{Files: files, Markers: t.Markers}, nil
}

// stands refuses to call a commit done once its files have been taken away, as when someone has
// tidied up after a run that seemed to fail. While some of an append's are left, redoing it would
// double those.
func (t *Target) stands(ctx context.Context, j *journal) error {
	missing, err := t.countMissing(ctx, j.Files)
	if err != nil || missing == 0 || t.Mode == Append && missing < len(j.Files) {
		return err
	}
	return engine.Refused(fmt.Errorf("the files that run %s put in %s have been removed or replaced since", j.Run, t.store.URL(t.Dir)))
}

func (t *Target) countMissing(ctx context.Context, files []File) (int, error) {
	var missing atomic.Int64
	err := filestore.Each(ctx, len(files), func(ctx context.Context, i int) error {
		ok, err := t.landed(ctx, t.Dir, files[i])
		if !ok {
			missing.Add(1)
		}
		return err
	})
	return int(missing.Load()), err
}

func (t *Target) landed(ctx context.Context, dir string, f File) (bool, error) {
	info, err := t.store.Stat(ctx, path.Join(dir, f.Name))
	return err == nil && info.Size == f.Size, filestore.IgnoreMissing(err)
}

// plan settles what the commit will do, and makes sure of what it can while it may still refuse.
func (t *Target) plan(ctx context.Context, state State, files []File) (*journal, error) {
	j := &journal{Version: journalVersion, Run: state.Run, Key: state.Key, Files: files, EmptyDirs: state.EmptyDirs, Markers: t.Markers}
	if t.Tree != nil {
		j.Markers = state.Markers
	}
	if err := j.check(); err != nil {
		return nil, err
	}
	if missing, err := t.firstUnstaged(ctx, state, files); err != nil {
		return nil, err
	} else if missing != nil {
		return nil, fmt.Errorf("the staged file %s is gone or has changed: run the job again", t.store.URL(path.Join(t.staging(state), missing.Staged)))
	}
	tree := Tree{files, state.EmptyDirs}
	err := t.checkSpellings(ctx, tree)
	if err != nil {
		return nil, err
	}
	if t.Tree != nil {
		j.survey, err = t.surveyTree(ctx, tree)
	} else {
		j.survey, err = t.survey(ctx, files, state.Inputs)
	}
	if err != nil {
		return nil, err
	}
	if len(files) == 0 && len(j.Old) > 0 && !t.AllowEmpty {
		return nil, fmt.Errorf("nothing to write: the run has no records, and would replace %s in %s. Set allowEmpty to true if that is meant",
			sized(j.Old), t.store.URL(t.Dir))
	}
	if err := t.tryMarkers(ctx, j); err != nil {
		return nil, err
	}
	if trasher, ok := t.store.(filestore.Trasher); ok && len(j.Old) > 0 && !t.SkipTrash {
		if j.Trash, err = trasher.PrepareTrash(ctx, t.Dir); err != nil {
			return nil, fmt.Errorf("%w (set skipTrash to delete the old files outright)", err)
		}
	}
	if t.Mode == Swap && len(j.Old) > 0 {
		j.Exchange, err = t.exchangeable(ctx, state)
	}
	return j, err
}

// tryMarkers makes sure that markers outside the target can be written.
func (t *Target) tryMarkers(ctx context.Context, j *journal) error {
	tried := map[string]bool{t.Dir: true}
	for _, dir := range directories(j.Files) {
		tried[path.Join(t.Dir, dir)] = true
	}
	for _, marker := range j.Markers {
		dir := path.Dir(marker)
		if tried[dir] {
			continue
		}
		tried[dir] = true
		trial, err := t.store.Create(ctx, path.Join(dir, filestore.DraftPrefix+rand.Text()), 0o600)
		if err != nil {
			return fmt.Errorf("cannot write the marker %s: %w", t.store.URL(marker), err)
		}
		trial.Abort()
	}
	return nil
}
