package archive_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/engine/enginetest"
	"github.com/sluice/sluice/plugins/archive"
	"github.com/sluice/sluice/test/testenv"
)

func TestTheLastRecordOfAnIDWinsOverManyDays(t *testing.T) {
	f, random, input := onDisk(t), rand.New(rand.NewPCG(8, 1)), t.TempDir()
	f.writer = `"idColumn": "doc_id", "timeColumn": "ts"`
	newest, padding := map[string]string{}, strings.Repeat("x", 8000) // so that the spool spills
	for file := range 3 {
		var lines []string
		for i := range 1000 {
			id := fmt.Sprint(random.IntN(500))
			newest[id] = doc(id, 1+random.IntN(60), fmt.Sprint(file, i, padding))
			lines = append(lines, newest[id])
		}
		f.check(os.Rename(f.input(lines...), fmt.Sprintf("%s/%d.json", input, file)))
	}
	f.run(f.storeJob(input))
	f.holds(3000, slices.Collect(maps.Values(newest))...)
	f.rebuild()
	f.holds(3000, slices.Collect(maps.Values(newest))...)
}

func TestConcurrentRunsAgreeWithReindex(t *testing.T) {
	f := onHDFS(t)
	f.writer += `, "layout": "files"`
	var runs sync.WaitGroup
	for run := range 3 {
		text := f.storeJob(f.input(doc("a", 1, fmt.Sprint("run", run)), doc("b", 1+run, fmt.Sprint("run", run))))
		runs.Go(func() {
			if result := enginetest.Run(t, registry, text); result.ExitCode != 0 {
				t.Error(result.Error)
			}
		})
	}
	runs.Wait()
	before, _ := f.export("", "json")
	if titles, _ := f.export(`"column": ["title"]`, "csv"); len(titles) != 2 || titles[0] != titles[1] {
		t.Errorf("no one run came last: %q", titles)
	}
	f.rebuild()
	f.holds(6, before...)
}

func TestWhatTheIndexWouldRefuseIsDirty(t *testing.T) {
	f := onDisk(t)
	f.writer = `"idColumn": "id", "timeColumn": "ts", "indexColumns": [{"name": "k", "type": "keyword"}, {"name": "o.n", "type": "integer"},
		{"name": "f", "type": "float"}, {"name": "d", "type": "date"}, {"name": "b", "type": "boolean"}]`
	with := func(members string) string { return `{"id":7,"ts":"2024-03-01 10:00:00",` + members + `}` }
	good := with(`"k":[1,null,["x"]],"o":[{"n":"5"},{"n":6.0}],"f":1.5,"d":"0001/01/02","b":"true"`)
	bad := []string{
		with(`"k":"` + strings.Repeat("é", 16384) + `"`), with(`"k":{"a":1}`), with(`"o":{"n":1.5}`), with(`"o":{"n":[1,3000000000]}`),
		with(`"f":"NaN"`), with(`"f":1e300`), with(`"d":"soon"`), with(`"b":"perhaps"`), `{"id":"x"}`, `{"ts":"2024-03-01"}`,
		`{"id":["x"],"ts":"2024-03-01"}`, `{"id":"` + strings.Repeat("x", 513) + `","ts":"2024-03-01"}`,
	}
	job := func() string { return f.storeJob(f.input(append([]string{good}, bad...)...)) }
	if result := enginetest.Run(t, registry, job()); result.ExitCode != 3 || len(glob(f.root+"/2*")) > 0 {
		t.Fatalf("exit %d: %s", result.ExitCode, result.Error)
	}
	f.limit = "-1"
	if result := f.run(job()); len(result.DirtyLines) != len(bad) || len(result.Notes) > 0 {
		t.Errorf("%d dirty; %q", len(result.DirtyLines), result.Notes)
	}
	f.holds(1, good)
	found, _ := f.export(`"query": "?q=o.n:6 AND k:x AND b:true", "column": ["_id", {"name": "f", "type": "double"}]`, "csv")
	f.same(found, []string{"7,1.5"})

	f.writer = `"timeColumn": "ts", "indexColumns": [{"name": "k", "type": "long"}]`
	if result := enginetest.Run(t, registry, job()); result.ExitCode != 2 || !strings.Contains(result.Error, "type keyword in the index") {
		t.Errorf("exit %d: %s", result.ExitCode, result.Error)
	}
}

