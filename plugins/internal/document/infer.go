package document

import (
	"bytes"
	"strconv"

	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/engine/record/jsonscan"
)

const maxDecimalDigits = 38

// Infer lists the samples' top-level keys in the order first seen, each with a type that loses
// nothing of the values seen. It passes over samples that are not valid objects.
func Infer(samples [][]byte) record.Schema {
	var schema record.Schema
	places := map[string]int{}
	for _, sample := range samples {
		if jsonscan.Check(sample) != nil {
			continue
		}
		for members := jsonscan.Object(sample, 0); members.Next(); {
			place, known := places[string(members.Key())]
			if !known {
				place = len(schema)
				schema = append(schema, record.Field{Name: string(members.Key())})
				places[schema[place].Name] = place
			}
			t := &schema[place].Type
			t.Kind = widen(t.Kind, kindOf(members.Bytes()))
		}
	}
	for i := range schema {
		schema[i].Type = typeFor(schema[i].Type.Kind)
	}
	return schema
}

// InferColumn gives the type that Infer would for the values of a column that Extract filled.
func InferColumn(c *record.Column) record.Type {
	kind := record.Unknown
	for row, presence := range c.Nulls {
		if presence == record.Present {
			kind = widen(kind, kindOf(c.Text(row)))
		}
	}
	return typeFor(kind)
}

func typeFor(kind record.Kind) record.Type {
	switch kind {
	case record.Unknown:
		return record.Type{Kind: record.JSON}
	case record.Decimal:
		return record.Type{Kind: kind, Precision: maxDecimalDigits}
	}
	return record.Type{Kind: kind}
}

// kindOf gives Unknown for null.
func kindOf(value []byte) record.Kind {
	switch value[0] {
	case 'n':
		return record.Unknown
	case '"':
		return record.String
	case 't', 'f':
		return record.Bool
	case '{', '[':
		return record.JSON
	}
	if bytes.ContainsAny(value, ".eE") || string(value) == "-0" || len(bytes.TrimPrefix(value, []byte("-"))) > maxDecimalDigits {
		return record.Number
	}
	if _, err := strconv.ParseInt(string(value), 10, 64); err != nil {
		return record.Decimal
	}
	return record.Int64
}

func widen(a, b record.Kind) record.Kind {
	switch {
	case a == b || a == record.Unknown || b == record.Unknown:
		return max(a, b)
	case a.IsNumeric() && b.IsNumeric():
		return max(a, b) // Int64, Decimal and Number are declared in that order
	}
	return record.JSON
}
