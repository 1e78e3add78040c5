package guess

import (
	"bytes"
	"regexp"
	"slices"

	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/engine/record/jsonscan"
)

// manyValues in a row that fit one type make a value that does not worth a comment.
const manyValues = 10

var stringType = record.Type{Kind: record.String}

// reading is one way to take a column's text.
type reading struct {
	kind      record.Kind
	options   record.Options
	converter *record.Converter
}

// fit is a reading that every value so far has survived.
type fit struct {
	*reading
	digits, scale int // the most before and after the point
	significant   int
	scalesVary    bool
	float         bool // an exponent, NaN or an infinity
	overflows     bool // an integer that 64 bits cannot hold
}

// evidence is what is known of one column.
type evidence struct {
	readings     []fit
	count        int
	shapes       map[byte]bool // of JSON values: '"', '0', 't' or '{'
	padded       string        // a value whose leading zero or + a number would lose
	misfit       string        // the value that ended the last reading, after many had fitted
	zoned        bool
	point, comma bool
}

// values gathers evidence on each column.
type values struct {
	readings []*reading
	columns  []*evidence
	texts    [][]byte
	batch    record.Batch
	text     record.Column
}

// knownReadings are in order of preference.
func knownReadings(defaults record.Defaults) (readings []*reading) {
	add := func(kind record.Kind, options record.Options) {
		if c, err := record.NewConverter("", stringType, record.Type{Kind: kind}, options, defaults); err == nil {
			readings = append(readings, &reading{kind, options, c})
		}
	}
	add(record.Bool, record.Options{})
	for _, separator := range []string{"", ".", ","} {
		add(record.Number, record.Options{DecimalSeparator: separator})
	}
	add(record.Date, record.Options{Format: "yyyyMMdd"})
	add(record.Timestamp, record.Options{Format: "yyyyMMddHHmmss"})
	add(record.Timestamp, record.Options{Format: "yyyy-MM-dd'T'HH:mm:ss"})
	for _, day := range []string{"yyyy-MM-dd", "yyyy/M/d", "yyyy.M.d", "yyyy年M月d日", "d/M/yyyy", "M/d/yyyy", "d-M-yyyy", "M-d-yyyy", "d.M.yyyy", "d-MMM-yyyy", "d MMM yyyy", "MMM d, yyyy"} {
		add(record.Date, record.Options{Format: day})
		for _, clock := range []string{" HH:mm:ss", " H:mm:ss", " HH:mm:ss.SSS", " H:mm", " h:mm:ss a", " h:mm a"} {
			add(record.Timestamp, record.Options{Format: day + clock})
		}
	}
	add(record.Timestamp, record.Options{})
	return readings
}

func (g *guesser) newValues(columns int) *values {
	if g.readings == nil {
		g.readings = knownReadings(g.defaults)
	}
	v := &values{readings: g.readings}
	for range columns {
		v.columns = append(v.columns, &evidence{shapes: map[byte]bool{}})
	}
	return v
}

// present appends a column's values in the rows that stand.
func present(b *record.Batch, column int, texts [][]byte) [][]byte {
	c := b.Columns[column]
	for row, presence := range c.Nulls {
		if presence == record.Present && !b.Dropped(row) {
			texts = append(texts, c.Text(row))
		}
	}
	return texts
}

func (v *values) see(b *record.Batch) {
	for i, e := range v.columns {
		if v.texts = present(b, i, v.texts[:0]); b.Columns[i].Type.Kind == record.JSON {
			e.unquote(v.texts)
		}
		v.observe(e, v.texts)
	}
}

// unquote notes the shapes of JSON values, and turns strings into their text.
func (e *evidence) unquote(values [][]byte) {
	var last byte
	for i, value := range values {
		shape := byte('0')
		switch value[0] {
		case '"':
			if shape, values[i] = '"', value[1:len(value)-1]; bytes.IndexByte(value, '\\') >= 0 {
				values[i], _ = jsonscan.Unquote(nil, value)
			}
			if len(bytes.TrimSpace(values[i])) == 0 {
				values[i] = value // in JSON a blank is not null, so it must not pass for a date
			}
		case 't', 'f':
			shape = 't'
		case '{', '[':
			shape = '{'
		}
		if shape != last {
			e.shapes[shape], last = true, shape
		}
	}
}

