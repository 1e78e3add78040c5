package parquet

import (
	"bytes"
	"hash/maphash"
	"math"
	"math/bits"
	"runtime"
	"slices"
)

// dictionary numbers distinct plain values in the order in which it meets them.
type dictionary struct {
	plain []byte
	ends  []uint32 // of each value in plain, after a leading 0
	keys  []dictionaryKey
	slots []uint32 // open addressing: a value's number plus 1
}

// dictionaryKey is a value of up to 16 bytes itself, or else its first word and its hash.
type dictionaryKey struct{ head, tail uint64 }

var hashSeed = maphash.MakeSeed()

// keyMasks keeps the first n bytes of a key.
var keyMasks = func() (masks [17]dictionaryKey) {
	for n := range masks {
		masks[n] = dictionaryKey{1<<(8*min(n, 8)) - 1, 1<<(8*max(n-8, 0)) - 1}
	}
	return masks
}()

func (k dictionaryKey) hash() uint64 {
	hi, lo := bits.Mul64(k.head^0xa0761d6478bd642f, k.tail^0xe7037ed1a0b428db)
	return (hi ^ lo) * 0x9e3779b97f4a7c15 >> 32
}

func (d *dictionary) reset() {
	d.plain, d.ends, d.keys = d.plain[:0], append(d.ends[:0], 0), d.keys[:0]
	if d.slots == nil {
		d.slots = make([]uint32, 64)
	}
	clear(d.slots)
}

func (d *dictionary) len() int { return len(d.keys) }

func (d *dictionary) value(id uint32) []byte { return d.plain[d.ends[id]:d.ends[id+1]] }

// warm reads the tables in order, if that is cheaper than missing the cache for each of so many
// values. Between two batches of a wide file, the other columns have pushed them out.
func (d *dictionary) warm(values int) {
	const slotsInLine, keysInLine, linesForAMiss = 16, 4, 16
	if len(d.slots)/slotsInLine+len(d.keys)/keysInLine > values*linesForAMiss {
		return
	}
	var sum uint64
	for i := 0; i < len(d.slots); i += slotsInLine {
		sum += uint64(d.slots[i])
	}
	for i := 0; i < len(d.keys); i += keysInLine {
		sum += d.keys[i].head
	}
	runtime.KeepAlive(sum)
}

// add appends to ids the number of each value in plain, which has slack.
func (d *dictionary) add(ids []uint32, plain []byte, s storage) []uint32 {
	padded := plain[:len(plain)+slack]
	for at := 0; at < len(plain); {
		ids, at = d.addKnown(ids, padded, at, s.width)
		if at < len(plain) {
			value := plain[at : at+s.plainLength(padded[at:])]
			ids, at = append(ids, d.number(value)), at+len(value)
		}
	}
	d.plain = slices.Grow(d.plain, slack)
	return ids
}

// addKnown goes on from at for as long as the values are short and not new, and ids has room. It
// makes no call, so all its state stays in registers.
func (d *dictionary) addKnown(ids []uint32, padded []byte, at, width int) ([]uint32, int) {
	slots, keys, room, count := d.slots, d.keys, ids[:cap(ids)], len(ids)
	for ; at < len(padded)-slack && count < len(room); count++ {
		words, length := (*[16]byte)(padded[at:at+16]), width
		if width == 0 {
			length = 4 + int(le.Uint32(words[:]))
		}
		if uint(length) > 16 {
			break
		}
		key := shortKey(words, length)
		slot := key.hash()
		id := slots[slot&uint64(len(slots)-1)]
		for id != 0 && keys[id-1] != key {
			slot++
			id = slots[slot&uint64(len(slots)-1)]
		}
		if id == 0 {
			break
		}
		room[count], at = id-1, at+length
	}
	return room[:count], at
}

func shortKey(words *[16]byte, length int) dictionaryKey {
	mask := &keyMasks[length]
	return dictionaryKey{le.Uint64(words[:8]) & mask.head, le.Uint64(words[8:]) & mask.tail}
}

// number returns the number of a value, which has slack, and gives it one if it is new.
func (d *dictionary) number(value []byte) uint32 {
	key := shortKey((*[16]byte)(value[:16]), min(len(value), 16))
	if len(value) > 16 {
		key.tail = maphash.Bytes(hashSeed, value)
	}
	mask := uint64(len(d.slots) - 1)
	for slot := key.hash() & mask; ; slot = (slot + 1) & mask {
		id := d.slots[slot]
		if id == 0 {
			return d.insert(slot, key, value)
		}
		if d.keys[id-1] == key && (len(value) <= 16 || bytes.Equal(d.value(id-1), value)) {
			return id - 1
		}
	}
}

func (d *dictionary) insert(slot uint64, key dictionaryKey, value []byte) uint32 {
	d.keys = append(d.keys, key)
	d.plain = append(d.plain, value...)
	d.ends = append(d.ends, uint32(len(d.plain)))
	d.slots[slot] = uint32(len(d.keys))
	if 4*len(d.keys) > len(d.slots) {
		d.slots = make([]uint32, 2*len(d.slots))
		mask := uint64(len(d.slots) - 1)
		for i, key := range d.keys {
			slot := key.hash() & mask
			for d.slots[slot] != 0 {
				slot = (slot + 1) & mask
			}
			d.slots[slot] = uint32(i + 1)
		}
	}
	return uint32(len(d.keys) - 1)
}

// expand appends the plain values that ids stand for.
func (d *dictionary) expand(dst []byte, ids []uint32) []byte {
	for _, id := range ids {
		dst = append(dst, d.value(id)...)
	}
	return dst
}

// memory is about how many bytes the dictionary's present values take.
func (d *dictionary) memory() int { return len(d.plain) + 48*len(d.keys) }

const (
	dictionaryEntries = 1 << 15
	dictionaryBytes   = 1 << 20
	// dictionarySample is how many values it takes to tell whether a dictionary pays.
	dictionarySample = 2048
)

// outgrown reports whether the dictionary, having taken in so many values, holds more of them
// than random picks from the largest useful one would give. That tells early how it will end.
func (d *dictionary) outgrown(values int) bool {
	if len(d.plain) > dictionaryBytes {
		return true
	}
	expected := -dictionaryEntries * math.Expm1(-float64(values)/dictionaryEntries)
	return values >= dictionarySample && float64(d.len()) > expected
}
