package hdfsreader

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/enginetest"
	"github.com/sluice/sluice/plugins/internal/filestore"
	"github.com/sluice/sluice/plugins/internal/format"
	"github.com/sluice/sluice/test/testenv"
)

type files = map[string]string

func save(t *testing.T, dir string, contents files) string {
	t.Helper()
	for name, content := range contents {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Error(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Error(err)
		}
	}
	return dir
}

// trial is a job that reads into memory. DIR in its parameters stands for a directory.
type trial struct {
	reader, parameters, setting string
	options                     engine.Options
}

func (j trial) run(t *testing.T, dir string) (enginetest.Result, *enginetest.Collected) {
	t.Helper()
	if j.reader == "" {
		j.reader = "hdfsreader"
	}
	writer, collected := enginetest.Collect()
	text := fmt.Sprintf(`{"job": {"setting": {%s}, "content": {"reader": {"name": %q, "parameter": {%s}}, "writer": {"name": "memwriter"}}}}`,
		j.setting, j.reader, strings.ReplaceAll(j.parameters, "DIR", dir))
	return enginetest.RunWith(t, engine.Registry{Readers: Plugins(), Writers: []engine.Plugin[engine.Writer]{writer}}, text, j.options), collected
}

func local(t *testing.T, contents files) string { return "file://" + save(t, t.TempDir(), contents) }

func table(c *enginetest.Collected) string {
	rows, _ := json.Marshal(c.Rows)
	return strings.Join(c.Schema.Names(), ",") + " " + string(rows)
}

func TestColumns(t *testing.T) {
	partitioned := files{
		"dt=2031-03-04/city=a%2Fb%/0.csv":                     "1\n",
		"dt=2031-03-05/city=__HIVE_DEFAULT_PARTITION__/0.csv": "2\n",
		"dt=2031-03-05/_temporary/0.csv":                      "3\n",
	}
	for _, c := range []struct {
		trial
		files files
		want  string
	}{
		{
			trial{parameters: `"path": "DIR", "fileType": "TXT", "column": [{"name": "null", "index": 1, "type": "long"}, {"value": "x", "type": "string"},
				{"index": "0", "name": "column0", "type": "date", "format": "dd/MM/yyyy"}, {"index": 1, "name": "column0"}]`},
			files{"a": "04/03/2031, 7\n", "empty": "", "a.ok": "x"},
			`column0_2,column1,column0,column0_3 [["7","x","2031-03-04"," 7"]]`,
		},
		{
			trial{parameters: `"path": ["DIR/b.csv", "DIR/*.csv"], "column": ["SKU", {"name": "price", "type": "decimal(4,1)", "decimalSeparator": ",", "round": true}], "fieldDelimiter": ";"`},
			files{"a.csv": "sku;price\nk1;1,25\n", "b.csv": "\ufeffextra; Price ;sku\r\n;2;k2"},
			`SKU,price [["k1","1.3"],["k2","2.0"]]`,
		},
		{
			trial{parameters: `"path": "DIR", "skipHeader": true`},
			files{"a.csv": "x,y\n1,2\n", "b.csv": "y,x\n4,3\n", "c.csv": "x,y\n"},
			`x,y [["1","2"],["3","4"]]`,
		},
		{trial{parameters: `"path": "DIR"`}, partitioned, `column0,dt,city [["1","2031-03-04","a/b%"],["2","2031-03-05",null]]`},
		{trial{parameters: `"path": "DIR/dt=2031-03-04"`}, partitioned, `column0,city [["1","a/b%"]]`},
		{trial{parameters: `"path": "DIR/dt=2031-03-04", "column": ["DT", {"index": 0}]`}, partitioned, `DT,column1 [["2031-03-04","1"]]`},
		{
			trial{parameters: `"path": "DIR", "column": [{"index": "$.a[0].b", "name": "b", "type": "long"}, "c"]`},
			files{"a.jsonl": `{"a":[{"b":1}],"c":"x"}`}, `b,c [["1","x"]]`,
		},
		{
			trial{parameters: `"path": "DIR", "fileType": "text", "column": [{"index": 0, "type": "array<int>"}, {"index": 1, "type": "struct<at:date,on:boolean>"}]`},
			files{"a": "1\x02\\N,2031-03-04\x02true\n"}, `column0,column1 [["[1,null]","{\"at\":\"2031-03-04\",\"on\":true}"]]`,
		},
		{trial{reader: "txtfilereader", parameters: `"path": "DIR"`}, files{"a.txt": `"a,b",,\N`}, `column0,column1,column2 [["a,b","","\\N"]]`},
		{trial{parameters: `"path": "DIR", "column": [{"index": 0}]`}, files{"a.csv": ""}, `column0 null`},
		{trial{parameters: `"path": "DIR/*.csv", "column": ["a"]`, setting: `"allowEmpty": true`}, nil, `a null`},
	} {
		if result, got := c.run(t, local(t, c.files)); result.ExitCode != 0 || table(got) != c.want {
			t.Errorf("%s:\n%s\nexit %d %s", c.parameters, table(got), result.ExitCode, result.Error)
		}
	}
}

