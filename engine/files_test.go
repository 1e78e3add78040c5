package engine_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/enginetest"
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
