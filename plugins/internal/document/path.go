// Package document turns JSON documents into columns, for JSON files and index hits alike.
package document

import (
	"fmt"
	"strconv"
	"strings"
)

// Path leads from a document to one value in it. The empty path is the whole document.
type Path []Step

// Step is a key of an object or, with IsIndex, a position in an array.
type Step struct {
	Key     string `json:"key,omitempty"`
	Index   int    `json:"index,omitempty"`
	IsIndex bool   `json:"isIndex,omitempty"`
}

// Key is the path of one top-level key, whatever characters it holds.
func Key(name string) Path { return Path{{Key: name}} }

// ParsePath reads a.b, $.a[0].b or ['a.b']. A lone $ is the whole document.
func ParsePath(text string) (Path, error) {
	fault := func(problem string) (Path, error) {
		return nil, fmt.Errorf("the path %q %s; paths look like a.b, $.a[0].b or ['odd.key']", text, problem)
	}
	rest := text
	if text == "$" || strings.HasPrefix(text, "$.") || strings.HasPrefix(text, "$[") {
		rest = text[1:]
	} else if !strings.HasPrefix(text, "[") {
		rest = "." + text
	}
	path := Path{}
	for rest != "" {
		if strings.HasPrefix(rest, ".[") {
			rest = rest[1:]
		}
		var step Step
		var ok bool
		switch {
		case rest[0] == '.':
			end := 1 + strings.IndexAny(rest[1:]+".", ".[")
			step.Key, rest = rest[1:end], rest[end:]
			if step.Key == "" || step.Key == "*" {
				return fault("has an empty key or a wildcard")
			}
		case strings.HasPrefix(rest, "['") || strings.HasPrefix(rest, `["`):
			if step.Key, rest, ok = cutQuoted(rest[2:], rest[1]); !ok {
				return fault("has a quoted key that is not closed")
			}
		case rest[0] == '[':
			var digits string
			digits, rest, ok = strings.Cut(rest[1:], "]")
			index, err := strconv.ParseUint(digits, 10, 31)
			if !ok || err != nil {
				return fault("needs one position, counted from 0, in its brackets (wildcards, ranges and filters are not supported)")
			}
			step = Step{Index: int(index), IsIndex: true}
		default:
			return fault("needs a dot after its bracket")
		}
		path = append(path, step)
	}
	return path, nil
}

// cutQuoted reads up to a closing quote and bracket. A backslash takes the next character as it is.
func cutQuoted(text string, quote byte) (key, rest string, ok bool) {
	var out []byte
	for i := 0; i+1 < len(text); i++ {
		if text[i] == quote {
			return string(out), text[i+2:], text[i+1] == ']'
		}
		if text[i] == '\\' {
			i++
		}
		out = append(out, text[i])
	}
	return "", "", false
}

// String spells the path so that ParsePath reads it back.
func (p Path) String() string {
	if len(p) == 0 {
		return "$"
	}
	var out strings.Builder
	for i, step := range p {
		switch {
		case step.IsIndex:
			fmt.Fprintf(&out, "[%d]", step.Index)
		case step.Key == "" || step.Key == "*" || step.Key == "$" || strings.ContainsAny(step.Key, ".["):
			fmt.Fprintf(&out, "['%s']", strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(step.Key))
		case i > 0:
			out.WriteString("." + step.Key)
		default:
			out.WriteString(step.Key)
		}
	}
	return out.String()
}
