package parquet

import (
	"bufio"
	"context"
	"io"

	"github.com/sluice/sluice/plugins/internal/filestore"
)

// maxGap is how many unwanted bytes are cheaper to read past than to open the file again.
const maxGap = 256 << 10

// fetcher reads ranges of a file. Those that follow one another share one stream.
type fetcher struct {
	ctx    context.Context
	store  filestore.Store
	footer *footer

	stream   io.ReadCloser
	buffered *bufio.Reader
	position int64

	large      []byte // see pageReader.take
	largeClaim int
}

// readAt fills p from a range that lies within the file.
func (f *fetcher) readAt(p []byte, offset int64) error {
	if tailStart := f.footer.file.Size - int64(len(f.footer.tail)); offset >= tailStart {
		copy(p, f.footer.tail[offset-tailStart:])
		return nil
	}
	if f.stream == nil || offset < f.position || offset > f.position+maxGap {
		if err := f.open(offset); err != nil {
			return err
		}
	}
	if _, err := f.buffered.Discard(int(offset - f.position)); err != nil {
		return err
	}
	_, err := io.ReadFull(f.buffered, p)
	f.position = offset + int64(len(p))
	return err
}

func (f *fetcher) open(offset int64) error {
	if err := f.close(); err != nil {
		return err
	}
	stream, err := f.store.Open(f.ctx, f.footer.file, offset)
	if err != nil {
		return err
	}
	if f.buffered == nil {
		f.buffered = bufio.NewReaderSize(stream, 64<<10)
	}
	f.buffered.Reset(stream)
	f.stream, f.position = stream, offset
	return nil
}

func (f *fetcher) close() error {
	stream := f.stream
	if f.stream = nil; stream == nil {
		return nil
	}
	return stream.Close()
}
