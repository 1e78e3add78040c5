package publish

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/plugins/internal/filestore"
)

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
