// Package faults_test breaks runs of the built command on real servers, and holds them to one
// promise: a run ends with exactly the right output, or fails and the same command then does.
package faults_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
)

var (
	seed  = flag.Uint64("seed", 1, "chooses the jobs, faults and moments")
	count = flag.Int("faults", 0, "run the long suite, with this many random faults besides the fixed ones")
)

const (
	trialsAtOnce = 8
	// The short suite kills at one commit step in this many.
	shortStride = 12
)

type suite struct {
	*cluster
	random                  *rand.Rand
	files, indices, exports []*flow
}

func (s *suite) flows() []*flow { return slices.Concat(s.files, s.indices, s.exports) }

func (s *suite) flow(name string) *flow {
	return s.flows()[slices.IndexFunc(s.flows(), func(f *flow) bool { return f.name == name })]
}

// try returns a trial as a step of a test. Its seed does not depend on which steps are run.
func (s *suite) try(name string, f *flow, fault func(*trial)) func(*testing.T) {
	seed := s.random.Uint64()
	return func(t *testing.T) {
		t.Run(name+"/"+f.name, func(t *testing.T) { fault(newTrial(t, s.cluster, f, seed)) })
	}
}

func together(steps []func(*testing.T)) func(*testing.T) {
	return func(t *testing.T) {
		var running sync.WaitGroup
		places := make(chan struct{}, trialsAtOnce)
		for _, step := range steps {
			places <- struct{}{}
			running.Go(func() {
				defer func() { <-places }()
				step(t)
			})
		}
		running.Wait()
	}
}

func TestFaults(t *testing.T) {
	s := &suite{
		cluster: startCluster(t), random: rand.New(rand.NewPCG(*seed, 0)),
		files:   []*flow{toFiles("two-entries", "append", "nonConflict")},
		indices: []*flow{toIndex("live"), toIndex("new"), toIndex("cleanup")},
		exports: []*flow{fromIndex("pit", "append"), fromIndex("scroll", "overwrite")},
	}
	for _, mode := range []string{"append", "nonConflict", "overwrite", "truncate", "swap"} {
		s.files = append(s.files, toFiles(mode, mode))
	}
	var clean []func(*testing.T)
	for _, f := range s.flows() {
		clean = append(clean, s.try("run", f, runClean))
	}
	if together(clean)(t); t.Failed() {
		return
	}
	together(slices.Concat(s.commitKills(), s.fixedFaults(), s.randomFaults()))(t)
	for _, step := range s.serverFaults() {
		step(t)
	}
	t.Logf("%d injected faults passed with seed %d", s.injected.Load(), *seed)
}

func runClean(r *trial) {
	var calls atomic.Int64
	r.wire.set(func(*call) { calls.Add(1) })
	r.flow.dirty = r.dirtyLines(r.settle(r.prepare().start(r.T), 0))
	r.flow.calls = int(calls.Load())
}

// commitKills kills after each step of each flow's commit in turn, until a run gets to its end.
func (s *suite) commitKills() (steps []func(*testing.T)) {
	for _, f := range slices.Concat(s.files, s.indices, s.exports[:1]) {
		first, stride, seed := 1, 1, s.random.Uint64()
		if *count == 0 {
			if stride = shortStride; slices.Contains(s.indices, f) {
				stride /= 3
			}
			first += s.random.IntN(stride)
		}
		steps = append(steps, func(t *testing.T) {
			for step, reached := first, true; reached; step += stride {
				reached = false
				t.Run(fmt.Sprint("commit/", f.name, "/", step), func(t *testing.T) {
					r := newTrial(t, s.cluster, f, seed+uint64(step))
					defer func() { reached = r.fired.Load() }()
					killAtStep(r, step)
				})
			}
		})
	}
	return steps
}

func (s *suite) fixedFaults() []func(*testing.T) {
	return []func(*testing.T){
		s.try("another host", s.flow("append"), resumeOnAnotherHost),
		s.try("signal in a stall", s.flow("overwrite"), terminateInAStall(false)),
		s.try("signal in a stalled commit", s.flow("append"), terminateInAStall(true)),
		s.try("signal in a stall", s.flow("cleanup"), terminateInAStall(false)),
		s.try("paused holder", s.flow("append"), pauseHolder),
		s.try("zombie holder", s.flow("append"), leaveZombie),
		s.try("kill in Begin", s.flow("append"), killInBegin),
		s.try("kill in Begin", s.flow("new"), killInBegin),
		s.try("output removed", s.flow("append"), removeOutputAfterKill),
		s.try("run key", s.flow("append"), killInTheLastGap),
		s.try("input changed", s.flow("overwrite"), changeInput),
		s.try("quota", s.flow("overwrite"), exceedQuota),
		s.try("permission", s.flow("overwrite"), refusePermission),
	}
}

func (s *suite) randomFaults() (steps []func(*testing.T)) {
	all := s.flows()
	kinds := []struct {
		name  string
		flows []*flow
		fault func(*trial)
	}{
		{"kill", all, killAtRandom}, {"terminate", all, terminate}, {"kill twice", all, killTwice},
		{"cut", all, breakCall(cut)}, {"lost reply", all, breakCall(loseReply)},
		{"stall", all, breakCall(stall)}, {"late reply", all, breakCall(answerLate)},
		{"DataNode connections", s.files, breakDataNodeConnections}, {"outage", all, outlastBudget},
		{"flood of 429", s.indices, flood}, {"partial results", s.exports, answerInPart},
		{"rival", slices.Concat(s.files[1:], s.indices, s.exports), runRival},
	}
	for i := range max(*count, len(kinds)) {
		kind := kinds[i%len(kinds)]
		steps = append(steps, s.try(fmt.Sprint(kind.name, " ", i), kind.flows[s.random.IntN(len(kind.flows))], kind.fault))
	}
	return steps
}

// serverFaults harm every run, so they go one at a time.
func (s *suite) serverFaults() []func(*testing.T) {
	anyFiles := func() *flow { return s.files[s.random.IntN(len(s.files))] }
	steps := []func(*testing.T){
		s.try("servers/safe mode", anyFiles(), enterSafeMode),
		s.try("servers/DataNode killed in a write", anyFiles(), killDataNodeInWrite),
		s.try("servers/failover", anyFiles(), failOver),
		s.try("servers/search node restarted", s.flow("pit"), restartSearch),
	}
	if *count > 0 {
		steps = append(steps,
			s.try("servers/DataNodes killed in a read", anyFiles(), killDataNodesInRead),
			s.try("servers/search node restarted", s.indices[s.random.IntN(len(s.indices))], restartSearch))
	}
	return steps
}
