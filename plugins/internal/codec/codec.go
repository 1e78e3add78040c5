// Package codec reads and writes compressed files in the forms that Hadoop uses.
package codec

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/sluice/sluice/engine/job"
)

// Codec is one way to compress a file. Compare codecs by pointer.
type Codec struct {
	Name   string
	Suffix string // with its dot

	aliases []string
	magics  []string // what a file starts with, where that is fixed
	// decompress is nil for None and zip. If its result is an io.Closer, it is closed.
	decompress func(*bufio.Reader) (io.Reader, error)
	// compress appends a piece that stands alone, and is never given empty input.
	compress func(dst, plain []byte) ([]byte, error)
	stream   func() stream
}

// None leaves bytes as they are.
var None = &Codec{Name: "none", aliases: []string{"", "uncompressed"}, stream: framed("", "")}

var (
	deflateCodec = &Codec{
		Name: "deflate", Suffix: ".deflate", aliases: []string{"zlib", "default"},
		decompress: readZlib, compress: compressDeflate, stream: newZlibStream,
	}
	gzipCodec = &Codec{
		Name: "gzip", Suffix: ".gz", aliases: []string{"gz"}, magics: []string{"\x1f\x8b\x08"},
		decompress: readGzip, compress: compressDeflate, stream: newGzipStream,
	}
	bzip2Codec = &Codec{
		Name: "bzip2", Suffix: ".bz2", aliases: []string{"bz2", "bzip"},
		decompress: readBzip2, compress: compressBzip2, stream: newBzip2Stream,
	}
	lz4Codec = &Codec{
		Name: "lz4", Suffix: ".lz4", aliases: []string{"hadoop-lz4"},
		decompress: readHadoop(expandLZ4), compress: compressHadoop(appendLZ4), stream: framed("", emptyHadoop),
	}
	lz4FrameCodec = &Codec{
		Name: "lz4-framed", Suffix: ".lz4", magics: []string{"\x04\x22\x4d\x18", "\x02\x21\x4c\x18"},
		decompress: readLZ4Frames, compress: compressLZ4Frame, stream: framed("", emptyLZ4Frame),
	}
	snappyCodec = &Codec{
		Name: "snappy", Suffix: ".snappy", aliases: []string{"hadoop-snappy"},
		decompress: readHadoop(expandSnappy), compress: compressHadoop(appendSnappy), stream: framed("", emptyHadoop),
	}
	snappyFrameCodec = &Codec{
		Name: "framing-snappy", Suffix: ".sz", aliases: []string{"snappy-framed"}, magics: []string{snappyMagic},
		decompress: readSnappyFrames, compress: compressSnappyFrames, stream: framed(snappyMagic, ""),
	}
	zstdCodec = &Codec{
		Name: "zstd", Suffix: ".zst", aliases: []string{"zst", "zstandard"}, magics: []string{"\x28\xb5\x2f\xfd"},
		decompress: readZstd, compress: compressZstd, stream: framed("", emptyZstd),
	}
	zipCodec = &Codec{Name: "zip", Suffix: ".zip", magics: []string{"PK\x03\x04", "PK\x05\x06", "PK\x07\x08"}}

	codecs = []*Codec{
		None, deflateCodec, gzipCodec, bzip2Codec, lz4Codec, lz4FrameCodec, snappyCodec, snappyFrameCodec, zstdCodec, zipCodec,
	}
)

// unsupported are real codecs that other tools take.
var unsupported = []string{
	"lzo", "lzop", "lzo-deflate", "xz", "lzma", "z", "br", "brotli", "deflate64", "pack200",
	"snappy-raw", "lz4-block", "lz4-raw", "7z", "rar", "tar", "tgz",
}

// Lookup finds a codec by name, in any case, or by the name of Hadoop's class for it.
func Lookup(name string) (*Codec, error) {
	key := strings.ReplaceAll(strings.ToLower(strings.TrimSpace(name)), "_", "-")
	if class, ok := strings.CutSuffix(key, "codec"); ok && class != "" {
		key = class[strings.LastIndexByte(class, '.')+1:]
	}
	if c := byName(key); c != nil {
		return c, nil
	}
	names := make([]string, len(codecs))
	for i, c := range codecs {
		names[i] = c.Name
	}
	if slices.Contains(unsupported, key) {
		return nil, fmt.Errorf("the codec %q is not supported; use one of %s", name, strings.Join(names, ", "))
	}
	if nearest, ok := job.Nearest(key, names); ok {
		return nil, fmt.Errorf("%q is not a codec; did you mean %q?", name, nearest)
	}
	return nil, fmt.Errorf("%q is not a codec; use one of %s", name, strings.Join(names, ", "))
}

func byName(name string) *Codec {
	for _, c := range codecs {
		if c.Name == name || slices.Contains(c.aliases, name) {
			return c
		}
	}
	return nil
}
