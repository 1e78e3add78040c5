package esreader

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/goccy/go-json"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/plugins/internal/document"
	"github.com/sluice/sluice/plugins/internal/search"
	"github.com/sluice/sluice/plugins/internal/search/export"
)

type reader struct {
	settings  *settings
	params    *job.Params
	env       *engine.Env
	client    *search.Client
	index     string
	queries   []export.Query
	filter    document.Filter
	keepAlive time.Duration
	columnKey string            // where the job lists its columns
	fieldOf   map[string]string // by column name, where that is not the field's

	mu    sync.Mutex
	plans map[*engine.Plan]*openPlan
}

var _ interface {
	engine.Snapshotter
	engine.Replayer
} = (*reader)(nil)

// shared is a plan's Shared.
type shared struct {
	Snapshot export.State `json:"snapshot"`
	Layout   layout       `json:"layout"`
	// Mapping and Settings are for a writer that makes a like index.
	Mapping  json.RawMessage `json:"mapping,omitempty"`
	Settings indexSettings   `json:"settings,omitempty"`
}

// openPlan is what the tasks of one plan share in this process.
type openPlan struct {
	snapshot *export.Snapshot
	decoder  *decoder
}

// attach takes up a plan, and keeps its snapshot alive. taken is the snapshot, if this process opened it.
func (r *reader) attach(plan *engine.Plan, taken *export.Snapshot) (*openPlan, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if open := r.plans[plan]; open != nil {
		return open, nil
	}
	var s shared
	if err := json.Unmarshal(plan.Shared, &s); err != nil {
		return nil, fmt.Errorf("reading the plan: %w", err)
	}
	if taken == nil {
		taken = export.Attach(r.client, s.Snapshot)
	}
	if r.plans == nil {
		r.plans = map[*engine.Plan]*openPlan{}
	}
	r.plans[plan] = &openPlan{taken, r.newDecoder(s.Layout)}
	return r.plans[plan], nil
}

func (r *reader) Open(ctx context.Context, plan *engine.Plan, task engine.Task) (engine.Source, error) {
	open, err := r.attach(plan, nil)
	if err != nil {
		return nil, err
	}
	var slice export.Slice
	if err := json.Unmarshal(task.Spec, &slice); err != nil {
		return nil, fmt.Errorf("reading the plan: %w", err)
	}
	return &source{open.decoder, open.snapshot.Read(ctx, slice)}, nil
}

// Alive is true of scrolls too: the engine has found the documents unchanged, and they keep their slices.
func (r *reader) Alive(ctx context.Context, plan *engine.Plan) bool {
	open, err := r.attach(plan, nil)
	return err == nil && open.snapshot.Alive(ctx)
}

func (r *reader) Release(ctx context.Context, plan *engine.Plan) error {
	open, err := r.attach(plan, nil)
	if err != nil {
		return err
	}
	return open.snapshot.Release(ctx)
}

func (r *reader) Replay(_ context.Context, plan *engine.Plan, c *engine.Chunk) error {
	open, err := r.attach(plan, nil)
	if err != nil {
		return err
	}
	open.decoder.replay(&c.Batch)
	return nil
}

func (r *reader) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, open := range r.plans {
		open.snapshot.Detach()
	}
	return r.client.Close()
}

type source struct {
	decoder *decoder
	cursor  *export.Cursor
}

// chunkState is the reader's part of a chunk.
type chunkState struct {
	page *export.Page
	hits []export.Hit
}

func (s *source) Next(_ context.Context, c *engine.Chunk) error {
	page, err := s.cursor.Next(c.Raw, c.MaxBytes)
	if err != nil {
		return err
	}
	engine.State[chunkState](&c.ReaderState).page = page
	c.Raw, c.Bytes = page.Text, int64(len(page.Text))
	return nil
}

func (s *source) Decode(c *engine.Chunk) (err error) {
	state := engine.State[chunkState](&c.ReaderState)
	if state.hits, err = state.page.Hits(state.hits[:0]); err != nil {
		return err
	}
	return s.decoder.decode(&c.Batch, state.hits)
}

func (s *source) Close() error { return s.cursor.Close() }
