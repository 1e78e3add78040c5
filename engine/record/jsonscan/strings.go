package jsonscan

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/bits"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	ones  = 0x0101010101010101
	highs = 0x8080808080808080
)

// special sets the high bit of the first byte of the word that is a quote, a
// backslash, a control character or not ASCII. Later bytes' bits mean nothing.
func special(word uint64) uint64 {
	// Flipping bit 1 puts the quote next to the controls, so one test finds both.
	return (((word ^ ones*2) - ones*0x21) | ((word ^ ones*'\\') - ones) | word) & highs
}

// skipString starts after the opening quote and ends after the closing one.
func skipString(data []byte, at int) (end int, escaped bool, err error) {
	for {
		for at+8 <= len(data) {
			if found := special(binary.LittleEndian.Uint64(data[at : at+8])); found != 0 {
				at += bits.TrailingZeros64(found) >> 3
				break
			}
			at += 8
		}
		if uint(at) >= uint(len(data)) {
			return at, escaped, ErrIncomplete
		}
		switch c := data[at]; {
		case c == '"':
			return at + 1, escaped, nil
		case c >= utf8.RuneSelf:
			at, err = skipRunes(data, at)
		case c == '\\':
			escaped = true
			at, err = skipEscape(data, at+1)
		case c < ' ':
			err = &SyntaxError{at, fmt.Sprintf("a string holds the control character 0x%02x unescaped", c)}
		default:
			at++
		}
		if err != nil {
			return at, escaped, err
		}
	}
}

func skipRunes(data []byte, at int) (int, error) {
	for at < len(data) && data[at] >= utf8.RuneSelf {
		// Three bytes after a lead of E1 to EC need no further check, and that is most of CJK.
		if at+4 <= len(data) {
			if word := binary.LittleEndian.Uint32(data[at : at+4]); word&0xc0c000 == 0x808000 && byte(word)-0xe1 <= 0xec-0xe1 {
				at += 3
				continue
			}
		}
		_, size := utf8.DecodeRune(data[at:])
		if size == 1 {
			if !utf8.FullRune(data[at:]) {
				return at, ErrIncomplete
			}
			return at, &SyntaxError{at, fmt.Sprintf("a string holds byte 0x%02x, which is not valid UTF-8", data[at])}
		}
		at += size
	}
	return at, nil
}

// unescaped maps the letter of a short escape to its character.
var unescaped = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// skipEscape starts after the backslash.
func skipEscape(data []byte, at int) (int, error) {
	letter := peek(data, at)
	if unescaped[letter] != 0 {
		return at + 1, nil
	}
	if letter != 'u' {
		return at, unexpected(data, at, `one of " \ / b f n r t u after a backslash`)
	}
	_, err := codeUnit(data, at+1)
	return at + 5, err
}

func codeUnit(data []byte, at int) (unit rune, err error) {
	for i := at; i < at+4; i++ {
		switch c := peek(data, i); {
		case c-'0' <= 9:
			unit = unit<<4 | rune(c-'0')
		case (c|0x20)-'a' <= 5:
			unit = unit<<4 | rune((c|0x20)-'a'+10)
		default:
			return 0, unexpected(data, i, `four hexadecimal digits after \u`)
		}
	}
	return unit, nil
}

// Unquote appends the text of a JSON string that has been validated, quotes
// included. Half of a surrogate pair is an error, since UTF-8 cannot hold it.
func Unquote(dst, quoted []byte) ([]byte, error) {
	if len(quoted) < 2 || quoted[0] != '"' || quoted[len(quoted)-1] != '"' {
		return dst, unexpected(quoted, 0, "a string in double quotes")
	}
	text := quoted[:len(quoted)-1]
	for at := 1; ; {
		plain := bytes.IndexByte(text[at:], '\\')
		if plain < 0 {
			return append(dst, text[at:]...), nil
		}
		dst = append(dst, text[at:at+plain]...)
		at += plain
		if c := unescaped[peek(text, at+1)]; c != 0 {
			dst = append(dst, c)
			at += 2
			continue
		}
		end, err := skipEscape(text, at+1)
		if err != nil {
			return dst, err
		}
		r, _ := codeUnit(text, at+2)
		if utf16.IsSurrogate(r) {
			var low rune
			if peek(text, end) == '\\' && peek(text, end+1) == 'u' {
				low, _ = codeUnit(text, end+2)
			}
			if r = utf16.DecodeRune(r, low); r == utf8.RuneError {
				return dst, &SyntaxError{at, fmt.Sprintf("%s is half of a surrogate pair, and no character", text[at:end])}
			}
			end += 6
		}
		dst, at = utf8.AppendRune(dst, r), end
	}
}

// Compact appends a valid value without the space between its tokens.
func Compact(dst, value []byte) []byte {
	kept := 0
	for at := 0; at < len(value); {
		switch value[at] {
		case '"':
			at, _, _ = skipString(value, at+1)
		case ' ', '\t', '\n', '\r':
			dst = append(dst, value[kept:at]...)
			at = SkipSpace(value, at)
			kept = at
		default:
			at++
		}
	}
	return append(dst, value[kept:]...)
}
