package eswriter

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/goccy/go-json"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/plugins/internal/search"
	"github.com/sluice/sluice/plugins/internal/search/bulk"
)

const (
	workingMark = "-sluice-"
	// abandonedAfter is the age at which a working index that was never published is removed.
	abandonedAfter = 7 * 24 * time.Hour
)

// state is what the steps of one run share.
type state struct {
	// Working is the index being loaded; empty if the run writes to a live one.
	Working string `json:"working,omitempty"`
	// UUID is that of the index written to, where there is just one.
	UUID string `json:"uuid,omitempty"`
	// Final holds the settings that the working index gets when it is published.
	Final object `json:"final,omitempty"`
	// Aliases are a template's, for an index that cleanup creates.
	Aliases object `json:"aliases,omitempty"`

	KeepIDs bool `json:"keepIds,omitempty"`
	// OneEach says that every record written makes a document of its own.
	OneEach bool `json:"oneEach,omitempty"`
	// Piped says that a pipeline may drop documents or send them elsewhere.
	Piped bool `json:"piped,omitempty"`
}

// Begin implements engine.Writer.
func (w *writer) Begin(ctx context.Context, run engine.Run) (json.RawMessage, error) {
	w.sweep(ctx)
	s := state{KeepIDs: w.keepIDs}
	if w.name.varies() {
		return json.Marshal(s)
	}
	for _, id := range run.Unrecorded {
		if err := w.dropWorking(ctx, workingName(w.name.sample(), id)); err != nil {
			w.env.Log.Warn("cannot remove the working index of a run that died", "run", id, "error", err.Error())
		}
	}
	// Ending an earlier run may have changed the target since Bind.
	t, err := w.survey(ctx, w.name.sample())
	if err == nil {
		err = w.checkTarget(t)
	}
	if err != nil {
		return nil, err
	}
	if w.stages(t) {
		s.Piped = w.hasPipeline(t)
		s.OneEach = w.uniqueIDs && w.action != bulk.Delete && len(w.deleteRules) == 0
		err = w.createWorking(ctx, t, run, &s)
	} else if t, err = w.prepare(ctx, t); err == nil {
		s.UUID = t.uuid()
	}
	if err != nil {
		return nil, err
	}
	return json.Marshal(s)
}

// prepare readies a live index: it creates it, or adds the fields that it lacks.
func (w *writer) prepare(ctx context.Context, t *target) (*target, error) {
	if t.unseen != nil {
		w.env.Log.Warn("writing without seeing the index's mapping", "reason", t.unseen.Error())
		return t, nil
	}
	if t.stream && !t.exists || w.action == bulk.Delete {
		return t, nil
	}
	whole, added, err := w.mappingsOn(t.mapping, false)
	if err != nil {
		return nil, err
	}
	if !t.exists {
		if err := w.create(ctx, t.name, merged(t.Settings, w.indexSettings), whole); err != nil {
			return nil, err
		}
		// It may be another run's, made a moment earlier and with other fields.
		if t, err = w.look(ctx, t.name); err != nil {
			return nil, err
		}
		if _, added, err = w.mappingsOn(t.mapping, false); err != nil {
			return nil, err
		}
	}
	if len(added) > 0 && t.unseen == nil {
		if err := w.putMapping(ctx, t.index, added); err != nil {
			return nil, fmt.Errorf("cannot add the job's columns to the mapping (dynamic: true leaves it alone): %w", err)
		}
	}
	return t, nil
}

// prepareOnce readies one of the indices that a varying name stands for.
// It returns the index's uuid.
func (w *writer) prepareOnce(ctx context.Context, index string) (string, error) {
	w.preparing.Lock()
	defer w.preparing.Unlock()
	if uuid, done := w.prepared[index]; done {
		return uuid, nil
	}
	if len(w.prepared) >= w.MaxIndices {
		return "", engine.Refused(fmt.Errorf("%s stands for more than %d indices; check its fields, or raise maxIndices", w.name, w.MaxIndices))
	}
	t, err := w.survey(ctx, index)
	if err != nil {
		return "", err
	}
	if !t.exists && !w.AutoCreate {
		return "", fmt.Errorf("the index %s does not exist, and autoCreate is off", w.client.URL(index))
	}
	if t, err = w.prepare(ctx, t); err != nil {
		return "", err
	}
	w.prepared[index] = t.uuid()
	return t.uuid(), nil
}

// create makes an index, unless it is there already.
func (w *writer) create(ctx context.Context, index string, settings, mappings object) error {
	if w.mappingTypeName != "" {
		mappings = object{w.mappingTypeName: mappings}
	}
	err := w.call(ctx, http.MethodPut, search.Path(index), definition{Settings: settings, Mappings: mappings})
	if err != nil && !search.Is(err, "resource_already_exists_exception") {
		return fmt.Errorf("cannot create the index: %w", err)
	}
	return nil
}

func (w *writer) putMapping(ctx context.Context, index string, mappings object) error {
	path := search.Path(index, "_mapping")
	if w.mappingTypeName != "" {
		path += search.Path(w.mappingTypeName)
	}
	return w.call(ctx, http.MethodPut, path, mappings)
}

// notCopied are the settings that the server gives an index, or that tell of its past.
var notCopied = []string{
	"index.uuid", "index.creation_date", "index.provided_name", "index.version.", "index.history.uuid", "index.resize.",
	"index.shrink.", "index.routing.allocation.initial_recovery.", "index.verified_", "index.blocks.", "index.remote_store.",
	"index.frozen", "index.search.throttled", "index.lifecycle.indexing_complete", "index.downsample.",
}

