package esreader

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/goccy/go-json"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/plugins/internal/search"
	"github.com/sluice/sluice/plugins/internal/search/export"
)

// sampleHits is how many documents are looked at for their size, shapes and order of keys.
const sampleHits = 1000

// Settings that an export needs, and those without which a mapping cannot be used for another index.
const (
	uuidSetting     = "index.uuid"
	windowSetting   = "index.max_result_window"
	mappingSettings = "index.analysis.*,index.similarity.*,index.mapping.*,index.max_ngram_diff,index.max_shingle_diff,index.knn"
)

// indexSettings is some of one index's settings, by their full names.
type indexSettings map[string]any

// planner holds what one Plan has learnt.
type planner struct {
	*reader
	snapshot *export.Snapshot // nil if there is no index
	catalog  *catalog
	indices  map[string]indexSettings
	sample   *export.Page
	hits     []export.Hit // of the sample
}

func (r *reader) Plan(ctx context.Context, wants engine.Wants) (plan *engine.Plan, err error) {
	p := &planner{reader: r, catalog: newCatalog(nil), sample: &export.Page{}}
	defer func() {
		if err != nil && p.snapshot != nil {
			err = errors.Join(err, p.snapshot.Release(ctx))
		}
	}()
	if err := p.open(ctx); err != nil {
		return nil, err
	}
	plan = &engine.Plan{Documents: wants.Documents && r.takesAll(), HiveNames: true}
	state := shared{}
	if state.Layout, plan.Columns, err = p.settleColumns(ctx, plan.Documents); err != nil {
		return nil, err
	}
	for _, index := range state.Layout.Indices {
		plan.Sources = append(plan.Sources, r.client.URL(index))
	}
	if p.snapshot != nil {
		state.Snapshot = p.snapshot.State()
		if err := p.cutTasks(ctx, plan); err != nil {
			return nil, err
		}
	}
	if plan.Documents {
		state.Mapping, state.Settings = p.commonMapping()
	}
	if plan.Shared, err = json.Marshal(state); err != nil {
		return nil, err
	}
	return plan, r.Adopt(plan, p.snapshot)
}

// takesAll reports whether the job leaves the choice of columns to the reader.
func (r *reader) takesAll() bool {
	s := r.settings
	star := len(s.Column) == 1 && s.Column[0].Name == "*" && s.Column[0].Type == ""
	return (len(s.Column) == 0 || star) && !s.Full && !s.Metadata && !s.EmptyAsNull && len(r.fieldOf) == 0
}

// open takes the snapshot, and then reads the mappings, so that they have every field in it.
func (p *planner) open(ctx context.Context) (err error) {
	if p.indices, err = p.readSettings(ctx); err != nil || len(p.indices) == 0 {
		return err
	}
	if p.snapshot, err = export.Open(ctx, p.client, p.index, p.settings.Paging, p.keepAlive); err != nil {
		return err
	}
	mappings, err := p.client.Mappings(ctx, p.index)
	if err != nil {
		return err
	}
	p.catalog = newCatalog(mappings)
	for _, q := range p.queries {
		if p.sample, err = p.snapshot.Sample(ctx, q, min(sampleHits, p.window())); err != nil {
			return p.blameQuery(err)
		}
		if p.hits, err = p.sample.Hits(nil); err != nil || len(p.hits) > 0 {
			break
		}
	}
	return err
}

// readSettings resolves the job's list of indices. It returns none only if the job allows that.
func (p *planner) readSettings(ctx context.Context) (map[string]indexSettings, error) {
	var reply map[string]struct {
		Settings indexSettings `json:"settings"`
	}
	path := search.Path(p.index, "_settings", uuidSetting+","+windowSetting+","+mappingSettings)
	query := url.Values{"allow_no_indices": {"false"}, "expand_wildcards": {"open"}, "flat_settings": {"true"}}
	err := p.client.Get(ctx, path, query, &reply)
	mayBeEmpty := p.settings.MissingIsEmpty || p.env.AllowEmpty && strings.Contains(p.index, "*")
	missing := search.Is(err, "index_not_found_exception") || err == nil && len(reply) == 0
	switch {
	case missing && mayBeEmpty && strings.Contains(p.index, ","):
		return p.dropMissing(ctx)
	case missing && mayBeEmpty:
		return nil, nil
	case missing:
		name := p.index
		if refusal, ok := errors.AsType[*search.Error](err); ok {
			name = cmp.Or(refusal.Index, name)
		}
		return nil, fmt.Errorf("%s: there is no such index; check the name, or set es.index.read.missing.as.empty if it may be missing", p.client.URL(name))
	case search.Status(err) == http.StatusForbidden:
		return nil, fmt.Errorf("%w; reading an index needs the privileges read and view_index_metadata", err)
	}
	indices := map[string]indexSettings{}
	for name, index := range reply {
		indices[name] = index.Settings
	}
	return indices, err
}

