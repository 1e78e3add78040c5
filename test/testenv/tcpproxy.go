package testenv

import (
	"context"
	"io"
	"net"
	"sync"
	"testing"
)

// Fault is what happens to one connection through a TCP proxy. The zero value
// is a sound connection.
type Fault struct {
	Kind FaultKind
	// After is how many bytes pass first: from the server, or to it if Upload is set.
	After  int64
	Upload bool
}

// FaultKind is the way in which a connection breaks.
type FaultKind int

const (
	// Cut closes the connection at both ends.
	Cut FaultKind = iota + 1
	// Stall keeps the connection open and passes nothing more in that direction.
	Stall
)

// TCPProxy starts a proxy in front of the target host:port and returns its own
// host:port. It asks plan for the fault of each connection, counting from 0.
func TCPProxy(t testing.TB, target string, plan func(connection int) Fault) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for n := 0; ; n++ {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			fault := plan(n)
			running.Go(func() { relay(ctx, client, target, fault) })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		cancel()
		running.Wait()
	})
	return listener.Addr().String()
}

func relay(ctx context.Context, client net.Conn, target string, fault Fault) {
	defer func() { _ = client.Close() }()
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	defer func() { _ = server.Close() }()

	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	pass := func(to, from net.Conn, faulty bool) {
		defer hangUp()
		if !faulty {
			_, _ = io.Copy(to, from)
		} else if _, err := io.CopyN(to, from, fault.After); err == nil && fault.Kind == Stall {
			<-ctx.Done()
		}
	}
	go pass(server, client, fault.Kind != 0 && fault.Upload)
	go pass(client, server, fault.Kind != 0 && !fault.Upload)
	<-ctx.Done()
}
