package job

import (
	"bytes"
	"reflect"
	"slices"
	"strings"
)

// decoder fills tagged structs from nodes.
type decoder struct {
	file   *file
	fields map[reflect.Type][]field
}

func (f *file) decode(n *node, into any) {
	d := decoder{f, map[reflect.Type][]field{}}
	d.object(n, reflect.ValueOf(into).Elem(), field{})
}

func (d decoder) fieldsOf(t reflect.Type) []field {
	if _, ok := d.fields[t]; !ok {
		d.fields[t] = fieldsOf(t)
	}
	return d.fields[t]
}

func (d decoder) object(n *node, v reflect.Value, outer field) {
	fields := d.fieldsOf(v.Type())
	short := slices.IndexFunc(fields, func(f field) bool { return f.Shorthand })
	if short >= 0 && n.scalar() && n.given() {
		d.setDefaults(v)
		inner := fields[short]
		inner.nonblank = inner.nonblank || outer.nonblank
		d.value(n, v.FieldByIndex(inner.index), inner)
		return
	}
	if n.broken || !d.isObject(n) {
		d.setDefaults(v)
		return
	}
	misspelt := d.unknownKeys(n, fields)
	for _, f := range fields {
		target := v.FieldByIndex(f.index)
		child := d.choose(n, f, target.Kind() == reflect.Pointer)
		if child != nil {
			d.value(child, target, f)
			if !child.broken {
				continue
			}
		} else if f.Required && target.IsZero() {
			d.missing(n, f, misspelt[f.Name])
		}
		d.setDefault(target, f)
	}
}

// isObject also takes an object written as a string, as some job editors save them.
func (d decoder) isObject(n *node) bool {
	if n.kind == stringNode && strings.HasPrefix(strings.TrimSpace(n.text), "{") && len(n.external) == 0 {
		n.expanded = true
		d.file.embed(n)
	}
	switch {
	case n.kind == stringNode: // not shown: it may be a broken object with a password in it
		d.file.refuse(n, "expected an object, not a string")
	case n.kind != objectNode:
		d.file.refuse(n, "expected an object, not %s", n.describe())
	}
	return n.kind == objectNode
}

// choose returns the member that sets a field, if any.
func (d decoder) choose(n *node, f field, pointer bool) *node {
	var chosen *node
	for _, child := range n.children {
		if !slices.Contains(f.names, child.key) {
			continue
		}
		child.names = f.names
		child.volatile = child.volatile || f.volatile || f.Value.Kind == KindIgnored
		if f.Value.Kind == KindSecret {
			d.file.secrets.addNode(child)
		}
		// Forms save a field that was left blank as "".
		if child.kind == stringNode && child.text == "" && (child.blank == "" || !f.nonblank) {
			text := f.Value.Kind == KindString && len(f.Enum) == 0 || f.Value.Kind == KindSecret || f.Value.Kind == KindJSON
			child.unset = !text || f.Required && !pointer
		}
		switch {
		case !child.given():
		case chosen == nil:
			chosen = child
		case f.Value.Kind == KindRefused && chosen.empty():
			chosen = child
		case f.Value.Kind != KindIgnored && f.Value.Kind != KindRefused && !sameValue(chosen, child):
			d.file.refuse(child, "%s and %s are one setting, and they differ; keep one", chosen.key, child.key)
		}
	}
	return chosen
}

func sameValue(a, b *node) bool {
	if a.scalar() && b.scalar() {
		return a.text == b.text
	}
	return bytes.Equal(a.appendJSON(nil), b.appendJSON(nil))
}

func (d decoder) missing(n *node, f field, misspelt bool) {
	if d.file.full() {
		return
	}
	path := joinPath(n.path(), f.Name)
	d.file.refused[path] = true
	if child := n.member(f.Name); child != nil {
		d.file.refuse(child, "needs a value. %s", f.Doc)
	} else if !misspelt {
		d.file.fault(n.at, path, "%s", strings.TrimSpace("is required. "+f.Doc))
	}
}