// dropMissing takes the names that stand for nothing out of the list.
func (p *planner) dropMissing(ctx context.Context) (map[string]indexSettings, error) {
	var kept []string
	indices := map[string]indexSettings{}
	for name := range strings.SplitSeq(p.index, ",") {
		if p.index = name; strings.HasPrefix(name, "-") {
			kept = append(kept, name)
			continue
		}
		found, err := p.readSettings(ctx)
		if err != nil {
			return nil, err
		}
		if len(found) > 0 {
			kept = append(kept, name)
			maps.Copy(indices, found)
		}
	}
	p.index = strings.Join(kept, ",")
	return indices, nil
}

// window is the largest page that all the indices allow.
func (p *planner) window() int {
	window := export.DefaultWindow
	for _, index := range p.indices {
		if own, err := strconv.Atoi(fmt.Sprint(index[windowSetting])); err == nil {
			window = min(window, own)
		}
	}
	return window
}

// blameQuery makes a job fault of a server's refusal of the query.
func (p *planner) blameQuery(err error) error {
	if search.Status(err) == http.StatusBadRequest && p.params.Has("query") && !search.Is(err, "index_closed_exception") {
		return p.params.Fault("query", "the server refused it: %v", err)
	}
	return err
}

// cutTasks counts and slices each query, and gives the plan its version.
func (p *planner) cutTasks(ctx context.Context, plan *engine.Plan) error {
	version := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(p.indices)) {
		fmt.Fprintln(version, name, p.indices[name][uuidSetting])
	}
	var total int64
	for i, q := range p.queries {
		tally, changes, err := p.snapshot.CountChanges(ctx, q)
		if err != nil {
			return p.blameQuery(err)
		}
		fmt.Fprintln(version, tally, changes)
		total += tally.Hits
		q.PageSize = min(cmp.Or(q.PageSize, export.DefaultWindow), p.window())
		for _, slice := range p.snapshot.Slices(q, tally, p.sample.HitBytes(), p.settings.SliceSize) {
			task, err := slice.Task(p.index)
			if err != nil {
				return err
			}
			if len(p.queries) > 1 {
				task.Label += fmt.Sprintf(" of query %d", i+1)
			}
			plan.Tasks = append(plan.Tasks, task)
		}
	}
	if plan.Version = fmt.Sprintf("%x", version.Sum(nil)); p.snapshot.Fixed() {
		plan.Records = &total
	}
	return nil
}

// commonMapping returns the mapping and the settings that it needs, if all the indices have the same.
func (p *planner) commonMapping() (mapping json.RawMessage, settings indexSettings) {
	for i, m := range p.catalog.mappings {
		own := maps.Clone(p.indices[m.Index])
		delete(own, uuidSetting)
		delete(own, windowSetting)
		if i > 0 && (!slices.Equal(m.Raw, mapping) || !reflect.DeepEqual(own, settings)) {
			p.env.Log.Info("the indices differ in their mappings, so none is passed on to the writer")
			return nil, nil
		}
		mapping, settings = m.Raw, own
	}
	return mapping, settings
}

// extract reads paths from documents, leaving the batch's rows as the columns' own.
func (p *planner) extract(page *export.Page, hits []export.Hit, picks []pick) (*record.Batch, error) {
	d := p.newDecoder(layout{Picks: picks, Indices: p.indexNames()})
	d.log = discard
	b := &record.Batch{Raw: slices.Clip(page.Text)}
	return b, d.decode(b, slices.Clone(hits))
}

func (p *planner) indexNames() (names []string) {
	for _, m := range p.catalog.mappings {
		names = append(names, m.Index)
	}
	return names
}
