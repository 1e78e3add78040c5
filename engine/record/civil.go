package record

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/bits"
)

const secondsPerDay = 86400

// The calendar is Gregorian throughout. Its arithmetic counts years from March, so that the leap
// day comes last, and from a year so early that nothing is negative.
const (
	daysPer400Years = 146097
	earlyEras       = 1 << 30
	earlyDays       = earlyEras*daysPer400Years + 719468
)

func daysOf(year, month, day int) int64 {
	y, m := uint64(int64(year)+earlyEras*400), uint64(month)
	if m <= 2 {
		y, m = y-1, m+12
	}
	century := y / 100
	return int64(y*1461/4-century+century/4+(979*m-2919)/32) + int64(day) - 1 - earlyDays
}

// marchYearOf returns the year that began with the last March, and how many days ago that was.
func marchYearOf(days int64) (year int64, day uint32) {
	n := 4*uint64(days+earlyDays) + 3
	inCentury := uint32(n%daysPer400Years) | 3
	return int64(n/daysPer400Years*100) + int64(inCentury/1461) - earlyEras*400, inCentury % 1461 / 4
}

func dateOf(days int64) (year int64, month, day uint64) {
	year, sinceMarch := marchYearOf(days)
	n := 2141*uint64(sinceMarch) + 197913
	month, day = n>>16, n&0xFFFF/2141+1
	if month > 12 {
		return year + 1, month - 12, day
	}
	return year, month, day
}

func dayExists(year, month, day int) bool {
	if uint(month-1) >= 12 || day < 1 {
		return false
	}
	return day <= int("\x1f\x1c\x1f\x1e\x1f\x1e\x1f\x1f\x1e\x1f\x1e\x1f"[month-1]) ||
		month == 2 && day == 29 && year%4 == 0 && (year%100 != 0 || year%400 == 0)
}

// floorDivide rounds down, so that the remainder is never negative.
func floorDivide(v, by int64) (quotient, remainder int64) {
	quotient, remainder = v/by, v%by
	if remainder < 0 {
		return quotient - 1, remainder + by
	}
	return quotient, remainder
}

// moment is a date or time as it was written.
type moment struct {
	seconds int64 // since the epoch if zoned; else the wall clock, counted as if it were UTC
	nanos   int32
	zoned   bool
	timed   bool // it has a time of day
}

// scanISO reads the usual layouts: yyyy-MM-dd, and that with HH:mm:ss and what may follow.
// It declines any other text, and any fault.
func scanISO(text []byte) (m moment, ok bool) {
	if len(text) != 10 && len(text) < 19 {
		return m, false
	}
	// The separators become zeros; then each byte becomes the two-digit number that starts there.
	const dateLayout, dateMarks = 0x2D30302D30303030, 0xFF0000FF00000000
	const timeLayout, timeMarks = 0x30303A30303A3030, 0x0000FF0000FF0000
	word := binary.LittleEndian.Uint64(text) ^ dateLayout
	if nonDigits(word)|word&dateMarks != 0 || !isDigit(text[8]) || !isDigit(text[9]) {
		return m, false
	}
	word = word*10 + word>>8
	year, month, day := int(word&0xFF*100+word>>16&0xFF), int(word>>40&0xFF), int(text[8]-'0')*10+int(text[9]-'0')
	if !dayExists(year, month, day) {
		return m, false
	}
	if m.seconds = daysOf(year, month, day) * secondsPerDay; len(text) == 10 {
		return m, true
	}
	word = binary.LittleEndian.Uint64(text[11:]) ^ timeLayout
	if nonDigits(word)|word&timeMarks != 0 || text[10] != ' ' && text[10] != 'T' {
		return m, false
	}
	word = word*10 + word>>8
	hour, minute, second := word&0xFF, word>>24&0xFF, word>>48&0xFF
	m.seconds += int64(hour*3600 + minute*60 + second)
	m.timed = true
	return m, hour < 24 && minute < 60 && second < 60 && (len(text) == 19 || m.scanTail(text[19:]) == nil)
}

// scanTail reads the fraction and the offset after a time of day.
func (m *moment) scanTail(text []byte) (f *fault) {
	if len(text) > 1 && (text[0] == '.' || text[0] == ',') && isDigit(text[1]) {
		m.nanos, text, f = cutFraction(text[1:])
	}
	if len(text) == 0 {
		return f
	}
	if text[0] == ' ' {
		text = text[1:]
	}
	offset, rest, ok := cutOffset(text)
	if !ok || len(rest) > 0 {
		return errNotDate
	}
	m.seconds -= int64(offset)
	m.zoned = true
	return f
}

// cutFraction takes the digits after a point.
func cutFraction(text []byte) (nanos int32, rest []byte, f *fault) {
	n := 0
	for ; n < len(text) && isDigit(text[n]); n++ {
		if n < 9 {
			nanos = nanos*10 + int32(text[n]-'0')
		} else if text[n] != '0' {
			f = errSubNanos
		}
	}
	return nanos * int32(pow10[max(9-n, 0)]), text[n:], f
}

// cursor walks through text. After a step that fails, ok stays false.
type cursor struct {
	rest []byte
	ok   bool
}

func (c *cursor) take(mark string) bool {
	if len(c.rest) < len(mark) || string(c.rest[:len(mark)]) != mark {
		return false
	}
	c.rest = c.rest[len(mark):]
	return true
}

// number takes as many digits as it can, within the bounds.
func (c *cursor) number(fewest, most int) (v int) {
	n := 0
	for ; n < most && n < len(c.rest) && isDigit(c.rest[n]); n++ {
		v = v*10 + int(c.rest[n]-'0')
	}
	c.rest, c.ok = c.rest[n:], c.ok && n >= fewest
	return v
}

