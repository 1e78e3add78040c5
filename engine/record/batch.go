package record

// Batch is a run of records from one source, held by column. Its memory is reused.
//
// A reader sets Source, adds an Origin for every record (those it rejects too) and gives each
// column that many rows. Any stage may then reject or filter single rows. Such a row stays in
// the columns, with values that mean nothing, until Compact.
type Batch struct {
	Columns []*Column
	Source  string   // the file's URL, or the index
	Origins []Origin // one for each record read
	Raw     []byte   // the input's text, into which Origins and borrowing columns point; empty for columnar input
	Rejects []Reject

	asRead   []*Column
	dropped  []bool  // by row; may be shorter than the batch
	drops    int     // how many of dropped are set
	filtered int     // since Reset
	kept     []int32 // by row: its index in Origins, once rows have been taken out
	thinned  bool
	rows     []int32
	arena    []*Column
	inUse    int
	nested   []*pieces // those in use; more are kept past its end
}

// Origin is where in its source a record stood.
type Origin struct {
	// Offset tells the records of a file apart, however the file is cut into tasks and chunks:
	// the first byte in the uncompressed stream, or the row's index in a columnar file.
	Offset int64
	// Line counts from 1, from the start of the task's range. It is 0 where there are no lines.
	Line int64
	// Record is the record's text in Raw. It is unset where the source has none, as in Parquet.
	Record Span
	// ID is a document's id in Raw.
	ID Span
}

// Cause sorts dirty records into groups, such as "not-a-number". It holds no data.
type Cause string

// Reject says why a record is dirty.
type Reject struct {
	Origin  int // index in Batch.Origins; set by Batch.Reject
	Column  string
	Cause   Cause
	Message string // what is wrong and what to do; never holds the value, which may be masked
	Value   string
}

// Reset empties the batch and keeps its memory.
func (b *Batch) Reset() {
	b.Columns, b.Origins, b.Raw, b.Rejects = b.Columns[:0], b.Origins[:0], b.Raw[:0], b.Rejects[:0]
	b.asRead, b.dropped, b.nested = b.asRead[:0], b.dropped[:0], b.nested[:0]
	b.Source, b.drops, b.filtered, b.thinned, b.inUse = "", 0, 0, false, 0
}

// Len returns the number of rows in each column, dropped ones included.
func (b *Batch) Len() int {
	if b.thinned {
		return len(b.kept)
	}
	return len(b.Origins)
}

// NewColumn returns a column that lives until Reset. The caller puts it in Columns.
func (b *Batch) NewColumn(t Type, rows int) *Column {
	if b.inUse == len(b.arena) {
		b.arena = append(b.arena, &Column{})
	}
	c := b.arena[b.inUse]
	b.inUse++
	c.Reset(t, rows)
	return c
}

// newPieces returns an empty inner batch that lives until Reset.
func (b *Batch) newPieces() *pieces {
	b.nested = resized(b.nested, len(b.nested)+1)
	last := &b.nested[len(b.nested)-1]
	if *last == nil {
		*last = new(pieces)
	}
	(*last).Reset()
	return *last
}

// Constant returns a String column with the same value in every row; nil gives nulls.
func (b *Batch) Constant(value *string) *Column {
	c := b.NewColumn(Type{Kind: String}, b.Len())
	if value == nil {
		for row := range c.Nulls {
			c.Nulls[row] = Null
		}
		return c
	}
	c.Data = append(c.Data, *value...)
	for row := range c.Spans {
		c.EndText(row, 0)
	}
	return c
}

// OriginIndex returns the index in Origins of a row.
func (b *Batch) OriginIndex(row int) int {
	if b.thinned {
		return int(b.kept[row])
	}
	return row
}

// Dropped reports whether a row has been rejected or filtered.
func (b *Batch) Dropped(row int) bool { return row < len(b.dropped) && b.dropped[row] }

// Reject makes a row dirty. The first reason given for a row stands.
func (b *Batch) Reject(row int, r Reject) {
	if b.drop(row) {
		r.Origin = b.OriginIndex(row)
		b.Rejects = append(b.Rejects, r)
	}
}

// Filter drops a row on purpose.
func (b *Batch) Filter(row int) {
	if b.drop(row) {
		b.filtered++
	}
}

// Filtered returns how many rows were filtered since Reset.
func (b *Batch) Filtered() int { return b.filtered }

func (b *Batch) drop(row int) bool {
	if b.Dropped(row) {
		return false
	}
	if missing := row + 1 - len(b.dropped); missing > 0 {
		b.dropped = append(b.dropped, make([]bool, missing)...)
	}
	b.dropped[row] = true
	b.drops++
	return true
}

// Compact takes the dropped rows out of the columns.
func (b *Batch) Compact() {
	if b.drops == 0 {
		return
	}
	b.rows = b.rows[:0]
	for row := range b.Len() {
		if !b.Dropped(row) {
			b.rows = append(b.rows, int32(row))
		}
	}
	for i, c := range b.Columns {
		out := b.NewColumn(c.Type, 0)
		out.gather(c, b.rows)
		out.Borrow(c.Data)
		b.Columns[i] = out
	}
	if b.thinned {
		pick(b.kept, b.kept, b.rows)
		b.kept = b.kept[:len(b.rows)]
	} else {
		b.kept = append(b.kept[:0], b.rows...)
	}
	b.thinned, b.dropped, b.drops = true, b.dropped[:0], 0
}

// KeepAsRead remembers the present columns as the ones that the reader delivered.
func (b *Batch) KeepAsRead() { b.asRead = append(b.asRead[:0], b.Columns...) }

// AsRead returns the columns that the reader delivered. Their rows go by index in Origins.
func (b *Batch) AsRead() []*Column { return b.asRead }

// Text returns a part of Raw.
func (b *Batch) Text(s Span) []byte { return b.Raw[s.Start:s.End] }
