package transfer_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/enginetest"
	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/engine/report"
)

func TestTreeArrivesIdentical(t *testing.T) {
	files := mixed()
	count, size := int64(len(files)), int64(0)
	for _, content := range files {
		size += int64(len(content))
	}
	files["空 目录/inner/"] = ""
	from := files.save(t)
	tree{".sluice/x.staging/0": "x", "_temporary/0/part": "x", "many/b._COPYING_": "x"}.saveIn(t, from)
	for _, pattern := range []string{from, from + "/*"} {
		for _, setting := range []string{`"speed": {"channel": 1}`, `"speed": {"channel": 4, "record": 100000}`, `"speed": {"byte": 900000000}`} {
			to := t.TempDir()
			result := transfer{reader: at(pattern, `"splitSize": "3mb"`), writer: at(to), setting: setting}.succeeds(t)
			files.expectIn(t, to)
			if result.Records != (report.Records{Read: count, Written: count}) || result.Bytes != (report.Bytes{Read: size, Written: size}) || len(result.Outputs) != int(count) {
				t.Errorf("records %+v, bytes %+v, %d outputs", result.Records, result.Bytes, len(result.Outputs))
			}
			notes := strings.Join(result.Notes, " ")
			if !strings.Contains(notes, "/.sluice, ") || !strings.Contains(notes, "/_temporary, ") || !strings.Contains(notes, "b._COPYING_") {
				t.Errorf("notes: %s", notes)
			}
		}
	}
}

func TestNames(t *testing.T) {
	from := tree{"d1/a.txt": "1", "d2/a.txt": "2", "d2/b": "3", "_temporary/c": "4"}.save(t)
	for _, c := range []struct {
		source, writer string
		want           tree
	}{
		{"d1/a.txt", `"path": "TO"`, tree{"a.txt": "1"}},
		{"_temporary", `"path": "TO"`, tree{"c": "4"}},
		{"d?/*.txt", `"path": "TO"`, tree{"d1/a.txt": "1", "d2/a.txt": "2"}},
		{"d2/*.txt", `"path": "TO", "fileName": "new", "suffix": "dat", "markDoneFile": true`, tree{"new.dat": "2", "new.dat.ok": ""}},
		{"d2", `"path": "TO", "markDoneFile": true`, tree{"a.txt": "2", "b": "3", "part.ok": ""}},
		{"d2", `"path": "TO", "suffix": ".txt"`, tree{"a.txt": "2", "b.txt": "3"}},
		{
			"d?/a*", `"path": "TO", "fileName": "x_${filetrans_di_src}", "markDoneFile": true`,
			tree{"d1/x_a.txt": "1", "d1/x_a.txt.ok": "", "d2/x_a.txt": "2", "d2/x_a.txt.ok": ""},
		},
		{
			"d2", `"path": "TO/data", "markDoneFileName": "TO/flags/${filetrans_di_src}_7.ok"`,
			tree{"data/a.txt": "2", "data/b": "3", "flags/a.txt_7.ok": "", "flags/b_7.ok": ""},
		},
		{
			"d2", `"path": "TO/of=${filetrans_di_src}/in", "fileName": "f", "markDoneFile": true`,
			tree{"of=a.txt/in/f": "2", "of=a.txt/in/f.ok": "", "of=b/in/f": "3", "of=b/in/f.ok": ""},
		},
	} {
		to := t.TempDir()
		transfer{reader: at(from + "/" + c.source), writer: `"defaultFS": "file:///", ` + strings.ReplaceAll(c.writer, "TO", to)}.succeeds(t)
		c.want.expectIn(t, to)
	}
}

