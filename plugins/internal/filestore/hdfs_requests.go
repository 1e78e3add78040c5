package filestore

import (
	"bytes"
	"encoding/binary"
	"net"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// mendingConn is a connection to a NameNode that adds what the library leaves out of requests.
// The library sends each request in one write: a
// length, and then three messages with lengths of their own, of which the second starts with the
// method's name and the third is the request.
type mendingConn struct {
	net.Conn
	list       *shunList
	completing []byte // the last request to complete a file
}

func methodHeader(name string) []byte { return appendBytesField(nil, 1, []byte(name)) }

var addBlockHeader, completeHeader = methodHeader("addBlock"), methodHeader("complete")

func (c *mendingConn) Write(packet []byte) (int, error) {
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
		messages[2] = slices.Concat(messages[2], c.list.fields())
	case len(rest) == 0 && bytes.HasPrefix(messages[1], completeHeader):
		// The library names the last block only at its first try, and a NameNode that was still
		// waiting for the block before that has taken no note of it.
		if !bytes.Equal(messages[2], withoutLastBlock(c.completing)) {
			c.completing = bytes.Clone(messages[2])
		}
		messages[2] = c.completing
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

func withoutLastBlock(complete []byte) (rest []byte) {
	const lastBlockField = 3
	for len(complete) > 0 {
		number, _, n := protowire.ConsumeField(complete)
		if n < 0 {
			return nil
		}
		if number != lastBlockField {
			rest = append(rest, complete[:n]...)
		}
		complete = complete[n:]
	}
	return rest
}
