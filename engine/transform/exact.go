package transform

import (
	"bytes"
	"cmp"
	"math"
	"math/big"
	"math/bits"
	"slices"
	"strconv"

	"github.com/shopspring/decimal"

	"github.com/sluice/sluice/engine/record"
)

// exact is a decimal number. Its digits are in small while they fit, which costs no allocation.
type exact struct {
	small int64
	large *big.Int
	scale int32 // places after the point; never negative
}

// maxDigits bounds the work that one value can cause.
const maxDigits = 1000

var (
	errNotNumber = &problem{record.NotANumber, "not a finite number"}
	errHuge      = &problem{record.OutOfRange, "the number has more than 1000 digits"}
	errByZero    = &problem{"division-by-zero", "division by zero"}
	errPower     = &problem{record.OutOfRange, "the power must be a whole number from 0 to 1000"}
)

var pow10 = [...]int64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18}

func parseExact(text []byte) (exact, *problem) {
	var n exact
	digits, negative := bytes.CutPrefix(text, []byte("-"))
	plain := len(digits) > 0 && len(digits) <= 18
	for i := 0; plain && i < len(digits); i++ {
		if c := digits[i]; c-'0' < 10 {
			n.small = n.small*10 + int64(c-'0')
		} else {
			plain = c == '.' && n.scale == 0 && i < len(digits)-1
			n.scale = int32(len(digits) - 1 - i)
		}
	}
	if negative {
		n.small = -n.small
	}
	switch {
	case plain:
		return n, nil
	case len(text) > maxDigits:
		return exact{}, errHuge
	}
	d, err := decimal.NewFromString(string(bytes.TrimSpace(text)))
	if err != nil || bytes.Contains(text, []byte(".-")) || bytes.Contains(text, []byte(".+")) {
		return exact{}, errNotNumber
	}
	return exactOf(d)
}

func exactOf(d decimal.Decimal) (exact, *problem) {
	if d.Exponent() > maxDigits || d.Exponent() < -maxDigits {
		return exact{}, errHuge
	}
	n := exact{large: d.Coefficient(), scale: -d.Exponent()}
	if n.scale < 0 {
		n = exact{large: d.BigInt()}
	}
	switch {
	case n.large.BitLen() > maxDigits*10/3:
		return exact{}, errHuge
	case n.large.IsInt64():
		n.small, n.large = n.large.Int64(), nil
	}
	return n, nil
}

func exactOfInt128(v record.Int128, scale int) exact {
	if v.Hi == int64(v.Lo)>>63 {
		return exact{small: int64(v.Lo), scale: int32(scale)}
	}
	large := big.NewInt(v.Hi)
	return exact{large: large.Lsh(large, 64).Add(large, new(big.Int).SetUint64(v.Lo)), scale: int32(scale)}
}

func (n exact) decimal() decimal.Decimal {
	if n.large != nil {
		return decimal.NewFromBigInt(n.large, -n.scale)
	}
	return decimal.New(n.small, -n.scale)
}

func (n exact) isZero() bool { return n.large == nil && n.small == 0 }

func (n exact) append(dst []byte) []byte {
	start := len(dst)
	if n.large != nil {
		dst = n.large.Append(dst, 10)
	} else {
		dst = strconv.AppendInt(dst, n.small, 10)
	}
	if n.scale == 0 {
		return dst
	}
	if dst[start] == '-' {
		start++
	}
	for len(dst)-start <= int(n.scale) {
		dst = slices.Insert(dst, start, '0')
	}
	return slices.Insert(dst, len(dst)-int(n.scale), '.')
}

func absolute(v int64) uint64 { return uint64(max(v, -v)) }

func product(a, b int64) (int64, bool) {
	hi, lo := bits.Mul64(absolute(a), absolute(b))
	return a * b, hi == 0 && lo <= math.MaxInt64
}

// at returns the digits at a scale that is no smaller, if they fit.
func (n exact) at(scale int32) (int64, bool) {
	shift := uint32(scale - n.scale)
	if n.large != nil || shift >= uint32(len(pow10)) {
		return 0, false
	}
	return product(n.small, pow10[shift])
}

func align(a, b exact) (x, y int64, scale int32, ok bool) {
	scale = max(a.scale, b.scale)
	x, okA := a.at(scale)
	y, okB := b.at(scale)
	return x, y, scale, okA && okB
}

func (n exact) compare(m exact) int {
	if x, y, _, ok := align(n, m); ok {
		return cmp.Compare(x, y)
	}
	return n.decimal().Cmp(m.decimal())
}

func (n exact) add(m exact) (exact, *problem) {
	if x, y, scale, ok := align(n, m); ok && (x+y > x) == (y > 0) {
		return exact{small: x + y, scale: scale}, nil
	}
	return exactOf(n.decimal().Add(m.decimal()))
}

func (n exact) subtract(m exact) (exact, *problem) {
	if x, y, scale, ok := align(n, m); ok && (x-y < x) == (y > 0) {
		return exact{small: x - y, scale: scale}, nil
	}
	return exactOf(n.decimal().Sub(m.decimal()))
}

func (n exact) multiply(m exact) (exact, *problem) {
	if digits, ok := product(n.small, m.small); ok && n.large == nil && m.large == nil && n.scale+m.scale <= maxDigits {
		return exact{small: digits, scale: n.scale + m.scale}, nil
	}
	return exactOf(n.decimal().Mul(m.decimal()))
}

// divide rounds half away from zero, to that many places.
func (n exact) divide(m exact, places int32) (exact, *problem) {
	if m.isZero() {
		return exact{}, errByZero
	}
	x, ok := n.at(places + m.scale)
	if !ok || m.large != nil {
		return exactOf(n.decimal().DivRound(m.decimal(), places))
	}
	quotient := x / m.small
	if 2*absolute(x%m.small) >= absolute(m.small) {
		quotient += (x^m.small)>>63 | 1
	}
	return exact{small: quotient, scale: places}, nil
}

// quotientPlaces is how many places beyond the dividend's a quotient that does not end is given.
const quotientPlaces = 18

func (n exact) quotient(m exact) (exact, *problem) {
	// Most quotients, such as cents by 100, end after a few places.
	for places := n.scale; places <= n.scale+6 && m.large == nil && m.small != 0; places++ {
		if x, ok := n.at(places + m.scale); ok && x%m.small == 0 {
			return exact{small: x / m.small, scale: places}, nil
		}
	}
	q, p := n.divide(m, n.scale+quotientPlaces)
	if p != nil {
		return q, p
	}
	return parseExact([]byte(q.decimal().String()))
}

func (n exact) remainder(m exact) (exact, *problem) {
	if m.isZero() {
		return exact{}, errByZero
	}
	if x, y, scale, ok := align(n, m); ok {
		return exact{small: x % y, scale: scale}, nil
	}
	_, rest := n.decimal().QuoRem(m.decimal(), 0)
	return exactOf(rest)
}

func (n exact) power(m exact) (result exact, p *problem) {
	unit, ok := exact{small: 1}.at(m.scale)
	if !ok || m.large != nil || m.small < 0 || m.small%unit != 0 || m.small/unit > maxDigits {
		return exact{}, errPower
	}
	result.small = 1
	for i := m.small / unit; i > 0 && p == nil; i-- {
		result, p = result.multiply(n)
	}
	return result, p
}

var exactOperators = map[string]func(a, b exact) (exact, *problem){
	"+": exact.add, "-": exact.subtract, "*": exact.multiply, "/": exact.quotient, "%": exact.remainder,
	"^": exact.power, "**": exact.power,
}
