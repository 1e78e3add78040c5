package transform

import (
	"slices"

	"github.com/sluice/sluice/engine/record"
)

// value is the result of a term for one row. The term's kind says which field holds it.
type value struct {
	null   bool
	nanos  int32
	number exact // Bool and the temporal kinds keep in small what a column keeps in Ints
	float  float64
	text   []byte
}

var nilTerm = literal(record.Unknown, value{null: true})

func truth(b bool) value {
	if b {
		return value{number: exact{small: 1}}
	}
	return value{}
}

func (v *value) isTrue() bool { return !v.null && v.number.small != 0 }

// term is a checked expression.
type term struct {
	// kind is Bool, Int64, Float64, Number, String or temporal; Unknown is the literal nil.
	kind     record.Kind
	constant bool
	// eval leaves the result in v, where other fields than the kind's may hold anything.
	eval func(f *frame, v *value)
}

func literal(kind record.Kind, fixed value) term {
	return term{kind, true, func(_ *frame, v *value) { *v = fixed }}
}

// frame is the state of one goroutine that evaluates terms.
type frame struct {
	columns []*record.Column // by input slot
	row     int
	problem *problem
	buffer  []byte   // for the texts made for this row
	stack   []*value // for operands
	depth   int
	scratch record.Batch
}

func (f *frame) fail(v *value, p *problem) {
	if p != nil {
		if v.null = true; f.problem == nil {
			f.problem = p
		}
	}
}

// push evaluates a term into a value of its own, which lasts until pop.
func (f *frame) push(t term) *value {
	if f.depth == len(f.stack) {
		f.stack = append(f.stack, new(value))
	}
	v := f.stack[f.depth]
	f.depth++
	t.eval(f, v)
	return v
}

func (f *frame) pop() { f.depth-- }

// keep takes back the buffer and returns what was appended to it.
func (f *frame) keep(buffer []byte) []byte {
	text := buffer[len(f.buffer):]
	f.buffer = buffer
	return text
}

// unary applies an operation to a term's value in place. Null stays null.
func unary(kind record.Kind, a term, operate func(f *frame, v *value)) term {
	return term{kind, a.constant, func(f *frame, v *value) {
		if a.eval(f, v); !v.null {
			operate(f, v)
		}
	}}
}

// binaryTerm applies an operation that leaves its result in the first operand. Null in either gives null.
func binaryTerm(kind record.Kind, a, b term, operate func(f *frame, v, w *value)) term {
	return term{kind, a.constant && b.constant, func(f *frame, v *value) {
		if a.eval(f, v); v.null {
			return
		}
		w := f.push(b)
		if v.null = w.null; !v.null {
			operate(f, v, w)
		}
		f.pop()
	}}
}

// fold works out a constant term once, so that its faults show before the run.
func fold(t term) (term, error) {
	if !t.constant {
		return t, nil
	}
	var f frame
	v := f.push(t)
	if f.problem != nil {
		return t, f.problem
	}
	v.text = slices.Clone(v.text)
	return literal(t.kind, *v), nil
}

// termKind returns the kind that a column's values have in expressions.
func termKind(k record.Kind) record.Kind {
	switch {
	case k.IsInteger():
		return record.Int64
	case k == record.Float32:
		return record.Float64
	case k == record.Decimal:
		return record.Number
	case k > record.String:
		return record.String
	}
	return k
}

func typeOf(k record.Kind) record.Type {
	if k == record.Unknown {
		return stringType
	}
	// A computed number is loose, so that it may go to the nearest double.
	return record.Type{Kind: k, Loose: k == record.Number}
}

func (f *frame) load(v *value, c *record.Column, row int) {
	if v.null = c.Nulls[row] != record.Present; v.null {
		return
	}
	switch c.Type.Kind {
	case record.String:
		v.text = c.Text(row)
	case record.Float64:
		v.float = c.Floats[row]
	case record.Decimal:
		v.number = exactOfInt128(c.Decimals[row], c.Type.Scale)
	case record.Number:
		var p *problem
		v.number, p = parseExact(c.Text(row))
		f.fail(v, p)
	case record.Timestamp, record.Instant:
		v.number, v.nanos = exact{small: c.Ints[row]}, c.Nanos[row]
	default:
		v.number, v.nanos = exact{small: c.Ints[row]}, 0
	}
}

func store(c *record.Column, row int, v *value) {
	switch kind := c.Type.Kind; {
	case v.null:
		c.Nulls[row] = record.Null
	case kind == record.String:
		c.SetText(row, v.text)
	case kind == record.Float64:
		c.Floats[row] = v.float
	case kind == record.Number:
		start := len(c.Data)
		c.Data = v.number.append(c.Data)
		c.EndText(row, start)
	case kind == record.Timestamp || kind == record.Instant:
		c.Ints[row], c.Nanos[row] = v.number.small, v.nanos
	default:
		c.Ints[row] = v.number.small
	}
}

// cast converts a term as the engine converts columns, one value at a time.
func cast(t term, to record.Kind, opts record.Options, d record.Defaults) (term, error) {
	if t.kind == to || t.kind == record.Unknown || t.kind == record.Int64 && to == record.Number {
		t.kind = to
		return t, nil
	}
	from := typeOf(t.kind)
	converter, err := record.NewConverter("", from, typeOf(to), opts, d)
	if err != nil {
		return t, err
	}
	return fold(unary(to, t, func(f *frame, v *value) {
		if small := v.number.small; t.kind == record.Int64 && to == record.Float64 && absolute(small) <= 1<<53 {
			v.float = float64(small)
			return
		}
		b := &f.scratch
		b.Reset()
		b.Origins = append(b.Origins, record.Origin{})
		in := b.NewColumn(from, 1)
		store(in, 0, v)
		if f.load(v, converter.Convert(b, in), 0); len(b.Rejects) > 0 {
			f.fail(v, &problem{b.Rejects[0].Cause, b.Rejects[0].Message})
		} else if to == record.String {
			v.text = f.keep(append(f.buffer, v.text...))
		}
	}))
}
