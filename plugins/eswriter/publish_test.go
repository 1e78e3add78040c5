package eswriter_test

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/test/testenv"
)

const handMade = `{"settings": {"number_of_shards": 2, "number_of_replicas": 2, "refresh_interval": "7s", "analysis": {"analyzer": {"mine": {"tokenizer": "standard"}}}},
	"mappings": {"_meta": {"owner": "search team"}, "properties": {"a": {"type": "text", "analyzer": "mine"}}},
	"aliases": {"INDEX-some": {"filter": {"exists": {"field": "a"}}}}}`

func one(id, value string) *input { return rows("_id string; a string", row{id, value}) }

func TestANewIndexShowsOnlyWhenComplete(t *testing.T) { newIndexShowsWhenComplete(newSite(t)) }

func newIndexShowsWhenComplete(s *site) {
	s.through(func(x *testenv.Exchange) {
		if isBulk(x) {
			x.Forward()
			s.shows("INDEX", "index_not_found_exception")
			s.shows("INDEX*/_settings?expand_wildcards=all", `"refresh_interval":"-1"`, `"number_of_replicas":"0"`, `"hidden":"true"`)
		}
	}).load(one("1", "x"), `"alias": "INDEX-alias"`)
	s.holds("INDEX*", "1", `{"a":"x"}`)
	s.holds("INDEX-alias", "1", `{"a":"x"}`)
	settings := s.text("INDEX/_settings")
	if got := s.indices(); !slices.Equal(got, []string{s.index}) || !strings.Contains(settings, `"number_of_replicas":"1"`) ||
		strings.Contains(settings, "refresh_interval") || strings.Contains(settings, `"hidden"`) || strings.Contains(settings, "blocks") {
		s.t.Errorf("indices %v, settings %s", got, settings)
	}
	s.load(one("2", "y"), "")
	s.holds("INDEX", "1", `{"a":"x"}`, "2", `{"a":"y"}`)
}

func TestCleanup(t *testing.T) { cleanupKeepsTheDefinition(newSite(t)) }

func cleanupKeepsTheDefinition(s *site) {
	s.put("INDEX", handMade)
	s.load(one("old", "x"), "")

	broken := one("new", "y").then(row{"newer", "z"})
	broken.open = func(task int) error { return []error{nil, errors.New("the reader broke")}[task] }
	s.fails(broken, `"cleanup": true`, 1, "the reader broke")
	s.fails(rows("_id string; a string"), `"cleanup": true`, 1, "allowEmpty")
	s.holds("INDEX*", "old", `{"a":"x"}`)

	for _, id := range []string{"second", "third"} {
		s.load(one(id, "y"), `"truncate": true`)
		s.holds("INDEX", id, `{"a":"y"}`)
		s.holds("INDEX-some", id, `{"a":"y"}`)
		s.shows("INDEX", `"analyzer":"mine"`, `"tokenizer":"standard"`, `"owner":"search team"`, `"number_of_shards":"2"`,
			`"number_of_replicas":"2"`, `"refresh_interval":"7s"`, `"exists":{"field":"a"`)
		if got := s.indices(); len(got) != 1 {
			s.t.Fatalf("indices: %v", got)
		}
	}
	s.load(one("more", "z"), "")
	s.holds("INDEX", "third", `{"a":"y"}`, "more", `{"a":"z"}`)
	s.setting = `"allowEmpty": true`
	s.load(rows("_id string; a string"), `"cleanup": true, "column": ["_id", {"name": "a", "type": "keyword"}]`)
	s.holds("INDEX")
	s.shows("INDEX", `"a":{"type":"keyword"}`)
}

func TestCleanupSparesAnIndexBehindAUsersAlias(t *testing.T) {
	s := newSite(t)
	s.put("INDEX-v1", `{"aliases": {"INDEX": {}}}`)
	s.put("INDEX-v2", `{"aliases": {"INDEX": {}}}`)
	s.fails(one("1", "x"), `"cleanup": true`, 2, "is an alias of")
	s.fails(one("1", "x"), "", 1, "none of them is its write index")
	s.call(http.MethodDelete, "INDEX-v2", "")
	s.load(one("1", "x"), "")
	s.load(one("2", "y"), `"cleanup": true`)
	s.holds("INDEX", "2", `{"a":"y"}`)
	s.holds("INDEX-v1", "1", `{"a":"x"}`)
}

