package lines

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"

	"github.com/sluice/sluice/plugins/internal/filestore"
	"github.com/sluice/sluice/plugins/internal/format"
)

// probeSize is how much is read at a time to place a boundary. Boundaries depend on it.
const probeSize = 64 << 10

// agreeWithin is how far past a cut a boundary may be moved to spare finding the first. Boundaries depend on it.
const agreeWithin = 1 << 20

// Split cuts a plain file into ranges of equal length, the last of which may reach past its end.
// Each is moved to true record boundaries when it is opened.
func (f *Files) Split(ctx context.Context, file filestore.Info, size int64) (parts []format.Part, err error) {
	whole := []format.Part{{File: file, Bytes: file.Size}}
	_, spans := f.framer().(Spanner)
	if file.Size <= size || f.syntax.NewFramer != nil && !spans || f.syntax.Ending.overlaps() {
		return whole, nil
	}
	r, err := f.openStart(ctx, file, file.Size)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, r.Close()) }()
	if r.stored != nil || r.charset.Name != f.charset.Name {
		return whole, nil
	}
	// The first range holds all that comes before the data: skipped and blank lines, and a header.
	if _, _, err := r.Record(); errors.Is(err, io.EOF) {
		return whole, nil
	} else if err != nil {
		return nil, err
	}
	count := (file.Size + size - 1) / size
	step := max((file.Size+count-1)/count, r.offset)
	if step >= file.Size {
		return whole, nil
	}
	for start := int64(0); start < file.Size; start += step {
		parts = append(parts, format.Part{File: file, Start: start, End: start + step, Bytes: min(step, file.Size-start), Continues: start > 0})
	}
	return parts, nil
}

// CountLines returns the sum of Chunk.Lines over a part.
func (f *Files) CountLines(ctx context.Context, part format.Part) (int64, error) {
	r, err := f.Open(ctx, part)
	if err != nil {
		return 0, err
	}
	return r.countLines(ctx)
}

func (f *Files) countRange(ctx context.Context, file filestore.Info, start, end int64) (int64, error) {
	r, err := f.openRange(ctx, file, start, end)
	if err != nil {
		return 0, err
	}
	return r.countLines(ctx)
}

func (r *Reader) countLines(ctx context.Context) (int64, error) {
	err := r.eachLines(ctx, func([]byte) bool { return true })
	return r.lines, err
}

// eachLines hands runs of whole lines to more until it returns false, and closes the reader.
func (r *Reader) eachLines(ctx context.Context, more func(lines []byte) bool) (err error) {
	defer func() { err = errors.Join(err, r.Close()) }()
	r.framer = r.files.syntax.Ending
	for text := []byte(nil); ctx.Err() == nil; {
		if text, err = r.read(text[:0], probeSize); err != nil {
			return r.explain(ctx, text, err)
		}
		if len(text) == 0 || !more(text) {
			return nil
		}
	}
	return context.Cause(ctx)
}

func (f *Files) eachLines(ctx context.Context, file filestore.Info, start, end int64, more func(lines []byte) bool) error {
	r, err := f.openRange(ctx, file, start, end)
	if err != nil {
		return err
	}
	return r.eachLines(ctx, more)
}

type cutKey struct {
	file     filestore.Info
	at, step int64
}

type cut struct {
	sync.Mutex
	boundary atomic.Int64 // 0 until it is known
}

// boundary returns the start of a record at or after at. It depends only on the file, so the
// ranges on both sides agree on it in any process, and it never passes the boundary for at+step.
func (f *Files) boundary(ctx context.Context, file filestore.Info, at, step int64) (int64, error) {
	if at == 0 || at >= file.Size {
		return min(at, file.Size), nil
	}
	entry, _ := f.cuts.LoadOrStore(cutKey{file, at, step}, new(cut))
	known := entry.(*cut)
	known.Lock()
	defer known.Unlock()
	if known.boundary.Load() == 0 {
		found, err := f.nextLine(ctx, file, at)
		if spanner, ok := f.framer().(Spanner); ok && err == nil {
			found, err = (&search{f, spanner, file, at, step, found}).run(ctx)
		}
		if err != nil {
			return 0, err
		}
		known.boundary.Store(found)
	}
	return known.boundary.Load(), nil
}

