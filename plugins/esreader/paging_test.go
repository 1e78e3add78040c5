package esreader_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/enginetest"
	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/engine/report"
	"github.com/sluice/sluice/plugins/esreader"
	"github.com/sluice/sluice/test/testenv"
)

var pagings = []string{`"paging":"pit",`, `"paging":"scroll",`}

func TestServers(t *testing.T) {
	servers := map[string]func(testing.TB) string{"8": testenv.Search, "7": testenv.Search7, "opensearch": testenv.OpenSearch}
	for name, server := range servers {
		t.Run(name, func(t *testing.T) {
			x := newIndex(t, server(t), 3, "").add(0, numbered(5000)...)
			x.sibling("-b", "").add(0, numbered(6000)[5000:]...)
			odd := newIndex(t, x.server, 2, "").add(0, numbered(3000)...).add(3000, `{"n":[1,2],"d":1234567890.12345678901234567890}`)
			for _, paging := range pagings {
				x.read(paging).hasNumbers(5000)
				for _, slicing := range []string{"", `"sliceSize":3000`, `"sliceSize":550`, `"sort":[{"_index":"asc"}]`} {
					x.read(paging + `"index":"NAME*","pageSize":97,` + slicing).hasNumbers(6000)
				}
				x.read(paging + `"es.query":"?q=n:<70","pageSize":7`).hasNumbers(70)
				if o := odd.read(paging + `"column":["n","d"]`).typed("n array<bigint>, d number"); !slices.Contains(o.lines(), "[1,2]|1234567890.12345678901234567890") {
					t.Error("the array or the long number is lost")
				}
				x.wantNoContexts()

				first, second := x.plan(paging), x.plan(paging)
				x.add(7, `{"n":7}`)
				if third := x.plan(paging); first.Version != second.Version || first.Version == third.Version {
					t.Errorf("versions %s and %s, and after an update %s", first.Version, second.Version, third.Version)
				}
			}
		})
	}
}

