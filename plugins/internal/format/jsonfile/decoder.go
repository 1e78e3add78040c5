// Package jsonfile reads and writes files of JSON documents.
package jsonfile

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"sync"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/plugins/internal/filestore"
	"github.com/sluice/sluice/plugins/internal/format"
	"github.com/sluice/sluice/plugins/internal/format/lines"
)

// ReadSettings are the keys for reading JSON files.
type ReadSettings struct {
	SingleLine *bool `key:"singleLine" doc:"JSON files: true says that each line is one document; false, that documents may span lines or stand in an array. By default each file's first document decides."`
	Envelope   *bool `key:"envelope" doc:"JSON files whose documents pass whole: whether each is wrapped as an index exports it, with _id, _routing and _index beside the document in _source. By default the first document decides."`
}

// syntax is the same for every shape, so that a record's offset never depends on how its file is read.
var syntax = lines.Syntax{Ending: lines.LF, Marks: `{}[],"\`}

type decoder struct {
	settings ReadSettings
	files    *lines.Files
	params   *job.Params
	env      *engine.Env
	fillers  sync.Map // by Layout.Detail: *filler
}

var (
	_ format.LineCounter = (*decoder)(nil)
	_ format.Replayer    = (*decoder)(nil)
)

// NewDecoder reads JSON files from a store. It adds the faults of the settings to p.
func NewDecoder(common format.ReadSettings, own ReadSettings, store filestore.Store, p *job.Params, env *engine.Env) format.Decoder {
	return &decoder{settings: own, files: lines.NewFiles(syntax, common, store, p, env), params: p, env: env}
}

func (d *decoder) Split(ctx context.Context, _ format.Layout, file filestore.Info, size int64) ([]format.Part, error) {
	whole := format.Part{File: file, Bytes: file.Size}
	if file.Size <= size {
		return []format.Part{whole}, nil
	}
	s, err := d.open(ctx, whole, nil)
	if err != nil {
		return nil, err
	}
	for c := (engine.Chunk{MaxBytes: 4 << 10}); s.framer.shape == unknownShape && err == nil; {
		err = s.Next(ctx, &c)
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	if err = errors.Join(err, s.Close()); err != nil {
		return nil, err
	}
	if s.framer.shape != onePerLine {
		return []format.Part{whole}, nil
	}
	return d.files.Split(ctx, file, size)
}

func (d *decoder) Open(ctx context.Context, layout format.Layout, part format.Part) (engine.Source, error) {
	fill, err := d.filler(layout)
	if err != nil {
		return nil, err
	}
	s, err := d.open(ctx, part, fill)
	if err != nil {
		return nil, err
	}
	return s, nil
}

func (d *decoder) open(ctx context.Context, part format.Part, fill *filler) (_ *source, err error) {
	s := &source{decoder: d, ctx: ctx, part: part, filler: fill}
	told := unknownShape
	switch single := d.settings.SingleLine; {
	case part.End > 0 || single != nil && *single:
		told = onePerLine
	case single != nil:
		told = stream
	}
	framed := syntax
	framed.NewFramer = func() lines.Framer {
		s.framer = framer{shape: told}
		return &s.framer
	}
	s.reader, err = d.files.With(framed).Open(ctx, part)
	return s, err
}

func (d *decoder) CountLines(ctx context.Context, _ format.Layout, part format.Part) (int64, error) {
	return d.files.CountLines(ctx, part)
}

func (d *decoder) Replay(_ context.Context, layout format.Layout, _ *filestore.Info, c *engine.Chunk) error {
	fill, err := d.filler(layout)
	if err != nil {
		return err
	}
	d.files.DecodeReplayed(&c.Batch)
	fill.fill(&c.Batch)
	return nil
}

func (d *decoder) filler(layout format.Layout) (*filler, error) {
	if known, ok := d.fillers.Load(string(layout.Detail)); ok {
		return known.(*filler), nil
	}
	var settled detail
	if err := json.Unmarshal(layout.Detail, &settled); err != nil {
		return nil, err
	}
	fill := newFiller(settled)
	d.fillers.Store(string(layout.Detail), fill)
	return fill, nil
}
