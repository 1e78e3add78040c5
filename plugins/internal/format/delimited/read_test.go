package delimited

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/plugins/internal/format"
)

func named(names ...string) (selectors []format.Selector) {
	for _, name := range names {
		selectors = append(selectors, format.Selector{Name: name})
	}
	return selectors
}

func shown(rows [][]any) string {
	return strings.ReplaceAll(fmt.Sprintf("%q", rows), "<nil>", "null")
}

func TestReading(t *testing.T) {
	csv := func(settings keys, columns ...string) reading {
		return reading{dialect: CSV, settings: settings, columns: named(columns...)}
	}
	text := func(settings keys) reading { return reading{dialect: Text, settings: settings} }
	typed := func(name string) reading {
		return reading{dialect: Text, columns: []format.Selector{{Index: new(0), Type: must(record.ParseType(name))}}}
	}
	for _, c := range []struct {
		name    string
		how     reading
		input   string
		want    string
		rejects []string
	}{
		{"a stray quote in text", text(keys{"fieldDelimiter": `\t`}), "1\t\"pipe\n2\tnut\n3\tbolt\n", `[["1" "\"pipe"] ["2" "nut"] ["3" "bolt"]]`, nil},
		{"a line break in a cell", csv(nil), "1,\"up\ndown\",9\n", `[["1" "up\ndown" "9"]]`, nil},
		{"null in text", text(nil), `\N,,null, a `, `[[null "" "null" " a "]]`, nil},
		{"null in CSV", csv(nil), `,"",\N`, `[[null "" "\\N"]]`, nil},
		{"a quoted null marker", csv(keys{"nullFormat": "null"}), `null,"null",`, `[[null "null" ""]]`, nil},
		{"a mark and a header", csv(nil, "qty", "SKU"), "\xef\xbb\xbfsku, Qty \nk1,2", `[["2" "k1"]]`, nil},
		{"a mark overrides encoding", csv(keys{"encoding": "GBK"}), "\xff\xfea\x00,\x00%f\n\x00", `[["a" "春"]]`, nil},
		{"every line ending", csv(nil), " \na,b\r\n\r\nc,d\re,f\n \t\n\n", `[["a" "b"] ["c" "d"] ["e" "f"]]`, nil},
		{"blank lines in one column", csv(nil), "a\n\nb\n", `[["a"] [null] ["b"]]`, nil},
		{"a title", csv(keys{"skipLines": 2}, "b"), "\"Stock\n\na,b\n1,2\n", `[["2"]]`, nil},
		{"empty rows", csv(keys{"skipEmptyRows": true}, "b"), ",\na,b\n,\n1,2\n", `[["2"]]`, nil},
		{"a trail byte like the delimiter", text(keys{"encoding": "GBK", "fieldDelimiter": "|"}), "\xd6\x7c|b\n", `[["謡" "b"]]`, nil},
		{"escapes", text(keys{"escapeChar": `\`}), `a\,b,\\N,\N,x\ny\`, `[["a,b" "\\N" null "x\ny\\"]]`, nil},
		{"literal quotes", text(keys{"literalQuotes": true}), `"a","b"`, `[["\"a\"" "\"b\""]]`, nil},
		{
			"DataX's options",
			csv(keys{"csvReaderConfig": keys{"trimWhitespace": true, "useComments": true, "escapeMode": 2, "textQualifier": "'", "delimiter": ";"}}),
			"# it's\n a ; 'b\\';' \n", `[["a" "b';"]]`, nil,
		},
		{"binary", typed("binary"), "aGk=\n!\n", `[["hi"] ["!"]]`, nil},
		{
			"nested", typed("map<string,struct<a:int,b:array<string>>>"), "k\x031\x04x\x05\\N\x02j\x03\\N\n\n",
			`[["{\"k\":{\"a\":\"1\",\"b\":[\"x\",null]},\"j\":null}"] ["{}"]]`, nil,
		},
		{"a stray delimiter", csv(nil), "a,b\nc,d,e\nf\ng,h\n", `[["a" "b"] ["g" "h"]]`, []string{"2 wrong-width c,d,e", "3 wrong-width f"}},
		{"ragged rows", csv(keys{"allowRaggedRows": true}), "a,b\nc,d,e\nf\n", `[["a" "b"] ["c" "d"]]`, []string{"3 wrong-width f"}},
		{"misplaced quotes", csv(nil), "a\"b,\"c\nd\"\n\"a\"b,c\n", `[["a\"b" "c\nd"]]`, []string{`3 bad-quote "a"b,c`}},
		{"bad UTF-8", csv(nil), "a,b\n\xb4\xba,c\n", `[["a" "b"]]`, []string{"2 bad-encoding \xb4\xba,c"}},
		{"bad GBK", csv(keys{"encoding": "GBK"}), "\xb4\xba,\x81\n\xb4\xba,b\n", `[["春" "b"]]`, []string{"1 bad-encoding \xb4\xba,\x81"}},
		{"bad UTF-16", csv(keys{"encoding": "UTF-16LE"}), "\xfd\xff\n\x00a\x00\x00\xd8\n\x00b\x00", "[[\"\ufffd\"] [\"b\"]]", []string{"2 bad-encoding a\x00\x00\xd8"}},
	} {
		for _, c.how.split = range []int{0, 1, 5} {
			got, err := c.how.read(t, saved(t, []byte(c.input)))
			if rows := strings.ReplaceAll(shown(got.rows), "%!q(null)", "null"); err != nil || rows != c.want || !slices.Equal(got.rejects, c.rejects) {
				t.Errorf("%s, split %d: %s, rejects %q, %v", c.name, c.how.split, rows, got.rejects, err)
			}
		}
	}
}

func TestOffsetsCountTheFilesOwnBytes(t *testing.T) {
	got := must(reading{dialect: CSV, settings: keys{"encoding": "GBK"}}.read(t, saved(t, []byte("\xb4\xba,\"\n\"\r\n\r\n\xb3\xc7,b\nc,d"))))
	if want := [][2]int64{{1, 0}, {4, 10}, {5, 15}}; !slices.Equal(got.places, want) {
		t.Errorf("lines and offsets are %v, want %v", got.places, want)
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	var bomb bytes.Buffer
	packer := gzip.NewWriter(&bomb)
	must(packer.Write(bytes.Repeat([]byte("a"), 8<<20)))
	must(0, packer.Close())
	rows := strings.Repeat("1,2\n", 500)
	for _, c := range []struct {
		how   reading
		input string
		want  string
	}{
		{reading{dialect: CSV, settings: keys{"fieldDelimiter": `\t`}}, "0\tx\n1\t\"pipe\n2\tnut\n", "line 2: the quote that opens here never closes"},
		{reading{dialect: CSV, split: 300}, rows + "\"a\nb\",\"c\n" + rows, "line 502: the quote that opens here never closes"},
		{reading{dialect: CSV, split: 300, maxRecord: 100}, rows + "1,\"c\n" + rows, "line 501: the quote that opens here"},
		{reading{dialect: Text, split: 300, maxRecord: 100}, rows + strings.Repeat("x", 200) + "\n" + rows, "line 501: a record is longer than the limit of 100 bytes"},
		{reading{dialect: Text, maxRecord: 1 << 16}, bomb.String(), "line 1: a record is longer than the limit"},
		{reading{dialect: CSV}, "Stock list\n\n" + rows, "set skipLines to 2"},
		{reading{dialect: CSV}, "1,2,3\n" + rows, "stray or missing delimiter"},
		{reading{dialect: CSV, settings: keys{"skipHeader": true}}, "Stock,\na,b\n" + rows, "set skipLines to 1"},
		{reading{dialect: CSV, columns: named("a")}, "Stock,today\na,b\n" + rows, "set skipLines to 1"},
		{reading{dialect: CSV}, "a;b\n1,5;2\n", `separated by ";", not ",": set fieldDelimiter`},
		{reading{dialect: CSV, settings: keys{"lineDelimiter": `\r\n`}}, rows, "correct lineDelimiter"},
		{reading{dialect: Text}, `"a","b"`, "use fileType csv"},
		{reading{dialect: CSV, columns: named("amout")}, "sku,amount\n", `did you mean "amount"?`},
		{reading{dialect: CSV, columns: named("a")}, "a,a\n", "more than one column named"},
		{reading{dialect: CSV, columns: named("春")}, "\xb4\xba,b\n", "set encoding"},
		{reading{dialect: CSV, columns: []format.Selector{{Index: new(2)}}}, rows, "index 2 is past the 2 fields"},
	} {
		if _, err := c.how.read(t, saved(t, []byte(c.input))); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.30q: got %v, want %q", c.input, err, c.want)
		}
	}
}
