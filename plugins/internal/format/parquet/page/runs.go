package page

import (
	"encoding/binary"
	"errors"
	"slices"
)

// Small is a level or a dictionary index.
type Small interface{ uint8 | uint32 }

// AppendRuns appends values of width bits each, in Parquet's mix of repeats and bit-packed groups of 8.
func AppendRuns[T Small](dst []byte, values []T, width int) []byte {
	// A repeat must save more bits than the headers that it adds.
	worthwhile := max(8, 64/max(width, 1))
	packedFrom := 0
	for at := 0; at+worthwhile <= len(values); {
		value := values[at]
		if values[at+worthwhile-1] != value {
			at += 8
			continue
		}
		end := at + 1
		for end < len(values) && values[end] == value {
			end++
		}
		if end-at < worthwhile {
			at += max(8, (end-at)&^7)
			continue
		}
		dst = appendPacked(dst, values[packedFrom:at], width)
		dst = binary.AppendUvarint(dst, uint64(end-at)<<1)
		dst = binary.LittleEndian.AppendUint32(dst, uint32(value))
		dst = dst[:len(dst)-4+(width+7)/8]
		at, packedFrom = end, end
	}
	return appendPacked(dst, values[packedFrom:], width)
}

func appendPacked[T Small](dst []byte, values []T, width int) []byte {
	if len(values) == 0 {
		return dst
	}
	groups := (len(values) + 7) / 8
	return AppendBits(binary.AppendUvarint(dst, uint64(groups)<<1|1), values, width)
}

// AppendBits packs values, lowest bit first, and pads them with zeros to a multiple of 8.
func AppendBits[T Small](dst []byte, values []T, width int) []byte {
	size := (len(values) + 7) / 8 * width
	dst = slices.Grow(dst, size+8)
	out := dst[len(dst) : len(dst)+size+8]
	clear(out)
	if width == 1 {
		for ; len(values) >= 8; values, out = values[8:], out[1:] {
			v := values[:8]
			out[0] = byte(v[0] | v[1]<<1 | v[2]<<2 | v[3]<<3 | v[4]<<4 | v[5]<<5 | v[6]<<6 | v[7]<<7)
		}
	}
	var word uint64
	used, at := 0, 0
	for _, value := range values {
		word |= uint64(value) << (used & 63)
		if used += width; used >= 32 {
			binary.LittleEndian.PutUint32(out[at:], uint32(word))
			word, used, at = word>>32, used-32, at+4
		}
	}
	binary.LittleEndian.PutUint32(out[at:], uint32(word))
	return dst[:len(dst)+size]
}

// Runs reads what AppendRuns writes. A copy reads on by itself.
type Runs struct {
	rest   []byte
	width  int
	left   int // values in the present run
	repeat uint32
	packed []byte // from the run's start to the end of the data; nil in a repeat
	bit    int
}

// NewRuns reads values of width bits, which is at most 32.
func NewRuns(data []byte, width int) Runs { return Runs{rest: data, width: width} }

// NewBits reads what AppendBits writes at width 1.
func NewBits(data []byte) Runs { return Runs{width: 1, left: 8 * len(data), packed: data} }

var errRunsEnd = errors.New("it holds fewer values than its header gives")

// Read fills dst.
func Read[T Small](r *Runs, dst []T) error {
	for len(dst) > 0 {
		if r.left == 0 {
			if err := r.next(); err != nil {
				return err
			}
			continue
		}
		part := dst[:min(len(dst), r.left)]
		if r.packed != nil {
			unpack(part, r.packed, r.bit, r.width)
			r.bit += len(part) * r.width
		} else {
			Fill(part, T(r.repeat))
		}
		dst, r.left = dst[len(part):], r.left-len(part)
	}
	return nil
}

// Fill sets every element of dst.
func Fill[T Small](dst []T, value T) {
	done := min(len(dst), 16)
	for i := range dst[:done] {
		dst[i] = value
	}
	for done < len(dst) {
		done += copy(dst[done:], dst[:done])
	}
}

func (r *Runs) next() error {
	header, n := binary.Uvarint(r.rest)
	if n <= 0 || header >= 1<<32 {
		return errRunsEnd
	}
	r.rest = r.rest[n:]
	count := int(header >> 1)
	r.packed, r.repeat, r.left = nil, 0, count
	switch {
	case header&1 == 1 && r.width == 0:
		r.left = 8 * count
	case header&1 == 1:
		size := min(count*r.width, len(r.rest)) // some writers leave out the last group's padding
		r.packed, r.bit, r.left, r.rest = r.rest, 0, size*8/r.width, r.rest[size:]
	default:
		size := (r.width + 7) / 8
		if size > len(r.rest) {
			return errRunsEnd
		}
		var value [4]byte
		copy(value[:], r.rest[:size])
		r.repeat, r.rest = binary.LittleEndian.Uint32(value[:]), r.rest[size:]
		if uint64(r.repeat)>>r.width != 0 {
			return errors.New("a repeated value is wider than its bit width")
		}
	}
	return nil
}

func unpack[T Small](dst []T, data []byte, bit, width int) {
	mask := uint64(1)<<width - 1
	perWord := 57 / width
	for len(dst) > 0 {
		var word uint64
		if rest := data[bit>>3:]; len(rest) >= 8 {
			word = binary.LittleEndian.Uint64(rest)
		} else {
			var tail [8]byte
			copy(tail[:], rest)
			word = binary.LittleEndian.Uint64(tail[:])
		}
		word >>= bit & 7
		part := dst[:min(perWord, len(dst))]
		for i := range part {
			part[i] = T(word & mask)
			word >>= width & 63
		}
		dst, bit = dst[len(part):], bit+len(part)*width
	}
}
