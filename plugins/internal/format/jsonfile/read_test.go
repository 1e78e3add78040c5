package jsonfile

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/plugins/internal/format"
)

func TestShapes(t *testing.T) {
	dir := t.TempDir()
	for name, test := range map[string]struct{ settings, content, want string }{
		"lines":              {"", "{\"a\":1}\n{\"a\":2}\n", "1:1 2:2"},
		"as saved":           {"", "\uFEFF\r\n {\"a\":1} \r\n\r\n\uFEFF{\"a\":2}", "2:1 4:2"},
		"carriage returns":   {"", "{\"a\":1}\r{\"a\":2}\r", "1:1 1:2"},
		"blank":              {"", " \n\n", ""},
		"bad lines":          {"", "{\"a\":1}\n{\"a\":\n{\"a\":3}\nnot json\n[5]\n{\"a\":\"\xff\"}\n{\"a\":7}{\"a\":7}\n{\"a\":8", "1:1 2!bad-json 3:3 4!bad-json 5!not-an-object 6!bad-encoding 7!bad-json 8!bad-json"},
		"first line cut":     {"", "{\"a\":\n{\"a\":2}\n", "1!bad-json 2:2"},
		"first line a brace": {"", "{\n{\"a\":2}\n", "1!bad-json 2:2"},
		"first line a log":   {"", "[INFO] start\n{\"a\":2}\n", "1!bad-json 2:2"},
		"joined":             {"", `{"a":1}{"a":2} {"a":3}`, "1:1 1:2 1:3"},
		"pretty":             {"", "{\n \"a\": 1,\n \"l\": [\n  {\"a\":9}\n ]\n}\n{\"a\":2}\n", "1:1 7:2"},
		"array":              {"", "[\n{\"a\":1},\n{\"a\":\"]\\\"\"}\n,12345,{\"a\":NaN},{\"a\":\"\xff\"}]\n", `2:1 3:"]\"" 4!not-an-object 4!bad-json 4!bad-encoding`},
		"arrays":             {"", `[][{"a":1}] [{"a":2}]{"a":3}`, "1:1 1:2 1:3"},
		"told one a line":    {`"singleLine":true`, "{\n\"a\":1\n}\n{\"a\":4}", "1!bad-json 2!bad-json 3!bad-json 4:4"},
		"told to span":       {`"singleLine":"false"`, "{\"a\":1}\n{\"a\":\n2}", "1:1 2:2"},
		"GBK":                {`"encoding":"GBK"`, "[{\"a\":\"\xd5\x5c\"},\n{\"a\":2}]", `1:"誠" 2:2`},
		"Latin-1":            {`"encoding":"ISO-8859-1"`, "[{\"a\":\"\xe9\"},\n{\"a\":2}]", `1:"é" 2:2`},
		"UTF-16":             {"", "\xff\xfe{\x00\"\x00a\x00\"\x00:\x001\x00}\x00\n\x00", "1:1"},
	} {
		for _, size := range []int{0, 1, 7} {
			got, err := reading{test.settings, named("a"), size, size}.read(t, dir, test.content)
			if rows := strings.Join(got.rows, " "); err != nil || rows != test.want {
				t.Errorf("%s in pieces of %d: got %s, %v", name, size, rows, err)
			}
		}
	}
}

func TestBrokenStructureFailsWithItsLine(t *testing.T) {
	dir := t.TempDir()
	for content, want := range map[string]string{
		"[{\"a\":1},\n{\"a\":2}\n":                          "line 2: the file ends before its array",
		"[{\"a\":1},\n{\"a\":":                              "line 2: the document that starts here",
		"[{\"a\":1}\n{\"a\":2}]":                            "line 2: expected ','",
		"[{\"a\":1},\n]":                                    "line 2: expected a JSON value",
		"[{\"a\":1}]\nx":                                    "line 2: expected a document",
		"[{\"a\":1,\n{\"a\":2}\n]":                          "line 3: expected '}'",
		"{\n\"a\":\"x\n}\n":                                 "line 2: a string is not closed",
		"{\"a\":1}\n{\"a\":2}\n{\"l\":[\n{\"a\":9}\n]}\n":   "line 5: this looks like part of a document",
		"{\"a\":1}\n{\"a\":2}\n[\n{\"a\":3},\n{\"a\":4}\n]": "line 6: this looks like part of a document",
		"[{\"a\":\"" + strings.Repeat("x", 2<<20):           "line 1: a record is longer than the limit",
	} {
		for _, size := range []int{0, 9} {
			if _, err := (reading{"", whole, size, size}).read(t, dir, content); err == nil || !strings.Contains(err.Error(), "data, "+want) {
				t.Errorf("%.40q in pieces of %d: got %v", content, size, err)
			}
		}
	}
}

