package document_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/plugins/internal/document"
)

func extractor(t testing.TB, opts document.Options, names ...string) *document.Extractor {
	paths := make([]document.Path, len(names))
	for i, name := range names {
		var err error
		if paths[i], err = document.ParsePath(name); err != nil {
			t.Fatal(err)
		}
	}
	return document.NewExtractor(paths, opts)
}

func batch(width int, documents ...string) *record.Batch {
	b := new(record.Batch)
	for _, d := range documents {
		start := uint32(len(b.Raw))
		b.Raw = append(b.Raw, d...)
		b.Origins = append(b.Origins, record.Origin{Record: record.Span{Start: start, End: uint32(len(b.Raw))}})
	}
	for range width {
		b.Columns = append(b.Columns, b.NewColumn(record.Type{Kind: record.JSON}, 0))
	}
	return b
}

// rows gives each row as its values joined by "|", with "-" for an absent one, or as its cause.
func rows(e *document.Extractor, b *record.Batch) []string {
	e.Extract(b, b.Columns)
	out := make([]string, b.Len())
	for row := range out {
		var values []string
		for _, c := range b.Columns {
			if presence := c.Nulls[row]; presence == record.Present {
				values = append(values, string(c.Text(row)))
			} else {
				values = append(values, map[record.Presence]string{record.Null: "null", record.Absent: "-"}[presence])
			}
		}
		out[row] = strings.Join(values, "|")
	}
	for _, r := range b.Rejects {
		out[r.Origin] = strings.TrimSpace(string(r.Cause) + " " + r.Column)
	}
	return out
}

func TestExtract(t *testing.T) {
	flat, closed := document.Options{Flatten: true}, document.Options{Closed: true}
	for _, test := range []struct {
		opts  document.Options
		paths string
		cases [][2]string
	}{
		{paths: "a b a", cases: [][2]string{
			{`{"a":9007199254740993,"b":null}`, `9007199254740993|null|9007199254740993`},
			{` { "b" : [1, 2] , "\u0061" : "x" } `, `"x"|[1, 2]|"x"`},
			{`{"z":1,"z":2}`, `-|-|-`},
			{`{"a":1,"b":2,"\u0061":1}`, `repeated-key a`},
			{`{"a":1,"b":2`, `bad-json`}, {`{"a":1,"b":`, `bad-json`}, {`{"a":1}x`, `bad-json`}, {`{"a":1,"z":tru}`, `bad-json`}, {``, `bad-json`},
			{`[1]`, `not-an-object`}, {`null`, `not-an-object`},
		}},
		{paths: "o.a $.l[1].b ['o.a'] o", cases: [][2]string{
			{`{"o":{"a":1},"l":[{"b":2},{"b":3}],"o.a":4}`, `1|3|4|{"a":1}`},
			{`{"o":null,"l":[]}`, `-|-|-|null`},
			{`{"o":{"a":1,"a":2}}`, `repeated-key o.a`},
			{`{"o":[{"a":1}]}`, `unexpected-array o`},
		}},
		{paths: "$[1] $", cases: [][2]string{{`[1,"b"]`, `"b"|[1,"b"]`}}},
		{opts: closed, paths: "a o.x", cases: [][2]string{{`{"a":1,"o":{"y":2}}`, `1|-`}, {`{"a":1,"c":2}`, `unknown-key c`}}},
		{opts: flat, paths: "o.a.b n t[0]", cases: [][2]string{
			{`{"o.a.b":1,"n":2,"t":"x"}`, `1|2|"x"`}, {`{"o.a":{"b":1},"t":["y","z"]}`, `1|-|"y"`}, {`{"o":{"a.b":null}}`, `null|-|-`},
			{`{"o.a.b":2,"o":{"a":{"b":1}},"n":3}`, `[2,1]|3|-`},
			{`{"o":[{"a":{"b":1}},{},[{"a":[{"b":[2, 3]},{"b":[]}]}],null]}`, `[1,2, 3]|-|-`},
			{`{"o":[{"a.b":1}]}`, `[1]|-|-`}, {`{"o":[]}`, `-|-|-`},
		}},
		{opts: document.Options{Flatten: true, Closed: true}, paths: "o", cases: [][2]string{
			{`{"o.a":1}`, `{"a":1}`}, {`{"o":{"b":2},"o.a.c":1}`, `{"b":2,"a.c":1}`}, {`{"o":{ },"o.a":1}`, `{"a":1}`},
			{`{"o.a":1,"o":{"a":2}}`, `[{"a":1},{"a":2}]`}, {`{"o":[{"b":2}],"o.a":1}`, `[{"b":2},{"a":1}]`},
			{`{"o":7}`, `7`}, {`{"p.a":1}`, `unknown-key p.a`},
		}},
	} {
		// Each case follows each other, since the order of keys is carried from one to the next.
		var documents, want []string
		for _, a := range test.cases {
			for _, b := range test.cases {
				documents, want = append(documents, a[0], b[0]), append(want, a[1], b[1])
			}
		}
		names := strings.Fields(test.paths)
		for i, got := range rows(extractor(t, test.opts, names...), batch(len(names), documents...)) {
			if got != want[i] {
				t.Fatalf("%s of %s: got %s, want %s", test.paths, documents[i], got, want[i])
			}
		}
	}
}

