package codec

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"encoding/binary"
	"errors"
	"io"
	"math/bits"
	"slices"
	"sync"

	bzip2writer "github.com/dsnet/compress/bzip2"
)

const (
	bzip2Header     = "BZh9"
	bzip2BlockMagic = "\x31\x41\x59\x26\x53\x59"
	bzip2EndMagic   = "\x17\x72\x45\x38\x50\x90"
	// bzip2Signature is how many bytes tell bzip2 from text: its magics are all printable.
	bzip2Signature = 15
	// bzip2Piece fits one 900,000-byte block even if run-length coding makes it a quarter longer.
	bzip2Piece = 700_000
)

func isBzip2(head []byte) bool {
	if len(head) < 10 || string(head[:3]) != "BZh" || head[3] < '1' || head[3] > '9' {
		return false
	}
	// After the block's checksum come a flag and the top bits of a position below 900,000.
	return string(head[4:10]) == bzip2EndMagic ||
		string(head[4:10]) == bzip2BlockMagic && len(head) >= bzip2Signature && head[14]&0x7f <= 900_000>>17
}

func readBzip2(from *bufio.Reader) (io.Reader, error) { return bzip2.NewReader(from), nil }

var bzip2Writers = sync.Pool{New: func() any {
	w, _ := bzip2writer.NewWriter(nil, &bzip2writer.WriterConfig{Level: 9}) // only a wrong level fails
	return w
}}

// compressBzip2 appends bare blocks, each after its length in bits, for bzip2Stream to join.
func compressBzip2(dst, plain []byte) ([]byte, error) {
	w := bzip2Writers.Get().(*bzip2writer.Writer)
	defer bzip2Writers.Put(w)
	var file bytes.Buffer
	pieces := (len(plain) + bzip2Piece - 1) / bzip2Piece
	for piece := range slices.Chunk(plain, (len(plain)+pieces-1)/pieces) {
		file.Reset()
		if err := w.Reset(&file); err != nil {
			return dst, err
		}
		_, err := w.Write(piece)
		if err = errors.Join(err, w.Close()); err != nil {
			return dst, err
		}
		block := file.Bytes()[len(bzip2Header):]
		length, ok := bzip2BlockBits(block)
		if !ok {
			return dst, errors.New("the bzip2 library did not write a single block")
		}
		dst = append(binary.BigEndian.AppendUint32(dst, uint32(length)), block[:(length+7)/8]...)
	}
	return dst, nil
}

// bzip2BlockBits finds the end of a lone block: there stand the end magic, the block's checksum
// again, and up to seven bits of padding.
func bzip2BlockBits(block []byte) (int, bool) {
	trailer := append([]byte(bzip2EndMagic), block[6:10]...)
	tail := block[len(block)-len(trailer)-1:]
	for padding := range 8 {
		found := true
		for i, want := range trailer {
			found = found && byte(binary.BigEndian.Uint16(tail[i:])>>padding) == want
		}
		if found {
			return (len(block)-len(trailer))*8 - padding, true
		}
	}
	return 0, false
}

// bzip2Stream joins blocks bit to bit as one stream, since Hadoop before 3.1 reads only the first of several.
type bzip2Stream struct {
	out     []byte
	pending uint16 // the low count bits are yet to be written
	count   int
	sum     uint32
}

func newBzip2Stream() stream { return new(bzip2Stream) }

func (s *bzip2Stream) header() []byte { return []byte(bzip2Header) }

func (s *bzip2Stream) join(_, packed []byte) []byte {
	s.out = s.out[:0]
	for len(packed) > 0 {
		length := int(binary.BigEndian.Uint32(packed))
		block := packed[4 : 4+(length+7)/8]
		s.sum = bits.RotateLeft32(s.sum, 1) ^ binary.BigEndian.Uint32(block[len(bzip2BlockMagic):])
		s.put(block, length)
		packed = packed[4+len(block):]
	}
	return s.out
}

func (s *bzip2Stream) trailer() []byte {
	s.out = s.out[:0]
	end := binary.BigEndian.AppendUint32([]byte(bzip2EndMagic), s.sum)
	s.put(append(end, 0), len(end)*8+(8-s.count)%8)
	return s.out
}

// put adds the first length bits of data.
func (s *bzip2Stream) put(data []byte, length int) {
	for i := 0; length > 0; i++ {
		n := min(length, 8)
		s.pending = s.pending<<n | uint16(data[i]>>(8-n))
		if s.count += n; s.count >= 8 {
			s.count -= 8
			s.out = append(s.out, byte(s.pending>>s.count))
		}
		length -= n
	}
}
