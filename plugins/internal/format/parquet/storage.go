package parquet

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strings"

	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/sluice/sluice/engine/record"
)

const (
	secondsPerDay  = 86400
	nanosPerSecond = 1_000_000_000
	julianEpochDay = 2440588 // 1970-01-01, as INT96 counts days

	// slack is the spare capacity after plain values, so that any can be loaded as whole words.
	slack = 16
)

var le = binary.LittleEndian

// storage is how the values of one leaf column lie in a file.
type storage struct {
	physical pq.Type
	width    int   // of a plain value in bytes; 1 for a boolean, and 0 where each has a length before it
	ticks    int64 // of a time or timestamp, in a second
}

func storageOf(physical pq.Type, length int) storage {
	switch physical {
	case pq.Types.FixedLenByteArray:
		return storage{physical: physical, width: length}
	case pq.Types.ByteArray:
		return storage{physical: physical}
	}
	return storage{physical: physical, width: physical.ByteSize()}
}

// plainLength returns the size of the plain value at the start of data.
func (s storage) plainLength(data []byte) int {
	if s.width == 0 {
		return 4 + int(le.Uint32(data))
	}
	return s.width
}

// timeUnits are the forms of INT64 timestamp, by their name in the settings.
var timeUnits = map[string]struct {
	unit  schema.TimeUnitType
	ticks int64
}{
	"millis": {schema.TimeUnitMillis, 1e3},
	"micros": {schema.TimeUnitMicros, 1e6},
	"nanos":  {schema.TimeUnitNanos, 1e9},
}

// chooseStorage picks the form that Hive and Spark read for a type.
func chooseStorage(t record.Type, timestamps string) (storage, schema.LogicalType) {
	var logical schema.LogicalType = schema.NoLogicalType{}
	physical := pq.Types.Int32
	switch t.Kind {
	case record.Bool:
		physical = pq.Types.Boolean
	case record.Int8:
		logical = schema.NewIntLogicalType(8, true)
	case record.Int16:
		logical = schema.NewIntLogicalType(16, true)
	case record.Int32:
	case record.Int64:
		physical = pq.Types.Int64
	case record.Float32:
		physical = pq.Types.Float
	case record.Float64:
		physical = pq.Types.Double
	case record.Date:
		logical = schema.DateLogicalType{}
	case record.Decimal:
		bytes := int(math.Ceil((float64(t.Precision)*math.Log2(10) + 1) / 8))
		return storageOf(pq.Types.FixedLenByteArray, bytes), schema.NewDecimalLogicalType(int32(t.Precision), int32(t.Scale))
	case record.Timestamp, record.Instant:
		if form, ok := timeUnits[timestamps]; ok {
			return storage{pq.Types.Int64, 8, form.ticks}, schema.NewTimestampLogicalType(t.Kind == record.Instant, form.unit)
		}
		physical = pq.Types.Int96
	case record.String:
		physical, logical = pq.Types.ByteArray, schema.StringLogicalType{}
	default:
		physical = pq.Types.ByteArray
	}
	return storageOf(physical, 0), logical
}

// flaw is a value that makes its record dirty.
type flaw struct {
	index   int
	cause   record.Cause
	message string
	value   string
}

func (f flaw) reject(column string) record.Reject {
	return record.Reject{Column: column, Cause: f.cause, Message: f.message, Value: f.value}
}

