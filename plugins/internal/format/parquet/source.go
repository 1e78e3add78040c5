package parquet

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	pq "github.com/apache/arrow-go/v18/parquet"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/plugins/internal/format"
	"github.com/sluice/sluice/plugins/internal/format/parquet/page"
)

const (
	batchBytes = 1 << 20
	batchRows  = 16 << 10
	// fetchBytes is shared among the columns of a row group. One that fits is read in one pass.
	fetchBytes = 8 << 20
	leastFetch = 32 << 10
)

// cursorSets keeps page buffers from one file to the next. A set stays in its order, or every
// cursor would come to have the buffers of the largest column.
var cursorSets = sync.Pool{New: func() any { return new([]*cursor) }}

// inputColumn is one of the job's columns, as one file has it.
type inputColumn struct {
	engine.Input
	node  *inputNode        // nil if the file has no such column
	first int               // of its cursors
	widen *record.Converter // where other files need a wider type
}

// source reads a run of row groups. Next fetches and decompresses pages and cuts them into
// batches; Decode makes columns of them.
type source struct {
	url         string
	fetcher     fetcher
	budget      pageBudget
	recordLimit int
	calendar    calendar
	columns     []inputColumn
	leaves      []*inputLeaf
	cursors     []*cursor // by leaf
	inFileOrder []*cursor

	group, endGroup int   // the row groups that are not open yet
	row             int64 // in the file
	groupRows       int64 // left in the open row group
	rows, bytes     int64 // left in the part
}

// rawBatch is what Next leaves for Decode.
type rawBatch struct {
	firstRow int64
	rows     int
	leaves   []leafData
}

// Open reads one part.
func (d *decoder) Open(ctx context.Context, layout format.Layout, part format.Part) (engine.Source, error) {
	var paths [][]step
	if err := json.Unmarshal(layout.Detail, &paths); err != nil {
		return nil, fmt.Errorf("the plan's Parquet columns: %w", err)
	}
	guess := int64(footerGuess)
	if part.File.Size <= smallFile {
		guess = smallFile
	}
	f, err := d.footer(ctx, part.File, guess)
	if err != nil {
		return nil, err
	}
	s := &source{
		url:         d.store.URL(part.File.Path),
		fetcher:     fetcher{ctx: ctx, store: d.store, footer: f},
		budget:      pageBudget{limit: max(leastPageBudget, 6*int64(d.env.MaxRecordSize))},
		recordLimit: d.env.MaxRecordSize + 2*batchBytes,
		calendar:    f.calendar(d.env.Defaults.Zone),
		group:       int(part.Start),
		endGroup:    cmp.Or(int(part.End), len(f.meta.RowGroups)),
		bytes:       part.Bytes,
	}
	if s.endGroup > len(f.meta.RowGroups) {
		return nil, fmt.Errorf("%s has changed since the job was planned", s.url)
	}
	for i, group := range f.meta.RowGroups[:s.endGroup] {
		if i < s.group {
			s.row += group.NumRows
		} else {
			s.rows += group.NumRows
		}
	}
	for i, input := range layout.Columns {
		if err := s.addColumn(input, nodeAt(f.columns, paths[i]), d.env.Defaults); err != nil {
			return nil, fmt.Errorf("%s: %w", s.url, err)
		}
	}
	s.cursors = *cursorSets.Get().(*[]*cursor)
	for len(s.cursors) < len(s.leaves) {
		s.cursors = append(s.cursors, new(cursor))
	}
	s.cursors = s.cursors[:len(s.leaves)]
	s.inFileOrder = slices.Clone(s.cursors)
	return s, nil
}

func (s *source) addColumn(input engine.Input, node *inputNode, defaults record.Defaults) (err error) {
	column := inputColumn{Input: input, first: len(s.leaves)}
	if node != nil && node.kind != record.Unknown {
		column.node, s.leaves = node, append(s.leaves, node.leaves...)
		if own := settled(node.recordType()); !own.Equal(input.Type) {
			column.widen, err = record.NewConverter(input.Name, own, input.Type, record.Options{Zone: input.Options.Zone},
				record.Defaults{Zone: defaults.Zone})
		}
	}
	s.columns = append(s.columns, column)
	return err
}

