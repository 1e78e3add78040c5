package streamwriter_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/enginetest"
	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/plugins/streamwriter"
)

var schema = record.Schema{{Name: "id", Type: record.Type{Kind: record.Int64}}, {Name: "note", Type: record.Type{Kind: record.String}}}

func run(t *testing.T, writer engine.Plugin[engine.Writer], rows [][]any, parameters string, errorLimit int) enginetest.Result {
	t.Helper()
	return runWith(t, writer, rows, parameters, errorLimit, engine.Options{})
}

func runWith(t *testing.T, writer engine.Plugin[engine.Writer], rows [][]any, parameters string, errorLimit int, opts engine.Options) enginetest.Result {
	t.Helper()
	registry := engine.Registry{Readers: []engine.Plugin[engine.Reader]{enginetest.Rows(schema, rows)}, Writers: []engine.Plugin[engine.Writer]{writer}}
	return enginetest.RunWith(t, registry, fmt.Sprintf(`{"job": {"setting": {"speed": {"channel": 4}, "errorLimit": %d}, "content": {
		"reader": {"name": "memreader"}, "writer": {"name": "streamwriter", "parameter": {%s}}}}}`, errorLimit, parameters), opts)
}

// many returns rows enough for several tasks, and their text.
func many() (rows [][]any, text string) {
	var lines strings.Builder
	for i := range 10_000 {
		rows = append(rows, []any{fmt.Sprint(i), "中"})
		fmt.Fprintf(&lines, "%d\t中\n", i)
	}
	return rows, lines.String()
}

func TestPrinting(t *testing.T) {
	rows, text := many()
	if result := run(t, streamwriter.Plugin(), rows, "", 0); result.Stdout != text || result.Bytes.Written != int64(len(text)) {
		t.Errorf("printed %d bytes, or out of order. %s", len(result.Stdout), result.Error)
	}
	for parameters, want := range map[string]string{
		`"encoding": "UTF-8"`:                       "null\ta,b\n",
		`"fieldDelimiter": ",", "nullFormat": "NA"`: "NA,a,b\n",
		`"print": "false"`:                          "",
	} {
		if result := run(t, streamwriter.Plugin(), [][]any{{nil, "a,b"}}, parameters, 0); result.Stdout != want || result.Records.Written != 1 {
			t.Errorf("%s printed %q. %s", parameters, result.Stdout, result.Error)
		}
	}
}

// twice commits a second time, as a rerun does after a kill.
type twice struct{ engine.Writer }

func (w twice) Commit(ctx context.Context, state json.RawMessage, receipts []engine.Receipt) (engine.Outcome, error) {
	if outcome, err := w.Writer.Commit(ctx, state, receipts); err != nil {
		return outcome, err
	}
	return w.Writer.Commit(ctx, state, receipts)
}

type wrapping struct {
	wrap func(engine.Writer) engine.Writer
}

func (w *wrapping) New(p *job.Params, env *engine.Env) engine.Writer {
	settings := streamwriter.Plugin().Settings()
	p.Decode(settings)
	return w.wrap(settings.New(p, env))
}

func wrapped(wrap func(engine.Writer) engine.Writer) engine.Plugin[engine.Writer] {
	return engine.Plugin[engine.Writer]{Names: streamwriter.Plugin().Names, Settings: func() engine.Settings[engine.Writer] { return &wrapping{wrap} }}
}

func TestFileIsReplacedOnlyOnCommit(t *testing.T) {
	rows, text := many()
	plain := streamwriter.Plugin()
	repeating := wrapped(func(w engine.Writer) engine.Writer { return twice{w} })
	shifting := [][]any{{"1", "a\tb"}, {"2", "ok"}, {"3", "a\nb"}}
	for name, c := range map[string]struct {
		writer      engine.Plugin[engine.Writer]
		rows        [][]any
		more        string
		limit, exit int
		want        string
	}{
		"in order":           {plain, rows, "", 0, 0, text},
		"a repeated commit":  {repeating, rows, "", 0, 0, text},
		"too many dirty":     {plain, shifting, "", 1, 3, "old"},
		"dirty but allowed":  {plain, shifting, "", 2, 0, "2\tok\n"},
		"nothing to write":   {plain, nil, "", 0, 1, "old"},
		"emptied on purpose": {plain, nil, `"allowEmpty": true`, 0, 0, ""},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			file := filepath.Join(dir, "out.txt")
			if err := os.WriteFile(file, []byte("old"), 0o600); err != nil {
				t.Fatal(err)
			}
			result := run(t, c.writer, c.rows, fmt.Sprintf(`"path": %q, "fileName": "out.txt", %s`, dir, c.more), c.limit)
			got, err := os.ReadFile(file)
			if err != nil || string(got) != c.want || result.ExitCode != c.exit || result.Stdout != "" {
				t.Errorf("exit code %d, file %.40q, %v. %s", result.ExitCode, got, err, result.Error)
			}
			entries, err := os.ReadDir(dir)
			if err != nil || len(entries) != 1 {
				t.Fatalf("the folder holds %v, %v", entries, err)
			}
			if info, err := entries[0].Info(); err != nil || info.Mode() != 0o600 {
				t.Errorf("the file lost its mode: %v, %v", info, err)
			}
		})
	}
}

func TestBadFileSettings(t *testing.T) {
	for parameters, want := range map[string]string{
		`"path": "d"`:                            "fileName: is needed with path",
		`"fileName": "f"`:                        "path: is needed with fileName",
		`"path": "d", "fileName": "../f"`:        "must be a plain name",
		`"path": "hdfs://nn/d", "fileName": "f"`: "must be on the local disk",
	} {
		if result := run(t, streamwriter.Plugin(), nil, parameters, 0); result.ExitCode != 2 || !strings.Contains(result.Error, want) {
			t.Errorf("%s gave exit code %d: %s", parameters, result.ExitCode, result.Error)
		}
	}
}

func TestAValueThatRunsIntoTheDelimiterIsDirty(t *testing.T) {
	dir := t.TempDir()
	result := run(t, streamwriter.Plugin(), [][]any{{"10", "a"}, {"1", "b0"}}, fmt.Sprintf(`"path": %q, "fileName": "f", "fieldDelimiter": "00"`, dir), 1)
	if got, err := os.ReadFile(filepath.Join(dir, "f")); string(got) != "100b0\n" || result.Records.Dirty != 1 {
		t.Errorf("wrote %q, %v. %s", got, err, result.Error)
	}
}

// dying ends a run just after Begin, before the engine can record it.
type dying struct{ engine.Writer }

func (w dying) Begin(ctx context.Context, run engine.Run) (json.RawMessage, error) {
	_, err := w.Writer.Begin(ctx, run)
	return nil, errors.Join(err, errors.New("killed"))
}

func TestARerunRemovesTheStagingOfARunThatDiedAsItBegan(t *testing.T) {
	dir, opts := t.TempDir(), engine.Options{StateDir: t.TempDir()}
	for _, dies := range []bool{true, false} {
		writer := wrapped(func(w engine.Writer) engine.Writer {
			if dies {
				return dying{w}
			}
			return w
		})
		runWith(t, writer, [][]any{{"1", "a"}}, fmt.Sprintf(`"path": %q, "fileName": "f"`, dir), 0, opts)
	}
	if entries, err := os.ReadDir(dir); len(entries) != 1 || entries[0].Name() != "f" {
		t.Errorf("the folder holds %v, %v", entries, err)
	}
}
