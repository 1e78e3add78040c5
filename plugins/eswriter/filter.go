package eswriter

import (
	"regexp"
	"slices"
	"strings"

	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/engine/record/jsonscan"
)

// filter chooses the fields to store. A nil filter keeps all.
type filter struct {
	includes, excludes []string
	// These match a path that a pattern names, or one below it.
	include, exclude *regexp.Regexp
}

func newFilter(includes, excludes []string) *filter {
	if len(includes)+len(excludes) == 0 {
		return nil
	}
	const orBelow = `(?:$|\.)`
	return &filter{includes, excludes, wildcards(includes, orBelow), wildcards(excludes, orBelow)}
}

// wildcards matches text that starts as one of the patterns with * does, and goes on as the expression says.
func wildcards(patterns []string, then string) *regexp.Regexp {
	if len(patterns) == 0 {
		return nil
	}
	choices := make([]string, len(patterns))
	for i, pattern := range patterns {
		choices[i] = strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, `.*`)
	}
	return regexp.MustCompile(`(?s)^(?:` + strings.Join(choices, "|") + `)` + then)
}

func (f *filter) excluded(path []byte) bool { return f.exclude != nil && f.exclude.Match(path) }
func (f *filter) included(path []byte) bool { return f.include == nil || f.include.Match(path) }

// below reports whether one of the patterns may name something inside the path.
func below(patterns []string, path string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		head, _, wild := strings.Cut(pattern, "*")
		return strings.HasPrefix(pattern, path+".") || wild && strings.HasPrefix(path+".", head)
	})
}

// keeps reports whether a column is stored, wholly or in part.
func (f *filter) keeps(path string, hasParts bool) bool {
	return f == nil || !f.excluded([]byte(path)) && (f.included([]byte(path)) || hasParts && below(f.includes, path))
}

func (f *filter) reachesInto(path string) bool {
	return f != nil && (below(f.excludes, path) || !f.included([]byte(path)))
}

// prune takes the fields that are not stored out of the mapping of the object at path.
func (f *filter) prune(path string, mapping object) {
	properties, _ := mapping["properties"].(object)
	for name := range properties {
		inner := child(properties, name)
		if f.prune(path+"."+name, inner); !f.keeps(path+"."+name, typeOf(inner) == "object") {
			delete(properties, name)
		}
	}
}

// step filters the JSON values of the column at path. One with nothing left becomes absent.
func (f *filter) step(path string) step {
	return func(b *record.Batch, in *record.Column) *record.Column {
		out, at := b.NewColumn(jsonType, in.Len()), append(make([]byte, 0, 256), path...)
		copy(out.Nulls, in.Nulls)
		for row, presence := range in.Nulls {
			if presence != record.Present {
				continue
			}
			start, kept := len(out.Data), false
			if out.Data, kept = f.appendKept(out.Data, at, in.Text(row)); !kept {
				out.Nulls[row] = record.Absent
			}
			out.EndText(row, start)
		}
		return out
	}
}

// appendKept appends what is kept of a valid value, and reports whether anything is. The empty path
// is the whole document's.
func (f *filter) appendKept(dst, path, value []byte) ([]byte, bool) {
	whole := len(path) == 0
	if !whole && f.excluded(path) {
		return dst, false
	}
	start, kept := len(dst), whole || f.included(path)
	part := func(mark int, path, value []byte) {
		var partKept bool
		if dst, partKept = f.appendKept(dst, path, value); partKept {
			dst, kept = append(dst, ','), true
		} else {
			dst = dst[:mark]
		}
	}
	closing := byte('}')
	switch dst = append(dst, value[0]); value[0] {
	case '{':
		if !whole {
			path = append(path, '.')
		}
		for members := jsonscan.Object(value, 0); members.Next(); {
			mark := len(dst)
			dst = append(record.AppendQuoted(dst, members.Key()), ':')
			part(mark, append(path, members.Key()...), members.Bytes())
		}
	case '[':
		closing = ']'
		for items := jsonscan.Array(value, 0); items.Next(); {
			part(len(dst), path, items.Bytes())
		}
	default:
		return append(dst[:start], value...), kept
	}
	if dst[len(dst)-1] == ',' {
		dst = dst[:len(dst)-1]
	}
	return append(dst, closing), kept
}
