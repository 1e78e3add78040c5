package record

import (
	"bytes"
	"math"
	"strconv"
	"unsafe"
)

// numeral is a number as written, of any length.
type numeral struct {
	text            []byte // without the space round it
	negative        bool
	whole, fraction []byte // whole has no leading zeros
	suffix          []byte // the exponent as written, with its letter
	exponent        int
	special         float64 // NaN or an infinity; else 0
}

func cutDigits(text []byte) (digits, rest []byte) {
	n := 0
	for n < len(text) && isDigit(text[n]) {
		n++
	}
	return text[:n], text[n:]
}

func cutSign(text []byte) (negative bool, rest []byte) {
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		return text[0] == '-', text[1:]
	}
	return false, text
}

func equalFold(text []byte, word string) bool {
	return len(text) == len(word) && bytes.EqualFold(text, []byte(word))
}

func (n *numeral) scan(text []byte) *fault {
	*n = numeral{text: bytes.TrimSpace(text)}
	if len(n.text) == 0 {
		return errBlank
	}
	var rest []byte
	n.negative, rest = cutSign(n.text)
	n.whole, rest = cutDigits(rest)
	if len(rest) > 0 && rest[0] == '.' {
		n.fraction, rest = cutDigits(rest[1:])
	} else if len(n.whole) == 0 {
		return n.scanSpecial(rest)
	}
	if len(n.whole)+len(n.fraction) == 0 {
		return errNotNumber
	}
	for len(n.whole) > 0 && n.whole[0] == '0' {
		n.whole = n.whole[1:]
	}
	if len(rest) == 0 {
		return nil
	}
	if rest[0]|0x20 != 'e' {
		if hasSeparators(n.text) {
			return errSeparator
		}
		return errNotNumber
	}
	n.suffix = rest
	negative, rest := cutSign(rest[1:])
	digits, rest := cutDigits(rest)
	if len(digits) == 0 || len(rest) > 0 {
		return errNotNumber
	}
	for _, c := range digits {
		n.exponent = min(n.exponent*10+int(c-'0'), 2e8) // beyond the length of any record
	}
	if negative {
		n.exponent = -n.exponent
	}
	return nil
}

func (n *numeral) scanSpecial(word []byte) *fault {
	switch {
	case equalFold(word, "nan"):
		n.special = math.NaN()
	case !equalFold(word, "infinity") && !equalFold(word, "inf"):
		return errNotNumber
	case n.negative:
		n.special = math.Inf(-1)
	default:
		n.special = math.Inf(1)
	}
	return nil
}

// digit returns the i-th digit, counted through the point; there are zeros on either side.
func (n *numeral) digit(i int) uint64 {
	switch {
	case i < 0 || i >= len(n.whole)+len(n.fraction):
		return 0
	case i < len(n.whole):
		return uint64(n.whole[i] - '0')
	}
	return uint64(n.fraction[i-len(n.whole)] - '0')
}

// significant returns the range of digits from the first to the last that is not zero, and how
// many digits stand before the point once the exponent has moved it.
func (n *numeral) significant() (first, end, point int) {
	end = len(n.whole) + len(n.fraction)
	for end > 0 && n.digit(end-1) == 0 {
		end--
	}
	for first < end && n.digit(first) == 0 {
		first++
	}
	return first, end, len(n.whole) + n.exponent
}

// scaled returns |n| * 10^scale, which must be an integer of at most precision digits.
func (n *numeral) scaled(precision, scale int, round bool) (m magnitude, f *fault) {
	if n.special != 0 {
		return m, errNotFinite
	}
	first, end, point := n.significant()
	point += scale
	switch {
	case first == end:
		return m, nil
	case point-first > precision:
		return m, errRange
	case end > point && !round && scale == 0:
		return m, errFraction
	case end > point && !round:
		return m, errScale
	}
	for i := first; i < point; i++ {
		m = m.mulAdd(10, n.digit(i))
	}
	if n.digit(point) >= 5 {
		if m = m.mulAdd(1, 1); m == widePow10[precision] {
			return m, errRange
		}
	}
	return m, nil
}

