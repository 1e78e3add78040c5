package delimited

import (
	"encoding/base64"

	"github.com/sluice/sluice/engine/record"
)

// delivered returns the type in which a column of the declared type leaves the decoder. All is
// text, but for the two things that Hive stores in its own way.
func (s *syntax) delivered(declared record.Type) record.Type {
	switch {
	case declared.Kind == record.Bytes:
		return declared
	case declared.Kind.IsNested() && s.nesting != nil && depth(declared) <= len(s.nesting):
		return record.Type{Kind: record.JSON}
	}
	return stringType
}

// depth is how many levels of separators a type takes.
func depth(t record.Type) (levels int) {
	for _, field := range t.Fields {
		levels = max(levels, depth(field.Type))
	}
	return levels + ownLevels(t)
}

func ownLevels(t record.Type) int {
	switch t.Kind {
	case record.Map:
		return 2
	case record.List, record.Struct:
		return 1
	}
	return 0
}

// unpack turns a column of fields into the type that delivered gave.
func (s *syntax) unpack(b *record.Batch, in *record.Column, to, declared record.Type) *record.Column {
	out := b.NewColumn(to, in.Len())
	copy(out.Nulls, in.Nulls)
	for row, presence := range in.Nulls {
		if presence != record.Present {
			continue
		}
		start, field := len(out.Data), in.Text(row)
		if to.Kind == record.JSON {
			var fits bool
			if out.Data, fits = s.appendJSON(out.Data, field, declared, 0); !fits {
				b.Reject(row, record.Reject{Cause: wrongWidth, Message: "a struct has more fields than " + declared.String() + ": correct the column's type"})
				out.Nulls[row] = record.Null
			}
		} else if decoded, err := base64.StdEncoding.AppendDecode(out.Data, field); err == nil {
			out.Data = decoded
		} else {
			out.Data = append(out.Data, field...) // as Hive does
		}
		out.EndText(row, start)
	}
	return out
}

// appendJSON turns a value in Hive's text into JSON whose leaves are strings.
func (s *syntax) appendJSON(dst, text []byte, t record.Type, level int) (_ []byte, fits bool) {
	switch {
	case s.isNull(text):
		return append(dst, "null"...), true
	case !t.Kind.IsNested():
		return s.appendLeaf(dst, text), true
	}
	brackets := "{}"
	if t.Kind == record.List {
		brackets = "[]"
	}
	dst, fits = append(dst, brackets[0]), true
	for i, more := 0, len(text) > 0 || t.Kind == record.Struct; more && fits; i++ {
		if i > 0 {
			dst = append(dst, ',')
		}
		var item []byte
		item, text, more = s.cut(text, s.nesting[level])
		switch {
		case t.Kind == record.List:
			dst, fits = s.appendJSON(dst, item, t.Fields[0].Type, level+1)
		case t.Kind == record.Map:
			key, value, paired := s.cut(item, s.nesting[level+1])
			if dst = append(s.appendLeaf(dst, key), ':'); paired {
				dst, fits = s.appendJSON(dst, value, t.Fields[1].Type, level+2)
			} else {
				dst = append(dst, "null"...)
			}
		case i < len(t.Fields):
			dst = append(record.AppendQuoted(dst, []byte(t.Fields[i].Name)), ':')
			dst, fits = s.appendJSON(dst, item, t.Fields[i].Type, level+1)
		default:
			fits = false
		}
	}
	return append(dst, brackets[1]), fits
}

func (s *syntax) appendLeaf(dst, text []byte) []byte {
	if s.escape != 0 {
		text = s.unescape(nil, text)
	}
	return record.AppendQuoted(dst, text)
}

// cut is bytes.Cut at a separator that is not escaped.
func (s *syntax) cut(text []byte, separator byte) (before, after []byte, found bool) {
	for at := 0; at < len(text); at++ {
		if text[at] == separator {
			return text[:at], text[at+1:], true
		} else if text[at] == s.escape && s.escape != 0 {
			at++
		}
	}
	return text, nil, false
}
