package esreader

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/plugins/internal/document"
	"github.com/sluice/sluice/plugins/internal/search"
)

const defaultDateFormat = "strict_date_optional_time||epoch_millis"

// mappedKinds says what a mapping's types hold. Any other is JSON.
var mappedKinds = map[string]record.Kind{
	"boolean": record.Bool, "byte": record.Int8, "short": record.Int16, "integer": record.Int32, "long": record.Int64,
	"unsigned_long": record.Decimal, "half_float": record.Number, "float": record.Number, "double": record.Number,
	"scaled_float": record.Number, "date": record.Instant, "date_nanos": record.Instant, "binary": record.Bytes,

	"keyword": record.String, "constant_keyword": record.String, "wildcard": record.String, "text": record.String,
	"match_only_text": record.String, "search_as_you_type": record.String, "token_count": record.String,
	"ip": record.String, "version": record.String, "icu_collation_keyword": record.String,

	"object": record.JSON, "nested": record.JSON, "flattened": record.JSON, "geo_point": record.JSON, "geo_shape": record.JSON,
}

// dayFormats are the usual date formats that have no time of day.
var dayFormats = []string{"date", "basic_date", "year_month_day", "yyyy-MM-dd", "yyyyMMdd", "yyyy/MM/dd", "uuuu-MM-dd"}

// field is what all the indices say about one path.
type field struct {
	path   string
	holds  record.Type
	format string // of a date
	// bare says that its values are JSON numbers or booleans, unless the mapping coerced them.
	bare bool
	// countable says that the server can count its values, and noted that sluice made it for a column.
	countable, noted bool
	inNested         bool
	// open says that documents may hold anything below it, with no mapping.
	open    bool
	aliasOf string
	// clash says how the indices disagree, if no type holds all their values.
	clash string

	index, mapped string // the first index that has it, and its type there
}

// catalog is the merged mappings of the indices that are read.
type catalog struct {
	mappings []*search.Mapping
	fields   map[string]*field
	paths    []string // in the mappings' order
	tops     []string // the fields that no object holds
}

func newCatalog(mappings []*search.Mapping) *catalog {
	c := &catalog{mappings: mappings, fields: map[string]*field{}}
	for _, m := range mappings {
		for _, mapped := range m.Fields {
			f := describe(m, mapped)
			if known := c.fields[f.path]; known != nil {
				known.merge(f)
				continue
			}
			c.fields[f.path], c.paths = f, append(c.paths, f.path)
			if mapped.Parent == "" {
				c.tops = append(c.tops, f.path)
			}
		}
	}
	return c
}

func describe(m *search.Mapping, mapped search.Field) *field {
	f := &field{path: mapped.Path, index: m.Index, mapped: mapped.Type, aliasOf: mapped.AliasOf, holds: mappedType(mapped.Type)}
	kind := f.holds.Kind
	f.bare = kind.IsNumeric() || kind == record.Bool
	f.open = kind == record.JSON && (!mapped.IsObject() || mapped.Opaque)
	f.countable = !mapped.NoDocValues && (f.bare || mapped.IsDate() || mapped.Type == "keyword" || mapped.Type == "ip")
	f.noted = slices.Contains(m.Notes.Columns, mapped.Path)
	for parent, ok := m.Field(mapped.Parent); ok; parent, ok = m.Field(parent.Parent) {
		f.inNested = f.inNested || parent.Type == "nested"
	}
	if mapped.IsDate() {
		f.format = cmp.Or(mapped.Format, defaultDateFormat)
		if slices.Contains(dayFormats, strings.TrimPrefix(f.format, "strict_")) {
			f.holds.Kind = record.Date
		}
	}
	if noted, err := record.ParseType(mapped.SluiceType); err == nil {
		f.holds, f.noted, f.bare = noted, true, false
	}
	return f
}

func mappedType(name string) record.Type {
	switch kind := cmp.Or(mappedKinds[name], record.JSON); kind {
	case record.Decimal:
		return record.Type{Kind: kind, Precision: 20}
	default:
		return record.Type{Kind: kind, Loose: kind == record.Number}
	}
}

// merge widens a field to hold another index's values too.
func (f *field) merge(other *field) {
	a, b := f.holds.Kind, other.holds.Kind
	agree := true
	switch {
	case f.holds.Equal(other.holds):
	case a.IsInteger() && b.IsInteger():
		f.holds.Kind = max(a, b)
	case a.IsNumeric() && b.IsNumeric():
		f.holds = record.Type{Kind: record.Number, Loose: f.holds.Loose || other.holds.Loose}
	case a.IsTemporal() && b.IsTemporal():
		f.holds = record.Type{Kind: record.Instant}
	case a == record.String && b == record.String:
		f.holds = stringType
	case a >= record.JSON && b >= record.JSON:
		f.holds = jsonType
	default:
		agree = false
	}
	// Formats are tried in order, so more at the end change no value that the others read.
	if strings.HasPrefix(other.format, f.format+"||") {
		f.format = other.format
	} else if !strings.HasPrefix(f.format+"||", other.format+"||") {
		agree = false
	}
	if f.clash == "" && (!agree || f.aliasOf != other.aliasOf) {
		f.clash = fmt.Sprintf("%s in %s but %s in %s", f.spelling(), f.index, other.spelling(), other.index)
	}
	f.bare, f.countable, f.noted = f.bare && other.bare, f.countable && other.countable, f.noted && other.noted
	f.open, f.inNested = f.open || other.open, f.inNested || other.inNested
}

func (f *field) spelling() string {
	if detail := f.format + f.aliasOf; detail != "" {
		return fmt.Sprintf("%s (%s)", f.mapped, detail)
	}
	return f.mapped
}

// above returns the nearest mapped field that holds a path, or nil.
func (c *catalog) above(path string) *field {
	for dot := strings.LastIndexByte(path, '.'); dot > 0; dot = strings.LastIndexByte(path[:dot], '.') {
		if f := c.fields[path[:dot]]; f != nil {
			return f
		}
	}
	return nil
}

// withheld says why the indices cannot give all that the filter keeps of a path ("" is the whole
// document), or returns "".
func (c *catalog) withheld(path string, filter document.Filter) string {
	for _, m := range c.mappings {
		if m.SourceDisabled {
			return fmt.Sprintf("%s stores no _source, so only _id, _index and _routing can be read from it", m.Index)
		}
		stored := document.Filter{Includes: m.SourceIncludes, Excludes: m.SourceExcludes}
		for _, f := range m.Fields {
			wanted := path == "" || strings.HasPrefix(f.Path+".", path+".") || f.Path == path
			if !stored.Idle() && wanted && !f.IsObject() && f.AliasOf == "" && stored.Judge(f.Path) < document.KeepMost && filter.Judge(f.Path) >= document.KeepMost {
				return fmt.Sprintf("the mapping of %s leaves %s out of _source, so its values are not stored; to read the rest, name it in excludes", m.Index, f.Path)
			}
		}
	}
	return ""
}