// reader makes the plugin as another process would.
func (x index) reader(parameters string) engine.Reader {
	params := job.Parse("job.json", []byte(x.job(parameters, memory, "")), job.Options{}).Entries[0].Reader.Params
	settings := esreader.Plugin().Settings()
	params.Decode(settings)
	r := settings.New(params, &engine.Env{})
	x.t.Cleanup(func() { _ = r.Close() })
	return r
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (x index) plan(parameters string) *engine.Plan {
	r := x.reader(parameters)
	plan := must(r.Plan(x.t.Context(), engine.Wants{Documents: true}))
	if err := r.(engine.Snapshotter).Release(x.t.Context(), plan); err != nil {
		x.t.Fatal(err)
	}
	return plan
}

// drain reads a task to its end, calling see with each chunk.
func drain(ctx context.Context, r engine.Reader, plan *engine.Plan, task engine.Task, maxBytes int, see func(*engine.Chunk)) error {
	source := must(r.Open(ctx, plan, task))
	for c := (&engine.Chunk{MaxBytes: maxBytes}); ; c.Reset() {
		err := source.Next(ctx, c)
		if err == nil {
			err = source.Decode(c)
		}
		if err == io.EOF { //nolint:errorlint // only the bare EOF is the end
			return source.Close()
		} else if err != nil {
			_ = source.Close()
			return err
		}
		see(c)
	}
}

func TestAnotherProcessReadsThePlansSnapshot(t *testing.T) {
	x := with(t, "", numbered(100)...)
	planner, worker := x.reader(`"sliceSize":30`), x.reader("")
	plan := must(planner.Plan(t.Context(), engine.Wants{Documents: true}))
	x.add(100, numbered(50)...)
	read := 0
	for _, task := range plan.Tasks {
		err := drain(t.Context(), worker, plan, task, 500, func(c *engine.Chunk) {
			if read += c.Len(); c.Bytes > 502 {
				t.Errorf("a chunk has %d bytes", c.Bytes)
			}
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	snapshots := x.reader("").(engine.Snapshotter)
	if len(plan.Tasks) != 4 || read != 100 || *plan.Records != 100 || !snapshots.Alive(t.Context(), plan) {
		t.Errorf("%d tasks gave %d records of %d", len(plan.Tasks), read, *plan.Records)
	}
	if err := snapshots.Release(t.Context(), plan); err != nil || snapshots.Alive(t.Context(), plan) {
		t.Errorf("the snapshot is not released: %v", err)
	}
}

func isPage(x *testenv.Exchange) bool {
	return bytes.Contains(x.Body, []byte(`"search_after"`)) || x.Request.Method == http.MethodPost && x.Request.URL.Path == "/_search/scroll"
}

// onSecondPage makes a hook that acts on the first request for a page after the first.
func onSecondPage(t *testing.T, act func(*testenv.Exchange)) func(*testenv.Exchange) {
	var done atomic.Bool
	t.Cleanup(func() {
		if !done.Load() {
			t.Error("no second page was asked for")
		}
	})
	return func(x *testenv.Exchange) {
		if isPage(x) && !done.Swap(true) {
			act(x)
		}
	}
}

var hitsOfPage = regexp.MustCompile(`"hits":\[.*\]`)

// emptied takes the hits out of the real reply, and makes one more change.
func emptied(from, to string) func(*testenv.Exchange) {
	return func(x *testenv.Exchange) {
		reply := x.Forward()
		reply.Body = bytes.Replace(hitsOfPage.ReplaceAll(reply.Body, []byte(`"hits":[]`)), []byte(from), []byte(to), 1)
	}
}

func TestFaultsOnAPageLoseAndDoubleNothing(t *testing.T) {
	x := with(t, "", numbered(6)...)
	for name, fault := range map[string]func(*testenv.Exchange){
		"lost reply":    func(x *testenv.Exchange) { x.Forward(); x.Drop() },
		"late 504":      func(x *testenv.Exchange) { x.Forward(); x.Respond(http.StatusGatewayTimeout, "") },
		"overload":      func(x *testenv.Exchange) { x.Respond(http.StatusTooManyRequests, "{}") },
		"cut off":       func(x *testenv.Exchange) { reply := x.Forward(); reply.Body = reply.Body[:len(reply.Body)-30] },
		"failed shard":  emptied(`"failed":0`, `"failed":1`),
		"missing shard": emptied(`"successful":1`, `"successful":0`),
		"timed out":     emptied(`"timed_out":false`, `"timed_out":true`),
		"laid out": func(x *testenv.Exchange) {
			x.Request.URL.RawQuery += "&pretty"
			x.Request.URL.RawQuery = strings.TrimPrefix(x.Request.URL.RawQuery, "&")
		},
	} {
		for _, paging := range pagings {
			t.Run(name+paging, func(t *testing.T) {
				x := index{t, x.server, x.name}
				x.via(onSecondPage(t, fault)).read(paging+`"pageSize":2`).has("0", "1", "2", "3", "4", "5")
				x.wantNoContexts()
			})
		}
	}
}

func TestAnEarlyEndIsNotTheEnd(t *testing.T) {
	x := with(t, "", numbered(6)...)
	x.via(onSecondPage(t, emptied("", ""))).read(`"pageSize":2`).fails(report.ExitFailed, "read 2 records where the source has 6")
	x.via(onSecondPage(t, emptied("", ""))).read(`"pageSize":2,"paging":"scroll"`).hasNumbers(6).logged("gave 2 documents where the server counted 6")
	x.wantNoContexts()
}

func TestLostContext(t *testing.T) {
	x := with(t, "", numbered(6)...)
	id := regexp.MustCompile(`"(scroll_)?id":"[^"]+"`)
	expire := func(path string) func(*testenv.Exchange) {
		return onSecondPage(t, func(e *testenv.Exchange) {
			testenv.Request(t, http.MethodDelete, x.server+path, "{"+string(id.Find(e.Body))+"}")
		})
	}
	x.via(expire("/_pit")).read(`"pageSize":2`).hasNumbers(6).logged("lost the snapshot")
	x.via(expire("/_search/scroll")).read(`"pageSize":2,"paging":"scroll"`).hasNumbers(6).logged("lost a scroll")
	x.wantNoContexts()
}

func TestAnUnassignedShardStopsTheExport(t *testing.T) {
	x := with(t, "", numbered(6)...)
	testenv.JSON(t, http.MethodPut, x.server+"/"+x.name+"-red?wait_for_active_shards=0", `{"settings":{"routing.allocation.require._name":"nobody"}}`, nil)
	for _, paging := range pagings {
		x.readWith(paging+`"index":"NAME*"`, `"retryBudget":"300ms"`).fails(report.ExitOutage, "shard")
	}
	x.wantNoContexts()
}

func TestContextsAreReleasedAfterAFailure(t *testing.T) {
	x := with(t, "", append([]string{`{"n":1.5}`}, numbered(200)...)...)
	for _, paging := range pagings {
		x.read(paging+`"pageSize":2,"sliceSize":50,"column":[{"name":"n","type":"int"}]`).fails(report.ExitErrorLimit, "limit")
		x.wantNoContexts()
	}
}

// A server reaps contexts only once a minute, so this looks at the requests that renew them.
func TestContextsAreRenewedWhileTheWriterStalls(t *testing.T) {
	x := with(t, "", numbered(40)...)
	for _, paging := range pagings {
		renewed := make(chan struct{}, 1000)
		r := x.via(func(e *testenv.Exchange) {
			if bytes.Contains(e.Body, []byte(`"1000ms"`)) && e.Forward().Status == http.StatusOK {
				renewed <- struct{}{}
			}
		}).reader(paging + `"pageSize":2,"keepAlive":"1s"`)
		plan, read := must(r.Plan(t.Context(), engine.Wants{Documents: true})), 0
		err := drain(t.Context(), r, plan, plan.Tasks[0], 0, func(c *engine.Chunk) {
			if read += c.Len(); read > 2 {
				return
			}
			for len(renewed) > 0 {
				<-renewed
			}
			for range 4 {
				select {
				case <-renewed:
				case <-time.After(20 * time.Second):
					t.Fatal("the context is not renewed")
				}
			}
		})
		if err != nil || read != 40 || r.(engine.Snapshotter).Release(t.Context(), plan) != nil {
			t.Errorf("read %d: %v", read, err)
		}
	}
	x.wantNoContexts()
}

func TestPagesShrinkForLargeDocuments(t *testing.T) {
	documents := numbered(1240)
	for n := 1200; n < len(documents); n++ {
		documents[n] = fmt.Sprintf(`{"n":%d,"pad":"%s"}`, n, strings.Repeat("x", 700_000))
	}
	x := with(t, `"pad":{"type":"keyword","index":false,"doc_values":false}`)
	for first := 0; first < len(documents); first += 1220 {
		x.add(first, documents[first:min(first+1220, len(documents))]...)
	}
	for _, paging := range pagings {
		x.read(paging + `"column":["n"]`).hasNumbers(len(documents))
	}
	r := x.reader("")
	plan := must(r.Plan(t.Context(), engine.Wants{Documents: true}))
	err := drain(t.Context(), r, plan, plan.Tasks[0], 0, func(c *engine.Chunk) {
		if c.Bytes > 24<<20 {
			t.Errorf("a page has %d bytes", c.Bytes)
		}
	})
	if err != nil || r.(engine.Snapshotter).Release(t.Context(), plan) != nil {
		t.Error(err)
	}
}

func TestThrottledExport(t *testing.T) {
	x := with(t, "", numbered(300)...)
	for _, paging := range pagings {
		x.readWith(paging, `"speed":{"record":2000}`).hasNumbers(300)
	}
}

func TestReplayKeepsIdAndRouting(t *testing.T) {
	x := with(t, "", `{"n":1.5}`, `{"n":2}`)
	x.call(http.MethodPut, "/_doc/r?routing=r7&refresh=true", `{"n":2.5}`, nil)
	const columns = `"column":["_id","_routing","_index",{"name":"n","type":"%s"}]`
	first := x.readWith(fmt.Sprintf(columns, "int"), tolerant).has("1|∅|" + x.name + "|2")
	writer, collected := enginetest.Collect()
	again := enginetest.RunWith(t, registry(writer), x.job(fmt.Sprintf(columns, "double"), memory, ""), engine.Options{Replay: first.Dirty.File})
	outcome{again, collected, t}.has("0|∅|"+x.name+"|1.5", "r|r7|"+x.name+"|2.5")
	x.wantNoContexts()
}
