package record

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// MaxPrecision is the most digits that a Decimal holds.
const MaxPrecision = 38

const maxTypeDepth = 64

var kindNames = [...]string{
	Unknown: "unknown", Bool: "boolean", Int8: "tinyint", Int16: "smallint", Int32: "int", Int64: "bigint",
	Float32: "float", Float64: "double", Decimal: "decimal", Date: "date", Timestamp: "timestamp", Instant: "instant",
	Number: "number", String: "string", Bytes: "binary", JSON: "json", List: "array", Map: "map", Struct: "struct",
}

var kindAliases = map[string]Kind{
	"bool": Bool, "byte": Int8, "int8": Int8, "short": Int16, "int16": Int16, "integer": Int32, "int32": Int32,
	"long": Int64, "int64": Int64, "real": Float32, "float32": Float32, "float64": Float64, "double precision": Float64,
	"numeric": Decimal, "datetime": Timestamp, "timestamp_ntz": Timestamp, "timestamptz": Instant, "timestamp_ltz": Instant,
	"timestamp with local time zone": Instant, "timestamp with time zone": Instant,
	"text": String, "varchar": String, "char": String, "bytes": Bytes, "list": List,
}

func (k Kind) String() string {
	if int(k) >= len(kindNames) {
		k = Unknown
	}
	return kindNames[k]
}

// MarshalText gives the kind's name.
func (k Kind) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// UnmarshalText reads what MarshalText wrote.
func (k *Kind) UnmarshalText(text []byte) error {
	i := slices.Index(kindNames[:], string(text))
	if i < 0 {
		return fmt.Errorf("unknown kind %q", text)
	}
	*k = Kind(i)
	return nil
}

// String spells the type as Hive does, in a form that ParseType reads.
func (t Type) String() string {
	switch {
	case t.Kind == Decimal:
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	case t.Kind == String && t.Length > 0:
		return fmt.Sprintf("varchar(%d)", t.Length)
	case !t.Kind.IsNested():
		return t.Kind.String()
	}
	parts := make([]string, len(t.Fields))
	for i, f := range t.Fields {
		parts[i] = f.Type.String()
		if t.Kind != Struct {
			continue
		}
		if f.Name == "" || strings.ContainsFunc(f.Name, isNotWord) {
			f.Name = "`" + strings.ReplaceAll(f.Name, "`", "``") + "`"
		}
		parts[i] = f.Name + ":" + parts[i]
	}
	return t.Kind.String() + "<" + strings.Join(parts, ",") + ">"
}

func isNotWord(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }

// Equal reports whether two types hold the same values. It ignores Loose.
func (t Type) Equal(u Type) bool {
	return t.Kind == u.Kind && t.Precision == u.Precision && t.Scale == u.Scale && t.Length == u.Length &&
		slices.EqualFunc(t.Fields, u.Fields, func(a, b Field) bool {
			return (t.Kind != Struct || a.Name == b.Name) && a.Type.Equal(b.Type)
		})
}

// ReadType returns what a reader column's `type` means for values delivered as native.
// An empty name gives the zero Type.
func ReadType(name string, native Type) (Type, error) {
	k := native.Kind
	text := k == String || k == JSON
	switch word := strings.ToLower(strings.TrimSpace(name)); {
	case word == "":
		return Type{}, nil
	case word == "double" && (text || k == Decimal || k == Number):
		return Type{Kind: Number, Loose: true}, nil
	case word == "date" && k.IsTemporal():
		return native, nil
	case word == "date" && (text || k.IsInteger()):
		return Type{Kind: Timestamp, Loose: true}, nil
	}
	return ParseType(name)
}

// ParseType reads a Hive type name, or a common alias of one, in any case.
func ParseType(name string) (Type, error) {
	p := typeParser{rest: name}
	t, err := p.parse(0)
	if rest := strings.TrimSpace(p.rest); err == nil && rest != "" {
		err = fmt.Errorf("unexpected %q", rest)
	}
	if err != nil {
		return Type{}, fmt.Errorf("type %q: %w", name, err)
	}
	return t, nil
}

type typeParser struct{ rest string }

