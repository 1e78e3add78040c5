package codec

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zip"

	"github.com/sluice/sluice/plugins/internal/filestore"
)

// ErrNextEntry is what Read returns, once, between two entries of a zip file. Each entry is a
// file of its own, with its own header, byte order mark and last line, so they must not run together.
var ErrNextEntry = errors.New("the zip file has more than one entry")

const storedBuffer = 256 << 10

// Reader gives the plain bytes of a file. It is for one goroutine.
type Reader struct {
	codec   *Codec
	url     string
	stored  *storedFile
	plain   io.Reader
	decoder io.Reader
	entries []*zip.File // those still to come
	entry   string
	err     error
}

// Open reads a file from its start, with the codec that Detect finds. declared may be nil.
// A cut-off or corrupt stream is an error that matches neither io.EOF nor io.ErrUnexpectedEOF.
func Open(ctx context.Context, s filestore.Store, file filestore.Info, declared *Codec) (*Reader, error) {
	r := &Reader{codec: None, url: s.URL(file.Path), stored: &storedFile{ctx: ctx, store: s, info: file}}
	if err := r.start(declared); err != nil {
		_ = r.Close()
		return nil, err
	}
	return r, nil
}

func (r *Reader) start(declared *Codec) error {
	head, whole, err := peek(r.stored)
	if err != nil {
		return err
	}
	if r.codec, err = Detect(head, r.stored.info.Path, declared); err != nil {
		return fmt.Errorf("%s: %w", r.url, err)
	}
	switch r.codec {
	case None:
		r.plain = whole
		return nil
	case zipCodec:
		if r.entries, err = listZip(r.stored); err != nil {
			return r.explain(err)
		}
		return r.nextEntry()
	}
	return r.unpack(r.codec.decompress(bufio.NewReaderSize(whole, int(min(r.stored.info.Size, storedBuffer)))))
}

// unpack makes a decoder the source of plain bytes, unless they are no more text than before.
func (r *Reader) unpack(decoder io.Reader, err error) error {
	if err != nil {
		return r.explain(err)
	}
	r.closeDecoder()
	r.decoder = decoder
	head, whole, err := peek(decoder)
	if err != nil {
		return r.explain(err)
	}
	r.plain = whole
	err = refuseForeign(head)
	if len(head) > 0 && err == nil {
		if inner := byMagic(head); inner != nil {
			err = fmt.Errorf("it is compressed again, with %s; unpack one layer", inner.Name)
		}
	}
	if err != nil {
		return fmt.Errorf("%s: inside the %s, %w", r.place(), r.codec.Name, err)
	}
	return nil
}

// peek returns the head of a stream, and the whole stream.
func peek(from io.Reader) (head []byte, whole io.Reader, err error) {
	if head, err = io.ReadAll(io.LimitReader(from, HeadSize)); len(head) < HeadSize {
		return head, bytes.NewReader(head), err
	}
	return head, io.MultiReader(bytes.NewReader(head), from), err
}

func (r *Reader) nextEntry() error {
	if len(r.entries) == 0 {
		r.plain = bytes.NewReader(nil)
		return nil
	}
	entry := r.entries[0]
	r.entries, r.entry = r.entries[1:], entry.Name
	return r.unpack(entry.Open())
}

func (r *Reader) Read(p []byte) (int, error) {
	if r.err != nil {
		return 0, r.err
	}
	n, err := r.plain.Read(p)
	switch {
	case err == nil:
	case err != io.EOF:
		r.err = r.explain(err)
	case len(r.entries) == 0:
		r.err = io.EOF
	case n == 0:
		if r.err = r.nextEntry(); r.err == nil {
			return 0, ErrNextEntry
		}
	}
	return n, r.err
}

// refusal is a sound file that we do not read.
type refusal string

func (r refusal) Error() string { return string(r) }

// explain puts the store's own error before a decoder's account of it, as only that may be retried.
func (r *Reader) explain(err error) error {
	var refused refusal
	switch {
	case r.stored.err != nil:
		return r.stored.err
	case errors.As(err, &refused):
		return fmt.Errorf("%s: %w", r.place(), refused)
	case isCutOff(err):
		return fmt.Errorf("%s: the %s data is cut off at byte %d; write or copy the file again", r.place(), r.codec.Name, r.stored.info.Size)
	}
	return fmt.Errorf("%s: the %s data is damaged before byte %d (%w); write or copy the file again", r.place(), r.codec.Name, r.stored.at, err)
}

func (r *Reader) place() string {
	if r.entry != "" {
		return fmt.Sprintf("%s, entry %q", r.url, r.entry)
	}
	return r.url
}

// Codec is the codec that the file turned out to have.
func (r *Reader) Codec() *Codec { return r.codec }

// Entry names the zip entry being read. It is empty for any other file.
func (r *Reader) Entry() string { return r.entry }

// Stored is how many stored bytes have been consumed. It never falls, and after io.EOF it is the file's size.
func (r *Reader) Stored() int64 {
	if errors.Is(r.err, io.EOF) {
		return r.stored.info.Size
	}
	return min(r.stored.consumed, r.stored.info.Size)
}

// Close frees the decoder and the file.
func (r *Reader) Close() error {
	r.closeDecoder()
	return r.stored.close()
}

func (r *Reader) closeDecoder() {
	if closer, ok := r.decoder.(io.Closer); ok {
		_ = closer.Close() // it only repeats what Read said
	}
	r.decoder = nil
}

// storedFile counts what is read from the store, and keeps the store's error.
type storedFile struct {
	ctx      context.Context
	store    filestore.Store
	info     filestore.Info
	open     io.ReadCloser
	at       int64
	consumed int64
	err      error
}

func (f *storedFile) Read(p []byte) (int, error) {
	if f.open == nil && f.err == nil {
		var open io.ReadCloser
		if open, f.err = f.store.Open(f.ctx, f.info, f.at); f.err == nil {
			f.open = open
		}
	}
	if f.err != nil {
		return 0, f.err
	}
	n, err := f.open.Read(p)
	f.at += int64(n)
	f.consumed += int64(n)
	if err != io.EOF {
		f.err = err
	}
	return n, err
}

// ReadAt stays on one stream for as long as the reads follow one another.
func (f *storedFile) ReadAt(p []byte, offset int64) (int, error) {
	if offset < 0 || offset >= f.info.Size {
		return 0, io.EOF
	}
	if offset != f.at {
		_ = f.close() // nothing was written
		f.at = offset
	}
	wanted := int(min(int64(len(p)), f.info.Size-offset))
	n, err := io.ReadFull(f, p[:wanted])
	if err == nil && n < len(p) {
		err = io.EOF
	}
	return n, err
}

func (f *storedFile) close() error {
	open := f.open
	if f.open = nil; open == nil {
		return nil
	}
	return open.Close()
}
