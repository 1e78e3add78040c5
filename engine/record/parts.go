package record

import "slices"

// Parts is a nested column taken apart, for writers that store its inner values by column.
type Parts struct {
	// Columns has one column for each of the type's Fields. Their rows are the items of all the
	// lists, the entries of all the maps, or the structs that are present.
	Columns []*Column
	starts  []int32 // by outer row, and one more
}

// Of returns the inner rows that belong to an outer row.
func (p *Parts) Of(row int) (first, end int) { return int(p.starts[row]), int(p.starts[row+1]) }

// Row returns the outer row that an inner row belongs to.
func (p *Parts) Row(inner int) int {
	after, _ := slices.BinarySearch(p.starts, int32(inner)+1)
	return after - 1
}

// Inner returns the parts of one of Columns that is itself nested.
func (p *Parts) Inner(field int) *Parts { return p.Columns[field].parts }

// Splitter takes apart the columns of one nested type. It is safe for concurrent use.
type Splitter struct{ fromText *Converter }

// NewSplitter prepares for a List, Map or Struct. The name is the column's, for rejects.
func NewSplitter(name string, t Type, d Defaults) (*Splitter, error) {
	fromText, err := NewConverter(name, jsonType, t, Options{partsOnly: true}, Defaults{Zone: d.Zone})
	return &Splitter{fromText}, err
}

// Split parses the column's text, unless a conversion has left the parts with it. Rows that are not
// Present have no inner rows. A value that does not fit the type is rejected.
func (s *Splitter) Split(b *Batch, c *Column) *Parts {
	if c.hasParts() {
		return c.parts
	}
	return s.fromText.Convert(b, c).parts
}

// hasParts is false too if a row became null after it was taken apart.
func (c *Column) hasParts() bool {
	if c.parts == nil {
		return false
	}
	for row, presence := range c.Nulls {
		if first, end := c.parts.Of(row); presence != Present && first < end {
			return false
		}
	}
	return true
}
