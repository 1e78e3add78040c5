package record

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"
)

// times converts one column's dates and times.
type times struct {
	clock            clock
	round, fromIndex bool
	own              bool         // the column has a format, so nothing else is tried
	formats          []timeFormat // for text
	numeric          []timeFormat // for numbers; never empty
	datetime, date   []timeFormat // the job's, for printing
	isoFirst         bool         // no format reads an ISO time otherwise than scanISO does
	mismatch         *fault
}

func newTimes(opts Options, d Defaults) (*times, error) {
	t := &times{clock: clock{zone: d.Zone}, round: opts.Round, fromIndex: opts.FromIndex, own: opts.Format != ""}
	if opts.Zone != "" {
		location, err := LoadZone(opts.Zone)
		if err != nil {
			return nil, err
		}
		t.clock.zone = NewZone(location)
	}
	names := append([]string{d.DatetimeFormat, d.DateFormat, d.TimeFormat}, d.ExtraFormats...)
	if t.own {
		names = []string{opts.Format}
		t.mismatch = &fault{NotADate, fmt.Sprintf("the value does not match the format %q; correct it, or add its format after ||", opts.Format)}
	}
	for i, name := range names {
		formats, err := parseFormats(name, opts.FromIndex)
		if err != nil {
			return nil, err
		}
		t.formats = append(t.formats, formats...)
		if i == 0 {
			t.datetime = formats
		}
		if i == 1 || t.own {
			t.date = formats
		}
	}
	for _, f := range t.formats {
		if t.own && f.numeric() {
			t.numeric = append(t.numeric, f)
		}
	}
	if len(t.numeric) == 0 {
		t.numeric = []timeFormat{epochMillis}
	}
	t.isoFirst = !slices.ContainsFunc(t.formats, misreadsISO)
	return t, nil
}

// misreadsISO reports whether a format, such as yyyy-dd-MM, may give ISO text another meaning.
func misreadsISO(f timeFormat) bool {
	if f.pattern == nil || f.iso || f.numeric() {
		return false
	}
	order := strings.NewReplacer("u", "y", "h", "H").Replace(fieldOrder(f.pattern.parts))
	const isoOrder = "yMdHmsS"
	return strings.HasPrefix(order, "y") && !strings.HasPrefix(isoOrder, order)
}

// fieldOrder returns the letters of the numeric parts, and any digits that are literal.
func fieldOrder(parts []part) (order string) {
	for _, p := range parts {
		if p.isNumeric() {
			order += string(p.letter)
		} else if strings.ContainsAny(p.literal, "0123456789") {
			order += p.literal
		}
		order += fieldOrder(p.section)
	}
	return order
}

// scan reads text that is not blank. A number was one in its source, not text that looks like one.
func (t *times) scan(text []byte, number bool) (moment, *fault) {
	formats := t.formats
	if number && (!t.own || !t.fromIndex) {
		formats = t.numeric
	}
	problem := t.mismatch
	for i := range formats {
		m, f := formats[i].scan(text)
		if f == nil {
			return m, nil
		}
		if f != errNoMatch {
			problem = f
		}
	}
	if t.own {
		return moment{}, problem
	}
	if number {
		if problem == nil {
			problem = errNotDate
		}
		return moment{}, problem
	}
	m, f := scanYearFirst(text)
	if f == errNotDate && t.fromIndex {
		if m, f := epochMillis.scan(text); f == nil {
			return m, nil
		}
	}
	return m, f
}

// sameLayout reports whether two texts differ in digits alone.
func sameLayout(a, b []byte) bool {
	if len(a) != len(b) {
		return false
	}
	// scanISO has checked the rest.
	for i := 19; i < len(a); i++ {
		if a[i] != b[i] && (!isDigit(a[i]) || !isDigit(b[i])) {
			return false
		}
	}
	return len(a) == 10 || a[10] == b[10]
}

// parse is the step from text, or from printed numbers.
//
//go:noinline
func (t *times) parse(numbers bool) step {
	anyISO := len(t.formats) == 0 || t.isoFirst && t.formats[0].iso
	return func(p pass) {
		kind := p.out.Type.Kind
		var trusted []byte // a value that the formats read just as scanISO does
		for row, presence := range p.out.Nulls {
			if presence != Present {
				continue
			}
			text := p.in.Text(row)
			m, ok := scanISO(text)
			if !ok || !anyISO && !sameLayout(text, trusted) {
				quick, f := m, errBlank
				if trimmed := bytes.TrimSpace(text); len(trimmed) > 0 {
					m, f = t.scan(trimmed, numbers || p.isBareJSON(row))
				}
				if !p.check(row, f) {
					continue
				}
				if ok && m == quick && t.isoFirst {
					trusted = text
				}
			}
			m.zoned = m.zoned || t.fromIndex && kind != Date
			switch {
			case kind == Timestamp && !m.zoned, kind == Instant && m.zoned:
				p.out.Ints[row], p.out.Nanos[row] = m.seconds, m.nanos
			case kind == Date && !m.zoned && !m.timed:
				p.out.Ints[row] = m.seconds / secondsPerDay
			default:
				p.check(row, t.store(p.out, row, m))
			}
		}
	}
}

