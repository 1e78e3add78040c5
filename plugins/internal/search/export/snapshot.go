// Package export reads every document that a query matches, in slices that can be read side by
// side and in other processes. A partial reply is never taken for data.
package export

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"time"

	"github.com/goccy/go-json"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/retry"
	"github.com/sluice/sluice/plugins/internal/search"
)

// Paging is a way to page through hits.
type Paging string

// Auto is a point in time where the server has it complete, and else scrolls.
const (
	Auto        Paging = "auto"
	PointInTime Paging = "pit"
	Scroll      Paging = "scroll"
)

const (
	contextMissing = "search_context_missing_exception"
	releaseTimeout = 4 * time.Second
	renewals       = 3 // within each keep-alive
)

// State is a snapshot as plain data, for a plan to hold.
type State struct {
	Index     string         `json:"index"` // a name, alias, pattern or list
	Server    search.Version `json:"server"`
	KeepAlive time.Duration  `json:"keepAlive"`
	// ID names the point in time. Without one, each slice is a scroll, and a snapshot of its own.
	ID string `json:"id,omitempty"`
}

// Snapshot is a view of some indices, which it keeps alive until it is released or its Plans detach. It is safe
// for concurrent use.
type Snapshot struct {
	client *search.Client
	state  State
	stop   func()

	mu       sync.Mutex
	newestID string
	// scrollSize is set once a scroll's page has proved too large: its size is fixed at its start.
	scrollSize int
}

// Open takes a snapshot. The server frees it if nothing has used it for keepAlive.
func Open(ctx context.Context, client *search.Client, index string, paging Paging, keepAlive time.Duration) (*Snapshot, error) {
	server, err := client.Version(ctx)
	if err != nil {
		return nil, err
	}
	state := State{Index: index, Server: server, KeepAlive: keepAlive}
	switch able := server.Has(search.PointInTime); {
	case paging == PointInTime && !able:
		return nil, fmt.Errorf(`%s cannot page through a point in time without losing documents; set paging to "auto"`, server)
	case paging != Scroll && able:
		err = client.Retry.Do(ctx, "opening a point in time", func() (err error) {
			state.ID, err = state.openPoint(ctx, client)
			return err
		})
	}
	if status := search.Status(err); paging == Auto && (status == http.StatusForbidden || status == http.StatusMethodNotAllowed) {
		err = nil // an account or a gateway that allows searches may still allow scrolls
	}
	if err != nil {
		return nil, err
	}
	return attach(client, state), nil
}

func (s State) openPoint(ctx context.Context, client *search.Client) (string, error) {
	r := search.Request{Method: http.MethodPost, Path: search.Path(s.Index, "_pit"), Query: url.Values{"keep_alive": {s.keepAlive()}}}
	if s.Server.OpenSearch {
		r.Path = search.Path(s.Index, "_search", "point_in_time")
		r.Query.Set("allow_partial_pit_creation", "false")
	}
	var reply struct {
		ID           string  `json:"id"`
		OpenSearchID string  `json:"pit_id"`
		Shards       *shards `json:"_shards"`
	}
	if err := client.JSON(ctx, r, &reply); err != nil {
		return "", err
	}
	if s.ID = reply.ID + reply.OpenSearchID; s.ID == "" {
		return "", fmt.Errorf("%s: the reply names no point in time", r.Path)
	}
	if reply.Shards != nil {
		if err := reply.Shards.check(); err != nil {
			return "", errors.Join(fmt.Errorf("opening a point in time on %s: %w", s.Index, err), s.release(ctx, client))
		}
	}
	return s.ID, nil
}

// attach takes up a snapshot that was opened before, perhaps by another process.
func attach(client *search.Client, state State) *Snapshot {
	s := &Snapshot{client: client, state: state, newestID: state.ID}
	ctx, cancel := context.WithCancel(context.Background())
	var renewer sync.WaitGroup
	s.stop = func() { cancel(); renewer.Wait() }
	if state.ID != "" {
		renewer.Go(func() {
			for retry.Sleep(ctx, state.KeepAlive/renewals) == nil {
				s.alive(ctx) // a loss is reported by the next page
			}
		})
	}
	return s
}

// State returns what a plan holds of the snapshot.
func (s *Snapshot) State() State { return s.state }

// Fixed reports whether all slices see the documents as they were at one moment.
func (s *Snapshot) Fixed() bool { return s.state.ID != "" }

// alive reports whether the snapshot can still be read, and renews it.
func (s *Snapshot) alive(ctx context.Context) bool {
	_, err := s.search(ctx, map[string]any{"size": 0, "track_total_hits": false}, nil, 0)
	return err == nil
}

// Release frees the snapshot on the server.
func (s *Snapshot) Release(ctx context.Context) error {
	s.stop()
	state := s.state
	state.ID = s.id("")
	return state.release(ctx, s.client)
}

