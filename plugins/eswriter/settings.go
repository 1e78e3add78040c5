// Package eswriter writes records and documents to Elasticsearch and OpenSearch.
package eswriter

import (
	"cmp"
	"net/url"
	"strings"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/plugins/internal/search"
	"github.com/sluice/sluice/plugins/internal/search/bulk"
)

// Plugin declares the writer.
func Plugin() engine.Plugin[engine.Writer] {
	return engine.Plugin[engine.Writer]{
		Names:    []string{"eswriter", "elasticsearchwriter"},
		Doc:      "Writes records or whole documents to an Elasticsearch or OpenSearch index, alias or data stream.",
		Settings: func() engine.Settings[engine.Writer] { return new(settings) },
	}
}

type settings struct {
	search.Settings
	targetSettings
	documentSettings
	keySettings
	sendSettings
}

type targetSettings struct {
	Index      string  `key:"index" alias:"es.resource,es.resource.write" required:"true" variables:"nonblank" doc:"The index, alias or data stream. {field}, {field|lower} and {field|yyyy.MM.dd} are filled in from each record."`
	Type       string  `key:"indexType" alias:"type" doc:"The mapping type. Only Elasticsearch 6 has one."`
	Cleanup    bool    `key:"cleanup" alias:"truncate" doc:"Replace the index's documents: load a new index with the old one's mapping, settings and aliases, and swap it in when it is complete."`
	Direct     bool    `key:"direct" doc:"Create a missing index under its own name and write straight to it, for an account that may not manage a working index."`
	AutoCreate bool    `key:"autoCreate" alias:"es.index.auto.create" default:"true" doc:"Create the index if it is missing."`
	IndexSetup job.Raw `key:"settings" doc:"Settings of an index that the job creates, flat or nested. They win over a template's and the old index's."`
	Dynamic    bool    `key:"dynamic" doc:"Make no mapping from the columns, and leave new fields to the server."`
	DstDynamic string  `key:"dstDynamic" enum:"true,false,strict,runtime" doc:"The mapping's own dynamic value: what becomes of a field that it does not list."`
	Alias      string  `key:"alias" doc:"Aliases, joined by commas, to give the index once the job has succeeded."`
	AliasMode  string  `key:"aliasMode" enum:"append,exclusive" default:"append" doc:"exclusive takes the alias from other indices in the same step."`
	MaxIndices int     `key:"maxIndices" default:"1000" min:"1" doc:"How many indices a name with {field} may stand for before the job fails."`
	Refresh    bool    `key:"refresh" alias:"es.batch.write.refresh" default:"true" doc:"Make the documents written to a live index searchable before the job ends."`

	KeptSettings  job.Ignored `key:"includeSettingKeys" doc:"cleanup keeps all of the old index's settings."`
	MasterTimeout job.Ignored `key:"masterTimeout" doc:"A busy master is retried within the job's retry budget."`
}

type documentSettings struct {
	Columns    []column `key:"column" doc:"The fields, paired with the reader's columns by position. With none, the reader's names and types are used."`
	Redundant  bool     `key:"enableRedundantColumn" doc:"Allow the reader more columns than are listed here, and leave the extra ones out."`
	WholeJSON  bool     `key:"inputJson" alias:"es.input.json" doc:"The record's one column is the document, as JSON."`
	Names      string   `key:"rename" alias:"es.mapping.names" doc:"Columns to store under other names, as column:field pairs joined by commas."`
	Include    []string `key:"include" alias:"es.mapping.include" doc:"Store only these fields: dotted paths that may hold *, in a list or joined by commas."`
	Exclude    []string `key:"exclude" alias:"es.mapping.exclude" doc:"Fields to leave out, written as for include. They can still give the id, routing or index name."`
	WriteNulls bool     `key:"enableWriteNull" default:"true" doc:"Store a null as null. If false, its field is left out."`
	Splitter   string   `key:"splitter" default:"-,-" doc:"The text between the items of an array column. It is not a regular expression."`
}

