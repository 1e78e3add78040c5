package parquet

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"unicode/utf8"

	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/metadata"
)

// boundLength is how much of a long text goes into the statistics.
const boundLength = 64

// bounds are the least and the greatest of some values, as statistics spell them. Of a long text
// they keep enough to show that it is longer than boundLength.
type bounds struct {
	least, greatest []byte
	set, nan        bool
}

func (b *bounds) reset() { b.set, b.nan = false, false }

func (b *bounds) include(s storage, value []byte) {
	value = value[:min(len(value), boundLength+1)]
	if !b.set || s.compare(value, b.least) < 0 {
		b.least = append(b.least[:0], value...)
	}
	if !b.set || s.compare(value, b.greatest) > 0 {
		b.greatest = append(b.greatest[:0], value...)
	}
	b.set = true
}

func (b *bounds) merge(s storage, other *bounds) {
	b.nan = b.nan || other.nan
	if other.set {
		b.include(s, other.least)
		b.include(s, other.greatest)
	}
}

// scan takes in plain values, which have slack. Each is first compared by a word that sorts as it does.
func (b *bounds) scan(s storage, plain []byte) {
	if len(plain) == 0 || s.physical == pq.Types.Int96 { // INT96 has no agreed order
		return
	}
	padded := plain[:len(plain)+slack]
	low, high := int64(math.MaxInt64), int64(math.MinInt64)
	if s.width == 0 || s.physical == pq.Types.FixedLenByteArray {
		skip, flip := 0, uint64(0)
		if s.width == 0 {
			skip, flip = 4, 1<<63
		}
		for at := 0; at < len(plain); {
			start, end := at+skip, at+s.plainLength(padded[at:])
			word := int64(binary.BigEndian.Uint64(padded[start:])&^(math.MaxUint64>>(8*(end-start))) ^ flip)
			if word <= low || word >= high {
				low, high = min(low, word), max(high, word)
				b.include(s, plain[start:end])
			}
			at = end
		}
		return
	}
	// A float sorts as an integer once the magnitude of a negative one is inverted.
	shift, magnitude := 64-8*s.width&127, int64(0)
	if s.isFloat() {
		magnitude = math.MaxInt64
	}
	for at := 0; at < len(plain); at += s.width {
		word := int64(le.Uint64(padded[at:]) << (shift & 63))
		word ^= word >> 63 & magnitude
		low, high = min(low, word), max(high, word)
	}
	for _, word := range [...]int64{low, high} {
		var value [8]byte
		le.PutUint64(value[:], uint64(word^word>>63&magnitude)>>shift)
		b.nan = b.nan || s.isFloat() && math.IsNaN(s.float(value[:]))
		b.include(s, value[:s.width])
	}
}

func (s storage) isFloat() bool { return s.physical == pq.Types.Float || s.physical == pq.Types.Double }

func (s storage) float(value []byte) float64 {
	if s.width == 4 {
		return float64(math.Float32frombits(le.Uint32(value)))
	}
	return math.Float64frombits(le.Uint64(value))
}

func (s storage) plainFloat(value float64) []byte {
	if s.width == 4 {
		return le.AppendUint32(nil, math.Float32bits(float32(value)))
	}
	return le.AppendUint64(nil, math.Float64bits(value))
}

func (s storage) compare(a, b []byte) int {
	switch s.physical {
	case pq.Types.Int32:
		return cmp.Compare(int32(le.Uint32(a)), int32(le.Uint32(b)))
	case pq.Types.Int64:
		return cmp.Compare(int64(le.Uint64(a)), int64(le.Uint64(b)))
	case pq.Types.Float, pq.Types.Double:
		return cmp.Compare(s.float(a), s.float(b))
	case pq.Types.FixedLenByteArray:
		return cmp.Or(cmp.Compare(int8(a[0]), int8(b[0])), bytes.Compare(a, b))
	}
	return bytes.Compare(a, b)
}

// describe puts the statistics into a column chunk's metadata.
func (b *bounds) describe(chunk *metadata.ColumnChunkMetaDataBuilder, s storage, text bool, nulls int64) {
	chunk.SetStats(metadata.EncodedStatistics{HasNullCount: true, NullCount: nulls})
	if !b.set {
		return
	}
	stats := chunk.Contents().MetaData.Statistics
	least, greatest := append([]byte{}, b.least...), append([]byte{}, b.greatest...)
	switch {
	case b.nan:
		// Spark ranks NaN above every number, so bounds that leave it out would hide rows. Old
		// readers take missing bounds for zeros, and get what their own writer would have put.
		stats.Min, stats.Max = s.plainFloat(math.Inf(-1)), s.plainFloat(math.NaN())
		return
	case s.isFloat():
		if s.float(least) == 0 {
			least = s.plainFloat(math.Copysign(0, -1))
		}
		if s.float(greatest) == 0 {
			greatest = s.plainFloat(0)
		}
	case s.width == 0:
		stats.IsMinValueExact, stats.IsMaxValueExact = new(len(least) <= boundLength), new(len(greatest) <= boundLength)
		least = shortened(least, text)
		if len(greatest) > boundLength {
			if greatest = successor(shortened(greatest, text), text); greatest == nil {
				return
			}
		}
	}
	stats.MinValue, stats.MaxValue = least, greatest
	if s.width > 0 && s.physical != pq.Types.FixedLenByteArray {
		stats.Min, stats.Max = least, greatest // the older fields order bytes as signed
	}
}

func shortened(value []byte, text bool) []byte {
	if len(value) <= boundLength {
		return value
	}
	end := boundLength
	for text && !utf8.RuneStart(value[end]) {
		end--
	}
	return value[:end]
}

// successor returns a value above all that start with prefix, or nil if there is none.
func successor(prefix []byte, text bool) []byte {
	for len(prefix) > 0 {
		if !text {
			if prefix[len(prefix)-1]++; prefix[len(prefix)-1] != 0 {
				return prefix
			}
			prefix = prefix[:len(prefix)-1]
			continue
		}
		last, size := utf8.DecodeLastRune(prefix)
		if prefix = prefix[:len(prefix)-size]; utf8.ValidRune(last + 1) {
			return utf8.AppendRune(prefix, last+1)
		}
	}
	return nil
}
