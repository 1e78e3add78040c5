package parquet

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/engine/record"
)

// integerDigits is how many decimal digits each kind of integer may have.
var integerDigits = map[record.Kind]int{record.Int8: 3, record.Int16: 5, record.Int32: 10, record.Int64: 19}

// matchFields returns, for each of wanted, its position in have, or -1. Names match exactly, or
// else in any case where that leaves no doubt.
func matchFields(wanted, have []string) []int {
	exact, folded, foldedWanted := map[string]int{}, map[string][]int{}, map[string]int{}
	for i, name := range have {
		exact[name] = i
		folded[strings.ToLower(name)] = append(folded[strings.ToLower(name)], i)
	}
	for _, name := range wanted {
		foldedWanted[strings.ToLower(name)]++
	}
	found := make([]int, len(wanted))
	for i, name := range wanted {
		at, ok := exact[name]
		if lower := strings.ToLower(name); !ok {
			if at = -1; len(folded[lower]) == 1 && foldedWanted[lower] == 1 {
				at = folded[lower][0]
			}
		}
		found[i] = at
	}
	return found
}

// clash stands in a merged schema for a field whose types cannot be merged. It is a fault only if
// the job reads that field.
const clash record.Kind = 255

// mergeFields returns the fields of a, widened to hold those of b, and then those that only b has.
func mergeFields(a, b record.Schema) record.Schema {
	merged := slices.Clone(a)
	for i, at := range matchFields(b.Names(), a.Names()) {
		if at < 0 {
			merged = append(merged, b[i])
		} else {
			merged[at].Type = widen(a[at].Type, b[i].Type)
		}
	}
	return merged
}

// widen returns a type that holds every value of both.
func widen(a, b record.Type) record.Type {
	if a.Kind > b.Kind {
		a, b = b, a
	}
	switch {
	case b.Kind == clash:
		return b
	case a.Kind == record.Struct && b.Kind == record.Struct:
		return record.Type{Kind: a.Kind, Fields: mergeFields(a.Fields, b.Fields)}
	case a.Kind.IsNested() && a.Kind == b.Kind:
		fields := slices.Clone(a.Fields)
		for i := range fields {
			fields[i].Type = widen(fields[i].Type, b.Fields[i].Type)
		}
		return record.Type{Kind: a.Kind, Fields: fields}
	case a.Kind == record.Unknown, a.Equal(b), a.Kind.IsInteger() && b.Kind.IsInteger(), a.Kind.IsTemporal() && b.Kind.IsTemporal():
		return b
	case b.Kind == record.Decimal && (a.Kind.IsInteger() || a.Kind == record.Decimal):
		scale := max(a.Scale, b.Scale)
		if digits := scale + max(integerDigits[a.Kind], a.Precision-a.Scale, b.Precision-b.Scale); digits <= maxDigits {
			return record.Type{Kind: record.Decimal, Precision: digits, Scale: scale}
		}
		return record.Type{Kind: record.Number}
	case a.Kind.IsNumeric() && a.Kind != record.Int64 && (b.Kind == record.Float32 || b.Kind == record.Float64):
		return record.Type{Kind: record.Float64}
	case a.Kind.IsNumeric() && b.Kind.IsNumeric():
		return record.Type{Kind: record.Number}
	case a.Kind == record.String && b.Kind == record.Bytes: // old writers left text unannotated
		return a
	}
	return record.Type{Kind: clash}
}

func hasClash(t record.Type) bool {
	return t.Kind == clash || slices.ContainsFunc(t.Fields, func(f record.Field) bool { return hasClash(f.Type) })
}

// settled makes strings of the parts of a type that hold only nulls.
func settled(t record.Type) record.Type {
	if t.Kind == record.Unknown {
		t.Kind = record.String
	}
	t.Fields = slices.Clone(t.Fields)
	for i := range t.Fields {
		t.Fields[i].Type = settled(t.Fields[i].Type)
	}
	return t
}

// step is one name on the way to a column.
type step struct {
	Name string `json:"name"`
	// Exact is set where another field's name differs only in case.
	Exact bool `json:"exact,omitempty"`
}

func stepTo(fields record.Schema, at int) step {
	s := step{Name: fields[at].Name}
	for i, other := range fields {
		s.Exact = s.Exact || i != at && strings.EqualFold(other.Name, s.Name)
	}
	return s
}

// find returns the position of the step's field among count names, or -1.
func (s step) find(count int, name func(int) string) int {
	found, matches := -1, 0
	for i := range count {
		if name(i) == s.Name {
			return i
		}
		if !s.Exact && strings.EqualFold(name(i), s.Name) {
			found, matches = i, matches+1
		}
	}
	if matches != 1 {
		return -1
	}
	return found
}

func (s step) in(fields record.Schema) int {
	return s.find(len(fields), func(i int) string { return fields[i].Name })
}

// findPath resolves a field's name, or a dotted path into structs. A name may itself hold dots.
func findPath(fields record.Schema, text string) []step {
	for end := len(text); end > 0; end = strings.LastIndexByte(text[:end], '.') {
		at := step{Name: text[:end]}.in(fields)
		if at >= 0 && end == len(text) {
			return []step{stepTo(fields, at)}
		}
		if at >= 0 && fields[at].Type.Kind == record.Struct {
			if rest := findPath(fields[at].Type.Fields, text[end+1:]); rest != nil {
				return append([]step{stepTo(fields, at)}, rest...)
			}
		}
	}
	return nil
}

// typeAt returns the type at the end of a path, which is of kind Unknown if there is none.
func typeAt(fields record.Schema, path []step) (t record.Type) {
	for _, s := range path {
		at := s.in(fields)
		if at < 0 {
			return record.Type{}
		}
		t, fields = fields[at].Type, fields[at].Type.Fields
	}
	return t
}

// nodeAt returns the node at the end of a path, or nil.
func nodeAt(nodes []*inputNode, path []step) (n *inputNode) {
	for _, s := range path {
		at := s.find(len(nodes), func(i int) string { return nodes[i].name })
		if at < 0 {
			return nil
		}
		n, nodes = nodes[at], nodes[at].children
	}
	return n
}

// checkNames refuses fields that no name can tell apart.
func checkNames(fields record.Schema) error {
	seen := make(map[string]bool, len(fields))
	for _, field := range fields {
		if seen[field.Name] {
			return fmt.Errorf("two columns are named %q; write the file again with a different name for each", field.Name)
		}
		seen[field.Name] = true
		if err := checkNames(field.Type.Fields); err != nil {
			return err
		}
	}
	return nil
}
