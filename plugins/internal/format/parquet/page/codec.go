package page

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// Codec compresses pages. It is the Parquet library's, but for a faster Snappy, Hadoop's LZ4, and
// decoders that never grow past the size that a page declares.
type Codec compress.Compression

// Uncompressed stores pages as they are.
const Uncompressed Codec = 0

// literalSnappy writes valid Snappy without looking for matches.
const literalSnappy Codec = -1

// Idle returns a codec that readers take for c, but that spends no time on data which does not shrink.
func (c Codec) Idle() Codec {
	if compress.Compression(c) == compress.Codecs.Snappy {
		return literalSnappy
	}
	return c
}

const (
	gzipLevel = 4
	zstdLevel = 1
	// Hadoop's LZ4 decoder has a buffer of 256 KiB, which a block must fit both ways.
	hadoopBlock = 128 << 10
)

var zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderConcurrency(0))
})

// compress overwrites dst.
func (c Codec) compress(dst, plain []byte) []byte {
	level := compress.DefaultCompressionLevel
	switch compress.Compression(c) {
	case compress.Compression(literalSnappy):
		const longLiteral = 63 << 2 // the tag before a length of four bytes
		dst = append(binary.AppendUvarint(dst[:0], uint64(len(plain))), longLiteral)
		return append(binary.LittleEndian.AppendUint32(dst, uint32(len(plain)-1)), plain...)
	case compress.Codecs.Snappy:
		dst = slices.Grow(dst[:0], s2.MaxEncodedLen(len(plain)))
		return s2.EncodeSnappy(dst[:cap(dst)], plain)
	case compress.Codecs.Lz4:
		return appendHadoopLZ4(dst[:0], plain)
	case compress.Codecs.Gzip:
		level = gzipLevel
	case compress.Codecs.Zstd:
		level = zstdLevel
	}
	codec, err := compress.GetCodec(compress.Compression(c))
	if err != nil {
		panic(err) // the encoder offers no other codecs
	}
	return codec.EncodeLevel(dst, plain, level)
}

func appendHadoopLZ4(dst, plain []byte) []byte {
	for block := range slices.Chunk(plain, hadoopBlock) {
		dst = slices.Grow(dst, 8+lz4.CompressBlockBound(len(block)))
		frame := dst[len(dst):cap(dst)]
		n := len(Codec(compress.Codecs.Lz4Raw).compress(frame[8:], block))
		binary.BigEndian.PutUint32(frame, uint32(len(block)))
		binary.BigEndian.PutUint32(frame[4:], uint32(n))
		dst = dst[:len(dst)+8+n]
	}
	return dst
}

var errSize = errors.New("it is not of the size that its header gives")

// Decompress fills dst exactly.
func (c Codec) Decompress(dst, stored []byte) error {
	if len(dst) == 0 {
		return nil
	}
	dst = slices.Clip(dst)
	kind := compress.Compression(c)
	switch kind {
	case compress.Codecs.Snappy:
		if n, err := s2.DecodedLen(stored); err != nil || n != len(dst) {
			return errSize
		}
	case compress.Codecs.Zstd:
		decoder, err := zstdDecoder()
		if err != nil {
			return err
		}
		plain, err := decoder.DecodeAll(stored, dst[:0])
		return filled(dst, plain, err)
	case compress.Codecs.Lz4:
		if readHadoopLZ4(dst, stored) {
			return nil
		}
		kind = compress.Codecs.Lz4Raw // early versions of Arrow wrote bare blocks under this name
	}
	codec, err := compress.GetCodec(kind)
	if err != nil {
		return fmt.Errorf("the codec %s is not supported; write the file again with snappy, gzip, zstd or lz4", kind)
	}
	plain, err := compress.Decode(codec, dst, stored)
	return filled(dst, plain, err)
}

func filled(dst, plain []byte, err error) error {
	if err != nil {
		return err
	}
	if len(plain) != len(dst) {
		return errSize
	}
	if &plain[0] != &dst[0] {
		copy(dst, plain)
	}
	return nil
}

// readHadoopLZ4 reads blocks, each a plain size and then sized chunks that add up to it.
func readHadoopLZ4(dst, stored []byte) bool {
	for len(dst) > 0 {
		if len(stored) < 4 || int64(binary.BigEndian.Uint32(stored)) > int64(len(dst)) {
			return false
		}
		block := dst[:binary.BigEndian.Uint32(stored)]
		dst, stored = dst[len(block):], stored[4:]
		for len(block) > 0 {
			if len(stored) < 4 || int64(binary.BigEndian.Uint32(stored)) > int64(len(stored)-4) {
				return false
			}
			end := 4 + binary.BigEndian.Uint32(stored)
			n, err := lz4.UncompressBlock(stored[4:end], block)
			if err != nil {
				return false
			}
			block, stored = block[n:], stored[end:]
		}
	}
	return true
}
