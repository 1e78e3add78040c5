package esreader_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/sluice/sluice/engine/report"
	"github.com/sluice/sluice/test/testenv"
)

const tolerant = `"errorLimit":{"record":-1}`

func TestSchemaFollowsMappingAndDocuments(t *testing.T) {
	with(t, `"big":{"type":"long"},"price":{"type":"double"},"city":{"type":"text"},"ok":{"type":"boolean"},
		"at":{"type":"date"},"day":{"type":"date","format":"yyyy-MM-dd"},"o":{"properties":{"a":{"type":"short"}}},
		"spot":{"type":"geo_point"},"never":{"type":"byte"},"town":{"type":"alias","path":"city"}`,
		`{"price":1234567890.12345678901234567890,"big":9007199254740993,"city":"春城\n","at":"2024-03-01T00:00:00.5Z","o":{"a":1},"spot":[1.5,2]}`,
		`{"price":1e3,"ok":true,"big":-9223372036854775808,"city":"","at":1700000000,"day":"2024-02-29","o.a":2,"unmapped":null,"none":[]}`,
		`{}`,
	).read("").typed("price number, ok boolean, big bigint, city string, at instant, day date, o json, spot json, never tinyint").has(
		"1234567890.12345678901234567890|∅|9007199254740993|春城\n|2024-03-01 08:00:00.5|∅|{\"a\":1}|[1.5,2]|∅",
		`1e3|true|-9223372036854775808||1970-01-21 00:13:20|2024-02-29|{"a":2}|∅|∅`,
		"∅|∅|∅|∅|∅|∅|∅|∅|∅",
	)
}

func TestNotedTypesComeBack(t *testing.T) {
	with(t, `"d":{"type":"keyword","meta":{"sluice_type":"decimal(30,4)"}},"day":{"type":"date","meta":{"sluice_type":"date"}},
		"ts":{"type":"date_nanos","meta":{"sluice_type":"timestamp"}}`,
		`{"d":"12345678901234567890.1200","day":"2024-02-29","ts":"2024-03-01T08:00:00.123456789+08:00"}`,
	).read("").typed("d decimal(30,4), day date, ts timestamp").has("12345678901234567890.1200|2024-02-29|2024-03-01 08:00:00.123456789")
}

// The odd documents come after all that the sample holds.
func TestRareArraysNeitherFailNorLoseItems(t *testing.T) {
	plain := slices.Repeat([]string{`{"many":1,"one":1,"tags":"a","same":"a","text":"a","blind":1,"lax":1}`}, 1200)
	x := with(t, `"many":{"type":"long"},"one":{"type":"long"},"tags":{"type":"keyword"},"same":{"type":"keyword"},"text":{"type":"text"},
		"blind":{"type":"long","doc_values":false},"lax":{"type":"long","ignore_malformed":true}`, append(plain,
		`{"many":[7,7],"one":[5],"tags":["b","c"],"same":["a","a"],"text":["x","y"],"blind":[1,2],"lax":"n/a"}`,
		`{"many":[1,[2,null]],"one":[],"tags":[]}`,
		`{"one":[null,[6]]}`)...)
	o := x.read("").typed("many array<bigint>, one bigint, tags array<string>, same string, text string, blind string, lax string").logged("brackets")
	want := []string{`[1]|1|["a"]|a|a|1|1`, `[7,7]|5|["b","c"]|["a","a"]|["x","y"]|[1,2]|n/a`, `[1,2,null]|∅|[]|∅|∅|∅|∅`, `∅|6|∅|∅|∅|∅|∅`}
	if got := o.lines()[1199:]; !slices.Equal(got, want) {
		t.Errorf("got %q\nwant %q", got, want)
	}
}

