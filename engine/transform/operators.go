package transform

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"

	"github.com/sluice/sluice/engine/record"
)

var (
	errOverflow = &problem{record.OutOfRange, "the result does not fit 64 bits; put decimal() round an operand"}
	errNoResult = &problem{record.OutOfRange, "the result is not a finite number"}
)

// unify brings two terms to one kind, without losing a digit.
func (p *program) unify(a, b term) (term, term, error) {
	low, high := a, b
	if low.kind > high.kind {
		low, high = b, a
	}
	kind := high.kind
	switch {
	case low.kind == high.kind || low.kind == record.Unknown:
	case low.kind == record.Float64 && high.kind == record.Number && high.constant:
		kind = record.Float64
	case low.kind.IsTemporal() && high.kind == record.String && high.constant:
		kind = max(low.kind, record.Timestamp)
	case low.kind.IsNumeric() && high.kind.IsNumeric(), low.kind.IsTemporal() && high.kind.IsTemporal():
	default:
		return a, b, fmt.Errorf("%s and %s do not go together; give the reader's column a type, or convert with int(), decimal(), date() or string()", a.kind, b.kind)
	}
	a, errA := cast(a, kind, record.Options{}, p.defaults)
	b, errB := cast(b, kind, record.Options{}, p.defaults)
	return a, b, cmp.Or(errA, errB)
}

// expect checks that terms are of a kind, or nil.
func expect(kind record.Kind, what string, terms ...term) error {
	for _, t := range terms {
		if t.kind != kind && t.kind != record.Unknown {
			return fmt.Errorf("%s takes %s, not %s", what, kind, t.kind)
		}
	}
	return nil
}

// comparisons give the outcome for less, equal and greater.
var comparisons = map[string][3]bool{
	"<": {true, false, false}, "<=": {true, true, false}, ">": {false, false, true}, ">=": {false, true, true},
	"==": {false, true, false}, "!=": {true, false, true},
}

var textTests = map[string]func(text, part []byte) bool{
	"contains": bytes.Contains, "startsWith": bytes.HasPrefix, "endsWith": bytes.HasSuffix,
}

func (p *program) operate(operator string, a, b term) (term, error) {
	switch operator {
	case "and", "&&", "or", "||":
		return logic(a, b, operator == "or" || operator == "||"), expect(record.Bool, operator, a, b)
	case "contains", "startsWith", "endsWith":
		test := textTests[operator]
		return binaryTerm(record.Bool, a, b, func(_ *frame, v, w *value) { *v = truth(test(v.text, w.text)) }),
			expect(record.String, operator, a, b)
	case "matches":
		if !b.constant || b.kind != record.String {
			return term{}, errors.New("matches takes a regular expression in quotes")
		}
		pattern, err := regexp.Compile(string(new(frame).push(b).text))
		return matches(a, pattern), cmp.Or(expect(record.String, operator, a), err)
	}
	a, b, err := p.unify(a, b)
	if err != nil {
		return term{}, err
	}
	if _, ok := comparisons[operator]; ok {
		return compare(operator, a, b), nil
	}
	switch exactly := exactOperators[operator]; {
	case operator == "??":
		return term{a.kind, a.constant && b.constant, func(f *frame, v *value) {
			if a.eval(f, v); v.null {
				b.eval(f, v)
			}
		}}, nil
	case operator == "+" && a.kind == record.String:
		return binaryTerm(a.kind, a, b, func(f *frame, v, w *value) { v.text = f.keep(append(append(f.buffer, v.text...), w.text...)) }), nil
	case exactly == nil || !a.kind.IsNumeric():
		return term{}, fmt.Errorf("%s does not work on %s", operator, a.kind)
	case a.kind == record.Float64:
		return floatArithmetic(operator, a, b), nil
	default:
		kind := a.kind
		if operator == "/" {
			kind = record.Number
		}
		return binaryTerm(kind, a, b, func(f *frame, v, w *value) {
			var p *problem
			if v.number, p = exactly(v.number, w.number); kind == record.Int64 && v.number.large != nil {
				p = errOverflow
			}
			f.fail(v, p)
		}), nil
	}
}

func floatArithmetic(operator string, a, b term) term {
	operate := map[string]func(x, y float64) float64{
		"+": func(x, y float64) float64 { return x + y }, "-": func(x, y float64) float64 { return x - y },
		"*": func(x, y float64) float64 { return x * y }, "/": func(x, y float64) float64 { return x / y },
		"%": math.Mod, "^": math.Pow, "**": math.Pow,
	}[operator]
	finite := func(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }
	return binaryTerm(record.Float64, a, b, func(f *frame, v, w *value) {
		x := v.float
		if v.float = operate(x, w.float); !finite(v.float) && finite(x) && finite(w.float) {
			f.fail(v, errNoResult)
		}
	})
}

func matches(a term, pattern *regexp.Regexp) term {
	return unary(record.Bool, a, func(_ *frame, v *value) { *v = truth(pattern.Match(v.text)) })
}

func not(a term) term {
	return unary(record.Bool, a, func(_ *frame, v *value) { v.number.small ^= 1 })
}

// logic is SQL's AND, or with decisive set its OR: null stands for unknown.
func logic(a, b term, decisive bool) term {
	decides := func(v *value) bool { return !v.null && v.isTrue() == decisive }
	return term{record.Bool, a.constant && b.constant, func(f *frame, v *value) {
		if a.eval(f, v); decides(v) {
			return
		}
		unknown := v.null
		b.eval(f, v)
		v.null = v.null || unknown && !decides(v)
	}}
}

// compare takes terms of one kind. Null equals null and nothing else, and has no order.
func compare(operator string, a, b term) term {
	outcomes, kind := comparisons[operator], a.kind
	equality := outcomes[0] == outcomes[2]
	return term{record.Bool, a.constant && b.constant, func(f *frame, v *value) {
		a.eval(f, v)
		w := f.push(b)
		f.pop()
		order := 1
		switch {
		case (v.null || w.null) && !equality:
			v.null = true
			return
		case v.null && w.null:
			order = 0
		case v.null || w.null:
		case kind == record.String:
			order = compareText(v.text, w.text)
		case kind == record.Float64 && (math.IsNaN(v.float) || math.IsNaN(w.float)):
			*v = truth(operator == "!=")
			return
		case kind == record.Float64:
			order = cmp.Compare(v.float, w.float)
		default:
			if order = v.number.compare(w.number); order == 0 && kind.IsTemporal() {
				order = cmp.Compare(v.nanos, w.nanos)
			}
		}
		v.null, v.number = false, truth(outcomes[order+1]).number
	}}
}

// compareText orders by UTF-16 unit, as Java does: that puts U+10000 and above before U+E000.
func compareText(a, b []byte) int {
	for i := range min(len(a), len(b)) {
		if x, y := a[i], b[i]; x != y {
			if min(x, y) >= 0xEE && (x >= 0xF0) != (y >= 0xF0) {
				x, y = y, x
			}
			return cmp.Compare(x, y)
		}
	}
	return cmp.Compare(len(a), len(b))
}
