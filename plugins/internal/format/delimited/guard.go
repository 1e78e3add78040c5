package delimited

import (
	"bytes"
	"slices"

	"github.com/sluice/sluice/engine/record"
)

// flaw is why a value cannot be written so that it reads back the same.
type flaw struct {
	cause   record.Cause
	message string
}

var (
	holdsDelimiter = &flaw{"holds-delimiter", "the value holds a delimiter or line break: set escapeChar (Hive's ESCAPED BY), choose another delimiter, or write csv"}
	holdsEnding    = &flaw{"holds-delimiter", "the record holds the line delimiter, which cannot be escaped: choose another lineDelimiter, or write csv"}
	equalsNull     = &flaw{"equals-null-format", "the value equals nullFormat, so it would read back as null: set another nullFormat, or escapeChar"}
	emptyIsNull    = &flaw{"equals-null-format", "the value is empty, as nullFormat is, so it would read back as null: set emptyAsNull if that is meant, or another nullFormat"}
)

// appendGuarded appends any value, in quotes or escaped if it needs that.
func (e *encoder) appendGuarded(dst, value []byte, last bool) ([]byte, *flaw) {
	if len(value) == 0 && e.settings.EmptyAsNull {
		return append(dst, e.null...), nil
	}
	if e.quote != 0 && e.settings.CSV.ForceQualifier {
		return e.appendQuoted(dst, value), nil
	}
	special := e.needles.in(value) || !e.onlyNeedles && slices.ContainsFunc(value, func(c byte) bool { return e.special[c] })
	switch {
	case e.quote != 0 && (special || len(value) == 0 || e.isNull(value)):
		return e.appendQuoted(dst, value), nil
	case e.isNull(value):
		return e.appendNotNull(dst, value)
	case !special:
		return append(dst, value...), nil
	case e.escape != 0:
		return e.appendEscaped(dst, value, nil)
	}
	start := len(dst)
	dst = append(dst, value...)
	end := len(dst)
	if !last {
		dst = append(dst, e.delimiter...)
	}
	if e.fieldEnd(dst, start, false) < end || e.ending.Marks() == "\r\n" && bytes.ContainsAny(value, "\r\n") {
		return dst, holdsDelimiter
	}
	return dst[:end], nil
}

func (e *encoder) appendQuoted(dst, value []byte) []byte {
	dst = append(dst, e.quote)
	if e.escape != 0 {
		for _, c := range value {
			if c == e.quote || c == e.escape {
				dst = append(dst, e.escape)
			}
			dst = append(dst, c)
		}
		return append(dst, e.quote)
	}
	for {
		at := bytes.IndexByte(value, e.quote)
		if at < 0 {
			return append(append(dst, value...), e.quote)
		}
		dst, value = append(append(dst, value[:at+1]...), e.quote), value[at+1:]
	}
}

// appendEscaped escapes as Hive does with serialization.escape.crlf set.
func (e *encoder) appendEscaped(dst, value, separators []byte) ([]byte, *flaw) {
	start := len(dst)
	for _, c := range value {
		switch {
		case c == '\n':
			dst = append(dst, e.escape, 'n')
		case c == '\r':
			dst = append(dst, e.escape, 'r')
		case c != e.delimiter[0] && c != e.escape && !slices.Contains(separators, c):
			dst = append(dst, c)
		case c == 'n' || c == 'r':
			return dst, holdsDelimiter
		default:
			dst = append(dst, e.escape, c)
		}
	}
	if e.isNull(dst[start:]) {
		return dst, equalsNull
	}
	return dst, nil
}

// appendNotNull writes a value that equals nullFormat, by escaping one of its characters.
func (e *encoder) appendNotNull(dst, value []byte) ([]byte, *flaw) {
	at := bytes.IndexFunc(value, func(r rune) bool { return r != 'n' && r != 'r' })
	switch {
	case len(value) == 0:
		return dst, emptyIsNull
	case e.escape == 0 || at < 0:
		return dst, equalsNull
	case slices.Contains(value, e.escape):
		return e.appendEscaped(dst, value, nil)
	}
	return append(append(append(dst, value[:at]...), e.escape), value[at:]...), nil
}
