package parquet_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/xitongsys/parquet-go/reader"
	"github.com/xitongsys/parquet-go/source"
	"github.com/xitongsys/parquet-go/writer"

	"github.com/sluice/sluice/test/testenv"
)

// TestPyarrowAndDuckDB has pyarrow write one table in many forms. Each is copied by sluice, and
// the copies are compared with the table by pyarrow and DuckDB.
func TestPyarrowAndDuckDB(t *testing.T) {
	dir := t.TempDir()
	forms := strings.Fields(testenv.Python(t, "testdata/arrow_peer.py", "write", dir))
	codecs := []string{"snappy", "none", "gzip", "zstd", "lz4", "lz4_raw"}
	check := []string{"check"}
	for i, form := range forms {
		settings := object{"compress": codecs[i%len(codecs)], "rowGroupSize": "400kb", "parquetTimestamp": []string{"int96", "micros"}[i%2]}
		check = append(check, onlyFile(t, rewrite(t, filepath.Join(dir, form), settings)))
	}
	if got := testenv.Python(t, "testdata/arrow_peer.py", check...); got != strings.Repeat("equal\n", len(codecs)) {
		t.Errorf("the check printed %q", got)
	}

	wantRows(t, read(t, filepath.Join(dir, "rare"), nil).rows, [][]any{
		{"255", "4294967295", "18446744073709551615", "-1.5", "01:02:03.004", "23:59:59.999999999",
			"00000000-0000-0000-0000-0000000000ff", "-" + strings.Repeat("9", 50) + ".25", nil, "1969-12-31 23:59:59.999", "ab"},
	})
	result, got := tryRead(t, filepath.Join(dir, "bad-text"), nil)
	wantRows(t, got.rows, [][]any{{"good", `["good"]`}, {nil, nil}})
	var dirty string
	for _, line := range result.DirtyLines {
		dirty += fmt.Sprintf("%d %s %s %s;", line.Line, line.Column, line.Cause, line.Value)
	}
	if want := "3 flat bad-encoding e4b8;4 nested bad-encoding ff;"; dirty != want {
		t.Errorf("dirty %q; want %q", dirty, want)
	}
}

// TestSpark starts Spark once, to read our files through Hive tables and to write files for us.
func TestSpark(t *testing.T) {
	columns := []string{
		"id bigint", "b boolean", "t tinyint", "s smallint", "i int", "f float", "d double", "small decimal(12,4)",
		"big decimal(38,6)", "text string", "bin binary", "day date", "at timestamp", "list array<int>",
		"dict map<string,decimal(5,2)>", "obj struct<x:array<string>,at:timestamp>",
	}
	in := table{schema: schemaOf(t, columns...)}
	for id := range 30000 {
		n := strconv.Itoa(id%200 - 100)
		row := []any{
			strconv.Itoa(id), strconv.FormatBool(id%3 == 0), n, n, n, n + ".5", n + ".25", n + ".5", n + strings.Repeat("0", 28) + ".5",
			strings.Repeat("数", id%2*30) + strconv.Itoa(id), "b" + n, fmt.Sprintf("%04d-03-04", id%2500+1),
			fmt.Sprintf("%04d-03-04 05:06:07.123456", id%2500+2), "[" + n + ",null]", `{"k":` + n + `}`,
			`{"x":[],"at":"1001-03-04 05:06:07"}`,
		}
		if id == 12345 {
			row[6] = "NaN"
		}
		if id%10 == 9 {
			clear(row[1:])
		}
		in.rows = append(in.rows, row)
	}
	first, out := write(t, in, object{"rowGroupSize": "100kb"}), t.TempDir()
	args := []string{out, strings.Join(columns, ", "), first}
	for _, codec := range []string{"lz4", "zstd", "gzip"} {
		args = append(args, rewrite(t, first, object{"compress": codec}))
	}
	forms := strings.Fields(testenv.Python(t, "testdata/spark_peer.py", args...))
	if len(forms) != 3 {
		t.Fatalf("Spark wrote %q", forms)
	}
	want := read(t, first, nil)
	for _, form := range forms {
		t.Run(form, func(t *testing.T) { wantRows(t, read(t, filepath.Join(out, form), nil).rows, want.rows) })
	}
}

