package parquet

import (
	"bufio"
	"context"
	"io"
	"math"

	"github.com/apache/arrow-go/v18/parquet/metadata"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/plugins/internal/format"
)

const (
	magic = "PAR1"

	// createdBy steers Hive 2, which takes INT96 for an instant only in files whose writer's name
	// starts with "parquet-mr". Having no version, it also keeps Hive's old Parquet library from
	// using statistics on text, which that would compare as signed bytes.
	createdBy = "parquet-mr-compatible sluice"

	// Footer keys that say which calendar a file's old dates are in.
	sparkVersionKey  = "org.apache.spark.version"
	hiveProlepticKey = "writer.date.proleptic"

	// groupRows keeps row groups that compress very well small enough to share out among readers.
	groupRows = 4 << 20
)

// fileWriter puts pieces together into row groups.
type fileWriter struct {
	*encoder
	out     *bufio.Writer
	written int64
	footer  *metadata.FileMetaDataBuilder
	groups  int
	rows    int // in the open row group
	chunks  []chunkWriter
	memory  groupMemory
}

// NewFile starts a file.
func (e *encoder) NewFile(w io.Writer) (format.File, error) {
	// Without these keys Spark refuses dates before 1582 and times before 1900, and Hive 4 shifts them.
	keys := metadata.KeyValueMetadata{
		{Key: sparkVersionKey, Value: new("3.5.0")},
		{Key: hiveProlepticKey, Value: new("true")},
	}
	f := &fileWriter{
		encoder: e,
		out:     bufio.NewWriterSize(w, 128<<10),
		written: int64(len(magic)),
		footer:  metadata.NewFileMetadataBuilder(e.schema, e.properties, keys),
	}
	select {
	case f.chunks = <-e.spareChunks:
	default:
		f.chunks = make([]chunkWriter, len(e.leaves))
	}
	f.memory.maker.codec = e.codec
	for i, leaf := range e.leaves {
		f.chunks[i].leaf, f.chunks[i].group = leaf, &f.memory
		f.chunks[i].reset()
	}
	_, err := f.out.WriteString(magic)
	return f, err
}

// Append adds a batch's pieces to the open row group, and writes that out once it is full.
func (f *fileWriter) Append(_ *record.Batch, state *any) (int64, error) {
	encoded := engine.State[encodedBatch](state)
	if encoded.rows == 0 {
		return 0, nil
	}
	f.rows += encoded.rows
	held := 0
	for i := range f.chunks {
		chunk := &f.chunks[i]
		chunk.add(&encoded.pieces[i])
		held += chunk.stored + chunk.dictionary.memory()
	}
	if int64(held) >= int64(f.settings.RowGroupSize) || f.rows >= groupRows {
		return int64(encoded.rows), f.flush()
	}
	return int64(encoded.rows), nil
}

func (f *fileWriter) flush() error {
	if f.rows == 0 {
		return nil
	}
	group := f.footer.AppendRowGroup()
	group.SetNumRows(f.rows)
	for i := range f.chunks {
		size, err := f.chunks[i].flush(f.out, f.written, group.NextColumnChunk())
		if err != nil {
			return err
		}
		f.written += size
		f.chunks[i].reset()
	}
	f.memory.release()
	ordinal := int16(min(f.groups, math.MaxInt16))
	f.rows, f.groups = 0, f.groups+1
	return group.Finish(0, ordinal)
}

// Size counts the open row group too.
func (f *fileWriter) Size() int64 {
	size := f.written
	for i := range f.chunks {
		size += int64(f.chunks[i].size())
	}
	return size
}

// Close writes the last row group and the footer.
func (f *fileWriter) Close() error {
	if err := f.flush(); err != nil {
		return err
	}
	select {
	case f.spareChunks <- f.chunks:
	default:
	}
	f.chunks = nil
	meta, err := f.footer.Finish()
	if err != nil {
		return err
	}
	footer, err := meta.Serialize(context.Background())
	if err != nil {
		return err
	}
	footer = append(le.AppendUint32(footer, uint32(len(footer))), magic...)
	f.written += int64(len(footer))
	if _, err := f.out.Write(footer); err != nil {
		return err
	}
	return f.out.Flush()
}
