package transform

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/engine/record"
)

// editor rewrites the text of one column.
type editor struct {
	target
	params      *job.Params
	defaults    record.Defaults
	edit        func(dst, text []byte) ([]byte, *problem)
	nullIsEmpty bool

	index  int
	name   string
	toText *record.Converter
}

func (t target) editor(p *job.Params, env *engine.Env) *editor {
	t.check(p)
	return &editor{target: t, params: p, defaults: env.Defaults}
}

func (e *editor) Bind(in record.Schema) (effect engine.Effect, err error) {
	if e.index, err = e.find(e.params, in); err != nil {
		return effect, err
	}
	e.name = in[e.index].Name
	if e.toText, err = record.NewConverter(e.name, in[e.index].Type, stringType, record.Options{}, e.defaults); err != nil {
		return effect, e.params.Fault("", "%v", err)
	}
	effect = engine.Effect{Out: append(record.Schema{}, in...), Reads: []int{e.index}, Changes: []int{e.index}}
	effect.Out[e.index].Type = stringType
	return effect, nil
}

func (e *editor) Apply(b *record.Batch) error {
	in := e.toText.Convert(b, b.Columns[e.index])
	out := b.NewColumn(stringType, in.Len())
	data := out.Data
	for row, presence := range in.Nulls {
		var text []byte
		start := len(data)
		switch {
		case b.Dropped(row):
			out.Nulls[row] = record.Null
		case presence != record.Present && !e.nullIsEmpty:
			out.Nulls[row] = presence
		case presence == record.Present:
			text = in.Text(row)
			fallthrough
		default:
			var p *problem
			if data, p = e.edit(data, text); p != nil {
				out.Nulls[row] = record.Null
				b.Reject(row, record.Reject{Column: e.name, Cause: p.cause, Message: p.message, Value: string(text)})
			}
		}
		out.Spans[row] = record.Span{Start: uint32(start), End: uint32(len(data))}
	}
	out.Data, b.Columns[e.index] = data, out
	return nil
}

// advance goes up to that many UTF-16 units into text, which is how Java counts. It returns the
// byte it came to and the units left over, because the text ended or a character would be split.
func advance(text []byte, units int) (at, left int) {
	for units >= 8 && at+8 <= len(text) && binary.LittleEndian.Uint64(text[at:])&0x8080808080808080 == 0 {
		at, units = at+8, units-8
	}
	// Two characters of three bytes, as Chinese has, at a time.
	for units >= 2 && at+6 <= len(text) && text[at]&0xF0 == 0xE0 && text[at+3]&0xF0 == 0xE0 {
		at, units = at+6, units-2
	}
	for ; units > 0 && at < len(text); units-- {
		switch c := text[at]; {
		case c < 0x80:
			at++
		case c < 0xE0:
			at += 2
		case c < 0xF0:
			at += 3
		case units == 1:
			return at, units
		default:
			at, units = at+4, units-1
		}
	}
	return at, units
}

var errPastEnd = &problem{"text-too-short", "the text ends before the transformer's start position"}

// span finds the bytes of a range of units. An edge inside a character moves to its start, and
// split says that the end did.
func span(text []byte, start, length int) (from, to int, split bool, p *problem) {
	from, left := advance(text, start)
	if left > 0 && from == len(text) {
		return from, from, false, errPastEnd
	}
	if length == 0 {
		return from, from, false, nil
	}
	to, left = advance(text[from:], length+left)
	return from, from + to, left > 0 && from+to < len(text), nil
}

func count(p *job.Params, paras []string, i, limit int) int {
	n, err := strconv.Atoi(strings.TrimSpace(paras[i]))
	if err != nil || n < 0 || n > limit {
		p.Fault(paraKey(i), "%q is not a whole number from 0 to %d", paras[i], limit)
	}
	return n
}

const (
	maxPosition  = 1<<31 - 1
	maxPadLength = 1 << 14 // every row of a batch grows to it
)

type substrSettings struct {
	target
	Paras []string `key:"paras" required:"true" doc:"The start, from 0, and the length. A start beyond the end of the text makes the record dirty."`
}

func (s *substrSettings) New(p *job.Params, env *engine.Env) engine.Transformer {
	e := s.editor(p, env)
	if hasParas(p, s.Paras, "start", "length") {
		start, length := count(p, s.Paras, 0, maxPosition), count(p, s.Paras, 1, maxPosition)
		e.edit = func(dst, text []byte) ([]byte, *problem) {
			from, to, _, p := span(text, start, length)
			return append(dst, text[from:to]...), p
		}
	}
	return e
}

type replaceSettings struct {
	target
	Paras []string `key:"paras" required:"true" doc:"The span's start, from 0, its length, and the text to put in its place. A start beyond the end of the text makes the record dirty."`
}

