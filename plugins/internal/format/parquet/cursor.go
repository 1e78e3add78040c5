package parquet

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"unicode/utf8"

	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"

	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/plugins/internal/format/parquet/page"
)

// lookAhead is how many repetition levels are decoded at a time, to find where rows end.
const lookAhead = 4096

var errShortPage = errors.New("the file is damaged: a page holds fewer values than its header gives")

// pageDictionary is a chunk's dictionary. Batches point into it, so it never changes.
type pageDictionary struct {
	plain   []byte
	entries int
	spans   []record.Span // of values that vary in length
	longest int
	text    bool // every value is valid UTF-8
}

// cursor reads one leaf of a row group in order.
type cursor struct {
	pageReader
	chunkState
	ids        []uint32
	repsBuffer []uint8
}

type chunkState struct {
	leaf       *inputLeaf
	unopened   int64 // entries that the footer counts in later pages
	dictionary *pageDictionary

	// The open page.
	left       int // entries
	defs, reps page.Runs
	ahead      []uint8 // the repetition levels of the next entries
	entryBytes int     // about how much room an entry takes
	values     func(*leafData, int) error
	plain      []byte
	runs       page.Runs // dictionary ids, or booleans

	dictionaryClaim int
}

// more opens pages until one has entries left, and reports whether the chunk has any.
func (c *cursor) more() (bool, error) {
	for c.left == 0 {
		if c.unopened == 0 {
			return false, nil
		}
		header, body, err := c.read()
		switch {
		case err != nil:
		case header.Type == file.PageTypeDictionaryPage:
			err = c.setDictionary(header, body)
		case header.Type == file.PageTypeDataPage, header.Type == file.PageTypeDataPageV2:
			err = c.openPage(header, body)
		}
		if err != nil {
			return false, err
		}
	}
	if c.leaf.maxRep > 0 && len(c.ahead) == 0 {
		c.repsBuffer = resized(c.repsBuffer, min(c.left, lookAhead))
		c.ahead = c.repsBuffer
		return true, page.Read(&c.reps, c.ahead)
	}
	return true, nil
}

func (c *cursor) setDictionary(h page.Header, body []byte) error {
	if c.dictionary != nil || h.Encoding != pq.Encodings.Plain && h.Encoding != pq.Encodings.PlainDict ||
		c.leaf.physical == pq.Types.Boolean || h.Values > len(body)/cmp.Or(c.leaf.width, 4) {
		return errors.New("the file is damaged: a dictionary page is not valid")
	}
	if err := c.budget.claim(&c.dictionaryClaim, len(body)); err != nil {
		return err
	}
	d := &pageDictionary{plain: append(make([]byte, 0, len(body)+slack), body...), entries: h.Values, longest: c.leaf.width}
	c.dictionary = d
	if c.leaf.width > 0 {
		return nil
	}
	d.spans = make([]record.Span, h.Values)
	if _, ok := findSpans(d.spans, d.plain, 0); !ok {
		return errShortPage
	}
	d.text = true
	for _, span := range d.spans {
		d.longest = max(d.longest, int(span.End-span.Start))
		d.text = d.text && utf8.Valid(d.plain[span.Start:span.End])
	}
	return nil
}

