package hdfswriter_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/enginetest"
	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/engine/report"
	"github.com/sluice/sluice/plugins/hdfswriter"
	"github.com/sluice/sluice/test/testenv"
)

// input is rows with their columns, given as "name type" pairs.
type input struct {
	columns []string
	rows    [][]any
}

var people = input{[]string{"id bigint", "name string"}, [][]any{{"1", "春城"}, {"2", ""}, {"3", nil}}}

func numbered(n int) input {
	in := input{columns: people.columns}
	for i := range n {
		in.rows = append(in.rows, []any{strconv.Itoa(i), "name"})
	}
	return in
}

func (in input) schema(t *testing.T) (schema record.Schema) {
	for _, column := range in.columns {
		name, typeName, _ := strings.Cut(column, " ")
		typ, err := record.ParseType(typeName)
		must(t, err)
		schema = append(schema, record.Field{Name: name, Type: typ})
	}
	return schema
}

func (in input) registry(t *testing.T) engine.Registry {
	return engine.Registry{Readers: []engine.Plugin[engine.Reader]{enginetest.Rows(in.schema(t), in.rows)}, Writers: hdfswriter.Plugins()}
}

func jobText(writer, dir, parameters, setting string) string {
	return fmt.Sprintf(`{"job": {"setting": {%s}, "content": [{"reader": {"name": "memreader"},
		"writer": {"name": %q, "parameter": {"path": %q, %s}}}]}}`, setting, writer, dir, parameters)
}

func (in input) try(t *testing.T, dir, parameters, setting string) enginetest.Result {
	t.Helper()
	return enginetest.Run(t, in.registry(t), jobText("hdfswriter", dir, `"defaultFS": "file:///", `+parameters, setting))
}

func (in input) write(t *testing.T, dir, parameters string) {
	t.Helper()
	result := in.try(t, dir, parameters, `"speed": {"channel": 3}`)
	if result.ExitCode != 0 || result.Records.Written != int64(len(in.rows)) {
		t.Fatalf("exit %d after %+v: %s", result.ExitCode, result.Records, result.Error)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var runID = regexp.MustCompile(`__[a-z0-9]+-`)

// contents returns the names of all the files, with RUN for the run's id, and their text joined.
func contents(t *testing.T, dir string) (names []string, text string) {
	t.Helper()
	var all strings.Builder
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() && !strings.HasPrefix(name, ".sluice") {
			return err
		}
		content, _ := os.ReadFile(filepath.Join(dir, name))
		all.Write(content)
		names = append(names, runID.ReplaceAllString(name, "__RUN-"))
		return nil
	}))
	return names, all.String()
}

func wantFiles(t *testing.T, dir, wantNames, wantText string) {
	t.Helper()
	if names, text := contents(t, dir); strings.Join(names, " ") != wantNames || wantText != "any" && text != wantText {
		t.Errorf("found %v with %q\nwant %s with %q", names, text, wantNames, wantText)
	}
}

func TestFormatsAndNames(t *testing.T) {
	for _, c := range []struct{ parameters, names, text string }{
		{``, "part__RUN-00000", "1,春城\n2,\n3,\\N\n"},
		{`"fileType": "TXT", "emptyAsNull": true, "column": ["*"], "markDoneFileName": "done"`, "done part__RUN-00000", "1,春城\n2,\\N\n3,\\N\n"},
		{`"fileType": "csv", "header": true, "fileName": "t", "suffix": "csv", "markDoneFile": true`, "t.csv.ok t__RUN-00000.csv", "id,name\n1,春城\n2,\"\"\n3,\n"},
		{`"fileType": "json", "emptyAsNull": true, "column": [{"name": "k", "type": "string"}, {}]`, "part__RUN-00000",
			`{"k":"1","name":"春城"}` + "\n" + `{"k":"2","name":null}` + "\n" + `{"k":"3","name":null}` + "\n"},
		{`"suffix": ".txt", "compress": "gzip"`, "part__RUN-00000.txt.gz", "any"},
		{`"fileType": "parquet", "suffix": "parquet", "fieldDelimiter": "\t"`, "part__RUN-00000.parquet", "any"},
	} {
		dir := t.TempDir()
		people.write(t, dir, c.parameters)
		wantFiles(t, dir, c.names, c.text)
	}
	dir := t.TempDir()
	enginetest.Run(t, people.registry(t), jobText("txtfilewriter", dir, `"fileFormat": "text", "writeMode": "TRUNCATE"`, ""))
	wantFiles(t, dir, "part__RUN-00000", "1,春城\n2,\n3,null\n")
}

