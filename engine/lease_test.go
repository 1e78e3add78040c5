package engine

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

func mustAcquire(t *testing.T, folder Folder, wait bool) *Lease {
	t.Helper()
	lease, err := Acquire(t.Context(), folder, "x", wait)
	if err != nil {
		t.Fatal(err)
	}
	return lease
}

func plant(t *testing.T, folder Folder, c claim) {
	t.Helper()
	c.token, c.renewed = "other", time.Now().UnixMilli()
	if err := folder.Claim(t.Context(), "x.lock."+c.String()); err != nil {
		t.Error(err)
	}
}

func TestHoldersTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		folder := LocalFolder(t.TempDir())
		var inside atomic.Int32
		var all sync.WaitGroup
		for range 8 {
			all.Go(func() {
				defer mustAcquire(t, folder, true).Release()
				if inside.Add(1) > 1 {
					t.Error("two hold the lock")
				}
				time.Sleep(3 * deadAfter)
				inside.Add(-1)
			})
		}
		all.Wait()
	})
}

func TestTheLockOfAnEndedProcessIsTakenAtOnce(t *testing.T) {
	ended := exec.Command("go", "version")
	if err := ended.Run(); err != nil {
		t.Fatal(err)
	}
	folder := LocalFolder(t.TempDir())
	plant(t, folder, claim{machine: machineID(), pid: ended.Process.Pid})
	mustAcquire(t, folder, false).Release()
}

func TestAHolderOnAnotherHostIsAliveWhileItRenews(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		folder := LocalFolder(t.TempDir())
		plant(t, folder, claim{machine: "far"})
		time.AfterFunc(renewEvery, func() { plant(t, folder, claim{machine: "far"}) })
		if _, err := Acquire(t.Context(), folder, "x", false); !errors.Is(err, ErrHeld) {
			t.Fatalf("got %v beside a live holder", err)
		}
		began := time.Now()
		mustAcquire(t, folder, false).Release()
		if waited := time.Since(began); waited < deadAfter {
			t.Errorf("took a silent holder for dead after %s", waited)
		}
	})
}

func TestAHolderOnThisHostKeepsTheLockWhilePaused(t *testing.T) {
	holder := exec.Command("sleep", "600")
	if err := holder.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = holder.Process.Kill(), holder.Wait() }()
	become := func(signal syscall.Signal, states string) {
		for _ = holder.Process.Signal(signal); !processIn(holder.Process.Pid, states); {
			time.Sleep(time.Millisecond)
		}
	}
	folder := LocalFolder(t.TempDir())
	silent := claim{machineID(), holder.Process.Pid, "other", time.Now().Add(-2 * deadAfter).UnixMilli()}
	if err := folder.Claim(t.Context(), "x.lock."+silent.String()); err != nil {
		t.Fatal(err)
	}
	become(syscall.SIGSTOP, pausedStates)
	if _, err := Acquire(t.Context(), folder, "x", false); !errors.Is(err, ErrHeld) {
		t.Fatalf("got %v beside a paused holder", err)
	}
	become(syscall.SIGKILL, endedStates)
	plant(t, folder, silent)
	mustAcquire(t, folder, false).Release()
}

func TestADeadHolderMayHaveHadOurProcessID(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		folder := LocalFolder(t.TempDir())
		plant(t, folder, claim{machine: machineID(), pid: os.Getpid()})
		mustAcquire(t, folder, false).Release()
	})
}

func TestAHolderThatWasTakenForDeadKnows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		lease := mustAcquire(t, LocalFolder(dir), false)
		defer lease.Release()
		if err := os.Remove(filepath.Join(dir, lease.file(lease.own))); err != nil {
			t.Fatal(err)
		}
		<-lease.lost.Done()
		if err := lease.Check(t.Context()); !errors.Is(err, ErrHeld) {
			t.Errorf("Check gave %v", err)
		}
	})
}
