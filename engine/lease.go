package engine

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/sluice/sluice/engine/retry"
)

// ErrHeld means that a live run holds a lock.
var ErrHeld = errors.New("another run holds the lock")

const (
	renewEvery = 5 * time.Second
	// A holder on another host is dead once we have watched it not renew for this long,
	deadAfter = 30 * time.Second
	// or once its last renewal is so old that no difference between the clocks explains it.
	longDead = 15 * time.Minute

	releaseTimeout = 3 * time.Second
)

// Lease is a lock that a dead holder loses by itself.
//
// It needs only a store whose listings show finished writes. A contender makes an empty file whose
// name says who it is, and holds the lock if it then lists no other. A holder renews by making a
// newer file before it removes the older, and has lost the lock if it finds its file gone.
type Lease struct {
	folder Folder
	prefix string
	lost   context.Context
	stop   func()

	renewed atomic.Int64 // own.renewed, as of the last renewal that held

	turn  chan struct{} // a mutex that a context can give up on
	own   claim
	stale []claim // ours, and perhaps still there
}

type claim struct {
	machine string
	pid     int
	token   string
	renewed int64 // Unix milliseconds
}

func (c claim) String() string {
	return fmt.Sprintf("%s.%d.%s.%d", c.machine, c.pid, c.token, c.renewed)
}

func parseClaim(text string) (claim, bool) {
	parts := strings.Split(text, ".")
	if len(parts) != 4 {
		return claim{}, false
	}
	pid, pidErr := strconv.Atoi(parts[1])
	renewed, timeErr := strconv.ParseInt(parts[3], 10, 64)
	return claim{parts[0], pid, parts[2], renewed}, pidErr == nil && timeErr == nil
}

// machineID is equal only for processes that can see each other's process ids.
func machineID() string {
	host, _ := os.Hostname()
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	return digest(host, string(boot), namespace)
}

func processEnded(pid int) bool {
	process, err := os.FindProcess(pid)
	if err != nil {
		return true
	}
	defer func() { _ = process.Release() }()
	return errors.Is(process.Signal(syscall.Signal(0)), os.ErrProcessDone) || processIn(pid, endedStates)
}

// A process that has ended keeps its id until its parent waits for it.
const (
	endedStates  = "ZX"
	pausedStates = "Tt"
)

// processIn reports false where the system does not tell.
func processIn(pid int, states string) bool {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	at := bytes.LastIndexByte(stat, ')') + len(") ")
	return at < len(stat) && strings.IndexByte(states, stat[at]) >= 0
}

// Acquire takes the named lock in a folder, from a dead holder if need be. If a live one has it,
// Acquire waits for its turn or, with wait false, fails with ErrHeld.
func Acquire(ctx context.Context, folder Folder, name string, wait bool) (*Lease, error) {
	l := &Lease{folder: folder, prefix: name + ".lock.", turn: make(chan struct{}, 1)}
	l.own = claim{machine: machineID(), pid: os.Getpid(), token: randomID(8)}
	for {
		l.own.renewed = time.Now().UnixMilli()
		if err := folder.Claim(ctx, l.file(l.own)); err != nil {
			_ = l.withdraw(ctx) // the claim may have been made all the same
			return nil, err
		}
		claims, err := l.claims(ctx)
		if err == nil && slices.Equal(claims, []claim{l.own}) {
			l.renewed.Store(l.own.renewed)
			l.keepRenewed(ctx)
			return l, nil
		}
		l.stale = append(l.stale, l.own)
		if err == nil {
			err = l.removeStale(ctx)
		}
		if err != nil {
			_ = l.withdraw(ctx)
			return nil, err
		}
		if err := l.awaitFree(ctx, wait); err != nil {
			return nil, err
		}
	}
}

func (l *Lease) file(c claim) string { return l.prefix + c.String() }

func (l *Lease) claims(ctx context.Context) ([]claim, error) {
	names, err := l.folder.List(ctx)
	var claims []claim
	for _, name := range names {
		if rest, ok := strings.CutPrefix(name, l.prefix); ok {
			if c, ok := parseClaim(rest); ok {
				claims = append(claims, c)
			}
		}
	}
	return claims, err
}