func TestDeclaredShapes(t *testing.T) {
	x := with(t, `"tag":{"type":"keyword"},"n":{"type":"long"}`, `{"tag":"a","n":1}`, `{"tag":["b","c"],"n":[2]}`)
	x.read(`"column":[{"name":"tag","type":"array<string>"},{"name":"tag","type":"string"},"tag[0]"]`).has(`["a"]|a|a`, `["b","c"]|["b","c"]|b`)
	x.read(`"column":[{"name":"n","type":"int"}],"es.read.field.as.array.include":"n*"`).typed("n array<int>").has("[1]", "[2]")
	o := x.readWith(`"column":[{"name":"n","type":"long"}]`, tolerant).has("1")
	if d := o.DirtyLines; len(d) != 1 || d[0].ID != "1" || d[0].Column != "n" || d[0].Source != x.server+"/"+x.name {
		t.Errorf("dirty: %+v", d)
	}
}

func TestCoercedValues(t *testing.T) {
	const integer = `"n":{"type":"integer"}`
	with(t, integer, `{"n":"5"}`, `{"n":5.9}`).read("").typed("n number").has("5", "5.9").logged("string where the mapping has numbers")

	o := with(t, integer, append(numbered(1100), `{"n":5.9}`)...).read("")
	if o.fails(report.ExitErrorLimit, "limit"); len(o.DirtyLines) != 1 || o.DirtyLines[0].ID != "1100" {
		t.Errorf("dirty: %+v", o.DirtyLines)
	}
}

func TestDateFormats(t *testing.T) {
	x := with(t, `"a":{"type":"date"},"s":{"type":"date","format":"dd/MM/yyyy HH:mm||epoch_second"}`,
		`{"a":2024,"s":"02/03/2024 04:05"}`, `{"a":"1700000000000","s":1700000000}`)
	x.read(`"column":["a",{"name":"s","type":"date"}]`).has("2024-01-01 08:00:00|2024-03-02 12:05:00", "2023-11-15 06:13:20|2023-11-15 06:13:20")
	x.read(`"es.mapping.date.rich":false`).has("2024|02/03/2024 04:05", "1700000000000|1700000000")
}

func TestPathsAndParts(t *testing.T) {
	x := with(t, `"o":{"properties":{"a":{"type":"long"}}},"kids":{"type":"nested","properties":{"age":{"type":"byte"}}},
		"same":{"type":"alias","path":"o.a"},"bag":{"type":"object","enabled":false}`)
	const source = `{ "o" : {"a":1}, "kids":[{"age":3},{"age":4}], "bag":{"k":1.10} }`
	x.call(http.MethodPut, `/_doc/a%22b?routing=r7&refresh=true`, source, nil)
	x.read(`"column":["_id","_routing","_index","_source"]`).has(`a"b|r7|` + x.name + "|" + source)
	x.read(`"column":["o.a","same","kids.age","kids[1].age","bag.k",{"value":"7","type":"int"},{"name":"o","alias":"p"}]`).
		typed("o.a bigint, same bigint, kids.age array<tinyint>, kids[1].age tinyint, bag.k json, column5 int, p json").has(`1|1|[3,4]|4|1.10|7|{"a":1}`)
	x.read(`"full":true`).has(fmt.Sprintf(`{"_index":%q,"_id":"a\"b","_routing":"r7","_source":%s}`, x.name, source))
	x.read(`"es.output.json":"yes"`).has(source)
	x.read(`"containsId":true,"includes":["o.*","bag"],"es.read.metadata":true`).has(fmt.Sprintf(`a"b|{"a":1}|{"k":1.10}|{"_index":%q,"_id":"a\"b","_routing":"r7"}`, x.name))
	x.read(`"column":["_source"],"search":[{"_source":{"excludes":["*.age","o"]}}]`).has(`{"kids":[{},{}],"bag":{"k":1.10}}`)
	x.read(`"table":{"name":"t","column":[{"name":"oa"},"id"]},"es.mapping.names":"oa:o.a, id:_id"`).typed("oa bigint, id string").has(`1|a"b`)
}

func TestEmptyStrings(t *testing.T) {
	x := with(t, `"s":{"type":"keyword"}`, `{"s":""}`, `{"s":" "}`)
	x.read("").has("", " ")
	x.read(`"es.read.field.empty.as.null":true`).has("∅", "∅")
}

