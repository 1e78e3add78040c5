package job

import (
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"
)

// Size is a number of bytes: 1048576, "5mb" or "128MiB". Every unit is a power of 1024.
type Size int64

// Raw is a setting's value as compact standard JSON, with variables filled in and digits kept.
type Raw []byte

// MarshalJSON returns the value itself.
func (r Raw) MarshalJSON() ([]byte, error) {
	if len(r) == 0 {
		return []byte("null"), nil
	}
	return r, nil
}

// Ignored declares a real key that has no effect on the result. Its doc tag says why.
type Ignored struct{}

// Refused declares a real key that is not honoured. Any value but null, false or an empty one is
// a fault, with the doc tag as the advice.
type Refused struct{}

// Kind is what sort of value a setting takes.
type Kind string

// The kinds.
const (
	KindString   Kind = "string"
	KindSecret   Kind = "secret"
	KindBool     Kind = "boolean"
	KindInteger  Kind = "integer"
	KindNumber   Kind = "number"
	KindDuration Kind = "duration"
	KindSize     Kind = "size"
	KindJSON     Kind = "JSON"
	KindList     Kind = "list"
	KindMap      Kind = "map"
	KindObject   Kind = "object"
	KindPlugin   Kind = "plugin" // a name and its parameter object
	KindIgnored  Kind = "ignored"
	KindRefused  Kind = "refused"
)

// Key describes one setting, as its struct tags declare it.
type Key struct {
	Name      string
	Aliases   []string
	Doc       string
	Default   string
	Required  bool
	Enum      []string
	Min, Max  string
	Unit      string // of a duration given as a bare number
	Shorthand bool   // a bare scalar in place of the enclosing object sets this key
	Value     Value
}

// Value is the shape of a setting's value.
type Value struct {
	Kind    Kind
	Element *Value // of a list or map
	Keys    []Key  // of an object
}

// Describe lists the settings that a struct, or a pointer to one, declares. A field that is
// already set shows its value as the default.
func Describe(settings any) []Key {
	return describeStruct(reflect.Indirect(reflect.ValueOf(settings)), nil)
}

// Envelope describes a job file apart from its plugins' parameters.
func Envelope() []Key { return Describe(envelope{}) }

func describeStruct(v reflect.Value, within []reflect.Type) []Key {
	var keys []Key
	for _, f := range fieldsOf(v.Type()) {
		if slices.ContainsFunc(keys, func(k Key) bool { return k.Name == f.Name }) {
			continue
		}
		value := v.FieldByIndex(f.index)
		f.Value = describeType(value.Type(), append(within, v.Type()))
		if f.Value.Kind.scalar() && !value.IsZero() {
			f.Default = fmt.Sprint(reflect.Indirect(value).Interface())
		}
		keys = append(keys, f.Key)
	}
	return keys
}

func describeType(t reflect.Type, within []reflect.Type) Value {
	value := Value{Kind: kindOf(t)}
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch {
	case slices.Contains(within, t): // a type that holds itself
		value.Kind = KindJSON
	case value.Kind == KindList || value.Kind == KindMap:
		value.Element = new(describeType(t.Elem(), within))
	case value.Kind == KindObject:
		value.Keys = describeStruct(reflect.Zero(t), within)
	}
	return value
}

func (k Kind) scalar() bool {
	return slices.Contains([]Kind{KindString, KindSecret, KindBool, KindInteger, KindNumber, KindDuration, KindSize}, k)
}

var namedKinds = map[reflect.Type]Kind{
	reflect.TypeFor[Secret]():        KindSecret,
	reflect.TypeFor[Size]():          KindSize,
	reflect.TypeFor[Raw]():           KindJSON,
	reflect.TypeFor[Ignored]():       KindIgnored,
	reflect.TypeFor[Refused]():       KindRefused,
	reflect.TypeFor[time.Duration](): KindDuration,
	reflect.TypeFor[*node]():         KindPlugin,
}

func kindOf(t reflect.Type) Kind {
	if kind, ok := namedKinds[t]; ok {
		return kind
	}
	if reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()) {
		return KindString
	}
	switch t.Kind() {
	case reflect.Pointer:
		return kindOf(t.Elem())
	case reflect.String:
		return KindString
	case reflect.Bool:
		return KindBool
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		return KindInteger
	case reflect.Float64:
		return KindNumber
	case reflect.Slice:
		return KindList
	case reflect.Map:
		return KindMap
	case reflect.Struct:
		return KindObject
	}
	panic("job: a setting cannot have the type " + t.String())
}

// field is a tagged struct field. Its Key has only the Kind of its Value.
type field struct {
	Key
	index    []int
	names    []string
	nonblank bool
	volatile bool
	file     bool
}

func fieldsOf(t reflect.Type) []field {
	var fields []field
	for i := range t.NumField() {
		declared := t.Field(i)
		tag := declared.Tag.Get
		if tag("key") == "" {
			if declared.Anonymous && declared.Type.Kind() == reflect.Struct {
				for _, inner := range fieldsOf(declared.Type) {
					// omit names a field of the embedded struct whose keys would clash with others.
					if declared.Type.Field(inner.index[0]).Name == tag("omit") {
						continue
					}
					inner.index = append([]int{i}, inner.index...)
					fields = append(fields, inner)
				}
			}
			continue
		}
		list := func(name string) []string {
			return strings.FieldsFunc(tag(name), func(r rune) bool { return r == ',' })
		}
		fields = append(fields, field{
			Name: tag("key"), Aliases: list("alias"), Doc: tag("doc"), Default: tag("default"),
			Required: tag("required") == "true", Enum: list("enum"), Min: tag("min"), Max: tag("max"),
			Unit: tag("unit"), Shorthand: tag("shorthand") == "true", Value: Value{Kind: kindOf(declared.Type)},
			index:    []int{i},
			names:    append([]string{tag("key")}, list("alias")...),
			nonblank: tag("variables") == "nonblank",
			volatile: tag("volatile") == "true",
			file:     tag("file") == "true",
		})
	}
	return fields
}
