package eswriter_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/test/testenv"
)

func TestTypesKeepTheirValues(t *testing.T) { typesKeepTheirValues(newSite(t)) }

func typesKeepTheirValues(s *site) {
	s.load(rows(`_id string; n bigint; tiny tinyint; ok boolean; f float; d double; amount decimal(20,2); day date; at timestamp;
		moment instant; name string; code varchar(3); blob binary; tags array<int>; who struct<name:string,born:timestamp>; m map<string,int>`,
		row{"a", "9007199254740993", "-128", "true", "1.1", "2", "123456789012345678.90", "1969-12-31", "2031-03-04 05:06:07.000000891",
			"1900-01-01T00:00:00Z", "春城\n{\"delete\":{\"_id\":\"b\"}}", "abc", "hi", "[1,2]", `{"name":"x","born":"2000-01-01 08:00:00"}`, `{"k":1}`},
		append(row{"b"}, make(row, 15)...),
	), "")
	s.holds("INDEX", "a", `{"n":9007199254740993,"tiny":-128,"ok":true,"f":1.1,"d":2.0,"amount":"123456789012345678.90","day":"1969-12-31",`+
		`"at":"2031-03-03T21:06:07.000000891Z","moment":"1900-01-01T00:00:00Z","name":"春城\n{\"delete\":{\"_id\":\"b\"}}","code":"abc",`+
		`"blob":"aGk=","tags":[1,2],"who":{"name":"x","born":"2000-01-01T00:00:00Z"},"m":{"k":1}}`,
		"b", `{"n":null,"tiny":null,"ok":null,"f":null,"d":null,"amount":null,"day":null,"at":null,"moment":null,"name":null,"code":null,`+
			`"blob":null,"tags":null,"who":null,"m":null}`)
	var got []string
	for _, f := range s.mapping().Fields {
		got = append(got, strings.TrimSpace(f.Path+" "+f.Type+" "+f.SluiceType))
	}
	want := []string{"n long", "tiny byte", "ok boolean", "f float float", "d double double", "amount keyword decimal(20,2)", "day date date", "at date timestamp",
		"moment date", "name text", "code text varchar(3)", "blob binary", "tags integer array<int>", "who object struct<name:string,born:timestamp>",
		"who.born date", "who.name text", "m object map<string,int>", "m.k long"}
	if !slices.Equal(got, want) {
		s.t.Errorf("the mapping is\n%q, want\n%q", got, want)
	}
}

func TestDataXColumns(t *testing.T) {
	s := newSite(t)
	good := row{"k1", "r", "1.1.1.1", "1.10", "3", "hello", "40.1,-71.3", `{"a": 1}`, `[{"b":2}]`, "x|y||", "1,2", "[5,6]", "04/03/2031 05:06", "2031/03/04", "2031-03-04"}
	badItem, badJSON := slices.Clone(good), slices.Clone(good)
	badItem[10], badJSON[7] = "1,2.5", "{"
	in := rows(strings.TrimSuffix(strings.Repeat("c string;", 15), ";"), good, badItem, badJSON)
	in.schema[14].Type = rows("c date").schema[0].Type
	in.schema[14].Type.Loose = true
	s.load(in, `"accessId": "", "accessKey": "", "type": "default", "discovery": false, "batchSize": 1000, "splitter": ",", "trySize": 3,
		"settings": {"index": {"number_of_shards": 2}}, "dstDynamic": "strict", "column": [
		{"name": "pk", "type": "id"}, {"name": "r", "type": "routing"}, {"name": "ip", "type": "IP"}, {"name": "d", "type": "double"},
		{"name": "i", "type": "integer", "doc_values": false}, {"name": "t", "type": "text", "analyzer": "whitespace"}, {"name": "g", "type": "geo_point"},
		{"name": "o", "type": "object", "dynamic": true}, {"name": "nest", "type": "nested", "dynamic": true},
		{"name": "words", "type": "keyword", "array": true, "splitter": "\\|"}, {"name": "nums", "type": "long", "array": true, "dstArray": true},
		{"name": "more", "type": "long", "json_array": true}, {"name": "at", "type": "date", "format": "dd/MM/yyyy HH:mm", "timezone": "+02:00"},
		{"name": "raw", "type": "date", "origin": true, "format": "yyyy/MM/dd"}, {"name": "day", "type": "date"}]`,
		"2:bad-array-item", "3:not-json")
	s.holds("INDEX", "k1@r", `{"ip":"1.1.1.1","d":1.10,"i":3,"t":"hello","g":"40.1,-71.3","o":{"a": 1},"nest":[{"b":2}],"words":["x","y"],"nums":[1,2],`+
		`"more":[5,6],"at":"2031-03-04T05:06:00.000+02:00","raw":"2031/03/04","day":"2031-03-04T00:00:00.000+08:00"}`)
	s.shows("INDEX", `"analyzer":"whitespace"`, `"doc_values":false`, `"format":"yyyy/MM/dd"`, `"number_of_shards":"2"`, `"dynamic":"strict"`, `"type":"nested"`)
}

