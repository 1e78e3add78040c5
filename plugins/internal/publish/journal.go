package publish

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/plugins/internal/filestore"
)

const journalVersion = 1

// journal is the whole of a commit, written down before its first step. It needs nothing from
// the job that wrote it. Once the commit is done, it stays as proof of that for as long as the
// engine's own journal could ask for the commit again.
type journal struct {
	Version   int      `json:"version"`
	Run       string   `json:"run"`
	Key       string   `json:"key"`
	Files     []File   `json:"files"`
	EmptyDirs []string `json:"emptyDirs,omitempty"`
	Markers   []string `json:"markers,omitempty"`
	Trash     bool     `json:"trash,omitempty"`
	// Exchange is the id of the target directory, where a new one is to take its place.
	Exchange uint64 `json:"exchange,omitempty"`
	survey
}

func (j *journal) state() State { return State{Run: j.Run, Key: j.Key} }

// check keeps a commit inside its target.
func (j *journal) check() error {
	names := slices.Concat(j.OldDirs, j.OldMarks, j.EmptyDirs)
	for _, f := range j.Files {
		names = append(names, f.Name, f.Staged)
	}
	for _, old := range j.Old {
		names = append(names, old.Path)
	}
	for _, name := range names {
		if name == "" || path.Clean("/"+name) != "/"+name {
			return fmt.Errorf("%q is not a name inside the target", name)
		}
	}
	return j.state().check()
}

func (t *Target) save(ctx context.Context, j *journal) error {
	text, err := json.Marshal(j)
	if err != nil {
		return err
	}
	if err := filestore.Put(ctx, t.store, t.work(pendingName), 0o644, bytes.NewReader(text)); err != nil {
		return err
	}
	if len(j.Files) <= 1 && len(j.Old) == 0 && j.Exchange == 0 {
		return nil // one rename cannot be half done
	}
	return t.syncDirs(ctx, t.work(""))
}

// load returns nil if there is no such journal.
func (t *Target) load(ctx context.Context, name string) (*journal, error) {
	r, err := filestore.NewFolder(t.store, t.work("")).Get(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	_, err = text.ReadFrom(r)
	if err = errors.Join(err, r.Close()); err != nil {
		return nil, err
	}
	var j journal
	err = json.Unmarshal(text.Bytes(), &j)
	url := t.store.URL(t.work(name))
	if j.Version > journalVersion {
		return nil, fmt.Errorf("%s is of format %d, and this sluice knows format %d: run the job with the newer sluice that wrote it", url, j.Version, journalVersion)
	}
	if err == nil {
		err = j.check()
	}
	if err != nil {
		return nil, fmt.Errorf("%s is damaged; check the directory's files by hand, and then remove it: %w", url, err)
	}
	return &j, nil
}

func (t *Target) outcome(j *journal) engine.Outcome {
	var outcome engine.Outcome
	for _, f := range j.Files {
		outcome.Outputs = append(outcome.Outputs, t.store.URL(path.Join(t.Dir, f.Name)))
	}
	note := func(format string, args ...any) { outcome.Notes = append(outcome.Notes, fmt.Sprintf(format, args...)) }
	if j.Trash {
		note("Moved %s of old output to the trash.", sized(j.Old))
	} else if len(j.Old) > 0 {
		note("Removed %s of old output.", sized(j.Old))
	}
	if j.Beside > 0 {
		note("Left %s beside the output.", count(j.Beside, "other data file"))
	}
	if len(j.Markers) == 1 {
		note("Wrote the marker %s.", t.store.URL(j.Markers[0]))
	} else if len(j.Markers) > 1 {
		note("Wrote %d markers, such as %s.", len(j.Markers), t.store.URL(j.Markers[0]))
	}
	return outcome
}