func (c *cursor) openPage(h page.Header, body []byte) error {
	if c.unopened -= int64(h.Values); c.unopened < 0 {
		return errors.New("the file is damaged: the column has more values than the footer counts")
	}
	if c.left = h.Values; c.left == 0 {
		return nil
	}
	var err error
	if c.reps, body, err = cutLevels(h, body, c.leaf.maxRep, h.RepEncoding, h.RepBytes); err != nil {
		return err
	}
	if c.defs, body, err = cutLevels(h, body, c.leaf.maxDef, h.DefEncoding, h.DefBytes); err != nil {
		return err
	}
	c.entryBytes = max(c.leaf.width, len(body)/h.Values)
	boolean := c.leaf.physical == pq.Types.Boolean
	switch {
	case len(body) == 0: // all nulls
		c.plain, c.values = nil, c.plainValues
	case h.Encoding == pq.Encodings.Plain && boolean:
		c.runs, c.values = page.NewBits(body), c.booleans
	case h.Encoding == pq.Encodings.RLE && boolean && len(body) >= 4:
		c.runs, c.values = page.NewRuns(body[4:], 1), c.booleans
	case h.Encoding == pq.Encodings.Plain:
		c.plain, c.values = body, c.plainValues
	case h.Encoding == pq.Encodings.PlainDict || h.Encoding == pq.Encodings.RLEDict:
		if c.dictionary == nil || body[0] > 32 {
			return errors.New("the file is damaged: a page's dictionary is missing")
		}
		c.runs, c.values, c.entryBytes = page.NewRuns(body[1:], int(body[0])), c.dictionaryValues, c.dictionary.longest
	default:
		return c.openEncoded(h, body)
	}
	return nil
}

// cutLevels takes one kind of level off the front of a page.
func cutLevels(h page.Header, body []byte, highest uint8, encoding pq.Encoding, size int) (page.Runs, []byte, error) {
	if h.Type == file.PageTypeDataPage && highest > 0 {
		if encoding != pq.Encodings.RLE {
			return page.Runs{}, nil, fmt.Errorf("levels in the encoding %s are not supported; write the file again with a current library", encoding)
		}
		if len(body) < 4 || int64(le.Uint32(body)) > int64(len(body)-4) {
			return page.Runs{}, nil, errShortPage
		}
		size, body = int(le.Uint32(body)), body[4:]
	}
	return page.NewRuns(body[:size], bits.Len8(highest)), body[size:], nil
}

// rowsIn returns about how many rows the next entries of the open page make, and at least 1.
func (c *cursor) rowsIn(entries int) int {
	if c.leaf.maxRep > 0 {
		return max(1, bytes.Count(c.ahead[:min(entries, len(c.ahead))], []byte{0}))
	}
	return max(1, min(entries, c.left))
}

// readRows adds whole rows to d, unless they come to more than limit bytes.
func (c *cursor) readRows(d *leafData, rows, limit int) error {
	limit += d.size
	for started := false; rows > 0 || c.leaf.maxRep > 0; started = true {
		more, err := c.more()
		if err != nil || !more && rows == 0 {
			return err
		}
		if !more || !started && len(c.ahead) > 0 && c.ahead[0] != 0 {
			return errors.New("the file is damaged: the column does not have the rows that the footer counts")
		}
		entries := min(rows, c.left)
		if c.leaf.maxRep == 0 {
			rows -= entries
		} else {
			most := min(len(c.ahead), 1+batchBytes/(1+c.entryBytes))
			for entries = 0; entries < most && (rows > 0 || c.ahead[entries] != 0); entries++ {
				if c.ahead[entries] == 0 {
					rows--
				}
			}
			if entries == 0 {
				return nil
			}
			d.reps, c.ahead = append(d.reps, c.ahead[:entries]...), c.ahead[entries:]
		}
		if err := c.readEntries(d, entries); err != nil {
			return err
		}
		if c.leaf.maxRep > 0 && d.size > limit {
			return errors.New("a record is larger than maxRecordSize; raise that setting, or leave this column out")
		}
	}
	return nil
}

func (c *cursor) readEntries(d *leafData, entries int) error {
	d.defs = resized(d.defs, len(d.defs)+entries)
	defs := d.defs[len(d.defs)-entries:]
	if c.leaf.maxDef == 0 {
		clear(defs)
	} else if err := page.Read(&c.defs, defs); err != nil {
		return fmt.Errorf("a page is damaged: %w", err)
	}
	if c.leaf.maxDef > 1 && slices.Max(defs) > c.leaf.maxDef {
		return errors.New("the file is damaged: a level is beyond the schema's depth")
	}
	present := bytes.Count(defs, []byte{c.leaf.maxDef})
	c.left -= entries
	d.size += entries * entryOverhead
	if present == 0 {
		return nil
	}
	d.present += present
	return c.values(d, present)
}
