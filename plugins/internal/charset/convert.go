package charset

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/transform"
)

// undecoded starts the three bytes that stand for one byte that did not decode. They are neither
// valid UTF-8 nor ASCII, so they fail validation and never pass for a delimiter.
const undecoded = 0xff

var replacement = []byte(string(utf8.RuneError))

// Decode appends src to dst as UTF-8, and returns how much of src it used: all of it if final is
// set, or else all but an unfinished last character. Bytes that do not decode come out as invalid
// UTF-8, from which Restore gets them back.
func (c *Charset) Decode(dst, src []byte, final bool) (text []byte, used int) {
	if c.IsUTF8() {
		return append(dst, src...), len(src)
	}
	decoder, start := c.encoding.NewDecoder(), len(dst)
	for c.ascii && len(src)-used >= 2*wordSize {
		// Runs of ASCII are copied, which is many times faster. One word of it ends any character.
		mixed := min(used+wordsWhile(src[used:], false)+wordSize, len(src))
		var n int
		dst, n, _ = appendAll(decoder, dst, src[used:mixed], false)
		if used += n; used < mixed {
			break
		}
		n = wordsWhile(src[used:], true)
		dst, used = append(dst, src[used:used+n]...), used+n
	}
	dst, last, _ := appendAll(decoder, dst, src[used:], final)
	used += last
	if !bytes.Contains(dst[start:], replacement) {
		return dst, used
	}
	// x/text puts U+FFFD for bad bytes. Decoding again into just the room between them shows
	// which bytes those were.
	genuine, _ := c.Encode(nil, replacement)
	loose := slices.Clone(dst[start:])
	dst = dst[:start]
	for {
		good := bytes.Index(loose, replacement)
		if good < 0 {
			return append(dst, loose...), used
		}
		dst = append(dst, loose[:good]...)
		_, skipped, _ := decoder.Transform(loose[:good], src, final)
		src, loose = src[skipped:], loose[good:]
		_, size, _ := decoder.Transform(loose[:len(replacement)], src, final)
		if bytes.Equal(src[:size], genuine) {
			dst = append(dst, replacement...)
		} else {
			for _, b := range src[:size] {
				dst = append(dst, undecoded, 0x80|b>>4, 0x80|b&0xf)
			}
		}
		src, loose = src[size:], loose[len(replacement):]
	}
}

const wordSize = 8

// wordsWhile returns the length of the words at the start of text that are all ASCII, or that are not.
func wordsWhile(text []byte, ascii bool) (n int) {
	for n+wordSize <= len(text) && (binary.LittleEndian.Uint64(text[n:])&0x8080808080808080 == 0) == ascii {
		n += wordSize
	}
	return n
}

// Restore appends the bytes that Decode made text from.
func (c *Charset) Restore(dst, text []byte) []byte {
	if c.IsUTF8() {
		return append(dst, text...)
	}
	for {
		good, rest, found := bytes.Cut(text, []byte{undecoded})
		dst, _ = c.Encode(dst, good)
		if !found || len(rest) < 2 {
			return dst
		}
		dst, text = append(dst, rest[0]<<4|rest[1]&0xf), rest[2:]
	}
}

// Encode appends valid UTF-8 text to dst in the encoding. It stops at the first character that
// the encoding lacks and returns its index in text, or else -1.
func (c *Charset) Encode(dst, text []byte) (encoded []byte, lacking int) {
	if c.IsUTF8() {
		return append(dst, text...), -1
	}
	dst, used, err := appendAll(c.encoding.NewEncoder(), dst, text, true)
	if err != nil {
		return dst, used
	}
	return dst, -1
}

// appendAll is transform.Append for input that may go on.
func appendAll(t transform.Transformer, dst, src []byte, final bool) (out []byte, used int, err error) {
	for {
		dst = slices.Grow(dst, (len(src)-used)*3/2+16)
		wrote, read, err := t.Transform(dst[len(dst):cap(dst)], src[used:], final)
		dst, used = dst[:len(dst)+wrote], used+read
		if !errors.Is(err, transform.ErrShortDst) {
			return dst, used, err
		}
	}
}
