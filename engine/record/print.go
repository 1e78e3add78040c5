package record

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"math"
	"math/bits"
	"strconv"

	"github.com/sluice/sluice/engine/record/jsonscan"
)

// Printer appends a present value as plain text. It is safe for concurrent use.
type Printer func(dst []byte, c *Column, row int) []byte

// NewPrinter returns a printer that gives what conversion to String does. As it cannot reject a
// row, it appends Bytes unchecked and JSON with a broken escape as it stands, and moves a time
// that the zone's clocks skipped forward. Convert to String where that matters.
func NewPrinter(t Type, opts Options, d Defaults) (Printer, error) {
	if t.Kind.IsTemporal() {
		times, err := newTimes(opts, d)
		if err != nil {
			return nil, err
		}
		return times.printer(t.Kind, times.printFormat(t.Kind)), nil
	}
	plain := plainPrinter(t.Kind)
	comma, err := opts.decimalSeparator()
	if comma != ',' || !t.Kind.IsNumeric() {
		return plain, err
	}
	return func(dst []byte, c *Column, row int) []byte {
		start := len(dst)
		dst = plain(dst, c, row)
		if i := bytes.IndexByte(dst[start:], '.'); i >= 0 {
			dst[start+i] = ','
		}
		return dst
	}, nil
}

// plainPrinter prints any kind that is not temporal.
//
//go:noinline
func plainPrinter(k Kind) Printer {
	switch {
	case k == Bool:
		return func(dst []byte, c *Column, row int) []byte { return appendBool(dst, c.Ints[row] != 0) }
	case k.IsInteger():
		return func(dst []byte, c *Column, row int) []byte { return appendInt(dst, c.Ints[row]) }
	case k == Float32 || k == Float64:
		size := floatSize(k)
		return func(dst []byte, c *Column, row int) []byte { return appendFloat(dst, c.Floats[row], size) }
	case k == Decimal:
		return func(dst []byte, c *Column, row int) []byte { return appendDecimal(dst, c.Decimals[row], c.Type.Scale) }
	case k == JSON:
		return func(dst []byte, c *Column, row int) []byte {
			text := c.Text(row)
			if text[0] == '"' {
				if unquoted, err := jsonscan.Unquote(dst, text); err == nil {
					return unquoted
				}
			}
			return appendOneLine(dst, text)
		}
	}
	return func(dst []byte, c *Column, row int) []byte { return append(dst, c.Text(row)...) }
}

// printAll is the step that prints each value.
//
//go:noinline
func printAll(printer Printer) step {
	return func(p pass) {
		data, spans := p.out.Data, p.out.Spans
		for row, presence := range p.out.Nulls {
			start := len(data)
			if presence == Present {
				data = printer(data, p.in, row)
			}
			spans[row] = Span{uint32(start), uint32(len(data))}
		}
		p.out.Data = data
	}
}

// The two booleans as words, so that neither reading nor printing one needs a branch on its value.
const (
	trueWord  = 't' | 'r'<<8 | 'u'<<16 | 'e'<<24
	falseWord = 'f' | 'a'<<8 | 'l'<<16 | 's'<<24 | 'e'<<32
)

func appendBool(dst []byte, v bool) []byte {
	word, length := uint64(falseWord), len("false")
	if v {
		word, length = trueWord, len("true")
	}
	return binary.LittleEndian.AppendUint64(dst, word)[:len(dst)+length]
}