func TestAnInputWithNoColumns(t *testing.T) {
	dir := t.TempDir()
	input{}.write(t, dir, `"fileType": "parquet", "column": ["a", "k"], "partitionBy": "k", "markDoneFile": true`)
	wantFiles(t, dir, "part.ok", "")
}

func TestColumnOptions(t *testing.T) {
	dir := t.TempDir()
	input{[]string{"at instant", "price string"}, [][]any{{"2031-03-04T05:06:07Z", "1.005"}}}.write(t, dir,
		`"column": [{"type": "timestamp", "format": "yyyy/MM/dd HH:mm:ss", "timezone": "GMT+2"}, {"type": "decimal(5,2)", "round": true}]`)
	wantFiles(t, dir, "part__RUN-00000", "2031/03/04 07:06:07,1.01\n")
}

func TestFaults(t *testing.T) {
	for parameters, want := range map[string]string{
		`"fileType": "orc"`:    "write parquet",
		`"fileType": "parqet"`: `did you mean "parquet"`,
		`"column": ["a"]`:      "has 1 columns and the reader gives 2",
		`"column": ["a", {"type": "uniontype<int,int>"}]`: "column[1].type",
		`"fileName": "../x"`:                              "directories go in path",
		`"fileName": "_x"`:                                "pass over",
		`"fileName": "${filetrans_di_src}"`:               "copied whole",
		`"suffix": "csv.gz"`:                              "set compress to gzip",
		`"suffix": "ok"`:                                  "markDoneFile",
		`"syncMode": "copy"`:                              "syncMode",
		`"preShell": ["ls"]`:                              "no shell commands",
		`"partitionBy": "names"`:                          `did you mean "name"`,
		`"partitionBy": ["id", "name"]`:                   "leaves none",
		`"markDoneFileName": "hdfs://host/x.ok"`:          "one file system",
	} {
		dir := t.TempDir()
		if result := people.try(t, dir+"/out", parameters, ""); result.ExitCode != report.ExitBadJob || !strings.Contains(result.Error, want) {
			t.Errorf("%s: exit %d: %s", parameters, result.ExitCode, result.Error)
		}
		if entries, _ := os.ReadDir(dir); len(entries) > 0 {
			t.Errorf("%s: made %v", parameters, entries)
		}
	}
	if result := people.try(t, t.TempDir()+"/*", "", ""); !strings.Contains(result.Error, "cannot hold *") {
		t.Errorf("a wildcard gave %q", result.Error)
	}
}

func TestNamesKeepTheOrderAndSizesTheLimit(t *testing.T) {
	in, dir := numbered(6000), t.TempDir()
	in.write(t, dir, `"maxFileSize": 5000`)
	var want strings.Builder
	for _, row := range in.rows {
		fmt.Fprintf(&want, "%s,name\n", row[0])
	}
	names, text := contents(t, dir)
	if text != want.String() || len(names) > want.Len()/5000+3 {
		t.Fatalf("%d bytes in %v, want %d", len(text), names, want.Len())
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, _ := entry.Info(); info.Size() > 5000 {
			t.Errorf("%s has %d bytes", entry.Name(), info.Size())
		}
	}
}

func TestAFailedRunLeavesOldOutput(t *testing.T) {
	const parameters = `"writeMode": "overwrite", "markDoneFile": true`
	bad := numbered(6000)
	bad.rows[5999][1] = "up\ndown"
	for _, slash := range []string{"", "/"} {
		dir := t.TempDir()
		people.write(t, dir+"/shop.db/customers", "")
		people.write(t, dir+"/shop.db/orders"+slash, parameters)
		names, text := contents(t, dir)
		for want, result := range map[int]enginetest.Result{
			report.ExitErrorLimit: bad.try(t, dir+"/shop.db/orders"+slash, parameters, ""),
			report.ExitFailed:     numbered(0).try(t, dir+"/shop.db/orders"+slash, parameters, ""),
		} {
			if result.ExitCode != want {
				t.Errorf("exit %d, want %d: %s", result.ExitCode, want, result.Error)
			}
		}
		bad.try(t, dir+"/shop.db/new/deep"+slash, parameters, "")
		wantFiles(t, dir, strings.Join(names, " "), text)
		if entries, _ := os.ReadDir(dir + "/shop.db"); len(entries) != 2 {
			t.Errorf("found %v", entries)
		}
	}
}

