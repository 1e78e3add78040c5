package job

import (
	"cmp"
	"encoding"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// setScalar reads a value as text, as DataX does, so that "3" is 3.
func setScalar(n *node, v reflect.Value, kind Kind, key Key) error {
	wrong := func() error { return fmt.Errorf("expected %s, not %s", expectation(kind, key), n.describe()) }
	if !n.scalar() || n.kind == nullNode {
		return wrong()
	}
	text := strings.TrimSpace(n.text)
	switch kind {
	case KindString, KindSecret:
		return setString(n, v, key)
	case KindBool:
		value, ok := map[string]bool{"true": true, "yes": true, "false": false, "no": false}[strings.ToLower(text)]
		if !ok {
			return wrong()
		}
		v.SetBool(value)
		return nil
	case KindNumber:
		value, err := strconv.ParseFloat(text, 64)
		if err != nil || math.IsNaN(value) || math.IsInf(value, 0) {
			return wrong()
		}
		if err := checkRange(n, value, key, func(s string) (float64, bool) {
			bound, err := strconv.ParseFloat(s, 64)
			return bound, err == nil
		}); err != nil {
			return err
		}
		v.SetFloat(value)
		return nil
	}
	parse := parseInteger
	switch kind {
	case KindSize:
		parse = parseSize
	case KindDuration:
		parse = func(s string) (int64, bool) { return parseDuration(s, key.Unit) }
	}
	value, ok := parse(text)
	if !ok || v.OverflowInt(value) {
		return wrong()
	}
	if err := checkRange(n, value, key, parse); err != nil {
		return err
	}
	v.SetInt(value)
	return nil
}

func expectation(kind Kind, key Key) string {
	switch kind {
	case KindBool:
		return "true or false"
	case KindInteger:
		return "a whole number"
	case KindNumber:
		return "a number"
	case KindSize:
		return `a size such as 1048576 or "128MiB"`
	case KindDuration:
		if key.Unit != "" {
			return fmt.Sprintf(`a duration such as "30s" or "5m", or a number of %s`, key.Unit)
		}
		return `a duration with its unit, such as "30s" or "5m"`
	}
	return "a string"
}

func setString(n *node, v reflect.Value, key Key) error {
	text := n.text
	if len(key.Enum) > 0 {
		i := slices.IndexFunc(key.Enum, func(s string) bool { return strings.EqualFold(s, strings.TrimSpace(text)) })
		if i < 0 {
			hint := ""
			if near, ok := Nearest(text, key.Enum); ok {
				hint = fmt.Sprintf("; did you mean %q?", near)
			}
			return fmt.Errorf("%s is not one of %s%s", n.describe(), strings.Join(key.Enum, ", "), hint)
		}
		text = key.Enum[i]
	}
	if custom, ok := v.Addr().Interface().(encoding.TextUnmarshaler); ok {
		return custom.UnmarshalText([]byte(text))
	}
	v.SetString(text)
	return nil
}

func checkRange[T cmp.Ordered](n *node, value T, key Key, parse func(string) (T, bool)) error {
	if least, ok := parse(key.Min); ok && value < least {
		return fmt.Errorf("must be at least %s, not %s", key.Min, n.describe())
	}
	if most, ok := parse(key.Max); ok && value > most {
		return fmt.Errorf("must be at most %s, not %s. %s", key.Max, n.describe(), key.Doc)
	}
	return nil
}

func parseInteger(s string) (int64, bool) {
	whole, fraction, _ := strings.Cut(s, ".")
	value, err := strconv.ParseInt(whole, 10, 64)
	return value, err == nil && strings.Trim(fraction, "0") == ""
}

var (
	sizeForm = regexp.MustCompile(`^(\d+(?:\.\d+)?) *(?:([kmgt])(?:i?b)?|b)$`)
	daysForm = regexp.MustCompile(`^(\d{1,5})d$`)
)

func parseSize(s string) (int64, bool) {
	form := sizeForm.FindStringSubmatch(strings.ToLower(s))
	if form == nil {
		return parseInteger(s)
	}
	count, err := strconv.ParseFloat(form[1], 64)
	if form[2] != "" {
		count *= math.Pow(1024, float64(1+strings.Index("kmgt", form[2])))
	}
	return int64(count), err == nil && count < math.MaxInt64
}

func parseDuration(s, unit string) (int64, bool) {
	if _, err := strconv.ParseFloat(s, 64); err == nil {
		s += unit
	}
	if form := daysForm.FindStringSubmatch(s); form != nil {
		days, ok := parseInteger(form[1])
		return days * int64(24*time.Hour), ok
	}
	value, err := time.ParseDuration(strings.ReplaceAll(s, " ", ""))
	return int64(value), err == nil
}
