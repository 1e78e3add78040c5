package parquet

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/thrift/lib/go/thrift"

	"github.com/sluice/sluice/plugins/internal/filestore"
	"github.com/sluice/sluice/plugins/internal/format/parquet/page"
)

const (
	encryptedMagic = "PARE"
	trailerSize    = 8 // the footer's length, and the magic
	maxFooterSize  = 64 << 20
	// footerGuess is how much of a file's end is read in the hope of getting the whole footer.
	footerGuess = 64 << 10
	// smallFile is the size up to which a file's footer and data are fetched in one read.
	smallFile = 1 << 20
)

var errEncrypted = errors.New("the file is encrypted, which is not supported; write it again without Parquet encryption")

// footer is what a file says about itself. It never changes once read.
type footer struct {
	file    filestore.Info
	meta    metadata.FileMetaData // only its Thrift part: the library's schema panics on new logical types
	columns []*inputNode
	tail    []byte // the file's last bytes
}

// readFooter starts by fetching the last guess bytes.
func readFooter(ctx context.Context, store filestore.Store, file filestore.Info, guess int64) (*footer, error) {
	f := &footer{file: file, tail: make([]byte, min(guess, file.Size))}
	if err := filestore.ReadAt(ctx, store, file, f.tail, file.Size-int64(len(f.tail))); err != nil {
		return nil, err
	}
	fault := func(err error) error { return fmt.Errorf("%s: %w", store.URL(file.Path), err) }
	if bytes.HasSuffix(f.tail, []byte(encryptedMagic)) {
		return nil, fault(errEncrypted)
	}
	if len(f.tail) < len(magic)+trailerSize || !bytes.HasSuffix(f.tail, []byte(magic)) {
		head := make([]byte, min(file.Size, int64(len(magic))))
		if err := filestore.ReadAt(ctx, store, file, head, 0); err != nil {
			return nil, err
		}
		return nil, fault(notParquet(head))
	}
	size := int64(le.Uint32(f.tail[len(f.tail)-trailerSize:])) + trailerSize
	switch {
	case size > file.Size-int64(len(magic)):
		return nil, fault(errors.New("the file is damaged: its footer is said to be longer than the file"))
	case size > maxFooterSize:
		return nil, fault(fmt.Errorf("the footer is %d bytes, over the limit of %d; write the data again as smaller files", size, maxFooterSize))
	case size > int64(len(f.tail)):
		return readFooter(ctx, store, file, size)
	}
	if err := f.parse(f.tail[len(f.tail)-int(size) : len(f.tail)-trailerSize]); err != nil {
		return nil, fault(err)
	}
	return f, nil
}

func notParquet(head []byte) error {
	switch {
	case string(head) == magic:
		return errors.New("the Parquet file has no footer: it was cut off, or is still being written")
	case bytes.HasPrefix(head, []byte("ORC")):
		return errors.New("this is an ORC file, which is not supported; convert it in Hive or Spark with CREATE TABLE ... STORED AS PARQUET AS SELECT")
	}
	return errors.New("this is not a Parquet file; set fileType to what it is (text, csv or json), or leave it out of path")
}

func allocate[T any](pointer **T) { *pointer = new(T) }

func (f *footer) parse(data []byte) (err error) {
	defer recovered(&err)
	// The library reserves room for a list before it reads it, so first see that each is really there.
	in, _ := page.Protocol(data)
	if err = thrift.SkipDefaultDepth(context.Background(), in, thrift.STRUCT); err == nil {
		in, _ = page.Protocol(data)
		allocate(&f.meta.FileMetaData)
		err = f.meta.Read(context.Background(), in)
	}
	if err != nil {
		return fmt.Errorf("the footer is damaged: %s", err.Error())
	}
	if f.meta.IsSetEncryptionAlgorithm() {
		return errEncrypted
	}
	leaves, err := f.readSchema()
	if err != nil {
		return err
	}
	var rows int64
	for _, group := range f.meta.RowGroups {
		if rows += group.NumRows; group.NumRows < 0 || rows < 0 || len(group.Columns) != leaves {
			return errors.New("the footer is damaged: a row group does not match the schema")
		}
	}
	// Early versions of the Rust library left the total at 0.
	if rows != f.meta.NumRows && f.meta.NumRows != 0 {
		return fmt.Errorf("the footer is damaged: it counts %d rows, but its row groups hold %d", f.meta.NumRows, rows)
	}
	return nil
}

// groupStart returns where a row group's first page lies.
func (f *footer) groupStart(group int) int64 {
	start := f.file.Size
	for leaf := range f.meta.RowGroups[group].Columns {
		if at := f.chunkStart(group, leaf); at > 0 {
			start = min(start, at)
		}
	}
	return start
}

// chunkStart returns where a column chunk's first page lies. Writers put 0 for a page that is not there.
func (f *footer) chunkStart(group, leaf int) int64 {
	chunk := f.meta.RowGroups[group].Columns[leaf].MetaData
	if chunk == nil {
		return 0
	}
	if at := chunk.GetDictionaryPageOffset(); at > 0 && (at < chunk.DataPageOffset || chunk.DataPageOffset == 0) {
		return at
	}
	return chunk.DataPageOffset
}

// key returns one of the writer's notes, and whether it is there.
func (f *footer) key(name string) (string, bool) {
	for _, pair := range f.meta.FileMetaData.KeyValueMetadata {
		if pair.Key == name {
			return pair.GetValue(), true
		}
	}
	return "", false
}
