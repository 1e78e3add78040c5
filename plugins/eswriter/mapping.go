package eswriter

import (
	"maps"
	"slices"
	"strings"

	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/plugins/internal/search"
)

// longestMeta is the most characters that a value in a field's "meta" may have.
const longestMeta = 50

var mappingsByKind = map[record.Kind]string{
	record.Bool: "boolean", record.Int8: "byte", record.Int16: "short", record.Int32: "integer", record.Int64: "long",
	record.Float32: "float", record.Float64: "double", record.Number: "double", record.Bytes: "binary",
	record.Decimal: "keyword",
	// Not date_nanos, which ends at 1970 and 2262: the document keeps every digit either way.
	record.Date: "date", record.Timestamp: "date", record.Instant: "date",
}

// mappingFor returns the mapping of a type, or nil if only the values can tell.
func mappingFor(t record.Type) object {
	switch t.Kind {
	case record.JSON:
		return nil
	case record.String:
		// What the server itself makes of a string: searchable by word, and exact if short.
		return object{"type": "text", "fields": object{"keyword": object{"type": "keyword", "ignore_above": 256}}}
	case record.List:
		return mappingFor(t.Fields[0].Type)
	case record.Map:
		return object{"type": "object"}
	case record.Struct:
		properties := object{}
		for _, f := range t.Fields {
			if m := mappingFor(f.Type); m != nil {
				properties[f.Name] = m
			}
		}
		return object{"type": "object", "properties": properties}
	default:
		return object{"type": mappingsByKind[t.Kind]}
	}
}

// makeMapping returns the field's mapping, and the type to note with it.
func (f *field) makeMapping() (mapping object, noted record.Type) {
	t := f.output.Type
	if mapping = mappingFor(t); f.mappingType != "" && (mapping["type"] != f.mappingType || !t.Kind.IsNested()) {
		mapping = object{"type": f.mappingType}
	}
	if mapping != nil {
		maps.Copy(mapping, f.parameters)
	}
	name, _ := mapping["type"].(string)
	switch target := mappingTypes[name]; {
	case t.Kind == record.Float32 || t.Kind == record.Float64:
		noted = t // an export takes such a field for numbers of any length
	case f.Array && t.Kind != record.List, t.Kind == target.kind && t.Length == 0, t.Kind == record.JSON:
	case t.Kind == record.Number && (t.Loose || f.mappingType != ""):
	case !t.Kind.IsNested() && !t.Kind.IsTemporal() && (target.family == temporal || target.family == other):
	default:
		noted = t
	}
	return mapping, noted
}

// mappingsOn returns base with the job's fields added, and a mapping of just what was added.
func (w *writer) mappingsOn(base *search.Mapping, replacing bool) (whole, added object, err error) {
	if err := decode(base.Raw, &whole); err != nil {
		return nil, nil, err
	}
	added = object{}
	notes := base.Notes
	notes.Types = maps.Clone(notes.Types)
	ordered := len(base.Fields) == 0 || len(notes.Columns) > 0
	for _, f := range w.stored {
		there, mapped := base.Field(f.path)
		switch {
		case w.Dynamic, !mapped && base.Dynamic == "false" && f.at >= len(w.Columns):
			continue
		case mapped && (!replacing || !f.outranks(there)):
			if replacing && f.mappingType != "" {
				w.adjust(whole, f, &notes)
			}
			continue
		}
		if ordered && !slices.Contains(notes.Columns, f.path) {
			notes.Columns = append(slices.Clip(notes.Columns), f.path)
		}
		if f.mapping != nil {
			for _, root := range []object{whole, added} {
				properties, name := propertiesOf(root, f.path)
				properties[name] = w.withNote(merged(f.mapping), f, &notes)
			}
		}
	}
	if w.DstDynamic != "" && w.DstDynamic != base.Dynamic {
		whole["dynamic"], added["dynamic"] = w.DstDynamic, w.DstDynamic
	}
	if len(notes.Columns)+len(notes.Types) > 0 || notes.Load != nil {
		child(whole, "_meta")["sluice"] = notes
		if len(added) > 0 {
			added["_meta"] = whole["_meta"] // the server replaces it whole
		}
	}
	return whole, added, nil
}

// adjust keeps a field's old mapping through a reload, with what the job says laid over it.
func (w *writer) adjust(root object, f *field, notes *search.Notes) {
	properties, name := propertiesOf(root, f.path)
	properties[name] = w.withNote(merged(child(properties, name), f.parameters), f, notes)
}

// withNote records the field's type in its mapping, or else in the notes, in place of any older record.
func (w *writer) withNote(mapping object, f *field, notes *search.Notes) object {
	delete(notes.Types, f.path)
	if meta, ok := mapping["meta"].(object); ok {
		delete(meta, search.TypeKey)
	}
	if f.noted.Kind == record.Unknown {
		return mapping
	}
	name, isObject := f.noted.String(), mappingTypes[typeOf(mapping)].family == structured
	if w.version.Has(search.FieldMeta) && len(name) <= longestMeta && !isObject {
		child(mapping, "meta")[search.TypeKey] = name
		return mapping
	}
	if notes.Types == nil {
		notes.Types = map[string]string{}
	}
	notes.Types[f.path] = name
	return mapping
}

func typeOf(mapping object) string {
	if name, ok := mapping["type"].(string); ok {
		return name
	}
	return "object"
}

// propertiesOf returns the properties that a dotted path ends in, and its last name.
func propertiesOf(root object, path string) (object, string) {
	properties := child(root, "properties")
	for {
		name, rest, deeper := strings.Cut(path, ".")
		if !deeper {
			return properties, name
		}
		properties, path = child(child(properties, name), "properties"), rest
	}
}
