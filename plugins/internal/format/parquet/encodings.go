package parquet

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"sync"

	"github.com/apache/arrow-go/v18/arrow/memory"
	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/sluice/sluice/plugins/internal/format/parquet/page"
)

// maxEncodedValues bounds a page for which the library may reserve room before it has seen the values.
const maxEncodedValues = 32 << 20

var libraryBuffers = sync.Pool{New: func() any { return memory.NewResizableBuffer(memory.DefaultAllocator) }}

// onePage hands the library a single page.
type onePage struct {
	file.PageReader
	page  file.Page
	given bool
}

func (p *onePage) Next() bool {
	first := !p.given
	p.given = true
	return first
}
func (p *onePage) Page() file.Page { return p.page }
func (p *onePage) Err() error      { return nil }

// openEncoded leaves a page in one of the rarer encodings to the library, which offers its
// decoders only through a column reader. So the values are passed off as a column with no nulls.
func (c *cursor) openEncoded(h page.Header, body []byte) error {
	if h.Values > maxEncodedValues {
		return fmt.Errorf("a page has %d values, over the limit of %d; write the file again with smaller pages", h.Values, maxEncodedValues)
	}
	present, err := c.countPresent()
	if err != nil {
		return err
	}
	if present > 0 && !deltaSizesFit(h.Encoding, body, h.Values) {
		return errShortPage
	}
	physical := c.leaf.physical
	if physical == pq.Types.FixedLenByteArray && h.Encoding == pq.Encodings.DeltaByteArray {
		physical = pq.Types.ByteArray // the same bytes, which the library decodes only under this name
	}
	node, err := schema.NewPrimitiveNode("value", pq.Repetitions.Required, physical, -1, int32(c.leaf.width))
	if err != nil {
		return err
	}
	pages := &onePage{page: file.NewDataPageV1(memory.NewBufferBytes(body), int32(present), h.Encoding,
		pq.Encodings.RLE, pq.Encodings.RLE, int32(len(body)))}
	var next func(dst []byte, count int) ([]byte, error)
	//nolint:staticcheck // deprecated, but nothing else reaches the decoders
	switch r := file.NewColumnReader(schema.NewColumn(node, 0, 0), pages, memory.DefaultAllocator, &libraryBuffers).(type) {
	case *file.Int32ColumnChunkReader:
		next = asPlain(r.ReadBatchInPage, appendNumbers)
	case *file.Int64ColumnChunkReader:
		next = asPlain(r.ReadBatchInPage, appendNumbers)
	case *file.Float32ColumnChunkReader:
		next = asPlain(r.ReadBatchInPage, appendNumbers)
	case *file.Float64ColumnChunkReader:
		next = asPlain(r.ReadBatchInPage, appendNumbers)
	case *file.FixedLenByteArrayColumnChunkReader:
		next = asPlain(r.ReadBatchInPage, bytesAppender[pq.FixedLenByteArray](c.leaf.width))
	case *file.ByteArrayColumnChunkReader:
		next = asPlain(r.ReadBatchInPage, bytesAppender[pq.ByteArray](c.leaf.width))
	default:
		return fmt.Errorf("the encoding %s is not supported for values of type %s", h.Encoding, c.leaf.physical)
	}
	least := 0
	if h.Encoding == pq.Encodings.DeltaByteArray {
		// Values that share prefixes can each be as long as the page, so feel the way forward.
		c.entryBytes, least = len(body), len(body)/64
	}
	var plain []byte
	c.values = func(d *leafData, count int) (err error) {
		if plain, err = next(plain[:0], count); err != nil {
			return err
		}
		c.plain, c.entryBytes = plain, max(least, len(plain)/count)
		return c.plainValues(d, count)
	}
	return nil
}

// deltaSizesFit checks the counts at the head of a delta page, by which the library reserves room.
func deltaSizesFit(encoding pq.Encoding, body []byte, values int) bool {
	if encoding != pq.Encodings.DeltaBinaryPacked && encoding != pq.Encodings.DeltaLengthByteArray && encoding != pq.Encodings.DeltaByteArray {
		return true
	}
	const maxBlock = 1 << 20
	for _, limit := range [...]int{maxBlock, maxBlock, values} { // block size, miniblocks, values
		count, size := binary.Uvarint(body)
		if size <= 0 || count > uint64(limit) {
			return false
		}
		body = body[size:]
	}
	return true
}

// countPresent counts the values in a page that has just been opened.
func (c *cursor) countPresent() (int, error) {
	if c.leaf.maxDef == 0 {
		return c.left, nil
	}
	var buffer [lookAhead]uint8
	defs, present := c.defs, 0
	for left := c.left; left > 0; left -= len(buffer) {
		part := buffer[:min(left, len(buffer))]
		if err := page.Read(&defs, part); err != nil {
			return 0, errShortPage
		}
		present += bytes.Count(part, []byte{c.leaf.maxDef})
	}
	return present, nil
}

func appendNumbers[T int32 | int64 | float32 | float64](dst []byte, values []T) ([]byte, error) {
	return binary.Append(dst, le, values)
}

func bytesAppender[T ~[]byte](width int) func([]byte, []T) ([]byte, error) {
	return func(dst []byte, values []T) ([]byte, error) {
		for _, value := range values {
			if width == 0 {
				dst = le.AppendUint32(dst, uint32(len(value)))
			} else if len(value) != width {
				return nil, errShortPage
			}
			dst = append(dst, value...)
		}
		return dst, nil
	}
}

// asPlain returns a function that appends the library's next values in the plain encoding.
func asPlain[T any](read func(int64, []T, []int16, []int16) (int64, int, error), add func([]byte, []T) ([]byte, error)) func([]byte, int) ([]byte, error) {
	var values []T
	return func(dst []byte, count int) ([]byte, error) {
		values = resized(values, count)
		if _, n, err := read(int64(count), values, nil, nil); err != nil || n != count {
			return nil, fmt.Errorf("a page cannot be decoded: %s", cmp.Or(err, errShortPage).Error())
		}
		return add(dst, values)
	}
}
