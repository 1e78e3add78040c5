package lines

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/plugins/internal/charset"
	"github.com/sluice/sluice/plugins/internal/codec"
	"github.com/sluice/sluice/plugins/internal/filestore"
	"github.com/sluice/sluice/plugins/internal/format"
)

const (
	usualChunk   = 512 << 10
	largestChunk = 4 << 20
	// A chunk holds enough lines for the work on each column to pay off, and few enough to bound
	// the memory that each row takes besides its text.
	fewestLines = 512
	mostLines   = 32 << 10
	peekSize    = 4 << 10
)

// Reader reads one part of a file, in order.
type Reader struct {
	files   *Files
	file    filestore.Info
	url     string
	framer  Framer
	charset *charset.Charset
	encoded bool // the text from in is not UTF-8 yet

	in     io.Reader
	closer io.Closer
	stored func() int64 // nil unless in gives other bytes than are stored
	size   int64        // stored bytes in the part
	told   int64        // how many of them chunks have stood for

	start  int64  // of the part in the file
	offset int64  // of ahead in the uncompressed stream
	lines  int64  // passed so far
	listed int64  // how many of them chunks have stood for
	ahead  []byte // read from in, but not handed out
	spare  []byte // the buffer that ahead lies in
	ended  bool   // in has no more
	chunk  int

	whole   *codec.Reader // nil for a range that starts inside the file
	another bool          // another entry of a zip file follows the end of in
	unended bool          // the last line passed has no ending
}

// Open reads a part. The zero Start and End are the whole file.
func (f *Files) Open(ctx context.Context, part format.Part) (*Reader, error) {
	if part.End == 0 {
		return f.openStart(ctx, part.File, part.File.Size)
	}
	step := part.End - part.Start
	start, err := f.boundary(ctx, part.File, part.Start, step)
	if err != nil {
		return nil, err
	}
	end, err := f.boundary(ctx, part.File, part.End, step)
	if err != nil {
		return nil, err
	}
	return f.openRange(ctx, part.File, start, end)
}

func (f *Files) newReader(file filestore.Info, in io.ReadCloser, start, end int64) *Reader {
	return &Reader{
		files: f, file: file, url: f.URL(file), framer: f.framer(), charset: f.charset, encoded: !f.charset.IsUTF8(),
		in: in, closer: in, size: end - start, start: start, offset: start, chunk: usualChunk,
	}
}

// openRange reads the bytes of a plain file between two record boundaries.
func (f *Files) openRange(ctx context.Context, file filestore.Info, start, end int64) (*Reader, error) {
	if start == 0 {
		return f.openStart(ctx, file, end)
	}
	in, err := f.store.Open(ctx, file, start)
	if err != nil {
		return nil, err
	}
	r := f.newReader(file, in, start, end)
	r.in = io.LimitReader(in, end-start)
	return r, nil
}

// openStart reads a file from its start, where the codec and any byte-order mark show.
func (f *Files) openStart(ctx context.Context, file filestore.Info, end int64) (*Reader, error) {
	in, err := codec.Open(ctx, f.store, file, f.codec)
	if err != nil {
		return nil, err
	}
	r := f.newReader(file, in, 0, end)
	r.whole = in
	if in.Codec() != codec.None {
		r.stored = in.Stored
	} else if end < file.Size {
		r.in = io.LimitReader(in, end)
	}
	if err := r.passPreamble(in); err != nil {
		return nil, errors.Join(err, in.Close())
	}
	return r, nil
}

func (r *Reader) passPreamble(in *codec.Reader) error {
	head, err := r.fill(nil, 4)
	if err != nil {
		return err
	}
	var mark int
	r.charset, mark = r.charset.ByBOM(head)
	r.ahead, r.offset, r.encoded = head[mark:], r.offset+int64(mark), !r.charset.IsUTF8()
	syntax := r.files.syntax
	if !r.charset.Keeps(syntax.Ending.Marks() + syntax.Marks) {
		r.in = &decoding{charset: r.charset, in: r.in, encoded: r.ahead, end: r.endOfInput()}
		r.ahead, r.encoded, r.ended, r.another, r.stored = nil, false, false, false, in.Stored
	}
	for range syntax.SkipLines {
		if _, err := r.take(nil); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
	}
	return nil
}

