package delimited

import (
	"bytes"

	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/plugins/internal/format/lines"
)

// codedBit marks, in table.ends, a field whose value is not simply its text or the inside of its quotes.
const codedBit = 1 << 31

// table is where the fields of a text end. Fields are numbered through the whole text.
type table struct {
	ends   []uint32 // by field
	rows   []uint32 // by row: the number of fields up to its end
	coded  []uint32 // the fields that get codedBit
	faults []uint32 // the fields with text after their closing quote
	quoted bool     // the text has a quote
	open   bool     // the text ends inside quotes
	opened int      // splitLine: where the last quote opened
}

// split finds the rows and fields of whole records.
func (s *syntax) split(text []byte, t *table) {
	*t = table{ends: t.ends[:0], rows: t.rows[:0], coded: t.coded[:0], faults: t.faults[:0]}
	t.quoted = s.quote != 0 && bytes.IndexByte(text, s.quote) >= 0
	if s.inBlocks() {
		s.splitBlocks(text, t)
	} else {
		s.splitLines(text, t)
	}
	if t.open {
		t.faults = append(t.faults, uint32(len(t.ends)))
	}
	if s.afterRows(text, t) < len(text) {
		t.endRow(len(text))
	}
	for _, field := range t.coded {
		t.ends[field] |= codedBit
	}
}

// afterRows returns where the text goes on after the rows found so far.
func (s *syntax) afterRows(text []byte, t *table) int {
	if len(t.rows) == 0 {
		return 0
	}
	end := int(t.ends[t.rows[len(t.rows)-1]-1])
	return end + s.ending.At(text[end:])
}

func (t *table) endRow(at int) {
	t.ends = append(t.ends, uint32(at))
	t.rows = append(t.rows, uint32(len(t.ends)))
}

// splitLines is split for any syntax.
func (s *syntax) splitLines(text []byte, t *table) {
	for at := 0; at < len(text); {
		end, next := s.ending.Line(text[at:])
		if t.open = s.splitLine(text[:at+end], at, t.open, t); !t.open {
			t.endRow(at + end)
		}
		at += next
	}
}

// splitLine notes the delimiters in text from at on, which is one line without its ending. It
// reports whether the line ends inside quotes.
func (s *syntax) splitLine(text []byte, at int, inside bool, t *table) bool {
	if !inside && s.isComment(text[at:]) {
		return false
	}
	escaped := s.quote == 0 && s.escape != 0 && bytes.IndexByte(text[at:], s.escape) >= 0
	for {
		if !inside && s.quote != 0 {
			if first := len(text) - len(s.trimLeft(text[at:])); first < len(text) && text[first] == s.quote {
				inside, t.opened, at = true, first, first+1
			}
		}
		if inside {
			if at = s.afterQuotes(text, at); at < 0 {
				return true
			}
		}
		end := s.fieldEnd(text, at, escaped)
		if inside && len(s.trimLeft(text[at:end])) > 0 {
			t.faults = append(t.faults, uint32(len(t.ends)))
		}
		if inside || escaped || s.trim {
			t.coded = append(t.coded, uint32(len(t.ends)))
		}
		if end == len(text) {
			return false
		}
		t.ends = append(t.ends, uint32(end))
		at, inside = end+len(s.delimiter), false
	}
}

func (s *syntax) isComment(line []byte) bool {
	return s.comment != 0 && len(line) > 0 && line[0] == s.comment
}

// afterQuotes returns the index after the quote that closes a field, or -1.
func (s *syntax) afterQuotes(text []byte, at int) int {
	for ; at < len(text); at++ {
		switch c := text[at]; {
		case c == s.quote && (at+1 == len(text) || text[at+1] != s.quote):
			return at + 1
		case c == s.quote || c == s.escape && s.escape != 0:
			at++
		}
	}
	return -1
}

// fieldEnd returns the index of the next delimiter, or len(text).
func (s *syntax) fieldEnd(text []byte, at int, escaped bool) int {
	for ; at < len(text); at++ {
		if !escaped {
			skip := bytes.IndexByte(text[at:], s.delimiter[0])
			if skip < 0 {
				break
			}
			at += skip
		} else if text[at] == s.escape {
			at++
			continue
		}
		if text[at] == s.delimiter[0] && bytes.HasPrefix(text[at:], s.delimiter) {
			return at
		}
	}
	return len(text)
}

