package record

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"

	"github.com/sluice/sluice/engine/record/jsonscan"
)

// findEncoding returns nil for UTF-8.
func findEncoding(name string) (encoding.Encoding, error) {
	if name == "" || equalFold([]byte(name), "utf8") {
		return nil, nil
	}
	found, err := ianaindex.IANA.Encoding(name)
	if err != nil || found == nil {
		return nil, fmt.Errorf("common.column.encoding: unknown encoding %q; write one such as UTF-8 or GBK", name)
	}
	if found == unicode.UTF8 {
		return nil, nil
	}
	return found, nil
}

func decodeText(encodingName string) (step, error) {
	charset, err := findEncoding(encodingName)
	if charset == nil {
		return checkUTF8, err
	}
	return func(p pass) {
		decoder, encoder := charset.NewDecoder(), charset.NewEncoder()
		for row := range p.rows {
			text, err := decoder.Bytes(p.in.Text(row))
			sound := err == nil
			if sound && bytes.ContainsRune(text, utf8.RuneError) {
				// The decoder puts U+FFFD for bad bytes; a true one encodes back to the same bytes.
				again, err := encoder.Bytes(text)
				sound = err == nil && bytes.Equal(again, p.in.Text(row))
			}
			if p.out.SetText(row, text); !sound {
				p.reject(row, errUndecodable)
			}
		}
	}, nil
}

func checkUTF8(p pass) {
	p.share()
	for row := range p.rows {
		if !utf8.Valid(p.in.Text(row)) {
			p.reject(row, errUndecodable)
		}
	}
}

func encodeText(encodingName string) (step, error) {
	charset, err := findEncoding(encodingName)
	if charset == nil {
		return pass.share, err
	}
	return func(p pass) {
		encoder := charset.NewEncoder()
		for row := range p.rows {
			encoded, err := encoder.Bytes(p.in.Text(row))
			if p.out.SetText(row, encoded); err != nil {
				p.reject(row, errUnencodable)
			}
		}
	}, nil
}

func decodeBase64(p pass) {
	var text []byte
	for row := range p.rows {
		quoted, start := p.in.Text(row), len(p.out.Data)
		if quoted[0] != '"' {
			p.reject(row, errNotBase64)
			continue
		}
		var err error
		if text, err = jsonscan.Unquote(text[:0], quoted); err == nil {
			p.out.Data, err = base64.RawStdEncoding.AppendDecode(p.out.Data, bytes.TrimRight(text, "="))
		}
		if p.out.EndText(row, start); err != nil {
			p.reject(row, errNotBase64)
		}
	}
}
