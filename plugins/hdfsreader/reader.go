package hdfsreader

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"sync"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/plugins/internal/filestore"
	"github.com/sluice/sluice/plugins/internal/format"
)

type reader struct {
	*settings
	params   *job.Params
	env      *engine.Env
	store    filestore.Store
	paths    []string
	wanted   []wanted
	marker   *marker
	fileType fileType // empty if the job leaves it to the files

	mu       sync.Mutex
	decoders map[fileType]format.Decoder
}

var (
	_ engine.LineCounter = (*reader)(nil)
	_ engine.Replayer    = (*reader)(nil)
)

func (r *reader) Close() error { return r.store.Close() }

// Folder implements engine.FolderHost.
func (r *reader) Folder(url string) (engine.Folder, bool) { return filestore.HostFolder(r.store, url) }

// Site implements engine.Sited.
func (r *reader) Site() engine.Site { return filestore.SiteOf(r.store, r.paths...) }

// reading is a plan, ready for use.
type reading struct {
	shared
	format.Decoder
}

func (r *reader) reading(plan *engine.Plan) (*reading, error) {
	var all shared
	if err := json.Unmarshal(plan.Shared, &all); err != nil {
		return nil, fmt.Errorf("the plan is damaged: %w", err)
	}
	return &reading{all, r.decoder(all.FileType)}, nil
}

// arrange turns the decoder's columns into the plan's.
func (g *reading) arrange(b *record.Batch, file string) {
	decoded := len(b.Columns)
	for _, from := range g.Origins {
		switch {
		case from.Field != nil:
			b.Columns = append(b.Columns, b.Columns[*from.Field])
		case from.Partition != "":
			b.Columns = append(b.Columns, b.Constant(partitionValue(file, from.Partition)))
		default:
			b.Columns = append(b.Columns, b.Constant(from.Value))
		}
	}
	b.Columns = append(b.Columns[:0], b.Columns[decoded:]...)
}

func (r *reader) Open(ctx context.Context, plan *engine.Plan, task engine.Task) (engine.Source, error) {
	g, err := r.reading(plan)
	if err != nil {
		return nil, err
	}
	parts, err := partsOf(task)
	if err != nil {
		return nil, err
	}
	return newSource(ctx, g, parts), nil
}

func (r *reader) CountLines(ctx context.Context, plan *engine.Plan, task engine.Task) (int64, error) {
	g, err := r.reading(plan)
	if err != nil {
		return 0, err
	}
	parts, err := partsOf(task)
	counter, hasLines := g.Decoder.(format.LineCounter)
	if err != nil || !hasLines {
		return 0, err
	}
	var total int64
	for _, part := range parts {
		lines, err := counter.CountLines(ctx, g.Layout, part)
		if err != nil {
			return 0, err
		}
		total += lines
	}
	return total, nil
}

func (r *reader) Replay(ctx context.Context, plan *engine.Plan, c *engine.Chunk) error {
	g, err := r.reading(plan)
	if err != nil {
		return err
	}
	replayer, ok := g.Decoder.(format.Replayer)
	if !ok {
		return fmt.Errorf("the dirty records of %s are text, but the job reads %s: replay them with the job that made them", c.Source, g.FileType)
	}
	path, err := r.store.Resolve(c.Source)
	if err != nil {
		return err
	}
	var file *filestore.Info
	if info, err := r.store.Stat(ctx, path); err == nil {
		file = &info
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := replayer.Replay(ctx, g.Layout, file, c); err != nil {
		return err
	}
	g.arrange(&c.Batch, path)
	return nil
}
