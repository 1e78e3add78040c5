package record

import (
	"bytes"
	"encoding/binary"
	"math"
	"unicode/utf8"
)

// The steps in this file read text. Each has a quick path for the usual spelling, and leaves
// everything else, faults included, to numeral.

// largest returns the greatest value of an integer kind.
func largest(k Kind) int64 { return math.MaxInt64 >> (64 - 8<<(k-Int8)) }

//go:noinline
func parseIntegers(kind Kind, round bool) step {
	limit := uint64(largest(kind))
	return func(p pass) {
		data, spans, ints := p.in.Data, p.in.Spans, p.out.Ints
		for row, presence := range p.out.Nulls {
			if presence != Present {
				continue
			}
			digits, scale, negative, ok := scanPlain(data, spans[row])
			if !ok || scale != 0 || digits > limit {
				m, minus, f := parseScaled(p.in.Text(row), 19, 0, round)
				if f == nil && m.lo > limit && (!minus || m.lo != limit+1) {
					f = errRange
				}
				p.check(row, f)
				digits, negative = m.lo, minus
			}
			if negative {
				digits = -digits
			}
			ints[row] = int64(digits)
		}
	}
}

func parseScaled(text []byte, precision, scale int, round bool) (m magnitude, negative bool, f *fault) {
	var n numeral
	if f = n.scan(text); f == nil {
		m, f = n.scaled(precision, scale, round)
	}
	return m, n.negative, f
}

//go:noinline
func parseDecimals(t Type, round bool) step {
	limit := widePow10[t.Precision]
	return func(p pass) {
		data, spans, decimals := p.in.Data, p.in.Spans, p.out.Decimals
		for row, presence := range p.out.Nulls {
			if presence != Present {
				continue
			}
			digits, scale, negative, ok := scanPlain(data, spans[row])
			if shift := uint(t.Scale - scale); ok && shift < uint(len(pow10)) {
				if m := (magnitude{lo: digits}).mulAdd(pow10[shift], 0); m.less(limit) {
					decimals[row] = m.signed(negative)
					continue
				}
			}
			m, negative, f := parseScaled(p.in.Text(row), t.Precision, t.Scale, round)
			p.check(row, f)
			decimals[row] = m.signed(negative)
		}
	}
}

func floatSize(k Kind) int {
	if k == Float32 {
		return 32
	}
	return 64
}

//go:noinline
func parseFloats(kind Kind, keepDigits bool) step {
	size := floatSize(kind)
	// Within these bounds both operands of the division are exact, so it rounds correctly.
	// Under 15 digits (6 in 32 bits) every decimal also prints back as it was.
	limit, maxScale := uint64(1e15), 19
	if size == 32 {
		limit, maxScale = 1e6, 10
	}
	if !keepDigits {
		limit = uint64(exactIntegers(size))
	}
	return func(p pass) {
		data, spans, floats := p.in.Data, p.in.Spans, p.out.Floats
		for row, presence := range p.out.Nulls {
			if presence != Present {
				continue
			}
			if digits, scale, negative, ok := scanPlain(data, spans[row]); ok && digits < limit && scale <= maxScale {
				v := float64(int64(digits)) / floatPow10[scale]
				if size == 32 {
					v = float64(float32(v))
				}
				if negative {
					v = -v
				}
				floats[row] = v
				continue
			}
			var n numeral
			f := n.scan(p.in.Text(row))
			if f == nil {
				floats[row], f = n.float(size, keepDigits)
			}
			p.check(row, f)
		}
	}
}

var floatPow10 = func() (powers [len(pow10)]float64) {
	for i, power := range pow10 {
		powers[i] = float64(power)
	}
	return powers
}()

func parseNumbers(p pass) {
	p.share()
	data := p.in.Data
	for row, presence := range p.out.Nulls {
		if presence != Present {
			continue
		}
		s := p.in.Spans[row]
		if _, _, negative, ok := scanPlain(data, s); ok {
			if negative {
				s.Start++
			}
			if first := data[s.Start]; first != '.' && data[s.End-1] != '.' && (first != '0' || s.Start+1 == s.End || data[s.Start+1] == '.') {
				continue
			}
		}
		var n numeral
		if p.check(row, n.scan(p.in.Text(row))) {
			var buffer [48]byte
			p.replace(row, n.appendJSON(buffer[:0]))
		}
	}
}

func parseBools(p pass) {
	for row, presence := range p.out.Nulls {
		if presence != Present {
			continue
		}
		text := p.in.Text(row)
		if short := len(text) - len("true"); uint(short) <= 1 && cap(text) >= 8 {
			word := binary.LittleEndian.Uint64(text[:8]) & (1<<(8*len(text)&63) - 1)
			if word == [2]uint64{trueWord, falseWord}[short] {
				p.out.Ints[row] = int64(1 - short)
				continue
			}
		}
		if len(text) == 1 && text[0]-'0' <= 1 {
			p.out.Ints[row] = int64(text[0] - '0')
			continue
		}
		var f *fault
		p.out.Ints[row], f = parseOddBool(bytes.TrimSpace(text))
		p.check(row, f)
	}
}

func parseOddBool(text []byte) (int64, *fault) {
	switch {
	case len(text) == 0:
		return 0, errBlank
	case equalFold(text, "true"):
		return 1, nil
	case equalFold(text, "false"):
		return 0, nil
	}
	m, negative, f := parseScaled(text, 1, 0, false)
	if f != nil || m.lo > 1 || negative {
		return 0, errNotBool
	}
	return int64(m.lo), nil
}

// ungroup rewrites numbers that have a decimal comma or thousands separators in plain form.
func ungroup(separator byte) step {
	return func(p pass) {
		for row := range p.rows {
			text, start := bytes.TrimSpace(p.in.Text(row)), len(p.out.Data)
			if p.isBareJSON(row) || !bytes.ContainsAny(text, ",. '\u00a0\u202f") {
				p.out.SetText(row, text)
				continue
			}
			var ok bool
			p.out.Data, ok = appendUngrouped(p.out.Data, text, separator)
			p.out.EndText(row, start)
			if !ok {
				p.check(row, errGrouping)
			}
		}
	}
}

func limitLength(length int) step {
	return func(p pass) {
		p.share()
		for row := range p.rows {
			if text := p.in.Text(row); len(text) > length && utf8.RuneCount(text) > length {
				p.check(row, errTooLong)
			}
		}
	}
}
