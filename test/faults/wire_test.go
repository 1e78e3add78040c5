package faults_test

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/sluice/sluice/test/testenv"
)

// call is one request to a NameNode or the search server, held by a proxy.
type call struct {
	name    string // the NameNode's method, or the HTTP method and path
	body    []byte
	changes bool              // it changes what the server holds
	http    *testenv.Exchange // nil for a NameNode
	// forward has the server carry the call out, and may be left out: that follows the trap anyway.
	forward func()
	// wait returns after a while, or when the client hangs up.
	wait    func(time.Duration)
	dropped bool // the connection is closed with no reply
}

func (c *call) is(name, holding string) bool {
	return strings.Contains(c.name, name) && bytes.Contains(c.body, []byte(holding))
}

// wire is the proxies between one trial's runs and the servers.
type wire struct {
	nameNodes []string
	search    string

	mu    sync.Mutex
	trap  func(*call)
	ports map[int]int // DataNodes' ports, and those that the runs are told instead
}

func newWire(t *testing.T, c *cluster) *wire {
	w := &wire{}
	for _, address := range c.nameNodes {
		w.nameNodes = append(w.nameNodes, w.proxyNameNode(t, address))
	}
	w.search = testenv.HTTPProxy(t, c.search, func(x *testenv.Exchange) {
		held := &call{
			name: x.Request.Method + " " + x.Request.URL.Path, body: x.Body, http: x, wait: x.Delay,
			changes: x.Request.Method != http.MethodGet, forward: sync.OnceFunc(func() { x.Forward() }),
		}
		if w.spring(held); held.dropped {
			x.Drop()
		}
	})
	return w
}

func (w *wire) set(trap func(*call)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.trap = trap
}

func (w *wire) spring(c *call) {
	w.mu.Lock()
	trap := w.trap
	w.mu.Unlock()
	if trap != nil {
		trap(c)
	}
}

func (w *wire) proxyNameNode(t *testing.T, target string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go w.relayCalls(client, target)
		}
	}()
	return listener.Addr().String()
}

var changingCalls = []string{"create", "rename2", "delete", "mkdirs", "setPermission", "setOwner"}

// relayCalls speaks just enough of Hadoop's RPC. After a greeting and one packet that has no
// reply, requests and replies take turns, each with its length first.
func (w *wire) relayCalls(client net.Conn, target string) {
	defer func() { _ = client.Close() }()
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	defer func() { _ = server.Close() }()
	const greeting = int64(len("hrpc") + 3)
	if _, err := io.CopyN(server, client, greeting); err != nil {
		return
	}
	if _, err := server.Write(readPacket(client)); err != nil {
		return
	}
	for request := readPacket(client); request != nil; request = readPacket(client) {
		var reply []byte
		c := &call{name: methodOf(request), body: request}
		c.changes = slices.Contains(changingCalls, c.name)
		c.forward = sync.OnceFunc(func() {
			if _, err := server.Write(request); err == nil {
				reply = readPacket(server)
			}
		})
		c.wait = func(d time.Duration) {
			_ = client.SetReadDeadline(time.Now().Add(d))
			_, _ = client.Read(make([]byte, 1))
			_ = client.SetReadDeadline(time.Time{})
		}
		if c.name != "renewLease" {
			w.spring(c)
		}
		if c.dropped {
			return
		}
		c.forward()
		if _, err := client.Write(w.redirect(c, reply)); err != nil || reply == nil {
			return
		}
	}
}

// redirect changes the DataNodes' ports in a reply. All have three bytes, so no length changes.
func (w *wire) redirect(c *call, reply []byte) []byte {
	if c.name != "addBlock" && c.name != "getBlockLocations" {
		return reply
	}
	const transferPortField = 4
	field := func(port int) []byte {
		return protowire.AppendVarint(protowire.AppendTag(nil, transferPortField, protowire.VarintType), uint64(port))
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for from, to := range w.ports {
		reply = bytes.ReplaceAll(reply, field(from), field(to))
	}
	return reply
}

func readPacket(conn net.Conn) []byte {
	packet := make([]byte, 4)
	if _, err := io.ReadFull(conn, packet); err != nil {
		return nil
	}
	packet = append(packet, make([]byte, binary.BigEndian.Uint32(packet))...)
	if _, err := io.ReadFull(conn, packet[4:]); err != nil {
		return nil
	}
	return packet
}

// methodOf reads the first field of a request's second message.
func methodOf(request []byte) string {
	_, n := protowire.ConsumeBytes(request[4:])
	header, _ := protowire.ConsumeBytes(request[4+n:])
	name, _ := protowire.ConsumeString(header[1:])
	return name
}
