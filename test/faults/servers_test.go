package faults_test

import (
	"strings"
	"syscall"
	"time"
)

// pauseAt starts a run, and stops it a while after the nth picked call, so that a slow fault
// finds it at that point.
func (r *trial) pauseAt(n int, pick func(*call) bool, delay time.Duration) *process {
	p, paused := r.prepare(), make(chan struct{})
	r.at(n, pick, func(*call) {
		time.AfterFunc(delay, func() {
			p.signal(syscall.SIGSTOP)
			close(paused)
		})
	})
	p.start(r.T)
	select {
	case <-paused:
	case <-p.ended:
		r.Fatal("the run ended before its fault")
	}
	return p
}

// pauseInBlock leaves a run with blocks half read and half written.
func (r *trial) pauseInBlock() *process {
	r.input, r.tasks = r.cluster.large, 2
	r.setting["speed"] = object{"channel": 2, "byte": len(r.input.text) / 2}
	return r.pauseAt(1, func(c *call) bool { return c.is("addBlock", ".staging") }, time.Duration(100+r.random.IntN(200))*time.Millisecond)
}

func (r *trial) ridesOut(p *process, logged string) {
	r.Helper()
	if p.exits(r.T, 0); !strings.Contains(p.log.String(), logged) {
		r.Errorf("the log does not say %q", logged)
	}
	r.hdfs = r.cluster.client(r.T)
}

func enterSafeMode(r *trial) {
	p := r.pauseInBlock()
	r.cluster.admin(r.T, "-safemode", "enter")
	r.at(3, func(c *call) bool { return c.changes || c.name == "complete" }, func(*call) {})
	r.fired.Store(false)
	p.signal(syscall.SIGCONT)
	eventually(r.T, "calls in safe mode", r.fired.Load)
	r.cluster.admin(r.T, "-safemode", "leave")
	r.ridesOut(p, "safe mode")
	r.settle(p, 0)
}

func failOver(r *trial) {
	p := r.pauseInBlock()
	r.cluster.failOver(r.T, func() { p.signal(syscall.SIGCONT) })
	r.ridesOut(p, "connecting to HDFS")
	r.settle(p, 0)
}

func killDataNodeInWrite(r *trial) {
	p, node := r.pauseInBlock(), []string{"dn1", "dn2", "dn3"}[r.random.IntN(3)]
	r.cluster.Kill(r.T, node)
	defer r.cluster.reviveDataNodes(r.T, node)
	p.signal(syscall.SIGCONT)
	r.ridesOut(p, "writing without a DataNode")
	r.settle(p, 0)
}

// killDataNodesInRead leaves one of three, as there is no telling which the run reads from.
func killDataNodesInRead(r *trial) {
	p := r.pauseInBlock()
	r.cluster.Kill(r.T, "dn1")
	r.cluster.Kill(r.T, "dn2")
	defer r.cluster.reviveDataNodes(r.T, "dn1", "dn2")
	p.signal(syscall.SIGCONT)
	r.settle(p, 0)
}

func restartSearch(r *trial) {
	r.setting["speed"] = object{"channel": 2, "record": 1500}
	p := r.pauseAt(4, func(c *call) bool { return c.is("/_bulk", "") || c.is("/_search", "search_after") }, 0)
	r.cluster.Restart(r.T, "es")
	p.signal(syscall.SIGCONT)
	r.cluster.awaitSearch(r.T)
	r.ridesOut(p, "retrying")
	r.settle(p, 0)
}
