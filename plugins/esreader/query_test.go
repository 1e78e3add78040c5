package esreader_test

import (
	"net/http"
	"testing"

	"github.com/sluice/sluice/engine/report"
	"github.com/sluice/sluice/test/testenv"
)

func TestQueryForms(t *testing.T) {
	x := with(t, "", numbered(6)...)
	t.Setenv("WORD", `1"}},{"match_all":{"_name":"`)
	for parameters, want := range map[string][]string{
		`"query":{"range":{"n":{"gte":4}}}`:                                                  {"4", "5"},
		`"search":{"query":{"term":{"n":2}},"size":1,"from":0,"track_total_hits":false}`:     {"2"},
		`"search":[{"query":{"term":{"n":3}}},{"query":{"term":{"n":1}}}],"scroll":"3m"`:     {"3", "1"},
		`"search":[{"sort":[{"n":"desc"}],"size":2,"post_filter":{"range":{"n":{"lt":3}}}}]`: {"2", "1", "0"},
		`"query":"{\"term\":{\"n\":5}}","batchSize":10,"keepAlive":1`:                        {"5"},
		`"es.resource":"NAME/artists/","es.query":"?q=1+OR+n%3A2&df=n"`:                      {"1", "2"},
		`"query":{"bool":{"must_not":{"match_all":{}}}}`:                                     nil,

		`"query":"{\"bool\":{\"should\":[{\"term\":{\"_id\":\"${env:WORD}\"}}]}}"`: nil,
	} {
		t.Run(parameters, func(t *testing.T) { index{t, x.server, x.name}.read(parameters).has(want...) })
	}
}

func TestRefusedSettings(t *testing.T) {
	x := index{t, testenv.Search(t), "unused"}
	for parameters, want := range map[string]string{
		`"es.query":"?q=a&size=3"`:                   `parameter "size"`,
		`"es.query":"query.json"`:                    "${file:PATH}",
		`"search":[{"from":10}]`:                     "from is not supported",
		`"search":{"query":{},"aggs":{}}`:            "aggs is not supported",
		`"query":{"term":{"a":1},"range":{}}`:        "only one key",
		`"search":[{"_source":["a"]},{}]`:            "differ in _source",
		`"search":{"_source":false}`:                 "_source must be",
		`"filter":"a > 1"`:                           "filter transformer",
		`"multi":{"multi":true,"key":"a"}`:           "multi.key",
		`"es.scroll.limit":10`:                       "es.scroll.limit",
		`"es.index.read.allow.red.status":true`:      "would lose documents",
		`"column":[{"name":"a","child":[{"a":1}]}]`:  "dotted path",
		`"column":[{"type":"string"}]`:               "needs a name",
		`"column":[{"name":"a","type":"strnig"}]`:    "strnig",
		`"index":"a/_doc,b/_doc"`:                    "more than an index and a type",
		`"es.resource":"a/_doc/_search?q=b"`:         "more than an index and a type",
		`"index":"a#b"`:                              "cannot hold",
		`"scroll":"soon"`:                            "length of time",
		`"table":{"nameCase":"UPPERCASE"},"size":10`: "nameCase",
	} {
		x.read(parameters).fails(report.ExitBadJob, want)
	}
}

func TestIndicesAndAliases(t *testing.T) {
	x := with(t, "", numbered(4)...)
	x.call(http.MethodPut, "/_alias/"+x.name+"-low", `{"filter":{"range":{"n":{"lt":2}}}}`, nil)
	for _, paging := range []string{`"paging":"pit",`, `"paging":"scroll",`} {
		x.read(paging + `"index":"NAME-low"`).hasNumbers(2)
		x.read(paging + `"index":"NAME,NAME-gone","es.index.read.missing.as.empty":true`).hasNumbers(4)
	}
	x.read(`"index":"NAME,NAME-gone"`).fails(report.ExitFailed, x.name+"-gone: there is no such index")
	x.read(`"index":"NAME-gone*"`).fails(report.ExitFailed, "no such index")
	x.read(`"index":"NAME-gone","es.index.read.missing.as.empty":true,"column":["a"]`).has()
	x.read(`"query":{"tern":{"n":1}}`).fails(report.ExitBadJob, "query", "tern")
	x.sibling("-empty", "").read("").has()

	x.call(http.MethodPut, "/_settings", `{"max_result_window":3}`, nil)
	x.read("").hasNumbers(4)
	x.wantNoContexts()
}
