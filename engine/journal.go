package engine

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/engine/report"
)

// journalVersion goes up with any change that an older sluice would misread.
const journalVersion = 1

// The files of a journal.
const (
	runFile       = "run.json"
	committedFile = "committed.json"   // only where the steps run apart
	partlyFile    = "partly-committed" // likewise: from the first commit of several entries until all are done
	resultPrefix  = "task-"
	spoolPrefix   = "dirty-"
	runKeyPrefix  = "done-"
	begunPrefix   = "begun-"
	journalAccess = 8 // files read or removed at once
)

// runRecord is what another process needs to carry a run on.
type runRecord struct {
	Version int             `json:"version"`
	ID      string          `json:"id"`
	Key     string          `json:"key"`
	Input   string          `json:"input"` // a digest that changes when the input does
	Plan    *Plan           `json:"plan"`
	Writer  json.RawMessage `json:"writer,omitempty"`
	// Committing is set, with the results of all the tasks, just before the commit starts. From
	// then on the run can only be finished.
	Committing bool          `json:"committing,omitempty"`
	Results    []*taskResult `json:"results,omitempty"`
	// Dirty is set once the whole run has succeeded, and the journal's dirty records may be gone.
	Dirty *savedDirty `json:"dirty,omitempty"`
}

type savedDirty struct {
	Location string              `json:"location"`
	Groups   []report.DirtyGroup `json:"groups"`
}

// commitRecord remembers that a run was committed.
type commitRecord struct {
	Version int       `json:"version"`
	RunID   string    `json:"runId"`
	Key     string    `json:"key"`
	Input   string    `json:"input"`
	At      time.Time `json:"at"`
	Outputs []string  `json:"outputs"`
}

// journal is the engine's files in a Folder.
type journal struct{ Folder }

func inputDigest(plan *Plan, snapshot bool) (string, error) {
	if snapshot {
		plan = &Plan{Columns: plan.Columns, Records: plan.Records, Version: plan.Version}
	}
	text, err := json.Marshal(plan)
	return digest(string(text)), err
}

func resultName(runID string, task int) string {
	return fmt.Sprintf("%s%s-%d.json", resultPrefix, runID, task)
}

func spoolName(r *taskResult) string { return fmt.Sprintf("%s%d-%s", spoolPrefix, r.Task, r.Attempt) }

func runKeyName(key string) string { return runKeyPrefix + digest(key) + ".json" }

func (j journal) put(ctx context.Context, name string, value any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return j.Put(ctx, name, bytes.NewReader(text))
}

// get reports whether the file was there.
func (j journal) get(ctx context.Context, name string, into any) (bool, error) {
	content, err := j.Get(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	defer func() { _ = content.Close() }()
	if err := json.NewDecoder(content).Decode(into); err != nil {
		return false, fmt.Errorf("reading %s in %s: %w", name, j.URL(), err)
	}
	return true, nil
}

// run returns the record of an unfinished run, or nil.
func (j journal) run(ctx context.Context) (*runRecord, error) { return j.record(ctx, runFile) }

func (j journal) record(ctx context.Context, name string) (*runRecord, error) {
	var record runRecord
	found, err := j.get(ctx, name, &record)
	if record.Version > journalVersion {
		return nil, fmt.Errorf("%s holds an unfinished run in journal format %d, and this sluice knows only %d; finish it with the newer sluice",
			j.URL(), record.Version, journalVersion)
	}
	if !found {
		return nil, err
	}
	return &record, nil
}

// results returns the results of a share of a run's tasks by id, with nil for all the others and
// for those that have not finished.
func (j journal) results(ctx context.Context, record *runRecord, share Share) ([]*taskResult, error) {
	results := make([]*taskResult, len(record.Plan.Tasks))
	if record.Committing {
		copy(results, record.Results)
		return results, nil
	}
	ids := make(map[string]int, len(results))
	for id := range results {
		ids[resultName(record.ID, id)] = id
	}
	return results, j.each(ctx, resultPrefix, func(ctx context.Context, name string) error {
		id, ours := ids[name]
		if !ours || !share.has(id) {
			return nil
		}
		_, err := j.get(ctx, name, &results[id])
		return err
	})
}

func (j journal) each(ctx context.Context, prefix string, do func(context.Context, string) error) error {
	names, err := j.List(ctx)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(journalAccess)
	for _, name := range names {
		if strings.HasPrefix(name, prefix) {
			group.Go(func() error { return do(ctx, name) })
		}
	}
	return group.Wait()
}

// noteBeginning notes that a run is about to prepare its target, and returns the earlier ones that
// got no further than that.
func (j journal) noteBeginning(ctx context.Context, runID string) (earlier []string, err error) {
	names, err := j.List(ctx)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		if id, ok := strings.CutPrefix(name, begunPrefix); ok {
			earlier = append(earlier, id)
		}
	}
	return earlier, j.Claim(ctx, begunPrefix+runID)
}

// clear removes a run's files. Its dirty records go last, as a rerun needs them while the record is there.
func (j journal) clear(ctx context.Context) error {
	if err := j.each(ctx, resultPrefix, j.Remove); err != nil {
		return err
	}
	if err := j.Remove(ctx, runFile); err != nil {
		return err
	}
	return j.each(ctx, "", func(ctx context.Context, name string) error {
		// A name with a dot first is what a killed Put left behind.
		if strings.HasPrefix(name, spoolPrefix) || strings.HasPrefix(name, begunPrefix) || strings.HasPrefix(name, ".") {
			return j.Remove(ctx, name)
		}
		return nil
	})
}

func (j journal) expireRunKeys(ctx context.Context) error {
	return j.each(ctx, runKeyPrefix, func(ctx context.Context, name string) error {
		var record commitRecord
		if found, err := j.get(ctx, name, &record); !found || time.Since(record.At) < stateLifetime {
			return err
		}
		return j.Remove(ctx, name)
	})
}
