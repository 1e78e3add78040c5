package eswriter

import (
	"bytes"
	"errors"
	"strings"
	"time"

	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/plugins/internal/search"
	"github.com/sluice/sluice/plugins/internal/search/bulk"
)

// indexName is the job's index, which may be filled in from each record.
type indexName struct {
	parts []namePart
	// mappingType is what followed a slash, if it is fixed.
	mappingType string
	// folded says that a mapping type from a field is part of the name. Types could have capitals,
	// so the name is put in lower case.
	folded bool
}

type namePart struct {
	text    string
	field   string
	lower   bool
	pattern *record.Pattern
	ref     *ref
}

func (p namePart) kind() record.Kind {
	if p.pattern != nil {
		return record.Timestamp
	}
	return record.String
}

func parseIndexName(text string) (indexName, error) {
	var n indexName
	for rest := strings.TrimPrefix(strings.TrimSpace(text), "/"); rest != ""; {
		at := strings.IndexAny(rest, "{/")
		if at < 0 {
			at = len(rest)
		}
		if at > 0 {
			n.parts, rest = append(n.parts, namePart{text: rest[:at]}), rest[at:]
			continue
		}
		if rest[0] == '/' && !strings.Contains(rest, "{") {
			n.mappingType = strings.Trim(rest, "/")
			break
		}
		if rest[0] == '/' {
			n.parts, n.folded, rest = append(n.parts, namePart{text: "-"}), true, rest[1:]
			continue
		}
		inside, after, closed := strings.Cut(rest[1:], "}")
		if !closed {
			return n, errors.New("a { is never closed")
		}
		part, err := parseNamePart(inside)
		if err != nil {
			return n, err
		}
		n.parts, rest = append(n.parts, part), after
	}
	return n, search.CheckName(n.sample())
}

func parseNamePart(inside string) (part namePart, err error) {
	part.field = inside
	if at := strings.IndexAny(inside, "|:"); at >= 0 {
		part.field = inside[:at]
		if format := strings.TrimSpace(inside[at+1:]); format == "lower" {
			part.lower = true
		} else {
			part.pattern, err = record.ParsePattern(format)
		}
	}
	if strings.TrimSpace(part.field) == "" {
		err = errors.New("{} must hold a field's name")
	}
	return part, err
}

func (n indexName) varies() bool {
	return len(n.parts) > 1 || len(n.parts) == 1 && n.parts[0].field != ""
}

// sample is the name, or one of those that it stands for.
func (n indexName) sample() string {
	var name []byte
	for _, p := range n.parts {
		switch {
		case p.pattern != nil:
			name = p.pattern.Append(name, time.Unix(0, 0).UTC())
		case p.field != "":
			name = append(name, '0')
		default:
			name = append(name, p.text...)
		}
	}
	return n.final(name)
}

func (n indexName) final(filled []byte) string {
	if n.folded {
		return strings.ToLower(string(filled))
	}
	return string(filled)
}

// String shows fields by name.
func (n indexName) String() string {
	var name strings.Builder
	for _, p := range n.parts {
		if name.WriteString(p.text); p.field != "" {
			name.WriteString("{" + p.field + "}")
		}
	}
	return name.String()
}

// fill appends a row's index name, or rejects the row.
func (n indexName) fill(dst []byte, b *record.Batch, values []*record.Column, row int) []byte {
	for _, p := range n.parts {
		if p.ref == nil {
			dst = append(dst, p.text...)
			continue
		}
		switch c := values[p.ref.slot]; {
		case c.Nulls[row] != record.Present || p.pattern == nil && len(c.Text(row)) == 0:
			b.Reject(row, record.Reject{Column: p.field, Cause: bulk.BadIndexName, Message: "the index name needs this value, but it is null, empty or missing"})
		case p.pattern != nil:
			dst = p.pattern.Append(dst, time.Unix(c.Ints[row], int64(c.Nanos[row])).UTC())
		case p.lower:
			dst = append(dst, bytes.ToLower(c.Text(row))...)
		default:
			dst = append(dst, c.Text(row)...)
		}
	}
	return dst
}
