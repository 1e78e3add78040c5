package codec

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/klauspost/compress/s2"
	"github.com/pierrec/lz4/v4"
)

// Hadoop frames snappy and LZ4 alike. A block is its plain length and then chunks until that is
// reached; a chunk is its compressed length and its data. Lengths are 4 bytes, big-endian.
const (
	emptyHadoop = "\x00\x00\x00\x00"
	// hadoopBlock is what we put in a block. Hadoop's readers need a chunk to fit their 256 KiB
	// buffer both compressed and plain.
	hadoopBlock = 128 << 10
	// maxHadoopChunk is the most that we take in a chunk, compressed or plain.
	maxHadoopChunk = 64 << 20
	// maxExpansion is how many plain bytes one byte of LZ4 can stand for. Snappy's is lower.
	maxExpansion = 255
)

func isHadoopBlock(head []byte) bool {
	if len(head) < 8 || bytes.HasPrefix(head, []byte(emptyHadoop)) {
		return head[0] == 0
	}
	return !isText(head) && chunkFits(int64(binary.BigEndian.Uint32(head[4:])), int64(binary.BigEndian.Uint32(head)))
}

// chunkFits reports whether a chunk of that stored size can be part of a block with left plain bytes to go.
func chunkFits(size, left int64) bool {
	return left <= math.MaxInt32 && size > 0 && size <= maxHadoopChunk && size <= left+left/6+32
}

// expandFunc decompresses a chunk of at most limit plain bytes, in buffer if that is large enough.
type expandFunc func(buffer, chunk []byte, limit int) ([]byte, error)

func expandSnappy(buffer, chunk []byte, limit int) ([]byte, error) {
	size, err := s2.DecodedLen(chunk)
	if err != nil {
		return nil, err
	}
	if size > limit {
		return nil, fmt.Errorf("a chunk claims %d bytes where at most %d fit", size, limit)
	}
	return s2.Decode(buffer[:cap(buffer)], chunk)
}

func expandLZ4(buffer, chunk []byte, limit int) ([]byte, error) {
	buffer = slices.Grow(buffer[:0], limit)[:limit]
	n, err := lz4.UncompressBlock(chunk, buffer)
	return buffer[:n], err
}

type hadoopReader struct {
	from   io.Reader
	expand expandFunc
	left   int64 // plain bytes of the block that are still to be expanded
	chunk  bytes.Buffer
	plain  []byte
	at     int
}

func readHadoop(expand expandFunc) func(*bufio.Reader) (io.Reader, error) {
	return func(from *bufio.Reader) (io.Reader, error) { return &hadoopReader{from: from, expand: expand}, nil }
}

func (r *hadoopReader) Read(p []byte) (int, error) {
	for r.at == len(r.plain) {
		if err := r.nextChunk(); err != nil {
			return 0, err
		}
	}
	n := copy(p, r.plain[r.at:])
	r.at += n
	return n, nil
}

func (r *hadoopReader) nextChunk() (err error) {
	for r.left == 0 {
		if r.left, err = r.length(); err != nil {
			return err
		}
	}
	size, err := r.length()
	if err == nil && !chunkFits(size, r.left) {
		return fmt.Errorf("a chunk of %d bytes cannot belong to a block of %d", size, r.left)
	}
	if err == nil {
		r.chunk.Reset()
		_, err = io.CopyN(&r.chunk, r.from, size) // grows with the data that is there, not with the claim
	}
	if isCutOff(err) {
		return io.ErrUnexpectedEOF
	} else if err != nil {
		return err
	}
	plain, err := r.expand(r.plain, r.chunk.Bytes(), int(min(r.left, size*maxExpansion, maxHadoopChunk)))
	if err != nil {
		return err
	}
	r.plain, r.at = plain, 0
	r.left -= int64(len(plain))
	return nil
}

func (r *hadoopReader) length() (int64, error) {
	var length [4]byte
	_, err := io.ReadFull(r.from, length[:])
	return int64(binary.BigEndian.Uint32(length[:])), err
}

func compressHadoop(appendChunk func(dst, plain []byte) ([]byte, error)) func(dst, plain []byte) ([]byte, error) {
	return func(dst, plain []byte) (_ []byte, err error) {
		for block := range slices.Chunk(plain, hadoopBlock) {
			dst = binary.BigEndian.AppendUint32(dst, uint32(len(block)))
			start := len(dst) + 4
			if dst, err = appendChunk(append(dst, 0, 0, 0, 0), block); err != nil {
				return dst, err
			}
			binary.BigEndian.PutUint32(dst[start-4:], uint32(len(dst)-start))
		}
		return dst, nil
	}
}

func appendSnappy(dst, plain []byte) ([]byte, error) {
	dst = slices.Grow(dst, s2.MaxEncodedLen(len(plain)))
	return dst[:len(dst)+len(s2.EncodeSnappy(dst[len(dst):cap(dst)], plain))], nil
}

func appendLZ4(dst, plain []byte) ([]byte, error) {
	dst = slices.Grow(dst, lz4.CompressBlockBound(len(plain)))
	n, err := lz4.CompressBlock(plain, dst[len(dst):cap(dst)], nil)
	return dst[:len(dst)+n], err
}