// memoryFile is a file as xitongsys/parquet-go reads it.
type memoryFile struct {
	source.ParquetFile
	content []byte
	reader  *bytes.Reader
}

func (f memoryFile) Open(string) (source.ParquetFile, error) {
	return memoryFile{content: f.content, reader: bytes.NewReader(f.content)}, nil
}
func (f memoryFile) Read(p []byte) (int, error)               { return f.reader.Read(p) }
func (f memoryFile) Seek(at int64, whence int) (int64, error) { return f.reader.Seek(at, whence) }
func (f memoryFile) Close() error                             { return nil }

func TestXitongsysReadsOurFiles(t *testing.T) {
	in := table{schema: schemaOf(t, "id bigint", "city string", "ok boolean", "score double", "day date", "price decimal(4,2)", "at instant")}
	var want [][]any
	for id := range 30000 {
		city := "城市" + strconv.Itoa(id%50)
		in.rows = append(in.rows, []any{strconv.Itoa(id), city, strconv.FormatBool(id%3 == 0), strconv.Itoa(id) + ".5", "1970-01-03", "-0.02", "1970-01-01T00:00:00.000000001Z"})
		want = append(want, []any{int64(id), city, id%3 == 0, float64(id) + 0.5, int32(2), "\xff\xfe", "\x01\x00\x00\x00\x00\x00\x00\x00\x8c\x3d\x25\x00"})
		if id%7 == 0 {
			clear(in.rows[id])
			clear(want[id])
		}
	}
	content, err := os.ReadFile(onlyFile(t, rewrite(t, write(t, in, nil), nil)))
	must(t, err)
	peer, err := reader.NewParquetColumnReader(memoryFile{content: content, reader: bytes.NewReader(content)}, 1)
	must(t, err)
	got := make([][]any, peer.GetNumRows())
	for column := range in.schema {
		values, _, _, err := peer.ReadColumnByIndex(int64(column), peer.GetNumRows())
		must(t, err)
		for row, value := range values {
			got[row] = append(got[row], value)
		}
	}
	wantRows(t, got, want)
}

func TestXitongsysFilesAreRead(t *testing.T) {
	type order struct {
		ID    int64            `parquet:"name=id, type=INT64"`
		City  *string          `parquet:"name=city, type=BYTE_ARRAY, convertedtype=UTF8, encoding=PLAIN_DICTIONARY"`
		Price int32            `parquet:"name=price, type=INT32, convertedtype=DECIMAL, scale=2, precision=9"`
		Bare  []int32          `parquet:"name=bare, type=INT32, repetitiontype=REPEATED"`
		Tags  map[string]int32 `parquet:"name=tags, type=MAP, convertedtype=MAP, keytype=BYTE_ARRAY, keyconvertedtype=UTF8, valuetype=INT32"`
	}
	var content bytes.Buffer
	peer, err := writer.NewParquetWriterFromWriter(&content, new(order), 1)
	must(t, err)
	var want [][]any
	for id := range 5000 {
		row := order{ID: int64(id), Price: -150}
		want = append(want, []any{strconv.Itoa(id), nil, "-1.50", "[]", "{}"})
		if id%3 > 0 {
			row.City, row.Bare, row.Tags = new("北京"), []int32{1, 2}, map[string]int32{"k": 7}
			want[id] = []any{strconv.Itoa(id), "北京", "-1.50", "[1,2]", `{"k":7}`}
		}
		must(t, peer.Write(row))
	}
	must(t, peer.WriteStop())
	path := filepath.Join(t.TempDir(), "orders.parquet")
	must(t, os.WriteFile(path, content.Bytes(), 0o600))
	wantRows(t, read(t, path, nil).rows, want)
}
