// Package record holds typed column batches and the exact conversions between their types.
package record

// Kind is what a column's values are. The comment on each names the Column fields that hold them.
type Kind uint8

// The kinds of value.
const (
	Unknown   Kind = iota // no type was declared; no column has it
	Bool                  // Ints: 0 or 1
	Int8                  // Ints
	Int16                 // Ints
	Int32                 // Ints
	Int64                 // Ints
	Float32               // Floats
	Float64               // Floats
	Decimal               // Decimals, unscaled
	Date                  // Ints: days since 1970-01-01
	Timestamp             // Ints and Nanos: a wall-clock time, counted as if it were UTC
	Instant               // Ints and Nanos: seconds since the epoch
	Number                // Spans: a JSON number with its digits kept, or NaN, Infinity, -Infinity
	String                // Spans: valid UTF-8
	Bytes                 // Spans
	JSON                  // Spans: one valid JSON value, never null
	List                  // Spans: a JSON array that fits the type
	Map                   // Spans: a JSON object that fits the type
	Struct                // Spans: a JSON object that fits the type
)

// IsInteger reports whether k is one of the four integer kinds.
func (k Kind) IsInteger() bool { return k >= Int8 && k <= Int64 }

// IsNumeric reports whether values of kind k are numbers.
func (k Kind) IsNumeric() bool { return k >= Int8 && k <= Decimal || k == Number }

// IsTemporal reports whether k is Date, Timestamp or Instant.
func (k Kind) IsTemporal() bool { return k >= Date && k <= Instant }

// IsNested reports whether k is List, Map or Struct.
func (k Kind) IsNested() bool { return k >= List }

// InSpans reports whether values of kind k are held in Spans and Data.
func (k Kind) InSpans() bool { return k >= Number }

// Type is a Kind with its parameters.
type Type struct {
	Kind      Kind    `json:"kind"`
	Precision int     `json:"precision,omitempty"` // Decimal: at most 38
	Scale     int     `json:"scale,omitempty"`
	Length    int     `json:"length,omitempty"` // String: the n of varchar(n), in characters
	Fields    []Field `json:"fields,omitempty"` // List: the element. Map: key and value. Struct: the fields
	// Loose marks a reader's "double" or "date", which in DataX stand for any number and any
	// moment. Where the writer wants a type of the same family, values go straight to that.
	Loose bool `json:"loose,omitempty"`
}

// Field is a named type.
type Field struct {
	Name string `json:"name"`
	Type Type   `json:"type"`
}

// Schema lists the columns of a batch, in order.
type Schema []Field

// Names that readers and writers of documents agree on.
const (
	SourceColumn  = "_source" // the whole document, of kind JSON
	IDColumn      = "_id"
	IndexColumn   = "_index"
	RoutingColumn = "_routing"
)

// Index returns the position of the column with that name, or -1.
func (s Schema) Index(name string) int {
	for i, f := range s {
		if f.Name == name {
			return i
		}
	}
	return -1
}

// Names returns the column names, in order.
func (s Schema) Names() []string {
	names := make([]string, len(s))
	for i, f := range s {
		names[i] = f.Name
	}
	return names
}

// Int128 is a two's-complement integer: a decimal's digits without the point.
type Int128 struct {
	Lo uint64
	Hi int64
}
