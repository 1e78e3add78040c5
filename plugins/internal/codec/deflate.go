package codec

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"hash"
	"hash/adler32"
	"hash/crc32"
	"io"
	"sync"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
)

// lastDeflateBlock is an empty block marked as the last.
const lastDeflateBlock = "\x03\x00"

// On data that is mostly numbers and ids, level 1 packs as well as any and is twice as fast. On
// repetitive text it leaves a fifth more than level 6, which is no slower there than 1 is on numbers.
var quickDeflaters, thoroughDeflaters = deflatersAt(1), deflatersAt(6)

const (
	deflateProbe    = 16 << 10
	repetitiveRatio = 3
)

func deflatersAt(level int) *sync.Pool {
	return &sync.Pool{New: func() any {
		w, _ := flate.NewWriter(nil, level) // only a wrong level fails
		return w
	}}
}

func compressDeflate(dst, plain []byte) ([]byte, error) {
	probe := plain[:min(len(plain), deflateProbe)]
	out, err := deflate(quickDeflaters, dst, probe)
	if err != nil {
		return out, err
	}
	if (len(out)-len(dst))*repetitiveRatio < len(probe) {
		return deflate(thoroughDeflaters, out[:len(dst)], plain)
	}
	return deflate(quickDeflaters, out, plain[len(probe):])
}

// deflate flushes rather than closes, so the piece ends on a byte and the stream stays open.
func deflate(deflaters *sync.Pool, dst, plain []byte) ([]byte, error) {
	if len(plain) == 0 {
		return dst, nil
	}
	w := deflaters.Get().(*flate.Writer)
	defer deflaters.Put(w)
	out := bytes.NewBuffer(dst)
	w.Reset(out)
	_, err := w.Write(plain)
	err = errors.Join(err, w.Flush())
	return out.Bytes(), err
}

// deflateStream is one gzip or zlib member: some readers stop silently after the first.
type deflateStream struct {
	start string
	sum   hash.Hash32
	size  uint32
	end   func(dst []byte, sum, size uint32) []byte
}

func newGzipStream() stream {
	return &deflateStream{
		start: "\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\xff", sum: crc32.NewIEEE(),
		end: func(dst []byte, sum, size uint32) []byte {
			return binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(dst, sum), size)
		},
	}
}

func newZlibStream() stream {
	return &deflateStream{
		start: "\x78\x9c", sum: adler32.New(),
		end: func(dst []byte, sum, _ uint32) []byte { return binary.BigEndian.AppendUint32(dst, sum) },
	}
}

func (s *deflateStream) header() []byte { return []byte(s.start) }

func (s *deflateStream) join(plain, packed []byte) []byte {
	s.sum.Write(plain)
	s.size += uint32(len(plain))
	return packed
}

func (s *deflateStream) trailer() []byte {
	return s.end([]byte(lastDeflateBlock), s.sum.Sum32(), s.size)
}

func readGzip(from *bufio.Reader) (io.Reader, error) {
	member := new(gzip.Reader)
	return readMembers(from, func() (io.Reader, error) {
		err := member.Reset(from)
		member.Multistream(false)
		return member, err
	})
}

func readZlib(from *bufio.Reader) (io.Reader, error) {
	return readMembers(from, func() (io.Reader, error) { return zlib.NewReader(from) })
}

var errTrailing = errors.New("the compressed data is followed by bytes that are not another whole member")

// members reads streams that were joined end to end.
type members struct {
	from    *bufio.Reader
	next    func() (io.Reader, error)
	current io.Reader
}

func readMembers(from *bufio.Reader, next func() (io.Reader, error)) (io.Reader, error) {
	first, err := next()
	return &members{from, next, first}, err
}

func (m *members) Read(p []byte) (int, error) {
	for {
		n, err := m.current.Read(p)
		if !errors.Is(err, io.EOF) {
			return n, err
		}
		if _, err = m.from.Peek(1); err != nil {
			return n, err
		}
		if m.current, err = m.next(); err != nil {
			return n, errTrailing
		}
		if n > 0 {
			return n, nil
		}
	}
}
