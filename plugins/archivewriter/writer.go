// Package archivewriter stores whole records in files, and their searchable fields in an index.
package archivewriter

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/plugins/internal/archival"
	"github.com/sluice/sluice/plugins/internal/format/jsonfile"
	"github.com/sluice/sluice/plugins/internal/publish"
)

// Plugin declares the writer.
func Plugin() engine.Plugin[engine.Writer] {
	return engine.Plugin[engine.Writer]{
		Names:    []string{archival.WriterName},
		Doc:      "Keeps each record whole in a folder for its day, and puts only its searchable fields and a pointer in an index.",
		Settings: func() engine.Settings[engine.Writer] { return &settings{} },
	}
}

type settings struct{ archival.WriterSettings }

// New implements engine.Settings.
func (s *settings) New(p *job.Params, env *engine.Env) engine.Writer {
	archive := s.Open(p, env)
	return &writer{settings: s, params: p, env: env, archive: archive, schema: s.Schema(archive, p)}
}

type writer struct {
	settings *settings
	params   *job.Params
	env      *engine.Env
	archive  *archival.Archive
	schema   *archival.Schema

	// Set by Bind.
	source, idColumn int // the columns of the whole document and its id, or -1
	idInDocument     bool
	objects          jsonfile.ObjectPrinter
	picker           *archival.Picker
	indexExists      bool
}

var _ interface {
	engine.Inspector
	engine.Resumer
	engine.Keeper
	engine.DocumentWriter
	engine.FolderHost
	engine.Sited
} = (*writer)(nil)

func (w *writer) Target() string       { return w.archive.Store.URL(w.archive.Root) }
func (w *writer) TakesDocuments() bool { return true }
func (w *writer) Close() error         { return w.archive.Close() }
func (w *writer) Site() engine.Site    { return w.archive.Site() }

func (w *writer) Folder(url string) (engine.Folder, bool) { return w.archive.Folder(url) }

func (w *writer) Journal(ctx context.Context, key string) (engine.Folder, error) {
	return w.archive.Target.Journal(ctx, key)
}

// isMetadata reports whether a column says where a document was, and is no part of it.
func isMetadata(f record.Field) bool {
	return f.Name == record.IDColumn || f.Name == record.IndexColumn || f.Name == record.RoutingColumn
}

func (w *writer) Bind(ctx context.Context, offer engine.Offer) (_ *engine.Binding, err error) {
	columns := make([]engine.Output, len(offer.Schema))
	for i, field := range offer.Schema {
		columns[i].Field = field
	}
	w.source, w.idColumn = offer.Schema.Index(record.SourceColumn), offer.Schema.Index(record.IDColumn)
	if content := slices.DeleteFunc(slices.Clone(offer.Schema), isMetadata); len(content) > 1 && !offer.Plan.Documents {
		w.source = -1
	}
	named := w.settings.IDColumn
	if w.idInDocument = named != "" && (named != record.IDColumn || w.idColumn < 0); w.idColumn >= 0 && !w.idInDocument {
		columns[w.idColumn].Type = record.Type{Kind: record.String}
	}
	if w.source >= 0 {
		columns[w.source].Type = record.Type{Kind: record.JSON}
	} else if len(columns) > 0 {
		if err := w.schema.CheckColumns(offer.Schema, w.idInDocument); err != nil {
			return nil, err
		}
		if err := w.objects.Bind(columns, w.params, w.env); err != nil {
			return nil, err
		}
	}
	if w.indexExists, err = w.schema.Settle(ctx); err != nil {
		return nil, err
	}
	w.picker, err = w.schema.Picker(true, w.idInDocument)
	return &engine.Binding{Columns: columns}, err
}

func (w *writer) Inspect(context.Context) ([]string, error) {
	index := w.archive.Client.URL(w.archive.Index)
	effects := []string{fmt.Sprintf("Would add records to %s, and remove none.", w.Target())}
	if !w.indexExists {
		return append(effects, fmt.Sprintf("Would create the index %s.", index)), nil
	}
	return append(effects, fmt.Sprintf("Would add their pointers to %s, in place of any with the same id.", index)), nil
}

func (w *writer) Begin(ctx context.Context, run engine.Run) (_ json.RawMessage, err error) {
	if err := w.schema.Prepare(ctx); err != nil {
		return nil, err
	}
	// A template, or another run, may have mapped the fields since Bind.
	if w.picker, err = w.schema.Picker(true, w.idInDocument); err != nil {
		return nil, err
	}
	state, err := w.archive.Target.Begin(ctx, run)
	if err != nil {
		return nil, err
	}
	return json.Marshal(state)
}

func readState(saved json.RawMessage) (state publish.State, err error) {
	if err := json.Unmarshal(saved, &state); err != nil {
		return state, fmt.Errorf("reading the writer's state: %w", err)
	}
	return state, nil
}

func (w *writer) Open(ctx context.Context, saved json.RawMessage, attempt engine.Attempt) (engine.Sink, error) {
	state, err := readState(saved)
	return &sink{
		writer: w, ctx: ctx, state: state, prefix: fmt.Sprintf("%d-%s-", attempt.Task.ID, attempt.ID),
		open: map[int32]*openPart{}, spool: newSpool(),
	}, err
}

func (w *writer) Resume(ctx context.Context, saved json.RawMessage, receipts []engine.Receipt) (bool, error) {
	c, err := w.newCommit(saved, receipts)
	if err != nil {
		return false, err
	}
	var files []publish.File
	for _, p := range c.parts {
		files = append(files, publish.File{Staged: p.Staged + draftSuffix, Size: p.DraftSize})
		if w.settings.Layout == archival.Parts {
			files = append(files, publish.File{Staged: p.Staged, Size: p.Size})
		}
	}
	return w.archive.Target.Resume(ctx, c.state, files)
}

// Suspend has nothing to restore, as staged files do not show.
func (w *writer) Suspend(context.Context, json.RawMessage) error { return nil }

func (w *writer) Abort(ctx context.Context, saved json.RawMessage) error {
	state, err := readState(saved)
	if err != nil {
		return err
	}
	return w.archive.Target.Abort(ctx, state)
}
