package record

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// Pattern is a Java date pattern, such as yyyy-MM-dd HH:mm:ss. Names are in English.
type Pattern struct {
	parts     []part
	firstYear int  // of the hundred that two digits can mean
	zoned     bool // it has an offset or a zone
	timed     bool
	numeric   bool // it has digits alone
}

// part is a run of one pattern letter, a literal, or an optional section.
type part struct {
	letter  byte // 0 for a literal, '[' for a section
	count   int
	literal string
	section []part
	fixed   bool // digits follow at once, so it takes just its own width
	greedy  bool // a fraction that prints all the digits it has, and count at least
}

const maxSectionDepth = 16

func (p part) isNumeric() bool {
	return strings.IndexByte("yuYwedDHhkKmsS", p.letter) >= 0 || (p.letter == 'M' || p.letter == 'L') && p.count <= 2
}

// ParsePattern reads a pattern of Java's DateTimeFormatter or SimpleDateFormat.
func ParsePattern(java string) (*Pattern, error) {
	p := &Pattern{firstYear: 1950, numeric: true}
	parts, _, err := p.compile(java, 0)
	switch has := func(letters string) bool { return hasLetter(parts, letters) }; {
	case err != nil:
	case has("Y") && !has("w"):
		err = errors.New("the letter Y is the year of the week, which is wrong round New Year; write yyyy")
	case has("D") && has("ML"):
		err = errors.New("the letter D is the day of the year; write dd for the day of the month")
	case !has("yuYMLwdDEeHhkKmsS"):
		err = errors.New("it has no date or time field; write one such as yyyy-MM-dd")
	}
	if err != nil {
		return nil, fmt.Errorf("date format %q: %w", java, err)
	}
	p.parts, p.zoned, p.timed = parts, hasLetter(parts, "ZXxzV"), hasLetter(parts, "HhkKmsS")
	return p, nil
}

func hasLetter(parts []part, letters string) bool {
	for _, p := range parts {
		if strings.IndexByte(letters, p.letter) >= 0 || hasLetter(p.section, letters) {
			return true
		}
	}
	return false
}

// compile reads parts up to the end of the text, or of the section.
func (p *Pattern) compile(text string, depth int) (parts []part, rest string, err error) {
	for text != "" {
		var next part
		switch c := text[0]; {
		case c == ']' && depth == 0:
			return nil, "", errors.New("] closes nothing")
		case c == ']':
			return parts, text[1:], nil
		case c == '[' && depth == maxSectionDepth:
			return nil, "", errors.New("its [ ] sections nest too deep")
		case c == '[':
			next.letter = '['
			next.section, text, err = p.compile(text[1:], depth+1)
		case c == '\'':
			next.literal, text, err = cutQuoted(text)
		case c|0x20 >= 'a' && c|0x20 <= 'z':
			rest := strings.TrimLeft(text, text[:1])
			next.letter, next.count, text = c, len(text)-len(rest), rest
			if strings.IndexByte("yuYMLwdDEeaHhkKmsSZXxzV", c) < 0 || next.count > 9 {
				err = fmt.Errorf("%s is not supported; put plain letters in single quotes, as in 'T'", strings.Repeat(string(c), next.count))
			}
		default:
			next.literal, text = text[:1], text[1:]
		}
		if err != nil {
			return nil, "", err
		}
		if next.letter != '[' && !next.isNumeric() {
			p.numeric = false
		}
		if last := len(parts) - 1; last >= 0 {
			parts[last].fixed = next.isNumeric() || len(next.section) > 0 && next.section[0].isNumeric() ||
				next.literal != "" && isDigit(next.literal[0])
		}
		parts = append(parts, next)
	}
	return parts, "", nil // Java, too, closes open sections at the end
}

// cutQuoted takes a literal in single quotes, in which two quotes stand for one.
func cutQuoted(text string) (literal, rest string, err error) {
	if rest, empty := strings.CutPrefix(text, "''"); empty {
		return "'", rest, nil
	}
	for {
		piece, rest, closed := strings.Cut(text[1:], "'")
		if !closed {
			return "", "", errors.New("a quote is never closed")
		}
		if literal += piece; !strings.HasPrefix(rest, "'") {
			return literal, rest, nil
		}
		literal, text = literal+"'", rest
	}
}

// Append prints t, as the clocks show it in its own location.
func (p *Pattern) Append(dst []byte, t time.Time) []byte {
	_, offset := t.Zone()
	return p.append(dst, t.Unix()+int64(offset), int32(t.Nanosecond()), int64(offset), t.Location())
}

