package bulk_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/engine/retry"
	"github.com/sluice/sluice/plugins/internal/search/bulk"
	"github.com/sluice/sluice/plugins/internal/search/searchtest"
	"github.com/sluice/sluice/test/testenv"
)

// rig is a new index on the real server, behind a proxy.
type rig struct {
	t             *testing.T
	server, index string
	options       bulk.Options
	budget        time.Duration
	hook          func(*testenv.Exchange)

	mu    sync.Mutex
	dirty []string // "record:cause"
}

func newRig(t *testing.T, definition string) *rig {
	r := &rig{t: t, server: testenv.Search(t), hook: func(*testenv.Exchange) {}}
	r.index = testenv.Index(t, r.server)
	r.call(http.MethodPut, "", definition)
	r.options = bulk.Options{Index: r.index, Dirty: func(held engine.Held, reject record.Reject) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.dirty = append(r.dirty, fmt.Sprintf("%s:%s", held.Record, reject.Cause))
	}}
	return r
}

func (r *rig) call(method, path, body string) {
	r.t.Helper()
	testenv.JSON(r.t, method, r.server+"/"+r.index+path, body, nil)
}

func (r *rig) start() *bulk.Loader {
	client := searchtest.Client(r.t, fmt.Sprintf(`"endpoint": %q`, testenv.HTTPProxy(r.t, r.server, r.hook)))
	client.Retry.Budget, r.dirty = r.budget, nil
	return bulk.New(r.t.Context(), client, r.options)
}

// load names each item's record by its position, from 1.
func (r *rig) load(items ...bulk.Item) (bulk.Totals, error) {
	var lines bulk.Buffer
	for i, item := range items {
		item.Held.Record = fmt.Append(nil, i+1)
		lines.Add(&item)
	}
	loader := r.start()
	if err := loader.Add(&lines); err != nil {
		loader.Abort()
		return bulk.Totals{}, err
	}
	return loader.Finish()
}

// settles loads items, of which exactly these must be dirty and the rest written.
func (r *rig) settles(dirty string, items ...bulk.Item) bulk.Totals {
	r.t.Helper()
	totals, err := r.load(items...)
	slices.Sort(r.dirty)
	if err != nil || strings.Join(r.dirty, " ") != dirty || int(totals.Written)+len(r.dirty) != len(items) {
		r.t.Fatalf("%+v, dirty %v, error %v; want dirty %s", totals, r.dirty, err, dirty)
	}
	return totals
}

// fails loads items that must fail the load, and reports whether as a passing fault.
func (r *rig) fails(words string, items ...bulk.Item) bool {
	r.t.Helper()
	_, err := r.load(items...)
	if err == nil || !strings.Contains(err.Error(), words) || len(r.dirty) > 0 {
		r.t.Fatalf("dirty %v, error %v; want only an error with %q", r.dirty, err, words)
	}
	return retry.IsTransient(err)
}

func (r *rig) documents() map[string]string {
	r.t.Helper()
	r.call(http.MethodPost, "/_refresh", "")
	var reply struct {
		Hits struct {
			Hits []struct {
				ID     string          `json:"_id"`
				Source json.RawMessage `json:"_source"`
			}
		}
	}
	testenv.JSON(r.t, http.MethodGet, r.server+"/"+r.index+"/_search?size=1000", nil, &reply)
	all := map[string]string{}
	for _, hit := range reply.Hits.Hits {
		all[hit.ID] = string(hit.Source)
	}
	return all
}

func (r *rig) holdsIDs(want string) {
	r.t.Helper()
	if got := strings.Join(slices.Sorted(maps.Keys(r.documents())), " "); got != want {
		r.t.Fatalf("the index holds %q, want %q", got, want)
	}
}

func item(action bulk.Action, id, document string) bulk.Item {
	return bulk.Item{Action: action, ID: []byte(id), Document: []byte(document)}
}

func index(id, document string) bulk.Item { return item(bulk.Index, id, document) }

// answerFor answers in the server's place for the items that it gives an answer, and forwards the
// rest. Every item must have two lines.
func answerFor(x *testenv.Exchange, answer func(lines string) string) {
	var answers []json.RawMessage
	var passed []byte
	for pair := range slices.Chunk(slices.Collect(bytes.Lines(x.Body)), 2) {
		if text := answer(string(slices.Concat(pair...))); text != "" {
			answers = append(answers, []byte(`{"index":`+text+`}`))
		} else {
			answers, passed = append(answers, nil), append(passed, slices.Concat(pair...)...)
		}
	}
	var reply struct {
		Items []json.RawMessage `json:"items"`
	}
	if x.Body = passed; len(passed) > 0 && json.Unmarshal(x.Forward().Body, &reply) != nil {
		x.Drop()
	}
	for i := range answers {
		if answers[i] == nil {
			answers[i], reply.Items = reply.Items[0], reply.Items[1:]
		}
	}
	reply.Items = answers
	body, _ := json.Marshal(reply)
	x.Respond(http.StatusOK, string(body))
}

