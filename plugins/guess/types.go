package guess

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice/sluice/engine/record"
)

const (
	maxPrecision   = record.MaxPrecision
	usualPrecision = 18
	spareDigits    = 4
	doubleDigits   = 17
)

// datedName is a name under which 20260304 is a date, and not a number.
var datedName = regexp.MustCompile(`(?i:(^|[^a-z])(date|day|dt|time|birthday)$|^date[^a-z]|_at$|_on$)|[a-z](Date|Time|At)$|日期|时间`)

// verdict is a column's type, or the reason why it stays a string.
type verdict struct {
	typeName string
	options  record.Options
	note     string
}

func staysText(format string, args ...any) verdict {
	return verdict{typeName: "string", note: fmt.Sprintf(format, args...)}
}

// column completes a reader's column with the type that the evidence proves.
func (v *values) column(i int, name string, settings object, whole bool) column {
	found := v.judge(v.columns[i], name, whole)
	settings.add("type", found.typeName, "")
	if found.options.Format != "" {
		settings.add("format", found.options.Format, "")
	}
	if found.options.DecimalSeparator != "" {
		settings.add("decimalSeparator", found.options.DecimalSeparator, "")
	}
	return column{name: name, settings: settings, note: found.note, decimal: strings.HasPrefix(found.typeName, "decimal")}
}

func (e *evidence) fits(match func(fit) bool) []fit {
	return slices.DeleteFunc(slices.Clone(e.readings), func(f fit) bool { return !match(f) })
}

func (e *evidence) numbers() []fit {
	return e.fits(func(f fit) bool { return f.kind == record.Number })
}

func (v *values) judge(e *evidence, name string, whole bool) verdict {
	numbers, times := e.numbers(), e.fits(func(f fit) bool { return f.kind.IsTemporal() })
	switch {
	case len(e.shapes) > 1 || e.shapes['{']:
		return verdict{typeName: "json"}
	case e.count == 0:
		return staysText("empty in the sample")
	case len(times) > 0 && (len(numbers) == 0 || datedName.MatchString(name) && !e.shapes['0']):
		return judgeTimes(e, times)
	case e.shapes['"']:
		return staysText("")
	case len(numbers) > 0:
		return v.judgeNumbers(e, numbers, whole)
	case len(e.readings) > 0:
		return verdict{typeName: "boolean"}
	case e.misfit != "":
		return staysText("would have a type but for values such as %.40q; if that means null, set nullFormat", e.misfit)
	}
	return staysText("")
}

func judgeTimes(e *evidence, times []fit) verdict {
	best := times[0]
	for _, other := range times[1:] {
		if strings.HasPrefix(best.options.Format, "d") && strings.HasPrefix(other.options.Format, "M") {
			return staysText("no value shows whether the day or the month comes first: set type %q with format %q or %q",
				record.Type{Kind: best.kind}, best.options.Format, other.options.Format)
		}
	}
	switch {
	case e.zoned:
		return verdict{typeName: "instant", note: "ISO 8601 with a zone, which needs no format"}
	case best.options.Format == "":
		return verdict{typeName: "timestamp", note: "ISO 8601, which needs no format"}
	}
	return verdict{typeName: record.Type{Kind: best.kind}.String(), options: best.options}
}

// hasDecimalCommas reports whether some column can be read only with them.
func (v *values) hasDecimalCommas() bool {
	return slices.ContainsFunc(v.columns, func(e *evidence) bool {
		numbers := e.numbers()
		return len(numbers) == 1 && numbers[0].options.DecimalSeparator == "," && e.comma
	})
}

func (v *values) judgeNumbers(e *evidence, numbers []fit, whole bool) verdict {
	f := numbers[0]
	plain, orCommas := f.options.DecimalSeparator == "", len(numbers) > 1 && numbers[len(numbers)-1].options.DecimalSeparator == ","
	switch {
	case e.padded != "":
		return staysText("as a number, %.40q would lose its first character", e.padded)
	case orCommas && (e.comma || e.point && v.hasDecimalCommas()):
		return staysText(`no value shows whether the mark sets off decimals or thousands: set a decimal type, and decimalSeparator "," or "."`)
	case !plain && f.scale == 0:
		return staysText("groups of digits, which may be a code or a list: if they are numbers, set a type and decimalSeparator")
	case f.float && (f.significant > doubleDigits || f.scale == 0):
		return staysText("numbers with exponents, which may be codes or have too many digits for a double")
	case f.float:
		return verdict{typeName: "double", options: f.options}
	case f.scale == 0 && !f.overflows:
		return verdict{typeName: "bigint"}
	case f.scale == 0 || f.digits+f.scale > maxPrecision:
		return staysText("too many digits for a number")
	}
	scale := f.scale
	if f.scalesVary && !whole {
		scale = min(scale+spareDigits, maxPrecision-f.digits)
	}
	precision := usualPrecision
	if f.digits+spareDigits+scale > precision {
		precision = maxPrecision
	}
	return verdict{typeName: record.Type{Kind: record.Decimal, Precision: precision, Scale: scale}.String(), options: f.options}
}