func (s *replaceSettings) New(p *job.Params, env *engine.Env) engine.Transformer {
	e := s.editor(p, env)
	if hasParas(p, s.Paras, "start", "length", "text") {
		start, length, with := count(p, s.Paras, 0, maxPosition), count(p, s.Paras, 1, maxPosition), s.Paras[2]
		e.edit = func(dst, text []byte) ([]byte, *problem) {
			from, to, split, p := span(text, start, length)
			if split {
				to += 4 // a mask must not leave showing what it touches
			}
			return append(append(append(dst, text[:from]...), with...), text[to:]...), p
		}
	}
	return e
}

type padSettings struct {
	target
	Paras []string `key:"paras" required:"true" doc:"The side (l or r), the length, and the text to pad with. A longer value is cut to the length, and null counts as empty."`
}

func (s *padSettings) New(p *job.Params, env *engine.Env) engine.Transformer {
	e := s.editor(p, env)
	if !hasParas(p, s.Paras, "l or r", "length", "pad") {
		return e
	}
	onLeft, length := choice(p, s.Paras, 0, "l", "r") == "l", count(p, s.Paras, 1, maxPadLength)
	units := len(utf16.Encode([]rune(s.Paras[2])))
	if units == 0 {
		p.Fault(paraKey(2), "the pad is empty; give at least one character")
	}
	if units == 0 || length < 0 || length > maxPadLength {
		return e
	}
	padding := []byte(strings.Repeat(s.Paras[2], length/units+1))
	e.nullIsEmpty = true
	e.edit = func(dst, text []byte) ([]byte, *problem) {
		end, missing := advance(text, length)
		padEnd, _ := advance(padding, missing)
		if onLeft {
			return append(append(dst, padding[:padEnd]...), text[:end]...), nil
		}
		return append(append(dst, text[:end]...), padding[:padEnd]...), nil
	}
	return e
}

// digests append a text's digest in lower-case hexadecimal.
var digests = map[string]func(dst, text []byte) []byte{
	"md5":    func(dst, text []byte) []byte { sum := md5.Sum(text); return hex.AppendEncode(dst, sum[:]) },
	"sha1":   func(dst, text []byte) []byte { sum := sha1.Sum(text); return hex.AppendEncode(dst, sum[:]) },
	"sha256": func(dst, text []byte) []byte { sum := sha256.Sum256(text); return hex.AppendEncode(dst, sum[:]) },
}

type digestSettings struct {
	target
	Paras []string `key:"paras" required:"true" doc:"md5, sha1 or sha256, and toUpperCase or toLowerCase. Null counts as empty."`
}

func (s *digestSettings) New(p *job.Params, env *engine.Env) engine.Transformer {
	e := s.editor(p, env)
	if !hasParas(p, s.Paras, "algorithm", "toUpperCase or toLowerCase") {
		return e
	}
	digest := digests[choice(p, s.Paras, 0, "md5", "sha1", "sha256")]
	upper := choice(p, s.Paras, 1, "toUpperCase", "toLowerCase") == "touppercase"
	e.nullIsEmpty = true
	e.edit = func(dst, text []byte) ([]byte, *problem) {
		start := len(dst)
		if dst = digest(dst, text); upper {
			for i, c := range dst[start:] {
				dst[start+i] = c &^ (c & 0x40 >> 1)
			}
		}
		return dst, nil
	}
	return e
}

type mapSettings struct {
	target
	Paras []string `key:"paras" required:"true" doc:"One of + - * / % ^, and a number. Division rounds half up to the value's decimal places, or to 2 if it has none."`
}

func (s *mapSettings) New(p *job.Params, env *engine.Env) engine.Transformer {
	e := s.editor(p, env)
	if !hasParas(p, s.Paras, "operator", "number") {
		return e
	}
	operator := choice(p, s.Paras, 0, "+", "-", "*", "/", "%", "^")
	operate := exactOperators[operator]
	if operator == "/" {
		operate = func(a, b exact) (exact, *problem) {
			if a.scale == 0 {
				return a.divide(b, 2)
			}
			return a.divide(b, a.scale)
		}
	}
	operand, bad := parseExact([]byte(s.Paras[1]))
	if bad == nil && operate != nil {
		_, bad = operate(exact{small: 1}, operand)
	}
	if bad != nil {
		p.Fault(paraKey(1), "%q: %s", s.Paras[1], bad.message)
	}
	e.edit = func(dst, text []byte) ([]byte, *problem) {
		n, p := parseExact(text)
		if p == nil {
			n, p = operate(n, operand)
		}
		return n.append(dst), p
	}
	return e
}
