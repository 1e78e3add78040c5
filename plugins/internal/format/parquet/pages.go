package parquet

import (
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/apache/arrow-go/v18/parquet/file"

	"github.com/sluice/sluice/plugins/internal/format/parquet/page"
)

const (
	headerGuess   = 1 << 10
	maxHeaderSize = 16 << 20
	// leastPageBudget is how much memory the open pages of a file may always take.
	leastPageBudget = 384 << 20
)

// pageBudget is the memory left for the open pages of a file's columns, and their dictionaries.
type pageBudget struct{ limit, used int64 }

// claim changes what one holder uses from *held to size.
func (b *pageBudget) claim(held *int, size int) error {
	if b.used+int64(size-*held) > b.limit {
		return fmt.Errorf("a page of %d bytes would take the file's open pages over the limit of %d MiB; "+
			"read fewer columns, write the file again with smaller pages, or raise maxRecordSize", size, b.limit>>20)
	}
	b.used, *held = b.used+int64(size-*held), size
	return nil
}

// pageReader walks the pages of a column chunk, through a window on the file.
type pageReader struct {
	fetcher *fetcher
	budget  *pageBudget
	codec   page.Codec

	next, end int64 // the part of the chunk that is not fetched yet
	limit     int64 // how far the last page may really reach
	share     int   // how much to fetch at a time
	window    []byte
	unread    []byte // the end of window
	body      []byte

	windowClaim, bodyClaim int
}

// fill makes at least size bytes unread, or as many as the file has.
func (r *pageReader) fill(size int) error {
	missing := size - len(r.unread)
	more := int(min(max(int64(missing), min(int64(r.share), r.end-r.next)), r.limit-r.next))
	if missing <= 0 || more <= 0 {
		return nil
	}
	if err := r.budget.claim(&r.windowClaim, len(r.unread)+more); err != nil {
		return err
	}
	kept := copy(r.window, r.unread)
	r.window = slices.Grow(r.window[:kept], more)[:kept+more]
	r.unread = r.window
	r.next += int64(more)
	return r.fetcher.readAt(r.window[kept:], r.next-int64(more))
}

func (r *pageReader) readHeader() (page.Header, error) {
	left := r.end - r.next + int64(len(r.unread))
	if left <= 0 {
		return page.Header{}, errors.New("the file is damaged: the column has fewer values than the footer counts")
	}
	for size := int(min(headerGuess, left)); ; size = 4 * len(r.unread) {
		if err := r.fill(size); err != nil {
			return page.Header{}, err
		}
		header, length, err := page.ParseHeader(r.unread)
		if err == nil {
			r.unread = r.unread[length:]
			return header, nil
		}
		if r.next >= r.end || len(r.unread) >= maxHeaderSize {
			return page.Header{}, fmt.Errorf("a page header is damaged: %s", err.Error())
		}
	}
}

// take returns the next bytes, which last until any column of the file reads on. A page larger
// than the window goes through a buffer that all the columns share.
func (r *pageReader) take(size int) ([]byte, error) {
	if size <= max(r.share, len(r.unread)) {
		if err := r.fill(size); err != nil {
			return nil, err
		}
		taken := r.unread[:size]
		r.unread = r.unread[size:]
		return taken, nil
	}
	if err := r.budget.claim(&r.fetcher.largeClaim, max(size, r.fetcher.largeClaim)); err != nil {
		return nil, err
	}
	taken := slices.Grow(r.fetcher.large[:0], size)[:size]
	had, from := copy(taken, r.unread), r.next
	r.fetcher.large, r.unread, r.next = taken, nil, from+int64(size-had)
	return taken, r.fetcher.readAt(taken[had:], from)
}

// read returns the next page, checked and decompressed. The body has slack, and is overwritten by the next.
func (r *pageReader) read() (page.Header, []byte, error) {
	h, err := r.readHeader()
	if err != nil {
		return h, nil, err
	}
	if int64(h.Stored-len(r.unread)) > r.limit-r.next {
		return h, nil, errors.New("the file is damaged: a page reaches past its end")
	}
	if err := r.budget.claim(&r.bodyClaim, h.PlainSize); err != nil {
		return h, nil, err
	}
	stored, err := r.take(h.Stored)
	if err != nil {
		return h, nil, err
	}
	if h.HasCRC && crc32.ChecksumIEEE(stored) != h.CRC {
		return h, nil, errors.New("the file is damaged: a page does not match its checksum")
	}
	if h.Type == file.PageTypeIndexPage {
		return h, nil, nil
	}
	r.body = slices.Grow(r.body[:0], h.PlainSize+slack)[:h.PlainSize]
	codec, bare := r.codec, copy(r.body, stored[:h.RepBytes+h.DefBytes]) // version 2 never compresses levels
	if h.Uncompressed {
		codec = page.Uncompressed
	}
	if err := codec.Decompress(r.body[bare:], stored[bare:]); err != nil {
		return h, nil, fmt.Errorf("a page cannot be decompressed: %s", err.Error())
	}
	return h, r.body, nil
}
