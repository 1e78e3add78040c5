package archival

import (
	"fmt"
	"math"
	"slices"

	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/engine/record/jsonscan"
	"github.com/sluice/sluice/plugins/internal/document"
)

// NotIndexable is the cause for a value that the index would refuse.
const NotIndexable record.Cause = "not-indexable"

var jsonType = record.Type{Kind: record.JSON}

// Picker takes typed values from documents. Storing and indexing go through the same one, so a
// record that was let in can be indexed. It is safe for concurrent use.
type Picker struct {
	fields     []field
	converters []*record.Converter
	labels     [][]byte
	extractor  *document.Extractor
}

// Picked is what a Picker found in a batch. Its memory is reused.
type Picked struct {
	found  []*record.Column
	values []values
}

// values holds one field's values, with a row of their own for each item of an array.
type values struct {
	batch  record.Batch
	column *record.Column
	starts []int // by document, and then the end
	owners []int // by value: its document
}

// Picker returns one for the settled fields, and then the time and the id as asked.
func (s *Schema) Picker(time, id bool) (*Picker, error) { return s.picker(s.fields, time, id) }

func (s *Schema) picker(indexed []field, time, id bool) (*Picker, error) {
	p := &Picker{fields: slices.Clone(indexed)}
	for _, f := range indexed {
		p.labels = append(p.labels, append(record.AppendQuoted([]byte{','}, []byte(f.label)), ':'))
	}
	if time {
		p.fields = append(p.fields, s.time)
	}
	if id {
		p.fields = append(p.fields, s.id)
	}
	var paths []document.Path
	for _, f := range p.fields {
		converter, err := record.NewConverter(f.Name, jsonType, record.Type{Kind: fieldKinds[f.mappingType]}, record.Options{Format: f.Format}, s.archive.Env.Defaults)
		if err != nil {
			return nil, s.params.Fault(f.key, "%v", err)
		}
		paths, p.converters = append(paths, f.path), append(p.converters, converter)
	}
	p.extractor = document.NewExtractor(paths, document.Options{Flatten: true})
	return p, nil
}

// Pick reads each Origin.Record of b, and rejects the rows with a value that does not fit its field.
func (p *Picker) Pick(b *record.Batch, into *Picked) {
	into.found = into.found[:0]
	for range p.fields {
		into.found = append(into.found, b.NewColumn(jsonType, 0))
	}
	if len(into.values) != len(p.fields) {
		into.values = make([]values, len(p.fields))
	}
	p.extractor.Extract(b, into.found)
	for i := range p.fields {
		v := &into.values[i]
		items := v.spread(into.found[i])
		p.fields[i].checkItems(&v.batch, items)
		v.column = p.converters[i].Convert(&v.batch, items)
		p.fields[i].checkValues(&v.batch, v.column)
		for _, reject := range v.batch.Rejects {
			b.Reject(v.owners[reject.Origin], reject)
		}
	}
}

// spread gives each value a row. As in an index, nulls are no values and nested arrays are flat.
func (v *values) spread(found *record.Column) *record.Column {
	v.batch.Reset()
	v.starts, v.owners = v.starts[:0], v.owners[:0]
	items := v.batch.NewColumn(jsonType, 0)
	items.Borrow(found.Data)
	var add func(row, start, end int)
	add = func(row, start, end int) {
		switch found.Data[start] {
		case 'n':
		case '[':
			for array := jsonscan.Array(found.Data[:end], start); array.Next(); {
				from, to := array.Value()
				add(row, from, to)
			}
		default:
			items.Spans = append(items.Spans, record.Span{Start: uint32(start), End: uint32(end)})
			v.owners, v.batch.Origins = append(v.owners, row), append(v.batch.Origins, record.Origin{})
		}
	}
	for row, presence := range found.Nulls {
		if v.starts = append(v.starts, len(v.owners)); presence == record.Present {
			add(row, int(found.Spans[row].Start), int(found.Spans[row].End))
		}
	}
	v.starts = append(v.starts, len(v.owners))
	items.Resize(len(v.owners))
	return items
}

func (f *field) checkItems(b *record.Batch, items *record.Column) {
	for row := range items.Len() {
		if items.Text(row)[0] == '{' {
			b.Reject(row, record.Reject{Column: f.Name, Cause: NotIndexable, Message: "the value is an object; name a field inside it, as in " + f.Name + ".name"})
		}
	}
}

func (f *field) checkValues(b *record.Batch, c *record.Column) {
	kind := c.Type.Kind
	for row, presence := range c.Nulls {
		switch {
		case presence != record.Present:
		case kind == record.String && f.longest > 0 && len(c.Text(row)) > f.longest:
			b.Reject(row, record.Reject{Column: f.Name, Cause: NotIndexable, Message: fmt.Sprintf("the index takes a keyword of at most %d bytes; make the field text", f.longest)})
		case (kind == record.Float32 || kind == record.Float64) && (math.IsNaN(c.Floats[row]) || math.IsInf(c.Floats[row], 0)):
			b.Reject(row, record.Reject{Column: f.Name, Cause: NotIndexable, Message: "the index takes only finite numbers"})
		}
	}
}

// single finds a row's value, if it has one and that is not in an array.
func (p *Picked) single(field, row int) (c *record.Column, at int, ok bool) {
	v := &p.values[field]
	at = v.starts[row]
	return v.column, at, v.starts[row+1] == at+1 && v.column.Nulls[at] == record.Present && p.found[field].Text(row)[0] != '['
}

// Time returns a row's time, in microseconds since the epoch.
func (p *Picker) Time(from *Picked, row int) (micros int64, ok bool) {
	c, at, ok := from.single(len(p.labels), row)
	if !ok {
		return 0, false
	}
	return c.Ints[at]*1e6 + int64(c.Nanos[at]/1e3), true
}

// ID returns a row's id, or nil.
func (p *Picker) ID(from *Picked, row int) []byte {
	if c, at, ok := from.single(len(p.fields)-1, row); ok {
		return c.Text(at)
	}
	return nil
}

// appendFields adds a row's indexed fields to an open JSON object that has a member already.
func (p *Picker) appendFields(dst []byte, from *Picked, row int) []byte {
	for i, label := range p.labels {
		v := &from.values[i]
		if c, at, ok := from.single(i, row); ok {
			dst = record.AppendJSON(append(dst, label...), c, at)
		} else if v.starts[row+1] > v.starts[row] {
			dst = append(append(dst, label...), '[')
			for at := v.starts[row]; at < v.starts[row+1]; at++ {
				dst = append(record.AppendJSON(dst, v.column, at), ',')
			}
			dst[len(dst)-1] = ']'
		}
	}
	return dst
}