func TestRefusals(t *testing.T) {
	dir := local(t, files{"a.csv": "x,y\n1,2\n", "b.csv": "x\n1\n", "c.json": "{}", "000000_0": "1"})
	for _, c := range []struct {
		parameters string
		exit       int
		want       string
	}{
		{`"path": "DIR", "fileType": "ORC"`, 2, "STORED AS PARQUET"},
		{`"path": "DIR/*.*"`, 2, "narrow path, or set fileType"},
		{`"path": "DIR/000000_0"`, 2, "set fileType"},
		{`"path": ["DIR/a.csv", "DIR/gone"]`, 1, "gone"},
		{`"path": "DIR/*.tsv"`, 1, "allowEmpty"},
		{`"path": "DIR/*.csv", "column": ["y"]`, 1, `b.csv, line 1: the header has no column named "y"`},
		{`"path": "DIR/*.csv", "skipHeader": true`, 1, "the first file's has 2"},
		{`"path": "DIR/a.csv", "column": [{"index": 0, "value": 1}]`, 2, "not both"},
		{`"path": "DIR/a.csv", "column": [{"index": 0, "type": "uniontype<int>"}]`, 2, "UNION"},
		{`"path": "DIR/a.csv", "encoding": "GBX"`, 2, "unknown encoding"},
		{`"path": "DIR/a.csv", "waitFor": {"path": "DIR/a.ok", "timeout": "10ms"}`, 4, "did not appear"},
		{`"path": "DIR/a.csv", "markDoneFileName": "DIR/a.ok", "maxRetryTime": 0`, 4, "did not appear"},
	} {
		if result, _ := (trial{parameters: c.parameters}).run(t, dir); result.ExitCode != c.exit || !strings.Contains(result.Error, c.want) {
			t.Errorf("%s: exit %d, %s", c.parameters, result.ExitCode, result.Error)
		}
	}
}

func TestInputIsListedAfterTheMarker(t *testing.T) {
	dir := t.TempDir()
	time.AfterFunc(50*time.Millisecond, func() {
		save(t, dir, files{"in/a.csv": "1\n"})
		save(t, dir, files{"in/_SUCCESS": ""})
	})
	if result, got := (trial{parameters: `"path": "DIR/in", "waitFor": "DIR/in/_SUCCESS"`}).run(t, "file://"+dir); len(got.Rows) != 1 {
		t.Errorf("read %s: %s", table(got), result.Error)
	}
}

func TestAMarkerMayBeAPattern(t *testing.T) {
	dir := local(t, files{"in/a.csv": "1\n", "flags/a.ok": "", "flags/_SUCCESS": "", "flags/.sluice/x": ""})
	for pattern, exit := range map[string]int{"flags/*.ok": 0, "f*/_SUCC*": 0, "f*/_SUCCESS": 0, "flags/b*.ok": 4, "flags/*": 4} {
		result, _ := trial{parameters: `"path": "DIR/in", "waitFor": {"timeout": "10ms", "path": "DIR/` + pattern + `"}`}.run(t, dir)
		if result.ExitCode != exit {
			t.Errorf("%s: exit %d, %s", pattern, result.ExitCode, result.Error)
		}
	}
}

