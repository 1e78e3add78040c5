package parquet

import (
	"bytes"
	"math/bits"
	"slices"
	"sync/atomic"

	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"

	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/plugins/internal/format/parquet/page"
)

const (
	// Plain values of this size make a page in Encode. Fewer are gathered in Append.
	leastPageBytes = 12 << 10
	// A page gathered in Append is sealed at either of these.
	gatheredPageBytes  = 48 << 10
	gatheredPageLevels = 20000

	idlePages = 15
)

// outputLeaf is one column of values in the files being written.
type outputLeaf struct {
	storage
	typ            record.Type
	maxDef, maxRep uint8
	// diverse is set for good once a dictionary has proved useless, so that no more are tried.
	diverse atomic.Bool
	// sparse is set once a batch had so few repeats that numbering it twice costs more than it saves.
	sparse atomic.Bool
	// idle counts down the pages that are not compressed, after one that hardly shrank.
	idle atomic.Int32
}

// levels says for each entry of a leaf how much of its path is present, and where lists repeat.
type levels struct{ defs, reps []uint8 }

func (l *levels) reset() { l.defs, l.reps = l.defs[:0], l.reps[:0] }

// piece is one batch's share of one leaf, encoded as far as it can be without knowing its file.
type piece struct {
	levels
	present int
	bounds  bounds
	plain   []byte
	// indexed says that the values are also held as ids into a dictionary of the piece's own.
	indexed    bool
	dictionary dictionary
	ids        []uint32
	page       []byte // the finished plain page, if the piece is large enough for one
	plainSize  int    // of page
}

// encode takes the present values of c. The levels are already set.
func (p *piece) encode(leaf *outputLeaf, c *record.Column, maker *pageMaker) {
	p.present = bytes.Count(p.defs, []byte{leaf.maxDef})
	p.plain = slices.Grow(leaf.appendPlain(p.plain[:0], c), slack)
	p.page, p.indexed = p.page[:0], false
	p.bounds.reset()
	if !leaf.diverse.Load() && !leaf.sparse.Load() && p.present >= dictionarySample {
		p.dictionary.reset()
		p.ids = p.dictionary.add(p.ids[:0], p.plain, leaf.storage)
		if p.indexed = !p.dictionary.outgrown(p.present); p.indexed {
			if 4*p.dictionary.len() > p.present {
				leaf.sparse.Store(true)
			}
			p.bounds.scan(leaf.storage, p.dictionary.plain)
			return
		}
		leaf.diverse.Store(true)
		p.dictionary, p.ids = dictionary{}, nil
	}
	p.bounds.scan(leaf.storage, p.plain)
	if leaf.diverse.Load() && len(p.plain) >= leastPageBytes && leaf.physical != pq.Types.Boolean {
		p.page, p.plainSize = maker.plainPage(p.page, leaf, p.levels, p.plain)
	}
}

// setFlatLevels gives a top-level column's levels: 1 for a value and 0 for a null.
func (p *piece) setFlatLevels(nulls []record.Presence) {
	p.defs = resized(p.defs, len(nulls))
	defs := p.defs[:len(nulls)]
	for i, presence := range nulls {
		defs[i] = uint8(presence-1) >> 7
	}
}

// pageMaker builds data pages. It reuses its memory.
type pageMaker struct {
	page.Sealer
	codec page.Codec
	body  []byte
}

func (m *pageMaker) plainPage(dst []byte, leaf *outputLeaf, l levels, plain []byte) ([]byte, int) {
	m.start(leaf, l)
	if leaf.physical == pq.Types.Boolean {
		m.body = page.AppendBits(m.body, plain, 1)
	} else {
		m.body = append(m.body, plain...)
	}
	return m.finish(dst, leaf, pq.Encodings.Plain, len(l.defs))
}

func (m *pageMaker) indexPage(dst []byte, leaf *outputLeaf, l levels, ids []uint32, entries int) ([]byte, int) {
	m.start(leaf, l)
	width := bits.Len(uint(max(entries-1, 1)))
	m.body = page.AppendRuns(append(m.body, byte(width)), ids, width)
	return m.finish(dst, leaf, pq.Encodings.PlainDict, len(l.defs))
}

// finish seals the page. Hashes and random ids cost the most to compress and gain the least, so
// after a page that saves under a twelfth, the next few of that leaf are not tried.
func (m *pageMaker) finish(dst []byte, leaf *outputLeaf, encoding pq.Encoding, entries int) ([]byte, int) {
	if leaf.idle.Load() > 0 {
		leaf.idle.Add(-1)
		return m.Seal(dst, m.codec.Idle(), file.PageTypeDataPage, encoding, entries, m.body)
	}
	sealed, plainSize := m.Seal(dst, m.codec, file.PageTypeDataPage, encoding, entries, m.body)
	if plainSize > 1<<10 && len(sealed)-len(dst) > plainSize-plainSize/12 {
		leaf.idle.Store(idlePages)
	}
	return sealed, plainSize
}

func (m *pageMaker) start(leaf *outputLeaf, l levels) {
	m.body = m.body[:0]
	m.addLevels(l.reps, leaf.maxRep)
	m.addLevels(l.defs, leaf.maxDef)
}

func (m *pageMaker) addLevels(values []uint8, highest uint8) {
	if highest > 0 {
		at := len(m.body)
		m.body = page.AppendRuns(le.AppendUint32(m.body, 0), values, bits.Len8(highest))
		le.PutUint32(m.body[at:], uint32(len(m.body)-at-4))
	}
}

func resized[T any](s []T, n int) []T { return slices.Grow(s, max(n-len(s), 0))[:n] }
