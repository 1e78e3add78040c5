package codec

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"sync"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// These codecs frame their own data, and frames may follow one another.
const (
	snappyMagic   = "\xff\x06\x00\x00sNaPpY"
	emptyZstd     = "\x28\xb5\x2f\xfd\x20\x00\x01\x00\x00"
	emptyLZ4Frame = "\x04\x22\x4d\x18\x60\x40\x82\x00\x00\x00\x00"
	// maxZstdWindow is the zstd tool's own limit. A header may ask for terabytes.
	maxZstdWindow = 128 << 20
	// maxSnappyFrame is fixed by the framing format.
	maxSnappyFrame = 64 << 10
)

func readZstd(from *bufio.Reader) (io.Reader, error) {
	decoder, err := zstd.NewReader(from, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow), zstd.WithDecoderMaxMemory(maxZstdWindow))
	if err != nil {
		return nil, err
	}
	return zstdReader{decoder.IOReadCloser()}, nil
}

type zstdReader struct{ io.ReadCloser }

func (r zstdReader) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	if errors.Is(err, zstd.ErrWindowSizeExceeded) || errors.Is(err, zstd.ErrDecoderSizeExceeded) {
		err = refusal("the zstd data needs a window above 128 MiB; compress it without --long")
	}
	return n, err
}

var zstdEncoder = sync.OnceValues(func() (*zstd.Encoder, error) {
	return zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(1<<20), zstd.WithSingleSegment(false))
})

func compressZstd(dst, plain []byte) ([]byte, error) {
	encoder, err := zstdEncoder()
	if err != nil {
		return dst, err
	}
	return encoder.EncodeAll(plain, dst), nil
}

func readSnappyFrames(from *bufio.Reader) (io.Reader, error) {
	return s2.NewReader(from, s2.ReaderMaxBlockSize(maxSnappyFrame)), nil
}

var snappyWriters = sync.Pool{New: func() any {
	return s2.NewWriter(nil, s2.WriterSnappyCompat(), s2.WriterConcurrency(1))
}}

func compressSnappyFrames(dst, plain []byte) ([]byte, error) {
	w := snappyWriters.Get().(*s2.Writer)
	defer snappyWriters.Put(w)
	out := bytes.NewBuffer(dst)
	w.Reset(out)
	_, err := w.Write(plain)
	if err = errors.Join(err, w.Close()); err != nil {
		return dst, err
	}
	// The stream has its magic once, at the start.
	return append(out.Bytes()[:len(dst)], out.Bytes()[len(dst)+len(snappyMagic):]...), nil
}

func readLZ4Frames(from *bufio.Reader) (io.Reader, error) { return lz4.NewReader(from), nil }

func compressLZ4Frame(dst, plain []byte) ([]byte, error) {
	out := bytes.NewBuffer(dst)
	w := lz4.NewWriter(out)
	if err := w.Apply(lz4.BlockSizeOption(lz4.Block256Kb)); err != nil {
		return dst, err
	}
	_, err := w.Write(plain)
	err = errors.Join(err, w.Close())
	return out.Bytes(), err
}
