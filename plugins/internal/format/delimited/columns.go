package delimited

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/record"
)

const (
	wrongWidth record.Cause = "wrong-width"
	badQuote   record.Cause = "bad-quote"
)

// shape is where the job's columns stand in the rows of one file.
type shape struct {
	*decoder
	width    int
	model    string // what the width comes from
	fields   []int  // by column
	columns  []engine.Input
	declared []record.Type // by column: the type that the job gave it, if any

	headed       bool
	headerFields []string
}

// place is a row in a table.
type place struct {
	start uint32 // in Raw
	first uint32 // its first field
	width uint32 // 0 once the row is rejected
}

// listRows adds an Origin for each row of the table that is a record.
func (s *shape) listRows(b *record.Batch, st *state) {
	t, text := &st.table, b.Raw
	keepBlank := s.width == 1
	if skip := s.settings.CSV.SkipEmptyRecords; skip != nil && s.dialect == CSV {
		keepBlank = !*skip
	}
	skipEmpty := s.settings.SkipEmptyRows
	st.rows, st.faulty = slices.Grow(st.rows[:0], len(t.rows)), st.faulty[:0]
	b.Origins = slices.Grow(b.Origins, len(t.rows))
	faults, start, first := t.faults, uint32(0), uint32(0)
	for _, next := range t.rows {
		end, width := t.ends[next-1]&^codedBit, next-first
		line := text[start:end]
		empty := len(line) == int(width-1)*len(s.delimiter)
		passed := width == 1 && !keepBlank && isSpaces(line) || s.isComment(line) || skipEmpty && empty
		if !passed {
			if empty && width > 1 && s.dialect == CSV {
				s.warnOfEmptyRow(b.Source)
			}
			for ; len(faults) > 0 && faults[0] < next; faults = faults[1:] {
				st.faulty = append(st.faulty, len(st.rows))
			}
			st.rows = append(st.rows, place{start, first, width})
			b.Origins = append(b.Origins, record.Origin{Record: record.Span{Start: start, End: end}})
		}
		if start, first = end+1, next; len(s.ending) > 1 || int(end) == len(text) || text[end] == '\r' {
			start = end + uint32(s.ending.At(text[end:]))
		}
	}
}

func isSpaces(line []byte) bool { return len(bytes.Trim(line, " \t")) == 0 }

// warnOfEmptyRow speaks once, as nothing tells a spreadsheet's empty row from a record of nulls.
func (d *decoder) warnOfEmptyRow(url string) {
	d.emptyRow.Do(func() {
		d.log.Warn("a row of nothing but delimiters is read as a record; set skipEmptyRows to pass over such rows", "file", url)
	})
}

// replay splits each record of a batch by itself.
func (s *shape) replay(b *record.Batch, st *state) {
	t := &st.table
	st.rows, st.faulty, t.ends, t.quoted = st.rows[:0], st.faulty[:0], t.ends[:0], s.quote != 0
	s.files.DecodeReplayed(b)
	var one table
	for row, origin := range b.Origins {
		s.split(b.Text(origin.Record), &one)
		if len(one.rows) == 0 {
			one.endRow(0)
		}
		if len(one.faults) > 0 || len(one.rows) > 1 {
			st.faulty = append(st.faulty, row)
		}
		st.rows = append(st.rows, place{origin.Record.Start, uint32(len(t.ends)), one.rows[0]})
		for _, end := range one.ends {
			t.ends = append(t.ends, end+origin.Record.Start)
		}
	}
	s.fill(b, st)
}

// fill rejects the rows that do not fit, and makes the columns.
func (s *shape) fill(b *record.Batch, st *state) {
	for _, row := range st.faulty {
		b.Reject(row, record.Reject{
			Cause:   badQuote,
			Message: "a quoted field does not end at its closing quote: double the quotes inside it, or set escapeChar if a backslash precedes them",
		})
	}
	s.checkWidths(b, st.rows)
	for i, field := range s.fields {
		b.Columns = append(b.Columns, s.column(b, st, uint32(field), s.columns[i].Type.Kind == record.JSON))
	}
	for i, c := range b.Columns {
		c.Borrow(b.Raw)
		if s.columns[i].Type.Kind != record.String {
			b.Columns[i] = s.unpack(b, c, s.columns[i].Type, s.declared[i])
		}
	}
}

func (s *shape) checkWidths(b *record.Batch, rows []place) {
	needed, ragged := 0, s.settings.AllowRaggedRows
	for _, field := range s.fields {
		needed = max(needed, field+1)
	}
	for row := range rows {
		switch width := int(rows[row].width); {
		case width != s.width && !ragged:
			b.Reject(row, record.Reject{Cause: wrongWidth, Message: fmt.Sprintf(
				"the row has %s, but %s has %d: look for a stray or missing delimiter, or set allowRaggedRows", fields(width), s.model, s.width)})
		case width < needed:
			b.Reject(row, record.Reject{Cause: wrongWidth, Message: fmt.Sprintf("the row has %s, but the job's columns need %d", fields(width), needed)})
		}
		if b.Dropped(row) {
			rows[row].width = 0
		}
	}
}

func fields(n int) string {
	if n == 1 {
		return "1 field"
	}
	return fmt.Sprintf("%d fields", n)
}

// column gathers one field of every row. Its spans point into Raw. A nested field keeps its
// escapes until it is taken apart.
func (s *shape) column(b *record.Batch, st *state, field uint32, nested bool) *record.Column {
	c := b.NewColumn(stringType, len(st.rows))
	nullLength := ^uint32(0)
	if s.hasNull {
		nullLength = uint32(len(s.null))
	}
	coded := st.findField(c, field, uint32(len(s.delimiter)), nullLength)
	if len(s.null) > 0 {
		for row, presence := range c.Nulls {
			if presence != record.Present && st.rows[row].width > 0 && !s.isNull(b.Text(c.Spans[row])) {
				c.Nulls[row] = record.Present
			}
		}
	}
	if coded || st.table.quoted {
		s.unwrap(b, c, st.table.quoted, nested)
	}
	return c
}

// findField gives c the field's text as it stands, and makes null what is as long as a null. It
// reports whether any End has codedBit.
func (st *state) findField(c *record.Column, field, gap, nullLength uint32) (coded bool) {
	ends, spans, nulls := st.table.ends, c.Spans[:len(st.rows)], c.Nulls[:len(st.rows)]
	var allEnds uint32
	for row, place := range st.rows {
		if place.width == 0 {
			spans[row], nulls[row] = record.Span{}, record.Null
			continue
		}
		start, end := place.start, ends[place.first+field]
		if field > 0 {
			start = ends[place.first+field-1]&^codedBit + gap
		}
		presence := record.Present
		if end-start == nullLength {
			presence = record.Null
		}
		spans[row], nulls[row], allEnds = record.Span{Start: start, End: end}, presence, allEnds|end
	}
	return allEnds >= codedBit
}

// unwrap takes the quotes and escapes off a column's values.
func (s *shape) unwrap(b *record.Batch, c *record.Column, quoted, nested bool) {
	for row, span := range c.Spans {
		coded := span.End >= codedBit
		span.End &^= codedBit
		var null bool
		switch {
		case coded && !nested:
			b.Raw, span, null = s.decode(b.Raw, span)
		case quoted && span.Start < span.End && b.Raw[span.Start] == s.quote:
			span.Start, span.End = span.Start+1, span.End-1
		case coded:
			null = s.isNull(b.Text(span))
		default:
			continue
		}
		if c.Spans[row], c.Nulls[row] = span, record.Present; null {
			c.Nulls[row] = record.Null
		}
	}
}
