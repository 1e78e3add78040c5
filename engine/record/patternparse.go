package record

import (
	"sync"
	"time"
)

// Parse reads the whole of text. A time with no offset or zone of its own is in loc.
func (p *Pattern) Parse(text []byte, loc *time.Location) (time.Time, error) {
	m, f := p.scan(text)
	if f == nil && !m.zoned {
		m.seconds, f = instantIn(loc, m.seconds)
	}
	if f != nil {
		return time.Time{}, f
	}
	return time.Unix(m.seconds, int64(m.nanos)).In(loc), nil
}

// unset marks a field that the text did not give.
const unset = -1

// reading is what a pattern has found in a text so far.
type reading struct {
	cursor
	firstYear, year, month, day int
	yearDay, week, weekday      int
	hour, minute, second, half  int
	hourLetter                  byte
	nanos, offset               int32
	zoned, timed                bool
	short                       bool // the last field had fewer digits than letters
	location                    *time.Location
	fault                       *fault
}

func (p *Pattern) scan(text []byte) (moment, *fault) {
	r := reading{
		cursor: cursor{text, true}, firstYear: p.firstYear,
		year: 1970, month: 1, day: 1, yearDay: unset, week: unset, weekday: unset, half: unset,
	}
	if r.read(p.parts); !r.ok || len(r.rest) > 0 {
		return moment{}, errNoMatch
	}
	days, dayOK := r.days()
	hour, hourOK := r.hourOfDay()
	if !dayOK || !hourOK || r.minute > 59 || r.second > 59 {
		return moment{}, errNoSuchDate
	}
	m := moment{days*secondsPerDay + int64(hour*3600+r.minute*60+r.second) - int64(r.offset), r.nanos, r.zoned, r.timed}
	if r.location != nil && !r.zoned && r.fault == nil {
		m.zoned = true
		m.seconds, r.fault = instantIn(r.location, m.seconds)
	}
	return m, r.fault
}

func (r *reading) read(parts []part) {
	for i := 0; i < len(parts) && r.ok; i++ {
		r.short = false
		switch p := &parts[i]; p.letter {
		case 0:
			r.ok = r.take(p.literal)
		case '[':
			before := *r
			if r.read(p.section); !r.ok {
				*r = before
			}
		case 'y', 'u', 'Y':
			switch {
			case p.count == 2:
				r.year = r.firstYear + (r.number(2, 2)+100-r.firstYear%100)%100
			case p.fixed:
				r.year = r.number(4, 4)
			default:
				r.year = r.cursor.year()
			}
		case 'M', 'L':
			if p.count > 2 {
				r.month = 1 + r.name(12, func(i int) string { return time.Month(i + 1).String() })
			} else {
				r.month = r.field(p, 2)
			}
		case 'd':
			r.day = r.field(p, 2)
		case 'D':
			r.yearDay = r.field(p, 3)
		case 'w':
			r.week = r.field(p, 2)
		case 'e':
			r.weekday = r.field(p, 1)
		case 'E':
			r.weekday = 1 + r.name(7, func(i int) string { return time.Weekday((i + 1) % 7).String() })
		case 'a':
			r.half = r.name(4, func(i int) string { return [...]string{"AM", "PM", "上午", "下午"}[i] }) % 2
		case 'H', 'h', 'k', 'K':
			r.hour, r.hourLetter, r.timed = r.field(p, 2), p.letter, true
		case 'm':
			r.minute, r.timed = r.field(p, 2), true
		case 's':
			r.second, r.timed = r.field(p, 2), true
		case 'S':
			digits, _ := cutDigits(r.rest)
			if p.fixed {
				digits = digits[:min(len(digits), p.count)]
			}
			r.rest, r.ok, r.timed = r.rest[len(digits):], len(digits) > 0, true
			r.nanos, _, r.fault = cutFraction(digits)
		default:
			r.zone(p.letter)
		}
		// In a run of digits, only the widths tell the fields apart.
		if i > 0 && parts[i-1].fixed && parts[i-1].isNumeric() && r.short {
			r.ok = false
		}
	}
}

func (r *reading) field(p *part, width int) int {
	before := len(r.rest)
	v := r.number(1, max(width, p.count))
	r.short = before-len(r.rest) < p.count
	r.ok = r.ok && (!r.short || !p.fixed)
	return v
}

// name takes one of n names, whole or by its first three letters, and returns its index.
func (r *reading) name(n int, nameOf func(int) string) int {
	for i := range n {
		name := nameOf(i)
		for _, length := range [...]int{len(name), 3} {
			if length <= min(len(name), len(r.rest)) && (name[0] < 0x80 || length == len(name)) && equalFold(r.rest[:length], name[:length]) {
				r.rest = r.rest[length:]
				return i
			}
		}
	}
	r.ok = false
	return 0
}

// namedZones spares a look-up in the zone database for each value.
var namedZones sync.Map

func (r *reading) zone(letter byte) {
	n := 0
	for n < len(r.rest) && (isLetter(r.rest[n]) || r.rest[n] == '_' ||
		n > 3 && (r.rest[n] == '-' || r.rest[n] == '+' || isDigit(r.rest[n])) && isLetter(r.rest[3])) {
		n++
	}
	if offset, rest, ok := cutOffset(r.rest); ok && len(r.rest)-len(rest) >= n {
		r.offset, r.rest, r.zoned = offset, rest, true
		return
	}
	if r.ok = n > 0 && (letter == 'V' || letter == 'z'); !r.ok {
		return
	}
	name := string(r.rest[:n])
	known, found := namedZones.Load(name)
	if !found {
		location, err := LoadZone(name)
		if r.ok = err == nil; !r.ok {
			return
		}
		known, _ = namedZones.LoadOrStore(name, location)
	}
	r.location, r.rest = known.(*time.Location), r.rest[n:]
}

func isLetter(c byte) bool { return c|0x20 >= 'a' && c|0x20 <= 'z' || c == '/' }

func isoWeekday(days int64) int64 {
	_, sinceMonday := floorDivide(days+3, 7)
	return sinceMonday + 1
}

func (r *reading) days() (days int64, ok bool) {
	switch {
	case r.week != unset:
		firstMonday := func(year int) int64 { return daysOf(year, 1, 4) - isoWeekday(daysOf(year, 1, 4)) + 1 }
		days = firstMonday(r.year) + int64(r.week*7-7+max(r.weekday, 1)-1)
		ok = r.week >= 1 && days < firstMonday(r.year+1)
	case r.yearDay != unset:
		days = daysOf(r.year, 1, r.yearDay)
		ok = r.yearDay >= 1 && days < daysOf(r.year+1, 1, 1)
	default:
		days, ok = daysOf(r.year, r.month, r.day), dayExists(r.year, r.month, r.day)
	}
	return days, ok && (r.weekday == unset || int64(r.weekday) == isoWeekday(days))
}

// hourOfDay takes the hour as written where there is no AM or PM, since hh is often meant as HH.
func (r *reading) hourOfDay() (int, bool) {
	switch {
	case r.half != unset && (r.hourLetter == 'h' || r.hourLetter == 'K'):
		return r.hour%12 + 12*r.half, r.hour <= 12
	case r.hourLetter == 'k' && r.hour == 24:
		return 0, r.half != 1
	}
	return r.hour, r.hour < 24 && (r.half == unset || r.half == r.hour/12)
}
