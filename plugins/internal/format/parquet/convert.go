package parquet

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"slices"
	"time"

	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/segmentio/asm/utf8"

	"github.com/sluice/sluice/engine/record"
)

const (
	maxDigits     = 38   // of a record.Decimal
	maxWideDigits = 1000 // of a decimal that is read as a record.Number
)

// powersOfTen holds, for each precision, the least magnitude that is too large for it.
var powersOfTen = func() (powers [maxDigits + 1]record.Int128) {
	var buffer [16]byte
	for i := range powers {
		new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(i)), nil).FillBytes(buffer[:])
		powers[i], _ = bigEndian(buffer[:])
	}
	return powers
}()

// convert makes a column of the leaf's present values alone, and notes their flaws in order.
func (d *leafData) convert(b *record.Batch, leaf *inputLeaf, calendar *calendar) {
	d.column = b.NewColumn(settled(leaf.typ), d.present)
	d.plain = slices.Grow(d.plain, slack)
	c := d.column
	switch kind := leaf.typ.Kind; {
	case kind == record.Unknown:
	case kind == record.Decimal:
		d.toDecimals(leaf)
	case leaf.meaning == halfFloat:
		for i := range c.Floats {
			c.Floats[i] = fromHalf(le.Uint16(d.plain[2*i:]))
		}
	case kind == record.Float32 || kind == record.Float64:
		for i := range c.Floats {
			c.Floats[i] = leaf.float(d.plain[i*leaf.width:])
		}
	case kind == record.Number || kind == record.String && leaf.meaning != ordinary:
		d.toPrinted(leaf)
	case kind.InSpans():
		d.toSpans(leaf)
	case leaf.physical == pq.Types.Int96:
		d.fromINT96()
	default:
		d.toIntegers(leaf)
	}
	if leaf.typ.Kind.IsTemporal() {
		d.flaws = calendar.rebase(c, leaf)
	}
}

// bytesAt returns a value without any length before it.
func (d *leafData) bytesAt(leaf *inputLeaf, i int) []byte {
	if leaf.width > 0 {
		return d.plain[i*leaf.width : (i+1)*leaf.width]
	}
	if d.dictionary != nil {
		return d.dictionary.plain[d.spans[i].Start:d.spans[i].End]
	}
	return d.plain[d.spans[i].Start:d.spans[i].End]
}

func (d *leafData) integerAt(leaf *inputLeaf, i int) int64 {
	if leaf.width == 4 {
		return int64(int32(le.Uint32(d.plain[4*i:])))
	}
	return int64(le.Uint64(d.plain[8*i:]))
}

func (d *leafData) toIntegers(leaf *inputLeaf) {
	ints, plain := d.column.Ints, d.plain
	switch {
	case leaf.width == 1:
		for i, value := range plain {
			ints[i] = int64(value)
		}
	case leaf.width == 8:
		for i := range ints {
			ints[i] = int64(le.Uint64(plain[8*i:]))
		}
	case leaf.meaning == unsigned:
		for i := range ints {
			ints[i] = int64(le.Uint32(plain[4*i:]))
		}
	default:
		for i := range ints {
			ints[i] = int64(int32(le.Uint32(plain[4*i:])))
		}
	}
	if kind := leaf.typ.Kind; kind == record.Int8 || kind == record.Int16 {
		for i, value := range ints {
			if value != int64(int16(value)) || kind == record.Int8 && value != int64(int8(value)) {
				d.flaws = append(d.flaws, flaw{i, record.OutOfRange, beyondType, fmt.Sprint(value)})
			}
		}
	}
	switch leaf.ticks { // a constant divisor is several times faster
	case 1e3:
		splitSeconds(d.column, func(v int64) (int64, int64) { return v / 1e3, v % 1e3 * 1e6 })
	case 1e6:
		splitSeconds(d.column, func(v int64) (int64, int64) { return v / 1e6, v % 1e6 * 1e3 })
	case 1e9:
		splitSeconds(d.column, func(v int64) (int64, int64) { return v / 1e9, v % 1e9 })
	}
}

const beyondType = "the value does not fit the type that its file declares"

func splitSeconds(c *record.Column, split func(int64) (seconds, nanos int64)) {
	for i, value := range c.Ints {
		seconds, nanos := split(value)
		c.Ints[i], c.Nanos[i] = seconds+nanos>>63, int32(nanos+nanos>>63&nanosPerSecond)
	}
}

func (d *leafData) fromINT96() {
	c := d.column
	for i := range c.Ints {
		value := d.plain[12*i : 12*i+12]
		nanos, days := int64(le.Uint64(value)), int64(int32(le.Uint32(value[8:])))-julianEpochDay
		seconds := days * secondsPerDay
		if days < -julianEpochDay {
			// Spark lets its count of microseconds overflow for far years, and undoes that on reading.
			micros := seconds*1e6 + nanos/1e3
			seconds, nanos = micros/1e6, micros%1e6*1e3
		}
		seconds, nanos = seconds+nanos/nanosPerSecond, nanos%nanosPerSecond
		c.Ints[i], c.Nanos[i] = seconds+nanos>>63, int32(nanos+nanos>>63&nanosPerSecond)
	}
}

