package record

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/engine/record/jsonscan"
)

// nesting converts JSON to a List, Map or Struct. It takes the values apart into one JSON column
// for each inner type, converts those columns whole, and puts the values together again.
type nesting struct {
	inner  []*Converter
	fields []Field
	index  map[string]int // of a struct's fields, by name and by lower-case name
	keys   [][]byte       // a struct's keys, quoted and with their colons
	silent bool           // only the parts are wanted, so no text is made
}

// pieces is a batch whose rows are the items, the entries or the structs of one column.
type pieces struct {
	Batch
	count int
	parts Parts
	keys  [][]byte
}

func (r router) toNested(from, to Type) ([]stage, error) {
	f, opts := from.Kind, r.opts
	if to.Kind != List && (f == List || f != String && f < JSON) {
		return nil, nil
	}
	if f != String && f != JSON {
		// The leaves are then in our own form, whatever the column's text looks like.
		opts = Options{Zone: opts.Zone, Round: opts.Round}
	}
	n := &nesting{fields: to.Fields, index: map[string]int{}, silent: opts.partsOnly}
	for i, field := range to.Fields {
		inner, err := NewConverter(field.Name, jsonType, field.Type, opts, r.defaults)
		if err != nil {
			return nil, err
		}
		n.inner = append(n.inner, inner)
		n.keys = append(n.keys, append(AppendQuoted(nil, []byte(field.Name)), ':'))
		n.index[field.Name] = i
	}
	for i, field := range to.Fields {
		if _, taken := n.index[strings.ToLower(field.Name)]; !taken {
			n.index[strings.ToLower(field.Name)] = i
		}
	}
	if k := to.Kind; k == List && len(n.inner) != 1 || k == Map && len(n.inner) != 2 {
		return nil, fmt.Errorf("%s lacks its inner types", to)
	}
	return append(toJSON(from), stage{to, n.convert}), nil
}

func (n *nesting) convert(p pass) {
	s, kind := p.batch.newPieces(), p.out.Type.Kind
	for i := range n.inner {
		c := s.NewColumn(jsonType, 0)
		if kind != Map || i > 0 {
			c.Borrow(p.in.Data)
		}
		s.Columns = append(s.Columns, c)
	}
	starts := resized(s.parts.starts, p.out.Len()+1)
	starts[0], s.count = 0, 0
	for row, presence := range p.out.Nulls {
		if presence == Present {
			p.check(row, n.split(s, kind, p.in, row))
		}
		starts[row+1] = int32(s.count)
	}
	s.Origins = resized(s.Origins, s.count)
	for i, inner := range n.inner {
		s.Columns[i] = inner.Convert(&s.Batch, s.Columns[i])
	}
	s.parts = Parts{s.Columns, starts}
	p.out.parts = &s.parts
	for _, r := range s.Rejects {
		p.reject(s.parts.Row(r.Origin), &fault{r.Cause, "in " + r.Column + ": " + r.Message})
	}
	for piece := 0; kind == Map && piece < s.count; piece++ {
		if s.Columns[0].Nulls[piece] != Present {
			p.reject(s.parts.Row(piece), errNullKey)
		}
	}
	if !n.silent {
		n.print(p, s)
	}
}

func (n *nesting) print(p pass, s *pieces) {
	for row := range p.rows {
		first, end := s.parts.Of(row)
		start := len(p.out.Data)
		switch p.out.Type.Kind {
		case List:
			p.out.Data = s.appendList(p.out.Data, first, end)
		case Map:
			var f *fault
			p.out.Data, f = s.appendMap(p.out.Data, first, end)
			p.check(row, f)
		default:
			p.out.Data = s.appendStruct(p.out.Data, first, n.keys)
		}
		p.out.EndText(row, start)
	}
}

// add starts a piece with no values yet.
func (s *pieces) add() int {
	for _, c := range s.Columns {
		c.Nulls = append(c.Nulls, Absent)
		c.Spans = append(c.Spans, Span{})
	}
	s.count++
	return s.count - 1
}

func (s *pieces) set(column, piece, start, end int) {
	c := s.Columns[column]
	c.Nulls[piece], c.Spans[piece] = Present, Span{uint32(start), uint32(end)}
	if c.Data[start] == 'n' {
		c.Nulls[piece] = Null
	}
}

func (n *nesting) split(s *pieces, kind Kind, in *Column, row int) *fault {
	data, at := in.Data[:in.Spans[row].End], int(in.Spans[row].Start)
	switch {
	case kind == List && data[at] != '[':
		s.set(0, s.add(), at, len(data))
		return nil
	case kind == List:
		items := jsonscan.Array(data, at)
		for items.Next() {
			start, end := items.Value()
			if items.Err() == nil {
				s.set(0, s.add(), start, end)
			}
		}
		return jsonFault(items.Err())
	case data[at] != '{':
		return errNotObject
	}
	piece, field := 0, -1
	if kind == Struct {
		piece = s.add()
	}
	members := jsonscan.Object(data, at)
	for members.Next() {
		if kind == Map {
			piece, field = s.add(), 1
			keys := s.Columns[0]
			start := len(keys.Data)
			keys.Data = AppendQuoted(keys.Data, members.Key())
			s.set(0, piece, start, len(keys.Data))
		} else if field = n.find(members.Key(), field+1); field < 0 {
			return errUnknownField
		} else if s.Columns[field].Nulls[piece] != Absent {
			return errRepeatedKey
		}
		if start, end := members.Value(); members.Err() == nil {
			s.set(field, piece, start, end)
		}
	}
	return jsonFault(members.Err())
}

func jsonFault(err error) *fault {
	if err != nil {
		return errNotJSON
	}
	return nil
}

// find returns the struct field for a key, or -1. Keys mostly come in order, so it tries a guess first.
func (n *nesting) find(key []byte, guess int) int {
	if guess < len(n.fields) && n.fields[guess].Name == string(key) {
		return guess
	}
	if i, ok := n.index[string(key)]; ok {
		return i
	}
	if i, ok := n.index[string(bytes.ToLower(key))]; ok {
		return i
	}
	return -1
}

func (s *pieces) appendList(dst []byte, first, end int) []byte {
	dst = append(dst, '[')
	for i := first; i < end; i++ {
		if i > first {
			dst = append(dst, ',')
		}
		dst = AppendJSON(dst, s.Columns[0], i)
	}
	return append(dst, ']')
}

func (s *pieces) appendStruct(dst []byte, piece int, keys [][]byte) []byte {
	dst = append(dst, '{')
	for i, c := range s.Columns {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = AppendJSON(append(dst, keys[i]...), c, piece)
	}
	return append(dst, '}')
}

func (s *pieces) appendMap(dst []byte, first, end int) ([]byte, *fault) {
	dst, s.keys = append(dst, '{'), s.keys[:0]
	for i := first; i < end; i++ {
		if i > first {
			dst = append(dst, ',')
		}
		start := len(dst)
		if dst = AppendJSON(dst, s.Columns[0], i); dst[start] != '"' {
			dst = append(insertByte(dst, start, '"'), '"')
		}
		s.keys = append(s.keys, dst[start:])
		dst = AppendJSON(append(dst, ':'), s.Columns[1], i)
	}
	slices.SortFunc(s.keys, bytes.Compare)
	if len(slices.CompactFunc(s.keys, bytes.Equal)) < end-first {
		return dst, errRepeatedKey
	}
	return append(dst, '}'), nil
}
