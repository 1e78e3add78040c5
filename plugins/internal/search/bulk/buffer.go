// Package bulk loads documents through the bulk API. Every item ends as acknowledged or dirty, or
// the load fails.
package bulk

import (
	"bytes"
	"slices"
	"strconv"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/engine/record/jsonscan"
)

// LongestID is the most bytes that a document's id may have.
const LongestID = 512

// Action is what is done with a document.
type Action uint8

// The actions.
const (
	Index  Action = iota // add or replace
	Create               // add; dirty if another document has the id
	Update               // merge; dirty if no document has the id
	Upsert               // merge or add
	Delete
)

var openings = [...]string{
	Index:  `{"index":{"_id":`,
	Create: `{"create":{"_id":`,
	Update: `{"update":{"_id":`,
	Upsert: `{"update":{"_id":`,
	Delete: `{"delete":{"_id":`,
}

// Item is one action on one document.
type Item struct {
	Action Action
	// ID is never empty: it is what makes sending the item again harmless.
	ID []byte
	// OwnID says that the id was derived from this very record, so a document that has it already
	// is this one.
	OwnID          bool
	Index, Routing []byte // optional
	// Version is an external version, if VersionType is set.
	Version     int64
	VersionType string
	// Document is one valid JSON object. Delete needs none.
	Document []byte
	// Held is what Options.Dirty gets. Its bytes must last until the Buffer has been given to a Loader.
	Held engine.Held
}

// Buffer holds items in the form in which they are sent. Filling one needs no order, so it can be
// done in parallel; the zero value is ready.
type Buffer struct {
	body    []byte
	entries []entry
}

type entry struct {
	start, end int    // of its lines in the body
	key        uint64 // a hash of its id
	action     Action
	ownID      bool
	ownIndex   bool
	versioned  bool
	held       engine.Held
}

// Reset empties the buffer and keeps its memory.
func (b *Buffer) Reset() { b.body, b.entries = b.body[:0], b.entries[:0] }

// Add copies an item into the buffer.
func (b *Buffer) Add(item *Item) {
	start := len(b.body)
	body := record.AppendQuoted(append(b.body, openings[item.Action]...), item.ID)
	if len(item.Index) > 0 {
		body = record.AppendQuoted(append(body, `,"_index":`...), item.Index)
	}
	if len(item.Routing) > 0 {
		body = record.AppendQuoted(append(body, `,"routing":`...), item.Routing)
	}
	if item.VersionType != "" {
		body = strconv.AppendInt(append(body, `,"version":`...), item.Version, 10)
		body = record.AppendQuoted(append(body, `,"version_type":`...), []byte(item.VersionType))
	}
	body = append(body, "}}\n"...)
	switch item.Action {
	case Index, Create:
		body = append(appendLine(body, item.Document), '\n')
	case Update:
		body = append(appendLine(append(body, `{"doc":`...), item.Document), "}\n"...)
	case Upsert:
		body = append(appendLine(append(body, `{"doc_as_upsert":true,"doc":`...), item.Document), "}\n"...)
	case Delete:
	}
	b.body = body
	b.entries = append(b.entries, entry{
		start: start, end: len(body), key: xxh3.Hash(item.ID),
		action: item.Action, ownID: item.OwnID, ownIndex: len(item.Index) > 0, versioned: item.VersionType != "", held: item.Held,
	})
}

// appendLine keeps a document byte for byte unless it spans lines, which the server would take for
// further actions.
func appendLine(dst, document []byte) []byte {
	if bytes.IndexByte(document, '\n') >= 0 {
		return jsonscan.Compact(dst, document)
	}
	return append(dst, document...)
}

// request is a Buffer that owns the bytes of its held records.
type request struct {
	Buffer
	held []byte
}

// spareRequests passes grown buffers on from one task's loader to the next.
var spareRequests = sync.Pool{New: func() any { return new(request) }}

func newRequest() *request {
	r := spareRequests.Get().(*request)
	r.reset()
	return r
}

func (r *request) reset() {
	r.Reset()
	r.held = r.held[:0]
}

// size counts the buffers' capacity, which is what the request keeps from other use.
func (r *request) size() int64 { return int64(cap(r.body) + cap(r.held)) }

// reserve sizes the buffers once, for n items like e: growing them by steps would copy each byte several times.
func (r *request) reserve(n int, e *entry) {
	n += n / 8
	r.body = slices.Grow(r.body, n*(e.end-e.start))
	r.held = slices.Grow(r.held, n*(len(e.held.ID)+len(e.held.Record)))
	r.entries = slices.Grow(r.entries, n)
}

func (r *request) take(from *Buffer, e *entry) {
	start, id := len(r.body), len(r.held)
	r.body = append(r.body, from.body[e.start:e.end]...)
	r.held = append(append(r.held, e.held.ID...), e.held.Record...)
	r.entries = append(r.entries, *e)
	copied, text := &r.entries[len(r.entries)-1], id+len(e.held.ID)
	copied.start, copied.end = start, len(r.body)
	copied.held.ID, copied.held.Record = r.held[id:text], r.held[text:]
}
