package job

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var (
	timeOffsets = regexp.MustCompile(`(\s*[+-]\s*\d{1,6}[yMwdHhms])+$`)
	timeOffset  = regexp.MustCompile(`([+-])\s*(\d+)(\w)`)
	timeField   = regexp.MustCompile(`yyyy|yy|MM|dd|HH|mm|ss|SSS`)
	timePattern = regexp.MustCompile(`^(yyyy|yy|MM|dd|HH|mm|ss|SSS)(yy|MM|dd|HH|mm|ss|SSS|[-+/:._ T\d年月日时分秒])*$`)
	noUnit      = regexp.MustCompile(`\+|-\s*\d+$`)
	fixedDay    = regexp.MustCompile(`^yyyy-(MM|\d\d)-\d\d$`)
	epochForm   = regexp.MustCompile(`^timestamp(_ms)?((?:\s*[+-]\s*\d{1,13})*)$`)
	epochTerm   = regexp.MustCompile(`[+-]\d+`)

	fieldLayouts = map[string]string{"yyyy": "2006", "yy": "06", "MM": "01", "dd": "02", "HH": "15", "mm": "04", "ss": "05"}
)

// timeVariable works out a form such as yyyyMMdd-1d. It reports false for a name that is not one.
func timeVariable(name string, base time.Time) (value string, ok bool, err error) {
	offsets := timeOffsets.FindString(name)
	pattern := strings.TrimSuffix(name, offsets)
	for _, offset := range timeOffset.FindAllStringSubmatch(offsets, -1) {
		count, _ := strconv.Atoi(offset[1] + offset[2]) // six digits at most
		base = shift(base, count, offset[3][0])
	}
	if form := epochForm.FindStringSubmatch(pattern); form != nil {
		epoch := base.Unix()
		if form[1] != "" {
			epoch = base.UnixMilli()
		}
		for _, term := range epochTerm.FindAllString(strings.Join(strings.Fields(form[2]), ""), -1) {
			count, _ := strconv.ParseInt(term, 10, 64) // thirteen digits at most
			epoch += count
		}
		return strconv.FormatInt(epoch, 10), true, nil
	}
	switch {
	case !timePattern.MatchString(pattern):
		return "", false, nil
	case noUnit.MatchString(pattern) && !fixedDay.MatchString(pattern):
		return "", true, fmt.Errorf("the offset in ${%s} needs a unit: y, M, w, d, H, m or s, as in ${yyyyMMdd-1d}", shorten(name))
	case strings.Contains(pattern, "mm") && !strings.Contains(pattern, "HH") &&
		(strings.Contains(pattern, "yy") || strings.Contains(pattern, "dd")):
		return "", true, fmt.Errorf("mm in ${%s} is the minute; the month is MM, and DataWorks' ${yyyymmdd} is ${yyyyMMdd-1d}", shorten(name))
	}
	return timeField.ReplaceAllStringFunc(pattern, func(field string) string {
		if field == "SSS" {
			return base.Format(".000")[1:]
		}
		return base.Format(fieldLayouts[field])
	}), true, nil
}

// shift moves by calendar days and months, so that the time of day holds across daylight saving.
func shift(t time.Time, count int, unit byte) time.Time {
	switch unit {
	case 'y':
		return shift(t, 12*count, 'M')
	case 'M':
		lastDay := time.Date(t.Year(), t.Month()+time.Month(count)+1, 0, 0, 0, 0, 0, time.UTC).Day()
		return t.AddDate(0, count, min(0, lastDay-t.Day()))
	case 'w':
		return t.AddDate(0, 0, 7*count)
	case 'd':
		return t.AddDate(0, 0, count)
	case 'H', 'h':
		return t.Add(time.Duration(count) * time.Hour)
	case 'm':
		return t.Add(time.Duration(count) * time.Minute)
	}
	return t.Add(time.Duration(count) * time.Second)
}

// baseTime reads --time in the forms that schedulers give it.
func baseTime(text string, zone *time.Location) (time.Time, error) {
	if text == "" {
		return time.Now().In(zone), nil
	}
	tidy := strings.NewReplacer("/", "-", "T", " ").Replace(strings.TrimSpace(text))
	for _, layout := range []string{
		"2006-1-2", "2006-1-2 15:04", "2006-1-2 15:04:05", "2006-1-2 15:04:05Z07:00", "2006-1-2 15:04:05Z0700",
		"20060102", "2006010215", "200601021504", "20060102150405", "20060102 150405", "20060102 150405Z0700",
	} {
		if t, err := time.ParseInLocation(layout, tidy, zone); err == nil {
			return t.In(zone), nil
		}
	}
	return time.Now().In(zone), fmt.Errorf(`--time %q is not a time; write it as 2021-07-10, "2021-07-10 08:00:00" or 2021-07-10T08:00:00+08:00`, text)
}
