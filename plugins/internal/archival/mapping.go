package archival

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/goccy/go-json"

	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/plugins/internal/search"
)

// longestTerm is the most bytes that Lucene takes in one term.
const longestTerm = 32766

type object = map[string]any

// Mapping returns the index's mapping, or nil if there is no index.
func (a *Archive) Mapping(ctx context.Context) (*search.Mapping, error) {
	version, err := a.Client.Version(ctx)
	if err != nil {
		return nil, err
	}
	if !version.Has(search.Typeless) {
		return nil, fmt.Errorf("an archive needs Elasticsearch 7 or later, or OpenSearch, and the server is %s", version)
	}
	mappings, err := a.Client.Mappings(ctx, a.Index)
	switch {
	case search.Is(err, "index_not_found_exception"):
		return nil, nil
	case err != nil:
		return nil, err
	case len(mappings) != 1:
		return nil, fmt.Errorf("%s stands for %d indices, and an archive has one", a.Client.URL(a.Index), len(mappings))
	}
	return mappings[0], nil
}

// NeedIndex is Mapping for an index that must be there.
func (a *Archive) NeedIndex(ctx context.Context) (*search.Mapping, error) {
	mapping, err := a.Mapping(ctx)
	if err == nil && mapping == nil {
		err = fmt.Errorf("%s: there is no such index; check its name, or rebuild it with sluice archive reindex", a.Client.URL(a.Index))
	}
	return mapping, err
}

// Settle gives each field its type, and refuses an index that might turn away a record which has
// passed sluice's checks. It reports whether the index exists, and changes nothing.
func (s *Schema) Settle(ctx context.Context) (exists bool, err error) {
	mapping, err := s.archive.Mapping(ctx)
	if exists = mapping != nil; err != nil {
		return false, err
	} else if !exists {
		mapping = &search.Mapping{}
	}
	if mapping.RoutingRequired || mapping.SourceDisabled || len(mapping.SourceIncludes)+len(mapping.SourceExcludes) > 0 {
		return true, s.params.Fault("index", "%s requires a routing or does not keep its whole _source, so it cannot hold an archive's pointers; name another", mapping.Index)
	}
	const advice = "name another index, or delete this one and rebuild it with sluice archive reindex"
	for i := range s.fields {
		f := &s.fields[i]
		there, mapped := mapping.Field(f.label)
		usual := "text"
		if f.Name == s.time.Name {
			usual = "date"
		}
		f.mappingType, f.mapped, f.longest = cmp.Or(f.Type, there.Type, usual), mapped, 0
		switch {
		case mapped && there.Type != f.mappingType:
			return true, s.params.Fault(f.key, "%s is of type %s in the index; %s", f.label, there.Type, advice)
		case fieldKinds[f.mappingType] == record.Unknown:
			return true, s.params.Fault(f.key, "%s is of type %s in the index, which an archive does not fill; %s", f.label, there.Type, advice)
		case there.Format != "" && !strings.Contains(there.Format, "date_optional_time"):
			return true, s.params.Fault(f.key, "the index reads %s as %s, and an archive sends ISO 8601; %s", f.label, there.Format, advice)
		}
		if f.mappingType == "keyword" || f.Analyzer == "keyword" || mapped && keepsWhole(mapping.Raw, f.label) {
			f.longest = longestTerm
		}
	}
	return exists, nil
}

type property struct {
	Type        string              `json:"type"`
	Analyzer    string              `json:"analyzer"`
	IgnoreAbove *int                `json:"ignore_above"`
	Fields      map[string]property `json:"fields"`
	Properties  map[string]property `json:"properties"`
}

// keepsWhole reports whether a field, or a subfield of it, makes one term of a value however long.
func keepsWhole(mapping []byte, path string) bool {
	var p property
	if json.Unmarshal(mapping, &p) != nil {
		return true
	}
	for name := range strings.SplitSeq(path, ".") {
		p = p.Properties[name]
	}
	whole := p.Analyzer == "keyword"
	for _, sub := range p.Fields {
		whole = whole || sub.Analyzer == "keyword" || sub.Type == "keyword" && sub.IgnoreAbove == nil
	}
	return whole
}

func (f *field) mapping() object {
	m := object{"type": f.mappingType}
	if f.Analyzer != "" {
		m["analyzer"] = f.Analyzer
	}
	if f.Type == "" && f.mappingType == "text" {
		m["fields"] = object{"keyword": object{"type": "keyword", "ignore_above": 256}}
	}
	return m
}

// Prepare creates the index, or adds the fields that it lacks, and settles the schema on the result.
func (s *Schema) Prepare(ctx context.Context) error {
	a := s.archive
	put := func(path string, body object) error {
		return a.Client.JSON(ctx, search.Request{Method: http.MethodPut, Path: path, Body: body, Repeatable: true}, nil)
	}
	mapping, err := a.Mapping(ctx)
	if err == nil && mapping == nil {
		body := object{}
		if len(s.settings.IndexSettings) > 0 {
			body["settings"] = json.RawMessage(s.settings.IndexSettings)
		}
		if err = put(search.Path(a.Index), body); err == nil || search.Is(err, "resource_already_exists_exception") {
			mapping, err = a.NeedIndex(ctx) // a template may have given it fields
		}
	}
	if err != nil {
		return fmt.Errorf("preparing the index: %w", err)
	}
	if _, err := s.Settle(ctx); err != nil {
		return err
	}
	missing := object{}
	for name, m := range map[string]object{
		"doc_id": {"type": "keyword"}, "hdfs_path": {"type": "keyword"}, "version": {"type": "long", "index": false},
		"offset": {"type": "long", "index": false}, "length": {"type": "integer", "index": false},
		"checksum": {"type": "keyword", "index": false, "doc_values": false},
	} {
		if _, mapped := mapping.Field(name); !mapped {
			missing[name] = m
		}
	}
	for i := range s.fields {
		if f := &s.fields[i]; !f.mapped {
			missing[f.label] = f.mapping()
		}
	}
	if len(missing) == 0 {
		return nil
	}
	if err := put(search.Path(a.Index, "_mapping"), object{"properties": missing}); err != nil {
		return fmt.Errorf("adding the archive's fields to the index: %w", err)
	}
	return nil
}

// Refresh makes what has been indexed show in searches.
func (a *Archive) Refresh(ctx context.Context) error {
	return a.Client.JSON(ctx, search.Request{Method: http.MethodPost, Path: search.Path(a.Index, "_refresh"), Repeatable: true}, nil)
}
