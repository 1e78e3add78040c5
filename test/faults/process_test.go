package faults_test

import (
	"fmt"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/sluice/sluice/engine/report"
	"github.com/sluice/sluice/test/testenv"
)

const terminated = 128 + int(syscall.SIGTERM)

func killAfter(p *process) func(*call) {
	return func(c *call) {
		c.forward()
		p.kill()
	}
}

// perhapsMoveHost has half the reruns on another host, where the target holds the whole journal.
func (r *trial) perhapsMoveHost(p *process) {
	if p.exits(r.T, 0, killed) == killed && r.random.IntN(2) == 0 && len(r.find("run.json")) == len(r.targets) {
		r.moveHost(time.Hour)
	}
}

func killAtStep(r *trial, step int) {
	r.tasks = 2
	p := r.prepare()
	r.at(step, commitSteps(), killAfter(p))
	r.perhapsMoveHost(p.start(r.T))
	r.settle(p, 0, killed)
}

// signalAtRandom lands between calls too.
func (r *trial) signalAtRandom(s syscall.Signal) *process {
	p, delay := r.prepare(), time.Duration(r.random.Int64N(int64(10*time.Millisecond)))
	r.atRandom(func(*call) { time.AfterFunc(delay, func() { p.signal(s) }) })
	return p.start(r.T)
}

func killAtRandom(r *trial) {
	p := r.signalAtRandom(syscall.SIGKILL)
	r.perhapsMoveHost(p)
	r.fired.Store(p.exits(r.T, 0, killed) == killed)
	r.settle(p, 0, killed)
}

// killTwice kills the rerun too, early, while it deals with what the first run left.
func killTwice(r *trial) {
	p := r.signalAtRandom(syscall.SIGKILL)
	if p.exits(r.T, 0, killed) == killed {
		r.checkSafe()
		p = r.prepare()
		r.at(1+r.random.IntN(12), func(c *call) bool { return c.changes }, killAfter(p))
		p.start(r.T)
	}
	r.settle(p, 0, killed)
}

func terminate(r *trial) {
	p := r.signalAtRandom(syscall.SIGTERM)
	if p.exits(r.T, 0, terminated) == terminated && p.result(r.T).Status != report.Cancelled {
		r.Error("the report does not say that the run was cancelled")
	}
	r.settle(p, 0, terminated)
}

// midway picks the calls that carry a task's records or record its end.
func midway(c *call) bool { return c.is("rename2", "/task-") || c.is("/_bulk", "") }

// terminateInAStall stalls every call from one on. No time-out would end them within the test.
func terminateInAStall(inCommit bool) func(*trial) {
	return func(r *trial) {
		r.timeout = time.Hour
		p, pick := r.prepare(), midway
		if inCommit {
			pick = commitSteps()
		}
		signalled := make(chan time.Time, 1)
		r.at(3, pick, func(c *call) {
			r.wire.set(stall)
			time.AfterFunc(time.Second, func() { signalled <- time.Now(); p.signal(syscall.SIGTERM) })
			stall(c)
		})
		p.start(r.T).exits(r.T, terminated)
		r.Logf("exited %s after the signal", time.Since(<-signalled).Round(time.Second/10))
		r.settle(p, terminated)
	}
}

// killMidway leaves two tasks of three finished.
func (r *trial) killMidway() *process {
	p := r.prepare()
	r.at(2, midway, killAfter(p))
	p.start(r.T).exits(r.T, killed)
	return p
}

func resumeOnAnotherHost(r *trial) {
	p := r.killMidway()
	r.moveHost(0)
	if resumed := r.settle(p, killed).Tasks.Resumed; resumed < 2 {
		r.Errorf("resumed %d tasks", resumed)
	}
}

// pauseHolder has a paused run keep the lock from its own host, and then wake to find that
// another host has finished its work.
func pauseHolder(r *trial) {
	p, paused := r.prepare(), make(chan struct{})
	r.at(1, midway, func(c *call) {
		p.signal(syscall.SIGSTOP)
		c.forward()
		close(paused)
	})
	p.start(r.T)
	<-paused
	r.prepare().start(r.T).exits(r.T, report.ExitOutage)
	r.moveHost(time.Hour)
	r.settle(r.prepare().start(r.T), 0)
	p.signal(syscall.SIGCONT)
	p.exits(r.T, report.ExitOutage, report.ExitFailed)
	r.checkDone(1)
}

