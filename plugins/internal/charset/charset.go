// Package charset finds x/text's encodings by name and makes them strict: bytes that do not
// decode and characters that do not encode are reported, never replaced.
package charset

import (
	"bytes"
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

// Charset is a character encoding. It is safe for concurrent use.
type Charset struct {
	Name string
	// BOM is what a new file starts with; most encodings have none.
	BOM []byte

	encoding encoding.Encoding // nil for UTF-8
	ascii    bool              // ASCII decodes to itself
}

// UTF8 is the encoding of all text inside sluice.
var UTF8 = &Charset{Name: "UTF-8"}

var (
	utf16BE = &Charset{Name: "UTF-16BE", encoding: unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)}
	utf16LE = &Charset{Name: "UTF-16LE", encoding: unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)}
	utf32BE = &Charset{Name: "UTF-32BE", encoding: utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)}
	utf32LE = &Charset{Name: "UTF-32LE", encoding: utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)}
	gbk     = &Charset{Name: "GBK", encoding: simplifiedchinese.GBK, ascii: true}
)

// spellings holds the Unicode encodings, and names from Java and Python that the indexes lack.
var spellings = map[string]*Charset{
	"":        UTF8,
	"utf8":    UTF8,
	"utf8sig": {Name: "UTF-8", BOM: []byte("\xef\xbb\xbf")},
	"utf8bom": {Name: "UTF-8", BOM: []byte("\xef\xbb\xbf")},
	"utf16":   {Name: "UTF-16", BOM: []byte("\xfe\xff"), encoding: utf16BE.encoding},
	"utf16be": utf16BE,
	"utf16le": utf16LE,
	"utf32":   utf32BE,
	"utf32be": utf32BE,
	"utf32le": utf32LE,
	"gbk":     gbk,
	"cp936":   gbk,
	"ms936":   gbk,
}

// Lookup returns the encoding with that name, in any case. The empty name is UTF-8.
func Lookup(name string) (*Charset, error) {
	if c, ok := spellings[strings.NewReplacer("-", "", "_", "", " ", "").Replace(strings.ToLower(name))]; ok {
		return c, nil
	}
	found, _ := ianaindex.IANA.Encoding(name)
	if found == nil {
		found, _ = htmlindex.Get(name)
	}
	switch found {
	case nil, encoding.Replacement:
		return nil, fmt.Errorf("unknown encoding %q: use a name such as UTF-8, GBK, GB18030, Big5, UTF-16 or ISO-8859-1", name)
	case japanese.ISO2022JP, simplifiedchinese.HZGB2312:
		return nil, fmt.Errorf("encoding %q switches modes inside a file, which sluice does not support: convert the file with iconv", name)
	case unicode.UTF8:
		return UTF8, nil
	}
	ascii := make([]byte, utf8.RuneSelf)
	for i := range ascii {
		ascii[i] = byte(i)
	}
	decoded, _ := found.NewDecoder().Bytes(ascii)
	return &Charset{Name: name, encoding: found, ascii: bytes.Equal(decoded, ascii)}, nil
}

// ByBOM returns the encoding that a file's first four bytes announce, and the length of the
// mark. With no mark it returns c and 0.
func (c *Charset) ByBOM(head []byte) (*Charset, int) {
	for _, marked := range []*Charset{UTF8, utf32LE, utf32BE, utf16LE, utf16BE, c} {
		if mark, bad := marked.Encode(nil, []byte("\ufeff")); bad < 0 && bytes.HasPrefix(head, mark) {
			return marked, len(mark)
		}
	}
	return c, 0
}

// IsUTF8 reports whether text needs no conversion.
func (c *Charset) IsUTF8() bool { return c.encoding == nil }

// Keeps reports whether these characters can be searched for in encoded text as they are. In GBK
// a line feed can, but not "|", which is also the second byte of some characters.
func (c *Charset) Keeps(characters string) bool {
	if c.IsUTF8() {
		return true
	}
	limit := rune('0') // no multi-byte encoding has a later byte below this
	if _, single := c.encoding.(*charmap.Charmap); single {
		limit = utf8.RuneSelf
	}
	encoded, _ := c.Encode(nil, []byte(characters))
	return string(encoded) == characters && !strings.ContainsFunc(characters, func(r rune) bool { return r >= limit })
}
