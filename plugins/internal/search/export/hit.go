package export

import (
	"bytes"
	"fmt"

	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/engine/record/jsonscan"
	"github.com/sluice/sluice/engine/retry"
)

// Hit is the places of a hit's parts in the text. Each is a JSON value, or empty if the hit lacks it.
type Hit struct {
	Whole, Index, ID, Routing, Source record.Span
	// Err says that Source is not strict JSON. Servers store and return it as it was sent, with
	// any comments.
	Err error
}

// Hits appends the page's hits to dst. It may run beside the cursor's Next, and on many pages at
// once, but only once for each: the cursor counts them.
func (p *Page) Hits(dst []Hit) ([]Hit, error) {
	hits, err := p.walk(dst, jsonscan.Skip)
	p.count(len(hits) - len(dst))
	return hits, err
}

// Skim is Hits for a caller that will parse every Source anyway: it only guesses where each ends.
// The guesses stand if confirm finds each to be one JSON value. Otherwise the caller must use Hits.
func (p *Page) Skim(dst []Hit, confirm func([]Hit) bool) (hits []Hit, confirmed bool) {
	hits, err := p.walk(dst, skipToSort)
	if confirmed = err == nil && confirm(hits); confirmed {
		p.count(len(hits) - len(dst))
	}
	return hits, confirmed
}

// sourceSkipper returns the end of the _source that starts at text[start].
type sourceSkipper func(text []byte, start int) (end int, err error)

func skipToSort(text []byte, start int) (int, error) {
	if at := bytes.Index(text[start:], []byte("}"+sortKey+"[")); at >= 0 {
		return start + at + 1, nil
	}
	return len(text), nil // which leaves the hit unfinished
}

func (p *Page) walk(dst []Hit, skip sourceSkipper) ([]Hit, error) {
	for at := p.first; at > 0; {
		hit, next, err := p.hitAt(at, skip)
		if err != nil {
			return dst, err
		}
		dst, at = append(dst, hit), next
	}
	return dst, nil
}

func (p *Page) count(hits int) {
	if p.cursor != nil {
		p.cursor.walked.Add(int64(hits))
	}
}

// hitAt also returns where the next hit starts, or 0.
func (p *Page) hitAt(at int, skip sourceSkipper) (hit Hit, next int, err error) {
	if hit, err = parseHit(p.Text, at, skip); err == nil {
		switch end := jsonscan.SkipSpace(p.Text, int(hit.Whole.End)); {
		case bytes.HasPrefix(p.Text[end:], []byte(",")):
			return hit, jsonscan.SkipSpace(p.Text, end+1), nil
		case bytes.HasPrefix(p.Text[end:], []byte("]")):
			return hit, 0, nil
		}
		err = jsonscan.ErrIncomplete
	}
	return hit, 0, retry.Transient(fmt.Errorf("cannot read a hit in the server's reply: %w", err))
}

// cut moves the first hits into a page of their own, built in buf: as many as fit in size, and at least one.
func (p *Page) cut(buf []byte, size int) (*Page, error) {
	start, end := p.first, 0
	for p.first > 0 {
		hit, next, err := p.hitAt(p.first, jsonscan.Skip)
		if err != nil {
			return nil, err
		}
		if end > 0 && int(hit.Whole.End)-start > size {
			break
		}
		end, p.first = int(hit.Whole.End), next
	}
	text := append(append(append(buf[:0], '['), p.Text[start:end]...), ']')
	return &Page{Text: text, first: 1, cursor: p.cursor}, nil
}

// ParseHit reads the hit that starts at text[at].
func ParseHit(text []byte, at int) (Hit, error) { return parseHit(text, at, jsonscan.Skip) }

func parseHit(text []byte, at int, skip sourceSkipper) (Hit, error) {
	var hit Hit
	members := jsonscan.Object(text, at)
	for members.Next() {
		switch string(members.Key()) {
		case "_index":
			hit.Index = span(members.Value())
		case "_id":
			hit.ID = span(members.Value())
		case "_routing":
			hit.Routing = span(members.Value())
		case "_source":
			end, err := skip(text, members.Start())
			if err != nil {
				if hit.Err, end = err, guessSourceEnd(text, members.Start()); end < 0 {
					return hit, err
				}
			}
			hit.Source = span(members.Start(), end)
			members.Resume(end, nil)
		}
	}
	hit.Whole = span(at, members.End())
	return hit, members.Err()
}

// guessSourceEnd goes by the text that a server puts after a _source. A wrong guess fails the
// walk or the count of hits.
func guessSourceEnd(text []byte, start int) int {
	rest := text[start:]
	if next := bytes.Index(rest, []byte("]},"+hitOpening)); next >= 0 {
		rest = rest[:next]
	}
	if end := bytes.LastIndex(rest, []byte(sortKey+"[")); end > 0 {
		return start + end
	}
	return -1
}

func span(start, end int) record.Span { return record.Span{Start: uint32(start), End: uint32(end)} }