func TestClashesStopTheCopyBeforeItStarts(t *testing.T) {
	for _, c := range []struct {
		files               tree
		paths, writer, want string
	}{
		{tree{"x/a": "1", "y/a": "2"}, `["FROM/x", "FROM/y"]`, ``, "would both be"},
		{tree{"x/a": "1", "y/a/b": "2"}, `["FROM/x", "FROM/y"]`, ``, "the folder a would both be"},
		{tree{"a": "1", "b": "2"}, `"FROM"`, `"fileName": "one"`, "would both be"},
		{tree{"x/a": "1", "y/a": "2"}, `"FROM"`, `"markDoneFileName": "TO/${filetrans_di_src}.ok"`, "the marker of"},
		{tree{"part.ok": "data"}, `"FROM"`, `"markDoneFile": true`, "the marker would both be"},
		{tree{"sluice": "1"}, `"FROM"`, `"fileName": ".${filetrans_di_src}"`, "keeps for itself"},
		{tree{".SLUICE": "1"}, `"FROM/.SLUICE"`, ``, "keeps for itself"},
		{tree{`..\up`: "1"}, `"FROM"`, ``, "not a name inside"},
		{tree{"a": "1"}, `"FROM"`, `"fileName": ".."`, "not a name inside"},
		{tree{strings.Repeat("n", 255): "1"}, `"FROM"`, `"suffix": "x"`, "255 bytes"},
		{tree{"\xb1\xa8": "1"}, `"FROM"`, ``, "not UTF-8"},
	} {
		to := t.TempDir()
		fill := strings.NewReplacer("FROM", "file://"+c.files.save(t), "TO", to).Replace
		expectFailure(t, transfer{reader: fill(`"path": ` + c.paths), writer: at(to+"/out", fill(c.writer))}.run(t), 1, c.want)
		tree{}.expectIn(t, to)
	}
}

func TestFaults(t *testing.T) {
	from, to := tree{"a": "1"}.save(t), t.TempDir()
	plain := transfer{reader: at(from), writer: at(to)}.text()
	with := func(reader, writer string) string {
		return transfer{reader: at(from, reader), writer: at(to, writer)}.text()
	}
	const copies = `"syncMode": "copy", `
	last := strings.LastIndex(plain, copies)
	records := func(text string) string { return strings.ReplaceAll(text, copies, "") }
	for text, want := range map[string]string{
		strings.Replace(plain, copies, "", 1):   "on the writer only",
		plain[:last] + plain[last+len(copies):]: "on the reader only",
		strings.Replace(plain, `"writer":`, `"transformer": [{"name": "expr", "parameter": {"filter": "true"}}], "writer":`, 1): "no transformer",
		with(`"skipHeader": true`, ``):                                                                  "skipHeader cannot apply",
		with(`"encoding": "gbk"`, ``):                                                                   "encoding cannot apply",
		with(`"column": [{"index": 0}]`, ``):                                                            "column cannot apply",
		with(``, `"compress": "gzip"`):                                                                  "compress cannot apply",
		with(``, `"fileType": "parquet"`):                                                               "fileType cannot apply",
		with(``, `"header": ["a"]`):                                                                     "header cannot apply",
		with(``, `"partitionBy": "dt"`):                                                                 "partitionBy cannot apply",
		with(``, `"fileName": "../${filetrans_di_src}"`):                                                "cannot hold",
		records(with(``, `"markDoneFileName": "${filetrans_di_src}.ok"`)):                               "copied whole",
		records(with(`"fileFormat": "binary"`, ``)):                                                     "set syncMode",
		transfer{reader: at(from + "/${filetrans_di_src}"), writer: at(to)}.text():                      "on the writer",
		transfer{reader: at(from), writer: at(to+"/${filetrans_di_src}", `"writeMode": "swap"`)}.text(): "use overwrite",
	} {
		expectFailure(t, enginetest.Run(t, registry(), text), 2, want)
	}
	tree{}.expectIn(t, to)
	const idle = `"fileType": "binary", "encoding": "utf-8", "compress": "none", "column": ["*"]`
	transfer{reader: at(from, idle, `"skipHeader": "false"`), writer: at(to, idle)}.succeeds(t)
}

