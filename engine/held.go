package engine

import "github.com/sluice/sluice/engine/record"

// Held is a record's place and text, copied out of its batch for a sink that may learn of its
// rejection later.
type Held struct {
	Source       string
	Line, Offset int64
	ID           []byte
	// Record is the record as it was read: the source's text, or else a JSON array of its values.
	Record []byte
	values bool
}

// Hold copies a row's origin to the end of buf, and returns buf. A sink passes the same buffer
// for all the rows that it sends together, and leaves it unchanged while it needs them.
func Hold(buf []byte, b *record.Batch, row int) ([]byte, Held) {
	return holdOrigin(buf, b, b.OriginIndex(row))
}

func holdOrigin(buf []byte, b *record.Batch, index int) ([]byte, Held) {
	origin := b.Origins[index]
	held := Held{Source: b.Source, Line: origin.Line, Offset: origin.Offset}
	start := len(buf)
	buf = append(buf, b.Text(origin.ID)...)
	middle := len(buf)
	if held.values = len(b.Raw) == 0; held.values {
		buf = appendValues(buf, b.AsRead(), index)
	} else {
		buf = append(buf, b.Text(origin.Record)...)
	}
	held.ID, held.Record = buf[start:middle:middle], buf[middle:len(buf):len(buf)]
	return buf, held
}

func appendValues(buf []byte, columns []*record.Column, row int) []byte {
	buf = append(buf, '[')
	for i, c := range columns {
		if i > 0 {
			buf = append(buf, ',')
		}
		buf = record.AppendJSON(buf, c, row)
	}
	return append(buf, ']')
}