// convert is the step between temporal kinds.
func (t *times) convert(p pass) {
	for row := range p.rows {
		p.check(row, t.store(p.out, row, load(p.in, row)))
	}
}

func load(c *Column, row int) moment {
	if c.Type.Kind == Date {
		return moment{seconds: c.Ints[row] * secondsPerDay}
	}
	return moment{c.Ints[row], c.Nanos[row], c.Type.Kind == Instant, true}
}

func (t *times) store(c *Column, row int, m moment) (f *fault) {
	seconds := m.seconds
	switch kind := c.Type.Kind; {
	case kind == Instant && !m.zoned:
		seconds, f = t.clock.instant(seconds)
	case kind == Date && t.fromIndex && seconds%secondsPerDay == 0 && m.nanos == 0:
		// An index keeps a day as its midnight in UTC.
	case kind != Instant && m.zoned:
		seconds += t.clock.offset(seconds)
	}
	if c.Type.Kind != Date {
		c.Ints[row], c.Nanos[row] = seconds, m.nanos
		return f
	}
	days, rest := floorDivide(seconds, secondsPerDay)
	if c.Ints[row] = days; (rest != 0 || m.nanos != 0) && !t.round {
		return errTimeOfDay
	}
	return nil
}

// printFormat returns the format that a kind is printed in; nil is the default.
func (t *times) printFormat(k Kind) *timeFormat {
	formats := t.datetime
	if k == Date {
		formats = t.date
	}
	if len(formats) == 0 {
		return nil
	}
	return &formats[0]
}

// needsInstant reports whether printing a kind in a format has to know the instant.
func (t *times) needsInstant(k Kind, f *timeFormat) bool {
	if k == Date {
		return f != nil && f.zoned() && !f.iso && !t.fromIndex
	}
	return t.fromIndex || f != nil && f.zoned()
}

//go:noinline
func (t *times) printer(k Kind, f *timeFormat) Printer {
	switch {
	case k == Date && (f == nil || f.iso):
		return func(dst []byte, c *Column, row int) []byte { return appendDate(dst, c.Ints[row]) }
	case k == Timestamp && f == nil && !t.fromIndex:
		return func(dst []byte, c *Column, row int) []byte {
			return appendDateTime(dst, c.Ints[row], c.Nanos[row], ' ')
		}
	}
	needsInstant := t.needsInstant(k, f)
	return func(dst []byte, c *Column, row int) []byte {
		m := load(c, row)
		if needsInstant && !m.zoned {
			m.seconds, _ = t.clock.instant(m.seconds)
			m.zoned = true
		}
		if f != nil && f.pattern == nil {
			return f.appendEpoch(dst, m.seconds, m.nanos)
		}
		offset, location := int64(0), time.UTC
		if m.zoned && !t.fromIndex {
			offset = t.clock.offset(m.seconds)
			location = t.clock.location
		}
		switch {
		case f == nil:
			return appendDateTime(dst, m.seconds+offset, m.nanos, ' ')
		case !f.iso:
			return f.pattern.append(dst, m.seconds+offset, m.nanos, offset, location)
		case offset == 0 || offset%60 != 0:
			return append(appendDateTime(dst, m.seconds, m.nanos, 'T'), 'Z')
		}
		return appendOffset(appendDateTime(dst, m.seconds+offset, m.nanos, 'T'), offset, true, true)
	}
}

// DateOnly reports whether a column of text or JSON has dates, and none with a time of day written in it.
func DateOnly(c *Column, opts Options, d Defaults) bool {
	t, err := newTimes(opts, d)
	if err != nil || c.Type.Kind != String && c.Type.Kind != JSON {
		return false
	}
	found, printer := false, plainPrinter(c.Type.Kind)
	var text []byte
	for row, presence := range c.Nulls {
		if presence != Present {
			continue
		}
		text = printer(text[:0], c, row)
		m, f := t.scan(bytes.TrimSpace(text), c.Type.Kind == JSON && c.Text(row)[0] != '"')
		if f == nil && (m.timed || m.zoned) {
			return false
		}
		found = found || f == nil
	}
	return found
}