func TestKeysInAnyOrderAndNumber(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	names := []string{"a", "ab", "b", "c"}
	var documents, want []string
	for i := range 12000 {
		members, values := []string{fmt.Sprintf(`"id%d":0`, i)}, []string{"-", "-", "-", "-"}
		for column, name := range names {
			if random.IntN(4) > 0 {
				values[column] = fmt.Sprint(random.Int64())
				members = append(members, fmt.Sprintf(`"%s":%*s%s`, name, random.IntN(2), "", values[column]))
			}
		}
		random.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
		documents, want = append(documents, "{"+strings.Join(members, ",")+"}"), append(want, strings.Join(values, "|"))
	}
	if !reflect.DeepEqual(rows(extractor(t, document.Options{}, names...), batch(len(names), documents...)), want) {
		t.Error("the columns differ from the documents")
	}
}

func FuzzExtract(f *testing.F) {
	f.Add(`{"a":1,"o":{"a":[2]},"l":[3]}`, `{"a":"x","o":[{"a":1}],"o.a":2,"o.b":{}}`)
	f.Fuzz(func(t *testing.T, first, second string) {
		names := []string{"a", "o.a", "o", "l[0]", "o[0].a"}
		for _, opts := range []document.Options{{}, {Flatten: true}} {
			b := batch(len(names), first, second)
			got := rows(extractor(t, opts, names...), b)[1]
			if alone := rows(extractor(t, opts, names...), batch(len(names), second))[0]; got != alone {
				t.Fatalf("got %s after another document, and %s alone", got, alone)
			}
			if b.Dropped(1) {
				continue
			}
			var want map[string]json.RawMessage
			if err := json.Unmarshal([]byte(second), &want); err != nil || !utf8.ValidString(second) {
				t.Fatalf("took %q: %v", second, err)
			}
			if a := b.Columns[0]; !opts.Flatten && a.Nulls[1] == record.Present && !bytes.Equal(a.Text(1), want["a"]) {
				t.Fatalf("a is %s in %s", a.Text(1), second)
			}
			for _, c := range b.Columns {
				if c.Nulls[1] == record.Present && !json.Valid(c.Text(1)) {
					t.Fatalf("made %s from %s", c.Text(1), second)
				}
			}
		}
	})
}

func TestParsePath(t *testing.T) {
	for text, want := range map[string]string{
		"a.b": "a.b", "$.a[0].b": "a[0].b", "['a.b']": "['a.b']", `$["a"]['it\'s.']`: `a['it\'s.']`, "$": "$", "$oid": "$oid", "a b.[2]": "a b[2]",
		"": "", "a.": "", "$..a": "", "a[*]": "", "a.*": "", "a[-1]": "", "a[0": "", "['a": "", "a[0]b": "", "a[?(@.b)]": "",
	} {
		path, err := document.ParsePath(text)
		if (err != nil) != (want == "") || err == nil && path.String() != want {
			t.Errorf("%q: got %v, %v", text, path, err)
		}
	}
}

func TestInferLosesNothing(t *testing.T) {
	schema := document.Infer([][]byte{
		[]byte(`{"int":1,"big":1,"fraction":1,"text":"2031-03-04","flag":true,"mixed":1,"none":null,"list":[1]}`),
		[]byte(`{"broken":1`),
		[]byte(`{"int":null,"big":9223372036854775808,"fraction":1.0,"mixed":"1","huge":` + strings.Repeat("9", 39) + `}`),
	})
	want := record.Schema{}
	for i, kind := range []record.Kind{record.Int64, record.Decimal, record.Number, record.String, record.Bool, record.JSON, record.JSON, record.JSON, record.Number} {
		want = append(want, record.Field{Name: strings.Fields("int big fraction text flag mixed none list huge")[i], Type: record.Type{Kind: kind}})
	}
	want[1].Type.Precision = 38
	if !reflect.DeepEqual(schema, want) {
		t.Errorf("got %v", schema)
	}
}
