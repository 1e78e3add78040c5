package archival

import (
	"context"
	"errors"
	"net/url"
	"sync"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/plugins/internal/search/bulk"
)

// Indexer sends the pointers and fields of stored records to the index. Each goes with its
// version, so the newest of an id stands whatever the order, and sending one again does no harm.
//
// A record whose fields cannot be indexed gets a bare pointer. Left out, it would let an older
// version stand in for it.
type Indexer struct {
	archive *Archive
	picker  *Picker
	loader  *bulk.Loader
	batch   record.Batch
	picked  Picked
	lines   bulk.Buffer
	text    []byte

	mu     sync.Mutex
	report func(Record)
	bare   *bulk.Loader
	again  bulk.Buffer
}

// NewIndexer prepares the index. It calls report, one call at a time, with each record that has
// damage or is indexed without its fields. End it with Finish.
func (s *Schema) NewIndexer(ctx context.Context, report func(Record)) (*Indexer, error) {
	if err := s.Prepare(ctx); err != nil {
		return nil, err
	}
	picker, err := s.Picker(false, false)
	if err != nil {
		return nil, err
	}
	a := s.archive
	x := &Indexer{archive: a, picker: picker, report: report}
	// A pipeline could drop or change a pointer. Order settles ties between other programs' records.
	options := bulk.Options{Index: a.Index, Query: url.Values{"pipeline": {"_none"}}, Ordered: true}
	x.bare = bulk.New(ctx, a.Client, options)
	options.Lanes, options.Dirty = min(max(2*a.Env.Channels, 4), 32), x.refused
	x.loader = bulk.New(ctx, a.Client, options)
	return x, nil
}

// Add fetches records and sends them on their way.
func (x *Indexer) Add(ctx context.Context, records []Record) error {
	if err := x.archive.Fetch(ctx, records); err != nil {
		return err
	}
	b := &x.batch
	b.Reset()
	for i := range records {
		addDocument(b, records[i].JSON)
	}
	x.picker.Pick(b, &x.picked)
	for _, reject := range b.Rejects {
		if r := &records[reject.Origin]; r.Cause == "" {
			if reject.Column != "" {
				reject.Message = reject.Column + ": " + reject.Message
			}
			r.damage(NotIndexable, "%s", reject.Message)
		}
	}
	x.lines.Reset()
	x.text = x.text[:0]
	for row := range records {
		r := &records[row]
		if r.Cause != "" {
			x.mu.Lock()
			x.report(*r)
			x.mu.Unlock()
		}
		if r.Cause != "" && r.Cause != NotIndexable && r.Cause != BadChecksum {
			continue // there are no bytes to point to
		}
		start := len(x.text)
		x.text = r.appendOpen(x.text)
		open := x.text[start:]
		if r.Cause == "" {
			x.text = x.picker.appendFields(x.text, &x.picked, row)
		}
		x.text = append(x.text, '}')
		held := engine.Held{Source: r.Path, Offset: r.Offset, Line: r.Version, ID: []byte(r.ID), Record: open}
		x.lines.Add(versioned(held, x.text[start:]))
	}
	return x.loader.Add(&x.lines)
}

// versioned takes the version from Line, which a stored record has no other use for.
func versioned(held engine.Held, document []byte) *bulk.Item {
	return &bulk.Item{ID: held.ID, Version: held.Line, VersionType: "external_gte", Document: document, Held: held}
}

func (x *Indexer) refused(held engine.Held, reject record.Reject) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.report(Record{ID: string(held.ID), Path: held.Source, Offset: held.Offset, Cause: NotIndexable, Problem: reject.Message})
	x.again.Reset()
	x.again.Add(versioned(held, []byte(string(held.Record)+"}")))
	_ = x.bare.Add(&x.again) // Finish returns its error
}

// Finish waits until all that was added can be found. Given an error, it gives up and returns that.
func (x *Indexer) Finish(ctx context.Context, err error) error {
	if err != nil {
		x.bare.Abort()
		x.loader.Abort()
		return err
	}
	_, err = x.loader.Finish()
	_, bareErr := x.bare.Finish()
	if err := errors.Join(err, bareErr); err != nil {
		return err
	}
	return x.archive.Refresh(ctx)
}
