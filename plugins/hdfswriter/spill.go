package hdfswriter

import (
	"unsafe"

	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/plugins/internal/filestore"
)

// spill keeps columns in a temporary file, as they lie in memory.
type spill struct {
	filestore.Scratch
	buffer  []byte
	columns record.Batch
}

// segment is some rows of every column: for each its arrays, and then its text.
type segment struct {
	offset     int64
	size, rows int
}

// arrays returns the memory of a column's fixed-width values.
func arrays(c *record.Column) [2][]byte {
	switch kind := c.Type.Kind; {
	case kind.InSpans():
		return [2][]byte{raw(c.Spans)}
	case kind == record.Float32 || kind == record.Float64:
		return [2][]byte{raw(c.Floats)}
	case kind == record.Decimal:
		return [2][]byte{raw(c.Decimals)}
	case kind == record.Timestamp || kind == record.Instant:
		return [2][]byte{raw(c.Ints), raw(c.Nanos)}
	}
	return [2][]byte{raw(c.Ints)}
}

// raw is for elements that hold no pointer.
func raw[T record.Presence | record.Span | record.Int128 | int64 | int32 | float64](values []T) []byte {
	var one T
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(one)))
}

func (s *spill) write(columns []*record.Column) (segment, error) {
	s.buffer = s.buffer[:0]
	for _, c := range columns {
		values := arrays(c)
		for _, part := range [...][]byte{raw(c.Nulls), values[0], values[1], raw([]int64{int64(len(c.Data))}), c.Data} {
			s.buffer = append(s.buffer, part...)
		}
	}
	offset, err := s.Append(s.buffer)
	return segment{offset: offset, size: len(s.buffer), rows: columns[0].Len()}, err
}

// read returns columns with the types of like. They last until the next call.
func (s *spill) read(at segment, like []*record.Column) ([]*record.Column, error) {
	s.buffer = s.buffer[:at.size] // it has held this segment before
	if err := s.Fill(s.buffer, at.offset); err != nil {
		return nil, err
	}
	s.columns.Reset()
	rest := s.buffer
	for _, model := range like {
		c := s.columns.NewColumn(model.Type, at.rows)
		values, text := arrays(c), []int64{0}
		for _, part := range [...][]byte{raw(c.Nulls), values[0], values[1], raw(text)} {
			rest = rest[copy(part, rest):]
		}
		c.Borrow(rest[:text[0]])
		rest, s.columns.Columns = rest[text[0]:], append(s.columns.Columns, c)
	}
	return s.columns.Columns, nil
}
