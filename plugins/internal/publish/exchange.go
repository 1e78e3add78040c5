package publish

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/plugins/internal/filestore"
)

// A swap builds the new directory in a hidden sibling of the target, and then renames three
// times: the target to the sibling, its hidden child to the new directory, and that to the
// target. In between, the journal is out of its place, so every run looks for the sibling first.
const (
	oldSuffix = ".old"
	newSuffix = ".new"
	swapInfix = "-swap-"
)

func (t *Target) aside(name string) string {
	sum := sha256.Sum256([]byte(path.Base(t.Dir)))
	return path.Join(path.Dir(t.Dir), fmt.Sprintf("%s%x", workName+swapInfix, sum[:8]), name)
}

// exchangeable returns the target directory's id if it may be renamed: the store can do that,
// and no other run has files in it. Otherwise a swap goes file by file.
func (t *Target) exchangeable(ctx context.Context, state State) (uint64, error) {
	if _, ok := t.store.(filestore.DirMover); !ok || t.Dir == "/" {
		return 0, nil
	}
	work, err := t.store.List(ctx, t.work(""))
	if err != nil {
		return 0, err
	}
	for _, e := range work {
		if e.IsDir && !strings.HasPrefix(path.Base(e.Path), state.Key+".") {
			return 0, nil
		}
	}
	info, err := t.store.Stat(ctx, t.Dir)
	return info.ID, err
}

// exchange puts a new directory with the staged files in the target's place.
func (t *Target) exchange(ctx context.Context, lease *engine.Lease, j *journal) error {
	mover, ok := t.store.(filestore.DirMover)
	if !ok {
		return errors.New("it renames a directory, which this kind of store cannot do")
	}
	if now, err := t.store.Stat(ctx, t.Dir); err != nil || now.ID != j.Exchange {
		return err
	}
	fresh := t.aside(j.Run + newSuffix)
	if _, err := t.store.Stat(ctx, fresh); errors.Is(err, fs.ErrNotExist) {
		if err := t.makeTwin(ctx, mover, j, fresh); err != nil {
			if !forGood(ctx, err) {
				return err
			}
			return t.goFileByFile(ctx, j, fresh)
		}
	} else if err != nil {
		return err
	}
	if err := t.place(ctx, j, fresh); err != nil {
		return err
	}
	if err := lease.Check(ctx); err != nil {
		return err
	}

	t.gate.Lock()
	defer t.gate.Unlock()
	// A signal must not leave the directory out of place.
	ctx = context.WithoutCancel(ctx)
	err := mover.MoveDir(ctx, t.Dir, t.aside(j.Run+oldSuffix))
	if err == nil {
		err = t.finishRenames(ctx, j.Run)
	}
	if err != nil {
		return errors.Join(err, t.putBack(ctx))
	}
	return t.syncDirs(ctx, path.Dir(t.Dir))
}

// makeTwin makes an empty directory like the target. It starts inside the target, so that its
// move fails if the target is a mount point or an encryption zone.
func (t *Target) makeTwin(ctx context.Context, mover filestore.DirMover, j *journal, twin string) error {
	seed := path.Join(t.staging(j.state()), workName+newSuffix)
	if err := t.store.MkdirAll(ctx, seed); err != nil {
		return err
	}
	if err := mover.Imitate(ctx, seed, t.Dir); err != nil {
		return err
	}
	if err := t.store.MkdirAll(ctx, path.Dir(twin)); err != nil {
		return err
	}
	return mover.MoveDir(ctx, seed, twin)
}

func (t *Target) goFileByFile(ctx context.Context, j *journal, twin string) error {
	for _, dir := range []string{twin, path.Dir(twin)} {
		if _, err := t.store.Stat(ctx, dir); errors.Is(err, fs.ErrNotExist) {
			continue // its parent may be read-only
		}
		if err := t.removeIfEmpty(ctx, dir); err != nil {
			return err
		}
	}
	j.Exchange = 0
	if err := t.save(ctx, j); err != nil {
		return err
	}
	return t.place(ctx, j, t.Dir)
}

// putBack finishes the renames of a swap that has taken the target away. It needs no lock: each
// rename can happen only once, whoever makes it.
func (t *Target) putBack(ctx context.Context) error {
	if _, ok := t.store.(filestore.DirMover); !ok {
		return nil
	}
	entries, err := t.store.List(ctx, t.aside(""))
	if err != nil {
		return filestore.IgnoreMissing(err)
	}
	for _, e := range entries {
		if run, ok := strings.CutSuffix(path.Base(e.Path), oldSuffix); ok && holds(entries, run+newSuffix) {
			return t.finishRenames(ctx, run)
		}
	}
	return nil
}

func (t *Target) finishRenames(ctx context.Context, run string) error {
	fresh := t.aside(run + newSuffix)
	if err := t.merge(ctx, path.Join(t.aside(run+oldSuffix), workName), path.Join(fresh, workName)); err != nil {
		return err
	}
	return t.merge(ctx, fresh, t.Dir)
}

// merge moves a directory, if it is there. Where another has appeared in its new place, as when
// a run has just started, it moves what is in it.
func (t *Target) merge(ctx context.Context, from, to string) error {
	mover, ok := t.store.(filestore.DirMover)
	if !ok {
		return errors.ErrUnsupported
	}
	if err := mover.MoveDir(ctx, from, to); !errors.Is(err, fs.ErrExist) {
		return filestore.IgnoreMissing(err)
	}
	entries, err := t.store.List(ctx, from)
	if err != nil {
		return filestore.IgnoreMissing(err)
	}
	for _, e := range entries {
		move := t.store.Publish
		if e.IsDir {
			move = t.merge
		}
		if err := move(ctx, e.Path, path.Join(to, path.Base(e.Path))); filestore.IgnoreMissing(err) != nil {
			return err
		}
	}
	return t.store.Remove(ctx, from)
}
