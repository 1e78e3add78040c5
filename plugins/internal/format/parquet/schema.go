package parquet

import (
	"errors"
	"fmt"
	"unicode/utf8"

	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/sluice/sluice/engine/record"
)

// meaning is what an annotation makes of a leaf's values, where its record type does not say.
type meaning uint8

const (
	ordinary meaning = iota
	unsigned
	halfFloat
	timeOfDay
	uuid
)

// inputLeaf is one column of values in a file being read.
type inputLeaf struct {
	storage
	index          int // among the file's leaves
	path           string
	typ            record.Type // of kind Unknown if it can hold only nulls
	meaning        meaning
	scale          int
	maxDef, maxRep uint8
}

// inputNode is a column, or a part of a nested one, with the layouts of old writers resolved.
type inputNode struct {
	name     string
	label    []byte // as a JSON key, with its colon
	kind     record.Kind
	children []*inputNode
	leaves   []*inputLeaf
	def      uint8 // the level at which it is present
	rep      uint8 // of a list or map: the level at which it repeats
}

func (n *inputNode) recordType() record.Type {
	if !n.kind.IsNested() {
		return n.leaves[0].typ
	}
	t := record.Type{Kind: n.kind}
	for i, child := range n.children {
		name := child.name
		switch n.kind {
		case record.List:
			name = "element"
		case record.Map:
			name = [...]string{"key", "value"}[i]
		}
		t.Fields = append(t.Fields, record.Field{Name: name, Type: child.recordType()})
	}
	return t
}

// element is a node of the schema as the file spells it.
type element struct {
	name       string
	repetition pq.Repetition
	converted  schema.ConvertedType
	children   []*element
	leaf       *inputLeaf
	def, rep   uint8
}

// readSchema sets the file's columns and returns how many leaves they have.
func (f *footer) readSchema() (leaves int, err error) {
	elements, next := f.meta.FileMetaData.Schema, 0
	var read func(parent *element, path string, depth int) (*element, error)
	read = func(parent *element, path string, depth int) (*element, error) {
		if next == len(elements) || depth > maxDepth || !utf8.ValidString(elements[next].Name) {
			return nil, errors.New("the schema is damaged, or nested too deeply")
		}
		at, raw := next, elements[next]
		next++
		e := &element{name: raw.Name, repetition: pq.Repetition(raw.GetRepetitionType()), converted: f.convertedType(at)}
		if parent != nil {
			e.def, e.rep, path = parent.def, parent.rep, path+"."+e.name
			if e.repetition != pq.Repetitions.Required {
				e.def++
			}
			if e.repetition == pq.Repetitions.Repeated {
				e.rep++
			}
		}
		if parent != nil && raw.GetNumChildren() <= 0 {
			e.leaf = &inputLeaf{index: leaves, path: path[1:], maxDef: e.def, maxRep: e.rep}
			leaves++
			return e, f.describeLeaf(e.leaf, at)
		}
		for range raw.GetNumChildren() {
			child, err := read(e, path, depth+1)
			if err != nil {
				return nil, err
			}
			e.children = append(e.children, child)
		}
		return e, nil
	}
	root, err := read(nil, "", 0)
	if err != nil {
		return 0, err
	}
	for _, child := range root.children {
		f.columns = append(f.columns, child.field())
	}
	return leaves, nil
}

// field resolves an element that stands by itself. If it repeats, it is a list that is never null.
func (e *element) field() *inputNode {
	if e.repetition == pq.Repetitions.Repeated {
		return newInputNode(e.name, record.List, e.def-1, e.rep, e.value())
	}
	return e.value()
}