func TestWriteModes(t *testing.T) {
	old := tree{"a": "old", "d/b": "old", "d/other": "old", "e/c": "old", "keep/": "", "_SUCCESS": ""}
	files := tree{"a": "new", "d/b": "", "d/n": "new", "keep/": "", "_SUCCESS": ""}
	merged := tree{"a": "new", "d/b": "", "d/n": "new", "d/other": "old", "e/c": "old", "keep/": "", "_SUCCESS": ""}
	from := files.save(t)
	in := func(mode, to string) transfer {
		return transfer{reader: at(from), writer: at(to, fmt.Sprintf(`"writeMode": %q`, mode))}
	}
	for mode, want := range map[string]tree{"append": nil, "nonConflict": nil, "overwrite": merged, "truncate": merged, "swap": files} {
		to := old.saveIn(t, t.TempDir()+"/out")
		if want == nil {
			expectFailure(t, in(mode, to).run(t), 1, "replaces nothing")
			want = old
		} else if result := in(mode, to).succeeds(t); !strings.Contains(strings.Join(result.Notes, " "), "of old output") {
			t.Errorf("%s: notes %q", mode, result.Notes)
		}
		want.expectIn(t, to)
	}
	t.Run("append renews a marker", func(t *testing.T) {
		to := tree{"_SUCCESS": "", "d/other": "old", "e/c": "old"}.save(t)
		in("append", to).succeeds(t)
		merged.expectIn(t, to)
	})
	t.Run("swap file by file", func(t *testing.T) {
		to, link := old.save(t), t.TempDir()+"/link"
		must(t, os.Symlink(to, link))
		in("swap", link).succeeds(t)
		files.expectIn(t, to)
	})
	t.Run("refusals", func(t *testing.T) {
		expectFailure(t, in("overwrite", from).run(t), 1, "which it reads")
		expectFailure(t, in("overwrite", tree{"a/x": ""}.save(t)).run(t), 1, "is a folder")
		expectFailure(t, in("overwrite", tree{"d": ""}.save(t)).run(t), 1, "is a file")
		to, outside := t.TempDir(), old.save(t)
		must(t, os.Symlink(outside, to+"/link"))
		expectFailure(t, in("swap", to).run(t), 1, "is a link")
		expectFailure(t, transfer{reader: at(t.TempDir()), writer: at(outside, `"writeMode": "swap"`)}.run(t), 1, "allowEmpty")
		old.expectIn(t, outside)
		files.expectIn(t, from)
	})
}

// slowly copies two tasks, and calls act once while the second is under way.
func slowly(from, to string, act func()) transfer {
	var once sync.Once
	return transfer{
		reader: at(from, `"splitSize": "1mb"`), writer: at(to, `"markDoneFile": true`), setting: `"speed": {"channel": 1, "byte": 3000000}`,
		options: engine.Options{Progress: func(p report.Progress) {
			if p.Records == 1 && p.Bytes > 1<<20 && p.Done > 0 {
				once.Do(act)
			}
		}},
	}
}

func TestResume(t *testing.T) {
	files := tree{"a": noise(1, 1000), "b": noise(2, 5<<20)}
	from, to := files.save(t), t.TempDir()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	j := slowly(from, to, stop)
	j.options.StateDir = t.TempDir()
	first := registry().Run(ctx, []*job.Job{job.Parse("job.json", []byte(j.text()), job.Options{})}, j.options)
	if shown, _ := filepath.Glob(to + "/[^.]*"); first.ExitCode == 0 || len(shown) > 0 || first.Seconds.Throttled == 0 {
		t.Fatalf("exit %d, throttled for %v s, and the target shows %q", first.ExitCode, first.Seconds.Throttled, shown)
	}
	j.setting = ""
	if second := j.succeeds(t); second.Tasks.Resumed != 1 || second.Records.Written != 2 {
		t.Errorf("tasks %+v, records %+v", second.Tasks, second.Records)
	}
	files["part.ok"] = ""
	files.expectIn(t, to)
}

func TestSourceThatChangesIsNotPublished(t *testing.T) {
	from, to := tree{"a": "1", "b": noise(2, 4<<20)}.save(t), t.TempDir()
	replacement := tree{"b": noise(3, 4<<20)}.save(t)
	result := slowly(from, to, func() {
		if err := os.Rename(replacement+"/b", from+"/b"); err != nil {
			t.Error(err)
		}
	}).run(t)
	expectFailure(t, result, 1, "the file changed")
	if shown, _ := filepath.Glob(to + "/[^.]*"); len(shown) > 0 {
		t.Errorf("the target shows %q", shown)
	}
}

func TestCheckAndPreview(t *testing.T) {
	to := tree{"a": "old"}.save(t)
	text := transfer{reader: at(tree{"a": "1", "b": ""}.save(t)), writer: at(to, `"writeMode": "overwrite", "markDoneFileName": "${filetrans_di_src}.ok"`)}.text()
	err := registry().Look(t.Context(), job.Parse("job.json", []byte(text), job.Options{}), engine.Options{}, func(b engine.Bound) error {
		effects, err := b.Effects(t.Context())
		want := []string{"Would copy 2 files into", "Would replace 1 file (3 bytes)", "Would write 2 markers"}
		if err != nil || !slices.EqualFunc(effects, want, strings.HasPrefix) {
			t.Errorf("effects %q: %v", effects, err)
		}
		_, err = b.Preview(t.Context(), 5)
		return err
	})
	if engine.ExitCode(err) != 2 || !strings.Contains(err.Error(), "no rows") {
		t.Errorf("preview: %v", err)
	}
	tree{"a": "old"}.expectIn(t, to)
}
