package esreader

import (
	"context"
	"time"

	"github.com/goccy/go-json"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/plugins/internal/document"
	"github.com/sluice/sluice/plugins/internal/search"
	"github.com/sluice/sluice/plugins/internal/search/export"
)

type reader struct {
	settings  *settings
	params    *job.Params
	env       *engine.Env
	client    *search.Client
	index     string
	queries   []export.Query
	filter    document.Filter
	keepAlive time.Duration
	columnKey string            // where the job lists its columns
	fieldOf   map[string]string // by column name, where that is not the field's

	*export.Plans[*decoder]
}

var _ interface {
	engine.Snapshotter
	engine.Replayer
} = (*reader)(nil)

// shared is a plan's Shared.
type shared struct {
	Snapshot export.State `json:"snapshot"`
	Layout   layout       `json:"layout"`
	// Mapping and Settings are for a writer that makes a like index.
	Mapping  json.RawMessage `json:"mapping,omitempty"`
	Settings indexSettings   `json:"settings,omitempty"`
}

func (r *reader) load(text []byte) (export.State, *decoder, error) {
	var s shared
	err := json.Unmarshal(text, &s)
	return s.Snapshot, r.newDecoder(s.Layout), err
}

func (r *reader) Open(ctx context.Context, plan *engine.Plan, task engine.Task) (engine.Source, error) {
	cursor, decoder, err := r.Read(ctx, plan, task)
	if err != nil {
		return nil, err
	}
	return &source{decoder, cursor}, nil
}

func (r *reader) Replay(_ context.Context, plan *engine.Plan, c *engine.Chunk) error {
	decoder, err := r.Decoder(plan)
	if err == nil {
		decoder.replay(&c.Batch)
	}
	return err
}

func (r *reader) Close() error {
	r.Detach()
	return r.client.Close()
}

type source struct {
	decoder *decoder
	cursor  *export.Cursor
}

// chunkState is the reader's part of a chunk.
type chunkState struct {
	page *export.Page
	hits []export.Hit
}

func (s *source) Next(_ context.Context, c *engine.Chunk) error {
	page, err := s.cursor.Next(c.Raw, c.MaxBytes)
	if err != nil {
		return err
	}
	engine.State[chunkState](&c.ReaderState).page = page
	c.Raw, c.Bytes = page.Text, int64(len(page.Text))
	return nil
}

func (s *source) Decode(c *engine.Chunk) (err error) {
	state := engine.State[chunkState](&c.ReaderState)
	if s.decoder.skims.Load() {
		var confirmed bool
		state.hits, confirmed = state.page.Skim(state.hits[:0], func(hits []export.Hit) bool {
			return s.decoder.decode(&c.Batch, hits) == nil && len(c.Rejects) == 0
		})
		if confirmed {
			return nil
		}
		s.decoder.skims.Store(false)
		c.Reset()
		c.Raw = state.page.Text
	}
	if state.hits, err = state.page.Hits(state.hits[:0]); err != nil {
		return err
	}
	return s.decoder.decode(&c.Batch, state.hits)
}

func (s *source) Close() error { return s.cursor.Close() }
