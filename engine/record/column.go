package record

import "slices"

// Presence says whether a row has a value in a column.
type Presence uint8

// A value is present, null, or absent from its document.
const (
	Present Presence = iota
	Null
	Absent
)

// Span is a range of bytes in a buffer.
type Span struct{ Start, End uint32 }

// Column holds one field of every row in a batch. Only the slices that its Kind names are in
// use, and their entries for rows that are not Present mean nothing.
//
// A stage never changes a column that it was handed: it makes another with Batch.NewColumn.
// That keeps the record as it was read at hand for the dirty file.
type Column struct {
	Type     Type
	Nulls    []Presence
	Ints     []int64
	Nanos    []int32
	Floats   []float64
	Decimals []Int128
	Spans    []Span
	Data     []byte

	parts    *Parts // of a nested column, if it was made from them
	borrowed bool
	own      []byte // the column's own buffer, set aside while Data is borrowed
}

// Len returns the number of rows.
func (c *Column) Len() int { return len(c.Nulls) }

// Text returns a row's value in a column held in spans.
func (c *Column) Text(row int) []byte {
	s := c.Spans[row]
	return c.Data[s.Start:s.End]
}

// SetText copies value into the column's buffer as the row's value.
func (c *Column) SetText(row int, value []byte) {
	start := len(c.Data)
	c.Data = append(c.Data, value...)
	c.EndText(row, start)
}

// EndText makes what was appended to Data since start the row's value.
func (c *Column) EndText(row, start int) {
	c.Spans[row] = Span{uint32(start), uint32(len(c.Data))}
}

// Borrow points the spans into data, which must stay unchanged until the batch is reset.
func (c *Column) Borrow(data []byte) {
	if !c.borrowed {
		c.own, c.borrowed = c.Data, true
	}
	c.Data = slices.Clip(data)
}

// Reset empties the column, keeping its memory, and gives it rows rows, all Present.
func (c *Column) Reset(t Type, rows int) {
	if c.borrowed {
		c.Data, c.borrowed = c.own, false
	}
	c.Type, c.Data, c.Nulls, c.parts = t, c.Data[:0], c.Nulls[:0], nil
	c.Resize(rows)
}

// Resize changes the number of rows and keeps the values. New rows are Present.
func (c *Column) Resize(rows int) {
	had := min(len(c.Nulls), rows)
	c.Nulls = resized(c.Nulls, rows)
	clear(c.Nulls[had:])
	switch k := c.Type.Kind; {
	case k.InSpans():
		c.Spans = resized(c.Spans, rows)
	case k == Float32 || k == Float64:
		c.Floats = resized(c.Floats, rows)
	case k == Decimal:
		c.Decimals = resized(c.Decimals, rows)
	case k == Timestamp || k == Instant:
		c.Nanos = resized(c.Nanos, rows)
		fallthrough
	default:
		c.Ints = resized(c.Ints, rows)
	}
}

// Append adds copies of the given rows of src, which has the same type.
func (c *Column) Append(src *Column, rows []int32) {
	at := c.Len()
	c.gather(src, rows)
	if !c.Type.Kind.InSpans() {
		return
	}
	for i, row := range rows {
		if src.Nulls[row] == Present {
			c.SetText(at+i, src.Text(int(row)))
		}
	}
}

// gather adds the given rows of src. Spans still point into src's buffer.
func (c *Column) gather(src *Column, rows []int32) {
	at := c.Len()
	c.Resize(at + len(rows))
	pick(c.Nulls[at:], src.Nulls, rows)
	switch k := c.Type.Kind; {
	case k.InSpans():
		pick(c.Spans[at:], src.Spans, rows)
	case k == Float32 || k == Float64:
		pick(c.Floats[at:], src.Floats, rows)
	case k == Decimal:
		pick(c.Decimals[at:], src.Decimals, rows)
	case k == Timestamp || k == Instant:
		pick(c.Nanos[at:], src.Nanos, rows)
		fallthrough
	default:
		pick(c.Ints[at:], src.Ints, rows)
	}
}

func pick[T any](dst, src []T, rows []int32) {
	dst = dst[:len(rows)]
	for i, row := range rows {
		dst[i] = src[row]
	}
}

func resized[T any](s []T, n int) []T {
	if n > cap(s) {
		s = slices.Grow(s, n-len(s))
	}
	return s[:n]
}