func TestNoIDLeadsOutOfItsDay(t *testing.T) {
	f := onDisk(t)
	f.writer, f.limit = f.writer+`, "layout": "files"`, "3"
	good := doc(`domain\user..`, 1, "x")
	result := f.store(good, doc("../up", 1, "x"), doc("a/../../up", 1, "x"), doc(`a\..\..\up`, 1, "x"))
	if len(result.DirtyLines) != 3 {
		t.Errorf("%+v", result.DirtyLines)
	}
	f.holds(1, good)
}

func TestAQueryMayStartWithSpace(t *testing.T) {
	f := onDisk(t)
	f.store(doc("a", 1, "x"), doc("b", 2, "x"))
	if found, err := f.open().Search(t.Context(), archive.Query{DSL: []byte("\n\t" + `{"term": {"tags": "day2"}}`)}); err != nil || found.Total != 1 {
		t.Errorf("%+v, %v", found, err)
	}
}

func TestAnUnforeseenRefusalLeavesAPointer(t *testing.T) {
	f := onDisk(t)
	var once sync.Once
	f.endpoint = testenv.HTTPProxy(t, f.server, func(x *testenv.Exchange) {
		if strings.HasSuffix(x.Request.URL.Path, "_bulk") {
			once.Do(func() {
				testenv.Request(t, "PUT", f.indexURL()+"/_mapping", `{"properties":{"title":{"type":"text","fields":{"n":{"type":"long"}}}}}`)
			})
		}
	})
	line := doc("a", 1, "no number")
	if result := f.store(line); len(result.Notes) != 1 || !strings.Contains(result.Notes[0], "refused the fields of 1") {
		t.Errorf("%q", result.Notes)
	}
	f.holds(1, line)
}

// outage makes bulk requests fail while it is set.
type outage struct {
	atomic.Bool
	// awaited holds the refusals back until that many pointers have come. A run stops at its
	// first, and a request still on its way would get through once the outage is over.
	awaited atomic.Int64
}

func (f *fixture) failingIndex() *outage {
	failing := &outage{}
	f.endpoint = testenv.HTTPProxy(f, f.server, func(x *testenv.Exchange) {
		if failing.Load() && strings.HasSuffix(x.Request.URL.Path, "_bulk") {
			failing.awaited.Add(-int64(strings.Count(string(x.Body), `"hdfs_path"`)))
			for failing.awaited.Load() > 0 && x.Request.Context().Err() == nil {
				x.Delay(time.Millisecond)
			}
			x.Respond(403, `{"error":{"type":"cluster_block_exception","reason":"blocked"}}`)
		}
	})
	return failing
}

// storeUnindexed returns the job of a run that stored its records and could not index them.
func (f *fixture) storeUnindexed(failing *outage, lines ...string) string {
	f.Helper()
	failing.awaited.Store(int64(len(lines)))
	failing.Store(true)
	defer failing.Store(false)
	text := f.storeJob(f.input(lines...))
	if result := enginetest.Run(f, registry, text); !strings.Contains(result.Error, "not yet all indexed") {
		f.Fatalf("exit %d: %s", result.ExitCode, result.Error)
	}
	return text
}

func TestARerunFinishesTheIndexing(t *testing.T) {
	f := onDisk(t)
	only, later := doc("b", 2, "first run"), doc("a", 1, "second run")
	text := f.storeUnindexed(f.failingIndex(), doc("a", 2, "first run"), only)
	f.same(f.problems(), []string{"unindexed a", "unindexed b"})
	f.store(later)
	f.run(text)
	f.holds(3, later, only)
}

