package filestore

import (
	"bufio"

	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
)

// From Hadoop's DataTransferProtocol.
const (
	transferVersion = 28
	opWriteBlock    = 80
	opReadBlock     = 81
	statusSuccess   = 0
)

func appendBytesField(to []byte, number protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(to, number, protowire.BytesType), value)
}

func appendNumberField(to []byte, number protowire.Number, value int64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(to, number, protowire.VarintType), uint64(value))
}

// hdfsMessage makes a message of one of the library's own types.
func hdfsMessage(name protoreflect.FullName) protoreflect.Message {
	kind, _ := protoregistry.GlobalTypes.FindMessageByName("hadoop.hdfs." + name)
	return kind.New()
}

func protoField(m protoreflect.Message, name protoreflect.Name) protoreflect.Value {
	return m.Get(m.Descriptor().Fields().ByName(name))
}

func wireForm(m protoreflect.Message) []byte {
	wire, _ := proto.Marshal(m.Interface()) // it came off the wire
	return wire
}

func receiveMessage(from *bufio.Reader, name protoreflect.FullName) (protoreflect.Message, error) {
	m := hdfsMessage(name)
	return m, protodelim.UnmarshalFrom(from, m.Interface())
}
