package esreader

import (
	"bytes"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/engine/record/jsonscan"
	"github.com/sluice/sluice/plugins/internal/document"
	"github.com/sluice/sluice/plugins/internal/search/export"
)

// Columns that are made of several of a hit's parts.
const (
	metadataColumn = "_metadata"
	hitColumn      = "_hit"
)

// Why a hit is dirty.
const (
	noSource record.Cause = "no-source"
	tooLarge record.Cause = "too-large"
)

var (
	jsonType   = record.Type{Kind: record.JSON}
	stringType = record.Type{Kind: record.String}
)

// layout says how hits become columns. It is plain data.
type layout struct {
	Picks []pick `json:"picks"`
	// Closed makes a document dirty if it has a key that no column reads.
	Closed bool `json:"closed,omitempty"`
	// Indices are those whose mappings the columns were checked against, sorted.
	Indices []string `json:"indices"`
}

// pick is where one column comes from: a constant, a part of the hit, or else a field.
type pick struct {
	Constant *string       `json:"constant,omitempty"`
	Part     string        `json:"part,omitempty"`
	Path     document.Path `json:"path,omitempty"`
	Shape    shape         `json:"shape,omitempty"`
	// Bare says that the mapping has numbers or booleans here, so a string is one that it coerced.
	Bare bool `json:"bare,omitempty"`
}

// decoder turns hits into columns. It is safe for concurrent use.
type decoder struct {
	layout
	url           func(index string) string
	list          string
	filter        document.Filter
	emptyAsNull   bool
	maxRecordSize int
	log           *slog.Logger

	extractor *document.Extractor // nil if no column is a field
	fields    []int               // the picks that it fills
	// wholeHits says that a replay needs a hit's routing.
	wholeHits bool
	// skims says that the extractor checks every document, and has had nothing against a skimmed page.
	skims  atomic.Bool
	warned sync.Map
}

func (r *reader) newDecoder(l layout) *decoder {
	d := &decoder{
		layout: l, url: r.client.URL, list: r.index, filter: r.filter,
		emptyAsNull: r.settings.EmptyAsNull, maxRecordSize: r.env.MaxRecordSize, log: r.env.Log,
	}
	var paths []document.Path
	for i, p := range l.Picks {
		if p.Path != nil {
			d.fields, paths = append(d.fields, i), append(paths, p.Path)
		}
		d.wholeHits = d.wholeHits || p.Part != "" && p.Part != record.IDColumn && p.Part != record.SourceColumn
	}
	if paths != nil || l.Closed {
		d.extractor = document.NewExtractor(paths, document.Options{Closed: l.Closed, Flatten: true})
	}
	d.skims.Store(d.extractor != nil && d.filter.Idle())
	return d
}

// decode fills a batch whose Raw holds the hits.
func (d *decoder) decode(b *record.Batch, hits []export.Hit) error {
	if b.Source = d.url(d.list); len(d.Indices) == 1 {
		b.Source = d.url(d.Indices[0])
	}
	var known []byte
	for _, hit := range hits {
		if index := b.Text(hit.Index); !bytes.Equal(index, known) {
			if _, planned := slices.BinarySearch(d.Indices, string(b.Text(unquoted(b, hit.Index)))); !planned {
				return fmt.Errorf("%s has come to include the index %s since the job began; run the job again", d.list, index)
			}
			known = index
		}
		origin := record.Origin{Record: hit.Source, ID: unquoted(b, hit.ID)}
		if d.wholeHits && isSet(hit.Routing) || len(d.Indices) > 1 {
			origin.Record = envelope(b, hit)
		}
		b.Origins = append(b.Origins, origin)
	}
	d.fill(b, hits)
	return nil
}

// replay fills a batch of dirty records. Each is a whole hit or a _source, which cannot hold an _index.
func (d *decoder) replay(b *record.Batch) {
	hits := make([]export.Hit, len(b.Origins))
	for row, origin := range b.Origins {
		text := b.Raw[:origin.Record.End]
		hit, err := export.ParseHit(text, int(origin.Record.Start))
		if err != nil || !isSet(hit.Index) || !isSet(hit.Source) {
			hit = export.Hit{Source: origin.Record, Err: jsonscan.Check(b.Text(origin.Record)), ID: quoted(b, b.Text(origin.ID))}
			if len(d.Indices) == 1 {
				hit.Index = quoted(b, []byte(d.Indices[0]))
			}
		}
		hits[row] = hit
	}
	d.fill(b, hits)
}

