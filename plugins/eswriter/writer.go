package eswriter

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"strings"
	"sync"

	"github.com/goccy/go-json"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/plugins/internal/search"
	"github.com/sluice/sluice/plugins/internal/search/bulk"
)

type writer struct {
	*settings
	params *job.Params
	env    *engine.Env
	client *search.Client

	// From the settings.
	name          indexName
	aliases       []string
	action        bulk.Action
	deleteRules   []deleteRule
	indexSettings object
	renames       map[string]string
	filter        filter
	query         url.Values

	// From Bind.
	version         search.Version
	mappingTypeName string // empty unless the server needs one
	source          definition
	bound           *target
	fields, stored  []*field
	document        *field // the column that is the whole document, if one is
	refs            []*ref
	keys            *keys
	keepIDs         bool // records bring their ids from the source index
	keysRepeat      bool
	uniqueIDs       bool // for certain, so that documents can be counted against records
	lanes           int

	// Where the name varies.
	spellings sync.Map
	preparing sync.Mutex
	prepared  map[string]string // uuids by name
}

var (
	_ engine.Resumer        = (*writer)(nil)
	_ engine.Inspector      = (*writer)(nil)
	_ engine.DocumentWriter = (*writer)(nil)
)

// Target implements engine.Writer.
func (w *writer) Target() string { return w.client.URL(w.name.String()) }

// Close implements engine.Writer.
func (w *writer) Close() error { return w.client.Close() }

// TakesDocuments implements engine.DocumentWriter.
func (w *writer) TakesDocuments() bool {
	return len(w.Columns) == 0 && len(w.renames) == 0 && w.WriteNulls
}

// Bind implements engine.Writer.
func (w *writer) Bind(ctx context.Context, offer engine.Offer) (_ *engine.Binding, err error) {
	if offer.AddOnly {
		w.Cleanup, w.aliases = false, nil
	}
	w.document, w.refs = nil, nil
	if err := w.pairColumns(offer.Schema); err != nil {
		return nil, err
	}
	if w.version, err = w.client.Version(ctx); err != nil {
		return nil, err
	}
	if w.document != nil && len(offer.Plan.Shared) > 0 {
		w.source = sourceDefinition(offer.Plan.Shared)
	}
	if w.bound, err = w.survey(ctx, w.name.sample()); err != nil {
		return nil, err
	}
	w.settleMappingType()
	if err := w.checkTarget(w.bound); err != nil {
		return nil, err
	}
	if err := w.settleFields(w.bound.mapping, w.Cleanup); err != nil {
		return nil, err
	}
	if err := w.bindKeys(); err != nil {
		return nil, err
	}
	binding := &engine.Binding{Direct: !w.stages(w.bound), Handover: true}
	if binding.Ordered, err = w.settleOrder(offer); err != nil {
		return nil, err
	}
	w.lanes = lanesPerTask(w.env.Channels, len(offer.Plan.Tasks), binding.Ordered)
	for _, f := range w.fields {
		binding.Columns = append(binding.Columns, f.output)
	}
	return binding, nil
}

// sourceDefinition reads what a reader of an index tells of it. Other readers' data has no such members.
func sourceDefinition(shared json.RawMessage) definition {
	var source struct {
		Mapping  object `json:"mapping"`
		Settings object `json:"settings"`
	}
	if decode(shared, &source) != nil {
		return definition{}
	}
	// How the source is sharded and served is its own affair, but its mapping may name its analysers.
	needed := object{}
	for key, value := range flatSettings(source.Settings) {
		if hasPrefix(key, "index.analysis.", "index.similarity.", "index.mapping.", "index.max_ngram_diff", "index.max_shingle_diff", "index.knn") {
			needed[key] = value
		}
	}
	delete(source.Mapping, "_data_stream_timestamp")
	return definition{Mappings: source.Mapping, Settings: needed}
}

func hasPrefix(text string, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if strings.HasPrefix(text, prefix) {
			return true
		}
	}
	return false
}

func (w *writer) settleMappingType() {
	switch {
	case !w.version.Has(search.Typeless):
		w.mappingTypeName = cmp.Or(w.bound.mapping.Type, w.name.mappingType, w.Type, "_doc")
	case w.name.mappingType != "" || w.name.folded:
		note := "the server has no mapping types"
		if w.name.folded {
			note += ", so the type becomes part of the index's name, in lower case"
		}
		w.env.Log.Info(note, "job", w.Index, "index", w.name.String())
	}
}

