package engine

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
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
