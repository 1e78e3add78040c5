package export

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/goccy/go-json"

	"github.com/sluice/sluice/engine/retry"
	"github.com/sluice/sluice/plugins/internal/search"
)

const (
	// pageBytes is the size that pages aim at.
	pageBytes = 3 << 20
	// largestPage is the size at which a page of several hits is given up, and asked for in parts.
	largestPage = 8 * pageBytes
	// mostAhead bounds the pages that a scroll reads ahead to stay alive.
	mostAhead = 32
	// A paced reader's page lasts it stepsPerPage calls of Next, but has at least pacedHits.
	stepsPerPage = 20
	pacedHits    = 50
)

// Cursor reads one slice, a page ahead of its caller.
type Cursor struct {
	snapshot *Snapshot
	slice    Slice

	start   func() // the fetcher, on the first Next
	cancel  context.CancelFunc
	fetcher sync.WaitGroup
	pages   chan *Page
	spare   chan []byte
	pace    atomic.Int64
	walked  atomic.Int64

	rest  *Page // of a page that is handed out in parts
	ended bool

	// The fetcher's own, until it closes pages.
	err      error
	size     int
	after    json.RawMessage
	scrollID string
	total    int64
}

// Read returns a cursor that works until ctx ends. It must be closed.
func (s *Snapshot) Read(ctx context.Context, slice Slice) *Cursor {
	c := &Cursor{snapshot: s, slice: slice, pages: make(chan *Page), spare: make(chan []byte, 1), total: -1}
	ctx, c.cancel = context.WithCancel(ctx)
	c.start = sync.OnceFunc(func() {
		c.fetcher.Go(func() {
			defer close(c.pages)
			c.err = c.fetchAll(ctx)
		})
	})
	return c
}

// Next returns the next page, or io.EOF. It takes over buf, whose memory it reuses, and the caller
// owns the page's Text. If maxBytes is above 0, a page holds no more than that, or else one hit.
// After a Transient error the slice can be read again from its start, with a new cursor.
func (c *Cursor) Next(buf []byte, maxBytes int) (*Page, error) {
	c.pace.Store(int64(maxBytes))
	c.start()
	if c.rest == nil || c.rest.first == 0 {
		page, more := <-c.pages
		if !more {
			c.ended = c.err == nil
			return nil, cmp.Or(c.err, io.EOF)
		}
		if maxBytes == 0 || len(page.Text) <= maxBytes {
			select {
			case c.spare <- buf:
			default:
			}
			return page, nil
		}
		c.rest = page
	}
	return c.rest.cut(buf, cmp.Or(maxBytes, pageBytes))
}

// Close frees the cursor. After io.EOF and every page's Hits, it fails if a scroll gave another
// number of hits than it had promised. The slices of a point in time add up to Count instead.
func (c *Cursor) Close() error {
	c.cancel()
	c.fetcher.Wait()
	if c.scrollID != "" {
		err := free(context.Background(), c.snapshot.client, "/_search/scroll", map[string]any{"scroll_id": []string{c.scrollID}})
		if log := c.snapshot.client.Retry.Log; err != nil && log != nil {
			log.Warn("could not release a scroll, which will expire by itself", "error", err)
		}
	}
	if read := c.walked.Load(); c.ended && !c.snapshot.Fixed() && read != c.total {
		return retry.Transient(fmt.Errorf("a scroll of %s gave %d documents where the server counted %d", c.snapshot.state.Index, read, c.total))
	}
	return nil
}

func (c *Cursor) fetchAll(ctx context.Context) error {
	fetch := c.fetchScroll
	if c.snapshot.Fixed() {
		fetch = c.fetchAfter
	}
	c.size = c.sizeFor(c.slice.HitBytes)
	var ready []*Page
	var asked time.Time
	for ended := false; !ended || len(ready) > 0; {
		if len(ready) > 0 {
			// Only asking for a page renews a scroll, so one whose reader is slow reads ahead.
			var due <-chan time.Time
			if !ended && !c.snapshot.Fixed() && len(ready) < mostAhead {
				due = time.After(c.snapshot.state.KeepAlive/renewals - time.Since(asked))
			}
			select {
			case c.pages <- ready[0]:
				ready = slices.Delete(ready, 0, 1)
				continue
			case <-ctx.Done():
				return context.Cause(ctx)
			case <-due:
			}
		}
		var buf []byte
		select {
		case buf = <-c.spare:
		default:
		}
		buf = slices.Grow(buf[:0], c.size*c.slice.HitBytes*5/4) // a reply does not say its length
		asked = time.Now()
		page, err := fetch(ctx, buf)
		if err != nil {
			return err
		}
		if ended = page.first == 0; !ended {
			page.cursor = c
			ready = append(ready, page)
		}
	}
	return nil
}

func (c *Cursor) sizeFor(hitBytes int) int {
	hitBytes = max(hitBytes, 1)
	size := min(pageBytes/hitBytes, cmp.Or(c.slice.Query.PageSize, DefaultWindow))
	if pace := int(c.pace.Load()); pace > 0 {
		size = min(size, max(pacedHits, stepsPerPage*pace/hitBytes))
	}
	return max(size, 1)
}

