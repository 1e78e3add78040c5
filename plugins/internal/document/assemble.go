package document

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/engine/record/jsonscan"
)

// piece is part of a value that does not stand in one place in its document.
type piece struct {
	column     int
	start, end int
	key        string // with keyed: the piece is this member of an object
	keyed      bool
	inArray    bool
}

// assembly holds the values that had to be put together from pieces.
type assembly struct {
	pieces []piece // of the current row
	text   []byte
	built  []builtValue
}

type builtValue struct {
	column, row int
	start, end  int // in text
}

// assemble makes one value for each column that the row has pieces of.
func (w *walker) assemble() {
	byPlace := func(a, b piece) int { return cmp.Or(a.column-b.column, a.start-b.start) }
	for _, p := range w.pieces {
		if c := w.columns[p.column]; c.Nulls[w.row] != record.Absent {
			whole := c.Spans[w.row]
			w.pieces = append(w.pieces, piece{column: p.column, start: int(whole.Start), end: int(whole.End)})
			c.Nulls[w.row] = record.Absent
		}
	}
	slices.SortFunc(w.pieces, byPlace)
	for rest := w.pieces; len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n].column == rest[0].column {
			n++
		}
		start := len(w.text)
		w.join(rest[:n])
		w.built = append(w.built, builtValue{rest[0].column, w.row, start, len(w.text)})
		rest = rest[n:]
	}
}

// join makes one object of pieces that are members of one, and a flat array of any others.
func (w *walker) join(pieces []piece) {
	opener, closer := byte('{'), byte('}')
	if slices.ContainsFunc(pieces, func(p piece) bool { return p.inArray || !p.keyed && w.data[p.start] != '{' }) || w.sharesKeys(pieces) {
		opener, closer = '[', ']'
	}
	w.text = append(w.text, opener)
	empty := len(w.text)
	for _, p := range pieces {
		value := w.data[p.start:p.end]
		if !p.keyed && value[0] == opener {
			value = bytes.TrimSpace(value[1 : len(value)-1])
		}
		if len(value) > 0 && len(w.text) > empty {
			w.text = append(w.text, ',')
		}
		wrapped := p.keyed && opener == '['
		if wrapped {
			w.text = append(w.text, '{')
		}
		if p.keyed {
			w.text = append(record.AppendQuoted(w.text, []byte(p.key)), ':')
		}
		if w.text = append(w.text, value...); wrapped {
			w.text = append(w.text, '}')
		}
	}
	w.text = append(w.text, closer)
}

// sharesKeys reports whether one object made of the pieces would have a key twice.
func (w *walker) sharesKeys(pieces []piece) bool {
	if len(pieces) == 1 {
		return false
	}
	keys, count := map[string]bool{}, 0
	for _, p := range pieces {
		if p.keyed {
			keys[p.key] = true
			count++
			continue
		}
		for members := jsonscan.Object(w.data, p.start); members.Next(); count++ {
			keys[string(members.Key())] = true
		}
	}
	return len(keys) < count
}

// settle lets columns borrow raw, but for those with built values, which get copies.
func (w *walker) settle(raw []byte) {
	slices.SortStableFunc(w.built, func(a, b builtValue) int { return a.column - b.column })
	built := w.built
	for column, c := range w.columns {
		if len(built) == 0 || built[0].column != column {
			c.Borrow(raw)
			continue
		}
		for row, presence := range c.Nulls {
			if presence == record.Present {
				c.SetText(row, raw[c.Spans[row].Start:c.Spans[row].End])
			}
		}
		for ; len(built) > 0 && built[0].column == column; built = built[1:] {
			c.Nulls[built[0].row] = record.Present
			c.SetText(built[0].row, w.text[built[0].start:built[0].end])
		}
	}
	w.built, w.text = w.built[:0], w.text[:0]
}
