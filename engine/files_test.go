package engine_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/enginetest"
	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/engine/report"
	"github.com/sluice/sluice/plugins/hdfsreader"
	"github.com/sluice/sluice/plugins/hdfswriter"
)

// site runs jobs on the files of a directory.
type site struct {
	*testing.T
	dir  string
	opts engine.Options
}

var fileRegistry = engine.Registry{Readers: hdfsreader.Plugins(), Writers: hdfswriter.Plugins()}

func newSite(t *testing.T, files map[string]string) *site {
	s := &site{t, t.TempDir(), engine.Options{StateDir: t.TempDir()}}
	t.Chdir(s.dir)
	for name, content := range files {
		s.write(name, content)
	}
	return s
}

func (s *site) write(name, content string) {
	s.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, []byte(content), 0o600)); err != nil {
		s.Fatal(err)
	}
}

// moving is an entry, given the parameters of its reader and writer.
func moving(reader, writer string) string {
	return `{"reader": {"name": "hdfsreader", "parameter": {"defaultFS": "file:///", ` + reader + `}},
		"writer": {"name": "hdfswriter", "parameter": {"defaultFS": "file:///", ` + writer + `}}}`
}

func jobOf(setting string, entries ...string) string {
	return `{"job": {"setting": {` + setting + `}, "content": [` + strings.Join(entries, ",") + `]}}`
}

func (s *site) run(setting string, entries ...string) enginetest.Result {
	s.Helper()
	return enginetest.RunWith(s, fileRegistry, jobOf(setting, entries...), s.opts)
}

func TestAWarningFromPlanningIsLoggedOnce(t *testing.T) {
	s := newSite(t, map[string]string{"in/dt=1/a.json": `{"a": 1}`})
	result := s.run(`"owner": "me"`,
		moving(`"path": "in"`, `"path": "whole", "fileType": "json"`),
		moving(`"path": "in", "column": ["a", "rare"]`, `"path": "columns", "fileType": "csv"`))
	equal(t, "error", result.Error, "")
	for _, warning := range []string{"unknown key", "without the partition columns dt", "may be null in every record"} {
		equal(t, warning, strings.Count(result.Log, warning), 1)
	}
}

func TestAnEntryDoesNotReadWhatAnEarlierOneFailedToWrite(t *testing.T) {
	const (
		first  = `"path": "in.csv", "column": ["dt", {"name": "n", "type": "int"}]`
		byDay  = `"path": "mid", "fileType": "csv", "writeMode": "overwrite", "partitionBy": ["dt"]`
		swap   = `"path": "mid", "fileType": "csv", "writeMode": "swap"`
		notRun = report.ExitFailed
	)
	for _, c := range []struct {
		writer, reads string
		exit          int
	}{
		{byDay, "mid", notRun}, {byDay, "mid/dt=1", notRun}, {byDay, "mid/dt=*", notRun}, {byDay, "m*d", notRun},
		{byDay, "mid/other", 0}, {swap, "mid/other", notRun}, {swap, "middle", 0}, {swap, "*dle", 0},
	} {
		t.Run(c.reads, func(t *testing.T) {
			s := newSite(t, map[string]string{"in.csv": "dt,n\n1,x\n", "mid/dt=1/part__old": "7\n", "middle/a": "8\n", "mid/other/a": "9\n"})
			entries := []string{moving(first, c.writer), moving(fmt.Sprintf(`"path": %q, "fileType": "csv"`, c.reads), `"path": "out", "fileType": "csv"`)}
			second := s.run("", entries...).Jobs[1]
			equal(t, "exit code", second.ExitCode, c.exit)
			equal(t, second.Error, strings.HasPrefix(second.Error, "not run"), c.exit == notRun)
			if c.exit == notRun {
				apart := engine.Apart{
					Registry: fileRegistry, Job: job.Parse("job.json", []byte(jobOf("", entries...)), job.Options{}),
					Work: engine.LocalFolder(t.TempDir()), Options: s.opts,
				}
				equal(t, "exit code of a plan", apart.Plan(t.Context()).Jobs[1].ExitCode, report.ExitBadJob)
			}
		})
	}
}

