package engine

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"syscall"

	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/engine/report"
	"github.com/sluice/sluice/engine/retry"
)

// Signalled is the cause to cancel a run's context with, so that the exit code names the signal.
type Signalled struct{ Signal syscall.Signal }

func (s Signalled) Error() string { return "stopped by signal: " + s.Signal.String() }

type refused struct{ error }

func (r refused) Unwrap() error { return r.error }

// Refused marks a failure that a rerun cannot carry on from, and that left nothing visible
// changed. The engine aborts the run instead of keeping its work.
func Refused(err error) error {
	if err == nil {
		return nil
	}
	return refused{err}
}

type snapshotLost struct{ error }

func (s snapshotLost) Unwrap() error { return s.error }

// SnapshotLost marks a Snapshotter's failure that no task can get past, though a new plan may.
// The engine starts the entry over.
func SnapshotLost(err error) error { return snapshotLost{err} }

type usage struct{ error }

func (u usage) Unwrap() error { return u.error }

// Usage marks an error in how sluice was called, which exits as a bad job file does.
func Usage(err error) error {
	if err == nil {
		return nil
	}
	return usage{err}
}

var errLimit = errors.New("error limit exceeded")

// ExitCode returns the code that a process should end with after err.
func ExitCode(err error) int {
	var signalled Signalled
	switch {
	case err == nil:
		return report.ExitOK
	case errors.As(err, &signalled):
		return 128 + int(signalled.Signal)
	case errors.Is(err, errLimit):
		return report.ExitErrorLimit
	case errors.As(err, new(*job.Fault)), errors.As(err, new(usage)):
		return report.ExitBadJob
	case retry.IsTransient(err), errors.Is(err, ErrHeld), errors.As(err, new(snapshotLost)):
		return report.ExitOutage
	default:
		return report.ExitFailed
	}
}

func statusOf(err error) report.Status {
	switch {
	case err == nil:
		return report.Succeeded
	case errors.As(err, new(Signalled)), errors.Is(err, context.Canceled):
		return report.Cancelled
	default:
		return report.Failed
	}
}

// hopeless reports whether the work done so far is of no use to a rerun.
func hopeless(err error) bool {
	return errors.Is(err, errLimit) || errors.As(err, new(refused)) || errors.As(err, new(*job.Fault))
}

// guarded turns a plugin's panic into an error, so that the run still cleans up and reports.
func guarded(step func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("internal error, please report it: %v\n%s", cause, debug.Stack())
		}
	}()
	return step()
}