// limit is the most that a reply may hold. One hit cannot be asked for in parts.
func (c *Cursor) limit() int {
	if c.size == 1 {
		return 0
	}
	return largestPage
}

func (c *Cursor) body(tiebreakers ...json.RawMessage) map[string]any {
	body := c.slice.Query.body()
	body["size"], body["sort"] = c.size, slices.Concat(c.slice.Query.Sort, tiebreakers)
	if c.slice.Of > 1 {
		body["slice"] = map[string]int{"id": c.slice.Number, "max": c.slice.Of}
	}
	return body
}

// tooLarge reports whether fewer hits at once might get through.
func (c *Cursor) tooLarge(err error) bool {
	return c.size > 1 && (errors.Is(err, search.ErrReplyTooLarge) || search.Is(err, "circuit_breaking_exception"))
}

// fetchAfter names the page by the last hit's sort values, so it can ask for it again.
func (c *Cursor) fetchAfter(ctx context.Context, buf []byte) (*Page, error) {
	s := c.snapshot
	outage := s.client.Retry.Outage("searching " + s.state.Index)
	for {
		// _shard_doc alone would do, but its pages get slower as the shard grows.
		order := []json.RawMessage{[]byte(`"_doc"`), []byte(`"_shard_doc"`)}
		if s.state.Server.OpenSearch && !slices.ContainsFunc(c.slice.Query.Sort, sortsByIndex) {
			order = append(order, []byte(`"_index"`)) // there _shard_doc is unique only within an index
		}
		body := c.body(order...)
		body["track_total_hits"] = false
		if c.after != nil {
			body["search_after"] = c.after
		}
		page, err := s.search(ctx, body, buf, c.limit())
		switch {
		case err == nil && page.first > 0 && (page.lastSort == nil || slices.Equal(page.lastSort, c.after)):
			return nil, fmt.Errorf(`searching %s: the hits lack the sort values that name the next page; set paging to "scroll"`, s.state.Index)
		case err == nil:
			c.after, c.size = page.lastSort, min(4*c.size, c.sizeFor(page.HitBytes()))
			return page, nil
		case c.tooLarge(err):
			c.size = max(1, c.size/8)
		default:
			if err := outage.Wait(ctx, err); err != nil {
				return nil, err
			}
		}
	}
}

// fetchScroll never repeats a request: the server may have moved on, and would skip a page.
func (c *Cursor) fetchScroll(ctx context.Context, buf []byte) (*Page, error) {
	s, first := c.snapshot, c.scrollID == ""
	r := search.Request{Method: http.MethodPost, Path: "/_search/scroll", Body: map[string]string{"scroll": s.state.keepAlive(), "scroll_id": c.scrollID}}
	if first {
		c.size = s.limitScrolls(c.size, false)
		r = s.request(c.body(json.RawMessage(`"_doc"`)))
		r.Query.Set("scroll", s.state.keepAlive())
		// Only the reply names the scroll, so it is worth a wait even once the job is stopping.
		patient, cancel := context.WithCancel(context.WithoutCancel(ctx))
		defer cancel()
		defer context.AfterFunc(ctx, func() { time.AfterFunc(releaseTimeout/2, cancel) })()
		ctx = patient
	}
	r.MaxReply = c.limit()
	page, err := s.send(ctx, r, buf)
	if page != nil {
		c.scrollID = cmp.Or(page.scrollID, c.scrollID)
	}
	switch {
	case c.tooLarge(err):
		s.limitScrolls(max(1, c.size/8), true)
		return nil, retry.Transient(err)
	case search.Is(err, contextMissing):
		return nil, retry.Transient(fmt.Errorf("the server has lost a scroll of %s: %w", s.state.Index, err))
	case err != nil || !first:
		return page, err
	case page.shards.Total != c.slice.Shards && !c.skipsShards(page.shards.Total):
		return nil, fmt.Errorf("%s had %d shards when the job began and now has %d, so its indices have changed; run the job again", s.state.Index, c.slice.Shards, page.shards.Total)
	case page.total < 0 || c.scrollID == "" && page.first > 0:
		return nil, fmt.Errorf("searching %s: the reply lacks the scroll's id or its exact count of hits", s.state.Index)
	}
	c.total = page.total
	return page, nil
}

// skipsShards reports whether so few shards are normal: OpenSearch asks only those in the slice.
func (c *Cursor) skipsShards(asked int) bool {
	return c.snapshot.state.Server.OpenSearch && c.slice.Of > 1 && asked < c.slice.Shards
}

// limitScrolls returns size, or any smaller one that was found necessary. With lasting, size is one.
func (s *Snapshot) limitScrolls(size int, lasting bool) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if size = min(size, cmp.Or(s.scrollSize, size)); lasting {
		s.scrollSize = size
	}
	return size
}
