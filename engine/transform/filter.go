package transform

import (
	"regexp"
	"strings"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/engine/record"
)

type filterSettings struct {
	target
	Paras []string `key:"paras" required:"true" doc:"An operator (like, not like, >, >=, <, <=, =, == or !=) and a value. like takes a regular expression for the whole text, and the value null tests for null."`
}

type filter struct {
	target
	params            *job.Params
	defaults          record.Defaults
	operator, operand string
	pattern           *regexp.Regexp
	program           *program
}

func (s *filterSettings) New(p *job.Params, env *engine.Env) engine.Transformer {
	s.check(p)
	f := &filter{target: s.target, params: p, defaults: env.Defaults}
	if !hasParas(p, s.Paras, "operator", "value") {
		return f
	}
	f.operator, f.operand = choice(p, s.Paras, 0, "like", "not like", ">", ">=", "<", "<=", "=", "==", "!="), s.Paras[1]
	switch f.operator {
	case "=":
		f.operator = "=="
	case "like", "not like":
		var err error
		if f.pattern, err = compileJavaRegexp(f.operand); err != nil {
			p.Fault(paraKey(1), "%v", err)
		} else if strings.HasPrefix(f.operand, "%") || strings.HasSuffix(f.operand, "%") {
			p.Warn(paraKey(1), "like takes a regular expression, in which %% is a plain character; write .* for any text")
		}
	}
	return f
}

func (f *filter) Bind(in record.Schema) (engine.Effect, error) {
	index, err := f.find(f.params, in)
	if err != nil {
		return engine.Effect{}, err
	}
	field := in[index]
	f.program = &program{schema: in, defaults: f.defaults, label: "dx_filter", column: field.Name}
	if f.program.root, err = f.condition(index, field.Type.Kind); err != nil {
		return engine.Effect{}, f.params.Fault(paraKey(1), "%q cannot be compared with the %s column %q: %v", f.operand, field.Type, field.Name, err)
	}
	return engine.Effect{Out: in, Reads: []int{index}}, nil
}

func (f *filter) condition(index int, native record.Kind) (term, error) {
	p, kind := f.program, termKind(native)
	operand := literal(record.String, value{text: []byte(f.operand)})
	number, notNumber := parseExact([]byte(f.operand))
	equality := f.operator == "==" || f.operator == "!="
	switch {
	case f.pattern != nil:
		kind = record.String
	case equality && strings.EqualFold(f.operand, "null"):
		operand = nilTerm
	case native == record.JSON && !equality && notNumber == nil:
		kind = record.Number
	}
	column, err := p.input(index, kind)
	switch {
	case err != nil:
		return column, err
	case f.operator == "like":
		return matches(column, f.pattern), nil
	case f.operator == "not like":
		return compare("!=", matches(column, f.pattern), literal(record.Bool, truth(true))), nil
	case operand.kind == record.Unknown || kind == record.String:
	case kind.IsTemporal() && notNumber == nil && len(f.operand) != len("yyyyMMdd"):
		operand, err = cast(literal(record.Number, value{number: number}), max(kind, record.Timestamp), record.Options{}, f.defaults)
	case strings.TrimSpace(f.operand) == "":
		err = &problem{message: "it is empty; write null to test for null"}
	case kind == record.Int64:
		operand, err = cast(operand, record.Number, record.Options{}, f.defaults)
	case !kind.IsTemporal():
		operand, err = cast(operand, kind, record.Options{}, f.defaults)
	}
	if err != nil {
		return column, err
	}
	return p.operate(f.operator, column, operand)
}

func (f *filter) Apply(b *record.Batch) error {
	f.program.filter(b, true)
	return nil
}