func (p *typeParser) take(mark string) (found bool) {
	p.rest, found = strings.CutPrefix(strings.TrimSpace(p.rest), mark)
	return found
}

// word takes the text up to the next punctuation.
func (p *typeParser) word() string {
	end := strings.IndexAny(p.rest, "<>(),:")
	if end < 0 {
		end = len(p.rest)
	}
	word := strings.TrimSpace(p.rest[:end])
	p.rest = p.rest[end:]
	return word
}

func (p *typeParser) parse(depth int) (Type, error) {
	if depth > maxTypeDepth {
		return Type{}, fmt.Errorf("nested more than %d deep", maxTypeDepth)
	}
	word := strings.Join(strings.Fields(strings.ToLower(p.word())), " ")
	kind := kindAliases[word]
	if i := slices.Index(kindNames[:], word); i > 0 {
		kind = Kind(i)
	}
	switch {
	case word == "union" || word == "uniontype":
		return Type{}, errors.New("UNION is not supported; use string, or a struct with one field for each case")
	case kind == Unknown:
		return Type{}, fmt.Errorf("%q is not a type; use one of %s", word, strings.Join(kindNames[1:], ", "))
	case kind.IsNested():
		return p.nested(kind, depth)
	case kind == Decimal:
		return p.decimal()
	case (word == "varchar" || word == "char") && p.take("("):
		length, err := strconv.Atoi(p.word())
		if err != nil || length < 1 || !p.take(")") {
			return Type{}, fmt.Errorf("the length must be above 0, as in %s(20)", word)
		}
		return Type{Kind: String, Length: length}, nil
	}
	return Type{Kind: kind}, nil
}

func (p *typeParser) decimal() (Type, error) {
	if !p.take("(") {
		return Type{Kind: Decimal, Precision: MaxPrecision, Scale: 18}, nil
	}
	precision, err := strconv.Atoi(p.word())
	scale := 0
	if err == nil && p.take(",") {
		scale, err = strconv.Atoi(p.word())
	}
	if err != nil || !p.take(")") || precision < 1 || precision > MaxPrecision || scale < 0 || scale > precision {
		return Type{}, errors.New("write decimal(precision,scale), with a precision from 1 to 38 and a scale from 0 to the precision")
	}
	return Type{Kind: Decimal, Precision: precision, Scale: scale}, nil
}

func (p *typeParser) nested(kind Kind, depth int) (Type, error) {
	shape := map[Kind]struct {
		example string
		names   []string
	}{
		List:   {"array<string>", []string{"element"}},
		Map:    {"map<string,int>", []string{"key", "value"}},
		Struct: {"struct<name:string,age:int>", nil},
	}[kind]
	misshapen := fmt.Errorf("write it with its inner types, as in %s", shape.example)
	if !p.take("<") {
		return Type{}, misshapen
	}
	t := Type{Kind: kind}
	for more := true; more; more = p.take(",") {
		var f Field
		if kind == Struct {
			if f.Name = p.fieldName(); f.Name == "" || !p.take(":") {
				return Type{}, misshapen
			}
			if Schema(t.Fields).Index(f.Name) >= 0 {
				return Type{}, fmt.Errorf("the field %q is there twice", f.Name)
			}
		} else if len(t.Fields) < len(shape.names) {
			f.Name = shape.names[len(t.Fields)]
		}
		var err error
		if f.Type, err = p.parse(depth + 1); err != nil {
			return Type{}, err
		}
		t.Fields = append(t.Fields, f)
	}
	if !p.take(">") || kind != Struct && len(t.Fields) != len(shape.names) {
		return Type{}, misshapen
	}
	if kind == Map && t.Fields[0].Type.Kind >= JSON {
		return Type{}, errors.New("a map's key must be a plain type, such as string or int")
	}
	return t, nil
}

// fieldName takes a bare name, or one in backquotes.
func (p *typeParser) fieldName() string {
	if !p.take("`") {
		return p.word()
	}
	var name strings.Builder
	for {
		part, rest, _ := strings.Cut(p.rest, "`")
		name.WriteString(part)
		var doubled bool
		if p.rest, doubled = strings.CutPrefix(rest, "`"); !doubled {
			return name.String()
		}
		name.WriteByte('`')
	}
}
