package parquet

import (
	"bufio"
	"sync"

	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"

	"github.com/sluice/sluice/engine/record"
)

// chunkWriter collects one leaf's pages for a row group: first any that use a dictionary, then
// plain ones.
type chunkWriter struct {
	leaf  *outputLeaf
	group *groupMemory

	chunkTotals
	pages      [][]byte
	bounds     bounds
	dictionary dictionary

	// The page being gathered. It has ids while the chunk is indexing, and plain values after.
	levels
	ids   []uint32
	plain []byte
}

type chunkTotals struct {
	indexing               bool
	entries, present       int
	plainSize, stored      int
	indexPages, plainPages int32
}

func (c *chunkWriter) reset() {
	c.chunkTotals = chunkTotals{indexing: !c.leaf.diverse.Load()}
	clear(c.pages)
	c.pages = c.pages[:0]
	c.bounds.reset()
	if !c.indexing {
		c.dictionary, c.ids = dictionary{}, nil
	}
	c.dictionary.reset()
}

func (c *chunkWriter) add(p *piece) {
	c.entries += len(p.defs)
	c.present += p.present
	c.bounds.merge(c.leaf.storage, &p.bounds)
	if len(p.page) > 0 {
		c.stopIndexing()
		c.seal()
		c.keep(p.page, p.plainSize)
		c.plainPages++
		return
	}
	c.defs, c.reps = append(c.defs, p.defs...), append(c.reps, p.reps...)
	switch {
	case !c.indexing:
		c.plain = append(c.plain, p.plain...)
	case p.indexed:
		renumbered := c.dictionary.add(c.group.ids[:0], p.dictionary.plain, c.leaf.storage)
		c.ids = resized(c.ids, len(c.ids)+len(p.ids))
		ids := c.ids[len(c.ids)-len(p.ids):]
		for i, id := range p.ids {
			ids[i] = renumbered[id]
		}
		c.group.ids = renumbered
	default:
		c.dictionary.warm(p.present)
		c.ids = c.dictionary.add(c.ids, p.plain, c.leaf.storage)
	}
	if c.indexing && c.dictionary.outgrown(c.present) {
		c.leaf.diverse.Store(true)
		c.stopIndexing()
	}
	if len(c.defs) >= gatheredPageLevels || len(c.plain) >= gatheredPageBytes {
		c.seal()
	}
}

// stopIndexing makes all later pages plain. A dictionary that has not paid its way, and that no
// page uses yet, is dropped.
func (c *chunkWriter) stopIndexing() {
	if !c.indexing {
		return
	}
	if c.indexPages > 0 || 3*c.dictionary.len() < 2*len(c.ids) {
		c.seal()
	} else {
		c.plain, c.ids = c.dictionary.expand(c.plain, c.ids), c.ids[:0]
		c.dictionary.reset()
	}
	c.indexing = false
}

// seal ends the page being gathered.
func (c *chunkWriter) seal() {
	if len(c.defs) == 0 {
		return
	}
	g := c.group
	var plainSize int
	if c.indexing {
		g.page, plainSize = g.maker.indexPage(g.page[:0], c.leaf, c.levels, c.ids, c.dictionary.len())
		c.indexPages++
	} else {
		g.page, plainSize = g.maker.plainPage(g.page[:0], c.leaf, c.levels, c.plain)
		c.plainPages++
	}
	c.keep(g.page, plainSize)
	c.levels.reset()
	c.ids, c.plain = c.ids[:0], c.plain[:0]
}

func (c *chunkWriter) keep(page []byte, plainSize int) {
	c.pages = c.group.store(c.pages, page)
	c.stored += len(page)
	c.plainSize += plainSize
}

// size is about how large the chunk would be if it were written now.
func (c *chunkWriter) size() int {
	return c.stored + (len(c.dictionary.plain)+len(c.plain))/2 + len(c.ids)
}

// flush writes the chunk at offset, describes it in meta and returns its size.
func (c *chunkWriter) flush(w *bufio.Writer, offset int64, meta *metadata.ColumnChunkMetaDataBuilder) (int64, error) {
	c.stopIndexing()
	c.seal()
	info := metadata.ChunkMetaInfo{NumValues: int64(c.entries), IndexPageOffset: -1, DataPageOffset: offset}
	counts := metadata.EncodingStats{DataEncodingStats: map[pq.Encoding]int32{}}
	if c.plainPages > 0 {
		counts.DataEncodingStats[pq.Encodings.Plain] = c.plainPages
	}
	if c.indexPages > 0 {
		g := c.group
		var plainSize int
		g.page, plainSize = g.maker.Seal(g.page[:0], g.maker.codec, file.PageTypeDictionaryPage,
			pq.Encodings.PlainDict, c.dictionary.len(), c.dictionary.plain)
		if _, err := w.Write(g.page); err != nil {
			return 0, err
		}
		c.stored, c.plainSize = c.stored+len(g.page), c.plainSize+plainSize
		info.DictPageOffset, info.DataPageOffset = offset, offset+int64(len(g.page))
		counts.DataEncodingStats[pq.Encodings.PlainDict] = c.indexPages
		counts.DictEncodingStats = map[pq.Encoding]int32{pq.Encodings.PlainDict: 1}
	}
	for _, part := range c.pages {
		if _, err := w.Write(part); err != nil {
			return 0, err
		}
	}
	info.CompressedSize, info.UncompressedSize = int64(c.stored), int64(c.plainSize)
	c.bounds.describe(meta, c.leaf.storage, c.leaf.typ.Kind == record.String, int64(c.entries-c.present))
	// With no dictionary named, the library lists exactly the encodings that were counted. Old
	// readers go by that list when they filter on a dictionary.
	return info.CompressedSize, meta.Finish(info, false, false, counts)
}

// groupMemory holds the pages of a row group in blocks that all files share, and scratch space.
type groupMemory struct {
	blocks []*block
	free   []byte
	maker  pageMaker
	page   []byte
	ids    []uint32
}

type block [256 << 10]byte

var blockPool = sync.Pool{New: func() any { return new(block) }}

// store copies data, and appends the places where it now lies to parts.
func (g *groupMemory) store(parts [][]byte, data []byte) [][]byte {
	for len(data) > 0 {
		if len(g.free) == 0 {
			fresh := blockPool.Get().(*block)
			g.blocks, g.free = append(g.blocks, fresh), fresh[:]
		}
		n := copy(g.free, data)
		parts, data, g.free = append(parts, g.free[:n]), data[n:], g.free[n:]
	}
	return parts
}

func (g *groupMemory) release() {
	for _, used := range g.blocks {
		blockPool.Put(used)
	}
	g.blocks, g.free = nil, nil
}
