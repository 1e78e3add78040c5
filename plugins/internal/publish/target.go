// Package publish is the commit protocol of every writer of files.
//
// A run stages its files in a hidden child of the target directory. Its commit takes the
// target's lock, writes down all that it is going to do, and then does it in steps that are safe
// to repeat. So whoever next holds the lock can finish a commit that was cut short, and does so
// before anything else.
package publish

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"sync"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/plugins/internal/filestore"
)

// Mode says what becomes of the files that are already in the target.
type Mode string

// The write modes.
const (
	Append      Mode = "append"
	NonConflict Mode = "nonConflict"
	Overwrite   Mode = "overwrite"
	Truncate    Mode = "truncate"
	Swap        Mode = "swap"
)

// FamilyMark follows the name that the files of one job share.
const FamilyMark = "__"

// The hidden child of the target, and what is in it. A name with a suffix starts with a run's key.
const (
	workName      = ".sluice"
	lockName      = "commit"
	pendingName   = "commit.json"
	stagingSuffix = ".staging"
	engineSuffix  = ".journal"
	doneSuffix    = ".done"
)

// Spec describes a target. Paths are the store's.
type Spec struct {
	Dir    string
	Mode   Mode
	Family string // the job's fileName
	// Partitions names the levels of key=value directories that the files go in. All modes but
	// Swap then act only on the directories written to.
	Partitions []string
	Tree       *Tree    // set for a copy, which has no Family or Partitions
	Markers    []string // empty files to make last
	Inputs     []string // the URLs that the job reads
	AllowEmpty bool
	SkipTrash  bool
}

// Target is a directory that runs publish files in. Its Spec may change until Begin or Inspect.
type Target struct {
	Spec
	store filestore.Store
	// gate holds back this process's bookkeeping while a swap has the directory out of place.
	gate sync.RWMutex

	mu      sync.Mutex
	looked  bool
	created string // the topmost directory that this run made, until it has committed
}

// New returns a target, and does no I/O.
func New(store filestore.Store, spec Spec) *Target { return &Target{Spec: spec, store: store} }

// State is what the processes of one run share. It is plain data.
type State struct {
	Run     string   `json:"run"`
	Key     string   `json:"key"`
	Created string   `json:"created,omitempty"`
	Inputs  []string `json:"inputs,omitempty"` // those that only the commit can tell are in its way
	// A copy's markers and empty directories depend on its input, which may have changed by the commit.
	Markers   []string `json:"markers,omitempty"`
	EmptyDirs []string `json:"emptyDirs,omitempty"`
}

// File is a staged file and its place in the target.
type File struct {
	Staged string `json:"staged"` // the name given to Stage
	Name   string `json:"name"`   // relative to the target
	Size   int64  `json:"size"`
}

func (t *Target) work(name string) string { return path.Join(t.Dir, workName, name) }

func (t *Target) relative(full string) string {
	return strings.TrimPrefix(strings.TrimPrefix(full, t.Dir), "/")
}

func (t *Target) staging(s State) string { return t.work(s.Key + "." + s.Run + stagingSuffix) }

// check keeps a damaged state from naming a path outside the hidden directory.
func (s State) check() error {
	if s.Run == "" || s.Key == "" || strings.Contains(s.Run+s.Key, "/") {
		return fmt.Errorf("the run %q with key %q cannot name a staging directory", s.Run, s.Key)
	}
	return nil
}

// Begin finishes any commit that was cut short, checks the mode against what is there, and makes
// the run's staging directory.
func (t *Target) Begin(ctx context.Context, run engine.Run) (State, error) {
	state := State{Run: run.ID, Key: run.Key}
	if err := state.check(); err != nil {
		return state, err
	}
	work, err := t.settle(ctx)
	if err != nil {
		return state, err
	}
	if _, err := t.precheck(ctx); err != nil {
		return state, err
	}
	t.sweep(ctx, work, run.Key)
	if t.Mode == Overwrite && len(t.Partitions) > 0 {
		for _, input := range t.Inputs {
			if strings.HasPrefix(input, t.store.URL(t.Dir)) && strings.HasPrefix(path.Base(input), t.Family) {
				state.Inputs = append(state.Inputs, input)
			}
		}
	}
	if t.Tree != nil {
		state.Markers, state.EmptyDirs = t.Markers, t.Tree.EmptyDirs
	}
	t.mu.Lock()
	state.Created = t.created
	t.mu.Unlock()
	return state, t.store.MkdirAll(ctx, t.staging(state))
}

