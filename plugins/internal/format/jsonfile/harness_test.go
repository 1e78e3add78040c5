package jsonfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/plugins/internal/filestore"
	"github.com/sluice/sluice/plugins/internal/format"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// configure decodes settings, given as the inside of a "parameter" object.
func configure(t testing.TB, settings string, into any) (*job.Job, *job.Params, *engine.Env) {
	t.Helper()
	j := job.Parse("job.json", []byte(`{"job":{"content":[{"reader":{"name":"r","parameter":{`+settings+`}},"writer":{"name":"w","parameter":{}}}]}}`), job.Options{})
	p := j.Entries[0].Reader.Params
	if p.Decode(into); len(j.Faults()) > 0 {
		t.Fatal(j.Faults())
	}
	return j, p, &engine.Env{Log: slog.New(slog.DiscardHandler), MaxRecordSize: 1 << 20, Defaults: j.Defaults}
}

// reading is one way to read a file.
type reading struct {
	settings     string
	want         format.Selection
	split, chunk int
}

var whole = format.Selection{Documents: true}

func named(names ...string) (want format.Selection) {
	for i, name := range names {
		want.Columns = append(want.Columns, format.Selector{Name: name, Key: fmt.Sprintf("column[%d]", i)})
	}
	return want
}

type result struct {
	job     *job.Job
	decoder format.Decoder
	layout  format.Layout
	parts   int
	// rows has each record as "line:values", with "|" between values and "-" for an absent one, or as "line!cause".
	rows    []string
	offsets []int64
}

func (r reading) read(t testing.TB, dir, content string) (result, error) {
	t.Helper()
	path, store := filepath.Join(dir, "data"), filestore.Local()
	check(t, os.RemoveAll(path)) // writing over a file makes some file systems flush it
	check(t, os.WriteFile(path, []byte(content), 0o600))
	file, err := store.Stat(t.Context(), filepath.ToSlash(path))
	check(t, err)
	type common = format.ReadSettings
	var settings struct {
		common
		ReadSettings
	}
	j, p, env := configure(t, r.settings, &settings)
	got := result{job: j, decoder: NewDecoder(settings.common, settings.ReadSettings, store, p, env)}
	if got.layout, err = got.decoder.Describe(t.Context(), []filestore.Info{file}, r.want); err != nil {
		return got, err
	}
	if r.split == 0 {
		r.split = len(content)
	}
	parts, err := got.decoder.Split(t.Context(), got.layout, file, int64(r.split))
	got.parts = len(parts)
	var linesBefore, stored int64
	for i := 0; i < len(parts) && err == nil; i++ {
		var source engine.Source
		if source, err = got.decoder.Open(t.Context(), got.layout, parts[i]); err != nil {
			break
		}
		var lines int64
		for c := new(engine.Chunk); err == nil; {
			c.Reset()
			c.MaxBytes = r.chunk
			if err = source.Next(t.Context(), c); err == nil {
				lines, stored = lines+c.Lines, stored+c.Bytes
				if err = source.Decode(c); err == nil {
					got.add(&c.Batch, linesBefore)
				}
			}
		}
		check(t, source.Close())
		if linesBefore += lines; errors.Is(err, io.EOF) {
			err = nil
		}
	}
	if err == nil && stored != file.Size {
		t.Fatalf("the chunks stand for %d bytes of %d", stored, file.Size)
	}
	return got, err
}

func (r *result) add(b *record.Batch, linesBefore int64) {
	first := len(r.rows)
	for row, origin := range b.Origins {
		var values []string
		for _, c := range b.Columns {
			switch c.Nulls[row] {
			case record.Absent:
				values = append(values, "-")
			case record.Null:
				values = append(values, "null")
			default:
				values = append(values, string(c.Text(row)))
			}
		}
		r.rows = append(r.rows, fmt.Sprintf("%d:%s", linesBefore+origin.Line, strings.Join(values, "|")))
		r.offsets = append(r.offsets, origin.Offset)
	}
	for _, reject := range b.Rejects {
		r.rows[first+reject.Origin] = fmt.Sprintf("%d!%s", linesBefore+b.Origins[reject.Origin].Line, reject.Cause)
	}
}

// write encodes columns of text, converted to the outputs' types. "-" is absent and "null" is null.
func write(t testing.TB, settings string, outputs []engine.Output, documents bool, rows ...[]string) (string, error) {
	t.Helper()
	type common = format.WriteSettings
	var own struct {
		common
		WriteSettings
	}
	_, p, env := configure(t, settings, &own)
	encoder := NewEncoder(own.common, own.WriteSettings, p, env)
	outputs, err := encoder.Bind(outputs, documents)
	if err != nil {
		return "", err
	}
	b := &record.Batch{Origins: make([]record.Origin, len(rows))}
	for i, output := range outputs {
		c := b.NewColumn(jsonType, len(rows))
		for row, values := range rows {
			c.SetText(row, []byte(values[i]))
			c.Nulls[row] = map[string]record.Presence{"-": record.Absent, "null": record.Null}[values[i]]
		}
		converter, err := record.NewConverter(output.Name, jsonType, output.Type, record.Options{}, env.Defaults)
		check(t, err)
		b.Columns = append(b.Columns, converter.Convert(b, c))
	}
	var state any
	var out bytes.Buffer
	check(t, encoder.Encode(b, &state))
	file, err := encoder.NewFile(&out)
	check(t, err)
	records, err := file.Append(b, &state)
	check(t, errors.Join(err, file.Close()))
	if int(records) != len(rows) {
		t.Fatalf("wrote %d records of %d: %v", records, len(rows), b.Rejects)
	}
	return out.String(), nil
}

// outputs makes columns from words such as "id:bigint".
func outputs(t testing.TB, words string) (columns []engine.Output) {
	for word := range strings.FieldsSeq(words) {
		name, typeName, _ := strings.Cut(word, ":")
		kind, err := record.ParseType(typeName)
		check(t, err)
		columns = append(columns, engine.Output{Name: name, Type: kind})
	}
	return columns
}
