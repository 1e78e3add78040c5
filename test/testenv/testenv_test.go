package testenv_test

import (
	"bytes"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/test/testenv"
)

func TestHadoopReadsWhatTheClientWrote(t *testing.T) {
	path := testenv.HDFSDir(t) + "/greeting"
	file, err := testenv.HDFSClient(t).Create(path)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := file.Write([]byte("你好\n")); err != nil {
		t.Fatal(err)
	}
	_ = file.Close() // it may report that the block is still being replicated
	if got := testenv.Hadoop(t, "fs", "-cat", testenv.HDFS(t)+path); got != "你好\n" {
		t.Errorf("Hadoop read %q", got)
	}
}

func TestIndexIsDeletedAfterItsTest(t *testing.T) {
	server := testenv.Search(t)
	var url string
	t.Run("Odd name/用", func(t *testing.T) {
		url = server + "/" + testenv.Index(t, server) + "-2024"
		testenv.JSON(t, http.MethodPut, url, nil, nil)
	})
	if status, reply := testenv.Request(t, http.MethodGet, url, nil); status != http.StatusNotFound {
		t.Errorf("status %d: %s", status, reply)
	}
}

func TestPythonHasItsReaders(t *testing.T) {
	got := testenv.Python(t, "import sys, duckdb, pyarrow, pyspark; print(sys.argv[1])", "列")
	if got != "列\n" {
		t.Errorf("printed %q", got)
	}
}

func TestHTTPProxy(t *testing.T) {
	server := testenv.Search(t)
	doc := "/" + testenv.Index(t, server) + "/_doc/1"
	proxy := testenv.HTTPProxy(t, server, func(x *testenv.Exchange) {
		switch x.Request.Method {
		case http.MethodPost:
			x.Forward()
			x.Drop()
		case http.MethodGet:
			reply := x.Forward()
			reply.Body = bytes.ReplaceAll(reply.Body, []byte("sent"), []byte("rewritten"))
		case http.MethodDelete:
			x.Respond(http.StatusTooManyRequests, "{}")
		}
	})

	if resp, err := http.Post(proxy+doc, "application/json", strings.NewReader(`{"a":"sent"}`)); err == nil {
		_ = resp.Body.Close()
		t.Fatal("the dropped reply arrived")
	}
	if status, _ := testenv.Request(t, http.MethodDelete, proxy+doc, nil); status != http.StatusTooManyRequests {
		t.Errorf("refusal has status %d", status)
	}
	if _, reply := testenv.Request(t, http.MethodGet, proxy+doc, nil); !bytes.Contains(reply, []byte(`{"a":"rewritten"}`)) {
		t.Errorf("reply is %s", reply)
	}
}

func TestTCPProxy(t *testing.T) {
	faults := []testenv.Fault{{Kind: testenv.Cut, After: 4}, {Kind: testenv.Stall, After: 4}}
	proxy := testenv.TCPProxy(t, strings.TrimPrefix(testenv.Search(t), "http://"), func(n int) testenv.Fault { return faults[n] })
	for _, fault := range faults {
		conn, err := net.Dial("tcp", proxy)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = conn.Close() })
		_, _ = io.WriteString(conn, "GET / HTTP/1.0\r\n\r\n")
		head := make([]byte, 4)
		if _, err := io.ReadFull(conn, head); err != nil || string(head) != "HTTP" {
			t.Fatalf("%+v: read %q, %v", fault, head, err)
		}
		_ = conn.SetReadDeadline(time.Now().Add(time.Second))
		rest, err := io.ReadAll(conn)
		if stalled := errors.Is(err, os.ErrDeadlineExceeded); len(rest) > 0 || stalled != (fault.Kind == testenv.Stall) {
			t.Errorf("%+v: then read %q, %v", fault, rest, err)
		}
	}
}
