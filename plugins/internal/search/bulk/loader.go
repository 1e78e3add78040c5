package bulk

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/plugins/internal/search"
)

const (
	defaultItems = 5000
	defaultBytes = 5 << 20
	// backlogBytes bounds the full requests that wait for their lanes in an ordered load. They keep
	// the other lanes fed while the server dwells on one request, as it does to write a segment.
	backlogBytes = 40 << 20
	// longestWait is how long an item of a slow job waits for its request to fill.
	longestWait = time.Second
	// replyFilter keeps each item's status, without which the good items would vanish from the
	// reply and the positions shift.
	replyFilter = "error,status,items.*.status,items.*.error,items.*.result,items.*.failure_store"
)

// Options steer a Loader.
type Options struct {
	Index string     // for items that name none; empty if all do
	Type  string     // the mapping type, on Elasticsearch 6, which then needs Index
	Query url.Values // such as pipeline

	// Lanes is how many requests may be in flight. Memory is about twice that many requests, and backlogBytes.
	Lanes int
	// Ordered applies the items of one id in the order in which they were added.
	Ordered bool
	// After is a loader with the same lanes that is finishing. Each lane starts once its own there has ended.
	After *Loader
	// MaxItems and MaxBytes bound a request; 0 is 5,000 and 5 MiB. A larger item goes alone.
	MaxItems, MaxBytes int

	// Strict makes an item that the server cannot parse fail the load, instead of being dirty.
	Strict bool
	// DirtyWhenSpent makes items dirty once their retry budget is spent, instead of failing the load.
	DirtyWhenSpent bool

	// Dirty and Applied are as in engine.Attempt. Applied may be nil; with no Dirty, an item that
	// is refused fails the load.
	Dirty   func(engine.Held, record.Reject)
	Applied func(items int64)
}

// Totals counts what the server acknowledged.
type Totals struct {
	Written int64 `json:"written"`
	Bytes   int64 `json:"bytes"`
	// The rest are parts of Written.
	Created   int64 `json:"created,omitempty"`   // known to have made a new document
	Deletes   int64 `json:"deletes,omitempty"`   // whether or not there was a document
	Unchanged int64 `json:"unchanged,omitempty"` // an update that changed nothing, or a document that a pipeline dropped
	Outdated  int64 `json:"outdated,omitempty"`  // the index has that version, or a later one
}

// Add adds u to t.
func (t *Totals) Add(u Totals) {
	t.Written += u.Written
	t.Bytes += u.Bytes
	t.Created += u.Created
	t.Deletes += u.Deletes
	t.Unchanged += u.Unchanged
	t.Outdated += u.Outdated
}

// Loader sends items, several requests at a time. End it with Finish or Abort.
//
// Items gather in queues, from which senders take a whole request when they are free. In an ordered
// load each sender has its own queue, chosen by id, and settles one request before it takes the next.
type Loader struct {
	client  *search.Client
	opts    Options
	path    string
	query   url.Values
	ctx     context.Context
	cancel  context.CancelCauseFunc
	senders sync.WaitGroup
	ended   []chan struct{} // by lane
	backlog *atomic.Int64   // the bytes of full requests, here and in the loaders before and after

	mu       sync.Mutex
	changed  *sync.Cond
	queues   []queue
	maxBytes int
	stalled  bool // Add is waiting for room
	closed   bool
	totals   Totals
}

type queue struct {
	*request
	due  bool
	full []*request // older than request, the oldest first
}

// New starts a loader, which lives no longer than ctx.
func New(ctx context.Context, client *search.Client, opts Options) *Loader {
	opts.Lanes, opts.MaxItems = max(opts.Lanes, 1), cmp.Or(opts.MaxItems, defaultItems)
	l := &Loader{client: client, opts: opts, query: url.Values{}, maxBytes: cmp.Or(opts.MaxBytes, defaultBytes)}
	for _, part := range []string{opts.Index, opts.Type, "_bulk"} {
		if part != "" {
			l.path += search.Path(part)
		}
	}
	maps.Copy(l.query, opts.Query)
	l.query.Set("filter_path", replyFilter)
	l.changed = sync.NewCond(&l.mu)
	l.ctx, l.cancel = context.WithCancelCause(ctx)

	l.queues = []queue{{request: newRequest()}}
	for opts.Ordered && len(l.queues) < opts.Lanes {
		l.queues = append(l.queues, queue{request: newRequest()})
	}
	if l.backlog = new(atomic.Int64); opts.After != nil {
		l.backlog = opts.After.backlog
	}
	l.opts.After = nil // or every loader would keep all those before it
	for lane := range opts.Lanes {
		q, ended := &l.queues[lane%len(l.queues)], make(chan struct{})
		l.ended = append(l.ended, ended)
		l.senders.Go(func() {
			defer close(ended)
			if opts.After != nil {
				select {
				case <-opts.After.ended[lane]:
				case <-l.ctx.Done():
				}
			}
			l.serve(q)
		})
	}
	go l.tick()
	return l
}