// unknownKeys judges the members that no field declares, and returns the keys that they misspell.
func (d decoder) unknownKeys(n *node, fields []field) map[string]bool {
	var misspelt map[string]bool
	for _, child := range n.children {
		declares := func(key string) int {
			return slices.IndexFunc(fields, func(f field) bool { return slices.Contains(f.names, key) })
		}
		if child.broken || child.names != nil || declares(child.key) >= 0 {
			continue
		}
		child.volatile = true
		var valid []string
		for _, f := range fields {
			valid = append(valid, f.names...)
		}
		near, ok := Nearest(child.key, valid)
		if !ok {
			d.file.warn(child.keyAt, child.path(), "unknown key, ignored")
			continue
		}
		meant := fields[declares(near)]
		if meant.Value.Kind == KindSecret {
			d.file.secrets.addNode(child)
		}
		// Beside the real key it is a leftover, such as path1, and no slip.
		leftover := slices.ContainsFunc(n.children, func(c *node) bool { return slices.Contains(meant.names, c.key) })
		if leftover || meant.Value.Kind == KindIgnored {
			d.file.warn(child.keyAt, child.path(), "unknown key, ignored; the nearest is %q", near)
			continue
		}
		d.file.fault(child.keyAt, child.path(), "unknown key; did you mean %q?", near)
		if misspelt == nil {
			misspelt = map[string]bool{}
		}
		misspelt[meant.Name] = true
		d.file.refused[joinPath(n.path(), meant.Name)] = true
	}
	return misspelt
}

func (d decoder) setDefaults(v reflect.Value) {
	for _, f := range d.fieldsOf(v.Type()) {
		d.setDefault(v.FieldByIndex(f.index), f)
	}
}

func (d decoder) setDefault(v reflect.Value, f field) {
	switch {
	case f.Default != "" && v.IsZero():
		d.value(&node{kind: stringNode, text: f.Default, at: nowhere, parent: &node{}, key: "the default of " + f.Name}, v, f)
	case f.Value.Kind == KindObject && v.Kind() == reflect.Struct:
		d.setDefaults(v)
	}
}

func (d decoder) value(n *node, v reflect.Value, f field) {
	kind := kindOf(v.Type())
	if kind == KindSecret {
		d.file.secrets.addNode(n)
	}
	if f.nonblank && n.blank != "" {
		d.file.refuse(n, "${%s} is blank, which would point this somewhere else; give it a value", n.blank)
	}
	if kind == KindPlugin {
		v.Set(reflect.ValueOf(n))
		return
	}
	if v.Kind() == reflect.Pointer {
		target := reflect.New(v.Type().Elem())
		if d.value(n, target.Elem(), f); !n.broken {
			v.Set(target)
		}
		return
	}
	switch kind {
	case KindIgnored:
	case KindRefused:
		if !n.empty() {
			d.file.refuse(n, "is not supported. %s", f.Doc)
		}
	case KindJSON:
		if !n.broken {
			v.SetBytes(n.appendJSON(nil))
		}
	case KindObject:
		d.object(n, v, f)
	case KindList:
		d.list(n, v, f)
	case KindMap:
		d.dictionary(n, v, f)
	default:
		if n.broken {
			return
		}
		if err := setScalar(n, v, kind, f.Key); err != nil {
			d.file.refuse(n, "%v", err)
		} else if f.file && n.text != "" {
			v.SetString(d.file.importFile(n.text))
		}
	}
}

func (d decoder) list(n *node, v reflect.Value, f field) {
	items := n.children
	if n.kind != listNode {
		items = []*node{n}
	}
	if f.Required && len(items) == 0 {
		d.file.refuse(n, "needs at least one value. %s", f.Doc)
	}
	v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
	for i, item := range items {
		if item.kind != nullNode || v.Index(i).Kind() != reflect.Pointer || kindOf(v.Type().Elem()) == KindPlugin {
			d.value(item, v.Index(i), f)
		}
	}
}

func (d decoder) dictionary(n *node, v reflect.Value, f field) {
	if n.broken || !d.isObject(n) {
		return
	}
	v.Set(reflect.MakeMap(v.Type()))
	for _, child := range n.children {
		if element := reflect.New(v.Type().Elem()).Elem(); child.given() || kindOf(element.Type()) == KindJSON {
			d.value(child, element, f)
			v.SetMapIndex(reflect.ValueOf(child.key).Convert(v.Type().Key()), element)
		}
	}
}