// leaveZombie kills a run whose parent does not wait for it.
func leaveZombie(r *trial) {
	p, dead := r.prepare(), make(chan struct{})
	zombie := exec.Command(p.cmd.Path, p.cmd.Args[1:]...)
	zombie.Dir, zombie.Env = p.cmd.Dir, p.cmd.Env
	r.at(2, midway, func(*call) { <-dead })
	must(r.T, zombie.Start())
	defer func() { _ = zombie.Wait() }()
	eventually(r.T, "the run to get midway", r.fired.Load)
	must(r.T, zombie.Process.Kill())
	eventually(r.T, "a zombie", func() bool {
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", zombie.Process.Pid))
		return strings.Contains(string(stat), ") Z")
	})
	close(dead)
	r.settle(p.start(r.T), 0)
}

// killInBegin kills a run that has made its staging, and has yet to write that down.
func killInBegin(r *trial) {
	p := r.prepare()
	r.at(1, func(c *call) bool { return c.is("mkdirs", ".staging") || c.is("PUT ", "") }, killAfter(p))
	r.settle(p.start(r.T), killed)
}

// removeOutputAfterKill tidies up after a run that had committed, as its user well might.
func removeOutputAfterKill(r *trial) {
	p := r.prepare()
	r.at(1, func(c *call) bool { return c.is("rename2", ".done") }, killAfter(p))
	p.start(r.T).exits(r.T, killed)
	for _, name := range r.find("part__2") {
		must(r.T, r.hdfs.Remove(name))
	}
	r.settle(p, killed)
}

// killInTheLastGap kills a run whose journal has just gone, and retries where only a run key can tell.
func killInTheLastGap(r *trial) {
	p := r.prepare("--run-key", "monday")
	r.at(1, func(c *call) bool { return c.is("delete", "/run.json") }, killAfter(p))
	p.start(r.T).exits(r.T, killed)
	r.moveHost(time.Hour)
	r.prepare("--run-key", "monday").start(r.T).exits(r.T, 0)
	r.mayLitter = true // the key is remembered there
	r.checkDone(1)
}

func (r *trial) failsWith(p *process, cause string) {
	r.Helper()
	p.exits(r.T, report.ExitFailed)
	if failure := p.result(r.T).Error; !strings.Contains(failure, cause) {
		r.Fatalf("the error does not say %q: %s", cause, failure)
	}
	r.fired.Store(true)
}

func (r *trial) wantNoStaging() {
	if left := r.find(".sluice"); left != nil {
		r.Fatalf("a run that cannot be resumed left %v", left)
	}
}

func changeInput(r *trial) {
	r.input, r.tasks = newInput(1500, 0), 12
	r.input.path = path.Join(r.dir, "in.csv")
	testenv.PutHDFS(r.T, r.hdfs, r.input.path, slices.Concat(r.input.text, []byte("0,0,withdrawn\n")))
	testenv.PutHDFS(r.T, r.hdfs, r.input.path+"-next", r.input.text)
	r.at(2, midway, func(*call) {
		if err := r.hdfs.Rename(r.input.path+"-next", r.input.path); err != nil {
			r.Error(err)
		}
	})
	p := r.prepare().start(r.T)
	r.failsWith(p, "changed while the job was running")
	r.wantNoStaging()
	r.settle(p, report.ExitFailed)
}

func exceedQuota(r *trial) {
	r.cluster.admin(r.T, "-setQuota", "14", r.dir)
	p := r.prepare().start(r.T)
	r.failsWith(p, "quota")
	r.cluster.admin(r.T, "-clrQuota", r.dir)
	r.settle(p, report.ExitFailed)
}

func refusePermission(r *trial) {
	job := strings.ReplaceAll(string(r.job()), fmt.Sprintf(`"hdfsUsername":%q`, r.cluster.user), `"hdfsUsername":"stranger"`)
	p := newProcess(r.T, r.cluster.binary, r.state, []byte(job)).start(r.T)
	r.failsWith(p, "permission denied")
	r.wantNoStaging()
	r.settle(p, report.ExitFailed)
}

// runRival starts another job on the same target, at a random call of the first.
func runRival(r *trial) {
	first := r.prepare()
	r.tasks--
	second, reached, lead := r.prepare(), make(chan struct{}), time.Duration(r.random.Int64N(int64(time.Second)))
	r.atRandom(func(*call) {
		close(reached)
		select {
		case <-second.ended:
		case <-time.After(lead):
		}
	})
	first.start(r.T)
	select {
	case <-reached:
	case <-first.ended:
	}
	second.start(r.T)
	allowed, runs := []int{0}, 0
	if r.flow.name == "nonConflict" {
		allowed = append(allowed, report.ExitFailed)
	}
	for _, p := range []*process{first, second} {
		if p.exits(r.T, allowed...) == 0 {
			r.checkAccount(p)
			runs++
		}
	}
	if runs != 3-len(allowed) {
		r.Fatalf("%d runs succeeded", runs)
	}
	r.checkDone(runs)
}