// Staging is a staged file that is being written.
type Staging struct {
	filestore.File
	Name string
	Size int64 // so far
}

func (s *Staging) Write(p []byte) (int, error) {
	n, err := s.File.Write(p)
	s.Size += int64(n)
	return n, err
}

// Stage starts a file. Its name must be new to the run, and hold no slash.
func (t *Target) Stage(ctx context.Context, state State, name string) (*Staging, error) {
	file, err := t.store.Create(ctx, t.StagedPath(state, name), 0o666)
	if err != nil {
		return nil, err
	}
	return &Staging{File: file, Name: name}, nil
}

// StagedPath is where Stage puts a file.
func (t *Target) StagedPath(state State, name string) string {
	return path.Join(t.staging(state), name)
}

// Resume takes the place of Begin, and reports whether the files are still staged.
func (t *Target) Resume(ctx context.Context, state State, files []File) (bool, error) {
	if _, err := t.settle(ctx); err != nil {
		return false, err
	}
	if _, err := t.precheck(ctx); err != nil {
		return false, err
	}
	missing, err := t.firstUnstaged(ctx, state, files)
	return err == nil && missing == nil, err
}

func (t *Target) firstUnstaged(ctx context.Context, state State, files []File) (*File, error) {
	entries, err := t.store.List(ctx, t.staging(state))
	if filestore.IgnoreMissing(err) != nil {
		return nil, err
	}
	sizes := make(map[string]int64, len(entries))
	for _, e := range entries {
		sizes[path.Base(e.Path)] = e.Size
	}
	for i, f := range files {
		if size, ok := sizes[f.Staged]; !ok || size != f.Size {
			return &files[i], nil
		}
	}
	return nil, nil
}

// Abort removes what the run staged. A commit that has started cannot be undone, and is finished.
func (t *Target) Abort(ctx context.Context, state State) error {
	if err := state.check(); err != nil {
		return err
	}
	if err := t.putBack(ctx); err != nil {
		return err
	}
	pending, err := t.load(ctx, pendingName)
	if err == nil && pending != nil && pending.Run == state.Run {
		_, err = t.settle(ctx)
	}
	if err == nil {
		err = t.store.RemoveAll(ctx, t.staging(state))
	}
	if err != nil {
		return err
	}
	if state.Created != "" {
		t.setCreated(state.Created)
	}
	return t.tidy(ctx)
}

// Settle finishes any commit that was cut short, so that each run's files show whole or not at all.
func (t *Target) Settle(ctx context.Context) error {
	_, err := t.settle(ctx)
	return err
}

// settle finishes a commit that is under way or was cut short, and lists the hidden directory.
func (t *Target) settle(ctx context.Context) ([]filestore.Info, error) {
	if err := t.arrive(ctx); err != nil {
		return nil, err
	}
	work, err := t.store.List(ctx, t.work(""))
	if err != nil || !holds(work, pendingName) {
		return work, filestore.IgnoreMissing(err)
	}
	return work, t.locked(ctx, func(*engine.Lease) error { return nil })
}

func holds(entries []filestore.Info, name string) bool {
	for _, e := range entries {
		if path.Base(e.Path) == name {
			return true
		}
	}
	return false
}

// arrive comes before a process's first change to the target. It notes what is yet to be made.
func (t *Target) arrive(ctx context.Context) error {
	t.mu.Lock()
	looked := t.looked
	t.mu.Unlock()
	if looked {
		return nil
	}
	if err := t.putBack(ctx); err != nil {
		return err
	}
	missing, err := t.topmostMissing(ctx)
	if err == nil {
		t.setCreated(missing)
	}
	return err
}

func (t *Target) topmostMissing(ctx context.Context) (string, error) {
	var missing string
	for dir := t.Dir; dir != "/"; missing, dir = dir, path.Dir(dir) {
		info, err := t.store.Stat(ctx, dir)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err == nil && !info.IsDir {
			err = fmt.Errorf("%s is a file: path must name a directory, and fileName the files in it", t.store.URL(dir))
		}
		return missing, err
	}
	return missing, nil
}

func (t *Target) setCreated(dir string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.looked, t.created = true, dir
}
