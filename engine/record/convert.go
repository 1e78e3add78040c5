package record

import (
	"bytes"
	"fmt"
	"math"
	"slices"
)

// Converter turns a column of one type into another, exactly.
type Converter struct {
	name   string
	stages []stage
}

// stage is one step of a conversion, with the type that it gives.
type stage struct {
	to  Type
	run step
}

// step fills the rows of p.out that are Present from those of p.in. The makers of hot steps are
// marked noinline, as the compiler inlines nothing into the closure of a function that it has inlined.
type step func(p pass)

// pass is one step at work on one batch.
type pass struct {
	*conversion
	in, out *Column
}

// conversion is what all the steps on one column share.
type conversion struct {
	batch  *Batch
	name   string
	source *Column // before the first step
}

// Convert returns the converted column, or in itself when there is nothing to do. It rejects the
// rows that do not convert, and leaves them Null. It is safe for concurrent use.
func (c *Converter) Convert(b *Batch, in *Column) *Column {
	if len(c.stages) == 0 {
		return in
	}
	shared := &conversion{b, c.name, in}
	for _, s := range c.stages {
		out := b.NewColumn(s.to, in.Len())
		copy(out.Nulls, in.Nulls)
		// The values of a dropped row mean nothing, and its spans may point anywhere.
		for row, dropped := range b.dropped[:min(len(b.dropped), in.Len())] {
			if dropped {
				out.Nulls[row] = Null
			}
		}
		s.run(pass{shared, in, out})
		in = out
	}
	return in
}

// rows yields the rows that have a value.
func (p pass) rows(yield func(row int) bool) {
	for row, presence := range p.out.Nulls {
		if presence == Present && !yield(row) {
			return
		}
	}
}

// check reports whether there is no fault. If there is, the row becomes Null and is rejected.
func (p pass) check(row int, f *fault) bool {
	if f != nil {
		p.reject(row, f)
	}
	return f == nil
}

func (p pass) reject(row int, f *fault) {
	if p.out.Nulls[row] = Null; f == errBlank {
		return
	}
	var value string
	if k := p.source.Type.Kind; k.InSpans() && k != Bytes {
		value = string(p.source.Text(row))
	} else {
		value = string(bytes.Trim(AppendJSON(nil, p.source, row), `"`))
	}
	p.batch.Reject(row, Reject{Column: p.name, Cause: f.cause, Message: f.message, Value: value})
}

// isBareJSON reports whether the row came from JSON that was not a string.
func (p pass) isBareJSON(row int) bool {
	return p.source.Type.Kind == JSON && p.source.Text(row)[0] != '"'
}

// share makes the output's text that of the input, without copying it.
func (p pass) share() {
	copy(p.out.Spans, p.in.Spans)
	p.out.Borrow(p.in.Data)
}

// unshare copies the output's text into its own buffer, so that more can be appended.
func (p pass) unshare() {
	out := p.out
	if !out.borrowed {
		return
	}
	shared := out.Data
	out.Data, out.borrowed = out.own[:0], false
	for row := range p.rows {
		s := out.Spans[row]
		out.SetText(row, shared[s.Start:s.End])
	}
}

// replace changes one row's text after share.
func (p pass) replace(row int, text []byte) {
	if !bytes.Equal(text, p.out.Text(row)) {
		p.unshare()
		p.out.SetText(row, text)
	}
}

// NewConverter chooses the conversion between two types. It fails if no value could convert, or
// if an option is faulty. The name is the column's, for rejects.
func NewConverter(name string, from, to Type, opts Options, d Defaults) (*Converter, error) {
	r := router{opts: opts, defaults: d}
	var err error
	if r.separator, err = opts.decimalSeparator(); err != nil {
		return nil, err
	}
	if from.Kind.IsTemporal() || to.Kind.IsTemporal() {
		if r.times, err = newTimes(opts, d); err != nil {
			return nil, err
		}
	}
	if to.Kind == Decimal && (to.Precision < 1 || to.Precision > MaxPrecision) {
		return nil, fmt.Errorf("%s needs a precision from 1 to %d", to, MaxPrecision)
	}
	stages, err := r.route(from, to)
	if err == nil && stages == nil && !from.Equal(to) {
		err = fmt.Errorf("%s cannot be converted to %s", from, to)
	}
	if err != nil {
		return nil, err
	}
	return &Converter{name, stages}, nil
}

func (o Options) decimalSeparator() (byte, error) {
	switch o.DecimalSeparator {
	case "":
		return 0, nil
	case ".", ",":
		return o.DecimalSeparator[0], nil
	}
	return 0, fmt.Errorf(`decimalSeparator must be "." or ",", not %q`, o.DecimalSeparator)
}

// router finds the stages between two types. Common pairs have a step of their own; the rest go
// through exact text. Its methods return no stages where there is no way.
type router struct {
	opts      Options
	defaults  Defaults
	separator byte
	times     *times
}

var (
	stringType  = Type{Kind: String}
	jsonType    = Type{Kind: JSON}
	instantType = Type{Kind: Instant}
)

