package filestore

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

// For each read, the library dials a DataNode and asks for all the rest of the block. This file
// asks for exact ranges instead, many at once on one connection.

// Piece is a place in a file, and room for the bytes there.
type Piece struct {
	Offset int64
	Bytes  []byte
}

// Gatherer is a reader from Store.Open that can fetch many small pieces of its file cheaply.
type Gatherer interface {
	// Gather fills pieces, and leaves the reader's place alone. It neither checks the bytes nor tries
	// again, so the caller needs a checksum of its own, and gets a piece that fails it with Read.
	Gather(pieces []Piece) error
}

// CanGather reports whether the store's readers are worth asking to Gather.
func CanGather(s Store) bool {
	cluster, ok := s.(*hdfsStore)
	return ok && !cluster.protected
}

func (r *hdfsReader) Gather(pieces []Piece) error {
	if r.client == nil {
		return net.ErrClosed
	}
	defaults, err := r.client.ServerDefaults()
	if err != nil {
		return err
	}
	if r.store.protected || defaults.EncryptDataTransfer || status(r.stream.Stat()).GetFileEncryptionInfo() != nil {
		return errors.ErrUnsupported
	}
	reads := map[string][]blockRead{} // by DataNode
	for _, block := range blocksOf(r.stream) {
		start, end := block.span()
		var header []byte
		var nodes []dataNode
		for _, piece := range pieces {
			from, to := max(piece.Offset, start), min(piece.Offset+int64(len(piece.Bytes)), end)
			if from >= to {
				continue
			}
			if header == nil {
				header, nodes = block.operationHeader(r.client.Name()), block.dataNodes(r.store.options.UseDatanodeHostname)
			}
			if len(nodes) > 0 {
				read := blockRead{header, Piece{from - start, piece.Bytes[from-piece.Offset : to-piece.Offset]}}
				reads[nodes[0].address] = append(reads[nodes[0].address], read)
			}
		}
	}
	for address := range reads {
		err = errors.Join(err, r.client.readBlocks(address, reads[address]))
	}
	return err
}

// blockRead is a piece whose offset counts from the start of its block.
type blockRead struct {
	header []byte
	Piece
}

// operationHeader returns a ClientOperationHeaderProto.
func (b locatedBlock) operationHeader(clientName string) []byte {
	base := appendBytesField(nil, 1, wireForm(protoField(b, "b").Message()))
	base = appendBytesField(base, 2, wireForm(protoField(b, "blockToken").Message()))
	return appendBytesField(appendBytesField(nil, 1, base), 2, []byte(clientName))
}

// appendRequest adds an OpReadBlockProto, and the ClientReadStatusProto that the DataNode waits
// for before it turns to the next.
func (r blockRead) appendRequest(to []byte) []byte {
	op := appendBytesField(nil, 1, r.header)
	op = appendNumberField(op, 2, r.Offset)
	op = appendNumberField(op, 3, int64(len(r.Bytes)))
	op = appendNumberField(op, 4, 0)                           // no checksums, which lie in a second file
	op = appendBytesField(op, 5, appendNumberField(nil, 2, 0)) // no reading ahead
	to = protowire.AppendBytes(append(to, 0, transferVersion, opReadBlock), op)
	return protowire.AppendBytes(to, appendNumberField(nil, 1, statusSuccess))
}

func (c *client) readBlocks(address string, reads []blockRead) error {
	conn, err := c.dial(address, c.store.timeouts.dataNode, func(error) {})
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	var requests []byte
	for _, read := range reads {
		requests = read.appendRequest(requests)
	}
	go func() { _, _ = conn.Write(requests) }() // a fault shows in the replies
	replies := bufio.NewReaderSize(conn, packetSize)
	for _, read := range reads {
		if err := read.receive(replies); err != nil {
			return err
		}
	}
	return nil
}

func (r blockRead) receive(replies *bufio.Reader) error {
	reply, err := receiveMessage(replies, "BlockOpResponseProto")
	if err != nil {
		return err
	}
	if protoField(reply, "status").Enum() != statusSuccess {
		return fmt.Errorf("the DataNode refused the read: %s", protoField(reply, "message"))
	}
	// The packets cover whole chunks, so they begin before the piece and end after it.
	for header := hdfsMessage("PacketHeaderProto"); !protoField(header, "lastPacketInBlock").Bool(); {
		var lengths [6]byte
		if _, err := io.ReadFull(replies, lengths[:]); err != nil {
			return err
		}
		wire := make([]byte, binary.BigEndian.Uint16(lengths[4:]))
		if _, err := io.ReadFull(replies, wire); err != nil {
			return err
		}
		if err := proto.Unmarshal(wire, header.Interface()); err != nil {
			return err
		}
		start := protoField(header, "offsetInBlock").Int() - r.Offset
		end := start + protoField(header, "dataLen").Int()
		from := min(max(start, 0), int64(len(r.Bytes)))
		to := max(min(end, int64(len(r.Bytes))), from)
		before := min(max(-start, 0), end-start)
		_, _ = replies.Discard(int(before)) // a fault shows in the next read
		if _, err := io.ReadFull(replies, r.Bytes[from:to]); err != nil {
			return err
		}
		_, _ = replies.Discard(int(end - start - before - (to - from)))
	}
	return nil
}
