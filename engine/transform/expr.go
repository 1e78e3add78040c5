package transform

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"

	"github.com/expr-lang/expr/parser"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/engine/record/jsonscan"
)

type exprSettings struct {
	Filter string  `key:"filter" doc:"Keeps only the records for which this expression is true."`
	Drop   string  `key:"drop" doc:"Drops the records for which this expression is true. It runs after filter."`
	Set    job.Raw `key:"set" doc:"An object from column names to expressions, or to {value, type} objects. They run last, in the order written; each replaces the column of that name or adds one."`
}

// step is one expression of an expr transformer.
type step struct {
	Value string `json:"value"`
	Type  string `json:"type"`

	key      string // in the job file
	name     string // of the column that it sets
	declared record.Type
	program  *program
	index    int
	toType   *record.Converter
}

type expression struct {
	params   *job.Params
	defaults record.Defaults
	steps    []*step
}

func (s *exprSettings) New(p *job.Params, env *engine.Env) engine.Transformer {
	e := &expression{params: p, defaults: env.Defaults}
	if p.Has("filter") {
		e.steps = append(e.steps, &step{key: "filter", Value: s.Filter})
	}
	if p.Has("drop") {
		e.steps = append(e.steps, &step{key: "drop", Value: s.Drop})
	}
	if p.Has("set") {
		e.readSet(s.Set)
	} else if len(e.steps) == 0 {
		p.Fault("", "expr needs filter, drop or set")
	}
	for _, step := range e.steps {
		_, err := parser.Parse(step.Value)
		if err == nil && step.Type != "" {
			step.declared, err = record.ParseType(step.Type)
		}
		if err != nil {
			p.Fault(step.key, "%v", err)
		}
	}
	return e
}

func (e *expression) readSet(set job.Raw) {
	if !bytes.HasPrefix(set, []byte("{")) {
		e.params.Fault("set", `write an object such as {"total": "price * quantity"}`)
		return
	}
	for members := jsonscan.Object(set, 0); members.Next(); {
		s := &step{name: string(members.Key())}
		s.key = "set." + s.name
		var into any = s
		if members.Peek() != '{' {
			into = &s.Value
		}
		decoder := json.NewDecoder(bytes.NewReader(members.Bytes()))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(into); err != nil || s.Value == "" || s.name == "" {
			e.params.Fault(s.key, `give a column's name an expression in quotes, or {"value": "price * quantity", "type": "decimal(12,2)"}`)
			continue
		}
		e.steps = append(e.steps, s)
	}
}

func (e *expression) Bind(in record.Schema) (engine.Effect, error) {
	effect := engine.Effect{Out: slices.Clone(in)}
	note := func(columns *[]int, index int) {
		if index < len(in) && !slices.Contains(*columns, index) {
			*columns = append(*columns, index)
		}
	}
	for _, s := range e.steps {
		s.program = &program{schema: effect.Out, defaults: e.defaults, label: "expr " + s.key, column: s.name}
		err := s.program.compile(s.Value)
		if err == nil && s.name != "" {
			effect.Out, err = s.bindColumn(effect.Out, e.defaults)
			note(&effect.Changes, s.index)
		} else if err == nil && s.program.root.kind != record.Bool {
			err = errors.New("this must be true or false, such as amount > 0")
		}
		if err != nil {
			return effect, e.params.Fault(s.key, "%v", err)
		}
		for _, index := range s.program.reads {
			note(&effect.Reads, index)
		}
	}
	return effect, nil
}

func (s *step) bindColumn(schema record.Schema, d record.Defaults) (_ record.Schema, err error) {
	if s.index = lookUp(schema, s.name); s.index < 0 {
		s.index, schema = len(schema), append(schema, record.Field{Name: s.name})
	}
	from, to := typeOf(s.program.root.kind), s.declared
	if to.Kind == record.Unknown {
		to = from
	}
	schema[s.index].Type = to
	s.toType, err = record.NewConverter(s.name, from, to, record.Options{}, d)
	return schema, err
}

func (e *expression) Apply(b *record.Batch) error {
	earlier := len(b.Rejects)
	for _, s := range e.steps {
		if s.name == "" {
			s.program.filter(b, s.key == "drop")
			continue
		}
		out := b.NewColumn(typeOf(s.program.root.kind), b.Len())
		s.program.run(b, func(row int, v *value) { store(out, row, v) })
		if s.index == len(b.Columns) {
			b.Columns = append(b.Columns, nil)
		}
		b.Columns[s.index] = s.toType.Convert(b, out)
	}
	// A computed value may give away a masked one.
	for i := range b.Rejects[earlier:] {
		b.Rejects[earlier+i].Value = ""
	}
	return nil
}
