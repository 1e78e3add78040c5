package jsonfile

import (
	"encoding/json"

	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/plugins/internal/document"
)

const changedKind record.Cause = "changed-kind"

// detail is what Describe settles for Open.
type detail struct {
	// Paths has one entry for each column, and then those of keys that are allowed but not kept.
	Paths   []document.Path `json:"paths"`
	Columns int             `json:"columns"`
	Closed  bool            `json:"closed,omitempty"`
	// Documents says that the first column is the whole document, which must be an object.
	Documents bool `json:"documents,omitempty"`
	// Guessed has, by column, the kind that was taken from the sample and not declared.
	Guessed []record.Kind `json:"guessed,omitempty"`
	// ChunkBytes, if set, bounds the memory for many columns that few documents have.
	ChunkBytes int `json:"chunkBytes,omitempty"`
}

// filler makes the columns of a batch from its records.
type filler struct {
	detail
	extractor *document.Extractor
}

func newFiller(d detail) *filler {
	return &filler{d, document.NewExtractor(d.Paths, document.Options{Closed: d.Closed})}
}

// NewFiller returns what makes a layout's columns from each Origin.Record of a batch. It is safe
// for concurrent use.
func NewFiller(layoutDetail json.RawMessage) (func(*record.Batch), error) {
	var d detail
	err := json.Unmarshal(layoutDetail, &d)
	return newFiller(d).fill, err
}

var jsonType = record.Type{Kind: record.JSON}

func (f *filler) fill(b *record.Batch) {
	for range f.Paths {
		b.Columns = append(b.Columns, b.NewColumn(jsonType, 0))
	}
	f.extractor.Extract(b, b.Columns)
	b.Columns = b.Columns[:f.Columns]
	for i, kind := range f.Guessed {
		if kind == record.Bool || kind.IsNumeric() {
			f.rejectOtherKinds(b, i, kind == record.Bool)
		}
	}
	if f.Documents {
		f.rejectNonObjects(b)
	}
}

// rejectOtherKinds keeps a guessed type from turning "007" into 7, or 1 into true.
func (f *filler) rejectOtherKinds(b *record.Batch, column int, wantBool bool) {
	c := b.Columns[column]
	for row, presence := range c.Nulls {
		if presence != record.Present {
			continue
		}
		if first := c.Data[c.Spans[row].Start]; first == '"' || (first == 't' || first == 'f') != wantBool {
			b.Reject(row, record.Reject{
				Column: f.Paths[column].String(), Cause: changedKind, Value: string(c.Text(row)),
				Message: "the value is of another JSON kind than in the first documents; give the reader's column a type, such as string or json",
			})
		}
	}
}

func (f *filler) rejectNonObjects(b *record.Batch) {
	reject := document.NoObject()
	if len(f.Paths[0]) > 0 {
		reject.Column, reject.Message = record.SourceColumn, "the record has no object in _source, unlike the first one"
	}
	for row, presence := range b.Columns[0].Nulls {
		if presence != record.Present || b.Columns[0].Text(row)[0] != '{' {
			b.Reject(row, reject)
		}
	}
}