// appendFloat prints the shortest digits that read back as v, laid out as Java does.
func appendFloat(dst []byte, v float64, size int) []byte {
	abs := math.Abs(v)
	if abs >= 1e-3 && abs < 1e7 || v == 0 {
		// No two decimals of 15 digits share a float64, so one that gives v is its shortest.
		whole := splitDigits(uint64(int64(abs)))
		zeros := bits.TrailingZeros64(whole|1<<56) >> 3
		places := (7 + zeros) & 15
		if scaled := int64(abs*floatPow10[places] + 0.5); float64(scaled)/floatPow10[places] == abs && (size == 64 || v == 0) {
			if math.Signbit(v) {
				dst = append(dst, '-')
			}
			dst = append(appendWord(dst, whole>>(8*zeros&63), 8-zeros), '.')
			fraction := (uint64(scaled) - uint64(int64(abs))*pow10[places]) * pow10[16-places]
			word := splitDigits(fraction / 1e8)
			if fraction%1e8 != 0 {
				dst, word = appendWord(dst, word, 8), splitDigits(fraction%1e8)
			}
			return appendWord(dst, word, 8-bits.LeadingZeros64(word|1)>>3)
		}
		if dst = strconv.AppendFloat(dst, v, 'f', -1, size); v == math.Trunc(v) {
			dst = append(dst, ".0"...)
		}
		return dst
	}
	switch {
	case math.IsNaN(v):
		return append(dst, "NaN"...)
	case math.IsInf(v, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(v, -1):
		return append(dst, "-Infinity"...)
	}
	var buffer [32]byte
	mantissa, exponent, _ := bytes.Cut(strconv.AppendFloat(buffer[:0], v, 'E', -1, size), []byte("E"))
	if dst = append(dst, mantissa...); len(mantissa) <= 2 {
		dst = append(dst, ".0"...)
	}
	if dst = append(dst, 'E'); exponent[0] == '-' {
		dst = append(dst, '-')
	}
	return append(dst, bytes.TrimLeft(exponent[1:], "0")...)
}

func appendDecimal(dst []byte, v Int128, scale int) []byte {
	if v.Hi < 0 {
		dst = append(dst, '-')
	}
	m := v.abs()
	if m.hi == 0 && m.lo < 1e8 && scale < 8 && scale > 0 {
		word := splitDigits(m.lo)
		zeros := min(bits.TrailingZeros64(word)>>3, 7-scale)
		dst = append(appendWord(dst, word>>(8*zeros&63), 8-scale-zeros), '.')
		return appendWord(dst, word>>((64-8*scale)&63), scale)
	}
	start := len(dst)
	if m.hi == 0 {
		dst = appendUint(dst, m.lo)
	} else {
		high, low := m.divide(1e19)
		dst = appendPadded(appendUint(dst, high.lo), low, 19)
	}
	if scale <= 0 {
		return dst
	}
	for len(dst)-start <= scale {
		dst = insertByte(dst, start, '0')
	}
	return insertByte(dst, len(dst)-scale, '.')
}

func insertByte(dst []byte, at int, c byte) []byte {
	dst = append(dst, 0)
	copy(dst[at+1:], dst[at:])
	dst[at] = c
	return dst
}

// AppendJSON appends a row's value, of any kind, as JSON on one line.
func AppendJSON(dst []byte, c *Column, row int) []byte {
	if c.Nulls[row] != Present {
		return append(dst, "null"...)
	}
	switch k := c.Type.Kind; k {
	case Bool:
		return appendBool(dst, c.Ints[row] != 0)
	case Int8, Int16, Int32, Int64:
		return appendInt(dst, c.Ints[row])
	case Float32, Float64:
		v := c.Floats[row]
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return append(appendFloat(append(dst, '"'), v, 64), '"')
		}
		return appendFloat(dst, v, floatSize(k))
	case Decimal:
		return appendDecimal(dst, c.Decimals[row], c.Type.Scale)
	case Date:
		return append(appendDate(append(dst, '"'), c.Ints[row]), '"')
	case Timestamp:
		return append(appendDateTime(append(dst, '"'), c.Ints[row], c.Nanos[row], 'T'), '"')
	case Instant:
		return append(appendDateTime(append(dst, '"'), c.Ints[row], c.Nanos[row], 'T'), 'Z', '"')
	case Number:
		if text := c.Text(row); isDigit(text[len(text)-1]) {
			return append(dst, text...)
		}
		return AppendQuoted(dst, c.Text(row))
	case String:
		return AppendQuoted(dst, c.Text(row))
	case Bytes:
		return append(base64.StdEncoding.AppendEncode(append(dst, '"'), c.Text(row)), '"')
	}
	return appendOneLine(dst, c.Text(row))
}

func spansLines(value []byte) bool {
	return (value[0] == '[' || value[0] == '{') && (bytes.IndexByte(value, '\n') >= 0 || bytes.IndexByte(value, '\r') >= 0)
}

func appendOneLine(dst, value []byte) []byte {
	if spansLines(value) {
		return jsonscan.Compact(dst, value)
	}
	return append(dst, value...)
}

// AppendQuoted appends valid UTF-8 as a JSON string.
func AppendQuoted(dst, text []byte) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	done := 0
	for i := 0; i < len(text); i++ {
		for i+8 < len(text) && !needsEscape(binary.LittleEndian.Uint64(text[i:])) {
			i += 8
		}
		c := text[i]
		if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		dst, done = append(dst, text[done:i]...), i+1
		switch c {
		case '"', '\\':
			dst = append(dst, '\\', c)
		case '\n':
			dst = append(dst, `\n`...)
		case '\r':
			dst = append(dst, `\r`...)
		case '\t':
			dst = append(dst, `\t`...)
		default:
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		}
	}
	return append(append(dst, text[done:]...), '"')
}

func needsEscape(word uint64) bool {
	quote, backslash := word^'"'*lowBits, word^'\\'*lowBits
	return ((word-' '*lowBits)|(quote-lowBits)|(backslash-lowBits))&^word&highBits != 0
}
