// Package esreader reads documents from Elasticsearch and OpenSearch.
package esreader

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/plugins/internal/document"
	"github.com/sluice/sluice/plugins/internal/search"
	"github.com/sluice/sluice/plugins/internal/search/export"
)

// longestKeepAlive is the servers' default for search.max_keep_alive.
const longestKeepAlive = 24 * time.Hour

// Plugin declares the reader.
func Plugin() engine.Plugin[engine.Reader] {
	return engine.Plugin[engine.Reader]{
		Names:    []string{"esreader", "elasticsearchreader"},
		Doc:      "Reads the documents that a query matches from Elasticsearch or OpenSearch.",
		Settings: func() engine.Settings[engine.Reader] { return &settings{} },
	}
}

type settings struct {
	search.Settings

	Index          []string `key:"index" alias:"indices,esIndex,es.resource,es.resource.read" required:"true" variables:"nonblank" doc:"The indices, aliases or patterns to read, in a list or joined by commas. In index/type, the type is dropped."`
	MissingIsEmpty bool     `key:"es.index.read.missing.as.empty" doc:"Take an index that does not exist as one with no documents."`
	Query          job.Raw  `key:"query" alias:"search,es.query" doc:"A query clause, a whole request body, ?q=... or a list of those, which are read one after another. The default is every document."`
	Sort           job.Raw  `key:"sort" doc:"The order of the documents, as in a request body. A sorted export is one slice, and so slower."`

	Column     []column `key:"column" doc:"The fields to read. Without it, documents pass whole to a writer that takes them, and any other gets the mapping's fields."`
	Table      table    `key:"table" doc:"Another place for column."`
	Includes   []string `key:"includes" alias:"es.read.field.include,es.read.source.filter" doc:"Keep only these fields of each document: dotted paths, in which * stands for any text."`
	Excludes   []string `key:"excludes" alias:"es.read.field.exclude" doc:"Drop these fields from each document. It wins over includes."`
	ContainsID bool     `key:"containsId" doc:"Put _id before the other columns."`
	Metadata   bool     `key:"es.read.metadata" doc:"Add a last column, _metadata, that maps _index, _id and any _routing to their values."`
	Full       bool     `key:"full" doc:"Read one JSON column that holds _index, _id, any _routing, and _source."`
	OutputJSON bool     `key:"es.output.json" doc:"Read one column, _source."`
	Names      []string `key:"es.mapping.names" doc:"Pairs of column:field, for columns that are named otherwise than their fields."`

	Arrays      []string `key:"arrayFields" alias:"es.read.field.as.array.include" doc:"Fields to read as arrays whatever the documents hold, with * for any text. name:2 is an array of arrays."`
	NotArrays   []string `key:"es.read.field.as.array.exclude" doc:"Fields that arrayFields is not to match."`
	DateFormat  string   `key:"dateFormat" doc:"Formats, joined by ||, to try first on date fields whose mapping has none."`
	RichDates   bool     `key:"es.mapping.date.rich" default:"true" doc:"With false, a date field that has no type in column is read as the text that its document holds."`
	EmptyAsNull bool     `key:"es.read.field.empty.as.null" doc:"Read an empty or blank string as null."`

	Paging    export.Paging `key:"paging" enum:"auto,pit,scroll" default:"auto" doc:"How to page: auto is a point in time on Elasticsearch 7.15 and OpenSearch 3.3 or later, and else a scroll."`
	PageSize  int           `key:"pageSize" alias:"batchSize,size,es.scroll.size" min:"1" volatile:"true" doc:"The most documents to ask for at once. By default a page is about 3 MiB, which is the fastest."`
	SliceSize int           `key:"sliceSize" alias:"es.input.max.docs.per.partition" min:"1" doc:"About how many documents make a task. By default tasks follow the shards, and large shards are cut further."`
	KeepAlive string        `key:"keepAlive" alias:"scroll,es.scroll.keepalive" default:"15m" volatile:"true" doc:"How long the server keeps a snapshot that nothing is using, and so how long a killed run can be resumed. A bare number is minutes below 1000, and milliseconds from there on."`

	Limit int   `key:"es.scroll.limit" default:"-1" doc:"Only -1, no limit, is supported: narrow the query to read fewer documents."`
	Multi multi `key:"multi" doc:"Dotted paths and positions, such as a.b and a[0].b, work without it."`

	Type       job.Ignored `key:"type" alias:"esType,indexType" doc:"An index has one mapping type, or none."`
	SearchType job.Ignored `key:"searchType" doc:"It changes only scores."`
	Strict     job.Ignored `key:"strictMode" doc:"A failed shard always stops the export."`
	Retries    job.Ignored `key:"retryCount" alias:"retrySleepTime" doc:"The job's retry budget applies."`
	Split      job.Ignored `key:"splitPk" alias:"splitColumn" doc:"The server cuts the slices, and needs no column for it."`
	OGNL       job.Refused `key:"filter" doc:"Put the condition in query, or use a filter transformer."`
	AllowRed   job.Refused `key:"es.index.read.allow.red.status" doc:"An export that lacks a shard would lose documents. Bring the shard back, or leave its index out."`
	MetaField  job.Refused `key:"es.read.metadata.field" alias:"es.read.metadata.version" doc:"The column is named _metadata and holds no version. Rename it in the writer's column."`
}

