package engine_test

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"strconv"
	"sync"
	"testing"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/enginetest"
	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/engine/transform"
)

var idAndName = record.Schema{
	{Name: "id", Type: record.Type{Kind: record.Int64}},
	{Name: "name", Type: record.Type{Kind: record.String}},
}

// rig is a reader and a resumable writer in memory, with hooks that inject faults.
type rig struct {
	*enginetest.Collected
	reader *hookedReader
	opts   engine.Options

	onWrite  func(task int) error
	onFinish func(task int) error
	onCommit func() error
	handover bool
	lose     int64 // records that each receipt leaves out

	mu    sync.Mutex
	calls map[string]int
}

// newRig has rows rows, of which those at the given positions have an id that is not a number.
func newRig(t *testing.T, rows int, bad ...int) *rig {
	r := &rig{Collected: &enginetest.Collected{}, calls: map[string]int{}, opts: engine.Options{StateDir: t.TempDir()}}
	r.reader = &hookedReader{Schema: idAndName, rig: r}
	for i := range rows {
		r.reader.Rows = append(r.reader.Rows, []any{strconv.Itoa(i), fmt.Sprint("名", i)})
	}
	for _, i := range bad {
		r.reader.Rows[i][0] = fmt.Sprint("x", i)
	}
	return r
}

func (r *rig) count(call string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.calls[call]++
}

func (r *rig) registry() engine.Registry {
	return engine.Registry{
		Readers:      []engine.Plugin[engine.Reader]{enginetest.Fixed[engine.Reader]("memreader", r.reader)},
		Transformers: transform.Plugins(),
		Writers:      []engine.Plugin[engine.Writer]{enginetest.Fixed[engine.Writer]("memwriter", r)},
	}
}

func jobText(setting string) string {
	return `{"job": {"setting": {` + setting + `}, "content": [{"reader": {"name": "memreader"}, "writer": {"name": "memwriter"}}]}}`
}

func (r *rig) run(t *testing.T, setting string, wantExit int) enginetest.Result {
	t.Helper()
	result := enginetest.RunWith(t, r.registry(), jobText(setting), r.opts)
	if result.ExitCode != wantExit {
		t.Fatalf("exit code %d, want %d: %s", result.ExitCode, wantExit, result.Error)
	}
	return result
}

// wantGoodRows checks that the output is the input, in order, less the bad rows.
func (r *rig) wantGoodRows(t *testing.T) {
	t.Helper()
	var want [][]any
	for _, row := range r.reader.Rows {
		if row[0].(string)[0] != 'x' {
			want = append(want, row)
		}
	}
	if !reflect.DeepEqual(r.Rows, want) {
		t.Fatalf("the %d rows written are not the %d good rows read", len(r.Rows), len(want))
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

type hookedReader struct {
	enginetest.RowReader
	rig    *rig
	onPlan func(*engine.Plan)
}

func (r *hookedReader) Plan(ctx context.Context, wants engine.Wants) (*engine.Plan, error) {
	plan, err := r.RowReader.Plan(ctx, wants)
	if r.onPlan != nil {
		r.onPlan(plan)
	}
	return plan, err
}

func (r *hookedReader) Open(ctx context.Context, plan *engine.Plan, task engine.Task) (engine.Source, error) {
	r.rig.count("read")
	return r.RowReader.Open(ctx, plan, task)
}

func (r *rig) Bind(ctx context.Context, offer engine.Offer) (*engine.Binding, error) {
	binding, err := r.Collected.Bind(ctx, offer)
	binding.Ordered, binding.Handover = r.handover, r.handover
	return binding, err
}

func (r *rig) Open(ctx context.Context, state json.RawMessage, attempt engine.Attempt) (engine.Sink, error) {
	sink, err := r.Collected.Open(ctx, state, attempt)
	return hookedSink{sink, r, attempt.Task.ID}, err
}

func (r *rig) Commit(ctx context.Context, state json.RawMessage, receipts []engine.Receipt) (engine.Outcome, error) {
	r.count("commit")
	if r.onCommit != nil {
		if err := r.onCommit(); err != nil {
			return engine.Outcome{}, err
		}
	}
	return r.Collected.Commit(ctx, state, receipts)
}

func (r *rig) Abort(ctx context.Context, state json.RawMessage) error {
	r.count("abort")
	return r.Collected.Abort(ctx, state)
}

func (r *rig) Resume(context.Context, json.RawMessage, []engine.Receipt) (bool, error) {
	return true, nil
}

func (r *rig) Suspend(context.Context, json.RawMessage) error {
	r.count("suspend")
	return nil
}

type hookedSink struct {
	engine.Sink
	rig  *rig
	task int
}

func (s hookedSink) Write(ctx context.Context, c *engine.Chunk) error {
	if s.rig.onWrite != nil {
		if err := s.rig.onWrite(s.task); err != nil {
			return err
		}
	}
	return s.Sink.Write(ctx, c)
}

func (s hookedSink) Finish(ctx context.Context) (engine.Receipt, error) {
	if s.rig.onFinish != nil {
		if err := s.rig.onFinish(s.task); err != nil {
			return engine.Receipt{}, err
		}
	}
	receipt, err := s.Sink.Finish(ctx)
	receipt.Records -= s.rig.lose
	return receipt, err
}

func failInTask(task int, err error) func(int) error {
	return func(writing int) error {
		if writing == task {
			return err
		}
		return nil
	}
}
