package archive_test

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/sluice/sluice/plugins/archive"
	"github.com/sluice/sluice/test/testenv"
)

func TestAnotherProgramSharesTheFormat(t *testing.T) {
	first := []string{doc("a", 1, "old"), doc("_b", 1, "中文"), doc("c", 2, "old"), doc("c", 3, "new")}
	update := doc("a", 1, "new")
	newest := []string{update, first[1], first[3]}
	for _, layout := range []string{"parts", "files"} {
		setUp := func(t *testing.T) *fixture {
			f := onDisk(t)
			f.writer = `"idColumn": "doc_id", "timeColumn": "ts", "indexColumns": ["title", "tags", "ts"], "layout": "` + layout + `"`
			return f
		}
		t.Run(layout+" from sluice", func(t *testing.T) {
			f := setUp(t)
			f.store(first...)
			f.store(update)
			f.same(split(testenv.Python(t, "testdata/peer.py", "read", f.root, f.indexURL())), newest)
			f.holds(5, newest...)
			if old, _ := os.ReadFile(f.root + "/2024/03/01/a.json"); layout == "files" && string(old) != first[0] {
				t.Errorf("the old bytes are now %s", old)
			}
			f.rebuild()
			f.holds(5, newest...)
		})
		t.Run(layout+" to sluice", func(t *testing.T) {
			f, stored := setUp(t), map[string]int{"parts": 5, "files": 4}[layout]
			testenv.Python(t, "testdata/peer.py", "write", f.root, f.indexURL(), layout, f.input(append(first, update)...))
			f.holds(stored, newest...)
			f.rebuild()
			f.holds(stored, newest...)
			ours := doc("c", 1, "ours")
			f.store(ours)
			f.rebuild()
			f.holds(stored+1, update, first[1], ours)
		})
	}
}

func TestDamageIsNamed(t *testing.T) {
	f := onDisk(t)
	good := doc("b", 1, "whole")
	f.store(doc("a", 1, "stale"), doc("a", 1, "flip"), good, doc("c", 2, "lost"))
	part := glob(f.root + "/2024/03/01/part-*")[0]
	text, err := os.ReadFile(part)
	f.check(err)
	text[bytes.Index(text, []byte("flip"))] ^= 1
	f.check(os.WriteFile(part, text, 0o600))
	f.check(os.Remove(glob(f.root + "/2024/03/02/part-*")[0]))
	f.check(os.WriteFile(f.root+"/2024/03/01/part-0000.log", []byte("\x00\x00\x00\x09{}"), 0o600))
	f.same(f.problems(), []string{"bad-checksum a", "dangling-pointer c", "bad-record "})

	f.limit = "2"
	lines, result := f.export("", "json")
	f.same(lines, []string{good})
	if d := result.DirtyLines[0]; d.ID != "a" || d.Cause != "bad-checksum" || !strings.Contains(d.Message, part) {
		t.Errorf("%+v", d)
	}

	f.deleteIndex()
	tally, err := f.open().Reindex(t.Context(), func(*archive.Problem) {})
	f.check(err)
	if document, err := f.open().Get(t.Context(), "a"); tally.Problems != 3 || err == nil || document.JSON != nil {
		t.Errorf("an older version stands in for a damaged one: %+v, %s", tally, document.JSON)
	}
}

func TestPointersAreNotTrusted(t *testing.T) {
	f := onDisk(t)
	good := doc("a", 1, "good")
	f.store(good)
	part, outside := glob(f.root + "/2024/03/01/part-*")[0], f.root+"-private"
	f.check(os.WriteFile(outside, []byte(`{"private":1}`), 0o600))
	var want []string
	for id, pointer := range map[string]map[string]any{
		"sibling":  {"hdfs_path": outside},
		"dots":     {"hdfs_path": f.root + "/2024/../../archive-private"},
		"hidden":   {"hdfs_path": f.root + "/.archive/versions"},
		"huge":     {"hdfs_path": part, "offset": 0, "length": 1 << 30},
		"negative": {"hdfs_path": part, "offset": -1, "length": 10},
		"short":    {"hdfs_path": part, "offset": 1, "length": 2},
		"none":     {"title": "no pointer"},
	} {
		testenv.JSON(t, "PUT", f.indexURL()+"/_doc/"+id+"?refresh=true", pointer, nil)
		want = append(want, "bad-pointer "+id)
	}
	testenv.JSON(t, "PUT", f.indexURL()+"/_doc/far?refresh=true", map[string]any{"hdfs_path": part, "offset": 1<<63 - 1, "length": 10}, nil)
	f.same(f.problems(), append(want, "dangling-pointer far"))
	f.limit = "8"
	lines, _ := f.export("", "json")
	f.same(lines, []string{good})
}

func TestANewerFormatIsRefused(t *testing.T) {
	f := onDisk(t)
	f.store(doc("a", 1, "x"))
	f.check(os.WriteFile(glob(f.root + "/2024/03/01/.part-*.idx")[0], []byte(`{"format":2}`+"\n"), 0o600))
	if _, err := f.open().Verify(t.Context(), func(*archive.Problem) {}); err == nil || !strings.Contains(err.Error(), "format 2") {
		t.Error(err)
	}
}
