package delimited

import "encoding/binary"

const blockSize = 64

// needles are four bytes to look for, each repeated to fill a vector.
type needles [4][32]byte

func newNeedles(a, b, c, d byte) (n needles) {
	for i := range n[0] {
		n[0][i], n[1][i], n[2][i], n[3][i] = a, b, c, d
	}
	return n
}

// masks has a bit for each byte of a block that equals a needle, in the needles' order.
type masks struct{ delimiter, quote, feed, carriage uint64 }

// classify fills out with the masks of as many blocks of text as fit, and returns those. The last
// block may be short.
func (n *needles) classify(text []byte, out []masks) []masks {
	whole := min(len(text)/blockSize, len(out))
	if whole > 0 {
		n.classifyBlocks(text, out[:whole])
	}
	rest := text[whole*blockSize:]
	if whole == len(out) || len(rest) == 0 {
		return out[:whole]
	}
	var padded [blockSize]byte
	copy(padded[:], rest)
	n.classifyBlocks(padded[:], out[whole:whole+1])
	m, used := &out[whole], uint64(1)<<len(rest)-1
	*m = masks{m.delimiter & used, m.quote & used, m.feed & used, m.carriage & used}
	return out[:whole+1]
}

func (n *needles) classifyWords(text []byte, out []masks) {
	for i := range out {
		var m masks
		for at := 0; at < blockSize; at += 8 {
			word := binary.LittleEndian.Uint64(text[i*blockSize+at:])
			m.delimiter |= equalBytes(word, &n[0]) << at
			m.quote |= equalBytes(word, &n[1]) << at
			m.feed |= equalBytes(word, &n[2]) << at
			m.carriage |= equalBytes(word, &n[3]) << at
		}
		out[i] = m
	}
}

// equalBytes has a bit for each of a word's eight bytes that equals the needle.
func equalBytes(word uint64, needle *[32]byte) uint64 {
	const low7, gather = 0x7f7f7f7f7f7f7f7f, 0x0102040810204080
	x := word ^ binary.LittleEndian.Uint64(needle[:])
	return (^((x&low7 + low7) | x | low7) >> 7) * gather >> 56
}

func (n *needles) inBytes(text []byte) bool {
	a, b, c, d := n[0][0], n[1][0], n[2][0], n[3][0]
	for _, x := range text {
		if x == a || x == b || x == c || x == d {
			return true
		}
	}
	return false
}
