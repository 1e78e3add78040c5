package codec

import (
	"bytes"
	"compress/zlib"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"unicode/utf8"
)

// HeadSize is how much of a file's start Detect wants to see.
const HeadSize = 512

// Detect tells a file's codec by its magic, then its suffix, then what the job declared, which
// may be nil. head is the file's first HeadSize bytes, or all of a shorter file. Plain text is
// None whatever it is called, and a kind of file that holds no text records is refused.
func Detect(head []byte, fileName string, declared *Codec) (*Codec, error) {
	if len(head) == 0 {
		return None, nil
	}
	if err := refuseForeign(head); err != nil {
		return nil, err
	}
	if c := byMagic(head); c != nil {
		return c, nil
	}
	suffix := strings.ToLower(path.Ext(fileName))
	named, why := bySuffix(suffix), "its name ends in "+suffix
	if named == None && declared != nil {
		named, why = declared, "`compress` says "+declared.Name
	}
	switch {
	case isSkippableFrame(head) && (named == lz4Codec || named == lz4FrameCodec):
		return lz4FrameCodec, nil
	case isSkippableFrame(head):
		return zstdCodec, nil
	case (named == lz4Codec || named == lz4FrameCodec) && isHadoopBlock(head):
		return lz4Codec, nil
	case (named == snappyCodec || named == snappyFrameCodec) && isHadoopBlock(head):
		return snappyCodec, nil
	case named == deflateCodec && isZlibHeader(head) && (len(head) <= 2 || !isText(head) || !isUTF8Cut(head) && isCutOff(inflate(head))):
		return deflateCodec, nil
	case named == lz4Codec && lz4FrameCodec.isCutInMagic(head):
		return lz4FrameCodec, nil
	case named.isCutInMagic(head):
		return named, nil
	case isText(head):
		return None, nil
	case slices.Contains(unsupported, strings.ReplaceAll(strings.TrimPrefix(suffix, "."), "_", "-")):
		return nil, fmt.Errorf("%s files are not supported; %s", suffix, unpackAdvice)
	case named == None:
		return None, nil
	}
	return nil, fmt.Errorf("%s, but it starts with neither %s data nor text (% x); check how it was written", why, named.Name, head[:min(len(head), 8)])
}

func bySuffix(suffix string) *Codec {
	for _, c := range codecs {
		if c.Suffix == suffix || "."+c.Name == suffix {
			return c
		}
	}
	return None
}

func byMagic(head []byte) *Codec {
	for _, c := range codecs {
		for _, magic := range c.magics {
			if bytes.HasPrefix(head, []byte(magic)) {
				return c
			}
		}
	}
	if isBzip2(head) {
		return bzip2Codec
	}
	// "x" and a delimiter make a zlib header too, so the rest has to inflate as well.
	if isZlibHeader(head) {
		if err := inflate(head); err == nil || len(head) >= HeadSize && isCutOff(err) && !isText(head) {
			return deflateCodec
		}
	}
	return nil
}

// isCutInMagic reports whether a file ends before it could show that it is c's.
func (c *Codec) isCutInMagic(head []byte) bool {
	if c == bzip2Codec {
		n := min(len(head), 3)
		return len(head) < bzip2Signature && string(head[:n]) == bzip2Header[:n] && !bytes.Contains(head, []byte("\n"))
	}
	return slices.ContainsFunc(c.magics, func(magic string) bool { return strings.HasPrefix(magic, string(head)) })
}

func isZlibHeader(head []byte) bool {
	if len(head) < 2 {
		return head[0] == 0x78
	}
	return head[0]&0x8f == 0x08 && head[1]&0x20 == 0 && (int(head[0])<<8|int(head[1]))%31 == 0
}

func inflate(head []byte) error {
	r, err := zlib.NewReader(bytes.NewReader(head))
	if err == nil {
		_, err = io.Copy(io.Discard, r)
	}
	return err
}

func isCutOff(err error) bool { return errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) }

// isSkippableFrame finds the frame of metadata that may come first in zstd and LZ4 alike.
func isSkippableFrame(head []byte) bool {
	return len(head) >= 4 && head[0]&0xf0 == 0x50 && string(head[1:4]) == "\x2a\x4d\x18"
}

// isText tells text from compressed bytes, which have control characters all through them.
func isText(head []byte) bool {
	if bytes.HasPrefix(head, []byte("\xff\xfe")) || bytes.HasPrefix(head, []byte("\xfe\xff")) {
		return true
	}
	if bytes.IndexByte(head, 0) >= 0 {
		return false
	}
	// Hive's delimiters are 1 to 3, and deeper nesting goes on from there.
	rare := func(c byte) bool { return c >= 0x04 && c <= 0x08 || c >= 0x0e && c <= 0x1a }
	return !slices.ContainsFunc(head, rare) || isUTF8Cut(head)
}

// isUTF8Cut reports whether head is UTF-8 but for a last character that may be cut.
func isUTF8Cut(head []byte) bool {
	for len(head) > 0 && utf8.FullRune(head) {
		r, size := utf8.DecodeRune(head)
		if r == utf8.RuneError && size == 1 {
			return false
		}
		head = head[size:]
	}
	return true
}

const (
	unpackAdvice = "unpack it, or compress the data with gzip, bzip2, snappy, lz4 or zstd"
	hiveAdvice   = "convert it in Hive or Spark: CREATE TABLE copy STORED AS PARQUET AS SELECT * FROM original"
	sheetAdvice  = "save the sheet as CSV"
)

var foreignFiles = []struct {
	offset              int
	magic, kind, advice string
}{
	{0, "PAR1", "a Parquet file", `set "fileType": "parquet"`},
	{0, "ORC", "an ORC file, which is not supported", hiveAdvice},
	{0, "SEQ", "a SequenceFile or RCFile, which is not supported", hiveAdvice},
	{0, "RCF\x01", "an RCFile, which is not supported", hiveAdvice},
	{0, "Obj\x01", "an Avro file, which is not supported", hiveAdvice},
	{0, "\xd0\xcf\x11\xe0", "an Excel workbook or other Office file", sheetAdvice},
	{0, "\x89LZO\x00", "compressed with lzo, which is not supported", unpackAdvice},
	{0, "\xfd7zXZ\x00", "compressed with xz, which is not supported", unpackAdvice},
	{0, "\x1f\x9d", "compressed with Unix compress, which is not supported", unpackAdvice},
	{0, "\x82SNAPPY\x00", "in snappy-java's own framing, which is not supported", unpackAdvice},
	{0, "7z\xbc\xaf", "a 7z archive", unpackAdvice},
	{0, "Rar!\x1a", "a RAR archive", unpackAdvice},
	{257, "ustar", "a tar archive", unpackAdvice},
}

func refuseForeign(head []byte) error {
	for _, f := range foreignFiles {
		if len(head) > f.offset && bytes.HasPrefix(head[f.offset:], []byte(f.magic)) && !isText(head) {
			return fmt.Errorf("it is %s; %s", f.kind, f.advice)
		}
	}
	return nil
}
