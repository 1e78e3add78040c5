package lines

import (
	"errors"
	"io"
	"slices"

	"github.com/segmentio/asm/utf8"

	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/plugins/internal/charset"
	"github.com/sluice/sluice/plugins/internal/codec"
)

// BadEncoding is the cause of a record with bytes that do not decode or characters that do not encode.
const BadEncoding record.Cause = "bad-encoding"

// Piece says where in its file a chunk's text stood. A format keeps one in each chunk's ReaderState.
type Piece struct {
	ending   Ending
	charset  *charset.Charset
	encoded  bool // Next left the text in the file's encoding
	offset   int64
	line     int64
	lines    int
	original []byte // the text before Transcode
}

// Transcode turns the batch's Raw into UTF-8, which is not validated yet.
func (p *Piece) Transcode(b *record.Batch) {
	if p.encoded {
		decoded, _ := p.charset.Decode(p.original[:0], b.Raw, true)
		b.Raw, p.original = decoded, b.Raw
	}
}

// Locate gives each Origin its Line and Offset, from its Record. It rejects the records that did
// not decode, and points their Record at the original bytes, which it may add to the end of Raw.
func (p *Piece) Locate(b *record.Batch) {
	p.Place(b)
	if !utf8.Valid(b.Raw) {
		rejectUndecoded(b, p.charset)
	}
}

// Place is Locate without the check of the bytes, for a format whose parser checks them. Such a
// format calls ExplainUndecoded afterwards.
func (p *Piece) Place(b *record.Batch) {
	p.number(b)
	if p.encoded {
		p.placeInOriginal(b)
	} else {
		for i := range b.Origins {
			b.Origins[i].Offset = p.offset + int64(b.Origins[i].Record.Start)
		}
	}
}

// ExplainUndecoded does for the records that a parser rejected what Locate would have.
func (p *Piece) ExplainUndecoded(b *record.Batch) {
	for i, reject := range b.Rejects {
		if span := &b.Origins[reject.Origin].Record; !utf8.Valid(b.Text(*span)) {
			b.Rejects[i] = undecoded(b, span, p.charset)
			b.Rejects[i].Origin = reject.Origin
		}
	}
}

func (p *Piece) number(b *record.Batch) {
	if p.onePerLine(b) {
		for i := range b.Origins {
			b.Origins[i].Line = p.line + int64(i)
		}
		return
	}
	line, at := p.line, uint32(0)
	for i := range b.Origins {
		origin := &b.Origins[i]
		line += int64(p.ending.Count(b.Raw[at:origin.Record.Start]))
		origin.Line, at = line, origin.Record.Start
	}
}

// onePerLine reports whether each line starts one record, which saves counting.
func (p *Piece) onePerLine(b *record.Batch) bool {
	if len(b.Origins) != p.lines || p.lines == 0 || p.ending.Marks() != "\r\n" || b.Raw[len(b.Raw)-1] != '\n' {
		return false
	}
	for _, origin := range b.Origins[1:] {
		if b.Raw[origin.Record.Start-1] != '\n' {
			return false
		}
	}
	return true
}

// placeInOriginal sets offsets in the file's own bytes, as only those are known at the start of a range.
func (p *Piece) placeInOriginal(b *record.Batch) {
	var restored []byte
	line, at, original := p.line, 0, 0
	for i := range b.Origins {
		origin := &b.Origins[i]
		for ; line < origin.Line; line++ {
			at += p.ending.skip(b.Raw[at:])
			original += p.ending.skip(p.original[original:])
		}
		if start := int(origin.Record.Start); at < start {
			restored = p.charset.Restore(restored[:0], b.Raw[at:start])
			at, original = start, min(original+len(restored), len(p.original))
		}
		origin.Offset = p.offset + int64(original)
	}
}

// DecodeReplayed decodes the records of a replayed batch that were saved as their original bytes,
// since the job's encoding may be right by now, and rejects those that still do not decode.
func (f *Files) DecodeReplayed(b *record.Batch) {
	for row := range b.Origins {
		span := &b.Origins[row].Record
		if start := len(b.Raw); !utf8.Valid(b.Text(*span)) {
			b.Raw, _ = f.charset.Decode(b.Raw, b.Text(*span), true)
			*span = record.Span{Start: uint32(start), End: uint32(len(b.Raw))}
		}
	}
	rejectUndecoded(b, f.charset)
}

func rejectUndecoded(b *record.Batch, from *charset.Charset) {
	for row := range b.Origins {
		if span := &b.Origins[row].Record; !utf8.Valid(b.Text(*span)) {
			b.Reject(row, undecoded(b, span, from))
		}
	}
}

// undecoded points span at the record's original bytes, and returns why it is dirty.
func undecoded(b *record.Batch, span *record.Span, from *charset.Charset) record.Reject {
	if start := len(b.Raw); !from.IsUTF8() {
		b.Raw = from.Restore(b.Raw, b.Text(*span))
		*span = record.Span{Start: uint32(start), End: uint32(len(b.Raw))}
	}
	return record.Reject{
		Cause:   BadEncoding,
		Message: "the record has bytes that are not " + from.Name + ": set encoding to the one that the file was saved in",
	}
}

// decoding turns a stream into UTF-8, for encodings in which records cannot be found first.
type decoding struct {
	charset *charset.Charset
	in      io.Reader
	encoded []byte
	decoded []byte
	at      int   // in decoded
	end     error // io.EOF or codec.ErrNextEntry, once in has returned it
}

func (d *decoding) Read(p []byte) (int, error) {
	for d.at == len(d.decoded) {
		if d.end == nil {
			d.encoded = slices.Grow(d.encoded, 64<<10)
			n, err := d.in.Read(d.encoded[len(d.encoded):cap(d.encoded)])
			if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, codec.ErrNextEntry) {
				return 0, err
			}
			d.encoded, d.end = d.encoded[:len(d.encoded)+n], err
		} else if len(d.encoded) == 0 {
			return 0, d.end
		}
		var used int
		d.decoded, used = d.charset.Decode(d.decoded[:0], d.encoded, d.end != nil)
		d.encoded, d.at = append(d.encoded[:0], d.encoded[used:]...), 0
	}
	n := copy(p, d.decoded[d.at:])
	d.at += n
	return n, nil
}
