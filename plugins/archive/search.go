package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/goccy/go-json"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/record/jsonscan"
	"github.com/sluice/sluice/engine/retry"
	"github.com/sluice/sluice/plugins/internal/archival"
	"github.com/sluice/sluice/plugins/internal/search"
	"github.com/sluice/sluice/plugins/internal/search/export"
)

// ErrNotFound says that the index has no document with an id.
var ErrNotFound = errors.New("the archive has no document with this id")

// Document is the newest version of a record.
type Document struct {
	ID      string
	Version int64 // 0 if another program indexed it
	Path    string
	Offset  int64
	// JSON is the record, byte for byte. It is nil if there is a Problem.
	JSON    []byte
	Problem *Problem
}

// Query is a search. With neither Text nor DSL it matches every document.
type Query struct {
	// Text is words to look for in the indexed text and keyword fields. It has no syntax.
	Text string
	// DSL is a query clause, or a request body with a query and perhaps a sort. With Text, both must match.
	DSL []byte
	// From hits are passed over, and Size returned; a Size of 0 is 10.
	From, Size int
	// Highlight asks for Hit.Highlights, which take the server some time for each hit.
	Highlight bool
}

// Hit is a document that a search found.
type Hit struct {
	Document
	Score float64
	// Highlights has, by field, fragments of text with the matches between <em> and </em>. They are not escaped.
	Highlights map[string][]string
}

// Result is a page of hits, the best first.
type Result struct {
	Total int64
	Hits  []Hit
}

// Get returns the document with an id. The error may be ErrNotFound or a *Problem.
func (a *Archive) Get(ctx context.Context, id string) (Document, error) {
	if id == "" {
		return Document{}, ErrNotFound
	}
	found, err := a.core.Lookup(ctx, []string{id})
	if err != nil {
		return Document{}, err
	} else if found[0] == nil {
		return Document{}, ErrNotFound
	}
	documents, err := a.fetch(ctx, []archival.Record{*found[0]})
	if err != nil {
		return Document{}, err
	} else if documents[0].Problem != nil {
		return documents[0], documents[0].Problem
	}
	return documents[0], nil
}

// Search finds documents and fetches them. One that is damaged comes with its Problem.
func (a *Archive) Search(ctx context.Context, q Query) (*Result, error) {
	body, err := a.searchBody(ctx, q)
	if err != nil {
		return nil, err
	}
	var reply struct {
		TimedOut bool                            `json:"timed_out"`
		Shards   struct{ Total, Successful int } `json:"_shards"`
		Hits     struct {
			Total struct{ Value int64 }
			Hits  []struct {
				ID        string              `json:"_id"`
				Score     float64             `json:"_score"`
				Source    json.RawMessage     `json:"_source"`
				Highlight map[string][]string `json:"highlight"`
			}
		}
	}
	err = a.core.Client.JSON(ctx, search.Request{
		Method: http.MethodPost, Path: search.Path(a.core.Index, "_search"), Body: body, Repeatable: true,
		Query: url.Values{"allow_partial_search_results": {"false"}},
	}, &reply)
	switch {
	case search.Status(err) == http.StatusBadRequest:
		return nil, engine.Usage(fmt.Errorf("the server refused the search: %w", err))
	case err != nil:
		return nil, err
	case reply.TimedOut || reply.Shards.Successful != reply.Shards.Total:
		return nil, retry.Transient(fmt.Errorf("searching %s: the result is partial", a.core.Index))
	}
	records := make([]archival.Record, len(reply.Hits.Hits))
	for i, hit := range reply.Hits.Hits {
		records[i] = a.core.Follow(hit.ID, hit.Source)
	}
	documents, err := a.fetch(ctx, records)
	if err != nil {
		return nil, err
	}
	result := &Result{Total: reply.Hits.Total.Value}
	for i, hit := range reply.Hits.Hits {
		result.Hits = append(result.Hits, Hit{documents[i], hit.Score, hit.Highlight})
	}
	return result, nil
}

func (a *Archive) searchBody(ctx context.Context, q Query) (map[string]any, error) {
	type object = map[string]any
	queries, err := export.ParseQueries(q.DSL)
	if err == nil && (len(queries) > 1 || queries[0].PageSize > 0 && q.Size > 0) {
		err = errors.New("must be one query, and its size given once")
	}
	if err != nil {
		return nil, engine.Usage(fmt.Errorf("the query: %w", err))
	}
	mapping, err := a.core.NeedIndex(ctx)
	if err != nil {
		return nil, err
	}
	searched, highlighted := []string{"doc_id"}, object{}
	for _, f := range mapping.Fields {
		if (f.Type == "text" || f.Type == "keyword") && !slices.Contains(archival.PointerFields, f.Path) {
			searched, highlighted[f.Path] = append(searched, f.Path), object{}
		}
	}
	parsed, must := queries[0], []any{}
	if parsed.Clause != nil {
		must = append(must, parsed.Clause)
	}
	if q.Text != "" {
		must = append(must, object{"multi_match": object{"query": q.Text, "fields": searched}})
	}
	body := object{
		"query": object{"bool": object{"must": must}}, "from": q.From, "size": cmp.Or(q.Size, parsed.PageSize, 10), "track_total_hits": true,
	}
	for key, value := range parsed.Extra {
		body[key] = value
	}
	if q.Highlight {
		body["highlight"] = object{"fields": highlighted}
	}
	if len(parsed.Sort) > 0 {
		body["sort"] = parsed.Sort
	}
	return body, nil
}

func (a *Archive) fetch(ctx context.Context, records []archival.Record) ([]Document, error) {
	for i := range records {
		if r := &records[i]; r.Cause == "" {
			r.JSON = a.hot.get(r.Pointer)
		}
	}
	if err := a.core.Fetch(ctx, records); err != nil {
		return nil, err
	}
	documents := make([]Document, len(records))
	for i := range records {
		r := &records[i]
		if r.Cause == "" && jsonscan.Check(r.JSON) != nil {
			r.JSON, r.Cause, r.Problem = nil, archival.BadRecord, "the record is not valid JSON"
		} else if r.Cause == "" {
			a.hot.put(r)
		}
		documents[i] = Document{ID: r.ID, Version: r.Version, Path: r.Path, Offset: r.Offset, JSON: r.JSON, Problem: problemOf(r)}
	}
	return documents, nil
}
