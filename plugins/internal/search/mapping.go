package search

import (
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/goccy/go-json"
)

// TypeKey is the key in a field's "meta" under which sluice notes a column's type, where the
// mapping's own type loses it.
const TypeKey = "sluice_type"

// Mapping is one index's mapping.
type Mapping struct {
	Index string
	Type  string          // the mapping type, on Elasticsearch 6
	Raw   json.RawMessage // what goes under "mappings" to make a like index, without any mapping type
	// Fields lists every field, objects too, each before its children. Multi-fields are left out,
	// as no document holds them. Top-level fields that Notes.Columns names come first, in its order;
	// otherwise the order is by name.
	Fields []Field
	// Dynamic is what becomes of a field that is not mapped: "true", "false", "strict" or "runtime".
	Dynamic                        string
	SourceDisabled                 bool
	SourceIncludes, SourceExcludes []string
	RoutingRequired                bool
	Notes                          Notes

	byPath map[string]int
}

// Field is one field of a mapping.
type Field struct {
	Path    string // dotted
	Parent  string // the path of the object that holds it; empty at the top
	Type    string // "object" where the mapping names none
	Format  string // of a date; empty for the server's default
	AliasOf string // the path that a field of type "alias" stands for
	// Opaque marks an object whose content is kept but not mapped.
	Opaque bool
	// NoDocValues marks a field whose doc values are switched off, so that it cannot be aggregated.
	NoDocValues bool
	// SluiceType is the type of the column that the field was made for, as record.ParseType reads
	// it. It is empty where Type says it all, or sluice did not make the field.
	SluiceType string
}

// Notes is what sluice records in a mapping's _meta, under "sluice".
type Notes struct {
	// Columns are the top-level fields, in the order of the columns that they were made for.
	Columns []string `json:"columns,omitempty"`
	// Types stands in for a field's "meta" where there can be none: on objects, for long type
	// names, and on old servers.
	Types map[string]string `json:"types,omitempty"`
	// Load is set on an index that was loaded under a working name.
	Load *Load `json:"load,omitempty"`
}

// Load marks a working index as sluice's own.
type Load struct {
	Name    string `json:"name"`    // that it is to be published under
	Index   string `json:"index"`   // its own name, so that a copy of the mapping marks nothing
	Started int64  `json:"started"` // seconds since the epoch
	// Published is set once the name has been made an alias of it.
	Published bool `json:"published,omitempty"`
}

// IsObject reports whether the field holds other fields.
func (f Field) IsObject() bool { return f.Type == "object" || f.Type == "nested" }

// IsDate reports whether the field holds dates.
func (f Field) IsDate() bool { return f.Type == "date" || f.Type == "date_nanos" }

// Field finds a field by its dotted path.
func (m *Mapping) Field(path string) (Field, bool) {
	at, ok := m.byPath[path]
	if !ok {
		return Field{}, false
	}
	return m.Fields[at], true
}

// Mappings returns the mappings of the indices that a name, alias, pattern or list stands for,
// sorted by index. A missing name gives an *Error with status 404; so does a pattern with no match.
func (c *Client) Mappings(ctx context.Context, indices string) ([]*Mapping, error) {
	var reply map[string]struct {
		Mappings json.RawMessage `json:"mappings"`
	}
	query := url.Values{"allow_no_indices": {"false"}}
	if err := c.Get(ctx, Path(indices, "_mapping"), query, &reply); err != nil {
		return nil, err
	}
	var all []*Mapping
	for _, index := range slices.Sorted(maps.Keys(reply)) {
		m, err := ParseMapping(index, reply[index].Mappings)
		if err != nil {
			return nil, err
		}
		all = append(all, m)
	}
	return all, nil
}

type property struct {
	Type       string              `json:"type"`
	Format     string              `json:"format"`
	Path       string              `json:"path"`
	Enabled    any                 `json:"enabled"`
	DocValues  any                 `json:"doc_values"`
	Meta       map[string]string   `json:"meta"`
	Properties map[string]property `json:"properties"`
}

var rootKeys = []string{
	"properties", "dynamic", "dynamic_templates", "dynamic_date_formats", "date_detection", "numeric_detection",
	"enabled", "runtime", "derived", "subobjects",
}

// ParseMapping reads what a server gives, or takes, under "mappings".
func ParseMapping(index string, raw []byte) (*Mapping, error) {
	if len(raw) == 0 {
		raw = []byte("{}")
	}
	m := &Mapping{Index: index, Raw: raw, Dynamic: "true", byPath: map[string]int{}}
	var members map[string]json.RawMessage
	if json.Unmarshal(raw, &members) == nil && len(members) == 1 {
		for key, inner := range members {
			if key == "_doc" || !strings.HasPrefix(key, "_") && !slices.Contains(rootKeys, key) {
				m.Type, m.Raw = key, inner
			}
		}
	}
	var root struct {
		Properties map[string]property `json:"properties"`
		Dynamic    any                 `json:"dynamic"`
		Source     struct {
			Enabled  any      `json:"enabled"`
			Includes []string `json:"includes"`
			Excludes []string `json:"excludes"`
		} `json:"_source"`
		Routing struct {
			Required any `json:"required"`
		} `json:"_routing"`
		Meta map[string]json.RawMessage `json:"_meta"`
	}
	if err := json.Unmarshal(m.Raw, &root); err != nil {
		return nil, fmt.Errorf("cannot read the mapping of %s: %w", index, err)
	}
	if root.Dynamic != nil {
		m.Dynamic = strings.ToLower(fmt.Sprint(root.Dynamic))
	}
	m.SourceDisabled = fmt.Sprint(root.Source.Enabled) == "false"
	m.SourceIncludes, m.SourceExcludes = root.Source.Includes, root.Source.Excludes
	m.RoutingRequired = fmt.Sprint(root.Routing.Required) == "true"
	if json.Unmarshal(root.Meta["sluice"], &m.Notes) != nil {
		m.Notes = Notes{} // none, or not ours
	}
	m.flatten("", root.Properties, m.Notes.Columns)
	return m, nil
}

func (m *Mapping) flatten(parent string, properties map[string]property, first []string) {
	for _, name := range slices.Concat(first, slices.Sorted(maps.Keys(properties))) {
		p, mapped := properties[name]
		path := name
		if parent != "" {
			path = parent + "." + name
		}
		if _, seen := m.byPath[path]; seen || !mapped {
			continue
		}
		f := Field{Path: path, Parent: parent, Type: p.Type, Format: p.Format, AliasOf: p.Path, SluiceType: p.Meta[TypeKey]}
		f.Opaque = fmt.Sprint(p.Enabled) == "false"
		f.NoDocValues = fmt.Sprint(p.DocValues) == "false"
		if f.Type == "" {
			f.Type = "object"
		}
		if f.SluiceType == "" {
			f.SluiceType = m.Notes.Types[path]
		}
		m.byPath[path] = len(m.Fields)
		m.Fields = append(m.Fields, f)
		m.flatten(path, p.Properties, nil)
	}
}