type keySettings struct {
	Action      string      `key:"actionType" enum:"index,create,update,upsert,delete" doc:"index, the default, adds or replaces a document; create only adds; update and upsert merge into it, or add it; delete removes it."`
	Operation   string      `key:"es.write.operation" enum:"index,create,update,upsert,delete" doc:"As actionType, except that with update a record whose document is missing is dirty."`
	PrimaryKey  *primaryKey `key:"primaryKeyInfo" doc:"Columns whose values, joined, are the id. They stay in the document."`
	Delimiter   string      `key:"fieldDelimiter" doc:"What joins the parts of an id, unless primaryKeyInfo says."`
	IDField     string      `key:"idField" alias:"es.mapping.id" doc:"The field that holds the id: a column, a dotted path into one or into the document, or a <constant>. It stays in the document."`
	UniqueKeys  bool        `key:"uniqueKeys" doc:"A promise that no two records have one id, which lets tasks run in any order and on several machines."`
	RouteField  string      `key:"routingField" alias:"es.mapping.routing" doc:"The field that holds the routing, written as for idField."`
	Partition   []namedOnly `key:"esPartitionColumn" doc:"Columns whose values, joined, are the routing."`
	VersionFrom string      `key:"versionField" alias:"es.mapping.version" doc:"The field that holds the document's version, written as for idField. The highest version of a document stands."`
	VersionType string      `key:"versionType" alias:"es.mapping.version.type" enum:"external,external_gt,external_gte" default:"external" doc:"With external_gte, a record also replaces a document of the same version."`
	DeleteBy    job.Raw     `key:"deleteBy" doc:"A list of objects that pair fields with a value or a list of values. A record that matches all of one object's pairs deletes its document."`

	Parent job.Refused `key:"es.mapping.parent" alias:"es.mapping.join" doc:"Map a join field, send it as an object column, and give the parent's id as the routing."`
	Script job.Refused `key:"es.update.script" alias:"es.update.script.inline,es.update.script.file,es.update.script.stored,es.update.script.lang,es.update.script.params,es.update.script.params.json,es.update.script.upsert" doc:"Scripted updates are not safe to repeat after a lost reply. Compute the value in a transformer, and use update."`
}

type primaryKey struct {
	Type      string   `key:"type" enum:"pk,specific,nopk" doc:"Not needed: the columns decide."`
	Columns   []string `key:"column" doc:"The writer's columns that make up the id, in order."`
	Delimiter *string  `key:"fieldDelimiter" doc:"What joins them."`
}

type namedOnly struct {
	Name string      `key:"name" required:"true" shorthand:"true" doc:"The writer's column."`
	Type job.Ignored `key:"type" alias:"comment" doc:"The column's own type applies."`
}

type sendSettings struct {
	BatchSize   int               `key:"batchSize" alias:"es.batch.size.entries" default:"5000" min:"0" volatile:"true" doc:"The most documents in one bulk request."`
	BatchBytes  job.Size          `key:"batchBytes" alias:"es.batch.size.bytes" default:"5mb" volatile:"true" doc:"The most bytes in one bulk request. A larger document goes alone."`
	Pipeline    string            `key:"pipeline" alias:"es.ingest.pipeline" doc:"The ingest pipeline that documents pass through."`
	URLParams   map[string]string `key:"urlParams" doc:"Further parameters of each bulk request."`
	ParseErrors bool              `key:"ignoreParseError" default:"true" doc:"A document that the server cannot parse is dirty. If false, it fails the job whatever errorLimit says."`
	WriteErrors bool              `key:"ignoreWriteError" doc:"Documents still unacknowledged when the retry budget is spent are dirty, instead of failing the job."`

	TrySize     job.Ignored `key:"trySize" alias:"es.batch.write.retry.count" doc:"The job's retry budget applies."`
	TryInterval job.Ignored `key:"tryInterval" alias:"es.batch.write.retry.wait" doc:"Pauses between retries grow by themselves."`
	RetryTimes  job.Ignored `key:"retryTimes" doc:"The job's retry budget applies."`
	RetryPause  job.Ignored `key:"sleepTimeInMilliSecond" doc:"Pauses between retries grow by themselves."`
	Conflicts   job.Ignored `key:"es.update.retry.on.conflict" doc:"An update that meets another is retried within the job's retry budget."`
}

