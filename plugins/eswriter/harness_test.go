package eswriter_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/enginetest"
	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/plugins/eswriter"
	"github.com/sluice/sluice/plugins/internal/search"
	"github.com/sluice/sluice/test/testenv"
)

// site is an index name on a real server, and the way to it.
type site struct {
	t                       *testing.T
	server, endpoint, index string
	stateDir                string
	setting                 string // the members of job.setting
}

func on(t *testing.T, server string) *site {
	return &site{t: t, server: server, endpoint: server, index: testenv.Index(t, server), stateDir: t.TempDir(), setting: `"errorLimit": {"record": -1}`}
}

func newSite(t *testing.T) *site { return on(t, testenv.Search(t)) }

// through returns the same site behind a proxy.
func (s site) through(hook func(*testenv.Exchange)) *site {
	s.endpoint = testenv.HTTPProxy(s.t, s.server, hook)
	return &s
}

// input is rows in memory, cut into a task for each group of rows.
type input struct {
	schema record.Schema
	tasks  [][][]any
	plan   func(*engine.Plan)
	// open is called before a task starts, and can fail it.
	open func(task int) error
}

// rows takes columns as "name type", joined by semicolons.
func rows(columns string, values ...[]any) *input {
	in := &input{tasks: [][][]any{values}}
	for column := range strings.SplitSeq(columns, ";") {
		name, typeName, _ := strings.Cut(strings.TrimSpace(column), " ")
		t, err := record.ParseType(typeName)
		if err != nil {
			panic(err)
		}
		in.schema = append(in.schema, record.Field{Name: name, Type: t})
	}
	return in
}

func (in *input) then(values ...[]any) *input {
	in.tasks = append(in.tasks, values)
	return in
}

func (in *input) Plan(ctx context.Context, wants engine.Wants) (*engine.Plan, error) {
	plan, err := (&enginetest.RowReader{Schema: in.schema}).Plan(ctx, wants)
	if err != nil {
		return nil, err
	}
	plan.Tasks, plan.Records = nil, nil
	for _, values := range in.tasks {
		spec, _ := json.Marshal(values)
		plan.Tasks = append(plan.Tasks, engine.Task{Spec: spec})
	}
	if in.plan != nil {
		in.plan(plan)
	}
	return plan, nil
}

func (in *input) Open(_ context.Context, _ *engine.Plan, task engine.Task) (engine.Source, error) {
	if in.open != nil {
		if err := in.open(task.ID); err != nil {
			return nil, err
		}
	}
	return &part{rows: in.tasks[task.ID], width: len(in.schema), source: fmt.Sprint("mem://", task.ID)}, nil
}

func (in *input) Close() error { return nil }

type part struct {
	rows      [][]any
	width, at int
	source    string
}

func (p *part) Next(_ context.Context, c *engine.Chunk) error {
	n := min(len(p.rows)-p.at, 100)
	if n == 0 {
		return io.EOF
	}
	c.Source = p.source
	for row := range n {
		c.Origins = append(c.Origins, record.Origin{Offset: int64(p.at + row), Line: int64(p.at + row + 1)})
	}
	for i := range p.width {
		column := c.NewColumn(record.Type{Kind: record.String}, n)
		for row := range n {
			if text, ok := p.rows[p.at+row][i].(string); ok {
				column.SetText(row, []byte(text))
			} else {
				column.Nulls[row] = record.Null
			}
		}
		c.Columns = append(c.Columns, column)
	}
	p.at += n
	return nil
}

func (p *part) Decode(*engine.Chunk) error { return nil }
func (p *part) Close() error               { return nil }

// run runs a job with these members of the writer's parameters, in which INDEX is the site's name.
func (s *site) run(in *input, parameters string) enginetest.Result {
	s.t.Helper()
	if !strings.Contains(parameters, `"index": "INDEX`) && !strings.Contains(parameters, `"es.resource"`) {
		parameters = `"index": "INDEX", ` + parameters
	}
	text := fmt.Sprintf(`{"job": {"setting": {%s}, "content": [{"reader": {"name": "rows"},
		"writer": {"name": "eswriter", "parameter": {"endpoint": %q, %s}}}]}}`, s.setting, s.endpoint, s.named(parameters))
	return enginetest.RunWith(s.t, engine.Registry{
		Readers: []engine.Plugin[engine.Reader]{enginetest.Fixed[engine.Reader]("rows", in)},
		Writers: []engine.Plugin[engine.Writer]{eswriter.Plugin()},
	}, text, engine.Options{StateDir: s.stateDir})
}

