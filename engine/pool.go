package engine

import (
	"context"
	"io"
	"slices"
	"sync"

	"github.com/sluice/sluice/engine/retry"
)

// pool runs tasks on a fixed number of workers.
//
// A worker takes one chunk all the way, so its data stays in one core's cache: it cuts the chunk
// from an open task, decodes, converts and encodes it, and then writes it if its turn has come.
// If not, it leaves the chunk for the worker that writes the one before, and cuts another. A
// further task is opened only when every open one is being cut, so one task can use every worker
// and slow sources are read side by side.
type pool struct {
	run     *execution
	ctx     context.Context
	cancel  context.CancelCauseFunc
	workers int
	ordered bool

	mu      sync.Mutex
	changed sync.Cond
	waiting []*pending
	open    []*attempt // least recently cut first
	ending  int        // attempts that are finishing, or pausing before a retry
	free    []*slot
	latest  *attempt // the one that was started last
	enders  sync.WaitGroup
}

// pending is a task that has not finished.
type pending struct {
	Task
	outage  *retry.Outage
	outages int
}

// mostOutages is how many failures of one task may each have the whole retry budget. Without a
// bound, a task that always fails halfway would never end.
const mostOutages = 5

// runTasks returns once all the tasks have finished, or all have stopped after the first failure.
func (x *execution) runTasks(ctx context.Context, tasks []Task) error {
	p := &pool{run: x, workers: x.env.Channels, ordered: x.binding.Ordered}
	p.changed.L = &p.mu
	p.ctx, p.cancel = context.WithCancelCause(ctx)
	defer p.cancel(nil)
	defer context.AfterFunc(p.ctx, func() { p.update(func() {}) })()
	for _, task := range tasks {
		p.waiting = append(p.waiting, &pending{Task: task, outage: x.env.Retry.Outage(task.Label)})
	}
	for range 2 * p.workers {
		p.free = append(p.free, &slot{})
	}

	var workers sync.WaitGroup
	for range p.workers {
		workers.Go(p.work)
	}
	workers.Wait()
	for _, a := range p.open {
		p.enders.Go(func() { _ = a.end() }) // the pool's own cause is the one to report
	}
	p.enders.Wait()
	return context.Cause(p.ctx)
}

func (p *pool) update(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	p.changed.Broadcast()
}

func (p *pool) work() {
	for {
		a, s := p.take()
		if a == nil {
			return
		}
		err := guarded(func() error { return a.cut(s) })
		atEnd := err == io.EOF //nolint:errorlint // a wrapped EOF is a broken input, not its end
		if err != nil && !atEnd {
			a.fail(err)
		}
		p.update(func() { a.cutting, a.drained = false, err != nil })
		if err == nil {
			a.do(func() error { return a.prepare(s) })
		}
		s.skip = err != nil
		p.deliver(a, s)
	}
}

// take waits for a free chunk and a task to cut it from. It returns nil when there is no more to do.
func (p *pool) take() (*attempt, *slot) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.ctx.Err() == nil && len(p.waiting)+len(p.open)+p.ending > 0 {
		if a := p.nextAttempt(); a != nil {
			s := p.free[len(p.free)-1]
			p.free = p.free[:len(p.free)-1]
			p.open = append(p.open, a)
			a.cutting, s.ready = true, false
			a.inFlight = append(a.inFlight, s)
			return a, s
		}
		p.changed.Wait()
	}
	return nil, nil
}

// nextAttempt takes the attempt to cut from out of the open ones, or starts one.
func (p *pool) nextAttempt() *attempt {
	if len(p.free) == 0 {
		return nil
	}
	busy := len(p.open) + p.ending
	mayStart := len(p.waiting) > 0 && len(p.open) < p.workers && busy <= p.workers && (!p.ordered || busy == 0 || p.mayHandOver())
	// A copy has no work to share out within a task, so it streams as many as it may.
	if !mayStart || p.run.plan.Tree == nil {
		for i, a := range p.open {
			if !a.cutting && !a.drained && a.ctx.Err() == nil {
				p.open = slices.Delete(p.open, i, i+1)
				return a
			}
		}
	}
	if !mayStart {
		return nil
	}
	task := p.waiting[0]
	p.waiting = p.waiting[1:]
	a := p.run.newAttempt(p.ctx, task, p.cancel)
	if p.ordered && busy > 0 {
		a.follows = p.latest
	}
	p.latest = a
	return a
}

// mayHandOver reports whether all that is left of the earlier tasks is their Finish.
func (p *pool) mayHandOver() bool {
	return p.run.binding.Handover && len(p.open) == 0 &&
		p.latest.ctx.Err() == nil && p.latest.task.ID < p.waiting[0].ID
}

// deliver marks a chunk as ready, and writes those whose turn has come unless another worker is at it.
func (p *pool) deliver(a *attempt, s *slot) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s.ready = true
	if a.writing {
		return
	}
	a.writing = true
	for len(a.inFlight) > 0 && a.inFlight[0].ready {
		head := a.inFlight[0]
		if !head.skip {
			p.mu.Unlock()
			a.do(func() error { return a.write(head) })
			p.mu.Lock()
		}
		a.inFlight = slices.Delete(a.inFlight, 0, 1)
		p.free = append(p.free, head)
		p.changed.Broadcast()
	}
	a.writing = false
	if len(a.inFlight) == 0 && (a.drained || a.ctx.Err() != nil) {
		p.open = slices.DeleteFunc(p.open, func(other *attempt) bool { return other == a })
		p.ending++
		// Finishing mostly waits for a disk or a server, so it does not hold a worker.
		p.enders.Go(func() { p.end(a) })
	}
}

func (p *pool) end(a *attempt) {
	err := a.end()
	again := false
	if err != nil && !p.run.binding.Once {
		// An attempt that moved data shows that the outage before it had passed.
		if a.result.Records.Read+a.result.Bytes > 0 && a.task.outages < mostOutages {
			a.task.outages++
			a.task.outage.Progressed()
		}
		err = a.task.outage.Wait(p.ctx, err)
		again = err == nil
	}
	if err != nil {
		p.cancel(err)
	}
	if again {
		p.run.forget(a)
	}
	p.update(func() {
		p.ending--
		if again {
			at, _ := slices.BinarySearchFunc(p.waiting, a.task.ID, func(t *pending, id int) int { return t.ID - id })
			p.waiting = slices.Insert(p.waiting, at, a.task)
		}
	})
}