func (d *decoder) fill(b *record.Batch, hits []export.Hit) {
	for row := range hits {
		d.admit(b, row, &hits[row])
	}
	fields := make([]*record.Column, 0, len(d.fields))
	for _, p := range d.Picks {
		var c *record.Column
		switch {
		case p.Constant != nil:
			c = b.Constant(p.Constant)
		case p.Part != "":
			c = partColumn(b, hits, p.Part)
		default:
			c = b.NewColumn(jsonType, 0)
			fields = append(fields, c)
		}
		b.Columns = append(b.Columns, c)
	}
	if d.extractor == nil {
		return
	}
	// The extractor reads Origin.Record, which otherwise is the record as it came.
	swap := func() {
		for row := range hits {
			hits[row].Source, b.Origins[row].Record = b.Origins[row].Record, hits[row].Source
		}
	}
	swap()
	d.extractor.Extract(b, fields)
	swap()
	for _, i := range d.fields {
		b.Columns[i] = d.tidy(b, d.Picks[i], b.Columns[i])
	}
}

// admit rejects a hit that cannot be read, and applies the field filter to any other.
func (d *decoder) admit(b *record.Batch, row int, hit *export.Hit) {
	switch source := b.Text(hit.Source); {
	case len(source) == 0:
		if slices.ContainsFunc(d.Picks, pick.needsSource) {
			b.Reject(row, record.Reject{Cause: noSource, Message: "the index holds no _source for the document"})
		}
	case hit.Err != nil:
		b.Reject(row, document.Malformed(hit.Err, int(hit.Source.Start)))
	case d.maxRecordSize > 0 && len(source) > d.maxRecordSize:
		b.Reject(row, record.Reject{Cause: tooLarge, Message: fmt.Sprintf("the document has %d bytes, and a record may have %d; raise maxRecordSize", len(source), d.maxRecordSize)})
	case !d.filter.Idle():
		start := len(b.Raw)
		b.Raw, _ = d.filter.Apply(b.Raw, "", source)
		hit.Source = since(b, start)
	}
}

func (p pick) needsSource() bool {
	return p.Path != nil || p.Part == record.SourceColumn || p.Part == hitColumn
}

// partType is the type in which a part of a hit is delivered.
func partType(part string) (t record.Type, isPart bool) {
	switch part {
	case record.IDColumn, record.IndexColumn, record.RoutingColumn:
		return stringType, true
	case record.SourceColumn, metadataColumn, hitColumn:
		return jsonType, true
	}
	return t, false
}

func partColumn(b *record.Batch, hits []export.Hit, part string) *record.Column {
	t, _ := partType(part)
	c := b.NewColumn(t, len(hits))
	for row, hit := range hits {
		switch part {
		case record.IDColumn:
			c.Spans[row] = b.Origins[row].ID
		case record.IndexColumn:
			c.Spans[row] = unquoted(b, hit.Index)
		case record.RoutingColumn:
			c.Spans[row] = unquoted(b, hit.Routing)
		case record.SourceColumn:
			c.Spans[row] = hit.Source
		case metadataColumn:
			hit.Source = record.Span{}
			fallthrough
		default:
			c.Spans[row] = envelope(b, hit)
		}
		if !isSet(c.Spans[row]) || b.Dropped(row) {
			c.Nulls[row] = record.Null
		}
	}
	c.Borrow(b.Raw)
	return c
}

// envelope appends an object of a hit's parts to Raw, without what only paging needed.
func envelope(b *record.Batch, hit export.Hit) record.Span {
	start := len(b.Raw)
	b.Raw = append(b.Raw, '{')
	keys := [...]string{`"_index":`, `"_id":`, `"_routing":`, `"_source":`}
	for i, part := range [...]record.Span{hit.Index, hit.ID, hit.Routing, hit.Source} {
		if isSet(part) {
			b.Raw = append(append(append(b.Raw, keys[i]...), b.Text(part)...), ',')
		}
	}
	b.Raw = append(bytes.TrimSuffix(b.Raw, []byte(",")), '}')
	return since(b, start)
}

// unquoted returns the place of a JSON string's text, which it appends to Raw if it has escapes.
func unquoted(b *record.Batch, s record.Span) record.Span {
	text := b.Text(s)
	if len(text) < 2 || text[0] != '"' {
		return record.Span{}
	}
	if start := len(b.Raw); bytes.IndexByte(text, '\\') >= 0 {
		// A server keeps names in UTF-8, so none holds the half of a character that would fail here.
		if raw, err := jsonscan.Unquote(b.Raw, text); err == nil {
			b.Raw = raw
			return since(b, start)
		}
	}
	return record.Span{Start: s.Start + 1, End: s.End - 1}
}

func quoted(b *record.Batch, text []byte) record.Span {
	start := len(b.Raw)
	b.Raw = record.AppendQuoted(b.Raw, text)
	return since(b, start)
}

func since(b *record.Batch, start int) record.Span {
	return record.Span{Start: uint32(start), End: uint32(len(b.Raw))}
}

func isSet(s record.Span) bool { return s.End > s.Start }
