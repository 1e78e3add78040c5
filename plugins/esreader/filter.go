package esreader

import (
	"slices"
	"strings"

	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/engine/record/jsonscan"
)

// fieldFilter chooses the fields of documents by dotted paths in which * stands for any text.
// A server could do it, but would rewrite every number as a double.
type fieldFilter struct{ includes, excludes []string }

// verdict is how much of a field a filter keeps.
type verdict int

const (
	keepNone   verdict = iota
	keepChosen         // only inner fields that are included
	keepMost           // all but inner fields that are excluded
	keepAll
)

func (f fieldFilter) idle() bool { return len(f.includes)+len(f.excludes) == 0 }

func (f fieldFilter) judge(path string) verdict {
	covers := func(pattern string) bool { return matches(pattern, path) || matches(pattern+".*", path) }
	reachesInto := func(pattern string) bool {
		head, _, wild := strings.Cut(pattern, "*")
		return strings.HasPrefix(head, path+".") || wild && strings.HasPrefix(path+".", head)
	}
	switch included := len(f.includes) == 0 || slices.ContainsFunc(f.includes, covers); {
	case slices.ContainsFunc(f.excludes, covers):
		return keepNone
	case included && slices.ContainsFunc(f.excludes, reachesInto):
		return keepMost
	case included:
		return keepAll
	case slices.ContainsFunc(f.includes, reachesInto):
		return keepChosen
	}
	return keepNone
}

// matches reports whether all of text fits a pattern in which * stands for any text.
func matches(pattern, text string) bool {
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

// apply appends what the filter keeps of a valid document.
func (f fieldFilter) apply(dst, document []byte) []byte {
	dst, _ = f.appendPart(dst, document, "", keepMost)
	return dst
}

// appendPart appends what is kept of a value, and reports whether that is worth its key.
func (f fieldFilter) appendPart(dst, value []byte, prefix string, v verdict) (out []byte, kept bool) {
	opener := value[0]
	if v == keepAll || v == keepNone || opener != '{' && opener != '[' {
		return append(dst, value...), v >= keepMost
	}
	dst = append(dst, opener)
	empty := len(dst)
	// add takes back all since mark if the part is not kept.
	add := func(mark int, part []byte, prefix string, v verdict) {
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
			add(mark, members.Bytes(), path+".", f.judge(path))
		}
	}
	if kept = len(dst) > empty; kept {
		dst = dst[:len(dst)-1]
	}
	return append(dst, value[len(value)-1]), kept || v == keepMost
}
