package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/engine/report"
	"github.com/sluice/sluice/engine/retry"
)

// slot is a chunk with what the engine knows about it.
type slot struct {
	Chunk
	ready, skip bool
	ends        staged
	dirty       dirtyLines
}

// attempt is one try at a task.
type attempt struct {
	run     *execution
	task    *pending
	id      string
	ctx     context.Context
	cancel  context.CancelCauseFunc
	stopAll context.CancelCauseFunc
	source  Source
	sink    Sink
	applied atomic.Int64

	follows *attempt // after a handover
	ended   chan struct{}
	failed  bool // set before ended is closed

	// Guarded by the pool.
	cutting, drained, writing bool
	inFlight                  []*slot

	mu     sync.Mutex // a sink reports late rejections from its own goroutines
	result taskResult
	late   dirtyLines
}

// taskResult is the journal's record of a finished task.
type taskResult struct {
	Task    int                 `json:"task"`
	Attempt string              `json:"attempt"`
	Records report.Records      `json:"records"`
	Bytes   int64               `json:"bytes"`
	Lines   int64               `json:"lines,omitempty"`
	Empty   []int               `json:"empty,omitempty"` // inputs that were null in every record
	Groups  []report.DirtyGroup `json:"groups,omitempty"`
	Receipt Receipt             `json:"receipt"`
	// Stopped marks a task that the error limit cut short, journalled for its dirty records.
	Stopped bool `json:"stopped,omitempty"`

	spool spool // its dirty records, until they are in the journal
}

func (x *execution) newAttempt(ctx context.Context, task *pending, stopAll context.CancelCauseFunc) *attempt {
	a := &attempt{run: x, task: task, id: randomID(8), stopAll: stopAll, ended: make(chan struct{})}
	a.ctx, a.cancel = context.WithCancelCause(ctx)
	a.result = taskResult{Task: task.ID, Attempt: a.id, spool: spool{state: x.state}}
	for i := range x.plan.Columns {
		a.result.Empty = append(a.result.Empty, i)
	}
	return a
}

// do runs a step unless the attempt has failed, and fails it if the step does.
func (a *attempt) do(step func() error) {
	if a.ctx.Err() != nil {
		return
	}
	if err := guarded(step); err != nil {
		a.fail(err)
	}
}

// fail ends the attempt, and at once the whole run too if trying again cannot help. After a
// handover, the task before is first left to finish, so that its work is kept.
func (a *attempt) fail(err error) {
	if a.ctx.Err() == nil && !retry.IsTransient(err) && a.follows == nil {
		a.stopAll(err)
	}
	a.cancel(err)
}

// cut fills a chunk from the source. Calls do not overlap.
func (a *attempt) cut(s *slot) (err error) {
	x := a.run
	lap := x.clock.start()
	if a.source == nil {
		var follows Sink
		if a.follows != nil {
			follows = a.follows.sink
		}
		a.sink, err = x.writer.Open(a.ctx, x.record.Writer, Attempt{
			Task: a.task.Task, ID: a.id, Follows: follows, Dirty: a.rejectLate, Applied: func(n int64) { a.applied.Add(n) },
		})
		lap(inWriter)
		if err != nil {
			a.sink = nil
			return fmt.Errorf("%s: %w", x.spec.Writer.Name, err)
		}
		if a.source, err = x.reader.Open(a.ctx, x.plan, a.task.Task); err != nil {
			a.source = nil
			return fmt.Errorf("%s: %w", x.spec.Reader.Name, err)
		}
	}
	s.reset(x.throttle.chunkBytes(x.plan.Tree != nil))
	err = a.source.Next(a.ctx, &s.Chunk)
	lap(inReader)
	a.result.Bytes += s.Bytes
	a.result.Lines += s.Lines
	x.meter.bytes.Add(s.Bytes)
	return err
}

func (c *Chunk) reset(maxBytes int) {
	c.Reset()
	c.MaxBytes, c.Bytes, c.Lines = maxBytes, 0, 0
}