// append needs offset and location only if the pattern is zoned.
func (p *Pattern) append(dst []byte, wall int64, nanos int32, offset int64, location *time.Location) []byte {
	s := shown{wall: wall, nanos: nanos, offset: offset, location: location}
	days, seconds := floorDivide(wall, secondsPerDay)
	s.year, s.month, s.day = dateOf(days)
	s.seconds = uint64(seconds)
	return s.append(dst, p.parts)
}

// shown is a time taken apart for printing.
type shown struct {
	wall, year, offset  int64
	month, day, seconds uint64
	nanos               int32
	location            *time.Location
}

func (s *shown) time() time.Time { return time.Unix(s.wall, 0).UTC() }

func (s *shown) append(dst []byte, parts []part) []byte {
	for i := range parts {
		switch p := &parts[i]; p.letter {
		case 0:
			dst = append(dst, p.literal...)
		case '[':
			dst = s.append(dst, p.section)
		case 'y', 'u', 'Y':
			dst = s.appendYear(dst, p)
		case 'M', 'L':
			if p.count > 2 {
				dst = appendName(dst, time.Month(s.month).String(), p.count)
			} else {
				dst = appendField(dst, s.month, p.count)
			}
		case 'E':
			dst = appendName(dst, s.time().Weekday().String(), p.count)
		case 'a':
			dst = append(dst, "AP"[s.seconds/43200], 'M')
		case 'S':
			count := p.count
			for p.greedy && uint64(s.nanos)%pow10[9-count] != 0 {
				count++
			}
			dst = appendPadded(dst, uint64(s.nanos)/pow10[9-count], count)
		case 'Z', 'X', 'x', 'z', 'V':
			dst = s.appendZone(dst, p)
		default:
			dst = appendField(dst, s.field(p.letter), p.count)
		}
	}
	return dst
}

func (s *shown) field(letter byte) uint64 {
	hour := s.seconds / 3600
	switch letter {
	case 'd':
		return s.day
	case 'D':
		return uint64(s.time().YearDay())
	case 'w':
		_, week := s.time().ISOWeek()
		return uint64(week)
	case 'e':
		return uint64(s.time().Weekday()+6)%7 + 1
	case 'H':
		return hour
	case 'k':
		return (hour+23)%24 + 1
	case 'K':
		return hour % 12
	case 'h':
		return (hour+11)%12 + 1
	case 'm':
		return s.seconds / 60 % 60
	}
	return s.seconds % 60
}

func (s *shown) appendYear(dst []byte, p *part) []byte {
	year := s.year
	if p.letter == 'Y' {
		weekYear, _ := s.time().ISOWeek()
		year = int64(weekYear)
	}
	if p.count != 2 {
		return appendYear(dst, year)
	}
	_, year = floorDivide(year, 100)
	return appendPadded(dst, uint64(year), 2)
}

func (s *shown) appendZone(dst []byte, p *part) []byte {
	switch {
	case p.letter == 'V':
		return append(dst, s.location.String()...)
	case s.offset == 0 && p.letter == 'z':
		return append(dst, "UTC"...)
	case s.offset == 0 && (p.letter == 'X' || p.letter == 'Z' && p.count == 5):
		return append(dst, 'Z')
	case p.letter == 'z' || p.letter == 'Z' && p.count == 4:
		// Names such as CST stand for several zones, so they would not read back.
		return appendOffset(append(dst, "GMT"...), s.offset, true, true)
	case p.letter == 'Z':
		return appendOffset(dst, s.offset, p.count == 5, true)
	}
	return appendOffset(dst, s.offset, p.count == 3 || p.count == 5, p.count > 1)
}

func appendOffset(dst []byte, offset int64, colons, minutes bool) []byte {
	sign := byte('+')
	if offset < 0 {
		sign, offset = '-', -offset
	}
	dst = appendPadded(append(dst, sign), uint64(offset/3600), 2)
	for unit := int64(60); unit > 0 && (offset%(unit*60) != 0 || minutes && unit == 60); unit /= 60 {
		if colons {
			dst = append(dst, ':')
		}
		dst = appendPadded(dst, uint64(offset/unit%60), 2)
	}
	return dst
}

func appendField(dst []byte, v uint64, width int) []byte {
	if v >= pow10[width] {
		return appendUint(dst, v)
	}
	return appendPadded(dst, v, width)
}

func appendName(dst []byte, name string, count int) []byte {
	if count < 4 {
		name = name[:3]
	}
	return append(dst, name...)
}
