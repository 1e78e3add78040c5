package charset

import (
	"bytes"
	"testing"
	"unicode/utf8"
)

func named(t testing.TB, name string) *Charset {
	t.Helper()
	c, err := Lookup(name)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestNames(t *testing.T) {
	for name, want := range map[string]string{"utf8": "春", "GBK": "\xb4\xba", "gb2312": "\xb4\xba", "cp936": "\xb4\xba", "Big5": "\xac\x4b", "utf_16le": "%f"} {
		if got, lacking := named(t, name).Encode(nil, []byte("春")); string(got) != want || lacking >= 0 {
			t.Errorf("%s gives %q", name, got)
		}
	}
	for _, name := range []string{"klingon", "ISO-2022-JP", "ISO-2022-KR"} {
		if _, err := Lookup(name); err == nil {
			t.Errorf("%s is accepted", name)
		}
	}
}

func TestNothingIsReplaced(t *testing.T) {
	if _, lacking := named(t, "GBK").Encode(nil, []byte("春😀")); lacking != 3 {
		t.Errorf("the lacking character is at %d", lacking)
	}
	for _, bad := range []string{"\xaa\xa1", "a\x81", "\x81\nb"} {
		text, _ := named(t, "GBK").Decode(nil, []byte(bad), true)
		if utf8.Valid(text) || string(named(t, "GBK").Restore(nil, text)) != bad {
			t.Errorf("%q decodes to %q", bad, text)
		}
	}
	if text, _ := named(t, "GB18030").Decode(nil, []byte("\x84\x31\xa4\x37"), true); string(text) != "\ufffd" {
		t.Errorf("a true U+FFFD decodes to %q", text)
	}
}

// Ranges and line numbers rest on this.
func FuzzDecodingKeepsLineFeeds(f *testing.F) {
	f.Add([]byte("\x81\n\x81\x30\n\x8f\xa1\n\x8e\n\x81\x30\x81\n"))
	f.Add([]byte("seven b\xd6|and then some plain text \x81\x30\x81\x30 and more of it\xb4"))
	f.Fuzz(func(t *testing.T, encoded []byte) {
		for _, name := range []string{"GBK", "GB18030", "Big5", "Shift_JIS", "EUC-JP", "EUC-KR", "windows-1252"} {
			c := named(t, name)
			text, used := c.Decode(nil, encoded, true)
			if plain, _ := (&Charset{encoding: c.encoding}).Decode(nil, encoded, true); !bytes.Equal(plain, text) {
				t.Errorf("%s decodes %q to %q, but to %q when it copies ASCII", name, encoded, plain, text)
			}
			if !c.Keeps("\n") || used != len(encoded) || bytes.Count(text, []byte("\n")) != bytes.Count(encoded, []byte("\n")) {
				t.Errorf("%s decodes %q to %q", name, encoded, text)
			}
		}
	})
}
