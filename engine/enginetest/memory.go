package enginetest

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"sync"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/engine/record"
)

// The sizes are odd, so that the seams fall at many places.
const (
	rowsPerTask  = 2503
	rowsPerChunk = 251
)

// noSettings is the settings of a plugin that has none.
type noSettings[T any] struct{ plugin T }

func (s *noSettings[T]) New(*job.Params, *engine.Env) T { return s.plugin }

// Fixed declares a plugin with no settings, for which every job gets the same value.
func Fixed[T any](name string, plugin T) engine.Plugin[T] {
	return engine.Plugin[T]{Names: []string{name}, Settings: func() engine.Settings[T] { return &noSettings[T]{plugin} }}
}

// Rows is the reader "memreader". Each value is nil or a string, which the engine converts to the
// column's type. A row's line is its position from 1.
func Rows(schema record.Schema, rows [][]any) engine.Plugin[engine.Reader] {
	return Fixed[engine.Reader]("memreader", &RowReader{Schema: schema, Rows: rows})
}

// RowReader is the reader behind Rows.
type RowReader struct {
	Schema record.Schema
	Rows   [][]any
}

// Plan implements engine.Reader.
func (r *RowReader) Plan(context.Context, engine.Wants) (*engine.Plan, error) {
	plan := &engine.Plan{Records: new(int64(len(r.Rows))), Sources: []string{"memory"}}
	for _, field := range r.Schema {
		plan.Columns = append(plan.Columns, engine.Input{Name: field.Name, Type: record.Type{Kind: record.String}, As: field.Type})
	}
	for start := 0; start < len(r.Rows); start += rowsPerTask {
		plan.Tasks = append(plan.Tasks, engine.Task{Label: fmt.Sprintf("rows from %d", start), Spec: []byte(strconv.Itoa(start))})
	}
	return plan, nil
}

// Open implements engine.Reader.
func (r *RowReader) Open(_ context.Context, _ *engine.Plan, task engine.Task) (engine.Source, error) {
	start, err := strconv.Atoi(string(task.Spec))
	return &rowSource{r, start, min(start+rowsPerTask, len(r.Rows))}, err
}

// Close implements engine.Reader.
func (r *RowReader) Close() error { return nil }

type rowSource struct {
	*RowReader
	next, end int
}

func (s *rowSource) Next(_ context.Context, c *engine.Chunk) error {
	if s.next == s.end {
		return io.EOF
	}
	c.Source = "memory"
	for ; s.next < s.end && len(c.Origins) < rowsPerChunk; s.next++ {
		c.Origins = append(c.Origins, record.Origin{Offset: int64(s.next), Line: int64(s.next + 1)})
	}
	return nil
}

func (s *rowSource) Decode(c *engine.Chunk) error {
	for i := range s.Schema {
		column := c.NewColumn(record.Type{Kind: record.String}, c.Len())
		for row, origin := range c.Origins {
			if value := s.Rows[origin.Offset][i]; value == nil {
				column.Nulls[row] = record.Null
			} else {
				column.SetText(row, []byte(value.(string)))
			}
		}
		c.Columns = append(c.Columns, column)
	}
	return nil
}

// Collected is what a "memwriter" has committed, in source order. Each value is nil or a string.
type Collected struct {
	Schema record.Schema
	Rows   [][]any

	mu     sync.Mutex
	staged map[string][][]any // by attempt
}

// Collect is the writer "memwriter".
func Collect() (engine.Plugin[engine.Writer], *Collected) {
	collected := &Collected{}
	return Fixed[engine.Writer]("memwriter", collected), collected
}

// Target implements engine.Writer.
func (w *Collected) Target() string { return "" }

// Bind implements engine.Writer.
func (w *Collected) Bind(_ context.Context, offer engine.Offer) (*engine.Binding, error) {
	w.Schema = offer.Schema
	binding := &engine.Binding{}
	for _, field := range offer.Schema {
		binding.Columns = append(binding.Columns, engine.Output{Name: field.Name, Type: record.Type{Kind: record.String}})
	}
	return binding, nil
}

// Begin implements engine.Writer.
func (w *Collected) Begin(context.Context, engine.Run) (json.RawMessage, error) {
	w.staged = map[string][][]any{}
	return nil, nil
}

// Open implements engine.Writer.
func (w *Collected) Open(_ context.Context, _ json.RawMessage, attempt engine.Attempt) (engine.Sink, error) {
	return &rowSink{writer: w, id: strconv.Quote(attempt.ID)}, nil
}

// Commit implements engine.Writer.
func (w *Collected) Commit(_ context.Context, _ json.RawMessage, receipts []engine.Receipt) (engine.Outcome, error) {
	w.Rows = nil
	for _, receipt := range receipts {
		w.Rows = append(w.Rows, w.staged[string(receipt.Detail)]...)
	}
	return engine.Outcome{}, nil
}

// Abort implements engine.Writer.
func (w *Collected) Abort(context.Context, json.RawMessage) error {
	w.staged = nil
	return nil
}

// Close implements engine.Writer.
func (w *Collected) Close() error { return nil }

type rowSink struct {
	writer *Collected
	id     string
	rows   [][]any
}

func (s *rowSink) Encode(*engine.Chunk) error { return nil }

func (s *rowSink) Write(_ context.Context, c *engine.Chunk) error {
	for row := range c.Len() {
		values := make([]any, len(c.Columns))
		for i, column := range c.Columns {
			if column.Nulls[row] == record.Present {
				values[i] = string(column.Text(row))
			}
		}
		s.rows = append(s.rows, values)
	}
	return nil
}

func (s *rowSink) Finish(context.Context) (engine.Receipt, error) {
	s.writer.mu.Lock()
	defer s.writer.mu.Unlock()
	s.writer.staged[s.id] = slices.Clip(s.rows)
	return engine.Receipt{Records: int64(len(s.rows)), Detail: []byte(s.id)}, nil
}

func (s *rowSink) Abort() {}
