package filestore

import (
	"bytes"
	"encoding/binary"
	"net"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// From Hadoop's CreateRequestProto.
const (
	createFlagField = 4
	flagCreate      = 0x01
	flagReplicate   = 0x80 // whatever the directory's erasure coding policy
)

// mendingConn is a connection to a NameNode that adds what the library leaves out of requests.
// The library sends each request in one write: a length, and then three messages with lengths of
// their own, of which the second starts with the method's name and the third is the request.
type mendingConn struct {
	net.Conn
	client *client
}

func methodHeader(name string) []byte { return appendBytesField(nil, 1, []byte(name)) }

var addBlockHeader, createHeader = methodHeader("addBlock"), methodHeader("create")

func (c mendingConn) Write(packet []byte) (int, error) {
	if len(packet) < 4 {
		return c.Conn.Write(packet)
	}
	var messages [3][]byte
	rest := packet[4:]
	for i := range messages {
		var n int
		if messages[i], n = protowire.ConsumeBytes(rest); n < 0 {
			return c.Conn.Write(packet)
		}
		rest = rest[n:]
	}
	switch {
	case len(rest) == 0 && bytes.HasPrefix(messages[1], addBlockHeader):
		messages[2] = slices.Concat(messages[2], c.client.store.shunned.fields())
	case len(rest) == 0 && bytes.HasPrefix(messages[1], createHeader) && c.client.replicate:
		// Of a field that stands twice, the last counts.
		messages[2] = appendNumberField(slices.Clip(messages[2]), createFlagField, flagCreate|flagReplicate)
	default:
		return c.Conn.Write(packet)
	}
	longer := make([]byte, 4)
	for _, message := range messages {
		longer = protowire.AppendBytes(longer, message)
	}
	binary.BigEndian.PutUint32(longer, uint32(len(longer)-4))
	if _, err := c.Conn.Write(longer); err != nil {
		return 0, err
	}
	return len(packet), nil
}
