package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sluice/sluice/engine/record"
)

// stage is where on its way a record turned dirty.
type stage string

const (
	inReader      stage = "reader"
	inTransformer stage = "transformer"
	inWriter      stage = "writer"
)

// pipeline takes batches from the types that the reader delivers to those that the writer wants.
type pipeline struct {
	inputs       []Input
	toDeclared   []*record.Converter
	transformers []Transformer
	schema       record.Schema // after the transformers
	toWriter     []*record.Converter
	touched      []bool          // by input: a transformer needs it in its declared type
	masked       map[string]bool // names of the inputs that a transformer replaces
}

func (in Input) declared() record.Type {
	if in.As.Kind == record.Unknown {
		return in.Type
	}
	return in.As
}

// settleTimes decides what each loosely declared time is. A column with a zone of its own holds
// instants. Another holds dates if the first chunk shows no time of day.
func (e *entry) settleTimes(ctx context.Context) error {
	if e.plan.settled {
		return nil
	}
	e.plan.settled = true
	var sample *Chunk
	for i := range e.plan.Columns {
		in := &e.plan.Columns[i]
		if in.As.Kind != record.Timestamp {
			continue
		}
		if in.As.Loose && in.Type.Kind.InSpans() {
			if sample == nil {
				sample = &Chunk{}
				err := e.readChunks(ctx, sample, func(int64) (bool, error) { return false, nil })
				if err != nil {
					return err
				}
			}
			if sample.Len() > 0 && record.DateOnly(sample.Columns[i], in.Options, e.env.Defaults) {
				in.As.Kind = record.Date
				continue
			}
		}
		if in.Options.Zone != "" {
			in.As.Kind = record.Instant
		}
	}
	return nil
}

func newPipeline(e *entry) (*pipeline, error) {
	p := &pipeline{inputs: e.plan.Columns, transformers: e.transformers, masked: map[string]bool{}}
	p.touched = make([]bool, len(p.inputs))
	for _, in := range p.inputs {
		p.schema = append(p.schema, record.Field{Name: in.Name, Type: in.declared()})
	}
	for _, transformer := range p.transformers {
		effect, err := transformer.Bind(slices.Clone(p.schema))
		if err != nil {
			return nil, err
		}
		p.schema = effect.Out
		for i, in := range p.inputs {
			if slices.Contains(effect.Changes, i) {
				p.masked[in.Name] = true
			}
			p.touched[i] = p.touched[i] || p.masked[in.Name] || slices.Contains(effect.Reads, i)
		}
	}
	return p, nil
}

// connect chooses each column's conversions, now that the writer has said what it wants.
func (p *pipeline) connect(e *entry) error {
	outputs := e.binding.Columns
	if len(outputs) != len(p.schema) {
		return fmt.Errorf("%s bound %d columns of the %d offered", e.spec.Writer.Name, len(outputs), len(p.schema))
	}
	var faults []error
	for i, out := range outputs {
		from := p.schema[i].Type
		if i < len(p.inputs) {
			in := p.inputs[i]
			to, options, name := in.declared(), in.Options, in.Name
			if !p.touched[i] && to.Loose && sameFamily(to.Kind, out.Type.Kind) {
				to, from = out.Type, out.Type
				options.Zone = cmp.Or(options.Zone, out.Options.Zone)
				options.Round = options.Round || out.Options.Round
			}
			if in.Unnamed && out.Name != "" {
				name = out.Name
				if p.masked[in.Name] {
					p.masked[name] = true
				}
			}
			converter, err := record.NewConverter(name, in.Type, to, options, e.env.Defaults)
			if err != nil {
				faults = append(faults, e.spec.Reader.Params.Fault(fmt.Sprintf("column[%d]", i), "column %q: %v", name, err))
			}
			p.toDeclared = append(p.toDeclared, converter)
		}
		name := cmp.Or(out.Name, p.schema[i].Name)
		converter, err := record.NewConverter(name, from, out.Type, out.Options, e.env.Defaults)
		if err != nil {
			faults = append(faults, e.spec.Writer.Params.Fault(fmt.Sprintf("column[%d]", i), "column %q: %v", name, err))
		}
		p.toWriter = append(p.toWriter, converter)
	}
	return errors.Join(faults...)
}

func sameFamily(a, b record.Kind) bool {
	return a.IsNumeric() && b.IsNumeric() || a.IsTemporal() && b.IsTemporal()
}

// staged says where a batch's rejects pass from one stage to the next.
type staged struct{ readerEnd, transformerEnd int }

func (s staged) of(reject int) stage {
	switch {
	case reject < s.readerEnd:
		return inReader
	case reject < s.transformerEnd:
		return inTransformer
	default:
		return inWriter
	}
}

// apply leaves a decoded batch in the writer's types, with no dropped rows. It calls lap as each
// stage ends.
func (p *pipeline) apply(b *record.Batch, lap func(stage)) (ends staged, err error) {
	if len(b.Columns) != len(p.inputs) {
		return ends, fmt.Errorf("the reader gave %d columns where its plan has %d", len(b.Columns), len(p.inputs))
	}
	b.KeepAsRead()
	convert(b, p.toDeclared)
	ends.readerEnd = len(b.Rejects)
	lap(inReader)
	for _, transformer := range p.transformers {
		if err := transformer.Apply(b); err != nil {
			return ends, err
		}
		lap(inTransformer)
	}
	ends.transformerEnd = len(b.Rejects)
	convert(b, p.toWriter)
	b.Compact()
	return ends, nil
}

func convert(b *record.Batch, converters []*record.Converter) {
	for i, converter := range converters {
		b.Columns[i] = converter.Convert(b, b.Columns[i])
	}
}