// Next takes whole rows from every leaf, until they come to about batchBytes.
func (s *source) Next(ctx context.Context, c *engine.Chunk) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if s.rows == 0 && s.bytes == 0 {
		return io.EOF
	}
	raw := engine.State[rawBatch](&c.ReaderState)
	raw.firstRow, raw.rows, raw.leaves = s.row, 0, resized(raw.leaves, len(s.cursors))
	for i := range raw.leaves {
		raw.leaves[i].reset()
	}
	c.Source, c.Bytes = s.url, s.bytes
	if s.rows > 0 {
		room := batchBytes
		if c.MaxBytes > 0 {
			room = min(room, c.MaxBytes)
		}
		if err := s.fill(raw, room); err != nil {
			return fmt.Errorf("%s, near row %d: %w", s.url, s.row+int64(raw.rows)+1, err)
		}
		if int64(raw.rows) < s.rows {
			c.Bytes = int64(float64(s.bytes) * float64(raw.rows) / float64(s.rows))
		}
	}
	c.Lines = int64(raw.rows)
	s.row, s.rows, s.bytes = s.row+c.Lines, s.rows-c.Lines, s.bytes-c.Bytes
	return nil
}

func (s *source) fill(raw *rawBatch, room int) (err error) {
	defer recovered(&err)
	for s.groupRows == 0 {
		if err := s.openGroup(); err != nil {
			return err
		}
	}
	for size := 0; s.groupRows > 0 && raw.rows < batchRows && size <= room-room/8; {
		rows, err := s.rowsIn(room - size)
		if err != nil {
			return err
		}
		rows = int(min(int64(rows), int64(batchRows-raw.rows), s.groupRows))
		raw.rows, s.groupRows = raw.rows+rows, s.groupRows-int64(rows)
		size = raw.rows * entryOverhead * (len(s.columns) - min(len(s.columns), len(s.cursors)))
		for i, c := range s.cursors {
			err := c.readRows(&raw.leaves[i], rows, s.recordLimit)
			if err == nil && s.groupRows == 0 && (c.left > 0 || c.unopened > 0) {
				err = errors.New("the file is damaged: the column has more rows than the footer counts")
			}
			if err != nil {
				return c.fault(err)
			}
			size += raw.leaves[i].size
		}
	}
	return nil
}

// rowsIn returns about how many rows fit in room, going by the open pages.
func (s *source) rowsIn(room int) (int, error) {
	rowBytes := entryOverhead * max(1, len(s.columns), len(s.cursors))
	for _, c := range s.inFileOrder {
		if _, err := c.more(); err != nil {
			return 0, c.fault(err)
		}
		rowBytes += c.entryBytes
	}
	entries := max(1, room/rowBytes)
	rows := entries
	for _, c := range s.cursors {
		rows = min(rows, c.rowsIn(entries))
	}
	return rows, nil
}

func (c *cursor) fault(err error) error { return fmt.Errorf("column %q: %w", c.leaf.path, err) }

func (s *source) openGroup() error {
	f, index := s.fetcher.footer, s.group
	group := f.meta.RowGroups[index]
	if s.group, s.groupRows = index+1, group.NumRows; s.groupRows == 0 {
		return nil
	}
	var total int64
	s.budget.used, s.fetcher.largeClaim = 0, 0
	for i, leaf := range s.leaves {
		c, chunk, start := s.cursors[i], group.Columns[leaf.index], f.chunkStart(index, leaf.index)
		meta := chunk.MetaData
		c.chunkState = chunkState{leaf: leaf}
		switch {
		case chunk.GetFilePath() != "":
			return c.fault(errors.New("its data is in another file; read the data files, not their summary"))
		case meta == nil || pq.Type(meta.Type) != leaf.physical || start < int64(len(magic)) ||
			meta.TotalCompressedSize <= 0 || meta.TotalCompressedSize > f.file.Size-start ||
			meta.NumValues < group.NumRows || leaf.maxRep == 0 && meta.NumValues != group.NumRows:
			return c.fault(errors.New("the footer is damaged: it gives an impossible place, type or number of values"))
		}
		c.unopened = meta.NumValues
		// The limit is past the end because early writers left the dictionary's header out of the size.
		c.pageReader = pageReader{
			fetcher: &s.fetcher, budget: &s.budget, codec: page.Codec(meta.Codec), window: c.window, body: c.body,
			next: start, end: start + meta.TotalCompressedSize, limit: f.file.Size,
		}
		total += meta.TotalCompressedSize
	}
	for _, c := range s.cursors {
		c.share = max(leastFetch, int(float64(c.end-c.next)*min(1, fetchBytes/float64(total))))
	}
	slices.SortFunc(s.inFileOrder, func(a, b *cursor) int { return cmp.Compare(a.next, b.next) })
	return nil
}

// Close gives the page buffers to the next file.
func (s *source) Close() error {
	for _, c := range s.cursors {
		c.chunkState, c.pageReader = chunkState{}, pageReader{window: c.window, body: c.body}
		if cap(c.window)+cap(c.body) > 2*fetchBytes {
			*c = cursor{}
		}
	}
	cursorSets.Put(new(s.cursors))
	s.cursors = nil
	return s.fetcher.close()
}
