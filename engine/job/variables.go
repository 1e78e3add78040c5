package job

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/sluice/sluice/engine/record"
)

// SourceNameVariable stands for each copied file's name. It is left in strings for the writer.
const SourceNameVariable = "${filetrans_di_src}"

// expander fills in a job's variables. It works on parsed strings, so no value can change the
// job's structure, and never looks for variables inside a value.
type expander struct {
	file      *file
	variables map[string]string
	time      time.Time
	zone      *record.Zone
	added     int // bytes
}

func (e *expander) expand(n *node) {
	if n == nil || n.expanded {
		return
	}
	n.expanded = true
	for _, child := range n.children {
		if n.kind == objectNode && strings.Contains(child.key, "$") {
			key := &node{parent: n, key: child.key, at: child.keyAt, text: child.key}
			e.fill(key)
			child.key, child.broken = key.text, child.broken || key.broken
		}
		e.expand(child)
	}
	if n.kind != stringNode {
		return
	}
	if n.bare && !strings.HasPrefix(n.text, "${") {
		n.text = "${" + n.text[1:] + "}" // outside quotes it can be nothing but a variable
	}
	e.fill(n)
	e.file.secrets.addURLPasswords(n.text)
	if n.bare && !n.broken && len(n.external) == 0 {
		e.file.embed(n)
	}
}

var (
	jsonOpening = regexp.MustCompile(`^[\s\[]*\{\s*"`)
	jsonEscape  = regexp.MustCompile(`\\.`)
)

func (e *expander) fill(n *node) {
	var out strings.Builder
	const mostFailures = 10 // in one string
	failures := 0
	// In JSON that is written as a string, a value inside quotes must not end them.
	holdsJSON, inQuotes := jsonOpening.MatchString(n.text), false
	for rest := n.text; failures < mostFailures; {
		before, after, found := strings.Cut(rest, "$")
		out.WriteString(before)
		if !found {
			break
		}
		if holdsJSON && strings.Count(jsonEscape.ReplaceAllString(before, ""), `"`)%2 == 1 {
			inQuotes = !inQuotes
		}
		var name, value string
		switch {
		case strings.HasPrefix(after, "${"):
			out.WriteString("${")
			rest = after[2:]
			continue
		case strings.HasPrefix(after, "{"):
			if name, rest, found = strings.Cut(after[1:], "}"); !found {
				e.file.refuse(n, "a ${ is never closed with }; write $${ for the characters themselves")
				return
			}
			var err error
			if value, err = e.lookup(n, name); err != nil {
				e.file.faultAt(n.at, n, "%v", err)
				value = "${" + name + "}"
				failures++
			}
		default:
			length := 0
			for length < len(after) && isNameByte(after[length]) {
				length++
			}
			name, rest = after[:length], after[length:]
			if value, found = e.variables[name]; !found || name == "" {
				value = "$" + name
			}
		}
		if strings.TrimSpace(value) == "" {
			n.blank = name
		}
		if e.added += len(value); e.added > MaxFileSize {
			e.file.refuse(n, "variables add more than %d MiB to the job", MaxFileSize>>20)
			return
		}
		if !utf8.ValidString(value) {
			e.file.refuse(n, "the value of ${%s} is not UTF-8", shorten(name))
			return
		}
		if inQuotes {
			quoted := record.AppendQuoted(nil, []byte(value))
			value = string(quoted[1 : len(quoted)-1])
		}
		out.WriteString(value)
	}
	n.text, n.broken = out.String(), n.broken || failures > 0
}

func (e *expander) lookup(n *node, name string) (string, error) {
	if "${"+name+"}" == SourceNameVariable {
		return SourceNameVariable, nil
	}
	if value, ok := e.variables[name]; ok {
		return value, nil
	}
	if strings.HasPrefix(name, "env:") || strings.HasPrefix(name, "file:") {
		value, err := e.external(name)
		if err == nil {
			n.external, e.file.imports.Values[name] = append(n.external, value), value
		}
		return value, err
	}
	if value, ok, err := timeVariable(name, e.time); ok {
		e.zone.Location() // so that the summary names the zone
		return value, err
	}
	name = shorten(name)
	if !e.file.full() {
		if near, ok := Nearest(name, slices.Sorted(maps.Keys(e.variables))); ok {
			return "", fmt.Errorf("${%s} is not defined; did you mean ${%s}?", name, near)
		}
	}
	return "", fmt.Errorf("${%s} is not defined; pass -D %[1]s=VALUE, or write $${ for the characters themselves", name)
}

func (e *expander) external(name string) (string, error) {
	if brought := e.file.brought; brought != nil {
		if value, ok := brought.Values[name]; ok {
			return value, nil
		}
	}
	if variable, ok := strings.CutPrefix(name, "env:"); ok {
		value, ok := os.LookupEnv(variable)
		if !ok {
			return "", fmt.Errorf("the environment variable %s is not set", shorten(variable))
		}
		return value, nil
	}
	if e.added > MaxFileSize {
		return "", errors.New("the job is too large to take in another file")
	}
	value, err := readValue(strings.TrimPrefix(name, "file:"))
	if err != nil {
		return "", fmt.Errorf("cannot fill in ${file:...}: %w", err)
	}
	return value, nil
}

// readValue returns a file's text without the line break that editors and echo leave at its end.
func readValue(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = f.Close() }()
	text, err := io.ReadAll(io.LimitReader(f, 2*MaxFileSize)) // enough to be refused as too large
	return string(bytes.TrimRight(bytes.TrimPrefix(text, byteOrderMark), "\r\n")), err
}

func isNameByte(c byte) bool {
	return c == '_' || '0' <= c && c <= '9' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
}
