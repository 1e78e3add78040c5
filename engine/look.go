package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/engine/report"
)

// sampleBytes is the size of the chunks that are read only to be looked at.
const sampleBytes = 256 << 10

// Bound is an entry that has been planned and bound, and has changed nothing.
type Bound struct{ entry *entry }

// Look plans and binds each entry of a job, and calls see with it. Nothing is written.
func (r Registry) Look(ctx context.Context, j *job.Job, opts Options, see func(Bound) error) error {
	entries, err := r.entries([]*job.Job{j}, opts)
	if err != nil {
		return err
	}
	var failures []error
	for _, e := range entries {
		err := guarded(func() error {
			if err := e.makePlan(ctx, true); err != nil {
				return err
			}
			if err := e.bind(ctx, Offer{}); err != nil {
				return err
			}
			return see(Bound{e})
		})
		e.release(ctx, e.plan)
		e.close()
		if err != nil && len(entries) > 1 {
			err = fmt.Errorf("%s: %w", e.name, err)
		}
		failures = append(failures, redact(j, err))
	}
	return errors.Join(failures...)
}

// Name names the entry.
func (b Bound) Name() string { return b.entry.name }

// Plan returns the reader's plan.
func (b Bound) Plan() *Plan { return b.entry.plan }

// Writer returns the bound writer, which must not be made to write.
func (b Bound) Writer() Writer { return b.entry.writer }

// Channels returns how many workers a run would have.
func (b Bound) Channels() int { return b.entry.env.Channels }

// Columns returns the columns as the writer would be given them.
func (b Bound) Columns() record.Schema {
	schema := slices.Clone(b.entry.pipeline.schema)
	for i, out := range b.entry.binding.Columns {
		schema[i] = record.Field{Name: cmp.Or(out.Name, schema[i].Name), Type: out.Type}
	}
	return schema
}

// Effects returns what a run would do to the target, or the error that it would start with.
func (b Bound) Effects(ctx context.Context) ([]string, error) { return b.entry.inspect(ctx) }

func (e *entry) inspect(ctx context.Context) ([]string, error) {
	if writer, ok := e.writer.(Inspector); ok {
		return writer.Inspect(ctx)
	}
	return nil, nil
}

// Preview is the start of what a run would write.
type Preview struct {
	Rows     [][]*string // as text; nil is null
	Rejects  []PreviewReject
	Filtered int
}

// PreviewReject is a record that would be dirty.
type PreviewReject struct {
	report.DirtyRecord
	Stage, Column, Cause string
}

// previewReach bounds the records that a preview reads in search of rows that pass the filters.
const previewReach = 100_000

// Preview takes the first records through the reader, the transformers and the conversions, until
// it has count rows or as many rejects.
func (b Bound) Preview(ctx context.Context, count int) (*Preview, error) {
	e, preview := b.entry, &Preview{}
	if e.plan.Tree != nil {
		return nil, errNoRows
	}
	var printers []record.Printer
	for _, out := range e.binding.Columns {
		printer, err := record.NewPrinter(out.Type, out.Options, e.env.Defaults)
		if err != nil {
			return nil, err
		}
		printers = append(printers, printer)
	}
	c, read := &Chunk{}, 0
	return preview, e.readChunks(ctx, c, func(linesBefore int64) (bool, error) {
		ends, err := e.pipeline.apply(&c.Batch, func(stage) {})
		if err != nil {
			return false, err
		}
		shown := min(c.Len(), count-len(preview.Rows))
		for row := range shown {
			preview.Rows = append(preview.Rows, printRow(printers, c.Columns, row))
		}
		var rejects []PreviewReject
		for i, reject := range c.Rejects {
			if shown < c.Len() && reject.Origin > c.OriginIndex(shown) {
				continue
			}
			_, held := holdOrigin(nil, &c.Batch, reject.Origin)
			held.Line = lineIn(held.Line, linesBefore)
			rejects = append(rejects, PreviewReject{e.pipeline.example(held, reject, ends.of(i)), string(ends.of(i)), reject.Column, string(reject.Cause)})
		}
		slices.SortStableFunc(rejects, func(a, b PreviewReject) int { return cmp.Compare(a.Line, b.Line) })
		preview.Rejects = append(preview.Rejects, rejects[:min(len(rejects), count-len(preview.Rejects))]...)
		preview.Filtered += c.Filtered()
		read += len(c.Origins)
		return len(preview.Rows) < count && len(preview.Rejects) < count && read < previewReach, nil
	})
}

func printRow(printers []record.Printer, columns []*record.Column, row int) []*string {
	values := make([]*string, len(columns))
	for i, column := range columns {
		if column.Nulls[row] == record.Present {
			values[i] = new(string(printers[i](nil, column, row)))
		}
	}
	return values
}

// readChunks decodes the input into c from its start, and calls see with each chunk that has
// records for as long as it asks for more.
func (e *entry) readChunks(ctx context.Context, c *Chunk, see func(linesBefore int64) (more bool, err error)) error {
	var lines int64
	for _, task := range e.plan.Tasks {
		source, err := e.reader.Open(ctx, e.plan, task)
		if err != nil {
			return err
		}
		if !task.Continues {
			lines = 0
		}
		linesBefore, more := lines, true
		for more && err == nil {
			c.reset(sampleBytes)
			if err = source.Next(ctx, c); err == nil {
				err = source.Decode(c)
			}
			lines += c.Lines
			if err == nil && c.Len() > 0 {
				more, err = see(linesBefore)
			}
		}
		_ = source.Close() // nothing was written, and a source left halfway may say so
		if err != io.EOF { //nolint:errorlint // a wrapped EOF is a broken input, not its end
			return err
		}
	}
	c.reset(0)
	return nil
}

// Sample reads one task of the plan, and calls see with each batch as the reader delivers it, for
// as long as see asks for more. The batch is reused.
func (b Bound) Sample(ctx context.Context, task Task, see func(*record.Batch) (more bool)) error {
	one, plan, c := *b.entry, *b.entry.plan, &Chunk{}
	one.plan, plan.Tasks = &plan, []Task{task}
	return one.readChunks(ctx, c, func(int64) (bool, error) { return see(&c.Batch), nil })
}
