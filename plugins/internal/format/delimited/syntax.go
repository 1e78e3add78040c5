package delimited

import (
	"bytes"
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/plugins/internal/format/lines"
)

// syntax is a dialect with its settings applied. A quote, escape or comment of 0 is none.
type syntax struct {
	delimiter []byte
	ending    lines.Ending
	quote     byte
	escape    byte
	comment   byte
	trim      bool
	null      []byte
	hasNull   bool
	nesting   []byte // Hive's separators inside a field, outermost first; nil in CSV
	needles   needles
}

func newSyntax(dialect Dialect, keys Delimiters, quoting Quoting, config string, p *job.Params) *syntax {
	s := &syntax{hasNull: true, escape: oneByte(p, "escapeChar", keys.EscapeChar, 0)}
	if dialect == Text {
		s.null = []byte(`\N`)
		s.nesting = []byte{
			oneByte(p, "collectionDelimiter", keys.CollectionDelimiter, 2),
			oneByte(p, "mapKeyDelimiter", keys.MapKeyDelimiter, 3), 4, 5, 6, 7, 8,
		}
		if p.Has(config) {
			p.Warn(config, "%s has no effect on text files; it is for csv", config)
		}
	} else {
		keys.FieldDelimiter = cmp.Or(quoting.Delimiter, keys.FieldDelimiter)
		keys.LineDelimiter = cmp.Or(quoting.RecordDelimiter, keys.LineDelimiter)
		s.setQuoting(quoting, config, p)
	}
	s.delimiter, s.ending = []byte(spelled(keys.FieldDelimiter)), lines.Ending(spelled(keys.LineDelimiter))
	switch special := string([]byte{s.quote, s.escape}); {
	case len(s.delimiter) == 0:
		s.delimiter = []byte{','}
		_ = p.Fault("fieldDelimiter", `fieldDelimiter is empty: to keep each line whole, give a character that the data lacks, such as \u0001`)
	case s.ending.Count(s.delimiter) > 0 || strings.Contains(s.ending.Marks(), string(s.delimiter)):
		_ = p.Fault("fieldDelimiter", "fieldDelimiter %q cannot be told from the end of a line: change it or lineDelimiter", s.delimiter)
	case strings.ContainsAny(string(s.delimiter)+s.ending.Marks(), strings.ReplaceAll(special, "\x00", "")):
		_ = p.Fault("fieldDelimiter", "fieldDelimiter and lineDelimiter cannot hold the quote or escape character")
	}
	s.needles = newNeedles(s.delimiter[0], cmp.Or(s.quote, s.delimiter[0]), '\n', '\r')
	if marks := s.ending.Marks(); len(marks) == 1 {
		s.needles = newNeedles(s.delimiter[0], cmp.Or(s.quote, s.delimiter[0]), marks[0], marks[0])
	}
	return s
}

func (s *syntax) setQuoting(quoting Quoting, config string, p *job.Params) {
	if quoting.UseTextQualifier == nil || *quoting.UseTextQualifier {
		s.quote = oneByte(p, config+".textQualifier", quoting.TextQualifier, '"')
	}
	switch quoting.EscapeMode {
	case 0, 1:
	case 2:
		s.escape = cmp.Or(s.escape, '\\')
	default:
		_ = p.Fault(config+".escapeMode", "escapeMode is 1 for doubled quotes or 2 for a backslash")
	}
	if s.escape == s.quote {
		s.escape = 0
	}
}

func (s *syntax) isNull(field []byte) bool { return s.hasNull && bytes.Equal(field, s.null) }

func oneByte(p *job.Params, key, setting string, standard byte) byte {
	text := spelled(setting)
	if len(text) == 1 && text[0] < utf8.RuneSelf {
		return text[0]
	}
	if text != "" {
		_ = p.Fault(key, "%q is not one ASCII character", setting)
	}
	return standard
}

var escapeSequence = regexp.MustCompile(`\\(u[0-9a-fA-F]{1,4}|x[0-9a-fA-F]{2}|[0-7]{1,3}|[tnr\\])`)

// spelled reads a delimiter as consoles and Hive DDL spell it, where JSON left the backslashes in.
func spelled(setting string) string {
	switch strings.ToLower(setting) {
	case "space", "空格":
		return " "
	case "tab":
		return "\t"
	}
	return escapeSequence.ReplaceAllStringFunc(setting, func(sequence string) string {
		if i := strings.IndexByte(`tnr\`, sequence[1]); i >= 0 {
			return "\t\n\r\\"[i : i+1]
		}
		digits, base := sequence[1:], 8
		if sequence[1] == 'u' || sequence[1] == 'x' {
			digits, base = sequence[2:], 16
		}
		code, _ := strconv.ParseInt(digits, base, 32)
		return string(rune(code))
	})
}
