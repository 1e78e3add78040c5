package engine

import (
	"context"
	"encoding/json"

	"github.com/sluice/sluice/engine/record"
)

// Writer is the output of one job entry.
//
// The order is Bind, Begin, Open for each task, then Commit or Abort. The steps may run in
// different processes: each calls Bind first, and shares only the state that Begin returned.
// Errors mean what they do for a Reader.
type Writer interface {
	// Target is the URL of what is written, from the settings alone and with no secret: an index,
	// a directory, or a directory and the start of its files' names. Entries are refused if one's
	// target is, or is a folder above, another's. It is empty for a stream. Files in name=value
	// folders of that directory count as the target's, and so do names that go on with "-sluice-".
	Target() string
	// Bind settles the columns, and checks what it can of the target. It changes nothing.
	Bind(ctx context.Context, offer Offer) (*Binding, error)
	// Begin prepares the target for a new run, and returns plain data that holds no secret.
	Begin(ctx context.Context, run Run) (json.RawMessage, error)
	// Open starts one attempt at a task. Many may be open at once, of the same task too.
	// The context lasts as long as the attempt.
	Open(ctx context.Context, state json.RawMessage, attempt Attempt) (Sink, error)
	// Commit publishes what the receipts name, which are in task order. After a failure or a
	// kill at any point, it is called again with the same arguments and finishes the work.
	Commit(ctx context.Context, state json.RawMessage, receipts []Receipt) (Outcome, error)
	// Abort removes what Begin and the tasks made, and restores what they changed.
	Abort(ctx context.Context, state json.RawMessage) error
	// Close frees connections.
	Close() error
}

// Offer is what a writer is asked to take.
type Offer struct {
	Schema record.Schema
	Plan   *Plan
	// AddOnly is set for a replay of dirty records: add them, whatever the write mode.
	AddOnly bool
	// Apart is set when tasks will run in several processes, so that no order holds between them.
	Apart bool
}

// Binding is a writer's answer to an Offer.
type Binding struct {
	// Columns has one entry for each column offered. The engine converts the values to these types.
	Columns []Output
	// Direct says that records show as they are written. Otherwise nothing shows before Commit.
	Direct bool
	// Ordered asks for tasks to run one after another, so that Sink.Write sees all the records in
	// source order. Chunks are still decoded and encoded in parallel.
	Ordered bool
	// Handover, with Ordered, lets a task start while those before it are still in Finish, so that
	// the target is not left idle between them. The writer keeps the order: see Attempt.Follows.
	Handover bool
	// Once says that writing a record twice doubles it, so no task is retried or resumed.
	Once bool
}

// Output is a column as the writer wants it.
type Output struct {
	record.Field
	Options record.Options
}

// Run names a run to its writer.
type Run struct {
	ID string // unique; lower-case letters and digits; sorts by time
	// Key is the same for every run of the same entry with the same variables. While a run
	// lasts, the engine keeps out others with its Key.
	Key string
	// Unrecorded lists the ids of earlier runs with this Key that ended in or just after Begin, so
	// that Abort was never called for them. A Keeper is not told: all else with its Key is dead.
	Unrecorded []string
}

// Attempt is one try at one task.
type Attempt struct {
	Task Task
	ID   string // unique; lower-case letters and digits
	// Follows is set after a Handover: the sink whose records go first, which takes no more.
	Follows Sink
	// Dirty reports a record that the target refused after Write had returned. It may be
	// called from any goroutine until Finish or Abort returns.
	Dirty func(Held, record.Reject)
	// Applied counts records as the target of a Direct writer acknowledges them.
	Applied func(records int64)
}

// Sink takes the records of one attempt.
type Sink interface {
	// Encode does the work that needs no order, keeping its result in the chunk's WriterState.
	// The batch has no dropped rows, and Encode may reject some. It runs on many chunks at once,
	// and beside Write.
	Encode(c *Chunk) error
	// Write takes the chunks in order, and keeps no reference to them. It may still reject rows.
	Write(ctx context.Context, c *Chunk) error
	// Finish makes all that was written durable.
	Finish(ctx context.Context) (Receipt, error)
	// Abort gives up the attempt. It is called unless Finish succeeded.
	Abort()
}

// Receipt is a sink's own account of a finished task.
type Receipt struct {
	Records int64           `json:"records"`
	Bytes   int64           `json:"bytes"`
	Detail  json.RawMessage `json:"detail,omitempty"`
}

// Outcome is what a commit did.
type Outcome struct {
	Outputs []string // URLs of the files or indices written
	Notes   []string // sentences for the summary: what was removed, what was left beside the output
}

// DocumentWriter is a Writer that may store whole documents.
type DocumentWriter interface {
	// TakesDocuments answers from the settings alone.
	TakesDocuments() bool
}

// Inspector is a Writer that can say what a run would do to its target.
type Inspector interface {
	// Inspect follows Bind, returns a sentence for each effect, and changes nothing. It fails
	// where Begin would, as on a conflict with data that is there.
	Inspect(ctx context.Context) ([]string, error)
}

// Resumer is a Writer whose unfinished runs can be carried on. With any other, a rerun aborts
// the old run and starts afresh.
type Resumer interface {
	// Resume takes the place of Begin. It reports false if the target no longer holds what the
	// receipts, which may be few, say that it does.
	Resume(ctx context.Context, state json.RawMessage, receipts []Receipt) (bool, error)
	// Suspend takes the place of Abort when a run stops and may be resumed. It keeps the work of
	// finished tasks, and restores anything that the target's users would notice.
	Suspend(ctx context.Context, state json.RawMessage) error
}

// Keeper is a Writer that keeps a run's journal with its target, so that another host can resume
// it. For any other, the journal is in the user's state folder.
type Keeper interface {
	// Journal returns the folder for the runs with this key. It is used after Close too, and then
	// Close is called again.
	Journal(ctx context.Context, key string) (Folder, error)
}
