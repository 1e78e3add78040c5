package engine

import (
	"context"
	"encoding/json"

	"github.com/sluice/sluice/engine/record"
)

// Reader is the input of one job entry.
//
// Plan may run in one process and Open in another, so Open works from its arguments and the
// job's settings alone. An error marked with retry.Transient makes the engine run the task again
// from its start; any other ends the job. A *job.Fault means that the job file is at fault.
type Reader interface {
	// Plan finds the input, settles its columns and cuts it into tasks. It changes nothing.
	Plan(ctx context.Context, wants Wants) (*Plan, error)
	// Open starts one task. Many may be open at once. The context lasts as long as the task.
	Open(ctx context.Context, plan *Plan, task Task) (Source, error)
	// Close frees connections.
	Close() error
}

// Wants is what the rest of the job asks of a reader's plan.
type Wants struct {
	// Documents is set when the writer takes whole documents and nothing transforms them. A
	// reader of documents whose job names no columns then sets Plan.Documents.
	Documents bool
	// NoWait is set when the job is only being looked at: do not wait for input to appear.
	NoWait bool
}

// Plan is a reader's input cut into tasks. It is plain data and holds no secret. The same input
// must give the same plan, and changed input another: that is how a rerun knows it may resume.
type Plan struct {
	Columns []Input         `json:"columns"`
	Tasks   []Task          `json:"tasks"`
	Shared  json.RawMessage `json:"shared,omitempty"` // what all the tasks need to know
	// Documents says that the columns are record.SourceColumn, and perhaps the document's id,
	// routing and index: the writer is to store the document itself.
	Documents bool `json:"documents,omitempty"`
	// HiveNames says that the columns are named after an index's fields. A file that Hive reads by
	// name gets them in lower case, unless the job names the writer's columns.
	HiveNames bool `json:"hiveNames,omitempty"`
	// Tree is set by a Copier that copies.
	Tree *Tree `json:"tree,omitempty"`
	// Records is the source's own count of the whole input, where it has one.
	Records *int64 `json:"records,omitempty"`
	// Version is for a Snapshotter, whose plans all differ: it changes when the input does.
	Version string `json:"version,omitempty"`
	// Sources are the URLs of all the files or indices read, in order. They are not saved.
	Sources []string `json:"-"`

	settled, released bool
}

// Input is a column as the reader delivers it. The engine converts it from Type to As.
type Input struct {
	Name    string         `json:"name"`
	Type    record.Type    `json:"type"`
	As      record.Type    `json:"as,omitzero"` // unset keeps Type
	Options record.Options `json:"options,omitzero"`
	// Unnamed says that the reader made Name up. Reports then use the writer's name for the column.
	Unnamed bool `json:"unnamed,omitempty"`
}

// Task is the unit of retry and resume. Its records come before those of the next task.
type Task struct {
	ID      int             `json:"id"` // its index in Plan.Tasks; set by the engine
	Label   string          `json:"label"`
	Bytes   int64           `json:"bytes"`             // of stored input; 0 if unknown. Over a plan, Chunk.Bytes must add up to these
	Records *int64          `json:"records,omitempty"` // the source's own count, where it has one
	Spec    json.RawMessage `json:"spec"`
	// Continues says that the task reads on in the file where the one before it stopped, so its
	// line numbers follow that one's. The reader is then a LineCounter.
	Continues bool `json:"continues,omitempty"`
}

// Source yields the records of one task, as a series of chunks.
type Source interface {
	// Next fills an empty chunk, doing only the work that must go in order, and returns io.EOF
	// itself once it has made sure that the whole task was read. Calls do not overlap.
	Next(ctx context.Context, c *Chunk) error
	// Decode does the rest of the work, leaving the plan's columns in the chunk's batch. It runs
	// on many chunks at once, and beside Next.
	Decode(c *Chunk) error
	// Close is called once, after the last Decode, however the task ends.
	Close() error
}

// Chunk is one batch on its way from a Source to a Sink. The engine reuses a fixed number of them.
type Chunk struct {
	record.Batch
	// MaxBytes, when above 0, asks Next for no more input than this, but at least one record.
	// It keeps a throttled job smooth.
	MaxBytes int
	// Bytes is set by Next, also beside io.EOF: how much stored input the chunk stands for.
	Bytes int64
	// Lines is set by Next: how many lines of a file the chunk moved past, headers and blank lines too.
	Lines int64

	// ReaderState and WriterState keep a plugin's buffers from one use of the chunk to the next,
	// across tasks. See State.
	ReaderState, WriterState any
}

// State returns the *T in one of a chunk's state slots, making it on first use.
func State[T any](slot *any) *T {
	state, ok := (*slot).(*T)
	if !ok {
		state = new(T)
		*slot = state
	}
	return state
}

// LineCounter is a Reader whose tasks may continue one another.
type LineCounter interface {
	// CountLines returns the sum of Chunk.Lines over a task. It is asked only about tasks that
	// did not finish, to number the dirty records of later ones.
	CountLines(ctx context.Context, plan *Plan, task Task) (int64, error)
}

// Snapshotter is a Reader whose plan holds something open on a server, so that no two plans are equal.
type Snapshotter interface {
	// Alive reports whether the tasks of an earlier plan can still be read, and keeps them so until Close.
	Alive(ctx context.Context, plan *Plan) bool
	// Release frees what the plan holds.
	Release(ctx context.Context, plan *Plan) error
}

// Replayer is a Reader that sets Origin.Record, and can parse such text again. For any other, a
// dirty record is a JSON array of its values, which the engine reads itself.
type Replayer interface {
	// Replay fills the columns of a batch whose Source, Raw and Origins are set.
	Replay(ctx context.Context, plan *Plan, c *Chunk) error
}
