// Package page holds what Parquet pages are made of: headers, codecs and run-length coding.
package page

import (
	"bytes"
	"context"
	"errors"
	"hash/crc32"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/thrift/lib/go/thrift"
)

// Header is a page's header. The Parquet library's own is internal and drops the checksum.
type Header struct {
	Type              file.PageType
	PlainSize, Stored int
	CRC               uint32
	HasCRC            bool
	Values            int // nulls included
	Encoding          parquet.Encoding

	// Version 1 data pages only.
	DefEncoding, RepEncoding parquet.Encoding
	// Version 2 data pages only.
	DefBytes, RepBytes int
	Uncompressed       bool
}

// Field numbers of PageHeader in parquet.thrift.
const (
	fieldType       = 1
	fieldPlainSize  = 2
	fieldStored     = 3
	fieldCRC        = 4
	fieldData       = 5
	fieldDictionary = 7
	fieldDataV2     = 8
)

// numbers holds the integer and boolean fields of a Thrift struct, by field number.
type numbers struct {
	value [9]int32
	set   [9]bool
}

// Protocol reads Thrift from data. The buffer holds what is left unread.
func Protocol(data []byte) (thrift.TProtocol, *bytes.Buffer) {
	rest := bytes.NewBuffer(data)
	return thrift.NewTCompactProtocolConf(&thrift.TMemoryBuffer{Buffer: rest}, nil), rest
}

// ParseHeader reads the header at the start of data and returns its length.
func ParseHeader(data []byte) (Header, int, error) {
	in, rest := Protocol(data)
	var outer, inner numbers
	if err := outer.read(in, &inner); err != nil {
		return Header{}, 0, err
	}
	h := Header{
		Type:      file.PageType(outer.value[fieldType]),
		PlainSize: int(outer.value[fieldPlainSize]),
		Stored:    int(outer.value[fieldStored]),
		CRC:       uint32(outer.value[fieldCRC]),
		HasCRC:    outer.set[fieldCRC],
		Values:    int(inner.value[1]),
		Encoding:  parquet.Encoding(inner.value[2]),
	}
	switch h.Type {
	case file.PageTypeDataPage:
		h.DefEncoding, h.RepEncoding = parquet.Encoding(inner.value[3]), parquet.Encoding(inner.value[4])
	case file.PageTypeDataPageV2:
		h.Encoding = parquet.Encoding(inner.value[4])
		h.DefBytes, h.RepBytes = int(inner.value[5]), int(inner.value[6])
		h.Uncompressed = inner.set[7] && inner.value[7] == 0
	}
	if !outer.set[fieldType] || !outer.set[fieldPlainSize] || !outer.set[fieldStored] ||
		min(h.PlainSize, h.Stored, h.Values, h.DefBytes, h.RepBytes) < 0 ||
		int64(h.DefBytes)+int64(h.RepBytes) > int64(min(h.PlainSize, h.Stored)) {
		return Header{}, 0, errors.New("its sizes are impossible")
	}
	return h, len(data) - rest.Len(), nil
}

// read takes in one struct. The part of a header that is particular to its type goes to inner.
func (n *numbers) read(in thrift.TProtocol, inner *numbers) error {
	ctx := context.Background()
	if _, err := in.ReadStructBegin(ctx); err != nil {
		return err
	}
	for {
		_, kind, id, err := in.ReadFieldBegin(ctx)
		known := id > 0 && int(id) < len(n.value)
		switch {
		case err != nil:
		case kind == thrift.STOP:
			return in.ReadStructEnd(ctx)
		case known && kind == thrift.I32:
			n.set[id] = true
			n.value[id], err = in.ReadI32(ctx)
		case known && kind == thrift.BOOL:
			var yes bool
			n.set[id] = true
			if yes, err = in.ReadBool(ctx); yes {
				n.value[id] = 1
			}
		case inner != nil && kind == thrift.STRUCT && (id == fieldData || id == fieldDictionary || id == fieldDataV2):
			err = inner.read(in, nil)
		default:
			err = thrift.SkipDefaultDepth(ctx, in, kind)
		}
		if err != nil {
			return err
		}
	}
}

// Sealer turns page bodies into finished pages. It reuses its memory.
type Sealer struct {
	header *thrift.TMemoryBuffer
	out    thrift.TProtocol
	stored []byte
}

// Seal compresses body and appends it to dst as a dictionary page or a version 1 data page, with
// a checksum. It also returns the size that the page would have uncompressed.
func (s *Sealer) Seal(dst []byte, codec Codec, kind file.PageType, encoding parquet.Encoding, values int, body []byte) ([]byte, int) {
	if s.out == nil {
		s.header = thrift.NewTMemoryBuffer()
		s.out = thrift.NewTCompactProtocolConf(s.header, nil)
	}
	s.stored = codec.compress(s.stored, body)
	s.header.Reset()
	s.begin(int32(kind), int32(len(body)), int32(len(s.stored)), int32(crc32.ChecksumIEEE(s.stored)))
	if kind == file.PageTypeDictionaryPage {
		s.field(thrift.STRUCT, fieldDictionary)
		s.begin(int32(values), int32(encoding))
	} else {
		s.field(thrift.STRUCT, fieldData)
		s.begin(int32(values), int32(encoding), int32(parquet.Encodings.RLE), int32(parquet.Encodings.RLE))
	}
	s.end()
	s.end()
	return append(append(dst, s.header.Bytes()...), s.stored...), s.header.Len() + len(body)
}

// begin opens a struct whose first fields are these. Writing to memory cannot fail.
func (s *Sealer) begin(fields ...int32) {
	_ = s.out.WriteStructBegin(context.Background(), "")
	for i, value := range fields {
		s.field(thrift.I32, int16(i+1))
		_ = s.out.WriteI32(context.Background(), value)
	}
}

func (s *Sealer) field(kind thrift.TType, id int16) {
	_ = s.out.WriteFieldBegin(context.Background(), "", kind, id)
}

func (s *Sealer) end() {
	_ = s.out.WriteFieldStop(context.Background())
	_ = s.out.WriteStructEnd(context.Background())
}
