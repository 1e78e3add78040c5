package parquet

import (
	"errors"

	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/sluice/sluice/engine/record"
)

// maxDepth bounds a schema's nesting, and keeps levels within a byte.
const maxDepth = 250

// outputNode is a column, or a part of a nested one, in the files being written.
type outputNode struct {
	name       string
	kind       record.Kind
	schema     schema.Node
	children   []*outputNode
	splitter   *record.Splitter // of a nested column
	first, end int              // its leaves
	def        uint8            // the level at which it is present
	rep        uint8            // of a list or map: the level at which it repeats
}

// newNode lays out a type in the standard three-level form, below a parent with those levels.
func (e *encoder) newNode(name string, t record.Type, repetition pq.Repetition, def, rep uint8) (*outputNode, error) {
	if repetition == pq.Repetitions.Optional {
		def++
	}
	if def > maxDepth {
		return nil, errors.New("its type is nested too deeply")
	}
	n := &outputNode{name: name, kind: t.Kind, first: len(e.leaves), def: def, rep: rep + 1}
	var err error
	if t.Kind.IsNested() {
		err = e.addChildren(n, t)
	} else {
		leaf := &outputLeaf{typ: t, maxDef: def, maxRep: rep}
		var logical schema.LogicalType
		leaf.storage, logical = chooseStorage(t, e.settings.Timestamps)
		leaf.diverse.Store(t.Kind == record.Bool)
		e.leaves = append(e.leaves, leaf)
		length := -1
		if t.Kind == record.Decimal {
			length = leaf.width
		}
		n.schema, err = schema.NewPrimitiveNodeLogical(name, repetition, logical, leaf.physical, length, -1)
	}
	n.end = len(e.leaves)
	return n, err
}

func (e *encoder) addChildren(n *outputNode, t record.Type) error {
	if len(t.Fields) == 0 {
		return errors.New("a struct needs at least one field")
	}
	var fields schema.FieldList
	for i, field := range t.Fields {
		name, repetition, def, rep := field.Name, pq.Repetitions.Optional, n.def+1, n.rep
		switch {
		case t.Kind == record.Struct:
			def, rep = n.def, n.rep-1
		case t.Kind == record.List:
			name = "element"
		case i == 1:
			name = "value"
		case field.Type.Kind.IsNested():
			return errors.New("a map's key cannot be of a nested type")
		default:
			name, repetition = "key", pq.Repetitions.Required
		}
		child, err := e.newNode(name, field.Type, repetition, def, rep)
		if err != nil {
			return err
		}
		n.children, fields = append(n.children, child), append(fields, child.schema)
	}
	var logical schema.LogicalType
	if t.Kind != record.Struct {
		name := "list"
		if logical = schema.NewListLogicalType(); t.Kind == record.Map {
			name, logical = "key_value", schema.MapLogicalType{}
		}
		repeated, err := schema.NewGroupNode(name, pq.Repetitions.Repeated, fields, -1)
		if err != nil {
			return err
		}
		fields = schema.FieldList{repeated}
	}
	group, err := schema.NewGroupNodeLogical(n.name, pq.Repetitions.Optional, fields, logical, -1)
	n.schema = group
	return err
}

// shred finds the levels and values of a nested column's leaves.
func (e *encoder) shred(b *record.Batch, n *outputNode, column *record.Column, encoded *encodedBatch) {
	rejects := len(b.Rejects)
	parts := n.splitter.Split(b, column)
	e.takeLeaves(n, parts, encoded, func(row int, misfit flaw) { b.Reject(row, misfit.reject(n.name)) })
	if len(b.Rejects) > rejects {
		return // Encode starts again without those rows
	}
	for i := n.first; i < n.end; i++ {
		encoded.pieces[i].reset()
	}
	s := leveller{encoded.pieces, e.leaves}
	for row, presence := range column.Nulls {
		if presence == record.Present && !b.Dropped(row) {
			s.walk(n, parts, row, 0)
		} else {
			s.mark(n, 0, 0)
		}
	}
}

// takeLeaves hands each leaf its column, and reports the values that it cannot hold by n's row.
func (e *encoder) takeLeaves(n *outputNode, parts *record.Parts, encoded *encodedBatch, report func(row int, misfit flaw)) {
	for i, child := range n.children {
		if child.kind.IsNested() {
			e.takeLeaves(child, parts.Inner(i), encoded, func(row int, misfit flaw) { report(parts.Row(row), misfit) })
			continue
		}
		encoded.values[child.first] = parts.Columns[i]
		encoded.flaws = e.leaves[child.first].findMisfits(encoded.flaws[:0], parts.Columns[i])
		for _, misfit := range encoded.flaws {
			report(parts.Row(misfit.index), misfit)
		}
	}
}

// leveller gives the leaves of nested values their levels.
type leveller struct {
	pieces []piece
	leaves []*outputLeaf
}

// mark adds an entry with these levels to each leaf of n.
func (s *leveller) mark(n *outputNode, def, rep uint8) {
	for i := n.first; i < n.end; i++ {
		p := &s.pieces[i]
		p.defs = append(p.defs, def)
		if s.leaves[i].maxRep > 0 {
			p.reps = append(p.reps, rep)
		}
	}
}

// walk takes a list, map or struct that is present. A struct has one inner row.
func (s *leveller) walk(n *outputNode, parts *record.Parts, row int, rep uint8) {
	first, end := parts.Of(row)
	if first == end {
		s.mark(n, n.def, rep)
	}
	for inner := first; inner < end; inner++ {
		for i, child := range n.children {
			switch {
			case parts.Columns[i].Nulls[inner] != record.Present:
				s.mark(child, child.def-1, rep)
			case child.kind.IsNested():
				s.walk(child, parts.Inner(i), inner, rep)
			default:
				s.mark(child, child.def, rep)
			}
		}
		rep = n.rep
	}
}
