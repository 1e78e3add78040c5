package eswriter

import (
	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/plugins/internal/document"
)

// filter chooses the fields to store.
type filter struct{ document.Filter }

// keeps reports whether a column is stored, wholly or in part.
func (f filter) keeps(path string, hasParts bool) bool {
	verdict := f.Judge(path)
	return verdict >= document.KeepMost || hasParts && verdict == document.KeepChosen
}

func (f filter) reachesInto(path string) bool { return f.Judge(path) != document.KeepAll }

// prune takes the fields that are not stored out of the mapping of the object at path.
func (f filter) prune(path string, mapping object) {
	properties, _ := mapping["properties"].(object)
	for name := range properties {
		inner := child(properties, name)
		if f.prune(path+"."+name, inner); !f.keeps(path+"."+name, typeOf(inner) == "object") {
			delete(properties, name)
		}
	}
}

// step filters the JSON values of the column at path. One with nothing left becomes absent.
func (f filter) step(path string) step {
	return func(b *record.Batch, in *record.Column) *record.Column {
		out := b.NewColumn(jsonType, in.Len())
		copy(out.Nulls, in.Nulls)
		for row, presence := range in.Nulls {
			if presence != record.Present {
				continue
			}
			start, kept := len(out.Data), false
			if out.Data, kept = f.Apply(out.Data, path, in.Text(row)); !kept {
				out.Nulls[row] = record.Absent
			}
			out.EndText(row, start)
		}
		return out
	}
}