func TestAnExclusiveAlias(t *testing.T) {
	s := newSite(t)
	const exclusive = `, "alias": "INDEX", "aliasMode": "exclusive"`
	s.load(one("1", "x"), `"index": "INDEX-1"`+exclusive)
	s.load(one("2", "y"), `"index": "INDEX-2", "cleanup": true`+exclusive)
	s.fails(rows("_id string; a string"), `"index": "INDEX-3"`+exclusive, 1, "allowEmpty")
	s.holds("INDEX", "2", `{"a":"y"}`)
	s.load(one("4", "z"), `"index": "INDEX-1", "alias": "INDEX"`)
	s.holds("INDEX", "1", `{"a":"x"}`, "2", `{"a":"y"}`, "4", `{"a":"z"}`)
}

func TestTooManyDirtyRecordsPublishNothing(t *testing.T) {
	s := newSite(t)
	s.setting = ""
	s.fails(rows("a string", row{"::1"}, row{"nowhere"}), `"column": [{"name": "a", "type": "ip"}]`, 3, "")
	if left := s.indices(); len(left) > 0 {
		t.Errorf("left %v", left)
	}
}

// Each request of a commit that changes something is in turn the last one that the server hears.
func TestACommitCutOffAtAnyStepIsFinishedByTheNextRun(t *testing.T) {
	for name, parameters := range map[string]string{"new": `"alias": "INDEX-some"`, "cleanup": `"cleanup": true`} {
		t.Run(name, func(t *testing.T) {
			for last, cut := 1, true; cut; last++ {
				var loaded, down atomic.Bool
				var steps, bulks atomic.Int32
				s := newSite(t)
				s = s.through(func(x *testenv.Exchange) {
					switch {
					case down.Load():
						x.Drop()
					case isBulk(x):
						loaded.Store(true)
						bulks.Add(1)
					case loaded.Load() && x.Request.Method != http.MethodGet && int(steps.Add(1)) == last:
						down.Store(true)
						x.Forward()
						x.Drop()
					}
				})
				if s.setting = `"retryBudget": "20ms"`; name == "cleanup" {
					s.put("INDEX", handMade)
					s.put("INDEX/_doc/old?refresh", `{"a":"x"}`)
				}
				first := s.run(one("new", "y"), parameters)
				if cut = down.Swap(false); cut {
					if first.ExitCode != 4 || name == "cleanup" && len(s.documents("INDEX")) != 1 {
						t.Fatalf("step %d: exit %d: %s", last, first.ExitCode, first.Error)
					}
					s.setting = ""
					s.load(one("new", "y"), parameters)
				} else if last < 4 {
					t.Fatalf("the commit had only %d steps: %s", last-1, first.Error)
				}
				s.holds("INDEX", "new", `{"a":"y"}`)
				s.holds("INDEX-some", "new", `{"a":"y"}`)
				if got := s.indices(); len(got) != 1 || bulks.Load() != 1 {
					t.Fatalf("step %d: %d loads left %v", last, bulks.Load(), got)
				}
			}
		})
	}
}

func TestEveryReplyLostOnce(t *testing.T) {
	s := newSite(t)
	var seen sync.Map
	lossy := s.through(func(x *testenv.Exchange) {
		if _, again := seen.LoadOrStore(x.Request.Method+x.Request.URL.Path+string(x.Body), true); !again {
			x.Forward()
			x.Drop()
		}
	})
	lossy.load(one("1", "x"), `"actionType": "create"`)
	lossy.load(one("2", "y"), `"cleanup": true`)
	s.holds("INDEX*", "2", `{"a":"y"}`)
}

func TestTwoRunsOnOneName(t *testing.T) {
	for parameters, want := range map[string][]string{
		`"routingField": "a"`: {"first@x", `{"a":"x"}`, "second@y", `{"a":"y"}`},
		`"cleanup": true`:     {"first", `{"a":"x"}`},
	} {
		s := newSite(t)
		rival, overtaken := *s, false
		rival.stateDir = t.TempDir()
		s.through(func(x *testenv.Exchange) {
			if path := x.Request.URL.Path; !overtaken && (strings.Contains(path, "/_clone/") || path == "/_aliases") {
				overtaken = true
				rival.load(one("second", "y"), parameters)
			}
		}).load(one("first", "x"), parameters)
		s.holds("INDEX", want...)
		if got := s.indices(); len(got) != 1 {
			t.Errorf("indices: %v", got)
		}
	}
}

func TestACloneThatLostItsMarkLeavesNoWorkingIndex(t *testing.T) {
	s := newSite(t)
	s.through(func(x *testenv.Exchange) {
		if strings.Contains(x.Request.URL.Path, "/_clone/") {
			x.Forward()
			s.put("INDEX/_mapping", `{"_meta": {}}`)
		}
	}).load(one("1", "x"), "")
	s.holds("INDEX", "1", `{"a":"x"}`)
	if got := s.indices(); len(got) != 1 {
		t.Errorf("indices: %v", got)
	}
}

