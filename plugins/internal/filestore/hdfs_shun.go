package filestore

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"net"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/colinmarc/hdfs/v2"
	"google.golang.org/protobuf/encoding/protowire"
)

// A NameNode goes on offering a dead DataNode for ten minutes, unless the request for a block
// lists it as excluded. The library never fills that list in, so this file adds it to the request
// on its way out.

const (
	shunTime          = 10 * time.Minute // as in Hadoop's own client
	excludeNodesField = 4                // of AddBlockRequestProto
)

// shunList holds the DataNodes that writes are to avoid.
type shunList struct {
	mu    sync.Mutex
	nodes map[string]dataNode
}

type dataNode struct {
	address string
	info    []byte // its DatanodeInfoProto
	until   time.Time
}

func (l *shunList) add(node dataNode) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.nodes == nil {
		l.nodes = map[string]dataNode{}
	}
	node.until = time.Now().Add(shunTime)
	l.nodes[node.address] = node
}

func (l *shunList) clear() {
	l.mu.Lock()
	defer l.mu.Unlock()
	clear(l.nodes)
}

// fields returns the list as fields of a request.
func (l *shunList) fields() []byte {
	l.mu.Lock()
	defer l.mu.Unlock()
	var fields []byte
	for _, node := range l.nodes {
		if time.Now().Before(node.until) {
			fields = appendBytesField(fields, excludeNodesField, node.info)
		}
	}
	return fields
}

// shunningConn is a connection to a NameNode. The library sends each request in one write: a length,
// and then three messages with lengths of their own, of which the second starts with the method's
// name and the third is the request.
type shunningConn struct {
	net.Conn
	list *shunList
}

var addBlockHeader = appendBytesField(nil, 1, []byte("addBlock"))

func (c shunningConn) Write(packet []byte) (int, error) {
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
	if len(rest) > 0 || !bytes.HasPrefix(messages[1], addBlockHeader) {
		return c.Conn.Write(packet)
	}
	messages[2] = slices.Concat(messages[2], c.list.fields())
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

// shun finds who broke a pipeline: the nodes that take no connection, or else the one blamed.
func (s *hdfsStore) shun(ctx context.Context, w *hdfs.FileWriter, cause error) {
	nodes := pipeline(w, s.options.UseDatanodeHostname)
	var bad []dataNode
	for _, node := range nodes {
		if conn, err := (&net.Dialer{Timeout: s.timeouts.connect}).DialContext(ctx, "tcp", node.address); err != nil {
			bad = append(bad, node)
		} else {
			_ = conn.Close()
		}
	}
	if at := blamed(cause); bad == nil && len(nodes) > 1 && at < len(nodes) {
		bad = nodes[at : at+1]
	}
	for _, node := range bad {
		s.env.Log.Warn("writing without a DataNode that failed", "dataNode", node.address)
		s.shunned.add(node)
	}
}

// blamed returns the place in the pipeline that an acknowledgement named, or else the first.
func blamed(err error) int {
	for ; err != nil; err = errors.Unwrap(err) {
		if v := reflect.Indirect(reflect.ValueOf(err)); v.Kind() == reflect.Struct {
			if index := v.FieldByName("PipelineIndex"); index.CanInt() {
				return max(int(index.Int()), 0)
			}
		}
	}
	return 0
}