func (s *site) named(text string) string { return strings.ReplaceAll(text, "INDEX", s.index) }

// load runs a job that must succeed, with dirty records of exactly these "line:cause" pairs.
func (s *site) load(in *input, parameters string, dirty ...string) enginetest.Result {
	s.t.Helper()
	result := s.run(in, parameters)
	if result.ExitCode != 0 {
		s.t.Fatalf("exit %d: %s\n%s", result.ExitCode, result.Error, result.Log)
	}
	var got []string
	for _, line := range result.DirtyLines {
		got = append(got, fmt.Sprint(line.Line, ":", line.Cause))
	}
	if slices.Sort(got); !slices.Equal(got, dirty) {
		s.t.Fatalf("dirty records are %v, want %v\n%+v", got, dirty, result.DirtyLines)
	}
	return result
}

// fails runs a job that must end with the code, and an error that holds the words.
func (s *site) fails(in *input, parameters string, code int, words string) enginetest.Result {
	s.t.Helper()
	result := s.run(in, parameters)
	if result.ExitCode != code || !strings.Contains(result.Error, s.named(words)) {
		s.t.Fatalf("exit %d: %s\nwant exit %d: %s", result.ExitCode, result.Error, code, words)
	}
	return result
}

func (s *site) call(method, path, body string) {
	s.t.Helper()
	testenv.JSON(s.t, method, s.server+"/"+s.named(path), s.named(body), nil)
}

func (s *site) put(path, body string) {
	s.t.Helper()
	s.call(http.MethodPut, path, body)
}

// temporary makes a template or pipeline that goes when the test ends.
func (s *site) temporary(path, body string) {
	s.t.Helper()
	s.put(path, body)
	s.t.Cleanup(func() { s.call(http.MethodDelete, path, "") })
}

func (s *site) text(path string) string {
	s.t.Helper()
	_, reply := testenv.Request(s.t, http.MethodGet, s.server+"/"+s.named(path), nil)
	return string(reply)
}

func (s *site) shows(path string, parts ...string) {
	s.t.Helper()
	reply := s.text(path)
	for _, part := range parts {
		if !strings.Contains(reply, s.named(part)) {
			s.t.Errorf("%s lacks %s:\n%s", path, part, reply)
		}
	}
}

// documents returns each searchable _source by id, or by "id@routing". It does not refresh.
func (s *site) documents(name string) map[string]string {
	s.t.Helper()
	var reply struct {
		Hits struct {
			Hits []struct {
				ID      string          `json:"_id"`
				Routing string          `json:"_routing"`
				Source  json.RawMessage `json:"_source"`
			}
		}
	}
	testenv.JSON(s.t, http.MethodGet, s.server+"/"+s.named(name)+"/_search?size=10000", nil, &reply)
	all := map[string]string{}
	for _, hit := range reply.Hits.Hits {
		key := strings.TrimSuffix(hit.ID+"@"+hit.Routing, "@")
		if all[key] != "" {
			s.t.Errorf("%s shows %s twice", name, key)
		}
		all[key] = string(hit.Source)
	}
	return all
}

// holds takes ids and sources in turn.
func (s *site) holds(name string, pairs ...string) {
	s.t.Helper()
	want := map[string]string{}
	for pair := range slices.Chunk(pairs, 2) {
		want[pair[0]] = pair[1]
	}
	if got := s.documents(name); !maps.Equal(got, want) {
		s.t.Fatalf("%s holds\n%v\nwant\n%v", name, got, want)
	}
}

// indices lists every index whose name starts as the site's does, hidden ones too.
func (s *site) indices() []string {
	s.t.Helper()
	return strings.Fields(s.text("_cat/indices/INDEX*?h=index&s=index&expand_wildcards=all"))
}

func (s *site) mapping() *search.Mapping {
	s.t.Helper()
	var reply map[string]struct{ Mappings json.RawMessage }
	testenv.JSON(s.t, http.MethodGet, s.server+"/"+s.index+"/_mapping", nil, &reply)
	for index, about := range reply {
		m, err := search.ParseMapping(index, about.Mappings)
		if err != nil {
			s.t.Fatal(err)
		}
		return m
	}
	s.t.Fatal("no mapping")
	return nil
}

func isBulk(x *testenv.Exchange) bool { return strings.HasSuffix(x.Request.URL.Path, "/_bulk") }

type row = []any
