package transform

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"strings"
	"unicode/utf8"

	"github.com/shopspring/decimal"

	"github.com/sluice/sluice/engine/record"
)

var casts = map[string]record.Kind{
	"int": record.Int64, "float": record.Float64, "decimal": record.Number, "string": record.String, "bool": record.Bool,
	"date": record.Date, "timestamp": record.Timestamp,
}

var textFunctions = map[string]func(dst, text []byte) []byte{
	"upper": func(dst, text []byte) []byte { return append(dst, bytes.ToUpper(text)...) },
	"lower": func(dst, text []byte) []byte { return append(dst, bytes.ToLower(text)...) },
	"trim":  func(dst, text []byte) []byte { return append(dst, bytes.TrimSpace(text)...) },
	"md5":   digests["md5"], "sha1": digests["sha1"], "sha256": digests["sha256"],
}

// signatures list every function but column. An argument in brackets may be left out.
var signatures = strings.Fields(`int(x) float(x) decimal(x) bool(x) string(x,[format]) date(x,[format]) timestamp(x,[format])
	len(text) upper(text) lower(text) trim(text) substr(text,start,[length]) replace(text,old,new)
	md5(x) sha1(x) sha256(x) abs(x) floor(x) ceil(x) round(x,[places])`)

func checkCall(name string, arguments int) error {
	for _, signature := range signatures {
		if strings.HasPrefix(signature, name+"(") {
			most := strings.Count(signature, ",") + 1
			if arguments > most || arguments < most-strings.Count(signature, "[") {
				return fmt.Errorf("write %s", signature)
			}
			return nil
		}
	}
	return fmt.Errorf("there is no function %s; there are column(name) %s", name, strings.Join(signatures, " "))
}

// call takes arguments that checkCall has counted.
func (p *program) call(name string, args []term) (term, error) {
	a := args[0]
	if kind, ok := casts[name]; ok {
		// date() is asked for in order to drop the time of day.
		opts := record.Options{Round: kind == record.Date}
		if len(args) > 1 {
			if !args[1].constant || args[1].kind != record.String {
				return term{}, errors.New("the format must be text in quotes")
			}
			opts.Format = string(new(frame).push(args[1]).text)
		}
		return cast(a, kind, opts, p.defaults)
	}
	if edit := textFunctions[name]; edit != nil {
		a, err := cast(a, record.String, record.Options{}, p.defaults)
		return unary(record.String, a, func(f *frame, v *value) { v.text = f.keep(edit(f.buffer, v.text)) }), err
	}
	switch name {
	case "len":
		return unary(record.Int64, a, func(_ *frame, v *value) { v.number = exact{small: int64(utf8.RuneCount(v.text))} }),
			expect(record.String, name, a)
	case "substr":
		t := binaryTerm(record.String, a, args[1], func(f *frame, v, start *value) { v.text = v.text[f.skip(v, start):] })
		if len(args) > 2 {
			t = binaryTerm(record.String, t, args[2], func(f *frame, v, length *value) { v.text = v.text[:f.skip(v, length)] })
		}
		return t, cmp.Or(expect(record.String, name, a), expect(record.Int64, "a position", args[1:]...))
	case "replace":
		t := binaryTerm(record.String, a, args[1], func(f *frame, v, old *value) {
			with := f.push(args[2])
			if v.null = with.null; !v.null {
				v.text = bytes.ReplaceAll(v.text, old.text, with.text)
			}
			f.pop()
		})
		t.constant = t.constant && args[2].constant
		return t, expect(record.String, name, args...)
	}
	if !a.kind.IsNumeric() {
		return term{}, fmt.Errorf("%s takes a number, not %s", name, a.kind)
	}
	if name == "abs" {
		return magnitude(a), nil
	}
	return p.round(name, args)
}

var errNegative = &problem{record.OutOfRange, "substr was given a negative number"}

// skip returns the size of the first characters of a text, or of all if there are fewer.
func (f *frame) skip(text, characters *value) (size int) {
	if characters.number.small < 0 {
		f.fail(text, errNegative)
	}
	for n := characters.number.small; n > 0 && size < len(text.text); n-- {
		_, width := utf8.DecodeRune(text.text[size:])
		size += width
	}
	return size
}

func magnitude(a term) term {
	return unary(a.kind, a, func(f *frame, v *value) {
		if a.kind == record.Float64 {
			v.float = math.Abs(v.float)
		} else if v.number.compare(exact{}) < 0 {
			if v.number, _ = (exact{}).subtract(v.number); a.kind == record.Int64 && v.number.large != nil {
				f.fail(v, errOverflow)
			}
		}
	})
}

// round works on decimal digits, so that the double 2.675 rounds as it reads.
func (p *program) round(name string, args []term) (term, error) {
	var places int64
	if len(args) > 1 {
		if places = -1; args[1].constant && args[1].kind == record.Int64 {
			places = new(frame).push(args[1]).number.small
		}
		if places < 0 || places > record.MaxPrecision {
			return term{}, errors.New("the places must be a number from 0 to 38")
		}
	}
	if args[0].kind == record.Int64 {
		return args[0], nil
	}
	a, err := cast(args[0], record.Number, record.Options{}, p.defaults)
	toward := map[string]func(decimal.Decimal) decimal.Decimal{"floor": decimal.Decimal.Floor, "ceil": decimal.Decimal.Ceil}[name]
	return unary(record.Number, a, func(f *frame, v *value) {
		var p *problem
		if toward != nil {
			v.number, p = exactOf(toward(v.number.decimal()))
		} else {
			v.number, p = v.number.divide(exact{small: 1}, int32(places))
		}
		f.fail(v, p)
	}), err
}