func TestDatesFollowTheMappingsFormat(t *testing.T) {
	s := newSite(t)
	s.put("INDEX", `{"mappings": {"properties": {"day": {"type": "date", "format": "basic_date"}, "midnight": {"type": "date", "format": "basic_date"},
		"at": {"type": "date", "format": "yyyy-MM-dd HH:mm:ss||epoch_millis"}}}}`)
	s.load(rows("_id string; day date; midnight timestamp; at timestamp",
		row{"1", "2031-03-04", "2031-03-04 00:00:00", "2031-03-04 08:00:01"},
		row{"2", nil, nil, "2031-03-04 08:00:01.5"},
		row{"3", nil, "2031-03-04 00:00:01", nil},
	), `"enableWriteNull": false`, "3:date-format")
	s.holds("INDEX", "1", `{"day":"20310304","midnight":"20310304","at":"2031-03-04 00:00:01"}`, "2", `{"at":1930348801500}`)
}

func TestValuesFitAnExistingMapping(t *testing.T) {
	s := newSite(t)
	s.put("INDEX", `{"mappings": {"properties": {"n": {"type": "integer"}, "whole": {"type": "long"}, "ip": {"type": "ip"}, "o": {"type": "object"}}}}`)
	result := s.load(rows("_id string; n string; whole double; ip string; added bigint",
		row{"1", "5", "2.0", "::1", "7"}, row{"2", "5", "1.5", "::1", "7"}, row{"3", "5", "1", "nowhere", "7"},
	), "", "2:inexact", "3:refused-by-server")
	s.holds("INDEX", "1", `{"n":5,"whole":2,"ip":"::1","added":7}`)
	if line := result.DirtyLines[1]; line.Column != "ip" || !strings.Contains(line.Message, "not an IP string literal") {
		t.Errorf("the dirty record lacks the field or the server's reason: %+v", line)
	}
	s.fails(rows("o bigint", row{"1"}), "", 2, "maps it as object, which cannot hold bigint")
	s.fails(rows("c string", row{"1"}), `"column": [{"name": "n", "type": "keyword"}]`, 2, "maps it as integer, but the job says keyword")
	s.fails(rows("ip string", row{"nowhere"}), `"ignoreParseError": false`, 1, "not an IP string literal")
}

func TestWholeDocuments(t *testing.T) { wholeDocuments(newSite(t)) }

func wholeDocuments(s *site) {
	const exact = `{"n": 1234567890.12345678901234567890, "name" : "\u00e9"}`
	in := rows("_source json; _id string; _routing string; _index string",
		row{exact, "a\"\n\x01", "r7", "old"}, row{"{\n \"n\": 1\n}", "b", nil, "old"}, row{"[1]", "c", nil, "old"}, row{"{}", nil, nil, "old"})
	in.plan = func(p *engine.Plan) {
		p.Documents, p.Sources = true, []string{s.server + "/old"}
		p.Shared = []byte(`{"mapping": {"properties": {"n": {"type": "double"}, "name": {"type": "text", "analyzer": "mine"}}},
			"settings": {"index.analysis.analyzer.mine.tokenizer": "standard", "index.number_of_shards": "9"}}`)
	}
	s.load(in, `"settings": {"number_of_shards": 2}`, "3:not-an-object", "4:bad-key")
	s.holds("INDEX", "a\"\n\x01@r7", exact, "b", `{"n":1}`)
	s.shows("INDEX", `"n":{"type":"double"}`, `"analyzer":"mine"`, `"number_of_shards":"2"`)
}