// checkTarget refuses what the job cannot do to the target as it stands.
func (w *writer) checkTarget(t *target) error {
	if t.stream && w.action == bulk.Index {
		w.action = bulk.Create // all that a data stream takes
	}
	switch {
	case t.stream && w.Cleanup:
		return w.params.Fault("cleanup", "cannot replace %s, which is a data stream", t.name)
	case t.stream && (w.action != bulk.Create || len(w.deleteRules) > 0):
		return w.params.Fault("actionType", "%s is a data stream, in which nothing can be updated or deleted", t.name)
	case t.stream && len(w.aliases) > 0:
		return w.params.Fault("alias", "%s is a data stream; give it aliases in its template", t.name)
	case w.name.varies():
	case !t.exists && (!w.AutoCreate || w.action == bulk.Delete || w.action == bulk.Update):
		return fmt.Errorf("the index %s does not exist; check its name, or create it first", w.client.URL(t.name))
	case t.unseen != nil && (w.Cleanup || len(w.aliases) > 0):
		return fmt.Errorf("cleanup and alias need an account that may see and manage the index: %w", t.unseen)
	case len(t.members) > 1 && w.Cleanup:
		return w.params.Fault("cleanup", "replaces one index, but %s is an alias of %s", t.name, strings.Join(t.members, ", "))
	case len(t.members) > 1 && t.index == "":
		return fmt.Errorf("%s is an alias of %s, and none of them is its write index; name one", t.name, strings.Join(t.members, ", "))
	case w.Cleanup && t.writeBlocked():
		return fmt.Errorf("%s is blocked against writes (index.blocks), so it is not replaced; lift the block first", t.index)
	}
	return nil
}

// stages reports whether the run loads a working index, and publishes it when it is complete.
func (w *writer) stages(t *target) bool {
	if w.Cleanup {
		return true
	}
	// Pipelines may go by the index's name, and so do a template's aliases and life cycle.
	managed := t.stream || len(t.Aliases) > 0 || t.Settings["index.lifecycle.name"] != nil || w.hasPipeline(t)
	// Deletes could not be carried over if another run created the index first.
	return !t.exists && !w.name.varies() && !w.Direct && !managed && len(w.deleteRules) == 0
}

func (w *writer) hasPipeline(t *target) bool {
	settings := merged(t.Settings, w.indexSettings)
	return w.query.Has("pipeline") || settings["index.default_pipeline"] != nil || settings["index.final_pipeline"] != nil
}

// settleOrder works out where ids come from, and reports whether tasks must keep their order.
func (w *writer) settleOrder(offer engine.Offer) (bool, error) {
	id, plan := w.keys.id, offer.Plan
	// A task in another process is not told the sources; the process that planned has judged them.
	judged := offer.Apart && len(plan.Sources) == 0
	sourceIDs := len(id) == 1 && id[0].field != nil && id[0].field.role == asID && rolesByName[offer.Schema[id[0].field.at].Name] == asID
	w.keepIDs = len(id) == 0 && readsOneIndex(plan)
	w.uniqueIDs = len(id) == 0 && (w.keepIDs || !readsIndices(plan)) || w.UniqueKeys && w.action == bulk.Index && len(w.deleteRules) == 0
	w.keysRepeat = len(id) > 0 && !w.UniqueKeys && (!sourceIDs || !readsOneIndex(plan) && !judged)

	const advice = "add a column of type id, primaryKeyInfo or idField"
	switch keyless := len(id) == 0 && !w.keepIDs && !judged; {
	case keyless && w.action != bulk.Index && w.action != bulk.Create:
		return false, w.params.Fault("actionType", "updates and deletes need the document's id; "+advice)
	case keyless && len(w.deleteRules) > 0:
		return false, w.params.Fault("deleteBy", "needs the document's id; "+advice)
	case keyless && w.keys.version != nil:
		return false, w.params.Fault("", "a version needs the document's id; "+advice)
	case w.keysRepeat && offer.Apart && w.keys.version == nil:
		return false, w.params.Fault("", "tasks on several machines keep no order, so it is open which record of an id would stand; "+
			"add a column of type version, or set uniqueKeys: true if no id repeats")
	}
	return w.keysRepeat && !offer.Apart, nil
}

// lanesPerTask shares out enough requests to keep a server busy while the next ones are filled.
func lanesPerTask(channels, tasks int, ordered bool) int {
	const fewest, most = 4, 32
	together := max(min(channels, tasks), 1)
	if ordered {
		together = 1
	}
	return max(min(max(2*channels, fewest), most)/together, 2)
}

// Inspect implements engine.Inspector.
func (w *writer) Inspect(ctx context.Context) ([]string, error) {
	t := w.bound
	var effects []string
	switch {
	case w.name.varies():
		effects = append(effects, fmt.Sprintf("Writes to the indices %s, creating any that are missing.", w.name))
	case t.stream:
		effects = append(effects, fmt.Sprintf("Appends to the data stream %s.", t.name))
	case !t.exists && w.stages(t):
		effects = append(effects, fmt.Sprintf("Creates the index %s, which shows once it is complete.", t.name))
	case !t.exists:
		effects = append(effects, fmt.Sprintf("Creates the index %s and writes straight to it.", t.name))
	case w.Cleanup:
		count, err := w.count(ctx, t.index)
		if err != nil {
			return nil, err
		}
		effects = append(effects, fmt.Sprintf("Replaces the %d documents of %s, keeping its mapping, settings and aliases.", count, t.name))
	default:
		effects = append(effects, fmt.Sprintf("Writes to the live index %s.", cmp.Or(t.index, t.name)))
	}
	for _, alias := range w.aliases {
		if w.AliasMode == "exclusive" {
			effects = append(effects, fmt.Sprintf("Moves the alias %s to it, from any other index.", alias))
		} else {
			effects = append(effects, fmt.Sprintf("Adds it to the alias %s.", alias))
		}
	}
	return effects, nil
}