// then joins two parts of a way, if the second exists.
func then(first, second []stage) []stage {
	if second == nil {
		return nil
	}
	return slices.Concat(first, second)
}

func (r router) route(from, to Type) ([]stage, error) {
	f, t := from.Kind, to.Kind
	switch {
	case from.Equal(to) || f == Unknown || t == Unknown:
		return nil, nil
	case t == String:
		stages, err := r.toString(from)
		if to.Length > 0 {
			stages = append(stages, stage{to, limitLength(to.Length)})
		}
		return stages, err
	case t == JSON:
		return toJSON(from), nil
	case t.IsNested():
		return r.toNested(from, to)
	case f == JSON && t == Bytes:
		return []stage{{to, decodeBase64}}, nil
	case f == String && t == Bytes:
		encode, err := encodeText(r.defaults.Encoding)
		return []stage{{to, encode}}, err
	case f == JSON:
		return then([]stage{{stringType, unquote(t)}}, r.fromText(to)), nil
	case f == String:
		return r.fromText(to), nil
	case f == Bytes:
		stages, err := r.toString(from)
		return then(stages, r.fromText(to)), err
	case f.IsNested() || t == Bytes:
		return nil, nil
	case f.IsTemporal():
		return r.fromTime(f, to), nil
	}
	return r.fromNumber(from, to), nil
}

func (r router) toString(from Type) ([]stage, error) {
	switch k := from.Kind; {
	case k == JSON:
		return []stage{{stringType, unquote(String)}}, nil
	case k == Bytes:
		decode, err := decodeText(r.defaults.Encoding)
		return []stage{{stringType, decode}}, err
	case k.IsTemporal():
		return r.printTimes(k, r.times.printFormat(k)), nil
	case k.InSpans() && (k != Number || r.separator != ','):
		return []stage{{stringType, pass.share}}, nil
	}
	printer, err := NewPrinter(from, r.opts, r.defaults)
	return []stage{{stringType, printAll(printer)}}, err
}

// printTimes goes by way of the instant where the format needs it, as that step can reject a row.
func (r router) printTimes(k Kind, f *timeFormat) (stages []stage) {
	if k != Instant && r.times.needsInstant(k, f) {
		k, stages = Instant, []stage{{instantType, r.times.convert}}
	}
	return append(stages, stage{stringType, printAll(r.times.printer(k, f))})
}

func (r router) fromText(to Type) []stage {
	if to.Kind.IsTemporal() {
		return []stage{{to, r.times.parse(false)}}
	}
	stages := r.fromDigits(to, false)
	if r.separator != 0 && to.Kind.IsNumeric() {
		return then([]stage{{stringType, ungroup(r.separator)}}, stages)
	}
	return stages
}

// fromDigits reads numbers in plain text.
func (r router) fromDigits(to Type, keepDigits bool) []stage {
	var run step
	switch k := to.Kind; {
	case k == Bool:
		run = parseBools
	case k.IsInteger():
		run = parseIntegers(k, r.opts.Round)
	case k == Float32 || k == Float64:
		run = parseFloats(k, keepDigits && !r.opts.Round)
	case k == Decimal:
		run = parseDecimals(to, r.opts.Round)
	case k == Number:
		run = parseNumbers
	case k.IsTemporal():
		run = r.times.parse(true)
	default:
		return nil
	}
	return []stage{{to, run}}
}

func (r router) fromTime(from Kind, to Type) []stage {
	switch {
	case to.Kind.IsTemporal():
		return []stage{{to, r.times.convert}}
	case to.Kind == Bool:
		return nil
	}
	return then(r.printTimes(from, &r.times.numeric[0]), r.fromDigits(to, false))
}

// fromNumber converts numbers and booleans.
func (r router) fromNumber(from, to Type) []stage {
	f, t := from.Kind, to.Kind
	switch {
	case f == Bool && t.IsTemporal():
		return nil
	case f <= Int64 && t.IsInteger():
		return []stage{{to, narrowIntegers}}
	case f == Float64 && t == Float32:
		return []stage{{to, narrowFloats}}
	case f == Number:
		return r.fromDigits(to, !from.Loose)
	case f == Bool:
		f = Int64
	}
	digits := printAll(plainPrinter(f))
	if t == Number {
		return []stage{{to, digits}}
	}
	return then([]stage{{stringType, digits}}, r.fromDigits(to, false))
}

func narrowIntegers(p pass) {
	limit := largest(p.out.Type.Kind)
	copy(p.out.Ints, p.in.Ints)
	for row, v := range p.out.Ints {
		if (v > limit || v < -limit-1) && p.out.Nulls[row] == Present {
			p.reject(row, errRange)
		}
	}
}

func narrowFloats(p pass) {
	for row := range p.rows {
		v := p.in.Floats[row]
		narrow := float64(float32(v))
		switch p.out.Floats[row] = narrow; {
		case narrow == v:
		case math.IsInf(narrow, 0):
			p.reject(row, errRange)
		case narrow == 0:
			p.reject(row, errUnderflow)
		case v == math.Trunc(v) && math.Abs(v) < exactIntegers(64):
			p.reject(row, errFloatDigits)
		}
	}
}
