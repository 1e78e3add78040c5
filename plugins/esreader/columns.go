package esreader

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/engine/record/jsonscan"
	"github.com/sluice/sluice/plugins/internal/document"
)

// choice is a column on its way into the plan.
type choice struct {
	pick
	input engine.Input
	key   string // its place in the job
	named bool   // by the job
	field *field // nil unless it is a mapped field
}

// settleColumns checks the job's columns against the mappings, and gives each its type.
func (p *planner) settleColumns(ctx context.Context, documents bool) (layout, []engine.Input, error) {
	l := layout{Indices: p.indexNames()}
	var choices []*choice
	var faults []error
	add := func(key string, c column, path document.Path) {
		chosen, err := p.choose(key, c, path)
		if faults = append(faults, err); err == nil {
			choices = append(choices, chosen)
		}
	}
	for _, listed := range p.listColumns(documents) {
		if listed.Name != "*" {
			add(listed.key, listed.column, nil)
			continue
		}
		l.Closed = true
		for _, name := range p.topFields() {
			add(listed.key, column{Name: name, Type: listed.Type}, document.Key(name))
		}
	}
	if err := errors.Join(faults...); err != nil {
		return l, nil, err
	}
	if len(choices) == 0 && len(p.hits) > 0 {
		return l, nil, p.params.Fault(p.columnKey, `the mapping of %s has no field to read; name the documents' keys in column, or read them whole with "column": ["_source"]`, p.index)
	} else if len(choices) == 0 {
		add("", column{Name: record.SourceColumn}, nil) // no records, but a writer needs some column
	}
	if err := p.survey(ctx, choices); err != nil {
		return l, nil, err
	}
	var inputs []engine.Input
	for _, c := range choices {
		l.Picks, inputs = append(l.Picks, c.pick), append(inputs, c.input)
	}
	return l, inputs, nil
}

type listedColumn struct {
	column
	key string
}

// listColumns spells out the columns that the job's settings stand for.
func (p *planner) listColumns(documents bool) (list []listedColumn) {
	s := p.settings
	add := func(key, name string) { list = append(list, listedColumn{column{Name: name}, key}) }
	if documents {
		add("index", record.SourceColumn)
		add("index", record.IDColumn)
		add("index", record.RoutingColumn)
		return list
	}
	if s.ContainsID {
		add("containsId", record.IDColumn)
	}
	switch {
	case s.Full:
		add("full", hitColumn)
	case s.OutputJSON:
		add("es.output.json", record.SourceColumn)
	case len(s.Column) == 0:
		add("index", "*")
	default:
		for i, c := range s.Column {
			list = append(list, listedColumn{c, p.keyOf(i)})
		}
	}
	if s.Metadata {
		add("es.read.metadata", metadataColumn)
	}
	return list
}

// topFields lists the fields that * stands for: in the order of includes, or of the columns that the
// index was loaded from, or else of the keys in its documents.
func (p *planner) topFields() []string {
	var order []string
	for _, m := range p.catalog.mappings {
		order = append(order, m.Notes.Columns...)
	}
	order = slices.Concat(p.filter.Includes, order)
	for _, hit := range p.hits {
		// A key that earlier documents lack goes after the one that it follows here.
		next := 0
		for members := jsonscan.Object(p.sample.Text[hit.Source.Start:hit.Source.End], 0); members.Next(); {
			key := members.Key()
			if next < len(order) && order[next] == string(key) {
				next++
			} else if at := slices.Index(order, string(key)); at >= 0 {
				next = at + 1
			} else if p.catalog.fields[string(key)] != nil {
				order = slices.Insert(order, next, string(key))
				next++
			}
		}
	}
	tops := slices.DeleteFunc(slices.Clone(p.catalog.tops), func(name string) bool {
		f := p.catalog.fields[name]
		return f.aliasOf != "" && f.clash == "" || !p.keeps(f)
	})
	place := func(name string) uint { return uint(slices.Index(order, name)) } // last, if it has none
	slices.SortStableFunc(tops, func(a, b string) int { return cmp.Compare(place(a), place(b)) })
	return tops
}

func (p *planner) keeps(f *field) bool {
	v := p.filter.Judge(f.path)
	return v >= document.KeepMost || v == document.KeepChosen && f.holds.Kind >= record.JSON
}

// choose resolves one column. path is set if it comes from the mapping and not from the job.
func (p *planner) choose(key string, c column, path document.Path) (*choice, error) {
	chosen := &choice{key: key, named: path == nil}
	chosen.input = engine.Input{Name: cmp.Or(c.Alias, c.Name), Type: jsonType, Options: record.Options{Format: c.Format, Zone: c.Timezone}}
	in := &chosen.input
	partsType, isPart := partType(c.Name)
	switch {
	case c.Value != nil:
		chosen.Constant, in.Type = c.Value, stringType
		if in.Name == "" {
			in.Name, in.Unnamed = strings.NewReplacer("[", "", "]", "", "table.", "").Replace(key), true
		}
	case isPart && chosen.named:
		chosen.Part, in.Type = c.Name, partsType
		if c.Name == metadataColumn && c.Type == "" {
			c.Type = "map<string,string>"
		}
		if why := p.catalog.withheld("", p.filter); why != "" && chosen.needsSource() {
			return nil, p.params.Fault(key, "%s", why)
		}
	default:
		in.Options.FromIndex = true
		if err := p.locate(chosen, c.Name); err != nil {
			return nil, err
		}
	}
	return chosen, p.declare(chosen, c.Type)
}

