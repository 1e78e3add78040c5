package publish

import (
	"context"
	"io"
	"path"
	"strings"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/plugins/internal/filestore"
)

// keepFor is how long a run that died may be resumed.
const keepFor = 7 * 24 * time.Hour

// Journal returns the engine's folder for the runs with this key. Removing the folder also
// removes the hidden directory, and a target that a failed run made, if nothing else is in them.
func (t *Target) Journal(ctx context.Context, key string) (engine.Folder, error) {
	if err := (State{Run: key, Key: key}).check(); err != nil {
		return nil, err
	}
	return t.folder(key + engineSuffix), t.arrive(ctx)
}

func (t *Target) folder(name string) engine.Folder {
	return folder{filestore.NewFolder(t.store, t.work(name)), t}
}

// folder is a part of the hidden directory. Its calls wait while a swap is renaming.
type folder struct {
	engine.Folder
	target *Target
}

func (f folder) pass() (leave func()) {
	f.target.gate.RLock()
	return f.target.gate.RUnlock
}

func (f folder) Put(ctx context.Context, name string, content io.ReadSeeker) error {
	defer f.pass()()
	return f.Folder.Put(ctx, name, content)
}

func (f folder) Claim(ctx context.Context, name string) error {
	defer f.pass()()
	return f.Folder.Claim(ctx, name)
}

func (f folder) Get(ctx context.Context, name string) (io.ReadCloser, error) {
	defer f.pass()()
	return f.Folder.Get(ctx, name)
}

func (f folder) List(ctx context.Context) ([]string, error) {
	defer f.pass()()
	return f.Folder.List(ctx)
}

func (f folder) Remove(ctx context.Context, name string) error {
	defer f.pass()()
	if err := f.Folder.Remove(ctx, name); err != nil || name != "" {
		return err
	}
	return f.target.tidy(ctx)
}

// tidy drops the proofs of commits that no engine will ask for again, and then the directories
// that are ours and empty.
func (t *Target) tidy(ctx context.Context) error {
	work, err := t.store.List(ctx, t.work(""))
	if filestore.IgnoreMissing(err) != nil {
		return err
	}
	inUse := false
	for _, e := range work {
		inUse = inUse || e.IsDir
		if key, ok := strings.CutSuffix(path.Base(e.Path), doneSuffix); ok && !holds(work, key+engineSuffix) {
			if err := t.store.Remove(ctx, e.Path); err != nil {
				return err
			}
		}
	}
	if inUse {
		return nil
	}
	if err := filestore.NewFolder(t.store, t.work("")).Remove(ctx, ""); err != nil {
		return err
	}
	t.mu.Lock()
	created := t.created
	t.mu.Unlock()
	for dir := t.Dir; created != "" && strings.HasPrefix(dir+"/", created+"/"); dir = path.Dir(dir) {
		if err := t.removeIfEmpty(ctx, dir); err != nil {
			return err
		}
	}
	return nil
}

// sweep removes the staging and journals of runs that have been dead for keepFor, and all staging
// with the key of the run that is beginning. What it cannot remove, such as another user's, it leaves.
func (t *Target) sweep(ctx context.Context, work []filestore.Info, ownKey string) {
	stale := map[string]bool{}
	for _, e := range work {
		name := path.Base(e.Path)
		if e.IsDir && (strings.HasSuffix(name, stagingSuffix) || strings.HasSuffix(name, engineSuffix)) {
			stale[name] = t.untouched(ctx, e)
		}
	}
	for name, old := range stale {
		key, _, _ := strings.Cut(name, ".")
		journalOld, hasJournal := stale[key+engineSuffix]
		if name != ownKey+engineSuffix && (key == ownKey || old && (journalOld || !hasJournal)) {
			_ = t.store.RemoveAll(ctx, t.work(name))
		}
	}
}

func (t *Target) untouched(ctx context.Context, dir filestore.Info) bool {
	if time.Since(dir.ModTime) < keepFor {
		return false
	}
	entries, err := t.store.List(ctx, dir.Path)
	for _, e := range entries {
		if time.Since(e.ModTime) < keepFor || e.ModTime.IsZero() && !e.IsDir { // some FTP servers give no times
			return false
		}
	}
	return err == nil
}
