package hdfswriter

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/plugins/internal/format"
	"github.com/sluice/sluice/plugins/internal/publish"
)

// plainSink writes a task's records straight to a file.
type plainSink struct{ *output }

func (s plainSink) Encode(c *engine.Chunk) error {
	s.nullEmpties(&c.Batch)
	return s.encoder.Encode(&c.Batch, &c.WriterState)
}

func (s plainSink) Write(_ context.Context, c *engine.Chunk) error {
	return s.add(&c.Batch, &c.WriterState)
}

// nullEmpties applies emptyAsNull.
func (w *writer) nullEmpties(b *record.Batch) {
	if !w.settings.EmptyAsNull {
		return
	}
	for i, in := range b.Columns {
		if in.Type.Kind != record.String {
			continue
		}
		out := b.NewColumn(in.Type, in.Len())
		out.Borrow(in.Data)
		copy(out.Spans, in.Spans)
		copy(out.Nulls, in.Nulls)
		for row, span := range in.Spans {
			if span.Start == span.End && in.Nulls[row] == record.Present {
				out.Nulls[row] = record.Null
			}
		}
		b.Columns[i] = out
	}
}

// output is the files of one attempt, of which at most one is open. None is made without a record.
type output struct {
	*writer
	ctx       context.Context
	state     publish.State
	prefix    string
	partition string

	file    *publish.Staging
	format  format.File
	closed  []staged
	records int64

	// For maxFileSize.
	bytesPerRow float64
	piece       record.Batch
	pieceState  any
}

// add appends an encoded batch. One that might take the file past maxFileSize is encoded anew,
// in pieces that shrink as the file fills.
func (o *output) add(b *record.Batch, state *any) error {
	rows := b.Len() - droppedRows(b)
	if rows == 0 {
		return nil
	}
	if o.settings.MaxFileSize == 0 || rows <= o.rowsThatFit() {
		return o.append(b, state)
	}
	for left := liveRows(nil, b); len(left) > 0; {
		if o.file != nil && float64(o.room()) < o.bytesPerRow {
			if err := o.closeFile(); err != nil {
				return err
			}
		}
		n := min(max(o.rowsThatFit(), 1), len(left))
		o.piece.Reset()
		gather(&o.piece, b.Columns, left[:n])
		if err := o.encodeChecked(&o.piece, &o.pieceState); err != nil {
			return err
		}
		if err := o.append(&o.piece, &o.pieceState); err != nil {
			return err
		}
		left = left[n:]
	}
	return nil
}

func (o *output) room() int64 {
	if o.file == nil {
		return int64(o.settings.MaxFileSize)
	}
	return int64(o.settings.MaxFileSize) - o.format.Size()
}

// rowsThatFit takes half the room, as the rows to come may be larger than the last.
func (o *output) rowsThatFit() int {
	if o.bytesPerRow == 0 {
		return 0
	}
	return int(float64(o.room()) / o.bytesPerRow / 2)
}

// encodeChecked encodes rows that the encoder has already accepted once.
func (o *output) encodeChecked(b *record.Batch, state *any) error {
	if err := o.encoder.Encode(b, state); err != nil || len(b.Rejects) == 0 {
		return err
	}
	return errors.New("a record that had passed its check could not be written: " + b.Rejects[0].Message)
}

func (o *output) append(b *record.Batch, state *any) error {
	if o.file == nil {
		file, err := o.target.Stage(o.ctx, o.state, o.prefix+strconv.Itoa(len(o.closed)))
		if err != nil {
			return err
		}
		o.file = file
		if o.format, err = o.encoder.NewFile(o.file); err != nil {
			return err
		}
	}
	before := o.format.Size()
	records, err := o.format.Append(b, state)
	if o.records += records; records > 0 {
		o.bytesPerRow = float64(max(o.format.Size()-before, 1)) / float64(records)
	}
	return err
}

func (o *output) closeFile() error {
	if o.file == nil {
		return nil
	}
	if err := o.format.Close(); err != nil {
		return err
	}
	if err := o.file.Close(); err != nil {
		return err
	}
	o.closed = append(o.closed, staged{Name: o.file.Name, Partition: o.partition, Size: o.file.Size})
	o.file, o.format = nil, nil
	return nil
}

func (o *output) Finish(context.Context) (receipt engine.Receipt, err error) {
	if err := o.closeFile(); err != nil {
		return receipt, err
	}
	return newReceipt(o.records, o.closed)
}

// Abort leaves the closed files to go with the staging directory: no receipt names them.
func (o *output) Abort() {
	if o.file != nil {
		o.file.Abort()
	}
}

func droppedRows(b *record.Batch) (n int) {
	if len(b.Rejects) == 0 {
		return 0
	}
	for row := range b.Len() {
		if b.Dropped(row) {
			n++
		}
	}
	return n
}

func liveRows(rows []int32, b *record.Batch) []int32 {
	for row := range b.Len() {
		if !b.Dropped(row) {
			rows = append(rows, int32(row))
		}
	}
	return rows
}

// gather adds copies of some rows of the columns to a batch, which may be new.
func gather(b *record.Batch, from []*record.Column, rows []int32) {
	for i, c := range from {
		if i == len(b.Columns) {
			b.Columns = append(b.Columns, b.NewColumn(c.Type, 0))
		}
		b.Columns[i].Append(c, rows)
	}
	b.Origins = slices.Grow(b.Origins, len(rows))[:len(b.Origins)+len(rows)]
}