func refusal(status int, errorType string) string {
	return fmt.Sprintf(`{"status":%d,"error":{"type":%q,"reason":"no"}}`, status, errorType)
}

func always(answer string) func(*testenv.Exchange) {
	return func(x *testenv.Exchange) { answerFor(x, func(string) string { return answer }) }
}

const typed = `{"mappings": {"properties": {"n": {"type": "long"}, "d": {"type": "double"}, "k": {"type": "keyword"}}}}`

func TestItemsThatAreWritten(t *testing.T) {
	r := newRig(t, typed)
	outdated, own := index("v", `{"n":1}`), item(bulk.Create, "a", `{"n":2}`)
	outdated.VersionType, own.OwnID = "external", true
	got := r.settles("", index("a", `{"n":1}`), index("a", `{"n":1}`), item(bulk.Upsert, "a", `{"n":1}`), item(bulk.Delete, "absent", ""),
		outdated, outdated, own, item(bulk.Create, "a", `{"n":1}`))
	if got.Bytes = 0; got != (bulk.Totals{Written: 8, Created: 2, Deletes: 1, Unchanged: 1, Outdated: 1}) {
		t.Errorf("totals are %+v", got)
	}
}

func TestItemsThatAreDirty(t *testing.T) {
	r := newRig(t, typed)
	misnamed := index("8", "{}")
	misnamed.Index = []byte("Upper")
	r.settles("2:id-exists 3:no-such-document 4:refused-by-server 5:refused-by-server 6:refused-by-server 7:refused-by-server 8:bad-index-name 9:refused-by-server",
		index("1", `{"n":1}`), item(bulk.Create, "1", `{"n":2}`), item(bulk.Update, "3", "{}"), index("4", `{"n":"Limit of total fields"}`),
		index("5", `{"d":"NaN"}`), index("6", `{"_id":"x"}`), index("7", `{"k":"`+strings.Repeat("x", 32767)+`"}`), misnamed, index("9", `{"n":1,"n":2}`))
	r.holdsIDs("1")

	r.hook = always(`{"status":201,"failure_store":"used"}`)
	r.settles("1:refused-by-server", index("diverted", "{}"))
}

func TestFaultsOfTheJobAreNeverDirty(t *testing.T) {
	r := newRig(t, `{"settings": {"mapping.total_fields.limit": 1}}`)
	r.fails("Limit of total fields", index("1", `{"a":1,"b":2}`))
	for words, query := range map[string]url.Values{
		"pipeline with id [none] does not exist": {"pipeline": {"none"}}, "unrecognized parameter": {"nonsense": {"1"}},
		"index_not_found_exception": {"require_alias": {"true"}},
	} {
		r.options.Query = query
		r.fails(words, index("1", "{}"), index("2", "{}"))
	}
	r.options.Query = nil
	r.call(http.MethodPut, "/_settings", `{"blocks.write": true}`)
	r.fails("403 cluster_block_exception", index("1", "{}"))
	r.call(http.MethodPut, "/_settings", `{"blocks.write": false}`)
	r.call(http.MethodPut, "/_alias/"+r.index+"-alias", `{"is_write_index": false}`)
	r.call(http.MethodPost, "/_close", "")
	r.fails("index_closed_exception", index("1", "{}"))
	for name, words := range map[string]string{r.index + "-alias": "no write index", "Upper": "invalid_index_name_exception"} {
		r.options.Index = name
		r.fails(words, index("1", "{}"))
	}
	r.hook = always(refusal(400, "validation_exception"))
	r.fails("validation_exception", index("1", "{}"))
}

func TestOnlyRefusedItemsAreResent(t *testing.T) {
	r := newRig(t, typed)
	var sent []string
	refusals := []string{refusal(429, "es_rejected_execution_exception"), refusal(503, "unavailable_shards_exception"), ""}
	r.hook = func(x *testenv.Exchange) {
		answerFor(x, func(lines string) (answer string) {
			if sent = append(sent, strings.Split(lines, `"`)[5]); strings.Contains(lines, "busy") {
				answer, refusals = refusals[0], refusals[1:]
			}
			return answer
		})
	}
	r.settles("3:refused-by-server", index("good", "{}"), index("busy", "{}"), index("bad", `{"n":"x"}`))
	r.holdsIDs("busy good")
	if got := strings.Join(sent, " "); got != "good busy bad busy busy" {
		t.Errorf("sent %s", got)
	}
}

func TestAFullDiskIsRetriedForABoundedTime(t *testing.T) {
	r := newRig(t, "")
	r.budget, r.hook = 100*time.Millisecond, always(refusal(429, "cluster_block_exception"))
	if !r.fails("disk is too full", index("1", "{}")) {
		t.Error("a full disk is not marked as passing")
	}
	r.options.DirtyWhenSpent = true
	r.settles("1:not-delivered 2:not-delivered", index("1", "{}"), index("2", "{}"))
}

