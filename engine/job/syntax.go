package job

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tailscale/hujson"
)

// The limits on a job file.
const (
	MaxFileSize = 8 << 20
	maxDepth    = 256
)

// parse returns the file's tree, or nil if its syntax is at fault.
func (f *file) parse() *node {
	if !f.checkText() {
		return nil
	}
	masked, braceless := f.mask()
	if len(f.faults) > 0 {
		return nil
	}
	// One byte goes before the text either way, so offsets are always one too high. The line
	// break ends a last comment.
	opening, closing := " ", "\n"
	if braceless {
		opening, closing = "{", "\n}"
	}
	source := append(append([]byte(opening), masked...), closing...)
	value, err := hujson.Parse(source)
	if err != nil {
		f.syntaxFault(source, err)
		return nil
	}
	root := &node{}
	f.build(root, value, func(v hujson.Value) (int, []byte) {
		start := max(v.StartOffset-1, 0)
		return start, f.text[start:min(v.EndOffset-1, len(f.text))]
	})
	return root
}

func (f *file) checkText() bool {
	switch {
	case len(f.text) > MaxFileSize:
		f.fault(nowhere, "", "a job file may be at most %d MiB; is this a data file?", MaxFileSize>>20)
	case bytes.HasPrefix(f.text, []byte("\xff\xfe")), bytes.HasPrefix(f.text, []byte("\xfe\xff")):
		f.fault(0, "", "the file is saved as UTF-16; save it as UTF-8")
	case !utf8.Valid(f.text):
		at := 0
		for {
			r, size := utf8.DecodeRune(f.text[at:])
			if r == utf8.RuneError && size == 1 {
				break
			}
			at += size
		}
		f.fault(at, "", "the file is not UTF-8 (GBK, perhaps); save it as UTF-8, or convert it with iconv -f GBK -t UTF-8")
	}
	return len(f.faults) == 0
}

var (
	bareVariable = regexp.MustCompile(`^\$(\{[^}\n]*\}|\w+)`)
	stringEscape = regexp.MustCompile(`^\\(["\\/bfnrt]|u(?i:([0-9a-cef][0-9a-f]|d[0-7]|d[89ab][0-9a-f]{2}\\(?-i:u)d[c-f])[0-9a-f]{2}))`) // surrogates only in pairs
	fullWidth    = map[rune]rune{
		'“': '"', '”': '"', '‘': '"', '’': '"', '＂': '"', '，': ',', '、': ',', '：': ':',
		'｛': '{', '｝': '}', '［': '[', '］': ']', '【': '[', '】': ']',
	}
)

// mask returns a copy of the text, byte for byte as long, that the JSON parser can take: strings
// and comments are blanked, and a bare variable is a string. On the way it bounds the depth,
// which the parser does not, and names the slips that the parser could only call invalid.
func (f *file) mask() (masked []byte, braceless bool) {
	text := f.text
	masked = bytes.Clone(text)
	fill := func(from, to int) {
		for i := from; i < to; i++ {
			if masked[i] != '\n' {
				masked[i] = ' '
			}
		}
	}
	depth, first := 0, rune(0)
	for at := 0; at < len(text) && len(f.faults) < maxFaults; {
		r, size := utf8.DecodeRune(text[at:])
		end, rest := at+size, text[at:]
		switch {
		case unicode.IsSpace(r) || r == '\ufeff' || r == '\u200b': // as pasted from a web page
			fill(at, end)
		case bytes.HasPrefix(rest, []byte("//")):
			end = endOf(text, at, "\n")
			fill(at, end)
		case bytes.HasPrefix(rest, []byte("/*")):
			if !bytes.Contains(rest[2:], []byte("*/")) {
				f.fault(at, "", "this comment is never closed with */")
			}
			end = endOf(text, at+2, "*/")
			fill(at, end)
		case r == '"':
			end = f.stringEnd(at)
			fill(at+1, end-1)
		case r == '$':
			variable := bareVariable.Find(rest)
			if variable == nil {
				f.fault(at, "", "expected a variable, such as ${name}")
				end = endOf(text, at, "\n")
				break
			}
			end = at + len(variable)
			fill(at, end)
			masked[at], masked[end-1] = '"', '"'
		case r == '{' || r == '[':
			if depth++; depth > maxDepth {
				f.fault(at, "", "values are nested more than %d deep", maxDepth)
				return nil, false
			}
		case r == '}' || r == ']':
			depth--
		case r == '\'':
			f.fault(at, "", `JSON has no single quotes; use "`)
			end = endOf(text, at, "\n")
		case r == '#':
			f.fault(at, "", "a comment starts with //, not #")
			end = endOf(text, at, "\n")
		case fullWidth[r] != 0:
			f.fault(at, "", "%c is a full-width or typographic character; type a plain %c", r, fullWidth[r])
			if fullWidth[r] == '"' {
				end = endOf(text, at, "\n")
			}
		}
		if first == 0 && masked[at] != ' ' && masked[at] != '\n' {
			first = r
		}
		at = end
	}
	if first == 0 {
		f.fault(nowhere, "", "the job file is empty")
	}
	return masked, first == '"'
}