func TestANameThatAPlanCannotHoldIsNamed(t *testing.T) {
	if result, _ := (trial{parameters: `"path": "DIR"`}).run(t, local(t, files{"\xb1\xa8.csv": "1\n"})); !strings.Contains(result.Error, "not UTF-8") {
		t.Errorf("exit %d, %s", result.ExitCode, result.Error)
	}
}

// An FTP server without MDTM gives no time, and Windows counts from 1601.
func TestATaskKeepsAnyTime(t *testing.T) {
	r := &reader{settings: &settings{}, store: filestore.Local()}
	for _, year := range []int{1, 1601, 1970, 2031, 2400} {
		file := filestore.Info{Path: "/a", ModTime: time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC)}
		task, err := r.newTask([]format.Part{{File: file}})
		if err != nil {
			t.Fatal(err)
		}
		if parts, err := partsOf(task); err != nil || !parts[0].File.Same(file) {
			t.Errorf("%v came back as %v (%v)", file, parts, err)
		}
	}
}

func TestSmallFilesArePackedInOrder(t *testing.T) {
	contents := files{}
	for i := range 1000 {
		contents[fmt.Sprintf("%d/%03d.csv", i/100, i)] = fmt.Sprintln(i)
	}
	result, got := trial{parameters: `"path": "DIR"`}.run(t, local(t, contents))
	if len(got.Rows) != 1000 || result.Tasks.Total != 1 {
		t.Fatalf("%d rows in %d tasks: %s", len(got.Rows), result.Tasks.Total, result.Error)
	}
	for i, row := range got.Rows {
		if row[0] != fmt.Sprint(i) {
			t.Fatalf("row %d is %v", i, row)
		}
	}
}

func TestSplitFileOnHDFS(t *testing.T) {
	const rows = 30_000
	var text strings.Builder
	text.WriteString("id,note\n")
	for i := range rows {
		id := fmt.Sprint(i)
		if i%10_000 == 9_999 {
			id = "x"
		}
		fmt.Fprintf(&text, "%s,\"\xb4\xba\n%d,\"\"\"\n", id, i)
	}
	dir := testenv.HDFSDir(t)
	testenv.PutHDFS(t, testenv.HDFSClient(t), dir+"/a.csv", []byte(text.String()))
	for _, channels := range []int{1, 4} {
		result, got := trial{
			parameters: `"path": "DIR", "encoding": "GBK", "splitSize": 70001, "column": [{"name": "id", "type": "long"}, "note"]`,
			setting:    fmt.Sprintf(`"speed": {"channel": %d}, "errorLimit": {"record": 3}`, channels),
		}.run(t, testenv.HDFS(t)+dir)
		if len(got.Rows) != rows-3 || result.Tasks.Total < 5 || result.Bytes.Read != int64(text.Len()) {
			t.Fatalf("%d rows of %d bytes in %d tasks: %s", len(got.Rows), result.Bytes.Read, result.Tasks.Total, result.Error)
		}
		for i, row := range got.Rows {
			if id := i + i/9_999; row[0] != fmt.Sprint(id) || row[1] != fmt.Sprintf("春\n%d,\"", id) {
				t.Fatalf("row %d is %q", i, row)
			}
		}
		var lines []int64
		for _, dirty := range result.DirtyLines {
			lines = append(lines, dirty.Line)
		}
		if !slices.Equal(lines, []int64{20_000, 40_000, 60_000}) {
			t.Errorf("the dirty records are on lines %v", lines)
		}
	}
}

func TestReplayAfterCorrectingTheEncoding(t *testing.T) {
	dir := local(t, files{"dt=1/a.csv": "id,city\n1,Oslo\n2,\"\xb4\xba\"\"\"\n"})
	first, _ := trial{parameters: `"path": "DIR", "skipHeader": true`, setting: `"errorLimit": {"record": 1}`}.run(t, dir)
	result, got := trial{parameters: `"path": "DIR", "skipHeader": true, "encoding": "GBK"`, options: engine.Options{Replay: first.Dirty.File}}.run(t, dir)
	if want := `id,city,dt [["2","春\"","1"]]`; table(got) != want {
		t.Errorf("the replay gives %s: %s", table(got), result.Error)
	}
}