func TestAnEntryThatWaitsOnAnOutageEndsAsAnOutage(t *testing.T) {
	s := newSite(t, map[string]string{"in.csv": "1\n"})
	result := s.run("",
		moving(`"path": "in.csv", "waitFor": {"path": "in.ok", "timeout": "1ms"}`, `"path": "mid", "fileType": "csv"`),
		moving(`"path": "mid", "fileType": "csv"`, `"path": "out", "fileType": "csv"`))
	equal(t, result.Error, result.ExitCode, report.ExitOutage)
}

const badNumbers = `"path": "in.csv", "column": [{"name": "n", "type": "int"}]`

func TestJobsThatSpellOneDirtyFileDifferentlyShareIt(t *testing.T) {
	s := newSite(t, map[string]string{"in.csv": "n\n1\nx\n"})
	var jobs []*job.Job
	for i, name := range []string{"dirty.jsonl", "./dirty.jsonl", "file://" + s.dir + "/dirty.jsonl"} {
		text := jobOf(fmt.Sprintf(`"errorLimit": 1, "dirtyFile": %q`, name), moving(badNumbers, fmt.Sprintf(`"path": "out%d", "fileType": "csv"`, i)))
		jobs = append(jobs, job.Parse("job.json", []byte(text), job.Options{}))
	}
	equal(t, "error", fileRegistry.Run(t.Context(), jobs, s.opts).Error, "")
	equal(t, "dirty lines", len(enginetest.ReadDirty(t, "dirty.jsonl")), len(jobs))
}

func TestAReplayedFileIsNotOverwrittenUnderAnotherName(t *testing.T) {
	s := newSite(t, map[string]string{"in.csv": "n\n1\nx\n"})
	entry := moving(badNumbers, `"path": "out", "fileType": "csv"`)
	s.opts.DirtyFile = "dirty.jsonl"
	equal(t, "error", s.run(anyDirty, entry).Error, "")
	equal(t, "linking", os.Symlink("dirty.jsonl", "latest.jsonl"), nil)
	for _, s.opts.Replay = range []string{"latest.jsonl", "file://" + s.dir + "/dirty.jsonl"} {
		equal(t, s.opts.Replay, s.run(anyDirty, entry).ExitCode, report.ExitBadJob)
	}
}

func TestAReplayOfAnotherJobsRecordsSaysSo(t *testing.T) {
	s := newSite(t, map[string]string{"in.csv": "n\n1\n", "dirty.jsonl": `{"source": "in.csv", "job": "old.json#2", "record": "2"}`})
	s.opts.Replay = "dirty.jsonl"
	result := s.run("", moving(badNumbers, `"path": "out", "fileType": "csv"`))
	equal(t, result.Log, strings.Contains(result.Log, "no record of job.json, though it has some of old.json#2"), true)
}

func TestTheDirtyFileNeitherReplacesTheInputNorStaysOpenToAll(t *testing.T) {
	const input = "n\n1\nx\n"
	s := newSite(t, map[string]string{"in.csv": input, "dirty.jsonl": "older"})
	entry := moving(badNumbers, `"path": "out", "fileType": "csv"`)
	s.opts.DirtyFile = "./in.csv"
	equal(t, "exit code", s.run(anyDirty, entry).ExitCode, report.ExitBadJob)
	kept, _ := os.ReadFile("in.csv")
	equal(t, "input", string(kept), input)

	s.opts.DirtyFile = "dirty.jsonl"
	equal(t, "opening up", os.Chmod("dirty.jsonl", 0o644), nil)
	equal(t, "error", s.run(anyDirty, entry).Error, "")
	info, _ := os.Stat("dirty.jsonl")
	equal(t, "mode", info.Mode().Perm(), 0o600)
}
