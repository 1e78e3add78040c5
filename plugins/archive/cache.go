package archive

import (
	"bytes"
	"cmp"
	"container/list"
	"sync"

	"github.com/sluice/sluice/plugins/internal/archival"
)

// cache keeps the records that were read last, by their pointers. The index is always asked for
// the pointer, so the cache never gives an outdated version.
type cache struct {
	mu      sync.Mutex
	room    int
	limit   int
	recent  list.List // of cached, the latest first
	entries map[archival.Pointer]*list.Element
}

type cached struct {
	pointer archival.Pointer
	json    []byte
}

func (c cached) size() int {
	const bookkeeping = 256
	return len(c.json) + len(c.pointer.Path) + bookkeeping
}

func newCache(limit int) *cache {
	limit = cmp.Or(limit, DefaultCacheBytes)
	return &cache{room: limit, limit: limit, entries: map[archival.Pointer]*list.Element{}}
}

func (c *cache) get(pointer archival.Pointer) []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	element := c.entries[pointer]
	if element == nil {
		return nil
	}
	c.recent.MoveToFront(element)
	return bytes.Clone(element.Value.(cached).json)
}

// put passes over a record with no checksum, as nothing would show that its bytes have changed.
func (c *cache) put(r *archival.Record) {
	c.mu.Lock()
	defer c.mu.Unlock()
	entry := cached{r.Pointer, r.JSON}
	if r.Checksum == "" || entry.size() > c.limit || c.entries[r.Pointer] != nil {
		return
	}
	entry.json = bytes.Clone(r.JSON)
	c.entries[r.Pointer] = c.recent.PushFront(entry)
	for c.room -= entry.size(); c.room < 0; {
		oldest := c.recent.Remove(c.recent.Back()).(cached)
		delete(c.entries, oldest.pointer)
		c.room += oldest.size()
	}
}
