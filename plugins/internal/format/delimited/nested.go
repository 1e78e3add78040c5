package delimited

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/engine/record/jsonscan"
)

var (
	readsAsEmpty = &flaw{"ambiguous-nested", "Hive's text cannot tell an array of one empty item from an empty array: write parquet, or make the column a string to get JSON"}
	readsAsNull  = &flaw{"ambiguous-nested", "Hive's text cannot tell an array or struct of one null from null: write parquet, or make the column a string to get JSON"}
	notNested    = &flaw{"ambiguous-nested", "the value does not fit the column's type"}
)

// nestedPrinter writes lists, maps and structs as Hive's LazySimpleSerDe reads them.
type nestedPrinter struct {
	*encoder
	top        record.Type
	separators []byte
	zone       func() *time.Location
}

func (e *encoder) newNestedPrinter(c engine.Output) (*nestedPrinter, error) {
	if depth(c.Type) > len(e.nesting) {
		return nil, fmt.Errorf("Hive's text has separators for %d levels of nesting, and %s needs %d: write parquet, or make the column a string to get JSON", //nolint:staticcheck // a proper noun
			len(e.nesting), c.Type, depth(c.Type))
	}
	n := &nestedPrinter{encoder: e, top: c.Type, separators: e.nesting[:depth(c.Type)], zone: e.defaults.Zone.Location}
	for i, separator := range n.separators {
		if e.special[separator] || slices.Contains(n.separators[:i], separator) {
			return nil, fmt.Errorf("%q would separate two levels of %s: change fieldDelimiter, collectionDelimiter or mapKeyDelimiter", separator, c.Type)
		}
	}
	if c.Options.Zone != "" {
		zone, err := record.LoadZone(c.Options.Zone)
		n.zone = func() *time.Location { return zone }
		return n, err
	}
	return n, nil
}

func (n *nestedPrinter) append(dst, value []byte, scratch *[]byte) ([]byte, *flaw) {
	return n.appendValue(dst, value, n.top, 0, scratch)
}

func (n *nestedPrinter) appendValue(dst, value []byte, t record.Type, level int, scratch *[]byte) ([]byte, *flaw) {
	switch {
	case value[0] == 'n':
		return append(dst, n.null...), nil
	case value[0] == '"':
		var err error
		if *scratch, err = jsonscan.Unquote((*scratch)[:0], value); err != nil {
			return dst, notNested
		}
		return n.appendLeafText(dst, *scratch, t.Kind)
	case !t.Kind.IsNested():
		return n.appendLeafText(dst, value, t.Kind)
	}
	start, count := len(dst), 0
	var problem *flaw
	separate := func() {
		if count++; count > 1 {
			dst = append(dst, n.nesting[level])
		}
	}
	if t.Kind == record.List {
		for items := jsonscan.Array(value, 0); problem == nil && items.Next(); {
			separate()
			dst, problem = n.appendValue(dst, items.Bytes(), t.Fields[0].Type, level+1, scratch)
		}
	}
	for members := jsonscan.Object(value, 0); t.Kind != record.List && problem == nil && members.Next(); {
		separate()
		if t.Kind == record.Struct {
			dst, problem = n.appendValue(dst, members.Bytes(), t.Fields[count-1].Type, level+1, scratch)
		} else if dst, problem = n.appendLeafText(dst, members.Key(), t.Fields[0].Type.Kind); problem == nil {
			dst, problem = n.appendValue(append(dst, n.nesting[level+1]), members.Bytes(), t.Fields[1].Type, level+2, scratch)
		}
	}
	switch {
	case t.Kind == record.List && count == 1 && len(dst) == start:
		problem = cmp.Or(problem, readsAsEmpty)
	case n.isNull(dst[start:]):
		problem = cmp.Or(problem, readsAsNull)
	}
	return dst, problem
}

func (n *nestedPrinter) appendLeafText(dst, text []byte, kind record.Kind) ([]byte, *flaw) {
	switch kind {
	case record.Timestamp:
		text = bytes.Replace(text, []byte("T"), []byte(" "), 1)
	case record.Instant:
		moment, err := time.Parse(time.RFC3339Nano, string(text))
		if err != nil {
			return dst, notNested
		}
		text = moment.In(n.zone()).AppendFormat(nil, "2006-01-02 15:04:05.999999999")
	}
	switch special := slices.ContainsFunc(text, func(c byte) bool { return n.special[c] || slices.Contains(n.separators, c) }); {
	case special && n.escape != 0:
		return n.appendEscaped(dst, text, n.separators)
	case special:
		return dst, holdsDelimiter
	case n.isNull(text):
		return n.appendNotNull(dst, text)
	}
	return append(dst, text...), nil
}