var actions = map[string]bulk.Action{
	"index": bulk.Index, "create": bulk.Create, "update": bulk.Update, "upsert": bulk.Upsert, "delete": bulk.Delete,
}

// New implements engine.Settings.
func (s *settings) New(p *job.Params, env *engine.Env) engine.Writer {
	w := &writer{settings: s, params: p, env: env, client: s.Client(p, env), query: url.Values{}, prepared: map[string]string{}}
	if len(s.Columns) == 1 && s.Columns[0].Name == "*" {
		s.Columns = nil
	}
	for i := range s.Columns {
		s.Columns[i].check(p, i)
	}
	w.readAction()
	w.readTarget()
	w.readShape()
	for key, value := range s.URLParams {
		w.query.Set(key, value)
	}
	if w.query.Has("routing") || w.query.Has("require_alias") {
		p.Fault("urlParams", "cannot hold routing or require_alias; use routingField, or autoCreate: false")
	}
	if s.Pipeline != "" {
		w.query.Set("pipeline", s.Pipeline)
	}
	return w
}

func (w *writer) readAction() {
	name := w.Action
	if name == "update" {
		name = "upsert"
	}
	if w.Operation != "" && name != "" && w.Operation != name {
		w.params.Fault("es.write.operation", "disagrees with actionType; keep one of them")
	}
	w.action = actions[cmp.Or(name, w.Operation, "index")]
	if w.Cleanup && (w.action == bulk.Delete || w.action == bulk.Update) {
		w.params.Fault("cleanup", "starts from an empty index, which has no document to update or delete; use index or upsert")
	}
	var err error
	if w.deleteRules, err = parseDeleteBy(w.DeleteBy); err != nil {
		w.params.Fault("deleteBy", `must be a list of objects, such as [{"state": ["gone", "void"]}]`)
	}
}

func (w *writer) readTarget() {
	var err error
	if w.name, err = parseIndexName(w.Index); err != nil && w.params.Has("index") {
		w.params.Fault("index", "%q: %v", w.Index, err)
	}
	if w.Cleanup && w.name.varies() {
		w.params.Fault("cleanup", "replaces one index, but %q stands for many", w.Index)
	}
	w.aliases = splitList(w.Alias)
	for _, alias := range w.aliases {
		if err := search.CheckName(strings.ToLower(alias)); err != nil {
			w.params.Fault("alias", "%q: %v", alias, err)
		} else if alias == w.name.sample() {
			w.params.Fault("alias", "cannot be the index's own name")
		}
	}
	var nested object
	if len(w.IndexSetup) > 0 && decodeEmbedded(w.IndexSetup, &nested) != nil {
		w.params.Fault("settings", `must be an object, such as {"number_of_shards": 2}`)
	}
	w.indexSettings = flatSettings(nested)
}

func (w *writer) readShape() {
	w.renames = map[string]string{}
	for _, pair := range splitList(w.Names) {
		from, to, _ := strings.Cut(pair, ":")
		if from, to = strings.TrimSpace(from), strings.TrimSpace(to); from == "" || to == "" {
			w.params.Fault("rename", "%q is not a pair; write column:field", pair)
		}
		w.renames[from] = to
	}
	w.filter.Includes, w.filter.Excludes = splitList(w.Include...), splitList(w.Exclude...)
}

func splitList(lists ...string) []string {
	var items []string
	for item := range strings.SplitSeq(strings.Join(lists, ","), ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}
