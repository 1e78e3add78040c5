// Package archivereader reads the whole documents that a query finds in an archive.
package archivereader

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/engine/record/jsonscan"
	"github.com/sluice/sluice/plugins/internal/archival"
	"github.com/sluice/sluice/plugins/internal/format"
	"github.com/sluice/sluice/plugins/internal/format/jsonfile"
	"github.com/sluice/sluice/plugins/internal/search"
	"github.com/sluice/sluice/plugins/internal/search/export"
)

// sampleHits is how many documents are looked at for their columns.
const sampleHits = 1000

// Plugin declares the reader.
func Plugin() engine.Plugin[engine.Reader] {
	return engine.Plugin[engine.Reader]{
		Names:    []string{archival.ReaderName},
		Doc:      "Searches an archive's index, and reads the whole documents that the hits point to.",
		Settings: func() engine.Settings[engine.Reader] { return &settings{} },
	}
}

type settings struct{ archival.ReaderSettings }

// New implements engine.Settings.
func (s *settings) New(p *job.Params, env *engine.Env) engine.Reader {
	r := &reader{Archive: s.Open(p, env), columns: s.Columns, params: p}
	r.Plans = export.NewPlans(r.Client, load)
	queries, err := export.ParseQueries(s.Query)
	if err != nil {
		p.Fault("query", "%v", err)
	} else if r.query = queries[0]; len(queries) > 1 || len(r.query.Sort)+len(r.query.Includes)+len(r.query.Excludes) > 0 {
		p.Fault("query", "must be one query with no sort or _source: documents come whole, in the order in which they are stored")
	}
	if len(r.columns) == 1 && r.columns[0].Name == "*" {
		r.columns = nil
	}
	for i, c := range r.columns {
		if _, err := record.ReadType(c.Type, jsonType); err != nil {
			p.Fault(fmt.Sprintf("column[%d].type", i), "%v", err)
		}
	}
	return r
}

var (
	jsonType   = record.Type{Kind: record.JSON}
	stringType = record.Type{Kind: record.String}
)

type reader struct {
	*archival.Archive
	*export.Plans[decoder]
	params  *job.Params
	query   export.Query
	columns []archival.Column
}

var _ interface {
	engine.Snapshotter
	engine.Replayer
	engine.FolderHost
	engine.Sited
} = (*reader)(nil)

// shared is a plan's Shared.
type shared struct {
	Snapshot export.State    `json:"snapshot"`
	Detail   json.RawMessage `json:"detail"`        // of the columns that come from the document
	IDs      []int           `json:"ids,omitempty"` // the columns that are its id
}

func load(text []byte) (export.State, decoder, error) {
	var s shared
	if err := json.Unmarshal(text, &s); err != nil {
		return s.Snapshot, decoder{}, err
	}
	fill, err := jsonfile.NewFiller(s.Detail)
	return s.Snapshot, decoder{fill, s.IDs}, err
}

func (r *reader) Plan(ctx context.Context, wants engine.Wants) (_ *engine.Plan, err error) {
	if _, err := r.NeedIndex(ctx); err != nil {
		return nil, err
	}
	snapshot, err := export.Open(ctx, r.Client, r.Index, export.Auto, archival.KeepAlive)
	if err != nil {
		return nil, err
	}
	defer func() {
		if search.Status(err) == http.StatusBadRequest && r.params.Has("query") {
			err = r.params.Fault("query", "the server refused it: %v", err)
		}
		if err != nil {
			err = errors.Join(err, snapshot.Release(ctx))
		}
	}()
	plan := &engine.Plan{Documents: wants.Documents && len(r.columns) == 0, Sources: []string{r.Client.URL(r.Index)}}
	size := sampleHits
	if plan.Documents {
		size = 4 // only for the size of a hit
	}
	sample, err := snapshot.Sample(ctx, r.query, size)
	if err != nil {
		return nil, err
	}
	state := shared{Snapshot: snapshot.State()}
	if err := r.settleColumns(ctx, plan, &state, sample); err != nil {
		return nil, err
	}
	if err := r.cutTasks(ctx, plan, snapshot, sample.HitBytes()); err != nil {
		return nil, err
	}
	if plan.Shared, err = json.Marshal(state); err != nil {
		return nil, err
	}
	return plan, r.Adopt(plan, snapshot)
}

func (r *reader) cutTasks(ctx context.Context, plan *engine.Plan, snapshot *export.Snapshot, hitBytes int) error {
	var identity json.RawMessage // tells the index from one that was rebuilt
	if err := r.Client.Get(ctx, search.Path(r.Index, "_settings", "index.uuid"), nil, &identity); err != nil {
		return err
	}
	tally, changes, err := snapshot.CountChanges(ctx, r.query)
	if err != nil {
		return err
	}
	plan.Version = fmt.Sprintf("%x", sha256.Sum256(fmt.Appendln(identity, tally, changes)))
	if snapshot.Fixed() {
		plan.Records = &tally.Hits
	}
	for _, slice := range snapshot.Slices(r.query, tally, hitBytes, 0) {
		task, err := slice.Task(r.Index)
		if err != nil {
			return err
		}
		plan.Tasks = append(plan.Tasks, task)
	}
	return nil
}

// settleColumns treats the documents as those of a JSON file, but for the id, which the index has.
func (r *reader) settleColumns(ctx context.Context, plan *engine.Plan, state *shared, sample *export.Page) error {
	want := format.Selection{Documents: plan.Documents}
	var documents [][]byte
	if !plan.Documents {
		records, err := r.FollowPage(sample)
		if err != nil {
			return err
		}
		records = archival.Batch(records, 2*archival.BatchBytes)
		if err := r.Fetch(ctx, records); err != nil {
			return err
		}
		for _, found := range records {
			if jsonscan.Check(found.JSON) == nil {
				documents = append(documents, found.JSON)
			}
		}
	}
	for i, c := range r.columns {
		selector := format.Selector{Name: c.Name, Key: fmt.Sprintf("column[%d]", i)}
		selector.Type, _ = record.ReadType(c.Type, jsonType) // New has checked it
		if c.Name == record.IDColumn || c.Name == record.SourceColumn {
			selector.Name = "$"
		}
		want.Columns = append(want.Columns, selector)
	}
	layout, err := jsonfile.DescribeDocuments(documents, want, r.params, r.Env)
	if err != nil {
		return err
	}
	plan.Columns, state.Detail = layout.Columns, layout.Detail
	for i, c := range r.columns {
		in := &plan.Columns[i]
		switch c.Name {
		case record.IDColumn:
			*in, state.IDs = engine.Input{Name: c.Name, Type: stringType}, append(state.IDs, i)
		case record.SourceColumn:
			*in = engine.Input{Name: c.Name, Type: jsonType}
		}
		if in.Name, in.Options.Format = cmp.Or(c.Alias, in.Name), c.Format; c.Type != "" {
			in.As = want.Columns[i].Type
		}
	}
	if plan.Documents {
		state.IDs = []int{len(plan.Columns)}
		plan.Columns = append(slices.Clip(plan.Columns), engine.Input{Name: record.IDColumn, Type: stringType})
	}
	return nil
}

func (r *reader) Close() error {
	r.Detach()
	return r.Archive.Close()
}
