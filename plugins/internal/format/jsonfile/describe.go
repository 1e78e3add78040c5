package jsonfile

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/engine/record/jsonscan"
	"github.com/sluice/sluice/plugins/internal/document"
	"github.com/sluice/sluice/plugins/internal/filestore"
	"github.com/sluice/sluice/plugins/internal/format"
)

const (
	// The sample ends at whichever of these it reaches first.
	sampleRecords = 10_000
	sampleBytes   = 4 << 20
	sampleFiles   = 32

	maxInferredColumns = 10_000
	// chunkCells is how many rows times columns a chunk should hold at most.
	chunkCells = 1 << 20
)

// sample is the first records of the input.
type sample struct {
	documents [][]byte // the valid ones
	bytes     int
	invalid   error // about the first that is not
}

func (d *decoder) Describe(ctx context.Context, files []filestore.Info, want format.Selection) (format.Layout, error) {
	var s sample
	enough := sampleRecords
	if want.Documents {
		enough = 100
	}
	for _, file := range files[:min(len(files), sampleFiles)] {
		if err := d.addToSample(ctx, file, &s, enough); err != nil {
			return format.Layout{}, err
		}
	}
	return d.layOut(&s, want)
}

// DescribeDocuments settles the columns of documents that come from elsewhere than JSON files, by
// some valid ones. NewFiller then makes those columns.
func DescribeDocuments(documents [][]byte, want format.Selection, p *job.Params, env *engine.Env) (format.Layout, error) {
	s := &sample{documents: documents}
	for _, text := range documents {
		s.bytes += len(text)
	}
	return (&decoder{settings: ReadSettings{Envelope: new(false)}, params: p, env: env}).layOut(s, want)
}

func (d *decoder) layOut(s *sample, want format.Selection) (layout format.Layout, err error) {
	var settled detail
	switch {
	case len(want.Columns) > 0:
		layout.Columns, settled.Paths, err = d.selectColumns(want.Columns, s)
	case want.Documents:
		layout.Columns, settled = d.documentColumns(s)
	default:
		layout.Columns, settled.Paths, err = d.inferColumns(s)
		settled.Closed = true
	}
	if err != nil {
		return layout, err
	}
	for i, column := range layout.Columns {
		if len(want.Columns) > 0 && want.Columns[i].Type.Kind != record.Unknown {
			column.As = record.Type{}
		}
		settled.Guessed = append(settled.Guessed, column.As.Kind)
	}
	layout.Documents, settled.Columns = settled.Documents, len(layout.Columns)
	if rows := chunkCells / max(settled.Columns, 1); len(s.documents) > 0 && rows*(s.bytes/len(s.documents)) < 1<<20 {
		settled.ChunkBytes = rows * (s.bytes / len(s.documents))
	}
	layout.Detail, err = json.Marshal(settled)
	return layout, err
}

func (d *decoder) addToSample(ctx context.Context, file filestore.Info, s *sample, enough int) (err error) {
	full := func() bool { return len(s.documents) >= enough || s.bytes >= sampleBytes }
	if full() {
		return nil
	}
	from, err := d.open(ctx, format.Part{File: file, Bytes: file.Size}, nil)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, from.Close()) }()
	for !full() {
		c := engine.Chunk{MaxBytes: 128 << 10}
		if err := from.Next(ctx, &c); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		if err := engine.State[chunkState](&c.ReaderState).findRecords(&c.Batch); err != nil {
			return err
		}
		for _, origin := range c.Origins {
			text := c.Text(origin.Record)
			if full() {
				break
			}
			s.bytes += len(text)
			if err := jsonscan.Check(text); err == nil {
				s.documents = append(s.documents, text)
			} else if s.invalid == nil {
				s.invalid = fmt.Errorf("%s, line %d: %s", c.Source, origin.Line, document.Malformed(err, 0).Message)
			}
		}
	}
	return nil
}

func (d *decoder) inferColumns(s *sample) (columns []engine.Input, paths []document.Path, err error) {
	schema := document.Infer(s.documents)
	switch {
	case len(schema) > maxInferredColumns:
		return nil, nil, d.params.Fault("column", "the first documents have more than %d different keys; name the columns that you want", maxInferredColumns)
	case len(schema) == 0 && s.invalid != nil:
		return nil, nil, fmt.Errorf("no JSON document was found to take the columns from; check fileType and encoding: %w", s.invalid)
	case len(schema) == 0 && len(s.documents) > 0:
		return nil, nil, d.params.Fault("column", "the first records are not objects with keys, so they give no columns; name them by path, such as $[0], or $ for the whole record")
	}
	for _, field := range schema {
		columns = append(columns, engine.Input{Name: field.Name, Type: jsonType, As: field.Type})
		paths = append(paths, document.Key(field.Name))
	}
	return columns, paths, nil
}

// hitKeys come with a search hit, but say nothing about the document itself.
var hitKeys = []string{"_type", "_score", "_version", "_seq_no", "_primary_term", "_ignored", "sort"}

func (d *decoder) documentColumns(s *sample) ([]engine.Input, detail) {
	columns := []engine.Input{{Name: record.SourceColumn, Type: jsonType}}
	wrapped := len(s.documents) > 0 && isEnvelope(s.documents[0])
	if d.settings.Envelope != nil {
		wrapped = *d.settings.Envelope
	} else if wrapped {
		d.env.Log.Info(`the documents are wrapped as an index exports them, so _source is the document; set the reader's "envelope": false to keep them as they are`)
	}
	if !wrapped {
		return columns, detail{Paths: []document.Path{{}}, Documents: true}
	}
	// Only some documents have a routing, so the sample may well lack it.
	seen := document.Infer(s.documents)
	for _, name := range []string{record.IDColumn, record.RoutingColumn, record.IndexColumn} {
		if name == record.RoutingColumn || seen.Index(name) >= 0 {
			columns = append(columns, engine.Input{Name: name, Type: jsonType, As: record.Type{Kind: record.String}})
		}
	}
	settled := detail{Documents: true, Closed: true}
	for _, column := range columns {
		settled.Paths = append(settled.Paths, document.Key(column.Name))
	}
	for _, key := range hitKeys {
		settled.Paths = append(settled.Paths, document.Key(key))
	}
	return columns, settled
}

func isEnvelope(text []byte) (wrapped bool) {
	for members := jsonscan.Object(text, 0); members.Next(); {
		key := string(members.Key())
		if !strings.HasPrefix(key, "_") && !slices.Contains(hitKeys, key) {
			return false
		}
		wrapped = wrapped || key == record.SourceColumn && members.Peek() == '{'
	}
	return wrapped
}
