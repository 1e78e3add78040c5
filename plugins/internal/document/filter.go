package document

import (
	"slices"
	"strings"

	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/engine/record/jsonscan"
)

// Filter chooses the fields of documents by dotted paths in which * stands for any text.
// A server could do it, but would rewrite every number as a double.
type Filter struct{ Includes, Excludes []string }

// Verdict is how much of a field a filter keeps.
type Verdict int

// The verdicts, from least to most.
const (
	KeepNone   Verdict = iota
	KeepChosen         // only inner fields that are included
	KeepMost           // all but inner fields that are excluded
	KeepAll
)

// Idle reports whether the filter keeps everything.
func (f Filter) Idle() bool { return len(f.Includes)+len(f.Excludes) == 0 }

// Judge says how much is kept of the field at a dotted path.
func (f Filter) Judge(path string) Verdict {
	covers := func(pattern string) bool { return Matches(pattern, path) || Matches(pattern+".*", path) }
	reachesInto := func(pattern string) bool {
		head, _, wild := strings.Cut(pattern, "*")
		return strings.HasPrefix(head, path+".") || wild && strings.HasPrefix(path+".", head)
	}
	switch included := len(f.Includes) == 0 || slices.ContainsFunc(f.Includes, covers); {
	case slices.ContainsFunc(f.Excludes, covers):
		return KeepNone
	case included && slices.ContainsFunc(f.Excludes, reachesInto):
		return KeepMost
	case included:
		return KeepAll
	case slices.ContainsFunc(f.Includes, reachesInto):
		return KeepChosen
	}
	return KeepNone
}

// Matches reports whether all of text fits a pattern in which * stands for any text.
func Matches(pattern, text string) bool {
	head, rest, wild := strings.Cut(pattern, "*")
	text, ok := strings.CutPrefix(text, head)
	if !wild || !ok {
		return ok && text == ""
	}
	for {
		part, more, wild := strings.Cut(rest, "*")
		if !wild {
			return strings.HasSuffix(text, part)
		}
		if _, text, ok = strings.Cut(text, part); !ok {
			return false
		}
		rest = more
	}
}

// Apply appends what the filter keeps of the valid value at a path, and reports whether anything is.
// The empty path is a whole document's.
func (f Filter) Apply(dst []byte, path string, value []byte) (out []byte, kept bool) {
	if path == "" {
		return f.appendPart(dst, value, "", KeepMost)
	}
	return f.appendPart(dst, value, path+".", f.Judge(path))
}

// appendPart appends what is kept of a value, and reports whether that is worth its key.
func (f Filter) appendPart(dst, value []byte, prefix string, v Verdict) (out []byte, kept bool) {
	opener := value[0]
	if v == KeepAll || v == KeepNone || opener != '{' && opener != '[' {
		return append(dst, value...), v >= KeepMost
	}
	dst = append(dst, opener)
	empty := len(dst)
	// add takes back all since mark if the part is not kept.
	add := func(mark int, part []byte, prefix string, v Verdict) {
		if dst, kept = f.appendPart(dst, part, prefix, v); kept {
			dst = append(dst, ',')
		} else {
			dst = dst[:mark]
		}
	}
	if opener == '[' {
		for items := jsonscan.Array(value, 0); items.Next(); {
			add(len(dst), items.Bytes(), prefix, v)
		}
	} else {
		for members := jsonscan.Object(value, 0); members.Next(); {
			mark, path := len(dst), prefix+string(members.Key())
			dst = append(record.AppendQuoted(dst, members.Key()), ':')
			add(mark, members.Bytes(), path+".", f.Judge(path))
		}
	}
	if kept = len(dst) > empty; kept {
		dst = dst[:len(dst)-1]
	}
	return append(dst, value[len(value)-1]), kept || v == KeepMost
}
