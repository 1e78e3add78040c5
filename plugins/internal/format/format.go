// Package format is the contract between the file plugins and the file formats.
package format

import (
	"context"
	"encoding/json"
	"io"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/plugins/internal/filestore"
)

// Decoder reads one format from one store. As with an engine.Reader, Open may run in another
// process than Describe.
type Decoder interface {
	// Describe looks at as few of the files as it must, and settles the columns. No file is empty,
	// but there may be none.
	Describe(ctx context.Context, files []filestore.Info, want Selection) (Layout, error)
	// Split cuts a file that is larger than size into parts of about that size. A file that
	// cannot be cut is one part.
	Split(ctx context.Context, layout Layout, file filestore.Info, size int64) ([]Part, error)
	// Open reads one part. The source checks it against the file's own totals, and sets the
	// batch's Source to the file's URL. Over a whole file, Chunk.Bytes adds up to its size.
	Open(ctx context.Context, layout Layout, part Part) (engine.Source, error)
}

// Selection is the columns that a job asks of its files.
type Selection struct {
	Columns   []Selector // empty for all
	Documents bool       // as engine.Wants.Documents; only with no Columns
}

// Selector picks one column, by position or by name.
type Selector struct {
	Index *int   `json:"index,omitempty"` // wins over Name
	Name  string `json:"name,omitempty"`  // a header, a Parquet field or a JSON path
	Key   string `json:"-"`               // its place among the plugin's settings, such as "column[2]"
	// Type is what the job declared, if anything. Text needs it to read binary and nested values.
	Type record.Type `json:"type,omitzero"`
}

// Layout is what Describe settled. It is plain data.
type Layout struct {
	// Columns has one entry for each selector, or each column of the files. As is set where the
	// format infers a type from samples. A column with no name in the files has none here.
	Columns   []engine.Input  `json:"columns"`
	Documents bool            `json:"documents,omitempty"`
	Detail    json.RawMessage `json:"detail,omitempty"`
}

// Part is a whole file, or a piece of one. What Start and End count is up to the format; both are
// 0 for a whole file.
type Part struct {
	File  filestore.Info `json:"file"`
	Start int64          `json:"start,omitempty"`
	End   int64          `json:"end,omitempty"`
	Bytes int64          `json:"bytes"` // its share of the file's size
	// Continues says that its line numbers follow those of the part before it. The decoder is
	// then a LineCounter.
	Continues bool `json:"continues,omitempty"`
}

// LineCounter is a Decoder whose parts may continue one another. See engine.LineCounter.
type LineCounter interface {
	CountLines(ctx context.Context, layout Layout, part Part) (int64, error)
}

// Replayer is a Decoder that can parse the text of a dirty record again. See engine.Replayer.
type Replayer interface {
	// Replay is given the file that the records came from, or nil if it is gone.
	Replay(ctx context.Context, layout Layout, file *filestore.Info, c *engine.Chunk) error
}

// Encoder writes one format.
type Encoder interface {
	// Bind is called once. It is given the job's columns, and returns them with the types that
	// it wants the values in. With documents set, the file holds record.SourceColumn alone.
	Bind(columns []engine.Output, documents bool) ([]engine.Output, error)
	// Suffix is the end of a file's name that readers need to see, such as ".gz".
	Suffix() string
	// Check rejects the rows that Encode would, for a caller that encodes them later.
	Check(b *record.Batch, state *any) error
	// Encode turns a batch with no dropped rows into a piece of a file, kept in the state slot
	// (see engine.State). It leaves out the rows that it rejects, and runs on many batches at once.
	Encode(b *record.Batch, state *any) error
	// NewFile starts a file.
	NewFile(w io.Writer) (File, error)
}

// File puts encoded pieces together.
type File interface {
	// Append adds what Encode left in state, and returns the number of records in it. The batch is
	// as Encode left it. Append keeps no reference to either.
	Append(b *record.Batch, state *any) (records int64, err error)
	// Size is about how large the file would be if it were closed now.
	Size() int64
	// Close writes the file's end, and leaves the io.Writer open.
	Close() error
}