// value resolves an element, its own repetition aside, by the compatibility rules of LogicalTypes.md.
func (e *element) value() *inputNode {
	if e.leaf != nil {
		return &inputNode{name: e.name, kind: e.leaf.typ.Kind, def: e.def, leaves: []*inputLeaf{e.leaf}}
	}
	if inner := e.children[0]; len(e.children) == 1 && inner.repetition == pq.Repetitions.Repeated {
		isMap := e.converted == schema.ConvertedTypes.Map || e.converted == schema.ConvertedTypes.MapKeyValue
		wrapper := len(inner.children) == 1 && inner.children[0].repetition != pq.Repetitions.Repeated &&
			inner.name != "array" && inner.name != e.name+"_tuple"
		switch {
		case isMap && len(inner.children) == 2:
			return newInputNode(e.name, record.Map, e.def, inner.rep, inner.children[0].field(), inner.children[1].field())
		case (isMap || e.converted == schema.ConvertedTypes.List) && wrapper:
			return newInputNode(e.name, record.List, e.def, inner.rep, inner.children[0].field())
		case e.converted == schema.ConvertedTypes.List:
			return newInputNode(e.name, record.List, e.def, inner.rep, inner.value())
		}
	}
	fields := make([]*inputNode, len(e.children))
	for i, child := range e.children {
		fields[i] = child.field()
	}
	return newInputNode(e.name, record.Struct, e.def, 0, fields...)
}

func newInputNode(name string, kind record.Kind, def, rep uint8, children ...*inputNode) *inputNode {
	n := &inputNode{name: name, kind: kind, def: def, rep: rep, children: children}
	for _, child := range children {
		n.leaves = append(n.leaves, child.leaves...)
		child.label = append(record.AppendQuoted(nil, []byte(child.name)), ':')
	}
	return n
}

// convertedType returns an element's annotation in the older spelling, which most have.
func (f *footer) convertedType(at int) schema.ConvertedType {
	raw, types := f.meta.FileMetaData.Schema[at], schema.ConvertedTypes
	switch logical := raw.LogicalType; {
	case raw.IsSetConvertedType():
		return schema.ConvertedType(raw.GetConvertedType())
	case logical == nil:
	case logical.IsSetSTRING(), logical.IsSetENUM(), logical.IsSetJSON():
		return types.UTF8
	case logical.IsSetLIST():
		return types.List
	case logical.IsSetMAP():
		return types.Map
	case logical.IsSetDATE():
		return types.Date
	case logical.IsSetDECIMAL():
		return types.Decimal
	case logical.IsSetINTEGER():
		converted, _ := schema.NewIntLogicalType(logical.INTEGER.BitWidth, logical.INTEGER.IsSigned).ToConvertedType()
		return converted
	}
	return types.None
}

// physicalKinds are what values are when no annotation says otherwise.
var physicalKinds = map[pq.Type]record.Kind{
	pq.Types.Boolean: record.Bool, pq.Types.Int32: record.Int32, pq.Types.Int64: record.Int64,
	pq.Types.Int96: record.Instant, pq.Types.Float: record.Float32, pq.Types.Double: record.Float64,
	pq.Types.ByteArray: record.Bytes, pq.Types.FixedLenByteArray: record.Bytes,
}

// annotations gives, for each older annotation, the physical type that it belongs on and what it means there.
var annotations = map[schema.ConvertedType]struct {
	on      pq.Type
	typ     record.Type
	meaning meaning
	ticks   int64
}{
	schema.ConvertedTypes.UTF8:            {on: pq.Types.ByteArray, typ: record.Type{Kind: record.String}},
	schema.ConvertedTypes.Enum:            {on: pq.Types.ByteArray, typ: record.Type{Kind: record.String}},
	schema.ConvertedTypes.JSON:            {on: pq.Types.ByteArray, typ: record.Type{Kind: record.String}},
	schema.ConvertedTypes.Date:            {on: pq.Types.Int32, typ: record.Type{Kind: record.Date}},
	schema.ConvertedTypes.Int8:            {on: pq.Types.Int32, typ: record.Type{Kind: record.Int8}},
	schema.ConvertedTypes.Int16:           {on: pq.Types.Int32, typ: record.Type{Kind: record.Int16}},
	schema.ConvertedTypes.Uint8:           {on: pq.Types.Int32, typ: record.Type{Kind: record.Int16}},
	schema.ConvertedTypes.Uint16:          {on: pq.Types.Int32, typ: record.Type{Kind: record.Int32}},
	schema.ConvertedTypes.Uint32:          {pq.Types.Int32, record.Type{Kind: record.Int64}, unsigned, 0},
	schema.ConvertedTypes.Uint64:          {pq.Types.Int64, record.Type{Kind: record.Decimal, Precision: 20}, unsigned, 0},
	schema.ConvertedTypes.TimeMillis:      {pq.Types.Int32, record.Type{Kind: record.String}, timeOfDay, 1e3},
	schema.ConvertedTypes.TimeMicros:      {pq.Types.Int64, record.Type{Kind: record.String}, timeOfDay, 1e6},
	schema.ConvertedTypes.TimestampMillis: {pq.Types.Int64, record.Type{Kind: record.Instant}, ordinary, 1e3},
	schema.ConvertedTypes.TimestampMicros: {pq.Types.Int64, record.Type{Kind: record.Instant}, ordinary, 1e6},
}

