package delimited

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/plugins/internal/filestore"
	"github.com/sluice/sluice/plugins/internal/format"
)

type keys = map[string]any

type (
	commonRead  = format.ReadSettings
	commonWrite = format.WriteSettings
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// bind decodes settings as a job would, and calls build with them.
func bind(t testing.TB, settings keys, into any, build func(*job.Params, *engine.Env)) {
	t.Helper()
	if settings == nil {
		settings = keys{}
	}
	text := fmt.Sprintf(`{"job": {"content": {"reader": {"name": "r", "parameter": %s}, "writer": {"name": "w"}}}}`, must(json.Marshal(settings)))
	parsed := job.Parse("job.json", []byte(text), job.Options{})
	p := parsed.Entries[0].Reader.Params
	p.Decode(into)
	build(p, &engine.Env{Log: slog.New(slog.DiscardHandler), MaxRecordSize: parsed.MaxRecordSize, Defaults: parsed.Defaults})
	if faults := parsed.Faults(); len(faults) > 0 {
		t.Fatal(faults)
	}
}

func saved(t testing.TB, content []byte) filestore.Info {
	t.Helper()
	path := filepath.Join(t.TempDir(), "data")
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return restat(t, filestore.Info{Path: path})
}

func restat(t testing.TB, file filestore.Info) filestore.Info {
	return must(filestore.Local().Stat(t.Context(), file.Path))
}

// reading is one way to read a file.
type reading struct {
	dialect                 Dialect
	settings                keys
	columns                 []format.Selector
	split, chunk, maxRecord int
}

// result is all that a reading gave. Each value is nil or a string.
type result struct {
	rows    [][]any
	places  [][2]int64 // line and offset of every record
	rejects []string   // line, cause and record
	parts   int
}

func (r reading) decoder(t testing.TB) (d format.Decoder) {
	var s struct {
		commonRead
		ReadSettings
	}
	bind(t, r.settings, &s, func(p *job.Params, env *engine.Env) {
		if r.maxRecord > 0 {
			env.MaxRecordSize = r.maxRecord
		}
		d = NewDecoder(r.dialect, s.commonRead, s.ReadSettings, filestore.Local(), p, env)
	})
	return d
}

func (r reading) read(t testing.TB, file filestore.Info) (got result, err error) {
	t.Helper()
	d := r.decoder(t)
	layout, err := d.Describe(t.Context(), []filestore.Info{file}, format.Selection{Columns: r.columns})
	if err != nil {
		return got, err
	}
	parts := []format.Part{{File: file}}
	if r.split > 0 {
		if parts, err = d.Split(t.Context(), layout, file, int64(r.split)); err != nil {
			return got, err
		}
	}
	got.parts = len(parts)
	var lines, size int64
	var c engine.Chunk
	for i, part := range parts {
		if i%3 == 2 {
			d = r.decoder(t) // as in another process
		}
		source, err := d.Open(t.Context(), layout, part)
		before := lines
		for err == nil {
			c.Reset()
			c.MaxBytes = r.chunk
			if err = source.Next(t.Context(), &c); err == nil {
				err = source.Decode(&c)
				lines, size = lines+c.Lines, size+c.Bytes
				got.add(&c.Batch, before)
			}
		}
		if source != nil {
			err = errors.Join(err, source.Close())
		}
		if !errors.Is(err, io.EOF) {
			return got, err
		}
		if counted := must(d.(format.LineCounter).CountLines(t.Context(), layout, part)); counted != lines-before {
			t.Errorf("CountLines gives %d, the chunks %d", counted, lines-before)
		}
	}
	if size != file.Size {
		t.Errorf("the chunks stand for %d of %d bytes", size, file.Size)
	}
	return got, nil
}

func (got *result) add(b *record.Batch, linesBefore int64) {
	for row, origin := range b.Origins {
		got.places = append(got.places, [2]int64{origin.Line + linesBefore, origin.Offset})
		for _, reject := range b.Rejects {
			if reject.Origin == row {
				got.rejects = append(got.rejects, fmt.Sprintf("%d %s %s", origin.Line+linesBefore, reject.Cause, b.Text(origin.Record)))
			}
		}
		if b.Dropped(row) {
			continue
		}
		values := make([]any, len(b.Columns))
		for i, c := range b.Columns {
			if c.Nulls[row] == record.Present {
				values[i] = string(c.Text(row))
			}
		}
		got.rows = append(got.rows, values)
	}
}

func newEncoder(t testing.TB, dialect Dialect, settings keys, types []string) (e format.Encoder, converters []*record.Converter) {
	var s struct {
		commonWrite
		WriteSettings
	}
	var defaults record.Defaults
	bind(t, settings, &s, func(p *job.Params, env *engine.Env) {
		e, defaults = NewEncoder(dialect, s.commonWrite, s.WriteSettings, p, env), env.Defaults
	})
	var columns []engine.Output
	for i, name := range types {
		columns = append(columns, engine.Output{Name: fmt.Sprint("c", i), Type: must(record.ParseType(name))})
	}
	for _, c := range must(e.Bind(columns, false)) {
		converters = append(converters, must(record.NewConverter(c.Name, stringType, c.Type, c.Options, defaults)))
	}
	return e, converters
}

func batchOf(converters []*record.Converter, rows [][]any) *record.Batch {
	b := &record.Batch{Origins: make([]record.Origin, len(rows))}
	for i, converter := range converters {
		c := b.NewColumn(stringType, len(rows))
		for row, values := range rows {
			if text, ok := values[i].(string); ok {
				c.SetText(row, []byte(text))
			} else {
				c.Nulls[row] = record.Null
			}
		}
		b.Columns = append(b.Columns, converter.Convert(b, c))
	}
	return b
}

// write returns the file, the rows that are in it, and the causes of the others.
func write(t testing.TB, dialect Dialect, settings keys, types []string, rows [][]any) (content []byte, kept [][]any, causes []record.Cause) {
	t.Helper()
	e, converters := newEncoder(t, dialect, settings, types)
	var out bytes.Buffer
	file := must(e.NewFile(&out))
	var state any
	var written int64
	for len(rows) > 0 {
		some := rows[:min(len(rows), 23)]
		b := batchOf(converters, some)
		if err := e.Encode(b, &state); err != nil {
			t.Fatal(err)
		}
		written += must(file.Append(b, &state))
		for row := range some {
			if !b.Dropped(row) {
				kept = append(kept, some[row])
			}
		}
		for _, reject := range b.Rejects {
			causes = append(causes, reject.Cause)
		}
		rows = rows[len(some):]
	}
	if err := file.Close(); err != nil || written != int64(len(kept)) {
		t.Fatalf("closing gives %v, with %d of %d records written", err, written, len(kept))
	}
	return out.Bytes(), kept, causes
}
