package parquet

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	pq "github.com/apache/arrow-go/v18/parquet"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/plugins/internal/filestore"
	"github.com/sluice/sluice/plugins/internal/format"
)

// footerReaders is how many footers are fetched at once.
const footerReaders = 8

type decoder struct {
	settings ReadSettings
	store    filestore.Store
	params   *job.Params
	env      *engine.Env
	latest   atomic.Pointer[footer] // the parts of a file tend to be opened one after another
}

// NewDecoder returns the Parquet decoder.
func NewDecoder(own ReadSettings, store filestore.Store, p *job.Params, env *engine.Env) format.Decoder {
	return &decoder{settings: own, store: store, params: p, env: env}
}

func (d *decoder) footer(ctx context.Context, file filestore.Info, guess int64) (*footer, error) {
	if f := d.latest.Load(); f != nil && f.file == file {
		return f, nil
	}
	f, err := readFooter(ctx, d.store, file, guess)
	if err != nil {
		return nil, err
	}
	for _, column := range f.columns {
		for _, leaf := range column.leaves {
			if d.settings.WallClockINT96 && leaf.physical == pq.Types.Int96 {
				leaf.typ.Kind = record.Timestamp
			}
		}
	}
	d.latest.Store(f)
	return f, nil
}

// fileSchema is a schema, and the first file that has it.
type fileSchema struct {
	file   int
	url    string
	fields record.Schema
}

// schemas reads every footer, and returns the distinct schemas in the order of the files.
func (d *decoder) schemas(ctx context.Context, files []filestore.Info) ([]fileSchema, error) {
	var mu sync.Mutex
	distinct := map[string]fileSchema{}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(footerReaders)
	for i := 0; i < len(files) && ctx.Err() == nil; i++ {
		group.Go(func() error {
			f, err := d.footer(ctx, files[i], footerGuess)
			if err != nil {
				return err
			}
			found := fileSchema{file: i, url: d.store.URL(files[i].Path)}
			for _, column := range f.columns {
				found.fields = append(found.fields, record.Field{Name: column.name, Type: column.recordType()})
			}
			if err := checkNames(found.fields); err != nil {
				return fmt.Errorf("%s: %w", found.url, err)
			}
			key := fmt.Sprintf("%#v", found.fields)
			mu.Lock()
			defer mu.Unlock()
			if earlier, ok := distinct[key]; !ok || i < earlier.file {
				distinct[key] = found
			}
			return nil
		})
	}
	stopped := ctx.Err()
	if err := cmp.Or(group.Wait(), stopped); err != nil {
		return nil, err
	}
	var schemas []fileSchema
	for _, found := range distinct {
		schemas = append(schemas, found)
	}
	slices.SortFunc(schemas, func(a, b fileSchema) int { return a.file - b.file })
	return schemas, nil
}

// Describe merges the schemas of all the files. The layout's detail is the path to each column.
func (d *decoder) Describe(ctx context.Context, files []filestore.Info, want format.Selection) (format.Layout, error) {
	schemas, err := d.schemas(ctx, files)
	if err != nil {
		return format.Layout{}, err
	}
	var merged record.Schema
	for _, s := range schemas {
		merged = mergeFields(merged, s.fields)
	}
	var layout format.Layout
	var paths [][]step
	for _, selector := range want.Columns {
		name, path, err := d.resolve(selector, merged, schemas)
		if err != nil {
			return format.Layout{}, err
		}
		paths, layout.Columns = append(paths, path), append(layout.Columns, engine.Input{Name: name})
	}
	if len(want.Columns) == 0 {
		for i, field := range merged {
			paths, layout.Columns = append(paths, []step{stepTo(merged, i)}), append(layout.Columns, engine.Input{Name: field.Name})
		}
	}
	for i, path := range paths {
		t := typeAt(merged, path)
		if hasClash(t) {
			return format.Layout{}, explainClash(layout.Columns[i].Name, path, schemas)
		}
		layout.Columns[i].Type = settled(t)
	}
	layout.Detail, err = json.Marshal(paths)
	return layout, err
}

// resolve finds a selector's column. With no path, the column is all nulls.
func (d *decoder) resolve(s format.Selector, merged record.Schema, schemas []fileSchema) (name string, path []step, err error) {
	if len(schemas) == 0 {
		return s.Name, nil, nil
	}
	if s.Index == nil || d.settings.ByName && s.Name != "" {
		if path = findPath(merged, s.Name); path == nil {
			path = findPath(merged, strings.TrimPrefix(s.Name, "$."))
		}
		if path != nil || d.settings.ByName {
			return s.Name, path, nil
		}
		if nearest, ok := job.Nearest(s.Name, merged.Names()); ok {
			return "", nil, d.params.Fault(s.Key, "no Parquet file has a column %q; did you mean %q?", s.Name, nearest)
		}
		return "", nil, d.params.Fault(s.Key, "no Parquet file has a column %q; they have %s", s.Name, strings.Join(merged.Names(), ", "))
	}
	index := *s.Index
	if index < 0 || index >= len(merged) {
		return "", nil, d.params.Fault(s.Key, "index %d is not among the %d columns of the Parquet files, which count from 0", index, len(merged))
	}
	first := stepTo(merged, index)
	// A file with a new name in that place may have renamed the column, or replaced it.
	for _, other := range schemas {
		if first.in(other.fields) < 0 && index < len(other.fields) && (step{Name: other.fields[index].Name}).in(schemas[0].fields) < 0 {
			return "", nil, d.params.Fault(s.Key, "index %d is column %q, but in %s it is %q; choose columns by name, or read these files apart",
				index, first.Name, other.url, other.fields[index].Name)
		}
	}
	return first.Name, []step{first}, nil
}

func explainClash(name string, path []step, schemas []fileSchema) error {
	for i, later := range schemas {
		for _, earlier := range schemas[:i] {
			if a, b := typeAt(earlier.fields, path), typeAt(later.fields, path); hasClash(widen(a, b)) {
				return fmt.Errorf("column %q is %s in %s but %s in %s; leave it out of column, or read these files apart",
					name, settled(a), earlier.url, settled(b), later.url)
			}
		}
	}
	return fmt.Errorf("column %q is not inside a struct in every file; leave it out of column, or read the files apart", name)
}

// Split cuts a file between row groups, which are what a part's Start and End count.
func (d *decoder) Split(ctx context.Context, _ format.Layout, file filestore.Info, size int64) ([]format.Part, error) {
	f, err := d.footer(ctx, file, footerGuess)
	if err != nil {
		return nil, err
	}
	var parts []format.Part
	var first, offset int64
	groups := int64(len(f.meta.RowGroups))
	for group := int64(1); group < groups; group++ {
		if start := f.groupStart(int(group)); start-offset >= size && file.Size-start > size/2 {
			parts = append(parts, format.Part{File: file, Start: first, End: group, Bytes: start - offset})
			first, offset = group, start
		}
	}
	if len(parts) == 0 {
		return []format.Part{{File: file, Bytes: file.Size}}, nil
	}
	return append(parts, format.Part{File: file, Start: first, End: groups, Bytes: file.Size - offset}), nil
}
