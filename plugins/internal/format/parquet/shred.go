package parquet

import (
	"errors"
	"fmt"

	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/engine/record/jsonscan"
)

// maxDepth bounds a schema's nesting, and keeps levels within a byte.
const maxDepth = 250

// outputNode is a column, or a part of a nested one, in the files being written.
type outputNode struct {
	name       string
	kind       record.Kind
	schema     schema.Node
	children   []*outputNode
	first, end int   // its leaves
	def        uint8 // the level at which it is present
	rep        uint8 // of a list or map: the level at which it repeats
}

// newNode lays out a type in the standard three-level form, below a parent with those levels.
func (e *encoder) newNode(name string, t record.Type, repetition pq.Repetition, def, rep uint8) (*outputNode, error) {
	nested := def > 0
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
		if err == nil && nested {
			leaf.fromJSON, err = record.NewConverter(name, record.Type{Kind: record.JSON}, t, record.Options{},
				record.Defaults{Zone: e.defaults.Zone})
		}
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

// shreddedLeaf is the present values of a nested leaf, as JSON, and the row of each.
type shreddedLeaf struct {
	values  record.Column
	rows    []int32
	scratch record.Batch // whose rows are the values
}

// shredder deals the JSON text of nested values out to their leaves.
type shredder struct {
	*encodedBatch
	leaves []*outputLeaf
	row    int
}

func (e *encoder) shred(b *record.Batch, n *outputNode, column *record.Column, encoded *encodedBatch) error {
	for i := n.first; i < n.end; i++ {
		encoded.pieces[i].reset()
		encoded.shredded[i].values.Reset(record.Type{Kind: record.JSON}, 0)
		encoded.shredded[i].values.Spans = encoded.shredded[i].values.Spans[:0]
		encoded.shredded[i].rows = encoded.shredded[i].rows[:0]
	}
	s := shredder{encodedBatch: encoded, leaves: e.leaves}
	for row, presence := range column.Nulls {
		s.row = row
		if presence != record.Present || b.Dropped(row) {
			s.mark(n, 0, 0)
		} else if err := s.walk(n, column.Text(row), 0); err != nil {
			return err
		}
	}
	for i := n.first; i < n.end; i++ {
		leaf := &encoded.shredded[i]
		scratch := &leaf.scratch
		scratch.Reset()
		scratch.Origins = resized(scratch.Origins, len(leaf.rows))
		encoded.values[i] = e.leaves[i].fromJSON.Convert(scratch, &leaf.values)
		for _, reject := range scratch.Rejects {
			reject.Column = n.name
			b.Reject(int(leaf.rows[reject.Origin]), reject)
		}
		encoded.flaws = e.leaves[i].findMisfits(encoded.flaws[:0], encoded.values[i])
		for _, misfit := range encoded.flaws {
			b.Reject(int(leaf.rows[misfit.index]), misfit.reject(n.name))
		}
	}
	return nil
}

// mark adds an entry with these levels to each leaf of n.
func (s *shredder) mark(n *outputNode, def, rep uint8) {
	for i := n.first; i < n.end; i++ {
		p := &s.pieces[i]
		p.defs = append(p.defs, def)
		if s.leaves[i].maxRep > 0 {
			p.reps = append(p.reps, rep)
		}
	}
}

// startValue adds an entry to a leaf, whose text the caller appends to the column and then ends.
func (s *shredder) startValue(n *outputNode, rep uint8) (c *record.Column, index, start int) {
	s.mark(n, n.def, rep)
	leaf := &s.shredded[n.first]
	c = &leaf.values
	leaf.rows, c.Nulls, c.Spans = append(leaf.rows, int32(s.row)), append(c.Nulls, record.Present), append(c.Spans, record.Span{})
	return c, len(c.Nulls) - 1, len(c.Data)
}

func (s *shredder) walk(n *outputNode, text []byte, rep uint8) error {
	switch {
	case text[0] == 'n':
		s.mark(n, n.def-1, rep)
		return nil
	case n.kind == record.List:
		return s.walkList(n, text, rep)
	case n.kind == record.Map:
		return s.walkMap(n, text, rep)
	case n.kind == record.Struct:
		return s.walkStruct(n, text, rep)
	}
	c, index, _ := s.startValue(n, rep)
	c.SetText(index, text)
	return nil
}

func (s *shredder) walkList(n *outputNode, text []byte, rep uint8) error {
	items := jsonscan.Array(text, 0)
	for items.Next() {
		start, end := items.Value()
		if err := s.walk(n.children[0], text[start:end], rep); err != nil {
			return err
		}
		rep = n.rep
	}
	if rep != n.rep {
		s.mark(n, n.def, rep)
	}
	return items.Err()
}

func (s *shredder) walkMap(n *outputNode, text []byte, rep uint8) error {
	members := jsonscan.Object(text, 0)
	for members.Next() {
		keys, index, keyStart := s.startValue(n.children[0], rep)
		keys.Data = record.AppendQuoted(keys.Data, members.Key())
		keys.EndText(index, keyStart)
		start, end := members.Value()
		if err := s.walk(n.children[1], text[start:end], rep); err != nil {
			return err
		}
		rep = n.rep
	}
	if rep != n.rep {
		s.mark(n, n.def, rep)
	}
	return members.Err()
}

func (s *shredder) walkStruct(n *outputNode, text []byte, rep uint8) error {
	members := jsonscan.Object(text, 0)
	for _, child := range n.children {
		if !members.Next() || string(members.Key()) != child.name {
			return fmt.Errorf("a struct lacks its field %q", child.name)
		}
		start, end := members.Value()
		if err := s.walk(child, text[start:end], rep); err != nil {
			return err
		}
	}
	return members.Err()
}