type column struct {
	Name     string      `key:"name" shorthand:"true" doc:"A field, a path such as a.b or a[0].b, one of _id, _index, _routing and _source, or * for all the mapping's fields."`
	Alias    string      `key:"alias" doc:"The column's name, if it is not the field's."`
	Value    *string     `key:"value" doc:"A constant, in place of a field."`
	Type     string      `key:"type" doc:"The type to read it as. The default follows the mapping and the documents."`
	Format   string      `key:"format" alias:"dateFormat" doc:"The date formats of the values, joined by ||. The default is the mapping's."`
	Timezone string      `key:"timezone" doc:"The zone in which an instant becomes a date or a wall-clock time. The default is the job's."`
	Child    job.Refused `key:"child" doc:"Name each inner field by its dotted path, such as a.b. A path through an array gives an array, not a record for each item."`
}

type table struct {
	Column   []column    `key:"column" doc:"As the reader's own column."`
	Name     job.Ignored `key:"name" doc:"It is only a label."`
	NameCase job.Refused `key:"nameCase" doc:"Spell each column as the mapping does."`
	Filter   job.Refused `key:"filter" doc:"Put the condition in query, or use a filter transformer."`
}

type multi struct {
	Multi job.Ignored `key:"multi" doc:"Paths always work."`
	Key   job.Refused `key:"key" doc:"A document is one record. Read the array as a column, and explode it in the target."`
}

// New implements engine.Settings.
func (s *settings) New(p *job.Params, env *engine.Env) engine.Reader {
	r := &reader{settings: s, params: p, env: env, client: s.Client(p, env), columnKey: "column"}
	r.Plans = export.NewPlans(r.client, r.load)
	r.index = s.indexList(p)
	r.queries = s.parseQueries(p)
	r.filter = document.Filter{Includes: splitLists(s.Includes), Excludes: splitLists(s.Excludes)}
	if q := r.queries[0]; len(q.Includes)+len(q.Excludes) > 0 {
		if !r.filter.Idle() {
			p.Fault("query", "chooses fields with _source, and so do includes and excludes; keep one of them")
		}
		r.filter = document.Filter{Includes: q.Includes, Excludes: q.Excludes}
	}
	var err error
	if r.keepAlive, err = parseKeepAlive(s.KeepAlive); err != nil {
		p.Fault("keepAlive", "%q is not a length of time of a second or more; write it as 30s or 15m", s.KeepAlive)
	}
	if s.Limit > 0 {
		p.Fault("es.scroll.limit", "is not supported, as the documents read would depend on how they are sliced; narrow the query, or look at some with sluice preview")
	}
	if len(s.Table.Column) > 0 {
		if len(s.Column) > 0 {
			p.Fault("table.column", "and column both list columns; keep one")
		}
		s.Column, r.columnKey = s.Table.Column, "table.column"
	}
	for i, c := range s.Column {
		if c.Name == "" && c.Value == nil {
			p.Fault(r.keyOf(i), "needs a name or a value; the fields of a document have no positions")
		}
		if _, err := record.ReadType(c.Type, jsonType); err != nil && mappedKinds[strings.ToLower(c.Type)] == record.Unknown {
			p.Fault(r.keyOf(i)+".type", "%v", err)
		}
	}
	r.fieldOf = map[string]string{}
	for _, pair := range splitLists(s.Names) {
		name, field, ok := strings.Cut(pair, ":")
		if !ok {
			p.Fault("es.mapping.names", "%q is not a pair; write column:field", pair)
		}
		r.fieldOf[strings.TrimSpace(name)] = strings.TrimSpace(field)
	}
	return r
}

func (s *settings) indexList(p *job.Params) string {
	var names []string
	for _, item := range s.Index {
		indices, mappingType, _ := strings.Cut(strings.Trim(item, "/"), "/")
		if strings.Contains(mappingType, "/") {
			p.Fault("index", "%q holds more than an index and a type; list the indices alone, as in a,b, and put any search in query", item)
		}
		names = append(names, splitLists([]string{indices})...)
	}
	list := strings.Join(names, ",")
	if err := search.CheckPattern(list); err != nil && p.Has("index") {
		p.Fault("index", "%q: %v", list, err)
	}
	return list
}

func (s *settings) parseQueries(p *job.Params) []export.Query {
	queries, err := export.ParseQueries(s.Query)
	if err != nil {
		p.Fault("query", "%v", err)
		return []export.Query{{}}
	}
	for i := range queries {
		q := &queries[i]
		q.PageSize = cmp.Or(s.PageSize, q.PageSize)
		if len(q.Sort) == 0 {
			q.Sort = export.ParseSort(s.Sort)
		}
		if !slices.Equal(q.Includes, queries[0].Includes) || !slices.Equal(q.Excludes, queries[0].Excludes) {
			p.Fault("query", "items 0 and %d differ in _source, but all records have the same columns; make them agree", i)
		}
	}
	return queries
}

func parseKeepAlive(text string) (time.Duration, error) {
	d, err := time.ParseDuration(cmp.Or(text, "15m"))
	digits, inDays := strings.CutSuffix(text, "d")
	switch n, notBare := strconv.ParseUint(digits, 10, 32); {
	case notBare != nil:
	case inDays:
		d, err = time.Duration(min(n, 1))*longestKeepAlive, nil
	case n < 1000:
		d, err = time.Duration(n)*time.Minute, nil
	default:
		d, err = time.Duration(n)*time.Millisecond, nil
	}
	if err == nil && d < time.Second {
		err = strconv.ErrRange
	}
	return min(d, longestKeepAlive), err
}

// splitLists flattens items that are themselves joined by commas.
func splitLists(lists []string) (items []string) {
	for item := range strings.SplitSeq(strings.Join(lists, ","), ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

func (r *reader) keyOf(column int) string { return fmt.Sprintf("%s[%d]", r.columnKey, column) }