var (
	fourDigitYear = regexp.MustCompile(`(^|[^\d:.])\d{4}(\D|$)|\.\d{4}( |$)|^\d{8}`)
	yearFirst     = regexp.MustCompile(`^\d{4}\D\d\d?\D\d`)
)

// observe drops the readings that some value does not survive.
func (v *values) observe(e *evidence, texts [][]byte) {
	if e.count > 0 && len(e.readings) == 0 {
		return
	}
	v.text.Reset(stringType, len(texts))
	rows := 0
	for _, text := range texts {
		if text = bytes.TrimSpace(text); len(text) > 0 {
			e.notice(text)
			v.text.SetText(rows, text)
			rows++
		}
	}
	if v.text.Resize(rows); rows == 0 {
		return
	}
	if e.count == 0 {
		e.readings = v.readingsOf(v.text.Text(0))
	}
	alive := e.readings[:0]
	for _, f := range e.readings {
		out, failed := v.convert(f.reading, &v.text)
		if failed < 0 {
			f.measure(out)
			alive = append(alive, f)
		} else if e.count+failed >= manyValues {
			e.misfit = string(v.text.Text(failed))
		}
	}
	e.readings, e.count = alive, e.count+rows
}

// readingsOf tries every reading on one value, which rules out most of them cheaply.
func (v *values) readingsOf(text []byte) (fits []fit) {
	var one record.Column
	one.Reset(stringType, 1)
	one.SetText(0, text)
	dated, iso := fourDigitYear.Match(text), yearFirst.Match(text)
	for _, r := range v.readings {
		if r.kind.IsTemporal() && (!dated || r.options.Format == "" && !iso) {
			continue
		}
		if _, failed := v.convert(r, &one); failed < 0 {
			fits = append(fits, fit{reading: r})
		}
	}
	return fits
}

// convert returns the first row that does not convert, or -1.
func (v *values) convert(r *reading, in *record.Column) (out *record.Column, failed int) {
	v.batch.Reset()
	v.batch.Origins = slices.Grow(v.batch.Origins, in.Len())[:in.Len()]
	if out = r.converter.Convert(&v.batch, in); len(v.batch.Rejects) > 0 {
		return nil, v.batch.Rejects[0].Origin
	}
	return out, -1
}

// notice looks for what a conversion would accept, and lose.
func (e *evidence) notice(text []byte) {
	digits := bytes.TrimPrefix(text, []byte("-"))
	if e.padded == "" && (text[0] == '+' || len(digits) > 1 && digits[0] == '0' && digits[1] >= '0' && digits[1] <= '9') {
		e.padded = string(text)
	}
	e.point = e.point || bytes.IndexByte(text, '.') >= 0
	e.comma = e.comma || bytes.IndexByte(text, ',') >= 0
	if clock := bytes.IndexByte(text, ':'); clock >= 0 && bytes.ContainsAny(text[clock:], "Zz+-") {
		e.zoned = true
	}
}

// measure sizes a column of numbers.
func (f *fit) measure(numbers *record.Column) {
	const largest = "9223372036854775807"
	if f.kind != record.Number {
		return
	}
	for row := range numbers.Nulls {
		text := bytes.TrimPrefix(numbers.Text(row), []byte("-"))
		if at := slices.IndexFunc(text, func(c byte) bool { return c > '9' }); at >= 0 {
			f.float, text = true, text[:at]
		}
		whole, fraction, _ := bytes.Cut(text, []byte("."))
		f.scalesVary = f.scalesVary || f.digits > 0 && len(fraction) != f.scale
		f.digits, f.scale = max(f.digits, len(whole)), max(f.scale, len(fraction))
		f.overflows = f.overflows || len(whole) > len(largest) || len(whole) == len(largest) && string(whole) > largest
		if len(text) > f.significant {
			digits := bytes.Trim(text, "0.")
			f.significant = max(f.significant, len(digits)-bytes.Count(digits, []byte(".")))
		}
	}
}
