package esreader_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/engine/report"
	"github.com/sluice/sluice/test/testenv"
)

func toFiles(dir, parameters string) string {
	return fmt.Sprintf(`{"name":"hdfswriter","parameter":{"defaultFS":"file:///","path":%q,%s}}`, dir, parameters)
}

func TestIndexToIndexKeepsEverything(t *testing.T) {
	server := testenv.Search(t)
	x := index{t, server, testenv.Index(t, server)}
	x.call(http.MethodPut, "", `{"settings":{"number_of_shards":2,"analysis":{"analyzer":{"own":{"tokenizer":"standard","filter":["lowercase"]}}}},
		"mappings":{"properties":{"userName":{"type":"text","analyzer":"own"}}}}`, nil)
	x.add(0, `{"userName" : "春\u57ce", "n":9007199254740993, "d":1234567890.12345678901234567890}`)
	x.call(http.MethodPut, "/_doc/kid?routing=r7&refresh=true", `{"userName":"a\n{\"delete\":{}}"}`, nil)
	x.write(fmt.Sprintf(`{"name":"eswriter","parameter":{"endpoint":%q,"index":"%s-copy"}}`, server, x.name)).ok()

	copied := index{t, server, x.name + "-copy"}
	const all = `"column":["_id","_routing","_source"],"sort":{"n":"asc"}`
	copied.read(all).has(x.read(all).ok().lines()...)
	var mapping json.RawMessage
	if copied.call(http.MethodGet, "/_mapping", nil, &mapping); !strings.Contains(string(mapping), `"analyzer":"own"`) {
		t.Errorf("the copy's mapping is %s", mapping)
	}
}

func TestDocumentsToJSONLines(t *testing.T) {
	documents := []string{`{"camelCase" : 9007199254740993, "d":1.10,"a":[1]}`, `{}`}
	dir := t.TempDir()
	with(t, "", documents...).write(toFiles(dir, `"fileType":"json"`)).ok()
	text := must(os.ReadFile(must(filepath.Glob(dir + "/part*"))[0]))
	if got := strings.Split(strings.TrimSpace(string(text)), "\n"); !slices.Equal(got, documents) {
		t.Errorf("got %q", got)
	}
}

func TestParquetGetsHiveNames(t *testing.T) {
	x := with(t, "", `{"shelfCode":"s9","unitPrice":1.5,"lotIds":[1,2],"madeBy":{"firstName":"A"}}`)
	dir := t.TempDir()
	x.write(toFiles(dir, `"fileType":"parquet"`)).ok()
	got := testenv.Python(t, "import sys, pyarrow.parquet as pq; print(pq.read_table(sys.argv[1]).to_pylist())", dir)
	if want := `[{'shelfcode': 's9', 'unitprice': 1.5, 'lotids': [1, 2], 'madeby': '{"firstName":"A"}'}]`; strings.TrimSpace(got) != want {
		t.Errorf("got %s", got)
	}
	x.add(1, `{"shelfcode":"t"}`).write(toFiles(t.TempDir(), `"fileType":"parquet"`)).fails(report.ExitBadJob, `"shelfCode"`, `both be "shelfcode"`)
}