func (s *syntax) isBlank(c byte) bool {
	return s.trim && (c == ' ' || c == '\t') && c != s.delimiter[0]
}

func (s *syntax) trimLeft(text []byte) []byte {
	for len(text) > 0 && s.isBlank(text[0]) {
		text = text[1:]
	}
	return text
}

// decode returns the value of a field, which is a part of raw or is added to its end.
func (s *syntax) decode(raw []byte, field record.Span) (grown []byte, value record.Span, null bool) {
	text := s.trimLeft(raw[field.Start:field.End])
	field.Start = field.End - uint32(len(text))
	for ; len(text) > 0 && s.isBlank(text[len(text)-1]); field.End-- {
		text = text[:len(text)-1]
	}
	start := len(raw)
	switch {
	case s.quote != 0 && len(text) >= 2 && text[0] == s.quote:
		raw = s.unquote(raw, text[1:len(text)-1])
	case s.isNull(text):
		return raw, field, true
	case s.quote == 0 && s.escape != 0 && bytes.IndexByte(text, s.escape) >= 0:
		raw = s.unescape(raw, text)
	default:
		return raw, field, false
	}
	return raw, record.Span{Start: uint32(start), End: uint32(len(raw))}, false
}

func (s *syntax) unquote(dst, text []byte) []byte {
	if s.escape == 0 {
		for {
			at := bytes.IndexByte(text, s.quote)
			if at < 0 || at+1 == len(text) {
				return append(dst, text...)
			}
			dst, text = append(dst, text[:at+1]...), text[at+2:]
		}
	}
	for at := 0; at < len(text); at++ {
		if c := text[at]; (c == s.quote || c == s.escape) && at+1 < len(text) && (text[at+1] == s.quote || text[at+1] == s.escape) {
			at++
		}
		dst = append(dst, text[at])
	}
	return dst
}

// unescape follows Hive: n and r stand for line breaks, and any other character for itself.
func (s *syntax) unescape(dst, text []byte) []byte {
	for {
		at := bytes.IndexByte(text, s.escape)
		if at < 0 || at+1 == len(text) {
			return append(dst, text...)
		}
		c := text[at+1]
		switch c {
		case 'n':
			c = '\n'
		case 'r':
			c = '\r'
		}
		dst, text = append(append(dst, text[:at]...), c), text[at+2:]
	}
}

// framer is the lines.Spanner of a syntax with quotes.
type framer struct {
	*syntax
	scratch table
}

func (f *framer) Cut(text []byte, final bool) (int, error) {
	whole, _ := f.ending.Cut(text, final)
	end, inside := f.Scan(text[:whole], false)
	switch {
	case !final:
		return end, nil
	case inside:
		return 0, &lines.SyntaxError{
			At:      end + f.Opened(text[end:]),
			Message: "the quote that opens here never closes: close it, or use fileType text if quotes are plain data",
		}
	}
	return len(text), nil
}

func (f *framer) Scan(text []byte, inside bool) (end int, stillInside bool) {
	switch {
	case bytes.IndexByte(text, f.quote) >= 0:
	case inside:
		return 0, true
	default:
		return len(text), false
	}
	if f.inBlocks() {
		return f.scanBlocks(text, inside)
	}
	return f.scanLines(text, inside)
}

func (f *framer) scanLines(text []byte, inside bool) (end int, stillInside bool) {
	t := &f.scratch
	for at := 0; at < len(text); {
		length, next := f.ending.Line(text[at:])
		t.ends, t.coded, t.faults = t.ends[:0], t.coded[:0], t.faults[:0]
		inside = f.splitLine(text[:at+length], at, inside, t)
		if at += next; !inside && next > length {
			end = at
		}
	}
	return end, inside
}

func (f *framer) Opened(text []byte) int {
	if _, inside := f.scanLines(text, false); inside {
		return f.scratch.opened
	}
	return -1
}
