package job

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"slices"
	"strings"
)

// Params is one plugin's "parameter" object.
type Params struct {
	file   *file
	name   string
	plugin *node // the object that holds name and parameter
	object *node
}

// Decode fills the struct that into points to, adding faults and warnings to the job. The
// struct's tags declare the settings:
//
//	key:"fieldDelimiter"  the key; a field without one is left alone, or flattened if embedded
//	alias:"delimiter,sep" other spellings
//	doc:"..."             a sentence or two for the manual
//	default:","           used unless the field is set already
//	required:"true"       an empty string or list is a fault too
//	enum:"text,csv"       matches in any case, and decodes to the spelling here
//	min:"1" max:"9"       bounds of a number, size or duration
//	unit:"ms"             of a duration given as a bare number
//	shorthand:"true"      takes a scalar given in place of the whole struct
//	variables:"nonblank"  refuses a variable whose value is blank
//	volatile:"true"       has no part in Entry.Fingerprint
//	file:"true"           names a local file, which goes with the job to other hosts
//
// A field is a string, bool, signed integer, float64, time.Duration, Size, Secret, Raw, Ignored,
// Refused, encoding.TextUnmarshaler or struct, or a pointer, slice or string-keyed map of those.
// A lone value is a list of one. Null is no value, and neither is "" for anything but text.
func (p *Params) Decode(into any) { p.file.decode(p.object, into) }

// Name returns the plugin's name as the job spelled it.
func (p *Params) Name() string { return p.name }

// Has reports whether a key, such as "header" or "column[2].type", has a value under any alias.
func (p *Params) Has(key string) bool {
	n, rest := p.object.find(key)
	return rest == "" && n.given()
}

// Conceal makes a secret of a value that is not declared as one, such as one entry of a map.
func (p *Params) Conceal(key string) {
	if n, rest := p.object.find(key); rest == "" {
		p.file.secrets.addNode(n)
	}
}

// Fault adds a fault at a key, and returns it. The key "" is the plugin itself. A value that
// failed to decode gets no second fault.
func (p *Params) Fault(key, format string, args ...any) *Fault {
	if key == "" {
		return p.faultAt(p.plugin, "", fmt.Sprintf(format, args...))
	}
	n, rest := p.object.find(key)
	return p.faultAt(n, rest, fmt.Sprintf(format, args...))
}

// NameFault adds a fault at the plugin's name, and returns it.
func (p *Params) NameFault(format string, args ...any) *Fault {
	n, rest := p.plugin.find("name")
	return p.faultAt(n, rest, fmt.Sprintf(format, args...))
}

func (p *Params) faultAt(n *node, rest, message string) *Fault {
	path := joinPath(n.path(), rest)
	known := p.file.refused[path]
	for above := n; above != nil; above = above.parent {
		known = known || above.broken
	}
	if !known {
		p.file.fault(n.at, path, "%s", message)
	}
	return new(p.file.newFault(n.at, path, message))
}

// Warn adds a warning at a key.
func (p *Params) Warn(key, format string, args ...any) {
	n, rest := p.object.find(key)
	if key == "" {
		n = p.plugin
	}
	p.file.warn(n.at, joinPath(n.path(), rest), format, args...)
}

// Fingerprint changes whenever a setting that bears on the entry's output does, variables
// included. Speed, limits, layout, comments and secrets have no part in it. Call it after the
// Params of the entry's plugins are decoded, since that is what tells secrets from settings.
func (e Entry) Fingerprint() string {
	hash := sha256.New()
	for _, plugin := range slices.Concat([]Plugin{e.Reader}, e.Transformers, []Plugin{e.Writer}) {
		fmt.Fprintf(hash, "%q", plugin.Name)
		if plugin.Params != nil {
			plugin.Params.object.digest(hash)
		}
	}
	if e.common != nil {
		e.common.digest(hash)
	}
	return hex.EncodeToString(hash.Sum(nil)[:16])
}

func (n *node) digest(w io.Writer) {
	if n.scalar() {
		fmt.Fprintf(w, "%d%q", n.kind, hideURLPasswords(n.text))
		return
	}
	children := slices.Clone(n.children)
	slices.SortStableFunc(children, func(a, b *node) int { return strings.Compare(a.key, b.key) })
	fmt.Fprintf(w, "%d(", n.kind)
	for _, child := range children {
		if !child.secret && !child.volatile {
			fmt.Fprintf(w, "%q", child.key)
			child.digest(w)
		}
	}
	fmt.Fprint(w, ")")
}
