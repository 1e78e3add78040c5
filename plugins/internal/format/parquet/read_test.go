package parquet_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// directoryOf writes each table to a file of its own, in order.
func directoryOf(t *testing.T, tables ...table) string {
	dir := t.TempDir()
	for i, in := range tables {
		must(t, os.Rename(onlyFile(t, write(t, in, nil)), filepath.Join(dir, fmt.Sprintf("%d.parquet", i))))
	}
	return dir
}

func TestFilesAreMergedByName(t *testing.T) {
	dir := directoryOf(t,
		table{schemaOf(t, "id int", "price decimal(4,2)", "o struct<x:int>"), [][]any{{"1", "10.25", `{"x":1}`}}},
		table{schemaOf(t, "price decimal(9,1)", "ID bigint", "o struct<y:string,x:bigint>", "added string"),
			[][]any{{"12345678.5", "5000000000", `{"y":"b","x":2}`, "new"}, {nil, "3", nil, nil}}},
	)
	wantRows(t, read(t, dir, nil).rows, [][]any{
		{"1", "10.25", `{"x":1,"y":null}`, nil},
		{"5000000000", "12345678.50", `{"x":2,"y":"b"}`, "new"},
		{"3", nil, nil, nil},
	})
	picked := read(t, dir, object{"column": []object{{"name": "O.x"}, {"index": 0}, {"name": "$.o.y"}, {"name": "id"}}})
	wantRows(t, picked.rows, [][]any{{"1", "1", nil, "1"}, {"2", "5000000000", "b", "5000000000"}, {nil, "3", nil, "3"}})

	result, _ := tryRead(t, dir, object{"column": []string{"prize"}})
	wantError(t, result, `did you mean "price"`)
	result, _ = tryRead(t, dir, object{"column": []object{{"index": 4}}})
	wantError(t, result, "index 4")
	byName := read(t, dir, object{"supportAddMiddleColumn": true, "column": []object{{"index": 0, "name": "added"}, {"index": 1, "name": "later"}}})
	wantRows(t, byName.rows, [][]any{{nil, nil}, {"new", nil}, {nil, nil}})
}

func TestFilesThatCannotBeMerged(t *testing.T) {
	dir := directoryOf(t,
		table{schemaOf(t, "id int", "v date", "old int"), [][]any{{"1", "2031-03-04", "7"}}},
		table{schemaOf(t, "id int", "v boolean", "renamed int"), [][]any{{"2", "true", "8"}}},
	)
	result, _ := tryRead(t, dir, nil)
	wantError(t, result, `"v" is date in`, "0.parquet but boolean in", "1.parquet")
	result, _ = tryRead(t, dir, object{"column": []object{{"index": 2}}})
	wantError(t, result, `"old"`, `"renamed"`, "by name")
	wantRows(t, read(t, dir, object{"column": []string{"id"}}).rows, [][]any{{"1"}, {"2"}})
}

func TestColumnsThatDifferOnlyInCaseStayApart(t *testing.T) {
	dir := directoryOf(t,
		table{schemaOf(t, "name string"), [][]any{{"a"}}},
		table{schemaOf(t, "Name string", "name string"), [][]any{{"B", "b"}}},
	)
	wantRows(t, read(t, dir, nil).rows, [][]any{{"a", nil}, {"b", "B"}})
}

func TestINT96AsWallClock(t *testing.T) {
	in := table{schemaOf(t, "at timestamp"), [][]any{{"2031-03-04 08:00:00"}}}
	wallClock, asText := object{"parquetUtcTimestamp": true}, []object{{"index": 0, "type": "timestamp"}}
	wantRows(t, read(t, write(t, in, nil), object{"column": asText}).rows, in.rows)
	wantRows(t, read(t, write(t, in, nil), wallClock).rows, [][]any{{"2031-03-04 00:00:00"}})
	wantRows(t, read(t, write(t, in, wallClock), wallClock).rows, in.rows)
}

func TestDamagedFilesAreRefused(t *testing.T) {
	in := table{schemaOf(t, "s string"), [][]any{{"needle"}, {"other"}}}
	good, err := os.ReadFile(onlyFile(t, write(t, in, object{"compress": "none"})))
	must(t, err)
	// A data page's header starts with its type and then its plain size, each after the byte 0x15.
	bomb := append(binary.AppendVarint([]byte("PAR1\x15\x00\x15"), 1<<30), good[8:]...)
	for want, content := range map[string][]byte{
		"checksum":             bytes.Replace(good, []byte("needle"), []byte("noodle"), 1),
		"cut off":              good[:len(good)-9],
		"ORC":                  []byte("ORC" + strings.Repeat("\x00", 40)),
		"not a Parquet file":   []byte("id,name\n1,some text in a row\n"),
		"encrypted":            []byte("PARE" + strings.Repeat("\x00", 40) + "PARE"),
		"longer than the file": []byte("PAR1\x00\xff\xff\xff\x7fPAR1"),
		"footer is damaged":    []byte("PAR1\x29\xfc\xff\xff\xff\x1f\x06\x00\x00\x00PAR1"),
		"over the limit":       bomb,
	} {
		path := filepath.Join(t.TempDir(), "bad.parquet")
		must(t, os.WriteFile(path, content, 0o600))
		result, _ := tryRead(t, path, nil)
		wantError(t, result, want, "bad.parquet")
	}
}