func TestEachZipEntryHasItsOwnShape(t *testing.T) {
	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	for i, content := range []string{`{"a":1}`, "\uFEFF[{\"a\":2}]", "\xff\xfe{\x00}\x00", "{\"a\":\n{\"a\":5}\n"} {
		entry, err := archive.Create(fmt.Sprint(i))
		check(t, err)
		_, err = entry.Write([]byte(content))
		check(t, err)
	}
	check(t, archive.Close())
	got, err := reading{want: named("a")}.read(t, t.TempDir(), file.String())
	if rows := strings.Join(got.rows, " "); err != nil || rows != "1:1 2:2 3:- 4!bad-json 5:5" || len(slices.Compact(got.offsets)) != 5 {
		t.Errorf("got %s at %v, %v", rows, got.offsets, err)
	}
}

func describe(layout format.Layout) string {
	var words []string
	for _, c := range layout.Columns {
		if c.As.Kind == record.Unknown {
			c.As = c.Type
		}
		words = append(words, c.Name+":"+c.As.String())
	}
	return strings.Join(words, " ")
}

func TestColumns(t *testing.T) {
	dir := t.TempDir()
	const hits = `{"_index":"i","_type":"_doc","_id":"1","_score":1,"_source":{"n": 1.10}}` + "\n" + `{"_id":"2","_routing":"r7","_source":{}}` + "\n" + `{"n":3}` + "\n" + `{"_id":"4"}`
	for _, test := range []struct {
		reading
		content, columns, rows string
	}{
		{reading{}, `{"n":9007199254740993,"a.b":"x"}` + "\n" + `{"o":{},"n":null}`, "n:bigint a.b:string o:json", `1:9007199254740993|"x"|- 2:null|-|{}`},
		{reading{want: named("$.l[0].b", "a.b", "p[usd]", "$")}, `{"l":[{"b":true}],"a.b":"x","p[usd]":1}`, "l[0].b:boolean a.b:string p[usd]:bigint $:json", `1:true|"x"|1|{"l":[{"b":true}],"a.b":"x","p[usd]":1}`},
		{reading{want: format.Selection{Columns: []format.Selector{{Index: new(1)}}}}, "[1,2]\n[3,4]\n", "[1]:bigint", "1:2 2:4"},
		{reading{want: whole}, `{"n": 1.10, "n":2}` + "\n7\nnull\n", "_source:json", `1:{"n": 1.10, "n":2} 2!not-an-object 3!not-an-object`},
		{reading{want: whole}, hits, "_source:json _id:string _routing:string _index:string", `1:{"n": 1.10}|"1"|-|"i" 2:{}|"2"|"r7"|- 3!unknown-key 4!not-an-object`},
		{reading{want: whole, settings: `"envelope":false`}, `{"_source":{}}`, "_source:json", `1:{"_source":{}}`},
		{reading{want: whole}, `{"_source":{},"n":1}`, "_source:json", `1:{"_source":{},"n":1}`},
	} {
		got, err := test.read(t, dir, test.content)
		if rows := strings.Join(got.rows, " "); err != nil || rows != test.rows || describe(got.layout) != test.columns {
			t.Errorf("%s: got %s and %s, %v", test.content, describe(got.layout), rows, err)
		}
	}
}

func TestKeyOutsideTheSampleIsDirtyAndReplays(t *testing.T) {
	got, err := reading{}.read(t, t.TempDir(), strings.Repeat("{\"a\":1}\n", sampleRecords)+`{"a":1,"b":2}`)
	check(t, err)
	if last := got.rows[len(got.rows)-1]; last != "10001!unknown-key" {
		t.Errorf("got %s", last)
	}
	c := engine.Chunk{Raw: []byte(`{"a":5}`), Origins: []record.Origin{{Line: 3, Record: record.Span{End: 7}}}}
	check(t, got.decoder.(format.Replayer).Replay(t.Context(), got.layout, nil, &c))
	if got.add(&c.Batch, 0); got.rows[len(got.rows)-1] != "3:5" {
		t.Errorf("replayed as %s", got.rows[len(got.rows)-1])
	}
}

func TestGuessedTypesAlterNoLaterValue(t *testing.T) {
	content := strings.Repeat(`{"n":1,"b":true}`+"\n", sampleRecords) + `{"n":"007"}` + "\n" + `{"b":1}`
	declared := named("n", "b")
	declared.Columns[0].Type = record.Type{Kind: record.Int64}
	for want, selection := range map[string]format.Selection{"10001!changed-kind 10002!changed-kind": {}, `10001:"007"|- 10002!changed-kind`: declared} {
		got, err := reading{want: selection}.read(t, t.TempDir(), content)
		check(t, err)
		if rows := strings.Join(got.rows[sampleRecords:], " "); rows != want {
			t.Errorf("got %s", rows)
		}
	}
}

