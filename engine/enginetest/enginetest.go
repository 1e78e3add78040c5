// Package enginetest runs jobs in tests, and has plugins that keep their records in memory.
package enginetest

import (
	"bytes"
	"encoding/json"
	"log/slog"
	"os"
	"testing"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/engine/report"
)

// Result is a run's report, with all else that it put out.
type Result struct {
	*report.Report
	DirtyLines  []engine.DirtyLine
	Stdout, Log string
}

// Run runs a job with a state folder of its own.
func Run(t testing.TB, registry engine.Registry, jobText string) Result {
	t.Helper()
	return RunWith(t, registry, jobText, engine.Options{})
}

// RunWith runs a job with options. Runs that share a StateDir can resume one another.
func RunWith(t testing.TB, registry engine.Registry, jobText string, opts engine.Options) Result {
	t.Helper()
	var stdout, log bytes.Buffer
	opts.Stdout, opts.Log = &stdout, slog.New(slog.NewTextHandler(&log, nil))
	if opts.StateDir == "" {
		opts.StateDir = t.TempDir()
	}
	parsed := job.Parse("job.json", []byte(jobText), job.Options{})
	result := Result{Report: registry.Run(t.Context(), []*job.Job{parsed}, opts)}
	result.Stdout, result.Log = stdout.String(), log.String()
	if _, err := os.Stat(result.Dirty.File); err == nil {
		result.DirtyLines = ReadDirty(t, result.Dirty.File)
	}
	return result
}

// ReadDirty reads a dirty file on the local disk.
func ReadDirty(t testing.TB, path string) []engine.DirtyLine {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var lines []engine.DirtyLine
	for text := range bytes.Lines(content) {
		var line engine.DirtyLine
		if err := json.Unmarshal(text, &line); err != nil {
			t.Fatalf("dirty line %q: %v", text, err)
		}
		lines = append(lines, line)
	}
	return lines
}
