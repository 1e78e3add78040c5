// Package retry is the one policy by which sluice rides out passing faults.
package retry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"time"
)

const (
	// defaultBudget covers a NameNode failover or a search node's restart.
	defaultBudget = 2 * time.Minute

	firstPause   = 50 * time.Millisecond
	longestPause = 5 * time.Second
	logEvery     = 10 * time.Second
)

type transient struct{ error }

func (t transient) Unwrap() error { return t.error }

// Transient marks an error as one that may pass by itself.
func Transient(err error) error {
	if err == nil {
		return nil
	}
	return transient{err}
}

// IsTransient reports whether err is marked as passing, even if its budget is spent.
func IsTransient(err error) bool { return errors.As(err, new(transient)) }

// spent keeps an outer retry loop from spending the budget again.
type spent struct{ error }

func (s spent) Unwrap() error { return s.error }

// Policy says how long to keep trying. The zero value is usable.
type Policy struct {
	Budget time.Duration // for one outage; 0 is two minutes
	Log    *slog.Logger
}

// Do calls try until it succeeds, fails with an error that is not transient, or the budget is spent.
func (p Policy) Do(ctx context.Context, what string, try func() error) error {
	outage := p.Outage(what)
	for {
		err := try()
		if err == nil {
			return nil
		}
		if err := outage.Wait(ctx, err); err != nil {
			return err
		}
	}
}

// Outage paces a loop that Do does not fit. It is for one goroutine.
type Outage struct {
	policy        Policy
	what          string
	began, logged time.Time
	pause         time.Duration
}

// Outage returns the pacing for one operation. The budget runs from its first failure.
func (p Policy) Outage(what string) *Outage { return &Outage{policy: p, what: what} }

// Progressed starts the budget anew, as some of the work got through.
func (o *Outage) Progressed() { o.began, o.pause = time.Time{}, 0 }

// Wait pauses and returns nil if the operation that failed with err should be tried again.
// Otherwise it returns the error to give up with.
func (o *Outage) Wait(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if !IsTransient(err) || errors.As(err, new(spent)) {
		return err
	}
	if o.began.IsZero() {
		o.began = time.Now()
	}
	budget := cmp.Or(o.policy.Budget, defaultBudget)
	left := budget - time.Since(o.began)
	if left <= 0 {
		return spent{fmt.Errorf("gave up after %s: %w", budget, err)}
	}
	if o.policy.Log != nil && time.Since(o.logged) >= logEvery {
		o.logged = time.Now()
		o.policy.Log.Warn("retrying "+o.what, "error", err.Error(), "left", left.Round(time.Second).String())
	}
	o.pause = min(max(2*o.pause, firstPause), longestPause)
	return Sleep(ctx, min(o.pause/2+rand.N(o.pause/2), left))
}

// Sleep waits for d, or until ctx ends.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
