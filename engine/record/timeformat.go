package record

import (
	"strings"
)

// timeFormat is one way to write a time: a pattern, or a count since the epoch.
type timeFormat struct {
	pattern *Pattern
	iso     bool // ISO 8601, with as many fields as the value has
	places  int  // with no pattern: the decimal places of the unit that reach down to nanoseconds
}

func (f *timeFormat) numeric() bool { return f.pattern == nil || f.pattern.numeric }
func (f *timeFormat) zoned() bool   { return f.pattern == nil || f.pattern.zoned }

var epochMillis = timeFormat{places: 6}

const isoPattern = "yyyy[-MM[-dd]]['T'[HH[:mm[:ss[.S][,S]]]][XXX]]"

// namedFormats are the built-in formats of Elasticsearch, each of which also has a strict_ name.
var namedFormats = map[string]string{
	"date_optional_time": isoPattern, "date_optional_time_nanos": isoPattern, "iso8601": isoPattern,
	"rfc3339_lenient": isoPattern,

	"basic_date":                "yyyyMMdd",
	"basic_date_time":           "yyyyMMdd'T'HHmmss.SSSXX",
	"basic_date_time_no_millis": "yyyyMMdd'T'HHmmssXX",
	"basic_time":                "HHmmss.SSSXX",
	"basic_time_no_millis":      "HHmmssXX",
	"basic_t_time":              "'T'HHmmss.SSSXX",
	"basic_t_time_no_millis":    "'T'HHmmssXX",

	"basic_ordinal_date":                "yyyyDDD",
	"basic_ordinal_date_time":           "yyyyDDD'T'HHmmss.SSSXX",
	"basic_ordinal_date_time_no_millis": "yyyyDDD'T'HHmmssXX",
	"basic_week_date":                   "YYYY'W'wwe",
	"basic_week_date_time":              "YYYY'W'wwe'T'HHmmss.SSSXX",
	"basic_week_date_time_no_millis":    "YYYY'W'wwe'T'HHmmssXX",

	"year": "yyyy", "year_month": "yyyy-MM", "year_month_day": "yyyy-MM-dd", "date": "yyyy-MM-dd",
	"date_hour":                        "yyyy-MM-dd'T'HH",
	"date_hour_minute":                 "yyyy-MM-dd'T'HH:mm",
	"date_hour_minute_second":          "yyyy-MM-dd'T'HH:mm:ss",
	"date_hour_minute_second_millis":   "yyyy-MM-dd'T'HH:mm:ss.SSS",
	"date_hour_minute_second_fraction": "yyyy-MM-dd'T'HH:mm:ss.SSS",
	"date_time":                        "yyyy-MM-dd'T'HH:mm:ss[.SSS]XXX",
	"date_time_no_millis":              "yyyy-MM-dd'T'HH:mm:ssXXX",

	"hour": "HH", "hour_minute": "HH:mm", "hour_minute_second": "HH:mm:ss",
	"hour_minute_second_millis": "HH:mm:ss.SSS", "hour_minute_second_fraction": "HH:mm:ss.SSS",
	"time": "HH:mm:ss.SSSXXX", "time_no_millis": "HH:mm:ssXXX",
	"t_time": "'T'HH:mm:ss.SSSXXX", "t_time_no_millis": "'T'HH:mm:ssXXX",

	"ordinal_date":                "yyyy-DDD",
	"ordinal_date_time":           "yyyy-DDD'T'HH:mm:ss.SSSXXX",
	"ordinal_date_time_no_millis": "yyyy-DDD'T'HH:mm:ssXXX",
	"weekyear":                    "yyyy",
	"weekyear_week":               "YYYY-'W'ww",
	"weekyear_week_day":           "YYYY-'W'ww-e",
	"week_date":                   "YYYY-'W'ww-e",
	"week_date_time":              "YYYY-'W'ww-e'T'HH:mm:ss.SSSXXX",
	"week_date_time_no_millis":    "YYYY-'W'ww-e'T'HH:mm:ssXXX",
}

var epochPlaces = map[string]int{"epoch_second": 9, "epoch_millis": 6, "epoch_micros": 3}

// parseFormats reads formats joined by "||". An empty text has none.
func parseFormats(text string, fromIndex bool) ([]timeFormat, error) {
	if text == "" {
		return nil, nil
	}
	var formats []timeFormat
	for name := range strings.SplitSeq(text, "||") {
		name = strings.TrimSpace(name)
		if places, ok := epochPlaces[name]; ok {
			formats = append(formats, timeFormat{places: places})
			continue
		}
		java, named := namedFormats[strings.TrimPrefix(name, "strict_")]
		if !named {
			java = name
		}
		pattern, err := ParsePattern(java)
		if err != nil {
			return nil, err
		}
		if fromIndex {
			pattern.firstYear = 2000
		}
		if named && !strings.HasSuffix(name, "_millis") {
			keepFractions(pattern.parts)
		}
		formats = append(formats, timeFormat{pattern: pattern, iso: java == isoPattern})
	}
	return formats, nil
}

func keepFractions(parts []part) {
	for i := range parts {
		parts[i].greedy = true
		keepFractions(parts[i].section)
	}
}

func (f *timeFormat) scan(text []byte) (moment, *fault) {
	if f.pattern != nil {
		return f.pattern.scan(text)
	}
	nanos, negative, problem := parseScaled(text, 21, f.places, false)
	switch problem {
	case nil:
	case errRange:
		return moment{}, errEpochRange
	case errScale:
		return moment{}, errSubNanos
	default:
		return moment{}, errNoMatch
	}
	whole, fraction := nanos.divide(1e9)
	m := moment{seconds: int64(whole.lo), nanos: int32(fraction), zoned: true, timed: true}
	if negative {
		if m.seconds = -m.seconds; m.nanos > 0 {
			m.seconds, m.nanos = m.seconds-1, 1e9-m.nanos
		}
	}
	// A day's margin, for the first and last days as other zones see them.
	if m.seconds < daysOf(0, 1, 0)*secondsPerDay || m.seconds >= daysOf(10000, 1, 2)*secondsPerDay {
		return m, errEpochRange
	}
	return m, nil
}

// appendEpoch prints a count of the format's units, with a fraction if there is one.
func (f *timeFormat) appendEpoch(dst []byte, seconds int64, nanos int32) []byte {
	if seconds < 0 {
		if dst, seconds = append(dst, '-'), -seconds; nanos > 0 {
			seconds, nanos = seconds-1, 1e9-nanos
		}
	}
	whole, fraction := magnitude{lo: uint64(seconds)}.mulAdd(1e9, uint64(nanos)).divide(pow10[f.places])
	return appendFraction(appendDecimal(dst, whole.signed(false), 0), int32(fraction*pow10[9-f.places]))
}