// describeLeaf settles a leaf's type. An annotation that is unknown, or on the wrong physical type, is passed over.
func (f *footer) describeLeaf(leaf *inputLeaf, at int) error {
	raw := f.meta.FileMetaData.Schema[at]
	physical := pq.Type(raw.GetType())
	kind, known := physicalKinds[physical]
	if !raw.IsSetType() || !known || physical == pq.Types.FixedLenByteArray && raw.GetTypeLength() <= 0 {
		return fmt.Errorf("the schema is damaged: column %q has no valid type", leaf.path)
	}
	leaf.storage, leaf.typ = storageOf(physical, int(raw.GetTypeLength())), record.Type{Kind: kind}
	converted, logical := f.convertedType(at), raw.LogicalType
	if a, ok := annotations[converted]; ok && a.on == physical {
		leaf.typ, leaf.meaning, leaf.ticks = a.typ, a.meaning, a.ticks
	}
	fixed := physical == pq.Types.FixedLenByteArray
	switch {
	case converted == schema.ConvertedTypes.Decimal && (kind.IsInteger() || kind == record.Bytes):
		precision, scale := raw.GetPrecision(), raw.GetScale()
		if logical != nil && logical.IsSetDECIMAL() {
			precision, scale = logical.DECIMAL.Precision, logical.DECIMAL.Scale
		}
		if precision < 1 || precision > maxWideDigits || scale < 0 || scale > precision {
			return fmt.Errorf("column %q is a decimal(%d,%d), which is not supported", leaf.path, precision, scale)
		}
		leaf.scale = int(scale)
		if leaf.typ = (record.Type{Kind: record.Number}); precision <= maxDigits {
			leaf.typ = record.Type{Kind: record.Decimal, Precision: int(precision), Scale: int(scale)}
		}
	case logical == nil:
	case logical.IsSetTIMESTAMP() && physical == pq.Types.Int64:
		if leaf.typ.Kind = record.Timestamp; logical.TIMESTAMP.IsAdjustedToUTC {
			leaf.typ.Kind = record.Instant
		}
		return leaf.setTicks(logical.TIMESTAMP.Unit)
	case logical.IsSetTIME() && kind.IsInteger():
		leaf.typ.Kind, leaf.meaning = record.String, timeOfDay
		return leaf.setTicks(logical.TIME.Unit)
	case logical.IsSetUUID() && fixed && leaf.width == 16:
		leaf.typ.Kind, leaf.meaning = record.String, uuid
	case logical.IsSetFLOAT16() && fixed && leaf.width == 2:
		leaf.typ.Kind, leaf.meaning = record.Float32, halfFloat
	case logical.IsSetUNKNOWN():
		leaf.typ = record.Type{}
	}
	return nil
}

type timeUnit interface {
	IsSetMILLIS() bool
	IsSetMICROS() bool
	IsSetNANOS() bool
}

func (l *inputLeaf) setTicks(unit timeUnit) error {
	switch {
	case unit.IsSetMILLIS():
		l.ticks = 1e3
	case unit.IsSetMICROS():
		l.ticks = 1e6
	case unit.IsSetNANOS():
		l.ticks = 1e9
	default:
		return fmt.Errorf("column %q counts time in an unknown unit", l.path)
	}
	return nil
}
