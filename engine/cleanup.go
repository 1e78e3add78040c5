package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/engine/retry"
)

// These bound the tidying after a failure. What is not done by then, the next run does.
const (
	cleanupTimeout = 20 * time.Second
	// hurriedCleanup is for a signal, which a kill soon follows, and for an outage that is still on.
	hurriedCleanup = 4 * time.Second
)

func cleanupContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
}

// lingering returns a context that ends hurriedCleanup after ctx does.
func lingering(ctx context.Context) (context.Context, context.CancelFunc) {
	later, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		if retry.Sleep(later, hurriedCleanup) == nil {
			cancel(context.Cause(ctx))
		}
	})
	return later, func() { stop(); cancel(nil) }
}

// tidying returns the context for a step of tidying up after cause, which may be nil. All the
// steps that must hurry share one deadline.
func (x *execution) tidying(ctx context.Context, cause error) (context.Context, context.CancelFunc) {
	if x.hurryBy.IsZero() && (ctx.Err() != nil || retry.IsTransient(cause)) {
		x.hurryBy = time.Now().Add(hurriedCleanup)
	}
	if !x.hurryBy.IsZero() {
		return context.WithDeadline(context.WithoutCancel(ctx), x.hurryBy)
	}
	ctx, stopLingering := lingering(ctx)
	ctx, cancel := context.WithTimeout(ctx, cleanupTimeout)
	return ctx, func() { cancel(); stopLingering() }
}

// stop tidies up after a failure: it saves the dirty records, and keeps or drops the work done.
func (x *execution) stop(ctx context.Context, cause error) {
	var err error
	switch {
	case x.startsOver(cause):
	case hopeless(cause): // the journal is about to go, so this is the only chance
		saving, cancel := lingering(ctx)
		defer cancel()
		err = x.saveDirty(saving)
	default:
		saving, cancel := x.tidying(ctx, cause)
		defer cancel()
		err = x.saveDirty(saving)
	}
	x.discardSpools()

	ctx, cancel := x.tidying(ctx, cause)
	defer cancel()
	writer, resumable := x.writer.(Resumer)
	held := x.lease.Check(ctx)
	switch finished := len(receiptsOf(x.results)); {
	case errors.Is(held, ErrHeld):
		err = errors.Join(err, x.leaveOvertaken(ctx))
	case x.record.Committing && !hopeless(cause):
		x.outcome.Notes = append(x.outcome.Notes, "The commit is unfinished. Run the same command again to finish it.")
	case resumable && finished > 0 && x.keepEach && !hopeless(cause) && !x.readsSnapshot():
		x.outcome.Notes = append(x.outcome.Notes, fmt.Sprintf(
			"%d of %d tasks are finished, and their work is kept. Run the same command again to do the rest.", finished, len(x.results)))
		if held == nil {
			err = errors.Join(err, writer.Suspend(ctx, x.record.Writer))
		}
	case held == nil:
		aborted := x.writer.Abort(ctx, x.record.Writer)
		if aborted == nil {
			aborted = x.forgetRun(ctx, x.record.Key)
		}
		err = errors.Join(err, aborted)
	}
	if err != nil {
		x.env.Log.Warn("could not tidy up; the next run will", "error", err)
	}
}

// leaveOvertaken ends a process that was taken for dead. If its run is over, it removes whatever it
// has written since.
func (x *execution) leaveOvertaken(ctx context.Context) error {
	if current, err := x.journal.run(ctx); err != nil || current != nil && current.ID == x.record.ID {
		return err
	}
	return x.removeOwnWork(ctx)
}

// removeOwnWork takes back what this process wrote for a run that has ended without it.
func (x *execution) removeOwnWork(ctx context.Context) error {
	err := x.writer.Abort(ctx, x.record.Writer)
	for _, result := range x.allResults() {
		if result != nil {
			err = errors.Join(err, x.journal.Remove(ctx, resultName(x.record.ID, result.Task)), x.journal.Remove(ctx, spoolName(result)))
		}
	}
	return err
}

// forgetRun removes all that tells of a run that has been ended.
func (x *execution) forgetRun(ctx context.Context, key string) error {
	_ = x.state.committed().Remove(ctx, key) // it is seldom there, and the folder may be read-only
	return x.journal.clear(ctx)
}
