package job

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
)

type nodeKind uint8

const (
	nullNode nodeKind = iota
	boolNode
	numberNode
	stringNode
	listNode
	objectNode
)

// node is a JSON value of a job file, with its place in the text.
type node struct {
	kind     nodeKind
	text     string // of a scalar; a number keeps its digits
	children []*node

	parent    *node
	key       string // in a parent object
	index     int    // in a parent list
	at, keyAt int    // byte offsets

	bare     bool     // a variable written outside quotes
	expanded bool     // its variables are filled in
	blank    string   // a variable in it whose value is blank
	external []string // the values that came from the environment or a file

	names    []string // every spelling of the setting that it was decoded as
	broken   bool     // already at fault, so nothing more is said about it
	unset    bool     // an empty string that stands for no value
	secret   bool
	volatile bool
}

func (n *node) scalar() bool { return n.kind != listNode && n.kind != objectNode }

func (n *node) given() bool { return n != nil && n.kind != nullNode && !n.unset }

// empty reports whether the value asks for nothing.
func (n *node) empty() bool {
	if n.scalar() {
		return n.kind == nullNode || n.text == "" || strings.EqualFold(n.text, "false")
	}
	return len(n.children) == 0
}

// member finds a member of an object under any of its spellings, preferring one with a value.
func (n *node) member(key string) *node {
	if n == nil || n.kind != objectNode {
		return nil
	}
	var found *node
	for _, child := range n.children {
		if (child.key == key || slices.Contains(child.names, key)) && !found.given() {
			found = child
		}
	}
	return found
}

// find follows a path such as column[2].type as far as it can, and returns what is left of it.
// Keys may hold dots, so the longest one that fits wins.
func (n *node) find(path string) (*node, string) {
	path = strings.TrimPrefix(path, ".")
	if path == "" {
		return n, ""
	}
	if digits, rest, ok := strings.Cut(path[1:], "]"); ok && path[0] == '[' {
		i, err := strconv.Atoi(digits)
		switch {
		case err == nil && n.kind == listNode && i >= 0 && i < len(n.children):
			return n.children[i].find(rest)
		case err == nil && n.kind != listNode && i == 0: // a lone value is a list of one
			return n.find(rest)
		}
		return n, path
	}
	for end := len(path); end > 0; end = strings.LastIndexAny(path[:end], ".[") {
		if child := n.member(path[:end]); child != nil {
			return child.find(path[end:])
		}
	}
	return n, path
}

func (n *node) path() string {
	switch {
	case n.parent == nil:
		return ""
	case n.parent.kind == listNode:
		return n.parent.path() + "[" + strconv.Itoa(n.index) + "]"
	}
	return joinPath(n.parent.path(), shorten(n.key))
}

func joinPath(path, key string) string {
	if path == "" || key == "" || key[0] == '[' {
		return path + key
	}
	return path + "." + key
}

// describe names the value for a message, without giving a secret away.
func (n *node) describe() string {
	switch {
	case n.kind == objectNode:
		return "an object"
	case n.kind == listNode:
		return "a list"
	case n.secret || len(n.external) > 0:
		return "the value given"
	case n.kind == stringNode:
		return strconv.Quote(shorten(hideURLPasswords(n.text)))
	}
	return shorten(n.text)
}

func shorten(s string) string {
	const longest = 100
	if len(s) <= longest {
		return s
	}
	return strings.ToValidUTF8(s[:longest], "") + "..."
}

// appendJSON gives the value as compact standard JSON.
func (n *node) appendJSON(dst []byte) []byte {
	switch n.kind {
	case stringNode:
		return appendQuoted(dst, n.text)
	case listNode, objectNode:
		brackets := "[]"
		if n.kind == objectNode {
			brackets = "{}"
		}
		dst = append(dst, brackets[0])
		for i, child := range n.children {
			if i > 0 {
				dst = append(dst, ',')
			}
			if n.kind == objectNode {
				dst = append(appendQuoted(dst, child.key), ':')
			}
			dst = child.appendJSON(dst)
		}
		return append(dst, brackets[1])
	}
	return append(dst, n.text...)
}

func appendQuoted(dst []byte, s string) []byte {
	buffer := bytes.NewBuffer(dst)
	encoder := json.NewEncoder(buffer)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(s) // a string always encodes
	return bytes.TrimSuffix(buffer.Bytes(), []byte("\n"))
}
