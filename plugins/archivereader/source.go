package archivereader

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/plugins/internal/archival"
	"github.com/sluice/sluice/plugins/internal/search/export"
)

func (r *reader) Open(ctx context.Context, plan *engine.Plan, task engine.Task) (engine.Source, error) {
	cursor, decoder, err := r.Read(ctx, plan, task)
	if err != nil {
		return nil, err
	}
	return &source{reader: r, ctx: ctx, decoder: decoder, cursor: cursor}, nil
}

// source sorts each page of pointers by place and deals it out to chunks, which fetch side by side.
type source struct {
	reader  *reader
	ctx     context.Context
	decoder decoder
	cursor  *export.Cursor
	pending []archival.Record
}

type chunkState struct{ records []archival.Record }

func (s *source) Next(_ context.Context, c *engine.Chunk) error {
	if len(s.pending) == 0 {
		page, err := s.cursor.Next(nil, c.MaxBytes)
		if err != nil {
			return err
		}
		if s.pending, err = s.reader.FollowPage(page); err != nil {
			return err
		}
		slices.SortFunc(s.pending, archival.ByPlace)
	}
	state, taken := engine.State[chunkState](&c.ReaderState), archival.Batch(s.pending, cmp.Or(c.MaxBytes, archival.BatchBytes))
	state.records, s.pending = append(state.records[:0], taken...), s.pending[len(taken):]
	for i := range taken {
		c.Bytes += min(max(taken[i].Length, 0), archival.LargestRecord)
	}
	return nil
}

func (s *source) Decode(c *engine.Chunk) error {
	records := engine.State[chunkState](&c.ReaderState).records
	defer clear(records)
	if err := s.reader.Fetch(s.ctx, records); err != nil {
		return err
	}
	c.Source = s.reader.Client.URL(s.reader.Index)
	for row := range records {
		start := len(c.Raw)
		c.Raw = append(c.Raw, records[row].ID...)
		c.Origins = append(c.Origins, record.Origin{ID: record.Span{Start: uint32(start), End: uint32(len(c.Raw))}})
		s.reader.admit(&c.Batch, row, &records[row])
	}
	s.decoder.decode(&c.Batch)
	return nil
}

func (s *source) Close() error { return s.cursor.Close() }

// admit makes a fetched document a row's record. Bytes that failed their check go nowhere, not even
// to the dirty file, from which a replay would take them for good.
func (r *reader) admit(b *record.Batch, row int, found *archival.Record) {
	if found.Cause != "" {
		b.Reject(row, record.Reject{Cause: found.Cause, Message: fmt.Sprintf("%.1000s, offset %d: %s", found.Path, found.Offset, found.Problem)})
		return
	}
	start := len(b.Raw)
	b.Raw = append(b.Raw, found.JSON...)
	b.Origins[row].Record = record.Span{Start: uint32(start), End: uint32(len(b.Raw))}
}

// Replay fetches anew the records that could not be read.
func (r *reader) Replay(ctx context.Context, plan *engine.Plan, c *engine.Chunk) error {
	decoder, err := r.Decoder(plan)
	if err != nil {
		return err
	}
	for row, origin := range c.Origins {
		if origin.Record.End > origin.Record.Start || origin.ID.End == origin.ID.Start {
			continue
		}
		found, err := r.Lookup(ctx, []string{string(c.Text(origin.ID))})
		if err != nil {
			return err
		}
		records := []archival.Record{*cmp.Or(found[0], &archival.Record{Cause: archival.BadPointer, Problem: "the index no longer has the id"})}
		if err := r.Fetch(ctx, records); err != nil {
			return err
		}
		r.admit(&c.Batch, row, &records[0])
	}
	decoder.decode(&c.Batch)
	return nil
}

// decoder turns fetched documents into a plan's columns.
type decoder struct {
	fill func(*record.Batch)
	ids  []int // the columns that are the id
}

func (d decoder) decode(b *record.Batch) {
	d.fill(b)
	ids := b.NewColumn(stringType, b.Len())
	ids.Borrow(b.Raw)
	for row, origin := range b.Origins {
		ids.Spans[row] = origin.ID
	}
	for _, at := range d.ids {
		if at == len(b.Columns) {
			b.Columns = append(b.Columns, nil)
		}
		b.Columns[at] = ids
	}
}