func (s State) release(ctx context.Context, client *search.Client) error {
	switch {
	case s.ID == "":
		return nil
	case s.Server.OpenSearch:
		return free(ctx, client, "/_search/point_in_time", map[string]any{"pit_id": []string{s.ID}})
	}
	return free(ctx, client, "/_pit", map[string]any{"id": s.ID})
}

// free works after ctx has ended too, since that is when most contexts are left behind.
func free(ctx context.Context, client *search.Client, path string, body any) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout)
	defer cancel()
	err := client.JSON(ctx, search.Request{Method: http.MethodDelete, Path: path, Body: body, Repeatable: true}, nil)
	if search.Status(err) == http.StatusNotFound {
		return nil
	}
	return err
}

func (s State) keepAlive() string { return strconv.FormatInt(s.KeepAlive.Milliseconds(), 10) + "ms" }

// id notes the id that a reply gave, if any, and returns the newest.
func (s *Snapshot) id(newer string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if newer != "" {
		s.newestID = newer
	}
	return s.newestID
}

// request addresses a search to the snapshot.
func (s *Snapshot) request(body map[string]any) search.Request {
	r := search.Request{Method: http.MethodPost, Path: "/_search", Body: body, Query: url.Values{"allow_partial_search_results": {"false"}}}
	if s.Fixed() {
		body["pit"] = map[string]string{"id": s.id(""), "keep_alive": s.state.keepAlive()}
	} else {
		r.Path = search.Path(s.state.Index, "_search")
		r.Query.Set("allow_no_indices", "false")
	}
	if body["size"] != 0 && s.state.Server.Has(search.ExcludesVectors) {
		body["_source"] = map[string]bool{"exclude_vectors": false}
	}
	return r
}

// search makes one try at a search that may be repeated.
func (s *Snapshot) search(ctx context.Context, body map[string]any, buf []byte, limit int) (*Page, error) {
	r := s.request(body)
	r.MaxReply = limit
	page, err := s.send(ctx, r, buf)
	if s.Fixed() && (search.Is(err, contextMissing) || search.Status(err) == http.StatusNotFound) {
		// Positions mean nothing in another point in time, so no task can be redone.
		return nil, engine.SnapshotLost(fmt.Errorf("the server has lost the snapshot of %s, as when a node restarts or an index is deleted (%s)", s.state.Index, err.Error()))
	}
	return page, err
}

// send returns a page with the error that says it is partial.
func (s *Snapshot) send(ctx context.Context, r search.Request, buf []byte) (*Page, error) {
	text, err := s.client.Do(ctx, r, buf[:0])
	if err != nil {
		return nil, err
	}
	page, err := parsePage(text)
	if err != nil {
		return nil, retry.Transient(fmt.Errorf("searching %s: cannot read the reply: %w", s.state.Index, err))
	}
	s.id(page.pointID)
	if err := page.check(); err != nil {
		return page, fmt.Errorf("searching %s: %w", s.state.Index, err)
	}
	return page, nil
}

func (s *Snapshot) ask(ctx context.Context, body map[string]any) (page *Page, err error) {
	err = s.client.Retry.Do(ctx, "searching "+s.state.Index, func() (err error) {
		page, err = s.search(ctx, body, nil, 0)
		return err
	})
	return page, err
}

// Tally is what a query matches.
type Tally struct {
	Hits   int64 // exactly
	Shards int   // searched
}

// Count counts a query's hits. Unless aggregations is nil, their results are decoded into results.
func (s *Snapshot) Count(ctx context.Context, q Query, aggregations map[string]any, results any) (Tally, error) {
	body := q.body()
	body["size"], body["track_total_hits"] = 0, true
	if len(aggregations) > 0 {
		body["aggs"] = aggregations
	}
	page, err := s.ask(ctx, body)
	if err != nil {
		return Tally{}, err
	}
	if page.total < 0 {
		return Tally{}, fmt.Errorf("searching %s: the reply has no exact count of hits", s.state.Index)
	}
	if page.aggregations != nil {
		err = json.Unmarshal(page.aggregations, results)
	}
	return Tally{page.total, page.shards.Total}, err
}

// Sample returns some of a query's hits: as many as most, unless they are large.
func (s *Snapshot) Sample(ctx context.Context, q Query, most int) (*Page, error) {
	body := q.body()
	body["sort"], body["track_total_hits"] = []string{"_doc"}, false
	for size := min(most, 4); ; {
		body["size"] = size
		page, err := s.ask(ctx, body)
		if err != nil {
			return nil, err
		}
		more := min(most, 16*size, pageBytes/page.HitBytes())
		if page.hits < size || more < 2*size {
			return page, nil
		}
		size = more
	}
}
