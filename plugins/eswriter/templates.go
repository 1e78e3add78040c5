package eswriter

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"

	"github.com/sluice/sluice/engine/retry"
	"github.com/sluice/sluice/plugins/internal/document"
	"github.com/sluice/sluice/plugins/internal/search"
)

// template returns what the server's templates give an index of that name, and whether they make
// it a data stream, as far as the account may know.
func (w *writer) template(ctx context.Context, name string) (_ definition, stream bool, err error) {
	var simulated struct {
		Template *definition `json:"template"`
	}
	reply, err := w.client.Do(ctx, search.Request{
		Method: http.MethodPost, Path: search.Path("_index_template", "_simulate_index", name), Repeatable: true,
	}, nil)
	if err == nil {
		err = decode(reply, &simulated)
	}
	if err = unlessUnavailable(err); err != nil {
		return definition{}, false, err
	}
	if simulated.Template == nil {
		legacy, err := w.legacyTemplate(ctx, name)
		return legacy, false, err
	}
	stream, err = w.templateMakesStream(ctx, name)
	return *simulated.Template, stream, err
}

// unlessUnavailable passes over an API that the server lacks, or the account may not use.
func unlessUnavailable(err error) error {
	if search.Status(err)/100 == 4 && !retry.IsTransient(err) {
		return nil
	}
	return err
}

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return document.Matches(pattern, name) })
}

// templateMakesStream looks at the template that wins, as not every server's simulation tells.
func (w *writer) templateMakesStream(ctx context.Context, name string) (stream bool, err error) {
	var reply struct {
		Templates []struct {
			Template struct {
				Patterns []string `json:"index_patterns"`
				Priority int64    `json:"priority"`
				Stream   object   `json:"data_stream"`
			} `json:"index_template"`
		} `json:"index_templates"`
	}
	err = w.get(ctx, "/_index_template", nil, &reply)
	highest := int64(-1)
	for _, listed := range reply.Templates {
		if t := listed.Template; t.Priority > highest && matchesAny(t.Patterns, name) {
			highest, stream = t.Priority, t.Stream != nil
		}
	}
	return stream, unlessUnavailable(err)
}

// legacyTemplate lays the old kind of templates over one another, which apply when no new one does.
func (w *writer) legacyTemplate(ctx context.Context, name string) (definition, error) {
	type legacy struct {
		definition
		Order    int      `json:"order"`
		Patterns []string `json:"index_patterns"`
	}
	var all map[string]legacy
	err := w.get(ctx, "/_template", nil, &all)
	var sum definition
	for _, t := range slices.SortedFunc(maps.Values(all), func(a, b legacy) int { return cmp.Compare(a.Order, b.Order) }) {
		if matchesAny(t.Patterns, name) {
			sum = definition{merged(sum.Settings, t.Settings), merged(sum.Mappings, t.Mappings), merged(sum.Aliases, t.Aliases)}
		}
	}
	return sum, unlessUnavailable(err)
}
