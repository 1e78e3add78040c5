package record

// The causes for which a conversion rejects a row.
const (
	NotANumber  Cause = "not-a-number"
	NotABoolean Cause = "not-a-boolean"
	NotADate    Cause = "not-a-date"
	NotJSON     Cause = "not-json"
	OutOfRange  Cause = "out-of-range"
	Inexact     Cause = "inexact"
	TooLong     Cause = "too-long"
	WrongShape  Cause = "wrong-shape"
	BadEncoding Cause = "bad-encoding"
)

// fault is why one value does not convert. Each is made once, as many rows may be dirty.
type fault struct {
	cause   Cause
	message string
}

func (f *fault) Error() string { return f.message }

var (
	// errBlank makes the value null, not dirty.
	errBlank = &fault{}

	errNotNumber    = &fault{NotANumber, "not a number; correct the value, or make the column a string"}
	errSeparator    = &fault{NotANumber, `the number has a decimal comma or thousands separators; set decimalSeparator to "," for 1.234,5 or to "." for 1,234.5`}
	errGrouping     = &fault{NotANumber, "the number's points and commas do not fit decimalSeparator"}
	errNotFinite    = &fault{NotANumber, "NaN and Infinity fit only a float, double or string column"}
	errRange        = &fault{OutOfRange, "the number is too large for the column's type; use a wider type"}
	errUnderflow    = &fault{OutOfRange, "the number is so small that the column's type would hold 0; use a wider type"}
	errFraction     = &fault{Inexact, "the number has a fraction, and the column holds integers; use decimal or double, or set round"}
	errScale        = &fault{Inexact, "the number has more decimal places than the column's scale; raise the scale, or set round"}
	errFloatDigits  = &fault{Inexact, "a floating-point column cannot hold all the number's digits; use bigint, decimal or string"}
	errNotBool      = &fault{NotABoolean, "not true, false, 1 or 0"}
	errNotDate      = &fault{NotADate, "not an ISO 8601 or year-first date; set the column's format, such as yyyy-MM-dd HH:mm:ss or epoch_millis"}
	errDayOrder     = &fault{NotADate, "the date starts with the day or the month; set the column's format, such as dd/MM/yyyy or MM/dd/yyyy"}
	errNoMatch      = &fault{NotADate, "the text does not match the date format"}
	errNoSuchDate   = &fault{NotADate, "no such day or time of day exists"}
	errGap          = &fault{NotADate, "the time zone's clocks skipped that time; check the time zone, or write the offset in the value"}
	errEpochRange   = &fault{OutOfRange, "the number is a time outside the years 0 to 9999; check its unit, and set the column's format to epoch_millis or epoch_second"}
	errSubNanos     = &fault{Inexact, "the time has digits beyond nanoseconds"}
	errTimeOfDay    = &fault{Inexact, "the value is not at midnight in the time zone, and the column holds dates; use timestamp, or set round"}
	errTooLong      = &fault{TooLong, "the text is longer than the column's length; raise it, or use string"}
	errNotJSON      = &fault{NotJSON, "not valid JSON; correct the value, or make the column a string"}
	errSurrogate    = &fault{BadEncoding, "the JSON string has half of a surrogate pair"}
	errNotBase64    = &fault{BadEncoding, "binary data in JSON must be a base64 string"}
	errUndecodable  = &fault{BadEncoding, "the bytes are not text in common.column.encoding; set that, or make the column binary"}
	errUnencodable  = &fault{BadEncoding, "the text has a character that common.column.encoding lacks"}
	errNotScalar    = &fault{WrongShape, "an array or object in a column of single values; declare an array, map, struct or string"}
	errNotObject    = &fault{WrongShape, "not a JSON object"}
	errUnknownField = &fault{WrongShape, "the object has a key that the struct lacks; add the field, or use a map or string"}
	errRepeatedKey  = &fault{WrongShape, "the object has the same key twice"}
	errNullKey      = &fault{WrongShape, "a map's key is blank"}
)
