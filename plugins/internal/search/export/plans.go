package export

import (
	"context"
	"fmt"
	"sync"

	"github.com/goccy/go-json"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/plugins/internal/search"
)

// Task returns the task that reads a slice of an index.
func (s Slice) Task(index string) (engine.Task, error) {
	spec, err := json.Marshal(s)
	return engine.Task{Label: fmt.Sprintf("%s, slice %d of %d", index, s.Number+1, s.Of), Spec: spec}, err
}

// Plans keeps alive the snapshots of the plans that a reader has met in this process, each with the
// reader's own decoder for it. It is an engine.Snapshotter, and safe for concurrent use.
type Plans[D any] struct {
	client *search.Client
	load   func(shared []byte) (State, D, error)

	mu   sync.Mutex
	open map[*engine.Plan]openPlan[D]
}

type openPlan[D any] struct {
	snapshot *Snapshot
	decoder  D
}

// NewPlans takes the way to read a plan's Shared.
func NewPlans[D any](client *search.Client, load func(shared []byte) (State, D, error)) *Plans[D] {
	return &Plans[D]{client: client, load: load, open: map[*engine.Plan]openPlan[D]{}}
}

func (p *Plans[D]) attach(plan *engine.Plan, taken *Snapshot) (openPlan[D], error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if open, ok := p.open[plan]; ok {
		return open, nil
	}
	state, decoder, err := p.load(plan.Shared)
	if err != nil {
		return openPlan[D]{}, fmt.Errorf("reading the plan: %w", err)
	}
	if taken == nil {
		taken = attach(p.client, state)
	}
	p.open[plan] = openPlan[D]{taken, decoder}
	return p.open[plan], nil
}

// Adopt takes up a new plan, with the snapshot that was opened for it, if any.
func (p *Plans[D]) Adopt(plan *engine.Plan, snapshot *Snapshot) error {
	_, err := p.attach(plan, snapshot)
	return err
}

// Decoder returns a plan's.
func (p *Plans[D]) Decoder(plan *engine.Plan) (D, error) {
	open, err := p.attach(plan, nil)
	return open.decoder, err
}

// Read starts on a task that Slice.Task made.
func (p *Plans[D]) Read(ctx context.Context, plan *engine.Plan, task engine.Task) (*Cursor, D, error) {
	open, err := p.attach(plan, nil)
	if err != nil {
		return nil, open.decoder, err
	}
	var slice Slice
	if err := json.Unmarshal(task.Spec, &slice); err != nil {
		return nil, open.decoder, fmt.Errorf("reading the plan: %w", err)
	}
	return open.snapshot.Read(ctx, slice), open.decoder, nil
}

// Alive is true of scrolls too: the engine has found the documents unchanged, and they keep their slices.
func (p *Plans[D]) Alive(ctx context.Context, plan *engine.Plan) bool {
	open, err := p.attach(plan, nil)
	return err == nil && open.snapshot.alive(ctx)
}

// Release frees a plan's snapshot on the server.
func (p *Plans[D]) Release(ctx context.Context, plan *engine.Plan) error {
	open, err := p.attach(plan, nil)
	if err != nil {
		return err
	}
	return open.snapshot.Release(ctx)
}

// Detach stops renewing the snapshots, and leaves them open for other processes.
func (p *Plans[D]) Detach() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, open := range p.open {
		open.snapshot.stop()
	}
}
