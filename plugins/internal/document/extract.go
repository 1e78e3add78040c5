package document

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/engine/record/jsonscan"
)

// Why a document is dirty.
const (
	BadJSON         record.Cause = "bad-json"
	NotAnObject     record.Cause = "not-an-object"
	RepeatedKey     record.Cause = "repeated-key"
	UnknownKey      record.Cause = "unknown-key"
	UnexpectedArray record.Cause = "unexpected-array"
)

// Options say how paths meet documents.
type Options struct {
	// Closed makes a document dirty if it has a top-level key that no path starts with.
	Closed bool
	// Flatten reads documents as an index does: {"o.a":1} and {"o":{"a":1}} are one field, and a
	// path through an array of objects collects an array.
	Flatten bool
}

// Extractor fills columns from documents. It is safe for concurrent use.
type Extractor struct {
	opts    Options
	root    *node
	nodes   int
	walkers sync.Pool
}

// node is a place in documents where paths end or go on.
type node struct {
	id      int
	path    Path
	columns []int // whose paths end here
	keys    map[string]*node
	items   map[int]*node
}

func (n *node) isLeaf() bool { return len(n.keys) == 0 && len(n.items) == 0 }

// NewExtractor prepares to fill one column for each path.
func NewExtractor(paths []Path, opts Options) *Extractor {
	e := &Extractor{opts: opts}
	e.root = e.newNode(nil)
	for column, path := range paths {
		if opts.Flatten {
			path = splitDots(path)
		}
		n := e.root
		for i, step := range path {
			if step.IsIndex {
				n = child(e, n.items, step.Index, path[:i+1])
			} else {
				n = child(e, n.keys, step.Key, path[:i+1])
			}
		}
		n.columns = append(n.columns, column)
	}
	e.walkers.New = func() any { return &walker{Extractor: e, shapes: make([]shape, e.nodes)} }
	return e
}

func (e *Extractor) newNode(path Path) *node {
	e.nodes++
	return &node{id: e.nodes - 1, path: path, keys: map[string]*node{}, items: map[int]*node{}}
}

func child[K comparable](e *Extractor, children map[K]*node, key K, path Path) *node {
	if children[key] == nil {
		children[key] = e.newNode(path)
	}
	return children[key]
}

func splitDots(path Path) Path {
	var split Path
	for _, step := range path {
		for step.Key = range strings.SplitSeq(step.Key, ".") {
			split = append(split, step)
		}
	}
	return split
}

// Extract walks each row's Origin.Record once and makes columns, one for each path, hold what it
// finds, as kind JSON. It sizes the columns itself. A null is Null and a missing value Absent.
// Rows that are already dropped are passed over, and a faulty document is rejected.
func (e *Extractor) Extract(b *record.Batch, columns []*record.Column) {
	for _, c := range columns {
		c.Reset(record.Type{Kind: record.JSON}, len(b.Origins))
		for row := range c.Nulls {
			c.Nulls[row] = record.Absent
		}
	}
	w := e.walkers.Get().(*walker)
	w.columns = columns
	for row, origin := range b.Origins {
		if b.Dropped(row) {
			continue
		}
		w.row, w.data, w.fault, w.pieces = row, b.Raw[:origin.Record.End], nil, w.pieces[:0]
		start := int(origin.Record.Start)
		if err := w.document(start); err != nil {
			w.fault = new(Malformed(err, start))
		}
		if w.fault != nil {
			b.Reject(row, *w.fault)
			for _, c := range columns {
				c.Nulls[row] = record.Absent
			}
		} else if len(w.pieces) > 0 {
			w.assemble()
		}
	}
	w.settle(b.Raw)
	w.columns, w.data = nil, nil
	e.walkers.Put(w)
}

// Malformed is the Reject for an error from jsonscan in a document that starts at data[start].
func Malformed(err error, start int) record.Reject {
	if syntax, ok := errors.AsType[*jsonscan.SyntaxError](err); ok {
		return record.Reject{Cause: BadJSON, Message: fmt.Sprintf("not valid JSON at byte %d of the record: %s", syntax.Offset-start+1, syntax.Problem)}
	}
	return record.Reject{Cause: BadJSON, Message: "not valid JSON: the record ends in the middle of the document"}
}

// NoObject is the Reject for a valid JSON value that stands where a document should.
func NoObject() record.Reject {
	return record.Reject{Cause: NotAnObject, Message: "the record is a JSON value but not an object, so it has no keys"}
}
