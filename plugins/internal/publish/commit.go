package publish

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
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
	var err error
	if t.Tree != nil {
		j.survey, err = t.surveyTree(ctx, Tree{files, state.EmptyDirs})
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

// apply carries out a journal from its start. Old markers go first, old files go only once the
// new ones are in place, and new markers come last.
func (t *Target) apply(ctx context.Context, lease *engine.Lease, j *journal, again bool) error {
	steps := []func() error{
		func() error { return t.unmark(ctx, j) },
		func() error {
			if j.Exchange != 0 {
				return t.exchange(ctx, lease, j)
			}
			return t.place(ctx, j, t.Dir)
		},
		func() error { return t.retire(ctx, j, again) },
		func() error { return t.mark(ctx, j) },
		func() error { return t.store.RemoveAll(ctx, t.staging(j.state())) },
	}
	for i, step := range steps {
		if i > 0 && len(j.Old)+len(j.Markers) > 0 {
			if err := lease.Check(ctx); err != nil {
				return err
			}
		}
		if err := step(); err != nil {
			return err
		}
	}
	return t.store.Publish(ctx, t.work(pendingName), t.work(j.Key+doneSuffix))
}

func (t *Target) unmark(ctx context.Context, j *journal) error {
	markers, copied := slices.Clone(j.Markers), map[string]string{}
	for _, f := range j.Files {
		if f.isMarker() {
			copied[f.Name] = f.Staged
		}
	}
	for _, name := range j.OldMarks {
		// Once the marker copied over it has moved in, the name is no longer the old one's.
		if staged, ok := copied[name]; ok {
			if _, err := t.store.Stat(ctx, t.StagedPath(j.state(), staged)); errors.Is(err, fs.ErrNotExist) {
				continue
			} else if err != nil {
				return err
			}
		}
		markers = append(markers, path.Join(t.Dir, name))
	}
	return filestore.Each(ctx, len(markers), func(ctx context.Context, i int) error { return t.store.Remove(ctx, markers[i]) })
}

// place moves the staged files into root, but for any markers among them.
func (t *Target) place(ctx context.Context, j *journal, root string) error {
	var dirs []string
	for dir := range (Tree{j.Files, j.EmptyDirs}).Folders() {
		dirs = append(dirs, path.Join(root, dir))
	}
	slices.Sort(dirs)
	if err := filestore.Each(ctx, len(dirs), func(ctx context.Context, i int) error { return t.store.MkdirAll(ctx, dirs[i]) }); err != nil {
		return err
	}
	data := slices.DeleteFunc(slices.Clone(j.Files), File.isMarker)
	if err := t.moveIn(ctx, j, root, data); err != nil {
		return err
	}
	return t.syncDirs(ctx, append(dirs, root)...)
}

func (t *Target) moveIn(ctx context.Context, j *journal, root string, files []File) error {
	forTrash := map[string]filestore.Info{}
	if j.Trash && root == t.Dir {
		for _, old := range j.Old {
			forTrash[old.Path] = old
		}
	}
	return filestore.Each(ctx, len(files), func(ctx context.Context, i int) error {
		f := files[i]
		if old, ok := forTrash[f.Name]; ok {
			if err := t.trashReplaced(ctx, old); err != nil {
				return err
			}
		}
		err := t.store.Publish(ctx, t.StagedPath(j.state(), f.Staged), path.Join(root, f.Name))
		if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if ok, statErr := t.landed(ctx, root, f); ok || statErr != nil {
			return statErr
		}
		return err
	})
}

// retire removes the old files. When a commit is taken up again, one that someone has since
// written anew is no longer old.
func (t *Target) retire(ctx context.Context, j *journal, again bool) error {
	root, fresh := t.Dir, map[string]bool{}
	if j.Exchange != 0 {
		root = t.aside(j.Run + oldSuffix)
	} else {
		fresh = Tree{j.Files, j.EmptyDirs}.Folders()
		for _, f := range j.Files {
			fresh[f.Name] = true
		}
	}
	trasher, hasTrash := t.store.(filestore.Trasher)
	err := filestore.Each(ctx, len(j.Old), func(ctx context.Context, i int) error {
		old := j.Old[i]
		name := path.Join(root, old.Path)
		if fresh[old.Path] {
			return nil
		}
		if again && !old.Special {
			if now, err := t.store.Stat(ctx, name); err != nil || !now.Same(old) {
				return filestore.IgnoreMissing(err)
			}
		}
		if j.Trash && hasTrash {
			return trasher.Trash(ctx, name, path.Join(t.Dir, old.Path))
		}
		return t.store.Remove(ctx, name)
	})
	if err != nil {
		return err
	}
	for _, dir := range slices.Backward(j.OldDirs) {
		if fresh[dir] {
			continue
		}
		if err := t.removeIfEmpty(ctx, path.Join(root, dir)); err != nil {
			return err
		}
	}
	if j.Exchange != 0 {
		if err := t.merge(ctx, root, t.Dir); err != nil { // what came after the plan was made
			return err
		}
		if err := t.removeIfEmpty(ctx, t.aside("")); err != nil {
			return err
		}
	}
	if len(j.Old) == 0 {
		return nil
	}
	return t.syncDirs(ctx, t.Dir)
}

// mark puts in the markers that were copied, and then makes the job's own.
func (t *Target) mark(ctx context.Context, j *journal) error {
	copied := slices.DeleteFunc(slices.Clone(j.Files), func(f File) bool { return !f.isMarker() })
	if err := t.moveIn(ctx, j, t.Dir, copied); err != nil {
		return err
	}
	dirs := make([]string, len(j.Markers))
	for _, dir := range directories(copied) {
		dirs = append(dirs, path.Join(t.Dir, dir))
	}
	err := filestore.Each(ctx, len(j.Markers), func(ctx context.Context, i int) error {
		dirs[i] = path.Dir(j.Markers[i])
		if err := filestore.Touch(ctx, t.store, j.Markers[i]); !errors.Is(err, fs.ErrExist) {
			return err
		}
		return nil
	})
	if err != nil {
		return err
	}
	slices.Sort(dirs)
	return t.syncDirs(ctx, slices.Compact(dirs)...)
}

func (t *Target) syncDirs(ctx context.Context, dirs ...string) error {
	syncer, ok := t.store.(filestore.DirSyncer)
	if !ok {
		return nil
	}
	return filestore.Each(ctx, len(dirs), func(ctx context.Context, i int) error { return syncer.SyncDir(ctx, dirs[i]) })
}

func (t *Target) removeIfEmpty(ctx context.Context, dir string) error {
	if err := t.store.Remove(ctx, dir); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
