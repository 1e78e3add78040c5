package transform

import (
	"slices"
	"sync"

	"github.com/sluice/sluice/engine/record"
)

// program is one expression bound to the columns that it reads.
type program struct {
	schema   record.Schema
	defaults record.Defaults
	label    string // starts the message of a dirty record
	column   string // that a dirty record names
	reads    []int  // by input slot: the column
	prepare  []*record.Converter
	root     term
	frames   sync.Pool
}

// input returns the term for a column, whose values it converts to kind.
func (p *program) input(index int, kind record.Kind) (term, error) {
	field, slot := p.schema[index], slices.Index(p.reads, index)
	if slot < 0 {
		to := field.Type
		if from := to.Kind; termKind(from) != kind || from == record.Float32 || from > record.String {
			to = typeOf(kind)
		}
		converter, err := record.NewConverter(field.Name, field.Type, to, record.Options{}, p.defaults)
		if err != nil {
			return term{}, err
		}
		slot, p.reads, p.prepare = len(p.reads), append(p.reads, index), append(p.prepare, converter)
	}
	return term{kind: kind, eval: func(f *frame, v *value) { f.load(v, f.columns[slot], f.row) }}, nil
}

// run evaluates each row that is not dropped, and hands use its value. A row that fails is
// rejected; use is given null for that and for any other dropped row.
func (p *program) run(b *record.Batch, use func(row int, v *value)) {
	f, ok := p.frames.Get().(*frame)
	if !ok {
		f = new(frame)
	}
	defer p.frames.Put(f)
	f.columns = f.columns[:0]
	for slot, index := range p.reads {
		f.columns = append(f.columns, p.prepare[slot].Convert(b, b.Columns[index]))
	}
	v := new(value)
	for row := range b.Len() {
		if v.null = b.Dropped(row); !v.null {
			f.row, f.buffer = row, f.buffer[:0]
			p.root.eval(f, v)
		}
		if f.problem != nil {
			b.Reject(row, record.Reject{Column: p.column, Cause: f.problem.cause, Message: p.label + ": " + f.problem.message})
			f.problem, v.null = nil, true
		}
		use(row, v)
	}
}

// filter drops the rows for which the program is true, or else those for which it is not.
func (p *program) filter(b *record.Batch, dropTrue bool) {
	p.run(b, func(row int, v *value) {
		if v.isTrue() == dropTrue {
			b.Filter(row)
		}
	})
}
