package codec

import (
	"errors"
	"io"
)

// CheckWritable refuses a codec that is only read.
func (c *Codec) CheckWritable() error {
	if c == zipCodec {
		return errors.New("zip is read but not written, as Hadoop cannot read it; use gzip")
	}
	return nil
}

// Block is one compressed piece of a file. Its memory is reused.
type Block struct {
	plain, packed []byte
}

// Compress makes block from plain, which must not change until the block has been appended.
// It may run on many blocks at once.
func (c *Codec) Compress(block *Block, plain []byte) (err error) {
	if err := c.CheckWritable(); err != nil {
		return err
	}
	block.plain = plain
	if c != None && len(plain) > 0 {
		block.packed, err = c.compress(block.packed[:0], plain)
	}
	return err
}

// stream joins blocks into a file.
type stream interface {
	header() []byte
	// join returns what to write for the next block.
	join(plain, packed []byte) []byte
	trailer() []byte
}

// Writer puts blocks together, in order, as one valid stream.
type Writer struct {
	codec   *Codec
	to      io.Writer
	stream  stream
	started bool
	size    int64
	err     error
}

// NewWriter starts a stream. Nothing is written before the first Append or Close.
func (c *Codec) NewWriter(w io.Writer) *Writer {
	if err := c.CheckWritable(); err != nil {
		return &Writer{err: err}
	}
	return &Writer{codec: c, to: w, stream: c.stream()}
}

// Append writes a block that the same codec compressed. It does not change the block.
func (w *Writer) Append(block *Block) error {
	switch {
	case len(block.plain) == 0 || w.err != nil:
	case w.codec == None:
		w.write(block.plain)
	default:
		w.write(w.stream.join(block.plain, block.packed))
	}
	return w.err
}

// Size is the number of bytes written so far.
func (w *Writer) Size() int64 { return w.size }

// Close writes the stream's end, and leaves the io.Writer open.
func (w *Writer) Close() error {
	if w.err == nil {
		w.write(w.stream.trailer())
	}
	return w.err
}

func (w *Writer) write(data []byte) {
	if !w.started {
		w.started = true
		w.write(w.stream.header())
	}
	if w.err == nil && len(data) > 0 {
		var n int
		n, w.err = w.to.Write(data)
		w.size += int64(n)
	}
}

// frames is a stream whose blocks simply follow one another.
type frames struct {
	start string
	empty string // what stands in for the blocks if there are none
}

func framed(start, empty string) func() stream {
	return func() stream { return &frames{start, empty} }
}

func (f *frames) header() []byte  { return []byte(f.start) }
func (f *frames) trailer() []byte { return []byte(f.empty) }

func (f *frames) join(_, packed []byte) []byte {
	f.empty = ""
	return packed
}
