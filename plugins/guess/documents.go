package guess

import (
	"context"
	"errors"
	"slices"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/plugins/internal/document"
)

// maxKeys is where top-level keys look more like data than like columns.
const maxKeys = 10_000

func (g *guesser) sampleJSON(ctx context.Context, in *input) (source, *survey, error) {
	from := source{settings: object{{key: "fileType", value: "json"}, in.encodingSetting()}}
	paths := func(paths ...string) object {
		var list []object
		for _, path := range paths {
			list = append(list, object{{key: "name", value: path}, {key: "type", value: "json"}})
		}
		return append(slices.Clip(from.settings), member{key: "column", value: list})
	}
	var own survey
	if err := g.look(ctx, from.settings, func(entry engine.Bound) error { own.describe(entry.Plan()); return nil }); err != nil {
		return from, nil, err
	}

	var keys, names []string
	known := map[string]bool{}
	seen, err := g.survey(ctx, in, paths("$"), func(b *record.Batch) {
		for _, field := range document.Infer(present(b, 0, nil)) {
			if !known[field.Name] && len(keys) <= maxKeys && !slices.Contains(own.partitions, field.Name) {
				keys, names, known[field.Name] = append(keys, document.Key(field.Name).String()), append(names, field.Name), true
			}
		}
	})
	if from.documents = g.wantsDocuments() && len(own.partitions) == 0; err != nil || from.documents {
		return from, seen, err
	}
	if len(keys) > maxKeys {
		return from, nil, errors.New("the documents have too many different keys to be columns: write them to an index or to JSON")
	}

	values := g.newValues(len(keys))
	if seen, err = g.survey(ctx, in, paths(keys...), values.see); err != nil {
		return from, nil, err
	}
	for i, key := range keys {
		from.columns = append(from.columns, values.column(i, names[i], object{{key: "name", value: key}}, seen.whole))
	}
	for _, key := range own.partitions {
		from.columns = append(from.columns, partitionColumn(key))
	}
	from.settings[0].note = "keys that column does not list are not read"
	return from, seen, nil
}