func TestColumnsThatCannotBeRead(t *testing.T) {
	dir := t.TempDir()
	const content = `{"shelfCode":1,"o":{"Name":2},"a.b":3,"a":{"b":4}}`
	for want, selection := range map[string]format.Selection{
		`did you mean "shelfCode"?`: named("shelfcode"),
		`did you mean "o.Name"?`:    named("$.o.name"),
		`write ['a.b'] for the key`: named("a.b"),
		"wildcards":                 named("$.l[*].b"),
		"no fixed positions":        {Columns: []format.Selector{{Index: new(0)}}},
	} {
		if _, err := (reading{want: selection}).read(t, dir, content); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %s, got %v", want, err)
		}
	}
	if got, err := (reading{want: named("rare")}).read(t, dir, content); err != nil || len(got.job.Warnings()) != 1 {
		t.Errorf("a missing column gave %v, %v", got.job.Warnings(), err)
	}
	if _, err := (reading{}).read(t, dir, "id,name\n1,a\n"); err == nil || !strings.Contains(err.Error(), "check fileType") {
		t.Errorf("CSV gave %v", err)
	}
}

func randomValue(random *rand.Rand, depth int) any {
	switch random.IntN(5 + depth) {
	case 0:
		return nil
	case 1:
		return json.Number(fmt.Sprintf("%d.%d0", random.Int64(), random.Uint64()))
	case 2, 3, 4:
		var text []rune
		for range random.IntN(30) {
			text = append(text, []rune("ab {}[],\"\\\n\r春😀")[random.IntN(14)])
		}
		return string(text)
	case 5:
		return []any{randomValue(random, depth-1), map[string]any{}}
	}
	return map[string]any{"a": randomValue(random, depth-1), "b\n": randomValue(random, depth-1)}
}

func TestRandomDocumentsInEveryShapeAndSplit(t *testing.T) {
	dir, random := t.TempDir(), rand.New(rand.NewPCG(7, 8))
	for round := range 80 {
		layout := []struct{ before, between, after, indent string }{{"", "\n", "", ""}, {"", "", "\n", ""}, {"", "\r\n", "", "\t"}, {"[", ",\n", "]", " "}}[round%4]
		content := layout.before
		var want []string
		var offsets []int64
		for i := range 2 + random.IntN(60) {
			text, err := json.Marshal(map[string]any{"v": randomValue(random, 3), "w": i})
			check(t, err)
			if layout.indent != "" {
				text, err = json.MarshalIndent(json.RawMessage(text), "", layout.indent)
				check(t, err)
			}
			if i > 0 {
				content += layout.between
			}
			want, offsets = append(want, fmt.Sprintf("%d:%s", 1+strings.Count(content, "\n"), text)), append(offsets, int64(len(content)))
			content += string(text)
		}
		got, err := reading{"", whole, 1 + random.IntN(len(content)/2), 1 + random.IntN(300)}.read(t, dir, content+layout.after)
		if err != nil || !slices.Equal(got.rows, want) || !slices.Equal(got.offsets, offsets) || round%4 > 0 && got.parts > 1 || round%4 == 0 && got.parts == 1 {
			t.Fatalf("round %d: %d parts, %v: got %q from %q", round, got.parts, err, got.rows, content)
		}
	}
}

func FuzzReadingDoesNotDependOnPieces(f *testing.F) {
	for _, seed := range []string{"{\"a\":1}\n{\"a\":\n{}\n", "[{\"a\":[1]},\n12,{\"b\":x}]", "{\n\"a\":\"}\"}{}"} {
		f.Add(seed, uint8(3))
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, content string, size uint8) {
		if content == "" {
			return
		}
		want, wantErr := reading{want: whole}.read(t, dir, content)
		got, err := reading{"", whole, int(size), int(size)}.read(t, dir, content)
		if err != nil && strings.Contains(err.Error(), "part of a document") {
			return // at the start of a piece, a line such as "}" is given no benefit of the doubt
		}
		if (err == nil) != (wantErr == nil) || err == nil && (!slices.Equal(got.rows, want.rows) || !slices.Equal(got.offsets, want.offsets)) {
			t.Fatalf("whole: %q, %v; in pieces: %q, %v", want.rows, wantErr, got.rows, err)
		}
		for _, row := range want.rows {
			if text := strings.TrimLeft(row, "0123456789"); text[0] == ':' && !json.Valid([]byte(text[1:])) {
				t.Fatalf("took %q", row)
			}
		}
	})
}