// endOfInput is the error that in has ended with, if it has.
func (r *Reader) endOfInput() error {
	switch {
	case r.another:
		return codec.ErrNextEntry
	case r.ended:
		return io.EOF
	}
	return nil
}

// Close frees the file.
func (r *Reader) Close() error { return r.closer.Close() }

// Next reads whole records into the chunk's Raw, and notes in piece where they stood. It sets the
// chunk's Source, Bytes and Lines, and returns io.EOF after the last chunk. A chunk may hold no record.
// Between the entries of a zip file it returns codec.ErrNextEntry, and then stands at the top of
// the next as if just opened, with a new Framer. Offsets and line numbers run on.
func (r *Reader) Next(ctx context.Context, c *engine.Chunk, piece *Piece) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	size := r.chunk
	if c.MaxBytes > 0 {
		size = min(size, c.MaxBytes)
	}
	offset, line := r.offset, r.lines
	var err error
	if c.Raw, err = r.read(c.Raw[:0], size); err != nil {
		return r.explain(ctx, c.Raw, err)
	}
	done := min(r.offset-r.start, r.size)
	if r.ended && len(r.ahead) == 0 && !r.another {
		done = r.size
	} else if r.stored != nil {
		done = min(r.stored(), r.size)
	}
	if len(c.Raw) == 0 && r.another {
		return r.startEntry()
	}
	if len(c.Raw) == 0 && done == r.told && r.lines == r.listed {
		return io.EOF
	}
	c.Source, c.Bytes, c.Lines = r.url, done-r.told, r.lines-r.listed
	r.told, r.listed = done, r.lines
	*piece = Piece{
		ending: r.files.syntax.Ending, charset: r.charset, encoded: r.encoded,
		offset: offset, line: line + 1, lines: int(r.lines - line), original: piece.original,
	}
	lineSize := len(c.Raw)/(piece.lines+1) + 1
	r.chunk = min(max(lineSize*fewestLines, usualChunk), lineSize*mostLines, largestChunk)
	return nil
}

func (r *Reader) startEntry() error {
	if r.unended {
		r.lines++
	}
	r.in, r.charset, r.framer = r.whole, r.files.charset, r.files.framer()
	r.ended, r.another, r.unended = false, false, false
	if err := r.passPreamble(r.whole); err != nil {
		return err
	}
	return codec.ErrNextEntry
}

var errTooLong = errors.New("record too long")

// read returns up to size bytes of whole records in text's buffer, or more if the first record
// needs it, or none at the end. With an error it returns the text that it could not cut.
func (r *Reader) read(text []byte, size int) ([]byte, error) {
	limit := r.files.maxRecord + len(r.files.syntax.Ending.Marks())
	for size = min(size, limit); ; size = min(2*size, limit) {
		var err error
		if text, err = r.fill(text, size); err != nil {
			return text, err
		}
		final := r.ended && len(r.ahead) == 0
		end, err := r.framer.Cut(text, final)
		switch {
		case err != nil:
			return text, err
		case final && end < len(text):
			return text, &SyntaxError{At: end, Message: "the file ends inside a record"}
		case end > 0 || final:
			r.putBack(text[end:])
			r.pass(text[:end])
			return text[:end], nil
		case size == limit:
			return text, errTooLong
		}
	}
}

// fill makes text size bytes long, if there is that much left.
func (r *Reader) fill(text []byte, size int) ([]byte, error) {
	n := min(size-len(text), len(r.ahead))
	text, r.ahead = append(text, r.ahead[:n]...), r.ahead[n:]
	for len(text) < size && !r.ended {
		if len(text) == cap(text) {
			text = slices.Grow(text, min(size-len(text), max(int(min(r.size, largestChunk))+1, len(text))))
		}
		n, err := r.in.Read(text[len(text):min(size, cap(text))])
		text = text[:len(text)+n]
		r.another = errors.Is(err, codec.ErrNextEntry)
		if r.ended = r.another || errors.Is(err, io.EOF); err != nil && !r.ended {
			return text, err
		}
	}
	return text, nil
}

// putBack returns the end of what fill gave.
func (r *Reader) putBack(text []byte) {
	if len(r.ahead) > 0 {
		r.ahead = slices.Concat(text, r.ahead)
		return
	}
	r.spare = append(r.spare[:0], text...)
	r.ahead = r.spare
}