func (d *leafData) toDecimals(leaf *inputLeaf) {
	limit := powersOfTen[leaf.typ.Precision]
	counted := leaf.physical == pq.Types.Int32 || leaf.physical == pq.Types.Int64
	for i := range d.column.Decimals {
		value, fits := record.Int128{}, true
		switch {
		case leaf.meaning == unsigned:
			value.Lo = uint64(d.integerAt(leaf, i))
		case counted:
			n := d.integerAt(leaf, i)
			value = record.Int128{Lo: uint64(n), Hi: n >> 63}
		case leaf.width > 0 && leaf.width <= 8:
			n := int64(binary.BigEndian.Uint64(d.plain[i*leaf.width:][:8])) >> (-8 * leaf.width & 63)
			value = record.Int128{Lo: uint64(n), Hi: n >> 63}
		default:
			value, fits = bigEndian(d.bytesAt(leaf, i))
		}
		d.column.Decimals[i] = value
		lo, hi := value.Lo, uint64(value.Hi)
		if value.Hi < 0 {
			if lo, hi = -lo, ^hi; lo == 0 {
				hi++
			}
		}
		if !fits || hi > uint64(limit.Hi) || hi == uint64(limit.Hi) && lo >= limit.Lo {
			d.flaws = append(d.flaws, flaw{i, record.OutOfRange, beyondType, string(d.appendDecimal(nil, leaf, i))})
		}
	}
}

// bigEndian reads a two's-complement integer of any length.
func bigEndian(value []byte) (n record.Int128, fits bool) {
	var sign byte
	var whole [16]byte
	if len(value) > 0 && value[0] >= 0x80 {
		sign = 0xff
		le.PutUint64(whole[:], math.MaxUint64)
		le.PutUint64(whole[8:], math.MaxUint64)
	}
	for len(value) > 16 && value[0] == sign {
		value = value[1:]
	}
	if len(value) > 16 {
		return n, false
	}
	copy(whole[16-len(value):], value)
	return record.Int128{Hi: int64(binary.BigEndian.Uint64(whole[:])), Lo: binary.BigEndian.Uint64(whole[8:])}, whole[0]>>7 == sign>>7
}

// appendDecimal prints a decimal of any size up to maxWideDigits, and nothing for one far beyond that.
func (d *leafData) appendDecimal(dst []byte, leaf *inputLeaf, i int) []byte {
	n := new(big.Int)
	switch value := d.bytesAt(leaf, i); {
	case leaf.physical == pq.Types.Int32 || leaf.physical == pq.Types.Int64:
		n.SetInt64(d.integerAt(leaf, i))
	case len(value) > maxWideDigits:
		return dst
	case len(value) > 0:
		n.Sub(n.SetBytes(value), new(big.Int).Lsh(big.NewInt(int64(value[0]>>7)), uint(8*len(value))))
	}
	unit := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(leaf.scale)), nil)
	return append(dst, new(big.Rat).SetFrac(n, unit).FloatString(leaf.scale)...)
}

// toPrinted makes text of values that have no kind of their own.
func (d *leafData) toPrinted(leaf *inputLeaf) {
	c := d.column
	for i := range c.Spans {
		start := len(c.Data)
		switch leaf.meaning {
		case uuid:
			v := d.bytesAt(leaf, i)
			c.Data = fmt.Appendf(c.Data, "%x-%x-%x-%x-%x", v[:4], v[4:6], v[6:8], v[8:10], v[10:])
		case timeOfDay:
			if ticks := d.integerAt(leaf, i); ticks == secondsPerDay*leaf.ticks {
				c.Data = append(c.Data, "24:00:00"...)
			} else if ticks >= 0 && ticks < secondsPerDay*leaf.ticks {
				c.Data = time.Unix(0, ticks*(nanosPerSecond/leaf.ticks)).UTC().AppendFormat(c.Data, "15:04:05.999999999")
			}
		default:
			c.Data = d.appendDecimal(c.Data, leaf, i)
		}
		if c.EndText(i, start); len(c.Data) == start {
			d.flaws = append(d.flaws, flaw{i, record.OutOfRange, beyondType, fmt.Sprintf("%.64x", d.bytesAt(leaf, i))})
		}
	}
}

func (d *leafData) toSpans(leaf *inputLeaf) {
	c := d.column
	copy(c.Spans, d.spans)
	valid := leaf.typ.Kind != record.String
	switch {
	case d.dictionary != nil:
		c.Borrow(d.dictionary.plain)
		valid = valid || d.dictionary.text
	case leaf.width > 0:
		c.Borrow(d.plain)
		for i := range c.Spans {
			c.Spans[i] = record.Span{Start: uint32(i * leaf.width), End: uint32((i + 1) * leaf.width)}
		}
	default:
		c.Borrow(d.plain)
		if !valid {
			// With the lengths blanked, all the values can be checked as one text.
			for _, span := range d.spans {
				le.PutUint32(d.plain[span.Start-4:], 0)
			}
			valid = utf8.Valid(d.plain)
		}
	}
	for i := 0; !valid && i < d.present; i++ {
		if !utf8.Valid(c.Text(i)) {
			d.flaws = append(d.flaws, flaw{i, record.BadEncoding,
				"the string is not valid UTF-8, which Parquet requires; the value here is in hexadecimal", fmt.Sprintf("%x", c.Text(i))})
		}
	}
}

// fromHalf reads an IEEE 754 half-precision number.
func fromHalf(bits uint16) float64 {
	exponent, fraction := int(bits>>10&31), float64(bits&1023)
	value := math.Ldexp(1024+fraction, exponent-25)
	switch {
	case exponent == 0:
		value = math.Ldexp(fraction, -24)
	case exponent == 31 && fraction == 0:
		value = math.Inf(1)
	case exponent == 31:
		return math.NaN()
	}
	return math.Copysign(value, float64(int16(bits)))
}