// awaitFree returns once no claim is left, removing those of the dead.
func (l *Lease) awaitFree(ctx context.Context, wait bool) error {
	firstSeen := map[claim]time.Time{}
	listedBefore := map[string]bool{} // by token
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		// The random pause parts contenders that started together.
		if err := retry.Sleep(ctx, pause/2+rand.N(pause)); err != nil {
			return err
		}
		claims, err := l.claims(ctx)
		if err != nil {
			return err
		}
		free := true
		for _, c := range claims {
			_, seen := firstSeen[c]
			if !seen {
				firstSeen[c] = time.Now()
			}
			here, age := c.machine == l.own.machine, time.Since(time.UnixMilli(c.renewed))
			silent := here && age > deadAfter || time.Since(firstSeen[c]) > deadAfter
			// A paused holder would wake in the middle of a step, so it keeps the lock as long as it can.
			paused := here && processIn(c.pid, pausedStates)
			switch {
			case here && processEnded(c.pid), silent && !paused, age > longDead:
				if err := l.folder.Remove(ctx, l.file(c)); err != nil {
					return err
				}
			// A container that is started again has the process id of the one that died.
			case !wait && here && (c.pid != l.own.pid || !seen && listedBefore[c.token]):
				return fmt.Errorf("%w in %s: process %d on this host", ErrHeld, l.folder.URL(), c.pid)
			case !wait && !seen && listedBefore[c.token]:
				return fmt.Errorf("%w in %s: process %d on another host", ErrHeld, l.folder.URL(), c.pid)
			default:
				free = false
			}
		}
		if free {
			return nil
		}
		for _, c := range claims {
			listedBefore[c.token] = true
		}
	}
}

func (l *Lease) keepRenewed(ctx context.Context) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	lost, lose := context.WithCancelCause(context.Background())
	var renewing sync.WaitGroup
	l.lost, l.stop = lost, func() { cancel(); renewing.Wait() }
	renewing.Go(func() {
		for retry.Sleep(ctx, renewEvery) == nil {
			// Any other failure is an outage, which keeps contenders out as well.
			if err := l.renew(ctx); errors.Is(err, ErrHeld) {
				lose(err)
				return
			}
		}
	})
}

func (l *Lease) inTurn(ctx context.Context, step func() error) error {
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
		return step()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (l *Lease) renew(ctx context.Context) error {
	return l.inTurn(ctx, func() error {
		next := l.own
		next.renewed = time.Now().UnixMilli()
		err := l.folder.Claim(ctx, l.file(next))
		if err == nil {
			if err = l.check(ctx); err == nil {
				l.own, next = next, l.own
				l.renewed.Store(l.own.renewed)
			}
		}
		l.stale = append(l.stale, next)
		return errors.Join(err, l.removeStale(ctx))
	})
}

// overdue reports whether the holder has been silent for so long that it may have been taken for dead.
func (l *Lease) overdue() bool { return time.Since(time.UnixMilli(l.renewed.Load())) > deadAfter/2 }

// Check fails with ErrHeld if the lock has been taken away.
func (l *Lease) Check(ctx context.Context) error {
	return l.inTurn(ctx, func() error { return l.check(ctx) })
}

func (l *Lease) check(ctx context.Context) error {
	claims, err := l.claims(ctx)
	if err == nil && !slices.Contains(claims, l.own) {
		return fmt.Errorf("%w in %s: it took this run for dead", ErrHeld, l.folder.URL())
	}
	return err
}

// Release gives the lock up. A file that it cannot remove counts as a dead holder's.
func (l *Lease) Release() {
	l.stop()
	_ = l.withdraw(context.Background())
}

func (l *Lease) withdraw(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout)
	defer cancel()
	l.stale = append(l.stale, l.own)
	return l.removeStale(ctx)
}

func (l *Lease) removeStale(ctx context.Context) error {
	for ; len(l.stale) > 0; l.stale = l.stale[1:] {
		if err := l.folder.Remove(ctx, l.file(l.stale[0])); err != nil {
			return err
		}
	}
	return nil
}