// locate finds a column's field.
func (p *planner) locate(c *choice, name string) (err error) {
	for column, field := range p.fieldOf {
		if c.named && strings.EqualFold(column, name) {
			name = field
			break
		} else if !c.named && field == name {
			c.input.Name = column
		}
	}
	if _, isPart := partType(name); isPart && c.named {
		c.Part, c.input.Options.FromIndex = name, false
		c.input.Type, _ = partType(name)
		return nil
	}
	var path document.Path
	if p.catalog.fields[name] != nil {
		path = document.Key(name) // the extractor splits it at its dots
	} else if path, err = document.ParsePath(name); err != nil || len(path) == 0 {
		return p.params.Fault(c.key, "%v", cmp.Or(err, errors.New("the whole document is named _source")))
	}
	dotted := fieldPath(path)
	f := p.catalog.fields[dotted]
	if f != nil && f.aliasOf != "" {
		if f.clash != "" {
			return p.params.Fault(c.key, "%s is %s; read those indices apart", dotted, f.clash)
		}
		dotted, f = f.aliasOf, p.catalog.fields[f.aliasOf]
		path = append(document.Key(dotted), path[len(path)-trailingItems(path):]...)
	}
	c.Path, c.field = path, f
	if why := p.catalog.withheld(dotted, p.filter); why != "" {
		return p.params.Fault(c.key, "%s", why)
	}
	if p.filter.Judge(dotted) == document.KeepNone || f != nil && !p.keeps(f) {
		return p.params.Fault(c.key, "includes, excludes or the query's _source leave %s out, so it would always be null", dotted)
	}
	if f == nil && p.snapshot != nil {
		return p.explainUnmapped(c, dotted)
	}
	return nil
}

// fieldPath is a path as a mapping spells it, without positions.
func fieldPath(path document.Path) string {
	var keys []string
	for _, step := range path {
		if !step.IsIndex {
			keys = append(keys, step.Key)
		}
	}
	return strings.Join(keys, ".")
}

func trailingItems(path document.Path) (n int) {
	for n < len(path) && path[len(path)-1-n].IsIndex {
		n++
	}
	return n
}

// explainUnmapped returns a fault unless documents have the path although the mapping does not.
func (p *planner) explainUnmapped(c *choice, dotted string) error {
	b, err := p.extract(p.sample, p.hits, []pick{c.pick})
	if err != nil || hasKey(b.Columns[0]) {
		return err
	}
	holder := p.catalog.above(dotted)
	if holder != nil && holder.open {
		p.params.Warn(c.key, "%s is not mapped, and none of the first %d documents has it, so it may be null in every record", dotted, len(p.hits))
		return nil
	}
	advice := fmt.Sprintf("its fields include %s", strings.Join(p.catalog.paths[:min(len(p.catalog.paths), 20)], ", "))
	if at := slices.IndexFunc(p.catalog.paths, func(path string) bool { return strings.EqualFold(path, dotted) }); at >= 0 {
		advice = fmt.Sprintf("names are case-sensitive; did you mean %q?", p.catalog.paths[at])
	} else if holder != nil && holder.holds.Kind < record.JSON {
		advice = fmt.Sprintf("documents hold no multi-fields; did you mean %q?", holder.path)
	} else if near, ok := job.Nearest(dotted, p.catalog.paths); ok {
		advice = fmt.Sprintf("did you mean %q?", near)
	} else if strings.ContainsAny(dotted, "|,") {
		advice = "a column reads one field, so list each by itself"
	} else if len(p.catalog.paths) == 0 && len(p.hits) == 0 {
		return nil // an empty index that has mapped nothing yet
	}
	return p.params.Fault(c.key, "the mapping of %s has no field %q; %s", p.index, dotted, advice)
}

func hasKey(c *record.Column) bool {
	return slices.ContainsFunc(c.Nulls, func(p record.Presence) bool { return p != record.Absent })
}

// declare gives a column the type that the job names. Without one, survey will choose it.
func (p *planner) declare(c *choice, typeName string) error {
	in, f := &c.input, c.field
	native := in.Type
	if f != nil && f.holds.Kind.IsTemporal() {
		native = f.holds
		native.Loose = true
	}
	var err error
	if in.As, err = record.ReadType(typeName, native); err != nil {
		in.As = mappedType(strings.ToLower(typeName)) // New has refused any other name
	}
	if f == nil {
		return nil
	}
	leaf := in.As
	for leaf.Kind == record.List {
		leaf = leaf.Fields[0].Type
	}
	needsFormat := leaf.Kind.IsTemporal() && in.Options.Format == "" && f.format != ""
	if f.clash != "" && (typeName == "" || needsFormat) {
		return p.params.Fault(c.key, `%s is %s; list it in column with a type that holds both, such as "string", or read those indices apart`, f.path, f.clash)
	}
	if in.Options.Format == "" && (typeName == "" || needsFormat) {
		if in.Options.Format = f.format; f.format == defaultDateFormat && p.settings.DateFormat != "" {
			in.Options.Format = p.settings.DateFormat + "||" + f.format
		}
	}
	return nil
}
