package filestore

import (
	"net"
	"reflect"
	"strconv"

	"github.com/colinmarc/hdfs/v2"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// The library keeps a file's blocks to itself, and their types too, so they are read by reflection.

// locatedBlock is a LocatedBlockProto.
type locatedBlock struct{ protoreflect.Message }

// unexported returns a field of the struct that owner points to.
func unexported(owner any, name string) reflect.Value {
	hidden := reflect.ValueOf(owner).Elem().FieldByName(name)
	return reflect.NewAt(hidden.Type(), hidden.Addr().UnsafePointer()).Elem()
}

// blocksOf returns the blocks of a file that has been read from.
func blocksOf(r *hdfs.FileReader) (blocks []locatedBlock) {
	for _, element := range unexported(r, "blocks").Seq2() {
		if block, ok := reflect.TypeAssert[proto.Message](element); ok {
			blocks = append(blocks, locatedBlock{block.ProtoReflect()})
		}
	}
	return blocks
}

// pipeline returns the DataNodes of the block being written.
func pipeline(w *hdfs.FileWriter, byHostname bool) []dataNode {
	if writer := unexported(w, "blockWriter"); !writer.IsNil() {
		if block, ok := reflect.TypeAssert[proto.Message](writer.Elem().FieldByName("Block")); ok {
			return locatedBlock{block.ProtoReflect()}.dataNodes(byHostname)
		}
	}
	return nil
}

// span returns where the block starts and ends in its file.
func (b locatedBlock) span() (start, end int64) {
	start = int64(protoField(b, "offset").Uint())
	return start, start + int64(protoField(protoField(b, "b").Message(), "numBytes").Uint())
}

// dataNodes returns the block's holders, the nearest first.
func (b locatedBlock) dataNodes(byHostname bool) (nodes []dataNode) {
	for i, locations := 0, protoField(b, "locs").List(); i < locations.Len(); i++ {
		location := locations.Get(i).Message()
		id := protoField(location, "id").Message()
		host := protoField(id, "ipAddr")
		if byHostname {
			host = protoField(id, "hostName")
		}
		port := strconv.FormatUint(protoField(id, "xferPort").Uint(), 10)
		nodes = append(nodes, dataNode{address: net.JoinHostPort(host.String(), port), info: wireForm(location)})
	}
	return nodes
}
