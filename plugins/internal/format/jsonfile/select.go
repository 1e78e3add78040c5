package jsonfile

import (
	"errors"
	"slices"
	"strings"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/engine/record/jsonscan"
	"github.com/sluice/sluice/plugins/internal/document"
	"github.com/sluice/sluice/plugins/internal/format"
)

// selectColumns finds the job's columns in the sample, which gives them their types.
func (d *decoder) selectColumns(selectors []format.Selector, s *sample) ([]engine.Input, []document.Path, error) {
	var faults []error
	keys := document.Infer(s.documents)
	paths := make([]document.Path, len(selectors))
	for i, selector := range selectors {
		var err error
		paths[i], err = d.pathOf(selector, keys, s)
		faults = append(faults, err)
	}
	if err := errors.Join(faults...); err != nil {
		return nil, nil, err
	}
	columns := make([]engine.Input, len(selectors))
	for i, values := range s.extract(paths) {
		columns[i] = engine.Input{Name: paths[i].String(), Type: jsonType, As: document.InferColumn(values)}
		if len(paths[i]) == 1 && !paths[i][0].IsIndex {
			columns[i].Name = paths[i][0].Key
		}
		if len(s.documents) > 0 && !slices.ContainsFunc(values.Nulls, func(p record.Presence) bool { return p != record.Absent }) {
			faults = append(faults, d.explainMissing(selectors[i], paths[i], s))
		}
	}
	return columns, paths, errors.Join(faults...)
}

func (d *decoder) pathOf(selector format.Selector, keys record.Schema, s *sample) (document.Path, error) {
	name := selector.Name
	isKey := keys.Index(name) >= 0
	if selector.Index != nil && !isKey {
		if len(keys) > 0 {
			return nil, d.params.Fault(selector.Key, "the keys of a JSON document have no fixed positions; give the column a name in place of its index: the first documents have %s", strings.Join(keys.Names()[:min(len(keys), 20)], ", "))
		}
		return document.Path{{Index: *selector.Index, IsIndex: true}}, nil
	}
	path, err := document.ParsePath(name)
	switch {
	case !isKey && err != nil:
		return nil, d.params.Fault(selector.Key, "%v", err)
	case !isKey:
		return path, nil
	case err == nil && len(path) > 1 && s.spelling(path, func(a, b string) bool { return a == b }) != nil:
		return nil, d.params.Fault(selector.Key, "the documents have %q both as one key and as a path; write %s for the key or $.%s for the path", name, document.Key(name), path)
	}
	return document.Key(name), nil
}

// explainMissing is about a column that no document in the sample has. It may only be rare.
func (d *decoder) explainMissing(selector format.Selector, path document.Path, s *sample) error {
	for _, wanted := range []document.Path{path, document.Key(selector.Name)} {
		if found := s.spelling(wanted, strings.EqualFold); found != nil && !slices.Equal(found, path) {
			return d.params.Fault(selector.Key, "none of the first %d documents has %q, and keys are case-sensitive; did you mean %q?", len(s.documents), path.String(), found.String())
		}
	}
	d.params.Warn(selector.Key, "none of the first %d documents has %q, so it may be null in every record", len(s.documents), path.String())
	return nil
}

func (s *sample) extract(paths []document.Path) []*record.Column {
	var b record.Batch
	// Every row takes room in every column.
	for _, text := range s.documents[:min(len(s.documents), 8*chunkCells/len(paths))] {
		start := len(b.Raw)
		b.Raw = append(b.Raw, text...)
		b.Origins = append(b.Origins, record.Origin{Record: record.Span{Start: uint32(start), End: uint32(len(b.Raw))}})
	}
	newFiller(detail{Paths: paths, Columns: len(paths)}).fill(&b)
	return b.Columns
}

// spelling gives the path as the first document that has it spells it, or nil.
func (s *sample) spelling(path document.Path, equal func(a, b string) bool) document.Path {
	found := slices.Clone(path)
	for _, text := range s.documents {
		if spell(text, 0, found, equal) {
			return found
		}
	}
	return nil
}

// spell reports whether the value at text[at] has the path, and then rewrites its keys.
func spell(text []byte, at int, path document.Path, equal func(a, b string) bool) bool {
	if len(path) == 0 {
		return true
	}
	if path[0].IsIndex {
		for items, i := jsonscan.Array(text, at), 0; items.Next(); i++ {
			if i == path[0].Index {
				return spell(text, items.Start(), path[1:], equal)
			}
		}
		return false
	}
	for members := jsonscan.Object(text, at); members.Next(); {
		if key := string(members.Key()); equal(key, path[0].Key) && spell(text, members.Start(), path[1:], equal) {
			path[0].Key = key
			return true
		}
	}
	return false
}
