package faults_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/colinmarc/hdfs/v2"

	"github.com/sluice/sluice/test/testenv"
)

var reuse = flag.Bool("reuse", false, `kill the daemons of a set from "servers up ha:3 es", instead of starting one`)

const (
	haAdmin  = "org.apache.hadoop.hdfs.tools.DFSHAAdmin"
	dfsAdmin = "org.apache.hadoop.hdfs.tools.DFSAdmin"
	// Where the launcher puts other ports, from the first NameNode's.
	toFirstDataNode = 21
	toWebPage       = 50
)

// cluster is the suite's own servers, with its inputs.
type cluster struct {
	*testenv.Servers
	binary    string
	nameNodes []string // a and b
	search    string
	root      string // on HDFS
	user      string
	small     *input
	large     *input
	source    string // an index of the small input
	injected  atomic.Int64
}

func startCluster(t *testing.T) *cluster {
	c := &cluster{binary: privateBinary(t), root: fmt.Sprintf("/faults-%d", time.Now().UnixNano())}
	if *reuse {
		c.Servers = testenv.Given(t)
	} else {
		c.Servers = testenv.Start(t, "ha:3", "es")
	}
	c.nameNodes, c.search = strings.Split(c.Get("NAMENODES"), ","), c.Get("ES")
	c.user = testenv.User(t)
	c.small, c.large = newInput(2000, 0), newInput(24_000, 1000)
	c.small.path, c.large.path = c.root+"/small.csv", c.root+"/large.csv"
	client := c.client(t)
	for _, in := range []*input{c.small, c.large} {
		testenv.PutHDFS(t, client, in.path, in.text)
	}
	c.source = testenv.Index(t, c.search)
	var lines strings.Builder
	for _, row := range c.small.good {
		fmt.Fprintf(&lines, "{\"index\":{}}\n%s\n", row.document())
	}
	c.createIndex(t, c.source, 3, lines.String())
	return c
}

// privateBinary copies the command, since another test process may build it anew.
func privateBinary(t *testing.T) string {
	program, err := os.ReadFile(testenv.Binary(t))
	must(t, err)
	name := filepath.Join(t.TempDir(), "sluice")
	must(t, os.WriteFile(name, program, 0o700))
	return name
}

func (c *cluster) client(t *testing.T) *hdfs.Client {
	client, err := hdfs.NewClient(hdfs.ClientOptions{Addresses: c.nameNodes, User: c.user})
	must(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func (c *cluster) createIndex(t *testing.T, name string, shards int, bulk string) {
	testenv.JSON(t, http.MethodPut, c.search+"/"+name, fmt.Sprintf(`{"settings": {"number_of_shards": %d, "number_of_replicas": 0}, "mappings": {"properties":
		{"id": {"type": "long"}, "key": {"type": "long"}, "note": {"type": "keyword"}}}}`, shards), nil)
	testenv.JSON(t, http.MethodPost, c.search+"/"+name+"/_bulk?refresh=true", bulk, nil)
}

func (c *cluster) port(offset int) int {
	_, first, _ := net.SplitHostPort(c.nameNodes[0])
	port, _ := strconv.Atoi(first)
	return port + offset
}

func (c *cluster) dataNodeAddress(i int) string {
	return fmt.Sprint("127.0.0.1:", c.port(toFirstDataNode+i))
}

// page returns nothing while the server is away.
func page(url string) []byte {
	resp, err := (&http.Client{Timeout: 10 * time.Second}).Get(url)
	if err != nil {
		return nil
	}
	defer func() { _ = resp.Body.Close() }()
	text, _ := io.ReadAll(resp.Body)
	return text
}

type nameNodeState struct {
	State, FSState   string
	NumLiveDataNodes int
}

func (c *cluster) nameNode(i int) (state nameNodeState) {
	for _, bean := range []string{"NameNodeStatus", "FSNamesystemState"} {
		reply := struct{ Beans []*nameNodeState }{[]*nameNodeState{&state}}
		_ = json.Unmarshal(page(fmt.Sprintf("http://127.0.0.1:%d/jmx?qry=Hadoop:service=NameNode,name=%s", c.port(toWebPage+i), bean)), &reply)
	}
	return state
}

func (c *cluster) active() int {
	if c.nameNode(0).State == "active" {
		return 0
	}
	return 1
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting for " + what)
		}
	}
}

// failOver kills the active NameNode, and starts it again as the standby.
func (c *cluster) failOver(t *testing.T, afterKill func()) {
	names, old := []string{"a", "b"}, c.active()
	eventually(t, "the standby", func() bool {
		standby := c.nameNode(1 - old)
		return standby.State == "standby" && standby.NumLiveDataNodes == 3
	})
	c.Kill(t, "nn"+names[old])
	afterKill()
	c.Hadoop(t, haAdmin, "-transitionToActive", "--forceactive", names[1-old])
	c.Restart(t, "nn"+names[old])
}

func (c *cluster) admin(t *testing.T, args ...string) {
	c.Hadoop(t, append([]string{dfsAdmin, "-fs", "hdfs://" + c.nameNodes[c.active()]}, args...)...)
}

// reviveDataNodes returns once a write through all three works.
func (c *cluster) reviveDataNodes(t *testing.T, names ...string) {
	for _, name := range names {
		c.Restart(t, name)
	}
	client := c.client(t)
	eventually(t, "the DataNodes", func() bool {
		time.Sleep(200 * time.Millisecond)
		name := fmt.Sprintf("%s/probe-%d", c.root, time.Now().UnixNano())
		file, err := client.Create(name)
		if err != nil {
			return false
		}
		defer func() { _ = file.Close() }()
		_, _ = file.Write([]byte("x"))
		// A write alone proves nothing: the NameNode leaves out a DataNode that it takes to be busy.
		return file.Sync() == nil && c.pipelineLength(name) == 3
	})
}

// pipelineLength counts the DataNodes that the open block of a file goes through.
func (c *cluster) pipelineLength(name string) int {
	var reply struct {
		LocatedBlocks struct {
			LastLocatedBlock struct{ Locations []json.RawMessage }
		}
	}
	_ = json.Unmarshal(page(fmt.Sprintf("http://127.0.0.1:%d/webhdfs/v1%s?op=GET_BLOCK_LOCATIONS&user.name=%s",
		c.port(toWebPage+c.active()), name, c.user)), &reply)
	return len(reply.LocatedBlocks.LastLocatedBlock.Locations)
}

func (c *cluster) awaitSearch(t *testing.T) {
	eventually(t, "the search server", func() bool {
		var health struct{ Status string }
		_ = json.Unmarshal(page(c.search+"/_cluster/health?wait_for_status=yellow&timeout=1s"), &health)
		return health.Status == "green" || health.Status == "yellow"
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