func TestResume(t *testing.T) {
	for _, c := range []struct {
		name         string
		live, remade bool
	}{{"working", false, false}, {"working index gone", false, true}, {"live", true, false}, {"live index made anew", true, true}} {
		t.Run(c.name, func(t *testing.T) {
			s := newSite(t)
			if c.live {
				s.put("INDEX", "")
			}
			in := one("1", "x").then(row{"2", "y"})
			in.open = func(task int) error { return []error{nil, errors.New("the reader broke")}[task] }
			if first := s.fails(in, "", 1, "the reader broke"); (first.Records.Written == 1) != c.live {
				t.Errorf("the failed run says that %d records show", first.Records.Written)
			}
			if index := s.indices()[0]; c.remade {
				s.call(http.MethodDelete, index, "")
				s.put(index, "")
			}
			in.open = nil
			if second := s.load(in, ""); (second.Tasks.Resumed == 0) != c.remade {
				t.Errorf("%d tasks were resumed", second.Tasks.Resumed)
			}
			s.holds("INDEX", "1", `{"a":"x"}`, "2", `{"a":"y"}`)
		})
	}
}

func TestAnIndexThatLacksDocumentsIsNotPublished(t *testing.T) {
	s := newSite(t)
	s.through(func(x *testenv.Exchange) {
		if isBulk(x) {
			x.Respond(http.StatusOK, `{"items":[{"index":{"status":201}}]}`)
		}
	}).fails(one("1", "x"), "", 1, "holds 0 documents for 1 records")
	if left := s.indices(); len(left) > 0 {
		t.Errorf("left %v", left)
	}
}

func TestOnlyOurAbandonedIndicesAreSwept(t *testing.T) {
	s := newSite(t)
	leave := func(suffix, marked string, age time.Duration, more, aliases string) {
		s.put("INDEX-sluice-"+suffix, fmt.Sprintf(`{"aliases": {%s}, "settings": {"hidden": true}, "mappings": {"_meta": {"sluice": {"load":
			{"name": "INDEX", "index": "INDEX-sluice-%s", "started": %d %s}}}}}`, aliases, marked, time.Now().Add(-age).Unix(), more))
	}
	const old = 8 * 24 * time.Hour
	leave("abandoned", "abandoned", old, "", "")
	leave("aliased", "aliased", old, "", `"INDEX-alias": {}`)
	leave("copy", "other", old, "", "")
	leave("published", "published", old, `, "published": true`, "")
	leave("recent", "recent", time.Hour, "", "")
	s.put("INDEX-sluice-users", "")
	s.load(one("1", "x"), "")
	if got, want := strings.Join(s.indices(), " "), s.named("INDEX INDEX-sluice-aliased INDEX-sluice-copy INDEX-sluice-published INDEX-sluice-recent INDEX-sluice-users"); got != want {
		t.Errorf("left %s", got)
	}
}

func TestTemplates(t *testing.T) { templatesApply(newSite(t)) }

func templatesApply(s *site) {
	const definition = `"settings": {"refresh_interval": "9s"}, "mappings": {"properties": {"a": {"type": "keyword"}}}`
	s.temporary("_index_template/INDEX", `{"index_patterns": ["INDEX-new"], "template": {`+definition+`}}`)
	s.temporary("_template/INDEX", `{"index_patterns": ["INDEX-old*"], "aliases": {"INDEX-all": {}}, `+definition+`}`)
	for _, name := range []string{"INDEX-new", "INDEX-old"} {
		s.load(one("1", "x"), `"index": "`+name+`"`)
		s.shows(name, `"a":{"type":"keyword"}`, `"refresh_interval":"9s"`)
	}
	s.load(one("2", "y"), `"index": "INDEX-old", "cleanup": true`)
	s.holds("INDEX-all", "2", `{"a":"y"}`)
}

// dataStream needs OpenSearch: Elastic's test distribution cannot delete a data stream.
func dataStream(s *site) {
	s.temporary("_index_template/INDEX-stream", `{"index_patterns": ["INDEX"], "data_stream": {}}`)
	s.t.Cleanup(func() { s.call(http.MethodDelete, "_data_stream/INDEX*", "") })
	in := rows("@timestamp instant; a string", row{"2031-03-04T05:06:07Z", "x"}, row{nil, "y"})
	for range 2 {
		s.load(in, "", "2:refused-by-server")
		if got := s.documents("INDEX"); len(got) != 1 {
			s.t.Fatalf("the stream holds %v", got)
		}
	}
	s.fails(in, `"cleanup": true`, 2, "data stream")
	s.fails(in, `"idField": "a", "actionType": "delete"`, 2, "data stream")
}
