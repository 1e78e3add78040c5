package faults_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/engine/report"
	"github.com/sluice/sluice/test/testenv"
)

const shortTimeout = 2 * time.Second

func cut(c *call) { c.dropped = true }

func loseReply(c *call) {
	c.forward()
	cut(c)
}

func stall(c *call) {
	c.wait(patience)
	cut(c)
}

func answerLate(c *call) {
	c.forward()
	time.Sleep(shortTimeout + shortTimeout/10)
}

// breakCall must be ridden out. Half the time it hits the commit, whose calls are the hardest to repeat.
func breakCall(strike func(*call)) func(*trial) {
	return func(r *trial) {
		r.timeout = shortTimeout
		if r.random.IntN(2) == 0 {
			r.atRandom(strike)
		} else {
			r.at(1+r.random.IntN(max(r.flow.calls/10, 1)), commitSteps(), strike)
		}
		r.settle(r.prepare().start(r.T), 0)
	}
}

// breakDataNodeConnections cuts or stalls a run of connections, between the DataNodes too.
func breakDataNodeConnections(r *trial) {
	r.timeout = shortTimeout
	fault := testenv.Fault{Kind: testenv.Cut + testenv.FaultKind(r.random.IntN(2)), After: r.random.Int64N(600), Upload: r.random.IntN(2) == 0}
	first := r.random.Int64N(20)
	var connections atomic.Int64
	ports := map[int]int{}
	for i := range 3 {
		_, port, _ := net.SplitHostPort(testenv.TCPProxy(r.T, r.cluster.dataNodeAddress(i), func(int) testenv.Fault {
			if n := connections.Add(1); n > first && n <= first+6 {
				return fault
			}
			return testenv.Fault{}
		}))
		ports[r.cluster.port(toFirstDataNode+i)], _ = strconv.Atoi(port)
	}
	r.wire.mu.Lock()
	r.wire.ports = ports
	r.wire.mu.Unlock()
	p := r.prepare().start(r.T)
	r.settle(p, 0)
	r.fired.Store(strings.Contains(p.log.String(), "retrying")) // a short connection ends before its fault
}

// outlastBudget cuts every call from one on. A run that has committed by then may still succeed.
func outlastBudget(r *trial) {
	r.setting["retryBudget"] = "1s"
	p, began := r.prepare(), make(chan time.Time, 1)
	r.atRandom(func(c *call) {
		began <- time.Now()
		r.wire.set(cut)
		cut(c)
	})
	r.mayLitter = p.start(r.T).exits(r.T, 0, report.ExitOutage) == 0
	if r.fired.Load() {
		r.Logf("exited %s after the outage began", time.Since(<-began).Round(time.Second/10))
	}
	r.setting["retryBudget"] = "10m"
	r.settle(p, 0, report.ExitOutage)
}

// flood turns away 25 bulk requests out of 30: whole, or item by item after half have been indexed.
func flood(r *trial) {
	const rejected = `{"type":"es_rejected_execution_exception","reason":"the queue is full"}`
	var requests atomic.Int64
	calm := r.random.Int64N(6)
	r.wire.set(func(c *call) {
		if !c.is("/_bulk", "") {
			return
		}
		n := requests.Add(1) - calm
		if n <= 0 || n > 30 || n%6 == 0 {
			return
		}
		if r.fired.Store(true); n%2 == 0 {
			c.http.Respond(http.StatusTooManyRequests, `{"error":`+rejected+`}`)
			return
		}
		lines := bytes.SplitAfter(c.body, []byte("\n"))
		items := len(lines) / 2
		taken := (items + 1) / 2
		c.http.Body = bytes.Join(lines[:2*taken], nil)
		reply := c.http.Forward()
		var answer struct {
			Items []json.RawMessage `json:"items"`
		}
		if err := json.Unmarshal(reply.Body, &answer); err != nil {
			r.Error(err)
		}
		for range items - taken {
			answer.Items = append(answer.Items, fmt.Appendf(nil, `{"index":{"status":429,"error":%s}}`, rejected))
		}
		reply.Body = encode(answer)
	})
	r.settle(r.prepare().start(r.T), 0)
}

// answerInPart leaves half the hits out of a page, as a missing shard or a time-out does.
func answerInPart(r *trial) {
	timedOut := r.random.IntN(2) == 0
	r.at(1+r.random.IntN(14), func(c *call) bool { return strings.HasPrefix(c.name, "POST") && c.is("/_search", "") }, func(c *call) {
		reply := c.http.Forward()
		var whole object
		decoder := json.NewDecoder(bytes.NewReader(reply.Body))
		if decoder.UseNumber(); decoder.Decode(&whole) != nil || reply.Status != http.StatusOK {
			r.Errorf("the search failed: %s", reply.Body)
			return
		}
		hits := whole["hits"].(object)
		hits["hits"] = hits["hits"].([]any)[:len(hits["hits"].([]any))/2]
		if whole["timed_out"] = timedOut; !timedOut {
			whole["_shards"].(object)["successful"] = 0
		}
		reply.Body = encode(whole)
	})
	r.settle(r.prepare().start(r.T), 0)
}
