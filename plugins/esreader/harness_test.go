package esreader_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/enginetest"
	"github.com/sluice/sluice/engine/report"
	"github.com/sluice/sluice/plugins/esreader"
	"github.com/sluice/sluice/plugins/eswriter"
	"github.com/sluice/sluice/plugins/hdfswriter"
	"github.com/sluice/sluice/test/testenv"
)

// index is an index of a test's own.
type index struct {
	t            *testing.T
	server, name string
}

// newIndex makes an index with the given members of "mappings".
func newIndex(t *testing.T, server string, shards int, mappings string) index {
	t.Helper()
	x := index{t, server, testenv.Index(t, server)}
	x.call(http.MethodPut, "", fmt.Sprintf(`{"settings":{"number_of_shards":%d,"number_of_replicas":0},"mappings":{%s}}`, shards, mappings), nil)
	return x
}

// with makes a one-shard index on Elasticsearch 8 with the given properties and documents.
func with(t *testing.T, properties string, documents ...string) index {
	t.Helper()
	return newIndex(t, testenv.Search(t), 1, `"properties":{`+properties+`}`).add(0, documents...)
}

// sibling makes another index whose name starts with this one's.
func (x index) sibling(suffix, properties string) index {
	x.name += suffix
	x.call(http.MethodPut, "", `{"settings":{"number_of_replicas":0},"mappings":{"properties":{`+properties+`}}}`, nil)
	return x
}

func (x index) call(method, path string, body, result any) {
	x.t.Helper()
	testenv.JSON(x.t, method, x.server+"/"+x.name+path, body, result)
}

// add stores documents under ids that count from first.
func (x index) add(first int, documents ...string) index {
	x.t.Helper()
	var body strings.Builder
	for i, document := range documents {
		fmt.Fprintf(&body, "{\"index\":{\"_id\":\"%d\"}}\n%s\n", first+i, document)
	}
	if len(documents) > 0 {
		var reply struct {
			Errors bool
			Items  json.RawMessage
		}
		if x.call(http.MethodPost, "/_bulk?refresh=true", body.String(), &reply); reply.Errors {
			x.t.Fatalf("loading: %.1000s", reply.Items)
		}
	}
	return x
}

// numbered returns the documents {"n":0} and so on.
func numbered(count int) []string {
	documents := make([]string, count)
	for n := range documents {
		documents[n] = fmt.Sprintf(`{"n":%d}`, n)
	}
	return documents
}

// via returns the index as seen through a proxy.
func (x index) via(hook func(*testenv.Exchange)) index {
	x.server = testenv.HTTPProxy(x.t, x.server, hook)
	return x
}

func (x index) wantNoContexts() {
	x.t.Helper()
	var stats struct {
		All struct {
			Total struct {
				Search struct {
					Open *int `json:"open_contexts"`
				}
			}
		} `json:"_all"`
	}
	if x.call(http.MethodGet, "/_stats/search", nil, &stats); *stats.All.Total.Search.Open != 0 {
		x.t.Errorf("%d search contexts are left open", *stats.All.Total.Search.Open)
	}
}

// job reads the index with further parameters, which may name an index of their own.
func (x index) job(parameters, writer, setting string) string {
	if !strings.Contains(parameters, `"index"`) && !strings.Contains(parameters, `"es.resource"`) {
		parameters = `"index":"NAME",` + parameters
	}
	return fmt.Sprintf(`{"job":{"setting":{%s},"content":[{"reader":{"name":"esreader","parameter":{"endpoint":%q,%s}},"writer":%s}]}}`,
		setting, x.server, strings.ReplaceAll(parameters, "NAME", x.name), writer)
}

func registry(writers ...engine.Plugin[engine.Writer]) engine.Registry {
	return engine.Registry{
		Readers: []engine.Plugin[engine.Reader]{esreader.Plugin()},
		Writers: slices.Concat(writers, hdfswriter.Plugins(), []engine.Plugin[engine.Writer]{eswriter.Plugin()}),
	}
}

// outcome is a run into memory.
type outcome struct {
	enginetest.Result
	*enginetest.Collected
	t *testing.T
}

const memory = `{"name":"memwriter"}`

func (x index) read(parameters string) outcome { return x.readWith(parameters, "") }

func (x index) readWith(parameters, setting string) outcome {
	writer, collected := enginetest.Collect()
	return outcome{enginetest.Run(x.t, registry(writer), x.job(parameters, memory, setting)), collected, x.t}
}

func (x index) write(writer string) outcome {
	return outcome{Result: enginetest.Run(x.t, registry(), x.job("", writer, "")), t: x.t}
}

func (o outcome) ok() outcome {
	o.t.Helper()
	if o.ExitCode != report.ExitOK {
		o.t.Fatalf("exit %d: %v\n%+v\n%s", o.ExitCode, o.Error, o.DirtyLines, o.Log)
	}
	return o
}

func (o outcome) fails(code int, parts ...string) {
	o.t.Helper()
	for _, part := range parts {
		if o.ExitCode != code || !strings.Contains(o.Error, part) {
			o.t.Errorf("got exit %d with %q, want exit %d with %q", o.ExitCode, o.Error, code, part)
		}
	}
}

// has checks the rows, in order. A row's values are joined by |, and a null is ∅.
func (o outcome) has(want ...string) outcome {
	o.t.Helper()
	if got := o.ok().lines(); !slices.Equal(got, want) {
		o.t.Errorf("rows:\n got %q\nwant %q", got, want)
	}
	return o
}

func (o outcome) lines() (lines []string) {
	for _, row := range o.Rows {
		var values []string
		for _, value := range row {
			if value == nil {
				value = "∅"
			}
			values = append(values, value.(string))
		}
		lines = append(lines, strings.Join(values, "|"))
	}
	return lines
}

func (o outcome) typed(want string) outcome {
	o.t.Helper()
	var columns []string
	for _, f := range o.ok().Schema {
		columns = append(columns, f.Name+" "+f.Type.String())
	}
	if got := strings.Join(columns, ", "); got != want {
		o.t.Errorf("columns:\n got %s\nwant %s", got, want)
	}
	return o
}

// hasNumbers checks that the first column holds each number below count once.
func (o outcome) hasNumbers(count int) outcome {
	o.t.Helper()
	got, want := map[any]int{}, map[any]int{}
	for _, row := range o.ok().Rows {
		got[row[0]]++
	}
	for n := range count {
		want[fmt.Sprint(n)] = 1
	}
	if !reflect.DeepEqual(got, want) {
		o.t.Errorf("got %d rows with %d different numbers, want each of %d once", len(o.Rows), len(got), count)
	}
	return o
}

func (o outcome) logged(part string) outcome {
	o.t.Helper()
	if !strings.Contains(o.Log, part) {
		o.t.Errorf("the log lacks %q:\n%s", part, o.Log)
	}
	return o
}
