// Package guess writes a job from a sample of its source. It reads through the same plugins and
// converters as a run, so what it proves of the sample holds for the job.
package guess

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/engine/record"
)

// Request says what the job is to do.
type Request struct {
	From, To string // a path, an hdfs:// URL, or http://host:9200/index
	Format   string // of the files to write; empty goes by the suffix of To, and else is Parquet
	Encoding string // of the files to read; empty has it guessed
	TimeZone string
	CAFile   string
	// SampleBytes bounds how much of the files is read; 0 for the default.
	SampleBytes int
	// Log is told what the user must know before running the job.
	Log *slog.Logger
}

const defaultSampleBytes = 128 << 20

type guesser struct {
	Request
	registry engine.Registry
	from, to place
	defaults record.Defaults
	readings []*reading
	notes    []string // for the top of the job
}

// source is the reader's side of the job.
type source struct {
	settings  object
	columns   []column // none when documents pass whole
	documents bool
	dirty     bool // the user has been told of dirty records
}

type column struct {
	name     string
	settings object // the reader's entry for it
	note     string
	decimal  bool
}

// Job returns the text of a job that runs as it is. The registry must have the HDFS, Elasticsearch
// and stream plugins.
func Job(ctx context.Context, registry engine.Registry, request Request) (string, error) {
	g := &guesser{Request: request, registry: registry}
	g.SampleBytes, g.Log = cmp.Or(g.SampleBytes, defaultSampleBytes), cmp.Or(g.Log, slog.New(slog.DiscardHandler))
	if err := g.parse(); err != nil {
		return "", engine.Usage(err)
	}
	sample := g.sampleFiles
	if g.from.index != "" {
		sample = g.sampleIndex
	}
	from, err := sample(ctx)
	if err != nil {
		return "", err
	}
	for _, p := range []place{g.from, g.to} {
		if p.password != "" {
			g.warn("Set %s to the password for %s before you run the job.", p.variable, p.endpoint)
		}
	}
	g.try(ctx, from)
	return g.render(from, false), nil
}

func (g *guesser) parse() error {
	var fromErr, toErr error
	g.from, fromErr = parsePlace("--from", g.From, "SLUICE_FROM_PASSWORD")
	g.to, toErr = parsePlace("--to", g.To, "SLUICE_TO_PASSWORD")
	zone, zoneErr := record.LoadZone(g.TimeZone)
	if err := errors.Join(fromErr, toErr, zoneErr); err != nil {
		return err
	}
	g.defaults.Zone = record.NewZone(zone)
	return g.to.settleFormat(g.Format)
}

func (g *guesser) note(format string, args ...any) {
	g.notes = append(g.notes, fmt.Sprintf(format, args...))
}

func (g *guesser) warn(format string, args ...any) {
	g.note(format, args...)
	g.Log.Warn(g.notes[len(g.notes)-1])
}

// wantsDocuments reports whether documents can pass to the target whole.
func (g *guesser) wantsDocuments() bool { return g.to.index != "" || g.to.format == "json" }

// look binds a reader to a writer that takes anything.
func (g *guesser) look(ctx context.Context, settings object, see func(engine.Bound) error) error {
	reader := plugin(g.from.reader(), slices.Concat(g.connection(g.from, true), settings))
	return g.lookAt(ctx, g.envelope(reader, plugin("streamwriter", nil)).String(), see)
}

func (g *guesser) lookAt(ctx context.Context, text string, see func(engine.Bound) error) error {
	passwords := map[string]string{g.from.variable: g.from.password, g.to.variable: g.to.password}
	j := job.Parse("init", []byte(text), job.Options{Variables: passwords})
	return g.registry.Look(ctx, j, engine.Options{Log: slog.New(slog.DiscardHandler)}, see)
}

// try does what "sluice check" and "sluice preview" would. The job is worth printing whatever they say.
func (g *guesser) try(ctx context.Context, from source) {
	const rows = 1000
	err := g.lookAt(ctx, g.render(from, true), func(entry engine.Bound) error {
		preview, err := entry.Preview(ctx, rows)
		if err != nil {
			return err
		}
		if len(preview.Rejects) > 0 && !from.dirty {
			first := preview.Rejects[0]
			g.warn("Some records would be dirty, such as %s: %s.", first.Position(), first.Message)
		}
		_, err = entry.Effects(ctx)
		return err
	})
	if err != nil {
		g.Log.Warn("The job cannot run yet: " + strings.ReplaceAll(err.Error(), "\n", "; "))
	}
}

func (g *guesser) sampleIndex(ctx context.Context) (source, error) {
	if g.wantsDocuments() {
		return source{documents: true}, g.look(ctx, object{{key: "column", value: []object{{{key: "name", value: record.SourceColumn}}}}},
			func(engine.Bound) error { return nil })
	}
	g.note(`The columns are the mapping's fields. Add {"name": "_id"} to both lists to keep the documents' ids.`)
	return g.ownColumns(ctx, nil)
}

// ownColumns lists the columns of a source that has types of its own.
func (g *guesser) ownColumns(ctx context.Context, settings object) (source, error) {
	from := source{settings: settings}
	err := g.look(ctx, settings, func(entry engine.Bound) error {
		for _, field := range entry.Columns() {
			from.columns = append(from.columns, column{
				name: field.Name, settings: object{{key: "name", value: field.Name}},
				note: field.Type.String(), decimal: field.Type.Kind == record.Decimal,
			})
		}
		return nil
	})
	return from, err
}