// nextLine returns the start of the first line after the first whole line ending from at on.
func (f *Files) nextLine(ctx context.Context, file filestore.Info, at int64) (int64, error) {
	next := at
	err := f.eachLines(ctx, file, at, file.Size, func(lines []byte) bool {
		next += int64(f.syntax.Ending.skip(lines))
		return false
	})
	return next, err
}

// search finds a record boundary from a line's start, which may or may not be inside quotes.
type search struct {
	*Files
	spanner  Spanner
	file     filestore.Info
	at, step int64
	line     int64
}

// guess follows the file on one assumption about where the search starts.
type guess struct {
	inside  bool
	lastEnd int64
}

// run reads on under both assumptions. Once they end a record at the same place, that is a
// boundary whichever is true. If one needs a record over the limit, or a quote that never closes,
// the other is true or the file is at fault, which the range before this one then reports.
func (s *search) run(ctx context.Context) (int64, error) {
	guesses := [2]guess{{false, s.line}, {true, s.line}}
	position, limit, earlier := s.line, s.at+min(s.step, agreeWithin), s.earlierBoundary()
	maxRecord := int64(s.maxRecord + len(s.syntax.Ending.Marks()))
	agreed := func() bool { return guesses[0].lastEnd == guesses[1].lastEnd && guesses[0].lastEnd > s.line }
	refuted := func(g guess) bool { return position-g.lastEnd > maxRecord || position == s.file.Size && g.inside }
	err := s.eachLines(ctx, s.file, s.line, s.file.Size, func(lines []byte) bool {
		for i := range guesses {
			end, inside := s.spanner.Scan(lines, guesses[i].inside)
			if guesses[i].inside = inside; end > 0 {
				guesses[i].lastEnd = position + int64(end)
			}
		}
		position += int64(len(lines))
		// Past the limit every way gives the first boundary, so take the shortest.
		worthwhile := position <= limit || s.line-earlier > maxRecord && position-s.line < 2*maxRecord
		return worthwhile && !agreed() && !refuted(guesses[0]) && !refuted(guesses[1])
	})
	inside := false
	switch {
	case err != nil:
		return 0, err
	case agreed() && position <= limit:
		return guesses[0].lastEnd, nil
	case refuted(guesses[1]):
	case refuted(guesses[0]):
		inside = true
	default:
		err = s.eachLines(ctx, s.file, earlier, s.line, func(lines []byte) bool {
			_, inside = s.spanner.Scan(lines, inside)
			return true
		})
	}
	if err != nil || !inside {
		return s.line, err
	}
	return s.firstEnd(ctx)
}

// earlierBoundary returns the nearest boundary before the search that this process knows, or 0.
func (s *search) earlierBoundary() int64 {
	for at := s.at - s.step; at > 0; at -= s.step {
		if entry, ok := s.cuts.Load(cutKey{s.file, at, s.step}); ok {
			if boundary := entry.(*cut).boundary.Load(); boundary > 0 && boundary <= s.line {
				return boundary
			}
		}
	}
	return 0
}

// firstEnd returns the end of the record that the search starts inside, unless that is over the limit.
func (s *search) firstEnd(ctx context.Context) (int64, error) {
	end, inside := s.line, true
	err := s.eachLines(ctx, s.file, s.line, s.file.Size, func(lines []byte) bool {
		for inside && len(lines) > 0 {
			next := s.syntax.Ending.skip(lines)
			_, inside = s.spanner.Scan(lines[:next], true)
			lines, end = lines[next:], end+int64(next)
		}
		return inside && end-s.line <= int64(s.maxRecord)
	})
	return end, err
}
