package record

import (
	"bytes"

	"github.com/sluice/sluice/engine/record/jsonscan"
)

// unquote is the step from JSON to the text that a scalar of the target kind is read from.
//
//go:noinline
func unquote(target Kind) step {
	return func(p pass) {
		p.share()
		for row, presence := range p.out.Nulls {
			if presence != Present {
				continue
			}
			switch text := p.in.Text(row); text[0] {
			case '"':
				if bytes.IndexByte(text, '\\') < 0 {
					p.out.Spans[row].Start++
					p.out.Spans[row].End--
					continue
				}
				p.unshare()
				data, err := jsonscan.Unquote(p.out.Data, text)
				if err != nil {
					p.reject(row, errSurrogate)
					continue
				}
				start := len(p.out.Data)
				p.out.Data = data
				p.out.EndText(row, start)
			case '[', '{':
				if target != String {
					p.reject(row, errNotScalar)
				} else if spansLines(text) {
					p.unshare()
					start := len(p.out.Data)
					p.out.Data = jsonscan.Compact(p.out.Data, text)
					p.out.EndText(row, start)
				}
			case 't':
				if target.IsNumeric() {
					p.replace(row, []byte("1"))
				}
			case 'f':
				if target.IsNumeric() {
					p.replace(row, []byte("0"))
				}
			}
		}
	}
}

func toJSON(from Type) []stage {
	switch {
	case from.Kind == JSON:
		return nil
	case from.Kind == String:
		return []stage{{jsonType, checkJSON}}
	case from.Kind.IsNested():
		return []stage{{jsonType, pass.share}}
	}
	return []stage{{jsonType, printAll(AppendJSON)}}
}

func checkJSON(p pass) {
	p.share()
	for row := range p.rows {
		padded := p.in.Text(row)
		text := bytes.TrimSpace(padded)
		if len(text) == 0 || string(text) == "null" {
			p.reject(row, errBlank)
		} else if end, err := jsonscan.Skip(text, 0); err != nil || end != len(text) {
			p.reject(row, errNotJSON)
		} else {
			start := p.in.Spans[row].Start + uint32(cap(padded)-cap(text))
			p.out.Spans[row] = Span{start, start + uint32(len(text))}
		}
	}
}
