package filestore

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"net"
	"sync/atomic"

	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

const (
	// packetsAhead is how many packets may be unacknowledged, as in Hadoop's own client.
	packetsAhead   = 80
	heartbeatSeqno = -1
)

// windowConn is a connection to a DataNode that lets a write run packetsAhead packets ahead, where
// the library would stall after 5. It tells the library early of all but a block's last packet. That
// one waits for the DataNodes' own word on it and on every packet before it, so a block is finished
// only once they hold it all. Nothing is ever resent on the early word: a failed write starts anew.
type windowConn struct {
	net.Conn
	begun, writing bool // the first request has been sent, and was to write a block

	sent, last atomic.Int64  // sequence numbers, which count from 1
	moved      chan struct{} // sent has changed

	replies         *bufio.Reader
	unread          bytes.Buffer // by the library
	told, confirmed int64
}

func (c *windowConn) Write(p []byte) (int, error) {
	if !c.begun {
		// With SASL the handshake comes first, and the packets are then not ours to read.
		c.begun, c.writing = true, bytes.HasPrefix(p, []byte{0, transferVersion, opWriteBlock})
		c.moved = make(chan struct{}, 1)
	} else if c.writing {
		header := hdfsMessage("PacketHeaderProto")
		if err := proto.Unmarshal(p[6:6+binary.BigEndian.Uint16(p[4:])], header.Interface()); err != nil {
			return 0, err
		}
		c.note(protoField(header, "seqno").Int(), protoField(header, "lastPacketInBlock").Bool())
	}
	return c.Conn.Write(p)
}

func (c *windowConn) note(seqno int64, last bool) {
	if seqno == heartbeatSeqno {
		return
	}
	if last {
		c.last.Store(seqno)
	}
	c.sent.Store(seqno)
	select {
	case c.moved <- struct{}{}:
	default:
	}
}

func (c *windowConn) Read(p []byte) (int, error) {
	if !c.writing {
		return c.Conn.Read(p)
	}
	if c.unread.Len() == 0 {
		reply, err := c.nextReply()
		if err == nil {
			_, err = protodelim.MarshalTo(&c.unread, reply.Interface())
		}
		if err != nil {
			return 0, err
		}
	}
	return c.unread.Read(p)
}

// nextReply returns the answer to the request, and then an acknowledgement of each packet in turn.
func (c *windowConn) nextReply() (protoreflect.Message, error) {
	if c.replies == nil {
		c.replies = bufio.NewReader(c.Conn)
		return receiveMessage(c.replies, "BlockOpResponseProto")
	}
	// The library asks only about a packet that it has sent, or is about to.
	for c.told++; c.sent.Load() < c.told; {
		<-c.moved
	}
	needed := c.told - packetsAhead
	if c.told == c.last.Load() {
		needed = c.told
	}
	for c.confirmed < needed {
		ack, err := receiveMessage(c.replies, "PipelineAckProto")
		if err != nil || refuses(ack) {
			return ack, err
		}
		if seqno := protoField(ack, "seqno").Int(); seqno == c.confirmed+1 {
			c.confirmed++
		} else if seqno != heartbeatSeqno {
			return nil, fmt.Errorf("the DataNode acknowledged packet %d in place of %d", seqno, c.confirmed+1)
		}
	}
	ack := hdfsMessage("PipelineAckProto")
	return ack, proto.Unmarshal(appendNumberField(nil, 1, int64(protowire.EncodeZigZag(c.told))), ack.Interface())
}

// refuses reports whether any DataNode of the pipeline has answered with other than success.
func refuses(ack protoreflect.Message) bool {
	for i, statuses := 0, protoField(ack, "reply").List(); i < statuses.Len(); i++ {
		if statuses.Get(i).Enum() != statusSuccess {
			return true
		}
	}
	return false
}
