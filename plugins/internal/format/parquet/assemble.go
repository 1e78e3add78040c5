package parquet

import (
	"errors"
	"fmt"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/record"
)

// Decode makes the job's columns of the leaves that Next has cut.
func (s *source) Decode(c *engine.Chunk) error {
	raw := engine.State[rawBatch](&c.ReaderState)
	c.Origins = resized(c.Origins, raw.rows)
	for i := range c.Origins {
		row := raw.firstRow + int64(i)
		c.Origins[i] = record.Origin{Offset: row, Line: row + 1}
	}
	for i := range s.columns {
		column, err := s.decodeColumn(&c.Batch, &s.columns[i], raw)
		if err != nil {
			return fmt.Errorf("%s, near row %d: column %q: %w", s.url, raw.firstRow+1, s.columns[i].Name, err)
		}
		c.Columns = append(c.Columns, column)
	}
	return nil
}

func (s *source) decodeColumn(b *record.Batch, column *inputColumn, raw *rawBatch) (out *record.Column, err error) {
	defer recovered(&err)
	node := column.node
	if node == nil {
		out = b.NewColumn(column.Type, raw.rows)
		for row := range out.Nulls {
			out.Nulls[row] = record.Null
		}
		return out, nil
	}
	leaves := raw.leaves[column.first : column.first+len(node.leaves)]
	for i, leaf := range node.leaves {
		leaves[i].convert(b, leaf, &s.calendar)
	}
	if node.kind.IsNested() {
		a := assembler{batch: b, name: column.Name, leaves: leaves, base: node.leaves[0].index}
		if out, err = a.column(node, raw.rows); err != nil {
			return nil, err
		}
	} else {
		out = leaves[0].spread(b, column.Name, node.def)
	}
	if column.widen != nil {
		out = column.widen.Convert(b, out)
	}
	return out, nil
}

// spread moves a flat leaf's values to their rows, and rejects the rows of those with flaws.
func (d *leafData) spread(b *record.Batch, name string, def uint8) *record.Column {
	c := d.column
	if d.present < len(d.defs) {
		c.Resize(len(d.defs))
		nulls := c.Nulls[:len(d.defs)]
		for row, level := range d.defs {
			nulls[row] = record.Presence((uint(level) - uint(def)) >> 8 & 1)
		}
		switch kind := c.Type.Kind; {
		case kind.InSpans():
			spreadValues(c.Spans, nulls, d.present)
		case kind == record.Float32 || kind == record.Float64:
			spreadValues(c.Floats, nulls, d.present)
		case kind == record.Decimal:
			spreadValues(c.Decimals, nulls, d.present)
		case kind == record.Timestamp || kind == record.Instant:
			spreadValues(c.Nanos, nulls, d.present)
			fallthrough
		default:
			spreadValues(c.Ints, nulls, d.present)
		}
	}
	for row, value := 0, 0; len(d.flaws) > 0; row++ {
		if c.Nulls[row] != record.Present {
			continue
		}
		if d.rejectFlawed(b, name, row, value) {
			c.Nulls[row] = record.Null
		}
		value++
	}
	return c
}

// spreadValues works from the end, so that it can do so in place. A null row gets a neighbour's value.
func spreadValues[T any](values []T, nulls []record.Presence, present int) {
	for row := len(nulls) - 1; present > 0 && row >= present; row-- {
		values[row] = values[present-1]
		present -= 1 - int(nulls[row])
	}
}

// rejectFlawed rejects the row if the leaf's next flaw is in this value.
func (d *leafData) rejectFlawed(b *record.Batch, name string, row, value int) bool {
	if len(d.flaws) == 0 || d.flaws[0].index != value {
		return false
	}
	b.Reject(row, d.flaws[0].reject(name))
	d.flaws = d.flaws[1:]
	return true
}

var errLevels = errors.New("the file is damaged: the parts of a nested column do not agree")

// assembler writes the leaves of a nested column as JSON text.
type assembler struct {
	batch  *record.Batch
	name   string
	leaves []leafData
	base   int // the index in the file of leaves[0]
	row    int
	out    []byte
}

func (a *assembler) column(n *inputNode, rows int) (*record.Column, error) {
	c := a.batch.NewColumn(settled(n.recordType()), rows)
	a.out = c.Data
	for a.row = range rows {
		start := len(a.out)
		for i := range a.leaves {
			if d := &a.leaves[i]; len(d.reps) > 0 && d.reps[d.entry] != 0 {
				return nil, errLevels
			}
		}
		a.write(n)
		if a.out[start] == 'n' || a.batch.Dropped(a.row) {
			c.Nulls[a.row] = record.Null
		}
		c.Spans[a.row] = record.Span{Start: uint32(start), End: uint32(len(a.out))}
	}
	c.Data = a.out
	for i := range a.leaves {
		if d := &a.leaves[i]; d.entry != len(d.defs) || d.value != d.present {
			return nil, errLevels
		}
	}
	return c, nil
}

// skip passes the one entry that each leaf has for a null or empty node.
func (a *assembler) skip(n *inputNode) {
	for _, leaf := range n.leaves {
		a.leaves[leaf.index-a.base].entry++
	}
}

func (a *assembler) write(n *inputNode) {
	first := &a.leaves[n.leaves[0].index-a.base]
	switch def := first.defs[first.entry]; {
	case def < n.def:
		a.skip(n)
		a.out = append(a.out, "null"...)
	case n.kind == record.Struct:
		separator := byte('{')
		for _, child := range n.children {
			a.out = append(append(a.out, separator), child.label...)
			a.write(child)
			separator = ','
		}
		a.out = append(a.out, '}')
	case n.kind.IsNested():
		brackets := "[]"
		if n.kind == record.Map {
			brackets = "{}"
		}
		a.out = append(a.out, brackets[0])
		if def == n.def {
			a.skip(n)
		} else {
			a.writeItems(n, first)
		}
		a.out = append(a.out, brackets[1])
	default:
		if n.kind == record.Unknown || first.rejectFlawed(a.batch, a.name, a.row, first.value) {
			a.out = append(a.out, "null"...)
		} else {
			a.out = record.AppendJSON(a.out, first.column, first.value)
		}
		first.entry, first.value = first.entry+1, first.value+1
	}
}

func (a *assembler) writeItems(n *inputNode, first *leafData) {
	for {
		if n.kind == record.Map {
			a.writeKey(n.children[0])
		}
		a.write(n.children[len(n.children)-1])
		if first.entry == len(first.reps) || first.reps[first.entry] != n.rep {
			return
		}
		a.out = append(a.out, ',')
	}
}

// writeKey writes a map's key as a JSON string, whatever its type.
func (a *assembler) writeKey(n *inputNode) {
	start := len(a.out)
	a.write(n)
	if a.out[start] == 'n' {
		a.batch.Reject(a.row, record.Reject{Column: a.name, Cause: record.WrongShape, Message: "a map has a null key"})
	}
	if end := len(a.out); a.out[start] != '"' {
		a.out = record.AppendQuoted(a.out, a.out[start:end:end])
		a.out = append(a.out[:start], a.out[end:]...)
	}
	a.out = append(a.out, ':')
}
