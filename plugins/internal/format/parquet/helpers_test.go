package parquet_test

import (
	"encoding/json"
	"maps"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/enginetest"
	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/plugins/hdfsreader"
	"github.com/sluice/sluice/plugins/hdfswriter"
)

type object = map[string]any

// table is records as the in-memory plugins hold them: each value is nil or text.
type table struct {
	schema record.Schema
	rows   [][]any
}

// schemaOf parses columns given as "name type".
func schemaOf(t testing.TB, columns ...string) (schema record.Schema) {
	t.Helper()
	for _, column := range columns {
		name, typeName, _ := strings.Cut(column, " ")
		typ, err := record.ParseType(typeName)
		must(t, err)
		schema = append(schema, record.Field{Name: name, Type: typ})
	}
	return schema
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func files(plugin, path string, settings object) object {
	parameter := object{"defaultFS": "file:///", "path": path, "fileType": "parquet"}
	maps.Copy(parameter, settings)
	return object{"name": plugin, "parameter": parameter}
}

// run runs a job in Shanghai's zone, with no limit on dirty records.
func run(t testing.TB, in table, reader, writer object) (enginetest.Result, table) {
	t.Helper()
	text, err := json.Marshal(object{
		"common": object{"column": object{"timeZone": "Asia/Shanghai"}},
		"job": object{
			"setting": object{"errorLimit": object{"record": -1}, "speed": object{"channel": 2}},
			"content": []object{{"reader": reader, "writer": writer}},
		},
	})
	must(t, err)
	memory, out := enginetest.Collect()
	result := enginetest.Run(t, engine.Registry{
		Readers: append(hdfsreader.Plugins(), enginetest.Rows(in.schema, in.rows)),
		Writers: append(hdfswriter.Plugins(), memory),
	}, string(text))
	return result, table{out.Schema, out.Rows}
}

var memoryReader, memoryWriter = object{"name": "memreader", "parameter": object{}}, object{"name": "memwriter", "parameter": object{}}

func wantClean(t testing.TB, result enginetest.Result) {
	t.Helper()
	if result.ExitCode != 0 || len(result.DirtyLines) > 0 {
		t.Fatalf("exit %d: %s; dirty: %+v", result.ExitCode, result.Error, result.DirtyLines[:min(2, len(result.DirtyLines))])
	}
}

func wantError(t testing.TB, result enginetest.Result, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if result.ExitCode == 0 || !strings.Contains(result.Error, part) {
			t.Fatalf("exit %d with %q; want an error with %q", result.ExitCode, result.Error, part)
		}
	}
}

func tryWrite(t testing.TB, dir string, in table, settings object) enginetest.Result {
	t.Helper()
	result, _ := run(t, in, memoryReader, files("hdfswriter", dir, settings))
	return result
}

// write returns a new directory that holds the table.
func write(t testing.TB, in table, settings object) string {
	t.Helper()
	dir := t.TempDir()
	wantClean(t, tryWrite(t, dir, in, settings))
	return dir
}

func tryRead(t testing.TB, path string, settings object) (enginetest.Result, table) {
	t.Helper()
	return run(t, table{}, files("hdfsreader", path, settings), memoryWriter)
}

func read(t testing.TB, path string, settings object) table {
	t.Helper()
	result, out := tryRead(t, path, settings)
	wantClean(t, result)
	return out
}

// rewrite copies Parquet files into a new directory.
func rewrite(t testing.TB, path string, settings object) string {
	t.Helper()
	dir := t.TempDir()
	result, _ := run(t, table{}, files("hdfsreader", path, nil), files("hdfswriter", dir, settings))
	wantClean(t, result)
	return dir
}

func onlyFile(t testing.TB, dir string) string {
	t.Helper()
	found, err := filepath.Glob(filepath.Join(dir, "*.parquet"))
	if err != nil || len(found) != 1 {
		t.Fatalf("files %v, %v; want one", found, err)
	}
	return found[0]
}

func wantRows(t testing.TB, got, want [][]any) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if !reflect.DeepEqual(got[i], want[i]) {
			t.Fatalf("row %d:\n got %.300q\nwant %.300q", i, got[i], want[i])
		}
	}
	if len(got) != len(want) {
		t.Fatalf("%d rows; want %d", len(got), len(want))
	}
}