func endOf(text []byte, from int, closer string) int {
	if i := bytes.Index(text[from:], []byte(closer)); i >= 0 {
		return from + i + len(closer)
	}
	return len(text)
}

func (f *file) stringEnd(start int) int {
	at := start + 1
	for ; at < len(f.text) && f.text[at] != '\n'; at++ {
		switch f.text[at] {
		case '"':
			return at + 1
		case '\\':
			if escape := stringEscape.Find(f.text[at:min(at+12, len(f.text))]); escape != nil {
				at += len(escape) - 1
			} else {
				f.fault(at, "", `this backslash starts no JSON escape; write \\ for a backslash, or \u0001 for a control character`)
			}
		}
	}
	if i := bytes.IndexAny(f.text[start:at], "“”＂"); i >= 0 {
		f.fault(start+i, "", `this string ends with a full-width or typographic quote; type a plain "`)
	} else {
		f.fault(start, "", "this string is not closed on its line")
	}
	return at
}

// syntaxFault words the parser's error anew: its own may quote a password.
func (f *file) syntaxFault(source []byte, err error) {
	var line, column int
	_, _ = fmt.Sscanf(err.Error(), "hujson: line %d, column %d", &line, &column) // else the start of the file
	at := 0
	for ; line > 1; line-- {
		at = endOf(source, at, "\n")
	}
	at = max(at+column-2, 0)

	has := func(part string) bool { return strings.Contains(err.Error(), part) }
	message := "a value is missing here, or there is a comma too many"
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF) || at >= len(f.text) && !has("top-level"):
		message = "the file ends before every { and [ is closed"
	case has("top-level"):
		message = "text follows the end of the job; is there a } too many?"
	case has("invalid literal") || has("start of value") && f.text[at] >= utf8.RuneSelf:
		message = "keys and text need double quotes round them"
	case has("after object name"):
		message = "expected a colon after the key"
	case has("start of object name"):
		message = "expected a key in double quotes"
	case has("after object value"):
		message = "expected a comma or } before this"
	case has("after array value"):
		message = "expected a comma or ] before this"
	}
	f.fault(at, "", "%s", message)
}

// build fills n from a parsed value. source gives a value's offset and its original text.
func (f *file) build(n *node, value hujson.Value, source func(hujson.Value) (int, []byte)) {
	var text []byte
	n.at, text = source(value)
	switch v := value.Value.(type) {
	case *hujson.Object:
		n.kind, n.text = objectNode, ""
		for _, member := range v.Members {
			child := &node{parent: n, expanded: n.expanded}
			var key []byte
			child.keyAt, key = source(member.Name)
			child.key = unquote(key)
			f.build(child, member.Value, source)
			n.children = append(n.children, child)
		}
	case *hujson.Array:
		n.kind, n.text = listNode, ""
		for i, element := range v.Elements {
			child := &node{parent: n, index: i, expanded: n.expanded}
			f.build(child, element, source)
			n.children = append(n.children, child)
		}
	case hujson.Literal:
		n.text = unquote(text)
		switch v.Kind() {
		case '"':
			n.kind, n.bare = stringNode, text[0] == '$'
		case '0':
			n.kind = numberNode
		case 'n':
			n.kind = nullNode
		default:
			n.kind = boolNode
		}
	}
}

// unquote reads a literal whose escapes are known to be good. Like DataX, it takes a tab or
// another control character typed straight into a string.
func unquote(literal []byte) string {
	if literal[0] != '"' {
		return string(literal)
	}
	if !bytes.Contains(literal, []byte(`\`)) {
		return string(literal[1 : len(literal)-1])
	}
	var escaped []byte
	for _, c := range literal {
		if c < ' ' {
			escaped = fmt.Appendf(escaped, `\u%04x`, c)
		} else {
			escaped = append(escaped, c)
		}
	}
	return hujson.Literal(escaped).String()
}

// embed replaces a string that holds one JSON value with that value. It leaves any other.
func (f *file) embed(n *node) {
	text := []byte(n.text)
	if !json.Valid(text) { // which also bounds the depth
		return
	}
	value, err := hujson.Parse(text)
	if err != nil {
		return
	}
	f.build(n, value, func(v hujson.Value) (int, []byte) { return n.at, text[v.StartOffset:v.EndOffset] })
	f.checkTree(n, 0)
}

// checkTree refuses repeated keys, and the depth that a variable's value can add.
func (f *file) checkTree(n *node, depth int) {
	if depth > maxDepth {
		f.refuse(n, "values are nested more than %d deep", maxDepth)
		n.children = nil
	}
	var seen map[string]bool
	if n.kind == objectNode {
		seen = make(map[string]bool, len(n.children))
	}
	for _, child := range n.children {
		if seen[child.key] {
			f.faultAt(child.keyAt, child, "this key is given twice; keep one")
			child.broken = true
		} else if seen != nil {
			seen[child.key] = true
		}
		f.checkTree(child, depth+1)
	}
}
