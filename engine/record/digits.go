package record

import (
	"bytes"
	"encoding/binary"
	"math/bits"
)

// Digits are read and written eight at a time, one in each byte of a word, the first in the lowest.

const (
	asciiZeros = 0x3030303030303030
	lowBits    = 0x0101010101010101
	highBits   = 0x8080808080808080
)

var pow10 = [20]uint64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19}

func isDigit(c byte) bool { return c-'0' < 10 }

// nonDigits marks the bytes above 9. Marks after the first may be false.
func nonDigits(word uint64) uint64 { return (word | (word + 0x76*lowBits)) & highBits }

func joinDigits(word uint64) uint64 {
	word = (word * (10<<8 + 1) >> 8) & 0x00FF00FF00FF00FF
	word = (word * (100<<16 + 1) >> 16) & 0x0000FFFF0000FFFF
	return word * (10000<<32 + 1) >> 32
}

// splitDigits is the inverse of joinDigits, for v below 1e8.
func splitDigits(v uint64) uint64 {
	high := v / 10000
	word := high | (v-high*10000)<<32
	high = (word * 10486 >> 20) & 0x0000007F0000007F
	word = high | (word-high*100)<<16
	high = (word * 103 >> 10) & 0x000F000F000F000F
	return high | (word-high*10)<<8
}

// plainWindow is how many bytes scanPlain loads, which end where the number does.
const plainWindow = 24

// lastBytes, read from index n on, is a window's mask for its last n bytes.
var lastBytes = [2 * plainWindow]byte(append(make([]byte, plainWindow), bytes.Repeat([]byte{0xFF}, plainWindow)...))

// scanPlain reads the usual number: perhaps a minus, then up to 19 digits with at most one point.
// Its value is digits / 10^scale. It looks at the bytes before the span, so it declines the first
// values in data, like any other text that it cannot read.
func scanPlain(data []byte, s Span) (digits uint64, scale int, negative, ok bool) {
	count := uint(s.End - s.Start)
	if count-1 > 20 || s.End < plainWindow {
		return 0, 0, false, false
	}
	window := (*[plainWindow]byte)(data[s.End-plainWindow : s.End])
	if negative = window[plainWindow-count] == '-'; negative {
		count--
	}
	mask, points := (*[plainWindow]byte)(lastBytes[count&31:]), uint(0)
	for at := (plainWindow - count) &^ 7; at <= plainWindow-8; at += 8 {
		word := (binary.LittleEndian.Uint64(window[at:at+8]) ^ asciiZeros) & binary.LittleEndian.Uint64(mask[at:at+8])
		marks := nonDigits(word)
		if marks == 0 {
			digits = digits*1e8 + joinDigits(word)
			continue
		}
		// The digits before the point move up into its place.
		through := marks ^ (marks - 1)
		if points++; marks > through || word&(marks>>7*0xFF) != marks>>7*('.'^'0') {
			return 0, 0, false, false
		}
		digits = digits*1e7 + joinDigits(word<<8&through|word&^through)
		scale = plainWindow - 1 - int(at) - bits.TrailingZeros64(marks)>>3
	}
	return digits, scale, negative, points <= 1 && count-points-1 < 19
}

// appendWord appends the first n digits of a word.
func appendWord(dst []byte, word uint64, n int) []byte {
	return binary.LittleEndian.AppendUint64(dst, word|asciiZeros)[:len(dst)+n]
}

// appendPadded appends v, which has at most width digits, with leading zeros up to width.
func appendPadded(dst []byte, v uint64, width int) []byte {
	if width > 8 {
		dst, v, width = appendPadded(dst, v/1e8, width-8), v%1e8, 8
	}
	return appendWord(dst, splitDigits(v)>>uint(64-8*width), width)
}

func appendUint(dst []byte, v uint64) []byte {
	if v < 1e8 {
		word := splitDigits(v)
		zeros := bits.TrailingZeros64(word|1<<56) >> 3
		return appendWord(dst, word>>(8*zeros&63), 8-zeros)
	}
	if v < 1e16 {
		return appendWord(appendUint(dst, v/1e8), splitDigits(v%1e8), 8)
	}
	return appendWord(appendWord(appendUint(dst, v/1e16), splitDigits(v/1e8%1e8), 8), splitDigits(v%1e8), 8)
}

func appendInt(dst []byte, v int64) []byte {
	if v < 0 {
		return appendUint(append(dst, '-'), -uint64(v))
	}
	return appendUint(dst, uint64(v))
}

// magnitude is an unsigned 128-bit integer.
type magnitude struct{ hi, lo uint64 }

func (m magnitude) mulAdd(factor, term uint64) magnitude {
	hi, lo := bits.Mul64(m.lo, factor)
	lo, carry := bits.Add64(lo, term, 0)
	return magnitude{m.hi*factor + hi + carry, lo}
}

func (m magnitude) divide(by uint64) (quotient magnitude, remainder uint64) {
	quotient.hi = m.hi / by
	quotient.lo, remainder = bits.Div64(m.hi%by, m.lo, by)
	return quotient, remainder
}

func (m magnitude) less(n magnitude) bool { return m.hi < n.hi || m.hi == n.hi && m.lo < n.lo }

func (m magnitude) signed(negative bool) Int128 {
	if !negative {
		return Int128{Lo: m.lo, Hi: int64(m.hi)}
	}
	lo, borrow := bits.Sub64(0, m.lo, 0)
	return Int128{Lo: lo, Hi: int64(-m.hi - borrow)}
}

func (v Int128) abs() magnitude {
	v = magnitude{uint64(v.Hi), v.Lo}.signed(v.Hi < 0)
	return magnitude{uint64(v.Hi), v.Lo}
}

var widePow10 = func() (powers [MaxPrecision + 1]magnitude) {
	powers[0].lo = 1
	for i := 1; i < len(powers); i++ {
		powers[i] = powers[i-1].mulAdd(10, 0)
	}
	return powers
}()