// float returns the nearest float of that many bits. With keepDigits it must print as n again.
func (n *numeral) float(size int, keepDigits bool) (float64, *fault) {
	if n.special != 0 {
		return n.special, nil
	}
	v, err := strconv.ParseFloat(unsafe.String(&n.text[0], len(n.text)), size)
	first, end, point := n.significant()
	// A number with an exponent is already written as an approximation.
	integer := end <= point && n.suffix == nil
	switch {
	case err != nil:
		return 0, errRange
	case v == 0 && first < end:
		return 0, errUnderflow
	case integer && math.Abs(v) < exactIntegers(size), !integer && !keepDigits:
		return v, nil
	case (!integer || len(n.fraction) > 0) && n.equals(v, 'e', -1, size), integer && n.equals(v, 'f', 0, 64):
		return v, nil
	}
	return 0, errFloatDigits
}

// exactIntegers returns the bound below which a float of that many bits holds every integer.
func exactIntegers(size int) float64 {
	if size == 32 {
		return 1 << 24
	}
	return 1 << 53
}

// equals reports whether v, printed by strconv with these arguments, has the value n.
func (n *numeral) equals(v float64, format byte, precision, size int) bool {
	var buffer [32]byte
	var printed numeral
	if printed.scan(strconv.AppendFloat(buffer[:0], v, format, precision, size)) != nil {
		return false
	}
	first, end, point := n.significant()
	otherFirst, otherEnd, otherPoint := printed.significant()
	if end-first != otherEnd-otherFirst || first < end && point-first != otherPoint-otherFirst {
		return false
	}
	for i := range end - first {
		if n.digit(first+i) != printed.digit(otherFirst+i) {
			return false
		}
	}
	return true
}

// appendJSON appends n with all its digits, changed only as far as JSON needs.
func (n *numeral) appendJSON(dst []byte) []byte {
	if n.special != 0 {
		return appendFloat(dst, n.special, 64)
	}
	if n.negative {
		dst = append(dst, '-')
	}
	if dst = append(dst, n.whole...); len(n.whole) == 0 {
		dst = append(dst, '0')
	}
	if len(n.fraction) > 0 {
		dst = append(append(dst, '.'), n.fraction...)
	}
	return append(dst, n.suffix...)
}

// hasSeparators reports whether text would be a number under some decimalSeparator.
func hasSeparators(text []byte) bool {
	var buffer [64]byte
	_, english := appendUngrouped(buffer[:0], text, '.')
	_, continental := appendUngrouped(buffer[:0], text, ',')
	return english || continental
}

// appendUngrouped appends a number that has the given decimal separator, and perhaps well-placed
// thousands separators, in plain form. It reports whether text was such a number.
func appendUngrouped(dst, text []byte, separator byte) ([]byte, bool) {
	negative, rest := cutSign(text)
	if negative {
		dst = append(dst, '-')
	}
	digits, rest := cutDigits(rest)
	dst = append(dst, digits...)
	if len(digits) >= 1 && len(digits) <= 3 && digits[0] != '0' {
		for _, mark := range [...]string{",", ".", " ", "'", "\u00a0", "\u202f"} {
			before := len(rest)
			for mark[0] != separator && bytes.HasPrefix(rest, []byte(mark)) {
				if digits, rest = cutDigits(rest[len(mark):]); len(digits) != 3 {
					return dst, false
				}
				dst = append(dst, digits...)
			}
			if len(rest) < before {
				break
			}
		}
	}
	if len(rest) > 0 && rest[0] == separator {
		digits, rest = cutDigits(rest[1:])
		dst = append(append(dst, '.'), digits...)
	}
	return append(dst, rest...), len(rest) == 0 || rest[0]|0x20 == 'e'
}
