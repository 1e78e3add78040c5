package hdfsreader

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"golang.org/x/sync/semaphore"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/plugins/internal/filestore"
	"github.com/sluice/sluice/plugins/internal/format"
)

// pieceSize is the most of a file that one chunk carries. A file no larger is fetched whole, ahead of its turn.
const pieceSize = 1 << 20

// unparsed is the format of a copy, in which a file is one record.
type unparsed struct {
	store   filestore.Store
	fetches *semaphore.Weighted // shared by all the tasks, to spare the server
}

func newUnparsed(store filestore.Store) unparsed {
	return unparsed{store, semaphore.NewWeighted(2 * filestore.Parallel)}
}

func (unparsed) Describe(context.Context, []filestore.Info, format.Selection) (format.Layout, error) {
	return format.Layout{}, nil
}

func (unparsed) Split(_ context.Context, _ format.Layout, file filestore.Info, _ int64) ([]format.Part, error) {
	return []format.Part{{File: file, Bytes: file.Size}}, nil
}

// Open fetches a small file at once. A large one waits for its turn, so that no stream stands idle.
func (u unparsed) Open(ctx context.Context, _ format.Layout, part format.Part) (engine.Source, error) {
	file := &verifiedFile{ctx: ctx, store: u.store, info: part.File, proof: filestore.NewProof(u.store)}
	p := &pieces{url: u.store.URL(part.File.Path), content: file, left: part.File.Size}
	if p.left > pieceSize {
		return p, nil
	}
	if err := u.fetches.Acquire(ctx, 1); err != nil {
		return nil, context.Cause(ctx)
	}
	defer u.fetches.Release(1)
	whole := make([]byte, p.left)
	if err := errors.Join(file.fill(whole), file.Close()); err != nil {
		return nil, err
	}
	p.content = fetched{bytes.NewBuffer(whole)}
	return p, nil
}

// content is a file's bytes from its start.
type content interface {
	fill(p []byte) error
	io.Closer
}

type fetched struct{ rest *bytes.Buffer }

func (f fetched) fill(p []byte) error {
	copy(p, f.rest.Next(len(p)))
	return nil
}

func (fetched) Close() error { return nil }

// verifiedFile gives a file's last bytes only once it has checked them all.
type verifiedFile struct {
	ctx    context.Context
	store  filestore.Store
	info   filestore.Info
	proof  filestore.Proof
	stream io.ReadCloser
	read   int64
}

func (f *verifiedFile) fill(p []byte) error {
	if f.stream == nil {
		stream, err := f.store.Open(f.ctx, f.info, 0)
		if err != nil {
			return err
		}
		f.stream = stream
	}
	// Unlike io.ReadFull, this keeps an error that comes with the last bytes.
	for rest := p; len(rest) > 0; {
		n, err := f.stream.Read(rest)
		if rest = rest[n:]; err != nil && (len(rest) > 0 || !errors.Is(err, io.EOF)) {
			return fmt.Errorf("copying %s: %w", f.store.URL(f.info.Path), err)
		}
	}
	f.proof.Add(p)
	if f.read += int64(len(p)); f.read < f.info.Size {
		return nil
	}
	if err := f.Close(); err != nil {
		return err
	}
	return f.proof.CheckRead(f.ctx, f.info)
}

func (f *verifiedFile) Close() (err error) {
	if f.stream != nil {
		err, f.stream = f.stream.Close(), nil
	}
	return err
}

// pieces yields one file as engine.Copier describes.
type pieces struct {
	content
	url   string
	left  int64
	ended bool
}

func (p *pieces) Next(_ context.Context, c *engine.Chunk) error {
	if p.ended {
		return io.EOF
	}
	size := int(min(p.left, pieceSize, int64(cmp.Or(c.MaxBytes, pieceSize))))
	c.Source, c.Raw = p.url, slices.Grow(c.Raw, size)[:size]
	if err := p.fill(c.Raw); err != nil {
		return err
	}
	c.Bytes = int64(size)
	p.left -= c.Bytes
	if p.ended = p.left == 0; p.ended {
		c.Origins = append(c.Origins, record.Origin{})
	}
	return nil
}

func (*pieces) Decode(*engine.Chunk) error { return nil }