func TestModesOnHDFS(t *testing.T) {
	dir, client := testenv.HDFSDir(t)+"/out", testenv.HDFSClient(t)
	for _, c := range []struct {
		mode        string
		exit, files int
	}{{"nonConflict", 0, 3}, {"nonConflict", 1, 3}, {"append", 0, 6}, {"overwrite", 0, 3}, {"truncate", 0, 3}, {"swap", 0, 3}} {
		result := numbered(6000).try(t, testenv.HDFS(t)+dir, `"markDoneFile": true, "writeMode": "`+c.mode+`"`, `"speed": {"channel": 3}`)
		entries, err := client.ReadDir(dir)
		must(t, err)
		lines := 0
		for _, entry := range entries {
			text, err := client.ReadFile(dir + "/" + entry.Name())
			must(t, err)
			lines += strings.Count(string(text), "\n")
		}
		if result.ExitCode != c.exit || len(entries) != c.files+1 || lines != 2000*c.files {
			t.Errorf("%s: exit %d, %d files, %d lines: %s", c.mode, result.ExitCode, len(entries), lines, result.Error)
		}
	}
}

func TestPartitions(t *testing.T) {
	dir := t.TempDir()
	in := input{[]string{"id int", "day date", "k string"}, [][]any{
		{"1", "2031-03-04", "../a:b%"}, {"2", nil, "x.ok"}, {"3", "2031-03-04", ""}, {"4", "2031-03-04", "../a:b%"},
	}}
	const parameters = `"partitionBy": ["DAY", "k"], "writeMode": "overwrite"`
	in.write(t, dir, parameters)
	const names = "day=2031-03-04/k=..%2Fa%3Ab%25/part__RUN-00000 day=2031-03-04/k=__HIVE_DEFAULT_PARTITION__/part__RUN-0000%d " +
		"day=__HIVE_DEFAULT_PARTITION__/k=x%2Eok/part__RUN-00002"
	wantFiles(t, dir, strings.Replace(names, "%d", "1", 1), "1\n4\n3\n2\n")

	in.rows = [][]any{{"5", "2031-03-04", nil}, {"6", nil, "__HIVE_DEFAULT_PARTITION__"}, {"7", nil, strings.Repeat(":", 90)}}
	if result := in.try(t, dir, parameters, `"errorLimit": {"record": 2}`); result.Dirty.ByCause["bad-partition-value"] != 2 {
		t.Errorf("got %+v: %s", result.Dirty, result.Error)
	}
	wantFiles(t, dir, strings.Replace(names, "%d", "0", 1), "1\n4\n5\n2\n")

	if result := numbered(5).try(t, dir, `"partitionBy": "id", "maxPartitions": 4`, ""); !strings.Contains(result.Error, "maxPartitions") {
		t.Errorf("got %q", result.Error)
	}
}

// One task holds more than fits in memory, so its rows pass through the spill file.
func TestAThousandPartitionsSpill(t *testing.T) {
	in := input{columns: []string{"k int", "id bigint", "x double", "d decimal(20,2)", "at timestamp", "text string"}}
	for i := range 2500 {
		row := []any{strconv.Itoa(1000 + i%1000), strconv.Itoa(i), fmt.Sprintf("%d.5", i), fmt.Sprintf("-%d.25", i+1), "2031-03-04 05:06:07.123", strings.Repeat(strconv.Itoa(i%10), 20_000)}
		if i%7 == 0 {
			row[1+i%5] = nil
		}
		in.rows = append(in.rows, row)
	}
	dir := t.TempDir()
	in.write(t, dir, `"partitionBy": "k", "nullFormat": "<nil>"`)
	slices.SortStableFunc(in.rows, func(a, b []any) int { return strings.Compare(a[0].(string), b[0].(string)) })
	var want strings.Builder
	for _, row := range in.rows {
		fmt.Fprintf(&want, "%v,%v,%v,%v,%v\n", row[1:]...)
	}
	if names, text := contents(t, dir); len(names) != 1000 || text != want.String() {
		t.Errorf("%d bytes in %d files, want %d: %.60q", len(text), len(names), want.Len(), text)
	}
	t.Setenv("TMPDIR", dir+"/missing")
	if result := in.try(t, dir, `"partitionBy": "k"`, ""); !strings.Contains(result.Error, "TMPDIR") {
		t.Errorf("with nowhere to spill: %q", result.Error)
	}
}