// Add copies the buffer's items, waiting while the server is behind. Calls must not overlap.
func (l *Loader) Add(b *Buffer) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i := range b.entries {
		e := &b.entries[i]
		q := &l.queues[e.key%uint64(len(l.queues))]
		for !l.fits(q, e) {
			if l.ctx.Err() != nil {
				return context.Cause(l.ctx)
			}
			if l.opts.Ordered && l.backlog.Load() < backlogBytes {
				l.backlog.Add(q.size())
				q.full, q.request, q.due = append(q.full, q.request), newRequest(), false
				l.changed.Broadcast()
				break
			}
			if !q.due || !l.stalled {
				q.due, l.stalled = true, true
				l.changed.Broadcast()
			}
			l.changed.Wait()
		}
		l.stalled = false
		if cap(q.entries) == 0 {
			q.reserve(min(l.opts.MaxItems, l.maxBytes/max(e.end-e.start, len(e.held.Record))), e)
		}
		q.take(b, e)
	}
	return context.Cause(l.ctx)
}

func (l *Loader) fits(q *queue, e *entry) bool {
	return len(q.entries) == 0 ||
		len(q.entries) < l.opts.MaxItems && len(q.body)+e.end-e.start <= l.maxBytes && len(q.held) < l.maxBytes
}

// Finish sends what is left, and waits until every item is acknowledged or dirty.
func (l *Loader) Finish() (Totals, error) {
	l.mu.Lock()
	l.closed = true
	l.changed.Broadcast()
	l.mu.Unlock()
	l.senders.Wait()
	err := context.Cause(l.ctx)
	l.cancel(nil)
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, q := range l.queues {
		spareRequests.Put(q.request)
	}
	l.queues = nil
	return l.totals, err
}

// Abort gives up what has not been acknowledged. No callback is made after it returns.
func (l *Loader) Abort() {
	l.cancel(nil)
	l.senders.Wait()
}

// tick sends the items of a slow job on their way, and wakes everyone when the load ends.
func (l *Loader) tick() {
	ticker := time.NewTicker(longestWait)
	defer ticker.Stop()
	for over := false; !over; {
		select {
		case <-ticker.C:
		case <-l.ctx.Done():
			over = true
		}
		l.mu.Lock()
		for i := range l.queues {
			l.queues[i].due = l.queues[i].due || !l.stalled && len(l.queues[i].entries) > 0
		}
		l.changed.Broadcast()
		l.mu.Unlock()
	}
}

func (l *Loader) serve(q *queue) {
	s := &sender{Loader: l, request: newRequest()}
	for l.exchange(q, s) {
		if err := s.settle(s.request.entries); err != nil {
			l.cancel(err)
		}
	}
	spareRequests.Put(s.request)
}

// exchange swaps the sender's settled request for the queue's next, or reports that there is none.
func (l *Loader) exchange(q *queue, s *sender) bool {
	s.request.reset()
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.ctx.Err() == nil {
		if len(q.full) > 0 {
			spareRequests.Put(s.request)
			s.request = q.full[0]
			q.full = slices.Delete(q.full, 0, 1)
			l.backlog.Add(-s.request.size())
			l.changed.Broadcast()
			return true
		}
		// While one slow lane holds up Add, the others go on with what they have.
		halfFull := 2*len(q.entries) >= l.opts.MaxItems || 2*len(q.body) >= l.maxBytes
		if len(q.entries) > 0 && (q.due || l.closed || l.stalled && halfFull) {
			q.request, s.request, q.due = s.request, q.request, false
			l.changed.Broadcast()
			return true
		}
		if l.closed {
			break
		}
		l.changed.Wait()
	}
	return false
}

func (l *Loader) count(t Totals) {
	l.mu.Lock()
	l.totals.Add(t)
	l.mu.Unlock()
	if l.opts.Applied != nil && t.Written > 0 {
		l.opts.Applied(t.Written)
	}
}

// shrink keeps later requests under a size that the server refused.
func (l *Loader) shrink(refused int) {
	const smallest = 64 << 10
	l.mu.Lock()
	defer l.mu.Unlock()
	l.maxBytes = min(l.maxBytes, max(refused/2, smallest))
}
