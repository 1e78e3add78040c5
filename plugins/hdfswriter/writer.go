package hdfswriter

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path"
	"strconv"
	"strings"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/plugins/internal/filestore"
	"github.com/sluice/sluice/plugins/internal/format"
	"github.com/sluice/sluice/plugins/internal/publish"
)

type writer struct {
	settings *settings
	params   *job.Params
	env      *engine.Env
	store    filestore.Store
	target   *publish.Target
	encoder  format.Encoder
	declared []engine.Output
	naming   naming // of a copy

	// Set by Bind.
	columns   []engine.Output
	stored    []int // the columns that go in the files
	levels    []level
	documents bool

	// Set by Bind for a copy.
	firstFiles []int // by task, and one more: where its files start in the tree
	finishers  chan struct{}
	leftBehind []string // notes on what is not copied
}

var _ interface {
	engine.Inspector
	engine.Resumer
	engine.Keeper
	engine.DocumentWriter
	engine.Copier
} = (*writer)(nil)

// Target lets jobs with different file names share a directory, unless one of them swaps it or copies into it.
func (w *writer) Target() string {
	if w.settings.WriteMode == publish.Swap || w.Copies() {
		return w.store.URL(w.target.Dir)
	}
	return w.store.URL(path.Join(w.target.Dir, w.settings.FileName+"*"))
}

// Folder implements engine.FolderHost.
func (w *writer) Folder(url string) (engine.Folder, bool) { return filestore.HostFolder(w.store, url) }

// Site implements engine.Sited.
func (w *writer) Site() engine.Site { return filestore.SiteOf(w.store, w.target.Dir) }

func (w *writer) TakesDocuments() bool {
	return w.settings.FileType == jsonType && w.declared == nil && len(w.settings.PartitionBy) == 0
}

func (w *writer) Bind(_ context.Context, offer engine.Offer) (_ *engine.Binding, err error) {
	if w.Copies() {
		w.finishers = make(chan struct{}, filesFinishing)
		return &engine.Binding{}, w.bindCopy(offer.Plan)
	}
	if w.columns, err = w.pair(offer.Schema); err != nil {
		return nil, err
	}
	if offer.Plan.HiveNames && w.settings.FileType == parquetType && w.declared == nil {
		if err := w.lowerNames(); err != nil {
			return nil, err
		}
	}
	if err := w.bindPartitions(); err != nil {
		return nil, err
	}
	w.documents = offer.Plan.Documents
	if len(w.stored) > 0 { // or else there are no records, and will be no files
		stored, err := w.encoder.Bind(pick(w.columns, w.stored), w.documents)
		if err != nil {
			return nil, err
		}
		for i, at := range w.stored {
			w.columns[at] = stored[i]
		}
	}
	w.target.Inputs = offer.Plan.Sources
	if offer.AddOnly {
		w.target.Mode = publish.Append
	}
	return &engine.Binding{Columns: w.columns}, nil
}

// pair fills in from the reader's columns what the job's own leave open.
func (w *writer) pair(offered record.Schema) ([]engine.Output, error) {
	// An input with no records may have no columns either.
	if len(offered) > 0 && w.declared != nil && len(w.declared) != len(offered) {
		return nil, w.params.Fault("column", "the writer has %d columns and the reader gives %d: they pair by position, so list the same number, or leave column out to take the reader's",
			len(w.declared), len(offered))
	}
	columns := make([]engine.Output, len(offered))
	copy(columns, w.declared)
	for i, field := range offered {
		c := &columns[i]
		c.Name = cmp.Or(c.Name, field.Name, "_col"+strconv.Itoa(i))
		if c.Type.Kind == record.Unknown {
			c.Type = field.Type
		}
		printed := field.Type.Kind.IsTemporal() && c.Type.Kind == record.String
		if printed || c.Type.Kind.IsTemporal() && w.settings.FileType == jsonType {
			c.Options.Format = cmp.Or(c.Options.Format, w.settings.DateFormat)
		}
	}
	return columns, nil
}

// lowerNames spells the columns as Hive's catalogue does.
func (w *writer) lowerNames() error {
	spelt := map[string]string{}
	for i, c := range w.columns {
		lower := strings.ToLower(c.Name)
		if other, taken := spelt[lower]; taken {
			return w.params.Fault("column", "the fields %q and %q would both be %q, as Hive's names are in lower case; give one an alias in the reader's column, or exclude it", other, c.Name, lower)
		}
		spelt[lower], w.columns[i].Name = c.Name, lower
	}
	return nil
}

