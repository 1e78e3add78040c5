package delimited

import (
	"math/bits"
	"slices"

	"github.com/sluice/sluice/plugins/internal/format/lines"
)

// stripe is how many blocks are classified at once; their masks stay in the nearest cache.
const stripe = 64

// inBlocks reports whether the syntax is simple enough to be scanned 64 bytes at a time.
func (s *syntax) inBlocks() bool {
	return len(s.delimiter) == 1 && len(s.ending) <= 1 && s.escape == 0 && s.comment == 0 && !s.trim
}

// quoting carries the state of quotes from block to block. Each field is all ones or one bit.
type quoting struct {
	inside  uint64 // all ones inside quotes
	mayOpen uint64 // the last byte ended a field or closed a quote
	closed  uint64 // the last byte closed a quote
}

// step returns the bytes of a block that are inside quotes, and those that follow a closing one.
// A quote opens only where a field starts or right after a closing quote; any other is data.
func (q *quoting) step(quotes, separators uint64) (inside, afterClose uint64) {
	for {
		inside = quotes
		inside ^= inside << 1
		inside ^= inside << 2
		inside ^= inside << 4
		inside ^= inside << 8
		inside ^= inside << 16
		inside ^= inside<<32 ^ q.inside
		closes := quotes &^ inside
		stray := quotes & inside &^ ((separators|closes)<<1 | q.mayOpen)
		if stray == 0 {
			afterClose = closes<<1 | q.closed
			*q = quoting{uint64(int64(inside) >> 63), (separators | closes) >> 63, closes >> 63}
			return inside, afterClose
		}
		quotes &^= stray & -stray
	}
}

// carriages returns the carriage returns of a block that end a line, or start its ending.
func (s *syntax) carriages(m *masks, text []byte, base int) uint64 {
	switch {
	case m.carriage == 0 || len(s.ending) == 0:
		return m.carriage
	case s.ending != lines.LF:
		return 0
	case base+blockSize < len(text) && text[base+blockSize] == '\n':
		return m.carriage & (m.feed>>1 | 1<<63)
	}
	return m.carriage & (m.feed >> 1)
}

// scanBlocks is Scan for a syntax that is inBlocks.
func (s *syntax) scanBlocks(text []byte, inside bool) (end int, stillInside bool) {
	q := quoting{mayOpen: 1}
	if inside {
		q.inside = ^uint64(0)
	}
	var buffer [stripe]masks
	for base := 0; base < len(text); {
		blocks := s.needles.classify(text[base:], buffer[:])
		for i := range blocks {
			m := &blocks[i]
			breaks := m.feed | s.carriages(m, text, base)
			quoted, _ := q.step(m.quote, m.delimiter|breaks)
			if breaks &^= quoted; breaks != 0 {
				end = base + bits.Len64(breaks)
			}
			base += blockSize
		}
	}
	return end, q.inside != 0
}

// splitBlocks is split for a syntax that is inBlocks. It leaves a last line with no ending open.
func (s *syntax) splitBlocks(text []byte, t *table) {
	q := quoting{mayOpen: 1}
	var buffer [stripe]masks
	var afterCarriage uint64
	for base := 0; base < len(text); {
		blocks := s.needles.classify(text[base:], buffer[:])
		count := len(t.ends)
		ends := slices.Grow(t.ends, len(blocks)*blockSize)[:count+len(blocks)*blockSize]
		for i := range blocks {
			m := &blocks[i]
			carriages := s.carriages(m, text, base)
			breaks := carriages | m.feed&^(carriages<<1|afterCarriage)
			afterCarriage = carriages >> 63
			separators := m.delimiter | breaks
			if t.quoted {
				inside, afterClose := q.step(m.quote, separators|m.feed)
				separators, breaks = separators&^inside, breaks&^inside
				for odd := afterClose &^ separators; odd != 0; odd &= odd - 1 {
					t.noteOdd(count+bits.OnesCount64(separators&(odd^(odd-1))), base+bits.TrailingZeros64(odd), text, s.quote)
				}
			}
			for ; breaks != 0; breaks &= breaks - 1 {
				t.rows = append(t.rows, uint32(count+bits.OnesCount64(separators&(breaks^(breaks-1)))))
			}
			for ; separators != 0; separators &= separators - 1 {
				ends[count] = uint32(base + bits.TrailingZeros64(separators))
				count++
			}
			base += blockSize
		}
		t.ends = ends[:count]
	}
	t.open = q.inside != 0
}

// noteOdd records that a closing quote did not end its field: it was doubled, or text follows it.
func (t *table) noteOdd(field, at int, text []byte, quote byte) {
	switch {
	case at >= len(text):
	case text[at] == quote:
		t.coded = append(t.coded, uint32(field))
	default:
		t.faults = append(t.faults, uint32(field))
	}
}