// findMisfits appends the values that the stored form cannot hold.
func (s storage) findMisfits(flaws []flaw, c *record.Column) []flaw {
	if !c.Type.Kind.IsTemporal() {
		return flaws
	}
	low, high, advice := int64(math.MinInt32), int64(math.MaxInt32), "the date is too far from today for Parquet"
	switch {
	case s.ticks > 0:
		high = math.MaxInt64/s.ticks - 1
		low, advice = -high, `the time is too far from today for this parquetTimestamp; use "int96"`
	case s.physical == pq.Types.Int96:
		low, high = -julianEpochDay*secondsPerDay, math.MaxInt64/1_000_000-1 // Spark counts in microseconds
	}
	printed := func(i int) string { return strings.Trim(string(record.AppendJSON(nil, c, i)), `"`) }
	for i, value := range c.Ints {
		switch {
		case (value < low || value > high) && c.Nulls[i] == record.Present:
			flaws = append(flaws, flaw{i, record.OutOfRange, advice, printed(i)})
		case s.ticks > 0 && c.Nulls[i] == record.Present && c.Nanos[i]%int32(nanosPerSecond/s.ticks) != 0:
			flaws = append(flaws, flaw{i, record.Inexact, `the time has a finer fraction than this parquetTimestamp holds; use "int96"`, printed(i)})
		}
	}
	return flaws
}

// appendPlain appends a column's present values in Parquet's plain encoding, leaving slack.
// Booleans take a byte each until their page is sealed.
func (s storage) appendPlain(dst []byte, c *record.Column) []byte {
	if s.width == 0 {
		return appendTexts(dst, c)
	}
	nulls, at := c.Nulls, len(dst)
	dst = slices.Grow(dst, len(nulls)*s.width+slack)
	out := dst[:cap(dst)]
	// Every value is written, and a null's is then overwritten: that spares a branch.
	step := [4]int{record.Present: s.width}
	switch s.physical {
	case pq.Types.Boolean:
		for i, v := range c.Ints {
			out[at] = byte(v)
			at += step[nulls[i]&3]
		}
	case pq.Types.Float:
		for i, v := range c.Floats {
			le.PutUint32(out[at:], math.Float32bits(float32(v)))
			at += step[nulls[i]&3]
		}
	case pq.Types.Double:
		for i, v := range c.Floats {
			le.PutUint64(out[at:], math.Float64bits(v))
			at += step[nulls[i]&3]
		}
	case pq.Types.Int96:
		for i, v := range c.Ints {
			seconds := uint64(v + julianEpochDay*secondsPerDay)
			value := out[at : at+12]
			le.PutUint64(value, seconds%secondsPerDay*nanosPerSecond+uint64(c.Nanos[i]))
			le.PutUint32(value[8:], uint32(seconds/secondsPerDay))
			at += step[nulls[i]&3]
		}
	case pq.Types.FixedLenByteArray:
		shift, low := -8*s.width&63, s.width-8
		for i, v := range c.Decimals {
			if low > 0 {
				binary.BigEndian.PutUint64(out[at:], uint64(v.Hi)<<shift)
				binary.BigEndian.PutUint64(out[at+low:], v.Lo)
			} else {
				binary.BigEndian.PutUint64(out[at:], v.Lo<<shift)
			}
			at += step[nulls[i]&3]
		}
	default:
		for i, v := range c.Ints {
			if s.ticks > 0 {
				v = v*s.ticks + int64(c.Nanos[i])*s.ticks/nanosPerSecond
			}
			le.PutUint64(out[at:], uint64(v))
			at += step[nulls[i]&3]
		}
	}
	return out[:at]
}

func appendTexts(dst []byte, c *record.Column) []byte {
	const short = 32 // a text up to this long is copied as a whole block, with no call
	data, nulls, at := c.Data, c.Nulls, len(dst)
	out := slices.Grow(dst, slack)
	out = out[:cap(out)]
	for i, span := range c.Spans {
		if nulls[i] != record.Present {
			continue
		}
		start, length := int(span.Start), int(span.End-span.Start)
		if need := 4 + length + short; at+need > len(out) {
			out = slices.Grow(out[:at], need)
			out = out[:cap(out)]
		}
		le.PutUint32(out[at:], uint32(length))
		at += 4
		if length <= short && start+short <= len(data) {
			block := [short]byte(data[start:])
			*(*[short]byte)(out[at:]) = block
		} else {
			copy(out[at:], data[start:start+length])
		}
		at += length
	}
	return out[:at]
}

// recovered turns a panic, as damaged input can cause here and in the library, into an error.
func recovered(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("the file is damaged (%v)", cause)
	}
}