// workingName starts as the name does, so that the same permissions cover it.
func workingName(name, runID string) string {
	suffix := workingMark + runID
	return strings.ToValidUTF8(name[:min(len(name), search.LongestName-len(suffix))], "") + suffix
}

func (w *writer) createWorking(ctx context.Context, t *target, run engine.Run, s *state) error {
	s.Working = workingName(t.name, run.ID)
	if !t.exists {
		s.Aliases = t.Aliases
	}
	settings := merged(t.Settings)
	maps.DeleteFunc(settings, func(key string, _ any) bool { return hasPrefix(key, notCopied...) })
	maps.Copy(settings, w.indexSettings)

	loading := object{"index.refresh_interval": "-1", "index.number_of_replicas": "0"}
	if w.version.Has(search.HiddenIndices) {
		loading["index.hidden"] = "true" // from searches by pattern
	}
	for key, value := range (object{
		"index.auto_expand_replicas": "false", "index.write.wait_for_active_shards": "1", "index.lifecycle.name": "", "index.blocks.write": "false",
	}) {
		if settings[key] != nil {
			loading[key] = value
		}
	}
	s.Final = object{"index.blocks.write": nil}
	for key, value := range loading {
		s.Final[key], settings[key] = settings[key], value
	}

	t.mapping.Notes.Load = &search.Load{Name: t.name, Index: s.Working, Started: time.Now().Unix()}
	mappings, _, err := w.mappingsOn(t.mapping, w.Cleanup)
	if err != nil {
		return err
	}
	if err := w.create(ctx, s.Working, settings, mappings); search.Status(err) == http.StatusForbidden && !w.Cleanup {
		return fmt.Errorf("%w; let the account manage %s*, or set direct: true", err, t.name)
	} else if err != nil {
		return err
	}
	working, err := w.look(ctx, s.Working)
	if err != nil {
		return err
	}
	s.UUID = working.uuid()
	var actions []object
	for alias := range working.Aliases { // a template's, which must not show a part of the data
		actions = append(actions, object{"remove": object{"index": s.Working, "alias": alias}})
	}
	return w.changeAliases(ctx, actions)
}

// Resume implements engine.Resumer.
func (w *writer) Resume(ctx context.Context, saved json.RawMessage, receipts []engine.Receipt) (bool, error) {
	s, sum, err := readRun(saved, receipts)
	if err != nil {
		return false, err
	}
	for index, uuid := range sum.Indices {
		if t, err := w.look(ctx, index); err != nil || uuid == "" || t.uuid() != uuid {
			return false, err
		}
	}
	switch {
	case w.name.varies():
		return true, nil
	case s.Working == "":
		return s.UUID != "" && w.bound.uuid() == s.UUID, nil
	case !w.stages(w.bound):
		return false, nil
	}
	working, err := w.look(ctx, s.Working)
	return err == nil && working.exists && working.uuid() == s.UUID, err
}

// Suspend implements engine.Resumer. A run changes no setting of a live index, and nobody sees a working one.
func (w *writer) Suspend(context.Context, json.RawMessage) error { return nil }

// Abort implements engine.Writer.
func (w *writer) Abort(ctx context.Context, saved json.RawMessage) error {
	s, _, err := readRun(saved, nil)
	if err != nil || s.Working == "" {
		return err
	}
	return w.dropWorking(ctx, s.Working)
}

// dropWorking removes a working index, unless it has been published.
func (w *writer) dropWorking(ctx context.Context, index string) error {
	working, err := w.look(ctx, index)
	if err != nil || working.index != index || len(working.Aliases) > 0 {
		return err
	}
	if load := working.mapping.Notes.Load; load != nil && load.Published {
		return nil
	}
	return w.remove(ctx, index)
}

func (w *writer) remove(ctx context.Context, index string) error {
	if err := w.call(ctx, http.MethodDelete, search.Path(index), nil); !search.Is(err, "index_not_found_exception") {
		return err
	}
	return nil
}

// sweep removes the working indices that runs left behind long ago. It goes by the mark in the
// mapping, never by the name alone. A failure is no reason not to run.
func (w *writer) sweep(ctx context.Context) {
	var found map[string]struct {
		Mappings json.RawMessage `json:"mappings"`
	}
	query := url.Values{"expand_wildcards": {"all"}, "filter_path": {"*.mappings._meta,*.mappings.*._meta"}}
	if err := w.client.JSON(ctx, search.Request{Method: http.MethodGet, Path: "/*" + workingMark + "*/_mapping", Query: query}, &found); err != nil {
		w.env.Log.Debug("cannot look for abandoned working indices", "error", err.Error())
		return
	}
	for index, about := range found {
		m, err := search.ParseMapping(index, about.Mappings)
		if err != nil || m.Notes.Load == nil {
			continue
		}
		if load := m.Notes.Load; load.Index != index || load.Published || time.Since(time.Unix(load.Started, 0)) < abandonedAfter {
			continue
		}
		if t, err := w.look(ctx, index); err != nil || t.index != index || len(t.Aliases) > 0 {
			continue
		}
		if err := w.remove(ctx, index); err != nil {
			w.env.Log.Warn("cannot remove an abandoned working index", "index", index, "error", err.Error())
		} else {
			w.env.Log.Info("removed a working index that was abandoned over a week ago", "index", index)
		}
	}
}