func (r *Reader) pass(text []byte) {
	r.offset += int64(len(text))
	if r.another && len(text) > 0 {
		r.unended = !strings.Contains(r.files.syntax.Ending.Marks(), string(text[len(text)-1:]))
	}
	r.lines += int64(r.files.syntax.Ending.Count(text))
}

// take reads one line or, with a spanner, one record. It is for the few at the top of a file.
func (r *Reader) take(spanner Spanner) ([]byte, error) {
	ending := r.files.syntax.Ending
	// A short look first spares copying all that was read ahead, for each of many lines.
	if _, next := ending.Line(r.ahead); next < len(r.ahead) && (spanner == nil || spanner.Opened(r.ahead[:next]) < 0) {
		text := slices.Clone(r.ahead[:next])
		r.ahead = r.ahead[next:]
		r.pass(text)
		return text, nil
	}
	var text []byte
	for size, end, inside := peekSize, 0, false; ; size *= 2 {
		var err error
		if text, err = r.fill(text, size); err != nil {
			return nil, err
		}
		if len(text) == 0 {
			return nil, io.EOF
		}
		final := r.ended && len(r.ahead) == 0
		for whole := ending.whole(text, final); end < whole; {
			_, next := ending.Line(text[end:whole])
			if spanner != nil {
				_, inside = spanner.Scan(text[end:end+next], inside)
			}
			if end += next; !inside {
				r.putBack(text[end:])
				r.pass(text[:end])
				return text[:end], nil
			}
		}
		if final {
			_, err := r.framer.Cut(text, true)
			return nil, r.describe(r.lines, text, err)
		}
		if size > r.files.maxRecord {
			return nil, r.describe(r.lines, text, errTooLong)
		}
	}
}

// Record reads one record from the top of a file, such as a header, before any Next. It passes
// over blank lines and fillers, and returns the record with its line ending, decoded but not
// validated, and its line number. The Framer is an Ending or a Spanner.
func (r *Reader) Record() (text []byte, line int64, err error) {
	spanner, _ := r.framer.(Spanner)
	for syntax := r.files.syntax; ; {
		line = r.lines + 1
		if text, err = r.take(spanner); err != nil {
			return nil, line, err
		}
		if r.encoded {
			text, _ = r.charset.Decode(nil, text, true)
		}
		if end, _ := syntax.Ending.Line(text); end > 0 && (syntax.Filler == nil || !syntax.Filler(text[:end])) {
			return text, line, nil
		}
	}
}

// Entry names, for a message, the zip entry that Next has moved to.
func (r *Reader) Entry() string { return fmt.Sprintf("%s, entry %q", r.url, r.whole.Entry()) }

// Encoding is the name of the encoding that the part is read in.
func (r *Reader) Encoding() string { return r.charset.Name }

// explain adds the file and line to a fault in its text.
func (r *Reader) explain(ctx context.Context, text []byte, err error) error {
	if !errors.Is(err, errTooLong) && !errors.As(err, new(*SyntaxError)) {
		return err
	}
	line := r.lines
	if r.start > 0 {
		before, failure := r.files.countRange(ctx, r.file, 0, r.start)
		if failure != nil {
			return failure
		}
		line += before
	}
	return r.describe(line, text, err)
}

func (r *Reader) describe(linesBefore int64, text []byte, err error) error {
	fault := &SyntaxError{Message: fmt.Sprintf("a record is longer than the limit of %d bytes: "+
		"check lineDelimiter and fileType, or raise setting.maxRecordSize", r.files.maxRecord)}
	if spanner, ok := r.framer.(Spanner); !errors.As(err, &fault) && ok {
		if at := spanner.Opened(text); at >= 0 {
			fault = &SyntaxError{At: at, Message: fmt.Sprintf("the quote that opens here does not close within the limit of %d bytes: "+
				"close it, use fileType text if quotes are plain data, or raise setting.maxRecordSize", r.files.maxRecord)}
		}
	}
	line := linesBefore + 1 + int64(r.files.syntax.Ending.Count(text[:fault.At]))
	return fmt.Errorf("%s, line %d: %w", r.url, line, fault)
}
