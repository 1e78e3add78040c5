package archive_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/enginetest"
	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/plugins/archive"
	"github.com/sluice/sluice/plugins/archivereader"
	"github.com/sluice/sluice/plugins/archivewriter"
	"github.com/sluice/sluice/plugins/hdfsreader"
	"github.com/sluice/sluice/plugins/hdfswriter"
	"github.com/sluice/sluice/test/testenv"
)

var registry = engine.Registry{
	Readers: append(hdfsreader.Plugins(), archivereader.Plugin()),
	Writers: append(hdfswriter.Plugins(), archivewriter.Plugin()),
}

// fixture is one archive, and the settings of its jobs.
type fixture struct {
	*testing.T
	fs, root, server, index string
	endpoint, writer, limit string
}

const usualColumns = `"idColumn": "doc_id", "timeColumn": "ts", "indexColumns": ["title", {"name": "tags", "type": "keyword"}, "ts"]`

func onDisk(t *testing.T) *fixture {
	server := testenv.Search(t)
	return &fixture{
		T: t, fs: "file:///", root: filepath.Join(t.TempDir(), "archive"), server: server, index: testenv.Index(t, server),
		endpoint: server, writer: usualColumns, limit: "0",
	}
}

func onHDFS(t *testing.T) *fixture {
	f := onDisk(t)
	f.fs, f.root = testenv.HDFS(t), testenv.HDFSDir(t)+"/archive"
	return f
}

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) indexURL() string { return f.server + "/" + f.index }
func (f *fixture) deleteIndex()     { testenv.JSON(f, "DELETE", f.indexURL(), nil, nil) }

func (f *fixture) plugin(name, more string) string {
	return fmt.Sprintf(`{"name": %q, "parameter": {"defaultFS": %q, "path": %q, "endpoint": %q, "index": %q, %s}}`, name, f.fs, f.root, f.endpoint, f.index, more)
}

func (f *fixture) job(reader, writer string) string {
	return fmt.Sprintf(`{"common": {"column": {"timeZone": "UTC"}}, "job": {"setting": {"speed": {"channel": 3}, "errorLimit": {"record": %s}},
		"content": [{"reader": %s, "writer": %s}]}}`, f.limit, reader, writer)
}

func files(name, path, fileType, more string) string {
	return fmt.Sprintf(`{"name": %q, "parameter": {"defaultFS": "file:///", "path": %q, "fileType": %q, %s}}`, name, path, fileType, more)
}

func (f *fixture) storeJob(input string) string {
	return f.job(files("hdfsreader", input, "json", ""), f.plugin("archivewriter", f.writer))
}

func (f *fixture) input(lines ...string) string {
	name := filepath.Join(f.TempDir(), "input")
	f.check(os.WriteFile(name, []byte(strings.Join(lines, "\n")+"\n"), 0o600))
	return name
}

func (f *fixture) run(jobText string) enginetest.Result {
	f.Helper()
	result := enginetest.Run(f, registry, jobText)
	if result.ExitCode != 0 {
		f.Fatalf("exit %d: %s\n%+v", result.ExitCode, result.Error, result.DirtyLines)
	}
	return result
}

func (f *fixture) store(lines ...string) enginetest.Result {
	f.Helper()
	return f.run(f.storeJob(f.input(lines...)))
}

// export returns the sorted lines that the reader gives a writer of files.
func (f *fixture) export(reader, fileType string) (lines []string, result enginetest.Result) {
	f.Helper()
	out := f.TempDir()
	result = f.run(f.job(f.plugin("archivereader", reader), files("hdfswriter", out, fileType, "")))
	for _, name := range glob(out + "/part*") {
		text, err := os.ReadFile(name)
		f.check(err)
		lines = append(lines, split(string(text))...)
	}
	slices.Sort(lines)
	return lines, result
}

func glob(pattern string) []string {
	names, _ := filepath.Glob(pattern)
	return names
}

func split(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == '\n' })
}

func (f *fixture) open() *archive.Archive {
	f.Helper()
	a, err := archive.Open(job.Parse("job.json", []byte(f.storeJob("/in/${undefined}")), job.Options{}), archive.Options{})
	f.check(err)
	f.Cleanup(func() { _ = a.Close() })
	return a
}

func (f *fixture) same(got, want []string) {
	f.Helper()
	if got, want = slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)); !slices.Equal(got, want) {
		f.Fatalf("got %d:\n%.3000s\nwant %d:\n%.3000s", len(got), strings.Join(got, "\n"), len(want), strings.Join(want, "\n"))
	}
}

// holds checks the newest versions, and that verify passes and counts that many stored records.
func (f *fixture) holds(stored int, want ...string) {
	f.Helper()
	got, _ := f.export("", "json")
	f.same(got, want)
	tally, err := f.open().Verify(f.Context(), func(p *archive.Problem) { f.Error(p) })
	f.check(err)
	if tally.Records != int64(stored) || tally.Pointers != int64(len(want)) {
		f.Fatalf("%+v, want %d records and %d pointers", tally, stored, len(want))
	}
}

// problems returns what verify finds, as cause and id.
func (f *fixture) problems() (found []string) {
	f.Helper()
	_, err := f.open().Verify(f.Context(), func(p *archive.Problem) { found = append(found, p.Cause+" "+p.ID) })
	f.check(err)
	return found
}

func (f *fixture) rebuild() {
	f.Helper()
	f.deleteIndex()
	_, err := f.open().Reindex(f.Context(), func(p *archive.Problem) { f.Error(p) })
	f.check(err)
}

func (f *fixture) lacks(id string) {
	f.Helper()
	if document, err := f.open().Get(f.Context(), id); !errors.Is(err, archive.ErrNotFound) {
		f.Fatalf("%s: %s, %v", id, document.JSON, err)
	}
}

func date(day int) time.Time { return time.Date(2024, 3, day, 12, 0, 0, 0, time.UTC) }

// doc has spacing, escapes and digits that any re-encoding would change.
func doc(id string, day int, title string) string {
	return fmt.Sprintf(`{"doc_id":%q, "title": %q,"tags":["all","day%d"],"ts":%q,"body":{"n":1.10000000000000000001,"s":"\u00e9<é>"}}`,
		id, title, day, date(day).Format(time.RFC3339))
}