func pick[T any](items []T, at []int) []T {
	picked := make([]T, len(at))
	for i, index := range at {
		picked[i] = items[index]
	}
	return picked
}

func (w *writer) Inspect(ctx context.Context) ([]string, error) {
	effects, err := w.target.Inspect(ctx)
	return append(effects, w.leftBehind...), err
}

func (w *writer) Journal(ctx context.Context, key string) (engine.Folder, error) {
	return w.target.Journal(ctx, key)
}

func (w *writer) Begin(ctx context.Context, run engine.Run) (json.RawMessage, error) {
	state, err := w.target.Begin(ctx, run)
	if err != nil {
		return nil, err
	}
	return json.Marshal(state)
}

// staged is a receipt's account of one file.
type staged struct {
	Name      string `json:"name"`
	Partition string `json:"partition,omitempty"`
	Target    string `json:"target,omitempty"` // the name of a copied file
	Size      int64  `json:"size"`
}

func newReceipt(records int64, files []staged) (receipt engine.Receipt, err error) {
	receipt.Records = records
	for _, f := range files {
		receipt.Bytes += f.Size
	}
	if receipt.Detail, err = json.Marshal(files); err != nil {
		return receipt, fmt.Errorf("writing a task's receipt: %w", err)
	}
	return receipt, nil
}

// restore reads a run's state, and numbers the files of its receipts in their order.
func (w *writer) restore(saved json.RawMessage, receipts []engine.Receipt) (state publish.State, files []publish.File, err error) {
	if err := json.Unmarshal(saved, &state); err != nil {
		return state, nil, fmt.Errorf("reading the writer's state: %w", err)
	}
	var all []staged
	for _, receipt := range receipts {
		var some []staged
		if err := json.Unmarshal(receipt.Detail, &some); err != nil {
			return state, nil, fmt.Errorf("reading a task's receipt: %w", err)
		}
		all = append(all, some...)
	}
	width := max(5, len(strconv.Itoa(len(all))))
	for i, f := range all {
		name := f.Target
		if !w.Copies() {
			name = fmt.Sprintf("%s%s%s-%0*d%s", w.settings.FileName, publish.FamilyMark, state.Run, width, i, w.settings.extension(w.encoder.Suffix()))
		}
		files = append(files, publish.File{Staged: f.Name, Name: path.Join(f.Partition, name), Size: f.Size})
	}
	return state, files, nil
}

func (w *writer) Open(ctx context.Context, saved json.RawMessage, attempt engine.Attempt) (engine.Sink, error) {
	state, _, err := w.restore(saved, nil)
	if err != nil {
		return nil, err
	}
	prefix := fmt.Sprintf("%d-%s-", attempt.Task.ID, attempt.ID)
	if w.Copies() {
		return w.newCopySink(ctx, state, prefix, attempt.Task.ID), nil
	}
	out := &output{writer: w, ctx: ctx, state: state, prefix: prefix}
	if len(w.levels) > 0 {
		return newPartitionSink(out), nil
	}
	return plainSink{out}, nil
}

func (w *writer) Commit(ctx context.Context, saved json.RawMessage, receipts []engine.Receipt) (engine.Outcome, error) {
	state, files, err := w.restore(saved, receipts)
	if err != nil {
		return engine.Outcome{}, err
	}
	outcome, err := w.target.Commit(ctx, state, files)
	outcome.Notes = append(outcome.Notes, w.leftBehind...)
	return outcome, err
}

func (w *writer) Resume(ctx context.Context, saved json.RawMessage, receipts []engine.Receipt) (bool, error) {
	state, files, err := w.restore(saved, receipts)
	if err != nil {
		return false, err
	}
	return w.target.Resume(ctx, state, files)
}

// Suspend has nothing to restore, as staged files do not show.
func (w *writer) Suspend(context.Context, json.RawMessage) error { return nil }

func (w *writer) Abort(ctx context.Context, saved json.RawMessage) error {
	state, _, err := w.restore(saved, nil)
	if err != nil {
		return err
	}
	return w.target.Abort(ctx, state)
}

func (w *writer) Close() error { return w.store.Close() }