func TestColumnsThatCannotBeRead(t *testing.T) {
	x := newIndex(t, testenv.Search(t), 1, `"_source":{"excludes":["secret"]},"properties":{"secret":{"type":"keyword"},"all":{"type":"text"},
		"shelfCode":{"type":"text","copy_to":"all","fields":{"raw":{"type":"keyword"}}}}`).add(0, `{"shelfCode":"s9","secret":"x"}`)
	for column, want := range map[string]string{
		"shelfcode": `did you mean "shelfCode"`, "shelfCod": `did you mean "shelfCode"`, "shelfCode.raw": "multi-fields",
		"secret": "out of _source", "*": "out of _source", "_source": "out of _source", "all": "copy_to", "zzz": "its fields include",
	} {
		x.read(fmt.Sprintf(`"column":[%q]`, column)).fails(report.ExitBadJob, "column[0]", want)
	}
	x.read(`"excludes":"secret,all"`).has("s9")
	x.wantNoContexts()

	bare := newIndex(t, x.server, 1, `"_source":{"enabled":false}`).add(0, `{"n":1}`)
	bare.read("").fails(report.ExitBadJob, "stores no _source")
	bare.read(`"column":["_id"]`).has("0")
}

func TestKeyOutsideTheMappingIsDirty(t *testing.T) {
	x := newIndex(t, testenv.Search(t), 1, `"dynamic":false,"properties":{"n":{"type":"long"}}`).add(0, `{"n":1}`, `{"n":2,"extra":"x"}`)
	if d := x.readWith("", tolerant).has("1").DirtyLines; len(d) != 1 || d[0].Column != "extra" || d[0].ID != "1" {
		t.Errorf("dirty: %+v", d)
	}
	x.read(`"column":["n",{"name":"extra","type":"keyword"}]`).has("1|∅", "2|x")
}

func TestSourceWithCommentsIsOneDirtyRecord(t *testing.T) {
	x := with(t, "", `{"n":0}`, `{"n":9 /* "sort":[1] */}`, `{"n":1}`)
	if d := x.readWith("", tolerant).has("0", "1").DirtyLines; len(d) != 1 || d[0].ID != "1" || d[0].Cause != "bad-json" {
		t.Errorf("dirty: %+v", d)
	}
}

func TestDocumentsThatLookLikeTheEndOfAHit(t *testing.T) {
	for _, lookalike := range []string{
		`{"o":{},"sort":[1],"n":1}`,
		`{"o":[{"a":{},"sort":[1]},{"_index":"x","_id":"9","_source":{"n":9},"sort":[2]}],"n":1}`,
		`{"o":[{"a":{},"sort":[1]}],"n":1}`,
	} {
		x := with(t, `"n":{"type":"long"},"o":{"type":"object","enabled":false}`, `{"n":0}`, lookalike, `{"n":2}`)
		for _, paging := range []string{"", `,"paging":"scroll"`} {
			x.read(`"column":["n"]`+paging).has("0", "1", "2")
		}
	}
}

func TestMappingsAreMerged(t *testing.T) {
	x := with(t, `"n":{"type":"integer"},"v":{"type":"long"},"at":{"type":"date","format":"epoch_second"}`, `{"n":1,"v":1,"at":1}`)
	y := x.sibling("-b", `"n":{"type":"long"},"v":{"type":"keyword"},"at":{"type":"date"},"new":{"type":"boolean"}`).add(0, `{"n":5000000000,"v":"x","new":true}`)
	x.read(`"index":"NAME*"`).fails(report.ExitBadJob, "v is long in "+x.name+" but keyword in "+y.name, "epoch_second")
	x.read(`"index":["NAME","NAME-b"],"column":["n",{"name":"v","type":"string"},"new"],"sort":"_index"`).
		typed("n bigint, v string, new boolean").has("1|1|∅", "5000000000|x|true")
	x.read(`"index":"NAME*","column":["n"],"query":{"term":{"v":"x"}}`).fails(report.ExitBadJob, "query", "For input string")
	x.wantNoContexts()
}
