package record

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // the binary must know the zones on a host that does not
)

// LoadZone returns the zone with an IANA name, or a fixed one such as GMT+8 or +08:00.
func LoadZone(name string) (*time.Location, error) {
	name = strings.TrimSpace(name)
	if name != "" {
		if offset, rest, ok := cutOffset([]byte(strings.ToUpper(name))); ok && len(rest) == 0 {
			return time.FixedZone(name, int(offset)), nil
		}
	}
	if name != "" && name != "Local" && name != "localtime" {
		if location, err := time.LoadLocation(name); err == nil {
			return location, nil
		}
	}
	return nil, fmt.Errorf("unknown time zone %q; write a name such as Asia/Shanghai or UTC, or an offset such as GMT+8", name)
}

// cutOffset reads Z, UTC or GMT, an offset such as +8, +0800 or +08:00, or a name and an offset.
func cutOffset(text []byte) (seconds int32, rest []byte, ok bool) {
	if len(text) > 0 && text[0]|0x20 == 'z' {
		return 0, text[1:], true
	}
	named := len(text) >= 3 && (string(text[:3]) == "UTC" || string(text[:3]) == "GMT")
	if named {
		text = text[3:]
	}
	negative, rest := cutSign(text)
	if len(rest) == len(text) {
		return 0, text, named
	}
	var parts [3]int
	digits, rest := cutDigits(rest)
	switch len(digits) {
	case 1, 2:
		parts[0] = smallInt(digits)
		for i := 1; i < 3 && len(rest) >= 3 && rest[0] == ':' && isDigit(rest[1]) && isDigit(rest[2]); i++ {
			parts[i], rest = smallInt(rest[1:3]), rest[3:]
		}
	case 4, 6:
		for i := range len(digits) / 2 {
			parts[i] = smallInt(digits[2*i : 2*i+2])
		}
	default:
		return 0, text, false
	}
	if seconds = int32(parts[0]*3600 + parts[1]*60 + parts[2]); negative {
		seconds = -seconds
	}
	return seconds, rest, parts[0] <= 18 && parts[1] < 60 && parts[2] < 60
}

func smallInt(digits []byte) (v int) {
	for _, c := range digits {
		v = v*10 + int(c-'0')
	}
	return v
}

// The years 1900 to 2100, for which a clock keeps a table.
const tableStart, tableEnd = -2208988800, 4102444800

// clock answers a zone's offsets quickly. It asks for the zone only when first used.
type clock struct {
	zone     *Zone // nil is UTC
	once     sync.Once
	location *time.Location
	starts   []int64 // of the periods with one offset
	offsets  []int32
}

func (c *clock) load() {
	c.location = time.UTC
	if c.zone != nil {
		c.location = c.zone.Location()
	}
	for at := int64(tableStart); at < tableEnd; {
		t := time.Unix(at, 0).In(c.location)
		if _, offset := t.Zone(); len(c.offsets) == 0 || int32(offset) != c.offsets[len(c.offsets)-1] {
			c.starts, c.offsets = append(c.starts, at), append(c.offsets, int32(offset))
		}
		_, end := t.ZoneBounds()
		if end.IsZero() {
			return
		}
		// On the last day of a leap year, ZoneBounds may give an end that has passed.
		at = max(end.Unix(), at+3600)
	}
}

// offset returns the zone's offset at an instant.
func (c *clock) offset(instant int64) int64 {
	c.once.Do(c.load)
	if instant < tableStart || instant >= tableEnd {
		return offsetIn(c.location, instant)
	}
	i := len(c.starts) - 1
	if instant < c.starts[i] {
		i, _ = slices.BinarySearch(c.starts, instant+1)
		i--
	}
	return int64(c.offsets[i])
}

func offsetIn(location *time.Location, instant int64) int64 {
	_, offset := time.Unix(instant, 0).In(location).Zone()
	return int64(offset)
}

func (c *clock) instant(wall int64) (int64, *fault) {
	c.once.Do(c.load)
	if last := len(c.starts) - 1; wall-secondsPerDay > c.starts[last] && wall+secondsPerDay < tableEnd {
		return wall - int64(c.offsets[last]), nil
	}
	return instantOf(wall, c.offset)
}

// instantOf returns the first instant at which the clocks showed wall. If they skipped it, it
// returns errGap and the instant at which they would have shown it.
func instantOf(wall int64, offset func(instant int64) int64) (int64, *fault) {
	before := offset(wall - secondsPerDay)
	if offset(wall-before) == before {
		return wall - before, nil
	}
	if after := offset(wall + secondsPerDay); offset(wall-after) == after {
		return wall - after, nil
	}
	return wall - before, errGap
}

func instantIn(location *time.Location, wall int64) (int64, *fault) {
	return instantOf(wall, func(instant int64) int64 { return offsetIn(location, instant) })
}