// prepare does all the work on a chunk that needs no order.
func (a *attempt) prepare(s *slot) (err error) {
	x := a.run
	lap := x.clock.start()
	s.dirty.reset()
	if err := a.source.Decode(&s.Chunk); err != nil {
		return err
	}
	lap(inReader)
	if err := x.throttle.admit(a.ctx, &s.Chunk); err != nil {
		return err
	}
	lap(throttled)
	if len(s.Origins) == 0 {
		return nil
	}
	if s.ends, err = x.pipeline.apply(&s.Batch, lap); err != nil {
		return err
	}
	if s.Len() > 0 {
		err = a.sink.Encode(&s.Chunk)
	}
	lap(inWriter)
	s.dirty.addRejects(x.pipeline, &s.Batch, s.ends, 0)
	return err
}

// write counts a chunk and hands it to the sink. Calls do not overlap, and go in the source's order.
func (a *attempt) write(s *slot) error {
	x := a.run
	copying := x.plan.Tree != nil
	if len(s.Origins) == 0 && !copying {
		return nil
	}
	a.result.Records.Read += int64(len(s.Origins))
	a.result.Records.Filtered += int64(s.Filtered())
	x.meter.records.Add(int64(len(s.Origins)))
	a.result.Empty = slices.DeleteFunc(a.result.Empty, func(i int) bool {
		return slices.Contains(s.AsRead()[i].Nulls, record.Present)
	})
	// A chunk that breaks the limit is not written.
	if err := a.saveDirty(&s.dirty); err != nil || s.Len() == 0 && !copying {
		return err
	}
	known := len(s.Rejects)
	lap := x.clock.start()
	err := a.sink.Write(a.ctx, &s.Chunk)
	lap(inWriter)
	if err != nil {
		return err
	}
	s.dirty.reset()
	s.dirty.addRejects(x.pipeline, &s.Batch, s.ends, known)
	return a.saveDirty(&s.dirty)
}

func (a *attempt) saveDirty(lines *dirtyLines) error {
	if lines.count == 0 {
		return nil
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.saveDirtyLocked(lines)
}

func (a *attempt) saveDirtyLocked(lines *dirtyLines) error {
	a.result.Records.Dirty += lines.count
	a.result.Groups = mergeGroups(a.result.Groups, lines.groups, 0)
	if err := a.result.spool.write(lines.text); err != nil {
		return fmt.Errorf("saving dirty records: %w", err)
	}
	return a.run.countDirty(lines.count)
}

func (a *attempt) rejectLate(held Held, reject record.Reject) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.late.reset()
	a.late.add(a.run.pipeline, held, reject, inWriter)
	if err := a.saveDirtyLocked(&a.late); err != nil {
		a.stopAll(err)
	}
}

// end finishes the attempt, or gives it up if it has failed. No chunk is in flight.
func (a *attempt) end() error {
	defer a.cancel(nil)
	if a.source != nil {
		if err := guarded(a.source.Close); err != nil {
			a.fail(err)
		}
	}
	finished := false
	a.do(func() (err error) {
		defer a.run.clock.start()(inWriter)
		a.result.Receipt, err = a.sink.Finish(a.ctx)
		finished = err == nil
		return err
	})
	if !finished && a.sink != nil {
		_ = guarded(func() error { a.sink.Abort(); return nil })
	}
	a.do(a.reconcile)
	a.awaitTurn()
	a.do(func() error { return a.run.finish(a) })
	err := context.Cause(a.ctx)
	if err != nil {
		a.run.keepUnfinished(a)
	}
	a.follows, a.failed = nil, err != nil
	close(a.ended)
	return err
}

// awaitTurn keeps the finished tasks a prefix of the plan. If the task before is to run again, so is
// this one, as its records must come after that one's.
func (a *attempt) awaitTurn() {
	if a.follows == nil {
		return
	}
	if <-a.follows.ended; a.follows.failed {
		a.cancel(retry.Transient(errors.New("the task before this one broke off")))
	}
}

func (a *attempt) reconcile() error {
	n := &a.result.Records
	n.Written = a.result.Receipt.Records
	var err error
	if n.Read != n.Written+n.Filtered+n.Dirty {
		err = fmt.Errorf("%s: the counts do not add up: read %d, but written %d, filtered %d and dirty %d",
			a.task.Label, n.Read, n.Written, n.Filtered, n.Dirty)
	}
	return Refused(errors.Join(err, matchTotal(a.task.Label, "records", n.Read, a.task.Records)))
}

func matchTotal(what, unit string, read int64, total *int64) error {
	if total == nil || read == *total {
		return nil
	}
	return fmt.Errorf("%s: read %d %s where the source has %d", what, read, unit, *total)
}
