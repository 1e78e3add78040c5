package parquet

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/plugins/internal/format/parquet/page"
)

// entryOverhead is counted for each entry, besides its value, towards the size of a batch.
const entryOverhead = 8

// leafData is one batch's share of one leaf, between Next and Decode.
type leafData struct {
	levels
	present int
	size    int
	plain   []byte        // the present values; a boolean takes a byte
	spans   []record.Span // of values that vary in length: in plain, or else in dictionary
	// dictionary is set while every value is in it.
	dictionary *pageDictionary

	// Set by Decode.
	column *record.Column
	flaws  []flaw
	// How far a nested column has been put together.
	entry, value int
}

func (d *leafData) reset() {
	*d = leafData{levels: levels{d.defs[:0], d.reps[:0]}, plain: d.plain[:0], spans: d.spans[:0]}
}

// findSpans fills spans with the places of plain values, counted from base, and returns their size.
func findSpans(spans []record.Span, plain []byte, base int) (size int, ok bool) {
	at := int64(0)
	for i := range spans {
		if at+4 > int64(len(plain)) {
			return 0, false
		}
		start := at + 4
		at = start + int64(le.Uint32(plain[at:]))
		spans[i] = record.Span{Start: uint32(int64(base) + start), End: uint32(int64(base) + at)}
	}
	return int(at), at <= int64(len(plain))
}

func (d *leafData) newSpans(count int) []record.Span {
	d.spans = resized(d.spans, len(d.spans)+count)
	return d.spans[len(d.spans)-count:]
}

// copyOut moves values from a dictionary into plain.
func (d *leafData) copyOut(from *pageDictionary, spans []record.Span) {
	for i, span := range spans {
		start := len(d.plain) + 4
		d.plain = append(d.plain, from.plain[span.Start-4:span.End]...)
		spans[i] = record.Span{Start: uint32(start), End: uint32(len(d.plain))}
	}
}

func (c *cursor) plainValues(d *leafData, count int) error {
	if d.dictionary != nil {
		d.copyOut(d.dictionary, d.spans)
		d.dictionary = nil
	}
	size, ok := count*c.leaf.width, true
	if c.leaf.width == 0 {
		size, ok = findSpans(d.newSpans(count), c.plain, len(d.plain))
	}
	if !ok || size > len(c.plain) {
		return errShortPage
	}
	d.plain, c.plain, d.size = append(d.plain, c.plain[:size]...), c.plain[size:], d.size+size
	return nil
}

func (c *cursor) booleans(d *leafData, count int) error {
	d.plain = resized(d.plain, len(d.plain)+count)
	if err := page.Read(&c.runs, d.plain[len(d.plain)-count:]); err != nil {
		return errShortPage
	}
	return nil
}

func (c *cursor) dictionaryValues(d *leafData, count int) error {
	c.ids = resized(c.ids, count)
	if err := page.Read(&c.runs, c.ids); err != nil {
		return fmt.Errorf("a page is damaged: %w", err)
	}
	from, width := c.dictionary, c.leaf.width
	if int64(slices.Max(c.ids)) >= int64(from.entries) {
		return errors.New("the file is damaged: a value is not in its dictionary")
	}
	if width == 0 {
		spans, size := d.newSpans(count), 0
		for i, id := range c.ids {
			spans[i] = from.spans[id]
			size += int(spans[i].End - spans[i].Start)
		}
		if d.size += size; len(d.plain) == 0 {
			d.dictionary = from
		} else {
			d.copyOut(from, spans)
		}
		return nil
	}
	at := len(d.plain)
	d.plain, d.size = slices.Grow(d.plain, count*width+slack)[:at+count*width], d.size+count*width
	out, plain := d.plain[:cap(d.plain)], from.plain[:cap(from.plain)]
	for _, id := range c.ids {
		if value := plain[int(id)*width:]; width <= 16 {
			block := [16]byte(value)
			*(*[16]byte)(out[at:]) = block
		} else {
			copy(out[at:], value[:width])
		}
		at += width
	}
	return nil
}
