package export

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/goccy/go-json"

	"github.com/sluice/sluice/engine/record/jsonscan"
	"github.com/sluice/sluice/engine/retry"
	"github.com/sluice/sluice/plugins/internal/search"
)

// What servers write round hits. These only save work: a reply laid out otherwise is walked.
const (
	hitOpening = `{"_index":`
	sortKey    = `,"sort":`
	pageEnding = `}]}}`
)

// Page is a run of hits.
type Page struct {
	// Text holds the hits, among other things.
	Text []byte

	first  int // where the first hit starts; 0 if there is none
	hits   int // about how many there are
	cursor *Cursor

	pointID, scrollID string
	shards            *shards
	cutShort          bool
	total             int64 // -1 unless exact
	lastSort          []byte
	aggregations      []byte
}

type shards struct {
	Total      int `json:"total"`
	Successful int `json:"successful"`
	Failed     int `json:"failed"`
	Failures   []struct {
		Index  string          `json:"index"`
		Reason json.RawMessage `json:"reason"`
	} `json:"failures"`
}

func (s *shards) check() error {
	if s.Successful == s.Total && s.Failed == 0 {
		return nil
	}
	err := fmt.Errorf("the result is partial: %d of %d shards answered", s.Successful, s.Total)
	if len(s.Failures) == 0 {
		return retry.Transient(err)
	}
	cause := search.ParseError(http.StatusInternalServerError, s.Failures[0].Reason)
	err = fmt.Errorf("%w; %s: %w", err, s.Failures[0].Index, cause)
	if cause.Has("query_shard_exception") || cause.Has("illegal_argument_exception") {
		return err
	}
	return retry.Transient(err)
}

func (p *Page) check() error {
	if p.cutShort {
		return retry.Transient(errors.New("the result is partial: the search timed out on the server"))
	}
	return p.shards.check()
}

// HitBytes returns about how large a hit is, and at least 1.
func (p *Page) HitBytes() int {
	if p.hits == 0 {
		return 1
	}
	return max(1, (len(p.Text)-p.first)/p.hits)
}

// parsePage reads what stands round the hits, and the last one's sort values.
func parsePage(text []byte) (*Page, error) {
	p := &Page{Text: text, total: -1}
	var err error
	sawHits := false
	members := jsonscan.Object(text, 0)
	for err == nil && members.Next() {
		switch string(members.Key()) {
		case "pit_id":
			err = json.Unmarshal(members.Bytes(), &p.pointID)
		case "_scroll_id":
			err = json.Unmarshal(members.Bytes(), &p.scrollID)
		case "_shards":
			err = json.Unmarshal(members.Bytes(), &p.shards)
		case "timed_out":
			p.cutShort = members.Peek() == 't'
		case "aggregations":
			p.aggregations = members.Bytes()
		case "hits":
			sawHits = true
			inner := members.Object()
			if p.parseHits(&inner) {
				return p, nil
			}
			members.Resume(inner.Finish())
		}
	}
	if err = errors.Join(err, members.Err()); err == nil && (!sawHits || p.shards == nil) {
		err = errors.New("it lacks hits or _shards")
	}
	return p, err
}

// parseHits reports whether it found all it needs at the end of the text, with no walk.
func (p *Page) parseHits(members *jsonscan.Members) (done bool) {
	for members.Next() {
		switch string(members.Key()) {
		case "total":
			p.total = parseTotal(members.Bytes())
		case "hits":
			items := members.Array()
			if !items.Next() {
				continue
			}
			p.first = items.Start()
			if p.shards != nil && p.readEnding() {
				return true
			}
			for more := true; more; more = items.Next() {
				p.hits++
				hit := items.Object()
				for hit.Next() {
					if string(hit.Key()) == "sort" {
						p.lastSort = bytes.Clone(hit.Bytes())
					}
				}
				items.Resume(hit.Finish())
			}
			members.Resume(items.Finish())
		}
	}
	return false
}

// readEnding takes sort values that only the closing brackets follow: those are the last hit's own.
func (p *Page) readEnding() bool {
	at := bytes.LastIndex(p.Text, []byte(sortKey+"["))
	if at < p.first {
		return false
	}
	at += len(sortKey)
	end, err := jsonscan.Skip(p.Text, at)
	if err != nil || string(p.Text[end:]) != pageEnding {
		return false
	}
	p.lastSort = bytes.Clone(p.Text[at:end])
	p.hits = max(1, bytes.Count(p.Text[p.first:], []byte(hitOpening)))
	return true
}

func parseTotal(value []byte) int64 {
	if total, err := strconv.ParseInt(string(value), 10, 64); err == nil {
		return total // Elasticsearch 6
	}
	var total struct {
		Value    int64  `json:"value"`
		Relation string `json:"relation"`
	}
	if json.Unmarshal(value, &total) != nil || total.Relation != "eq" {
		return -1
	}
	return total.Value
}
