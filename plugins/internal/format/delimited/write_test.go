package delimited

import (
	"fmt"
	"testing"
)

func TestWriting(t *testing.T) {
	two, four := []string{"int", "string"}, []string{"string", "string", "string", "string"}
	nulls := [][]any{{nil, "", "null", `\N`}}
	for _, c := range []struct {
		name     string
		dialect  Dialect
		settings keys
		types    []string
		rows     [][]any
		want     string
		causes   string
	}{
		{"delimiters in text", Text, nil, two, [][]any{{"7", "up\ndown"}, {"8", "a,b"}, {"9", `"ok"`}}, "9,\"ok\"\n", "[holds-delimiter holds-delimiter]"},
		{"escaped text", Text, keys{"escapeChar": `\`}, two, [][]any{{"7", "a\n,\\"}}, `7,a\n\,\\` + "\n", "[]"},
		{"half a long delimiter", Text, keys{"fieldDelimiter": "||"}, four[:2], [][]any{{"a|", "b"}, {"a|b", "c|"}}, "a|b||c|\n", "[holds-delimiter]"},
		{"the null marker as a value", Text, nil, four, nulls, "", "[equals-null-format]"},
		{"the null marker escaped", Text, keys{"escapeChar": `\`}, four, nulls, `\N,,null,\\N` + "\n", "[]"},
		{"nulls in CSV", CSV, nil, four, nulls, `,"",null,\N` + "\n", "[]"},
		{"emptyAsNull", CSV, keys{"emptyAsNull": true, "nullFormat": "null"}, four, nulls, `null,null,"null",\N` + "\n", "[]"},
		{"a number as the null marker", Text, keys{"nullFormat": "-1"}, two, [][]any{{"-1", "a"}, {nil, "b"}}, "-1,b\n", "[equals-null-format]"},
		{"header and CRLF", CSV, keys{"header": []string{"a,", "b"}, "lineDelimiter": `\r\n`}, two, [][]any{{"1", ` "x" `}}, "\"a,\",b\r\n1,\" \"\"x\"\" \"\r\n", "[]"},
		{"forced quotes", CSV, keys{"csvWriterConfig": keys{"forceQualifier": true}}, two, [][]any{{"1", nil}}, "\"1\",\n", "[]"},
		{"GBK", Text, keys{"encoding": "GBK"}, two, [][]any{{"1", "春😀"}, {"2", "春"}, {"3", "😀"}}, "2,\xb4\xba\n", "[bad-encoding bad-encoding]"},
		{"a delimiter in a time", CSV, keys{"fieldDelimiter": " "}, []string{"timestamp", "double"}, [][]any{{"2031-03-04 05:06:07", "1"}}, "\"2031-03-04 05:06:07\" 1.0\n", "[]"},
		{"dateFormat", CSV, keys{"dateFormat": "d,M,yyyy"}, []string{"date", "binary"}, [][]any{{"2031-03-04", "hi"}}, "\"4,3,2031\",aGk=\n", "[]"},
		{"nested CSV", CSV, nil, []string{"array<int>"}, [][]any{{"[1,2]"}}, "\"[1,2]\"\n", "[]"},
		{
			"nested text", Text, nil, []string{"map<string,array<int>>", "struct<at:timestamp,s:string>"},
			[][]any{{`{"a":[1,null],"b":[]}`, `{"at":"2031-03-04T05:06:07"}`}, {`{"a":[null]}`, nil}, {`{"a,":[]}`, nil}},
			"a\x031\x04\\N\x02b\x03,2031-03-04 05:06:07\x02\\N\n", "[ambiguous-nested holds-delimiter]",
		},
	} {
		if got, _, causes := write(t, c.dialect, c.settings, c.types, c.rows); string(got) != c.want || fmt.Sprint(causes) != c.causes {
			t.Errorf("%s: %q, rejecting %v", c.name, got, causes)
		}
	}
}
