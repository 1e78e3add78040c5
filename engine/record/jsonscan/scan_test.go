package jsonscan_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/sluice/sluice/engine/record/jsonscan"
)

var examples = []string{
	`{"id":1,"name":"春城 a long enough string","ok":true,"no":false,"x":null,"f":-0.5e+10,"l":[1,[2,{}],[]]}`,
	" {\r\n\t\"a\\u0062\" : \"q\\\"\\\\\\/\\b\\f\\n\\r\\t\\ud83d\\ude00 ! #\" , \"\" : [ ] } ",
	`"\ud800"`, `{"\ud800":1}`, `01`, `1.`, `-`, `1e`, `+1`, `.5`, `tru`, `nul1`, `NaN`, `[1,]`, `{"a":1,}`, `{"a" 1}`, `{a:1}`, `[1 2]`, `{} {}`, ``,
	"\"a\tb\"", "\"12345678\x1f\"", "\"1234567\xff\"", "\"\xed\xa0\x80\"", "\"\xc0\xaf\"", `"\x"`, `"\u12g4"`, "[\x00]", "\"\x7f\uFFFD\"",
}

// walk does Skip's work through the public walkers.
func walk(value jsonscan.Value) (int, error) {
	switch value.Peek() {
	case '{':
		members := value.Object()
		for members.Next() {
			members.Resume(walk(members.Here()))
		}
		return members.Finish()
	case '[':
		items := value.Array()
		for items.Next() {
			items.Resume(walk(items.Here()))
		}
		return items.Finish()
	}
	return value.Skip()
}

func FuzzAgreesWithTheStandardLibrary(f *testing.F) {
	for _, example := range examples {
		f.Add([]byte(example))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if bytes.Count(data, []byte("["))+bytes.Count(data, []byte("{")) >= jsonscan.MaxDepth {
			return
		}
		err := jsonscan.Check(data)
		if want := json.Valid(data) && utf8.Valid(data); want != (err == nil) {
			t.Fatalf("%q: valid is %v, but got %v", data, want, err)
		}
		wrapped := []byte("[" + string(data) + "]")
		wantEnd, wantErr := jsonscan.Skip(wrapped, 0)
		items := jsonscan.Array(wrapped, 0)
		for items.Next() {
			items.Resume(walk(items.Here()))
		}
		if end, err := items.Finish(); ((err == nil) != (wantErr == nil) || err == nil && end != wantEnd) && !isLoneSurrogate(err) {
			t.Fatalf("%q: the walkers give %d, %v and Skip %d, %v", wrapped, end, err, wantEnd, wantErr)
		}
		if err != nil {
			return
		}
		for cut := range min(len(data), 200) {
			if _, err := jsonscan.Skip(data[:cut], 0); err != nil && !errors.Is(err, jsonscan.ErrIncomplete) {
				t.Fatalf("%q is only cut off, but got %v", data[:cut], err)
			}
		}
		var compact bytes.Buffer
		if err := json.Compact(&compact, data); err != nil || !bytes.Equal(jsonscan.Compact(nil, data), compact.Bytes()) {
			t.Fatalf("%q compacts to %q, %v", data, jsonscan.Compact(nil, data), err)
		}
		var text string
		if compact.Bytes()[0] == '"' && json.Unmarshal(data, &text) == nil {
			got, err := jsonscan.Unquote(nil, compact.Bytes())
			if err == nil && string(got) != text || err != nil && !strings.ContainsRune(text, utf8.RuneError) {
				t.Fatalf("%q unquotes to %q, %v", data, got, err)
			}
		}
	})
}

func isLoneSurrogate(err error) bool { return err != nil && strings.Contains(err.Error(), "surrogate") }

func TestLoneSurrogatesDoNotUnquote(t *testing.T) {
	for _, quoted := range []string{`"\ud800"`, `"\udc00x"`, `"\ud800\u0041"`, `"\ud800\ud800"`} {
		if _, err := jsonscan.Unquote(nil, []byte(quoted)); !isLoneSurrogate(err) {
			t.Errorf("%s: got %v", quoted, err)
		}
	}
}

func TestDepthLimit(t *testing.T) {
	for depth, allowed := range map[int]bool{jsonscan.MaxDepth: true, jsonscan.MaxDepth + 1: false, 1 << 20: false} {
		data := []byte(strings.Repeat("[", depth) + strings.Repeat("]", depth))
		items := jsonscan.Array(data, 0)
		items.Next()
		_, walked := walk(items.Here())
		if skipped := jsonscan.Check(data); (skipped == nil) != allowed || (walked == nil) != allowed {
			t.Errorf("depth %d: got %v and %v", depth, skipped, walked)
		}
	}
}

func TestMembersBorrowWithoutAllocating(t *testing.T) {
	data := []byte(examples[0])
	seen := make([]byte, 0, 2*len(data))
	allocations := testing.AllocsPerRun(5, func() {
		seen = seen[:0]
		for members := jsonscan.Object(data, 0); members.Next(); {
			seen = append(append(seen, members.Key()...), members.Bytes()...)
		}
	})
	if want := `id1name"春城 a long enough string"oktruenofalsexnullf-0.5e+10l[1,[2,{}],[]]`; string(seen) != want || allocations > 0 {
		t.Errorf("got %s with %v allocations", seen, allocations)
	}
}
