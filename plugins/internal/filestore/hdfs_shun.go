package filestore

import (
	"context"
	"errors"
	"net"
	"reflect"
	"sync"
	"time"

	"github.com/colinmarc/hdfs/v2"
)

// A NameNode goes on offering a dead DataNode for ten minutes, unless the request for a block
// lists it as excluded. The library never fills that list in, so mendingConn adds it to the request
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
