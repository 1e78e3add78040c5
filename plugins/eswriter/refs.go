package eswriter

import (
	"errors"
	"fmt"
	"strings"

	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/engine/record/jsonscan"
)

// ref is a value that steers a record: a part of its id, routing, version or index name.
type ref struct {
	name     string
	constant *string
	field    *field
	inner    string // a dotted path into the field's JSON
	convert  *record.Converter
	slot     int // its place in writer.refs
}

// refer resolves a column's name, a dotted path into a column or the document, or a <constant>.
func (w *writer) refer(key, name string, as record.Kind) (*ref, error) {
	name = strings.TrimSpace(name)
	if text, ok := strings.CutPrefix(name, "<"); ok && strings.HasSuffix(text, ">") {
		text = strings.Trim(strings.TrimSuffix(text, ">"), `"`)
		return w.addRef(key, &ref{name: name, constant: &text}, as)
	}
	r := &ref{name: name, field: w.fieldNamed(name)}
	if w.document != nil && (r.field == nil || r.field == w.document) {
		r.field, r.inner = w.document, name
	}
	for end := 0; r.field == nil; end++ {
		dot := strings.IndexByte(name[end:], '.')
		if dot < 0 {
			return nil, w.noSuchColumn(key, name)
		}
		end += dot
		r.field, r.inner = w.fieldNamed(name[:end]), name[end+1:]
	}
	if k := r.field.output.Type.Kind; r.inner != "" && k != record.JSON && !k.IsNested() {
		return nil, w.params.Fault(key, "%q is not a column, and %q has no fields", name, r.field.Name)
	}
	return w.addRef(key, r, as)
}

func (w *writer) addRef(key string, r *ref, as record.Kind) (_ *ref, err error) {
	from, options := stringType, record.Options{}
	if r.inner != "" {
		from = jsonType
	} else if r.field != nil {
		from = r.field.output.Type
		if as != record.String && !from.Kind.IsTemporal() {
			options = r.field.output.Options
		}
	}
	if from.Kind.IsNested() {
		err = errors.New("it holds several values")
	} else {
		r.convert, err = record.NewConverter(r.name, from, record.Type{Kind: as}, options, w.env.Defaults)
	}
	if err != nil {
		return nil, w.params.Fault(key, "%q cannot be used here: %v", r.name, err)
	}
	r.slot, w.refs = len(w.refs), append(w.refs, r)
	return r, nil
}

// values returns the ref's value for each row, rejecting those that have no single one.
func (r *ref) values(b *record.Batch) *record.Column {
	if r.constant != nil {
		return r.convert.Convert(b, b.Constant(r.constant))
	}
	c := b.Columns[r.field.at]
	if r.inner != "" {
		c = r.extract(b, c)
	}
	if c.Type.Kind == record.JSON {
		for row, presence := range c.Nulls {
			if presence == record.Present && (c.Text(row)[0] == '{' || c.Text(row)[0] == '[') {
				b.Reject(row, record.Reject{Column: r.name, Cause: badKey, Value: string(c.Text(row)),
					Message: "an id, routing, version or index name needs a single value, not an object or array"})
			}
		}
	}
	return r.convert.Convert(b, c)
}

func (r *ref) extract(b *record.Batch, in *record.Column) *record.Column {
	out := b.NewColumn(jsonType, in.Len())
	for row, presence := range in.Nulls {
		var value []byte
		if presence == record.Present {
			value = lookUp(in.Text(row), 0, r.inner)
		}
		if len(value) == 0 || string(value) == "null" {
			out.Nulls[row] = record.Null
		} else {
			out.SetText(row, value)
		}
	}
	return out
}

// lookUp finds a dotted path in the object at data[at], however its names are nested or joined.
func lookUp(data []byte, at int, path string) []byte {
	for members := jsonscan.Object(data, at); members.Next(); {
		key := members.Key()
		switch n := len(key); {
		case string(key) == path:
			return members.Bytes()
		case n < len(path) && path[n] == '.' && path[:n] == string(key) && members.Peek() == '{':
			if value := lookUp(data, members.Start(), path[n+1:]); value != nil {
				return value
			}
		}
	}
	return nil
}

// deleteRule pairs fields with the values, as text, that make a record a delete.
type deleteRule map[string][]string

func parseDeleteBy(text []byte) ([]deleteRule, error) {
	var listed []object
	if len(text) == 0 {
		return nil, nil
	}
	if err := decodeEmbedded(text, &listed); err != nil {
		return nil, err
	}
	var rules []deleteRule
	for _, pairs := range listed {
		rule := deleteRule{}
		for name, value := range pairs {
			values, isList := value.([]any)
			if !isList {
				values = []any{value}
			}
			rule[name] = nil
			for _, v := range values {
				if _, isObject := v.(object); isObject || v == nil {
					return nil, errors.New("not a plain value")
				}
				rule[name] = append(rule[name], fmt.Sprint(v))
			}
		}
		if len(rule) == 0 {
			return nil, errors.New("an empty object would match every record")
		}
		rules = append(rules, rule)
	}
	return rules, nil
}