func TestExpiryBringsNoOlderVersionBack(t *testing.T) {
	f := onHDFS(t)
	failing := f.failingIndex()
	kept := doc("kept", 9, "new")
	late := f.storeUnindexed(failing, doc("late", 9, "old"))
	f.store(doc("moved", 9, "old"), doc("kept", 1, "old"), doc("behind", 9, "old"), doc("gone", 2, "only"))
	f.store(doc("moved", 1, "new"), kept, doc("late", 2, "new"))
	f.storeUnindexed(failing, doc("behind", 1, "new"))

	failing.Store(true)
	if _, err := f.open().Expire(t.Context(), date(3)); err == nil {
		t.Fatal("expired with no index to delete from")
	}
	failing.Store(false)
	f.same(f.problems(), []string{"unindexed behind"})
	expiry, err := f.open().Expire(t.Context(), date(3))
	f.check(err)
	f.same(expiry.Days, []string{"2024/03/01", "2024/03/02"})
	f.holds(1, kept)
	f.rebuild()
	f.run(late)
	f.holds(1, kept)
	f.lacks("moved")
	again := doc("moved", 9, "written anew")
	f.store(again)
	f.holds(2, kept, again)
}

func TestColumnsGetIDsAndAJSONForm(t *testing.T) {
	f := onDisk(t)
	reader := files("hdfsreader", f.input("at,n,word", "2024-03-01 23:30:00,1,lost parcel", "2024-03-02 00:30:00,2,found"), "csv",
		`"header": true, "column": [{"name": "at", "type": "timestamp"}, {"name": "n", "type": "long"}, "word"]`)
	text := strings.Replace(f.job(reader, f.plugin("archivewriter", `"timeColumn": "at", "indexColumns": ["word"]`)), "UTC", "Asia/Shanghai", 1)
	f.run(text)
	f.run(text)
	f.holds(4, `{"at":"2024-03-01T23:30:00","n":1,"word":"lost parcel"}`, `{"at":"2024-03-02T00:30:00","n":2,"word":"found"}`)
	rows, _ := f.export("", "csv")
	f.same(rows, []string{"2024-03-01T23:30:00,1,lost parcel", "2024-03-02T00:30:00,2,found"})

	result, err := f.open().Search(t.Context(), archive.Query{Text: `parcel" OR *`, Highlight: true})
	f.check(err)
	if result.Total != 1 || result.Hits[0].Highlights["word"][0] != "lost <em>parcel</em>" || !strings.Contains(result.Hits[0].Path, "/2024/03/01/") {
		t.Errorf("%+v", result)
	}
	if result := enginetest.Run(t, registry, strings.Replace(text, `["word"]`, `["wort"]`, 1)); result.ExitCode != 2 {
		t.Errorf("a misspelt column: exit %d", result.ExitCode)
	}
}

func TestReindexTakesOtherFieldsAndTheCacheFollows(t *testing.T) {
	f := onDisk(t)
	f.store(doc("a", 1, "old"))
	f.writer = `"idColumn": "doc_id", "timeColumn": "ts", "indexColumns": [{"name": "body.s", "alias": "s", "type": "keyword"}]`
	a := f.open()
	_, err := a.Reindex(t.Context(), func(p *archive.Problem) { t.Error(p) })
	f.check(err)
	found, err := a.Search(t.Context(), archive.Query{DSL: []byte(`{"term":{"s":"é<é>"}}`)})
	f.check(err)
	clear(found.Hits[0].JSON) // the caller's own
	for _, title := range []string{"old", "new"} {
		if document, err := a.Get(t.Context(), "a"); err != nil || string(document.JSON) != doc("a", 1, title) {
			t.Errorf("%s, %v", document.JSON, err)
		}
		f.store(doc("a", 1, "new"))
	}
}