func TestARefusedRequestIsHalved(t *testing.T) {
	r := newRig(t, "")
	r.hook = func(x *testenv.Exchange) {
		if len(x.Body) > 1024 {
			x.Respond(http.StatusRequestEntityTooLarge, "")
		}
	}
	r.settles("2:too-large 4:refused-by-server", index("a", "{}"), index("large", `{"k":"`+strings.Repeat("x", 2048)+`"}`),
		index("b", "{}"), index(strings.Repeat("x", 513), "{}"), index("c", "{}"))
	r.holdsIDs("a b c")
}

func TestRequestsThatFailTheLoad(t *testing.T) {
	r := newRig(t, "")
	for _, c := range []struct {
		status      int
		body, words string
	}{
		{401, "", "check username"}, {403, `{"error":{"type":"cluster_block_exception"}}`, "cluster_block_exception"}, {500, "", "500"},
		{400, "<html>bad gateway rule</html>", "bad gateway rule"}, {200, `{"items":[{"index":{"status":201}}]}`, "1 of the 2 items"},
		{200, "<html>please log in</html>", "cannot read the reply"},
	} {
		r.hook = func(x *testenv.Exchange) { x.Respond(c.status, c.body) }
		if r.fails(c.words, index("1", "{}"), index("2", "{}")) {
			t.Errorf("%s is marked as passing", c.words)
		}
	}
}

func TestAnUnknownOutcomeIsResentWithoutDoubling(t *testing.T) {
	r := newRig(t, "")
	statuses := []int{0, 429, 502, 503, 504}
	r.hook = func(x *testenv.Exchange) {
		if len(statuses) == 0 {
			return
		}
		status := statuses[0]
		statuses = statuses[1:]
		if x.Forward(); status == 0 {
			x.Drop()
		}
		x.Respond(status, "")
	}
	r.settles("", item(bulk.Create, "1", `{"a": "<é>"}`), item(bulk.Create, "2", "{\n}"))
	r.holdsIDs("1 2")
}

func TestValuesStayValues(t *testing.T) {
	r := newRig(t, "")
	const id = "x\"}}\n{\"delete\":{\"_id\":\"a\"}}\x01"
	r.settles("", index("a", "{}"), index(id, "{\"o\":\n{\"delete\":{\"_id\":\"a\"}}\n}"))
	if got, want := r.documents(), map[string]string{"a": "{}", id: `{"o":{"delete":{"_id":"a"}}}`}; !maps.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestOrderHoldsAcrossRetries(t *testing.T) {
	r := newRig(t, "")
	r.options.Lanes, r.options.Ordered, r.options.MaxItems = 4, true, 25
	var applied atomic.Int64
	r.options.Applied = func(n int64) { applied.Add(n) }
	random := rand.New(rand.NewPCG(1, 2))
	var items []bulk.Item
	var refuse sync.Map
	want := map[string]string{}
	for n := range 600 {
		id, document := fmt.Sprint(random.IntN(60)), fmt.Sprintf(`{"n":%d}`, n)
		if items, want[id] = append(items, index(id, document)), document; random.IntN(3) == 0 {
			refuse.Store(document, true)
		}
	}
	r.hook = func(x *testenv.Exchange) {
		answerFor(x, func(lines string) string {
			if _, refused := refuse.LoadAndDelete(strings.Split(lines, "\n")[1]); refused {
				return refusal(429, "es_rejected_execution_exception")
			}
			return ""
		})
	}
	r.settles("", items...)
	if got := r.documents(); !maps.Equal(got, want) || applied.Load() != 600 {
		t.Errorf("%d applied, leaving\n%v, want\n%v", applied.Load(), got, want)
	}
}

func TestASlowJobsItemsDoNotWaitForAFullRequest(t *testing.T) {
	r := newRig(t, "")
	applied := make(chan int64, 1)
	r.options.Applied = func(n int64) { applied <- n }
	loader, only := r.start(), index("1", "{}")
	defer loader.Abort()
	var lines bulk.Buffer
	lines.Add(&only)
	if err := loader.Add(&lines); err != nil {
		t.Fatal(err)
	}
	select {
	case <-applied:
	case <-time.After(time.Minute):
		t.Fatal("nothing was sent")
	}
}

func TestEveryLaneIsInFlightAtOnce(t *testing.T) {
	r := newRig(t, "")
	r.options.Lanes, r.options.MaxItems = 3, 1
	var arrived sync.WaitGroup
	arrived.Add(3)
	r.hook = func(*testenv.Exchange) {
		arrived.Done()
		arrived.Wait()
	}
	r.settles("", index("1", "{}"), index("2", "{}"), index("3", "{}"))
}