func TestReadyMadeJSONWithTypesFromAField(t *testing.T) {
	s := newSite(t)
	result := s.load(rows("json string", row{`{"id":"1","type":"A"}`}, row{`{"type":"b","id":1}`}, row{`{"id":"2"}`},
		row{`{"id":"3","type":"a"}`}, row{`{"id":"4","type":"x,y"}`}, row{`{"id":[5],"type":"b"}`}, row{"{}\n{\"delete\":{\"_id\":\"1\"}}"}),
		`"es.resource": "INDEX/{type}", "es.input.json": "yes", "es.mapping.id": "id", "alias": "INDEX-all"`,
		"3:bad-index-name", "4:bad-index-name", "5:bad-index-name", "6:bad-key", "7:not-json")
	s.holds("INDEX-a", "1", `{"id":"1","type":"A"}`)
	s.holds("INDEX-b", "1", `{"type":"b","id":1}`)
	s.shows("_alias/INDEX-all", `"INDEX-a"`, `"INDEX-b"`)
	if !strings.Contains(result.Log, "no mapping types") || len(result.Outputs) != 2 {
		t.Errorf("outputs %v, log %s", result.Outputs, result.Log)
	}
}

func TestIndexNamesFromDates(t *testing.T) {
	s := newSite(t)
	in := rows("_id string; ts instant; kind string", row{"1", "2031-03-04T15:59:59Z", "Web"}, row{"2", "2031-03-04T16:00:00Z", "Web"})
	const parameters = `"index": "INDEX-{kind|lower}-{ts|yyyy.MM.dd}", "exclude": "ts"`
	s.fails(in, parameters+`, "maxIndices": 1`, 1, "more than 1 indices")
	s.load(in, parameters)
	s.holds("INDEX-web-2031.03.04", "1", `{"kind":"Web"}`)
	s.holds("INDEX-web-2031.03.05", "2", `{"kind":"Web"}`)
}

func TestRenameIncludeAndExclude(t *testing.T) {
	s := newSite(t)
	s.load(rows("shelfcode string; u struct<id:int,name:string,pin:int>; more json; secret string; other string",
		row{"s9", `{"id":4,"name":"n","pin":1}`, `[{"a":1,"b":2},{"b":3}]`, "x", "y"}),
		`"es.resource": "INDEX/doc", "es.mapping.names": "shelfcode:shelfCode", "es.mapping.include": "s*, u, more.a",
		"es.mapping.exclude": "secret, *.pin, u.id", "es.mapping.id": "u.id", "es.mapping.routing": "<r>"`)
	s.holds("INDEX", "4@r", `{"shelfCode":"s9","u":{"name":"n"},"more":[{"a":1}]}`)
}

func TestActions(t *testing.T) { everyAction(newSite(t)) }

func everyAction(s *site) {
	const key = `"primaryKeyInfo": {"type": "pk", "column": ["k"]}, `
	s.load(rows("k int; a string", row{"1", "one"}, row{"2", "two"}, row{"3", "three"}), key)
	s.load(rows("k int; a string", row{"1", "uno"}, row{"2", "two"}, row{"4", "four"}), key+`"actionType": "create"`, "1:id-exists")
	s.load(rows("k int; b int", row{"1", "10"}, row{"5", "50"}), key+`"actionType": "update"`)
	s.load(rows("k int; b int", row{"2", "20"}, row{"6", "60"}), key+`"es.write.operation": "update"`, "2:no-such-document")
	s.load(rows("k int", row{"3"}, row{"9"}), key+`"actionType": "delete"`)
	s.load(rows("k int; a string", row{"4", "gone"}, row{"7", "seven"}), key+`"deleteBy": [{"a": ["gone", "void"]}]`)
	s.holds("INDEX", "1", `{"k":1,"a":"one","b":10}`, "2", `{"k":2,"a":"two","b":20}`, "5", `{"k":5,"b":50}`, "7", `{"k":7,"a":"seven"}`)
}

func TestTheHighestVersionStands(t *testing.T) {
	s := newSite(t)
	result := s.load(rows("k string; v int; a string", row{"1", "5", "new"}, row{"1", "4", "old"}, row{"2", "-1", "bad"}),
		`"column": [{"name": "k", "type": "id"}, {"name": "v", "type": "version"}, "a"]`, "3:bad-key")
	s.holds("INDEX", "1", `{"a":"new"}`)
	s.shows("INDEX/_doc/1", `"_version":5`)
	if !strings.Contains(fmt.Sprint(result.Notes), "1 records were passed over") {
		t.Errorf("notes: %v", result.Notes)
	}
}

