package esreader

import (
	"bytes"

	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/engine/record/jsonscan"
)

// shape is what a column does with arrays when sluice chose its type. To an index 5, [5] and
// [[5],null] are the same value, and no query tells them apart; so such a column reads them as the
// index does. A type that the job names takes each value as it stands.
type shape string

const (
	asItStands shape = ""
	oneValue   shape = "value" // an array of one value is that value, and of none is null
	flatList   shape = "list"  // arrays within the array are opened
)

// tidy returns a field's column in the pick's shape.
func (d *decoder) tidy(b *record.Batch, p pick, c *record.Column) *record.Column {
	if p.Shape == asItStands && !p.Bare && !d.emptyAsNull {
		return c
	}
	reshape, coerced := false, false
	for row, presence := range c.Nulls {
		if presence != record.Present {
			continue
		}
		switch text := c.Text(row); text[0] {
		case '"':
			if d.emptyAsNull && len(bytes.Trim(text[1:len(text)-1], " ")) == 0 {
				c.Nulls[row] = record.Null
			} else if p.Bare && !coerced {
				coerced = true
				d.warnOnce(b, row, p, "a document has a string where the mapping has numbers or booleans; it is read as the value that it spells, and as null if empty")
			}
		case '[':
			reshape = reshape || p.Shape == oneValue || p.Shape == flatList && bytes.IndexByte(text[1:], '[') >= 0
		}
	}
	if !reshape {
		return c
	}
	out := b.NewColumn(jsonType, c.Len())
	copy(out.Nulls, c.Nulls)
	for row, presence := range c.Nulls {
		if presence != record.Present {
			continue
		}
		text, start := c.Text(row), len(out.Data)
		if text[0] != '[' {
			out.SetText(row, text)
			continue
		}
		var leaves leafCount
		out.Data = leaves.appendAll(append(out.Data, '['), text, p.Shape == flatList)
		out.Data = append(bytes.TrimSuffix(out.Data, []byte(",")), ']')
		out.EndText(row, start)
		switch {
		case p.Shape == flatList && leaves.arrays == 1 || p.Shape == oneValue && leaves.values > 1:
			continue // the latter does not convert, and so is dirty
		case p.Shape == oneValue && leaves.values == 0:
			out.Nulls[row] = record.Null
		case p.Shape == oneValue:
			out.Spans[row] = record.Span{Start: uint32(start + 1), End: uint32(len(out.Data) - 1)}
		}
		d.warnOnce(b, row, p, "a document has brackets that the column lacks; its values are read without them, as the index reads them")
	}
	return out
}

type leafCount struct{ arrays, values int }

// appendAll appends what a valid array holds at any depth, with a comma after each.
func (n *leafCount) appendAll(dst, array []byte, withNulls bool) []byte {
	n.arrays++
	for items := jsonscan.Array(array, 0); items.Next(); {
		if item := items.Bytes(); item[0] == '[' {
			dst = n.appendAll(dst, item, withNulls)
		} else if item[0] != 'n' || withNulls {
			dst = append(append(dst, item...), ',')
			n.values++
		}
	}
	return dst
}

func (d *decoder) warnOnce(b *record.Batch, row int, p pick, message string) {
	field := p.Path.String()
	if _, said := d.warned.LoadOrStore(field+message, true); !said {
		d.log.Warn(message+`; give the column the type "json" to keep it as written`, "field", field, "id", string(b.Text(b.Origins[row].ID)))
	}
}