// year takes four digits, or a sign and up to six.
func (c *cursor) year() int {
	switch {
	case c.take("-"):
		return -c.number(4, 6)
	case c.take("+"):
		return c.number(4, 6)
	}
	return c.number(4, 4)
}

func (c *cursor) atDigit() bool { return len(c.rest) > 0 && isDigit(c.rest[0]) }

// scanYearFirst reads every date and time that needs no format.
func scanYearFirst(text []byte) (m moment, f *fault) {
	c := cursor{text, true}
	year, month, day := c.year(), 0, 0
	compact := c.atDigit()
	if compact {
		month, day = c.number(2, 2), c.number(2, 2)
	} else {
		for _, marks := range [...][3]string{{"-", "-", ""}, {"/", "/", ""}, {".", ".", ""}, {"年", "月", "日"}} {
			if c.take(marks[0]) {
				month = c.number(1, 2)
				c.ok = c.take(marks[1]) && c.ok
				day = c.number(1, 2)
				c.ok = c.take(marks[2]) && c.ok
				c.ok = c.ok && (marks[2] != "" || !c.atDigit())
				break
			}
		}
	}
	if !c.ok || !compact && month+day == 0 && year != 0 {
		return m, whyNotDate(text)
	}
	var hour, minute, second int
	if m.timed = len(c.rest) > 0; m.timed {
		separated := c.take("T") || c.take("t") || c.take(" ")
		if compact && !separated && len(c.rest) != 6 {
			return m, errNotDate // such as an epoch number
		}
		c.rest = bytes.TrimLeft(c.rest, " ")
		hour, minute, second = c.timeOfDay()
		if f = m.scanTail(c.rest); !c.ok {
			f = errNotDate
		}
	}
	if f == nil && (!dayExists(year, month, day) || hour > 23 || minute > 59 || second > 59) {
		if f = errNoSuchDate; compact {
			f = errNotDate
		}
	}
	m.seconds += daysOf(year, month, day)*secondsPerDay + int64(hour*3600+minute*60+second)
	return m, f
}

func (c *cursor) timeOfDay() (hour, minute, second int) {
	hour = c.number(1, 2)
	switch {
	case c.take("时") || c.take("点"):
		minute = c.number(1, 2)
		if c.ok = c.take("分") && c.ok; c.atDigit() {
			second = c.number(1, 2)
			c.ok = c.take("秒") && c.ok
		}
		return hour, minute, second
	case c.take(":"):
		if minute = c.number(1, 2); c.take(":") {
			return hour, minute, c.number(1, 2)
		}
	default:
		if minute = c.number(2, 2); c.atDigit() {
			return hour, minute, c.number(2, 2)
		}
	}
	// A fraction here would be one of a minute.
	c.ok = c.ok && !c.take(".") && !c.take(",")
	return hour, minute, 0
}

func whyNotDate(text []byte) *fault {
	digits, rest := cutDigits(text)
	if len(digits) >= 1 && len(digits) <= 2 && len(rest) > 3 && (rest[0] == '/' || rest[0] == '-' || rest[0] == '.') {
		return errDayOrder
	}
	return errNotDate
}

func appendYear(dst []byte, year int64) []byte {
	switch {
	case year > 9999:
		dst = append(dst, '+')
	case year < 0:
		dst, year = append(dst, '-'), -year
	}
	if year > 9999 {
		return appendInt(dst, year)
	}
	return appendPadded(dst, uint64(year), 4)
}

// dayTexts has, for each day of the year from March on, the text "-MM-dd" and then whether its year is the next.
var dayTexts = func() (texts [366]uint64) {
	for i := range texts {
		year, month, day := dateOf(daysOf(1999, 3, 1) + int64(i))
		texts[i] = binary.LittleEndian.Uint64(fmt.Appendf(nil, "-%02d-%02d\x00%c", month, day, year-1999))
	}
	return texts
}()

func appendDate(dst []byte, days int64) []byte {
	year, day := marchYearOf(days)
	text := dayTexts[day]
	if year += int64(text >> 56); uint64(year) > 9999 {
		dst = appendYear(dst, year)
	} else {
		word := uint32(year)/100 | uint32(year)%100<<16
		tens := (word * 103 >> 10) & 0x000F000F
		dst = binary.LittleEndian.AppendUint32(dst, tens|(word-tens*10)<<8|0x30303030)
	}
	return binary.LittleEndian.AppendUint64(dst, text)[:len(dst)+len("-MM-dd")]
}

func appendDateTime(dst []byte, seconds int64, nanos int32, separator byte) []byte {
	days, rest := floorDivide(seconds, secondsPerDay)
	s := uint64(rest)
	word := s/3600 | s/60%60<<24 | s%60<<48
	tens := (word * 103 >> 10) & 0x000F00000F00000F
	dst = append(appendDate(dst, days), separator)
	dst = binary.LittleEndian.AppendUint64(dst, tens|(word-tens*10)<<8|0x30303A30303A3030)
	return appendFraction(dst, nanos)
}

// appendFraction appends a point and nine digits, less their trailing zeros; for 0, nothing.
func appendFraction(dst []byte, nanos int32) []byte {
	if nanos == 0 {
		return dst
	}
	word := splitDigits(uint64(nanos) % 1e8)
	return appendWord(append(dst, '.', byte('0'+nanos/1e8)), word, 8-bits.LeadingZeros64(word)>>3)
}