func TestDifferentKeysNeverShareAnID(t *testing.T) {
	in := rows("a string; b string", row{"1", "23"}, row{"12", "3"}, row{"1", "23"}, row{nil, "3"}, row{strings.Repeat("x", 512), "y"})
	s := newSite(t)
	s.load(in, `"primaryKeyInfo": {"column": ["a", "b"]}`, "2:key-collision", "4:bad-key", "5:bad-key")
	s.holds("INDEX", "123", `{"a":"1","b":"23"}`)

	s = newSite(t)
	s.load(rows("a string; b string; c int", row{"x-y", "z", "1"}, row{"x", "y-z", "2"}, row{"x", "y", "3"}),
		`"column": ["a", "b", "c", {"name": "id", "type": "id", "combineFields": ["a", "b"]}]`, "2:key-collision")
	s.holds("INDEX", "x-y-z", `{"c":1}`, "x-y", `{"c":3}`)
}

func TestDerivedIDs(t *testing.T) {
	s := newSite(t)
	lost := false
	s.through(func(x *testenv.Exchange) {
		if isBulk(x) && !lost {
			lost = true
			x.Forward()
			x.Drop()
		}
	}).load(rows("a string", row{"same"}, row{"same"}), "")
	s.load(rows("a string", row{"same"}, row{"same"}), `"actionType": "create"`)
	if got := s.documents("INDEX"); len(got) != 2 || !lost {
		t.Fatalf("a lost reply and a rerun left %v", got)
	}
	s.load(rows("a string", row{"new content at an old place"}), "")
	if got := s.documents("INDEX"); len(got) != 3 {
		t.Fatalf("a new file at an old path left %v", got)
	}
}

func TestTheLastRecordOfAnIDWins(t *testing.T) {
	s := newSite(t)
	s.setting = `"speed": {"channel": 4}`
	in := rows("_id string; n int")
	var want []string
	for task := range 4 {
		var values []row
		for n := task * 500; n < (task+1)*500; n++ {
			if values = append(values, row{fmt.Sprint(n % 40), fmt.Sprint(n)}); n >= 2000-40 {
				want = append(want, fmt.Sprint(n%40), fmt.Sprintf(`{"n":%d}`, n))
			}
		}
		in.then(values...)
	}
	result := s.load(in, `"batchSize": 30`)
	s.holds("INDEX", want...)
	if !strings.Contains(fmt.Sprint(result.Notes), "1960 records repeated the id") {
		t.Errorf("notes: %v", result.Notes)
	}
}

func TestFaultsInTheJob(t *testing.T) {
	s := newSite(t)
	for parameters, words := range map[string]string{
		`"index": "INDEX-Upper"`:                                      "lower case",
		`"index": "INDEX*", "cleanup": true`:                          "cannot hold '*'",
		`"index": "INDEX-{a}", "cleanup": true`:                       "stands for many",
		`"index": "INDEX-{amount}"`:                                   `there is no column "amount"`,
		`"column": ["a"]`:                                             "pair by position",
		`"column": ["x", "x"]`:                                        "another column is stored",
		`"column": ["a", {"name": "b", "type": "keywrod"}]`:           `did you mean "keyword"`,
		`"column": ["a", {"name": "b", "type": "parent"}]`:            "join field",
		`"column": ["_source", "b"]`:                                  "would be lost",
		`"actionType": "update"`:                                      "need the document's id",
		`"actionType": "upsert", "idField": "a", "versionField": "b"`: "only with index and delete",
		`"es.update.script.inline": "ctx._source.n++"`:                "Scripted updates",
		`"es.input.json": true`:                                       "needs one column",
		`"deleteBy": [{}]`:                                            "list of objects",
	} {
		s.fails(rows("a string; b int", row{"1", "2"}), parameters, 2, words)
	}
	s.fails(rows("a string", row{"1"}), `"es.index.auto.create": "no"`, 1, "does not exist")
	if left := s.indices(); len(left) > 0 {
		t.Errorf("faulty jobs left %v", left)
	}
}
