// Package jsonscan walks JSON in place. It checks syntax, UTF-8 and depth as
// it goes and hands out positions, so that callers borrow values as written.
package jsonscan

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
)

// MaxDepth is how many objects and arrays may be open at once.
const MaxDepth = 256

// ErrIncomplete means that the data ends inside a value, all of it valid so far.
var ErrIncomplete = errors.New("the JSON is cut off")

// SyntaxError is JSON that no further data could mend.
type SyntaxError struct {
	Offset  int // into the data that was walked
	Problem string
}

func (e *SyntaxError) Error() string { return e.Problem }

func unexpected(data []byte, at int, wanted string) error {
	if at >= len(data) {
		return ErrIncomplete
	}
	found := fmt.Sprintf("byte 0x%02x", data[at])
	if c := data[at]; c >= ' ' && c < 0x7f {
		found = fmt.Sprintf("%q", c)
	}
	return &SyntaxError{at, fmt.Sprintf("expected %s, found %s", wanted, found)}
}

func tooDeep(at int) error {
	return &SyntaxError{at, fmt.Sprintf("the JSON is nested more than %d levels deep", MaxDepth)}
}

// SkipSpace gives the position of the first byte from at on that is not JSON
// white space, or len(data).
func SkipSpace(data []byte, at int) int {
	for uint(at) < uint(len(data)) {
		if c := data[at]; c > ' ' || (c != ' ' && c != '\n' && c != '\r' && c != '\t') {
			break
		}
		at++
	}
	return at
}

// Skip validates the value that starts at data[at], after any space, and gives
// its end. A number that reaches the end of the data counts as complete.
func Skip(data []byte, at int) (end int, err error) {
	return skip(data, SkipSpace(data, at), 0)
}

// Check reports whether data is exactly one value, with any space around it.
func Check(data []byte) error {
	end, err := Skip(data, 0)
	if err != nil {
		return err
	}
	return CheckEnd(data, end)
}

// CheckEnd reports anything but space from data[at] on.
func CheckEnd(data []byte, at int) error {
	if at = SkipSpace(data, at); at < len(data) {
		return unexpected(data, at, "nothing after the JSON value")
	}
	return nil
}

func skip(data []byte, at, depth int) (int, error) {
	if uint(at) >= uint(len(data)) {
		return at, ErrIncomplete
	}
	switch data[at] {
	case '"':
		end, _, err := skipString(data, at+1)
		return end, err
	case '-', '0', '1', '2', '3', '4', '5', '6', '7', '8', '9':
		return skipNumber(data, at)
	case '{':
		return skipObject(data, at, depth+1)
	case '[':
		return skipArray(data, at, depth+1)
	case 't':
		if len(data)-at >= 4 && string(data[at:at+4]) == "true" {
			return at + 4, nil
		}
		return at, misspelt(data, at, "true")
	case 'f':
		if len(data)-at >= 5 && string(data[at:at+5]) == "false" {
			return at + 5, nil
		}
		return at, misspelt(data, at, "false")
	case 'n':
		if len(data)-at >= 4 && string(data[at:at+4]) == "null" {
			return at + 4, nil
		}
		return at, misspelt(data, at, "null")
	}
	return at, unexpected(data, at, "a JSON value")
}

func misspelt(data []byte, at int, word string) error {
	for i := 0; i < len(word) && at < len(data) && data[at] == word[i]; i++ {
		at++
	}
	return unexpected(data, at, "the word "+word)
}

// peek gives data[at], or 0 past the end.
func peek(data []byte, at int) byte {
	if uint(at) < uint(len(data)) {
		return data[at]
	}
	return 0
}

const (
	wantKey       = "a key in double quotes"
	wantColon     = "':' after the key"
	wantObjectEnd = "',' or '}'"
	wantArrayEnd  = "',' or ']'"
)

func skipObject(data []byte, at, depth int) (int, error) {
	if depth > MaxDepth {
		return at, tooDeep(at)
	}
	if at = SkipSpace(data, at+1); peek(data, at) == '}' {
		return at + 1, nil
	}
	for {
		if peek(data, at) != '"' {
			return at, unexpected(data, at, wantKey)
		}
		var err error
		if at, _, err = skipString(data, at+1); err != nil {
			return at, err
		}
		if at = SkipSpace(data, at); peek(data, at) != ':' {
			return at, unexpected(data, at, wantColon)
		}
		if at, err = skip(data, SkipSpace(data, at+1), depth); err != nil {
			return at, err
		}
		switch at = SkipSpace(data, at); peek(data, at) {
		case ',':
			at = SkipSpace(data, at+1)
		case '}':
			return at + 1, nil
		default:
			return at, unexpected(data, at, wantObjectEnd)
		}
	}
}

func skipArray(data []byte, at, depth int) (int, error) {
	if depth > MaxDepth {
		return at, tooDeep(at)
	}
	if at = SkipSpace(data, at+1); peek(data, at) == ']' {
		return at + 1, nil
	}
	for {
		var err error
		if at, err = skip(data, at, depth); err != nil {
			return at, err
		}
		switch at = SkipSpace(data, at); peek(data, at) {
		case ',':
			at = SkipSpace(data, at+1)
		case ']':
			return at + 1, nil
		default:
			return at, unexpected(data, at, wantArrayEnd)
		}
	}
}

func skipNumber(data []byte, at int) (int, error) {
	// Most numbers are a few digits and a comma or bracket.
	if at+8 <= len(data) && data[at] > '0' {
		if n := leadingDigits(data[at : at+8]); n < 8 && data[at+n] != '.' && data[at+n]|0x20 != 'e' {
			return at + n, nil
		}
	}
	if peek(data, at) == '-' {
		at++
	}
	end := at + 1
	if peek(data, at) != '0' {
		if end = skipDigits(data, at); end == at {
			return at, unexpected(data, at, "a digit")
		}
	}
	if peek(data, end) == '.' {
		at = end + 1
		if end = skipDigits(data, at); end == at {
			return at, unexpected(data, at, "a digit after the point")
		}
	}
	if peek(data, end)|0x20 == 'e' {
		at = end + 1
		if sign := peek(data, at); sign == '+' || sign == '-' {
			at++
		}
		if end = skipDigits(data, at); end == at {
			return at, unexpected(data, at, "a digit in the exponent")
		}
	}
	return end, nil
}

// leadingDigits counts the digits that eight bytes start with.
func leadingDigits(eight []byte) int {
	word := binary.LittleEndian.Uint64(eight) ^ ones*'0'
	return bits.TrailingZeros64((word+ones*(0x80-10)|word)&highs) >> 3
}

func skipDigits(data []byte, at int) int {
	for at+8 <= len(data) {
		n := leadingDigits(data[at : at+8])
		if at += n; n < 8 {
			return at
		}
	}
	for uint(at) < uint(len(data)) && data[at]-'0' <= 9 {
		at++
	}
	return at
}
