package parquet_test

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/plugins/internal/filestore"
	"github.com/sluice/sluice/plugins/internal/format"
	"github.com/sluice/sluice/plugins/internal/format/parquet"
	"github.com/sluice/sluice/plugins/internal/format/parquet/page"
)

// readChunks gives each batch of a file to visit, and returns how many stored bytes they stood for.
func readChunks(t testing.TB, path string, visit func(*engine.Chunk) bool) (stored int64, err error) {
	store := filestore.Local()
	file, err := store.Stat(t.Context(), path)
	must(t, err)
	env := &engine.Env{MaxRecordSize: 1 << 20, Defaults: record.Defaults{Zone: record.NewZone(time.UTC)}}
	decoder := parquet.NewDecoder(parquet.ReadSettings{}, store, nil, env)
	layout, err := decoder.Describe(t.Context(), []filestore.Info{file}, format.Selection{})
	if err != nil {
		return 0, err
	}
	source, err := decoder.Open(t.Context(), layout, format.Part{File: file, Bytes: file.Size})
	if err != nil {
		return 0, err
	}
	defer func() { must(t, source.Close()) }()
	for chunk := new(engine.Chunk); ; chunk.Reset() {
		if err := source.Next(t.Context(), chunk); errors.Is(err, io.EOF) {
			return stored, nil
		} else if err != nil {
			return stored, err
		}
		if err := source.Decode(chunk); err != nil {
			return stored, err
		}
		if stored += chunk.Bytes; !visit(chunk) {
			return stored, nil
		}
	}
}

func TestBatchesAreBoundedInBytes(t *testing.T) {
	long := strings.Repeat("x", 50_000)
	for _, column := range []string{"v string", "v array<string>"} {
		in := table{schema: schemaOf(t, column)}
		for range 400 {
			in.rows = append(in.rows, []any{`["` + long + `"]`}) // a dictionary makes the file tiny
		}
		path, rows := onlyFile(t, write(t, in, nil)), 0
		stored, err := readChunks(t, path, func(c *engine.Chunk) bool {
			if rows += c.Len(); c.Len()*len(long) > 2<<20 {
				t.Errorf("%s: a batch of %d long rows", column, c.Len())
			}
			return true
		})
		must(t, err)
		if info, _ := os.Stat(path); rows != len(in.rows) || stored != info.Size() {
			t.Errorf("%s: %d rows in %d bytes; want %d in %d", column, rows, stored, len(in.rows), info.Size())
		}
	}
}

// withoutChecksums marks each page's checksum as a 64-bit field, which readers pass over, so that
// changes to a page reach its decoder. The checksum is the fourth of a header's numbers.
func withoutChecksums(t testing.TB, content []byte) []byte {
	footer := len(content) - 8 - int(binary.LittleEndian.Uint32(content[len(content)-8:]))
	for at := 4; at < footer; {
		header, length, err := page.ParseHeader(content[at:])
		must(t, err)
		field := at
		for range 3 {
			_, size := binary.Uvarint(content[field+1:])
			field += 1 + size
		}
		content[field]++
		at += length + header.Stored
	}
	return content
}

// FuzzRead checks that any file gives an error or well-formed batches.
func FuzzRead(f *testing.F) {
	in := table{schema: schemaOf(f, "s string", "n decimal(20,2)", "b boolean", "at instant", "m map<int,array<struct<x:double>>>")}
	for i := range 40 {
		n := strconv.Itoa(i)
		in.rows = append(in.rows, []any{n[:1], n, "true", "2031-03-04T05:06:07Z", `{"1":[{"x":` + n + `},null],"2":[]}`}, make([]any, 5))
	}
	for _, codec := range []string{"none", "snappy", "lz4"} {
		content, err := os.ReadFile(onlyFile(f, write(f, in, object{"compress": codec})))
		must(f, err)
		f.Add(withoutChecksums(f, content))
	}
	path := filepath.Join(f.TempDir(), "fuzz.parquet")
	f.Fuzz(func(t *testing.T, content []byte) {
		must(t, os.WriteFile(path, content, 0o600))
		batches := 0
		_, _ = readChunks(t, path, func(c *engine.Chunk) bool {
			for _, column := range c.Columns {
				for row := range c.Len() {
					if c.Dropped(row) {
						continue
					}
					if text := record.AppendJSON(nil, column, row); !json.Valid(text) || !utf8.Valid(text) {
						t.Fatalf("row %d holds %q", row, text)
					}
				}
			}
			batches++
			return batches < 4
		})
	})
}
