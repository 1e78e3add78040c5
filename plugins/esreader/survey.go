package esreader

import (
	"context"
	"log/slog"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/plugins/internal/document"
)

var discard = slog.New(slog.DiscardHandler)

// spread is what the index knows of a field's values in all the hits.
type spread struct {
	several   bool // some document has more than one
	malformed bool // some document has one that the mapping ignored
}

// survey chooses the types that the job left open. A mapping marks no arrays, and lets documents
// hold what it can coerce, so it takes the server's counts and the sample as well.
func (p *planner) survey(ctx context.Context, choices []*choice) error {
	choices = slices.DeleteFunc(slices.Clone(choices), func(c *choice) bool { return c.Path == nil })
	if len(choices) == 0 {
		return nil
	}
	var picks []pick
	var open []*choice
	for _, c := range choices {
		picks = append(picks, c.pick)
		if c.input.As.Kind == record.Unknown && c.field != nil && c.field.countable && !c.field.inNested {
			open = append(open, c)
		}
	}
	spreads, err := p.countValues(ctx, open)
	if err != nil {
		return err
	}
	sample, err := p.extract(p.sample, p.hits, picks)
	if err != nil {
		return err
	}
	for i, c := range choices {
		values := sample.Columns[i]
		if c.named && c.field != nil && !hasKey(values) {
			if err := p.checkStored(ctx, c); err != nil {
				return err
			}
		}
		if depth := p.declaredDepth(c); c.input.As.Kind == record.Unknown {
			p.chooseType(c, spreads[c], depth, sample, values)
		} else if c.input.As.Kind < record.JSON {
			c.input.As = listOf(c.input.As, depth)
		}
	}
	return nil
}

// countValues finds the fields that have more values than documents with a value.
func (p *planner) countValues(ctx context.Context, choices []*choice) (map[*choice]spread, error) {
	spreads := map[*choice]spread{}
	if len(choices) == 0 || len(p.hits) == 0 {
		return spreads, nil
	}
	type object = map[string]any
	aggregations := object{}
	for i, c := range choices {
		n, field := strconv.Itoa(i), object{"field": c.field.path}
		aggregations["values"+n] = object{"value_count": field}
		aggregations["holders"+n] = object{"filter": object{"exists": field}}
		aggregations["ignored"+n] = object{"filter": object{"term": object{"_ignored": c.field.path}}}
	}
	for _, q := range p.queries {
		var counts map[string]struct {
			Values    float64 `json:"value"`
			Documents float64 `json:"doc_count"`
		}
		if _, err := p.snapshot.Count(ctx, q, aggregations, &counts); err != nil {
			return nil, p.blameQuery(err)
		}
		for i, c := range choices {
			n, s := strconv.Itoa(i), spreads[c]
			s.several = s.several || counts["values"+n].Values > counts["holders"+n].Documents
			s.malformed = s.malformed || counts["ignored"+n].Documents > 0
			spreads[c] = s
		}
	}
	return spreads, nil
}

// checkStored refuses a field that is indexed but in no _source, as the target of a copy_to is.
func (p *planner) checkStored(ctx context.Context, c *choice) error {
	if len(p.hits) == 0 || slices.ContainsFunc(c.Path, isItem) {
		return nil
	}
	having := p.queries[0].And(map[string]any{"exists": map[string]string{"field": c.field.path}})
	page, err := p.snapshot.Sample(ctx, having, min(p.window(), 64))
	if err != nil {
		return err
	}
	hits, err := page.Hits(nil)
	if err != nil || len(hits) == 0 {
		return err
	}
	b, err := p.extract(page, hits, []pick{c.pick})
	if err != nil || hasKey(b.Columns[0]) || len(b.Rejects) > 0 {
		return err
	}
	return p.params.Fault(c.key, "%s is indexed, but the documents do not hold it, as with the target of a copy_to or a constant_keyword; read the fields that it is made from, or give the column a value", c.field.path)
}

func isItem(step document.Step) bool { return step.IsIndex }

// declaredDepth is how many arrays deep the job says that a column's field is.
func (p *planner) declaredDepth(c *choice) int {
	path := fieldPath(c.Path)
	if slices.ContainsFunc(splitLists(p.settings.NotArrays), func(pattern string) bool { return document.Matches(pattern, path) }) {
		return 0
	}
	for _, item := range splitLists(p.settings.Arrays) {
		pattern, digits, _ := strings.Cut(item, ":")
		if depth, _ := strconv.ParseUint(digits, 10, 5); document.Matches(pattern, path) {
			return max(0, max(int(depth), 1)-trailingItems(c.Path))
		}
	}
	return 0
}

func listOf(t record.Type, depth int) record.Type {
	for range depth {
		t = record.Type{Kind: record.List, Fields: []record.Field{{Name: "element", Type: t}}}
	}
	return t
}

// chooseType takes the narrowest type that holds all that is known of a field. Text holds anything.
func (p *planner) chooseType(c *choice, s spread, depth int, sample *record.Batch, values *record.Column) {
	f, in := c.field, &c.input
	if f == nil || f.holds.Kind == record.JSON {
		in.As = listOf(jsonType, depth)
		return
	}
	positioned := slices.ContainsFunc(c.Path, isItem)
	holds := f.holds
	for range trailingItems(c.Path) {
		if holds.Kind == record.List {
			holds = holds.Fields[0].Type
		}
	}
	several := !positioned && (s.several || f.inNested) || holdsArray(values)
	listed := depth > 0 || several && holds.Kind != record.List
	// A rare array would fail a column that the server cannot vouch for.
	unsure := !f.countable && !f.noted && !listed
	candidates := []record.Type{holds}
	switch {
	case holds.Kind != record.String && (unsure || s.malformed), holds.Kind.IsTemporal() && !p.settings.RichDates:
		candidates = nil
	case holds.Kind.IsNumeric():
		candidates = append(candidates, record.Type{Kind: record.Number})
	}
	for _, t := range append(candidates, stringType) {
		c.Shape, c.Bare = asItStands, f.bare && t.Kind != record.String
		switch {
		case depth > 0:
			t = listOf(t, depth)
		case listed:
			t, c.Shape = listOf(t, 1), flatList
		case t.Kind != record.String && t.Kind != record.List:
			c.Shape = oneValue
		}
		if in.As = t; p.fits(c, sample, values) {
			return
		}
	}
}

func holdsArray(c *record.Column) bool {
	for row, presence := range c.Nulls {
		if presence == record.Present && c.Text(row)[0] == '[' {
			return true
		}
	}
	return false
}

// fits reports whether the sample's values all convert to the column's type.
func (p *planner) fits(c *choice, sample *record.Batch, values *record.Column) bool {
	converter, err := record.NewConverter(c.input.Name, jsonType, c.input.As, c.input.Options, p.env.Defaults)
	if err != nil {
		p.env.Log.Warn("reading a field as text", "field", c.field.path, "reason", err.Error())
		return false
	}
	b := &record.Batch{Raw: sample.Raw, Origins: sample.Origins}
	d := &decoder{log: discard}
	if converter.Convert(b, d.tidy(b, c.pick, values)); len(b.Rejects) > 0 {
		p.env.Log.Warn("a field holds values that do not fit "+c.input.As.String()+", so it is read as a wider type",
			"field", c.field.path, "id", string(b.Text(b.Origins[b.Rejects[0].Origin].ID)))
	}
	return len(b.Rejects) == 0
}
