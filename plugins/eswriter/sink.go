package eswriter

import (
	"context"
	"errors"

	"github.com/goccy/go-json"
	"github.com/zeebo/xxh3"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/plugins/internal/search"
	"github.com/sluice/sluice/plugins/internal/search/bulk"
)

// Open implements engine.Writer.
func (w *writer) Open(ctx context.Context, saved json.RawMessage, attempt engine.Attempt) (engine.Sink, error) {
	s := &sink{writer: w, indices: map[string]string{}}
	if err := json.Unmarshal(saved, &s.state); err != nil {
		return nil, err
	}
	options := bulk.Options{
		Index: w.name.sample(), Type: w.mappingTypeName, Query: w.query,
		Lanes: w.lanes, Ordered: w.keysRepeat, MaxItems: w.BatchSize, MaxBytes: int(w.BatchBytes),
		Strict: !w.ParseErrors, DirtyWhenSpent: w.WriteErrors, Dirty: attempt.Dirty, Applied: attempt.Applied,
	}
	if s.state.Working != "" {
		options.Index, options.Applied = s.state.Working, nil
	} else if w.name.varies() && w.mappingTypeName == "" {
		options.Index = ""
	}
	if before, ok := attempt.Follows.(*sink); ok {
		options.After = before.loader
	}
	s.loader = bulk.New(ctx, w.client, options)
	return s, nil
}

type sink struct {
	*writer
	state   state
	loader  *bulk.Loader
	indices map[string]string // the uuids of those written to, where the name varies
}

// tally is the detail of a receipt.
type tally struct {
	bulk.Totals
	Indices map[string]string `json:"indices,omitempty"`
}

// encoded is a chunk as bulk lines, with the buffers that went into making them.
type encoded struct {
	lines   bulk.Buffer
	indices map[string][]byte // by their names as filled in

	values, printed                   []*record.Column
	held, id, routing, name, document []byte
}

// Encode implements engine.Sink.
func (s *sink) Encode(c *engine.Chunk) error {
	b, e := &c.Batch, engine.State[encoded](&c.WriterState)
	e.lines.Reset()
	clear(e.indices)
	e.values, e.printed, e.held = e.values[:0], e.printed[:0], e.held[:0]
	for _, r := range s.refs {
		e.values = append(e.values, r.values(b))
	}
	for _, f := range s.stored {
		column := b.Columns[f.at]
		for _, step := range f.steps {
			column = step(b, column)
		}
		e.printed = append(e.printed, column)
	}
	var documents *record.Column
	if s.document != nil {
		if documents = b.Columns[s.document.at]; !s.filter.Idle() {
			documents = s.filter.step("")(b, documents)
		}
	}
	source := xxh3.HashString(b.Source)
	for row := range b.Len() {
		if b.Dropped(row) {
			continue
		}
		item := bulk.Item{Action: s.action}
		e.held, item.Held = engine.Hold(e.held, b, row)
		if err := s.address(&item, e, b, row, source); err != nil {
			return err
		}
		switch {
		case item.Action == bulk.Delete:
		case documents == nil:
			e.document = s.appendDocument(e.document[:0], e.printed, row)
			item.Document = e.document
		case documents.Nulls[row] == record.Present && documents.Text(row)[0] == '{':
			item.Document = documents.Text(row)
		default:
			b.Reject(row, record.Reject{Column: s.document.Name, Cause: notAnObject, Message: "a document must be a JSON object"})
		}
		if s.name.varies() && !b.Dropped(row) {
			item.Index = s.indexFor(e, b, row)
		}
		if !b.Dropped(row) {
			e.lines.Add(&item)
		}
	}
	return nil
}

// address sets an item's id, routing, version and action, or rejects its row.
func (s *sink) address(item *bulk.Item, e *encoded, b *record.Batch, row int, source uint64) (err error) {
	k := s.keys
	switch {
	case len(k.id) > 0:
		e.id, err = k.appendID(e.id[:0], b, e.values, row)
	case s.state.KeepIDs && len(item.Held.ID) > 0:
		e.id = append(e.id[:0], item.Held.ID...)
	default:
		e.id, item.OwnID = bulk.AppendDerivedID(e.id[:0], source, &item.Held), true
	}
	e.routing = k.appendRouting(e.routing[:0], b, e.values, row)
	item.ID, item.Routing = e.id, e.routing
	if k.version != nil {
		item.Version, item.VersionType = k.versionOf(b, e.values, row), s.VersionType
	}
	if len(k.deletes) > 0 && k.isDelete(e.values, row) {
		item.Action = bulk.Delete
	}
	return err
}

func (s *sink) appendDocument(dst []byte, columns []*record.Column, row int) []byte {
	for i, f := range s.stored {
		switch c := columns[i]; {
		case c.Nulls[row] == record.Present:
			dst = f.print(append(dst, f.label...), c, row)
		case c.Nulls[row] == record.Null && s.WriteNulls:
			dst = append(append(dst, f.label...), "null"...)
		}
	}
	if len(dst) == 0 {
		return append(dst, "{}"...)
	}
	dst[0] = '{' // in place of the first label's comma
	return append(dst, '}')
}

// indexFor returns a row's index, or rejects the row.
func (s *sink) indexFor(e *encoded, b *record.Batch, row int) []byte {
	e.name = s.name.fill(e.name[:0], b, e.values, row)
	if index, known := e.indices[string(e.name)]; known || b.Dropped(row) {
		return index
	}
	index := s.name.final(e.name)
	err := search.CheckName(index)
	if err == nil && s.name.folded {
		if first, _ := s.spellings.LoadOrStore(index, string(e.name)); first != string(e.name) {
			err = errors.New("it differs only in case from another record's mapping type, and their ids would mix")
		}
	}
	if err != nil {
		b.Reject(row, record.Reject{Cause: bulk.BadIndexName, Value: string(e.name),
			Message: "the record gives no usable index name: " + err.Error()})
		return nil
	}
	if e.indices == nil {
		e.indices = map[string][]byte{}
	}
	e.indices[string(e.name)] = []byte(index)
	return e.indices[string(e.name)]
}

// Write implements engine.Sink.
func (s *sink) Write(ctx context.Context, c *engine.Chunk) error {
	e := engine.State[encoded](&c.WriterState)
	for _, index := range e.indices {
		if _, seen := s.indices[string(index)]; seen {
			continue
		}
		uuid, err := s.prepareOnce(ctx, string(index))
		if err != nil {
			return err
		}
		s.indices[string(index)] = uuid
	}
	return s.loader.Add(&e.lines)
}

// Finish implements engine.Sink.
func (s *sink) Finish(context.Context) (engine.Receipt, error) {
	totals, err := s.loader.Finish()
	if err != nil {
		return engine.Receipt{}, err
	}
	detail, err := json.Marshal(tally{totals, s.indices})
	return engine.Receipt{Records: totals.Written, Bytes: totals.Bytes, Detail: detail}, err
}

// Abort implements engine.Sink.
func (s *sink) Abort() { s.loader.Abort() }
