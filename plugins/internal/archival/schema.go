package archival

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/plugins/internal/document"
)

// Layout is how records are kept in a day's folder.
type Layout string

// The layouts.
const (
	Parts Layout = "parts"
	Files Layout = "files"
)

// WriterSettings are the keys of the writer, which the commands read too.
type WriterSettings struct {
	Location
	IDColumn      string        `key:"idColumn" doc:"The column, or the path in a document, that holds its id. If absent, the reader's _id, or else an id made from the record's place and content."`
	TimeColumn    timeColumn    `key:"timeColumn" required:"true" doc:"The column, or the path in a document, whose day in the job's time zone chooses the folder."`
	IndexColumns  []indexColumn `key:"indexColumns" doc:"The fields that can be searched. All others are only stored."`
	IndexSettings job.Raw       `key:"indexSettings" doc:"Settings for the index if it has to be created, such as number_of_shards."`
	Layout        Layout        `key:"layout" enum:"parts,files" default:"parts" doc:"parts is large files of records. files is one file for each record, for small archives."`
}

type timeColumn struct {
	Name   string `key:"name" required:"true" shorthand:"true" doc:"A column, or a path such as a.b."`
	Format string `key:"format" doc:"The pattern of the times, or a name such as epoch_second."`
}

type indexColumn struct {
	Name     string `key:"name" required:"true" shorthand:"true" doc:"A column, or a path such as a.b. Its value may be an array."`
	Alias    string `key:"alias" doc:"The field's name in the index, if it is not name."`
	Type     string `key:"type" enum:"text,keyword,date,boolean,long,integer,short,byte,double,float" doc:"The field's type. If absent, the index's; in a new index, date for timeColumn and else text with a keyword subfield."`
	Format   string `key:"format" doc:"The pattern by which a date is read."`
	Analyzer string `key:"analyzer" doc:"The analyser of a text field."`
}

// fieldKinds are the mapping types whose values sluice can check in full before it stores a record.
var fieldKinds = map[string]record.Kind{
	"text": record.String, "keyword": record.String, "date": record.Instant, "boolean": record.Bool,
	"long": record.Int64, "integer": record.Int32, "short": record.Int16, "byte": record.Int8,
	"double": record.Float64, "float": record.Float32,
}

// PointerFields are the index's own.
var PointerFields = []string{"doc_id", "hdfs_path", "offset", "length", "checksum", "version"}

// Schema says what is taken from each document.
type Schema struct {
	archive  *Archive
	params   *job.Params
	settings *WriterSettings
	id, time field
	fields   []field
}

// field is a value that is picked from documents.
type field struct {
	indexColumn
	key   string // its place in the job
	label string // its name in the index
	path  document.Path

	// Settled against the index.
	mappingType string
	mapped      bool
	longest     int // in bytes; 0 for no limit
}

// Schema adds the faults of the settings to p, and does no I/O.
func (w *WriterSettings) Schema(a *Archive, p *job.Params) *Schema {
	parse := func(key string, c indexColumn) field {
		path, err := document.ParsePath(c.Name)
		if err != nil && c.Name != "" {
			p.Fault(key, "%v", err)
		}
		return field{indexColumn: c, key: key, label: cmp.Or(c.Alias, path.String()), path: path, mappingType: c.Type}
	}
	s := &Schema{archive: a, params: p, settings: w}
	s.id = parse("idColumn", indexColumn{Name: cmp.Or(w.IDColumn, "doc_id"), Type: "keyword"})
	s.time = parse("timeColumn", indexColumn{Name: w.TimeColumn.Name, Format: w.TimeColumn.Format, Type: "date"})
	for i, c := range w.IndexColumns {
		f := parse(fmt.Sprintf("indexColumns[%d]", i), c)
		top, _, _ := strings.Cut(f.label, ".")
		switch {
		case f.label == "doc_id" && w.IDColumn == c.Name:
			continue // always indexed
		case slices.Contains(PointerFields, top), strings.HasPrefix(top, "_"), strings.ContainsAny(f.label, "[$*"):
			p.Fault(f.key, "%q cannot be a field of the index, whose own are %s; give the column an alias", f.label, strings.Join(PointerFields, ", "))
		case slices.ContainsFunc(s.fields, func(g field) bool { return g.label == f.label }):
			p.Fault(f.key, "%q is listed twice; give one an alias", f.label)
		case c.Analyzer != "" && cmp.Or(c.Type, "text") != "text":
			p.Fault(f.key+".analyzer", "is only for a field of type text")
		}
		if c.Name == s.time.Name {
			f.Format = cmp.Or(f.Format, s.time.Format)
		}
		s.fields = append(s.fields, f)
	}
	if len(w.IndexSettings) > 0 && w.IndexSettings[0] != '{' {
		p.Fault("indexSettings", "must be an object")
	}
	return s
}

// CheckColumns refuses names that no record made of these columns can have.
func (s *Schema) CheckColumns(columns record.Schema, withID bool) error {
	all := append([]field{s.time}, s.fields...)
	if withID {
		all = append(all, s.id)
	}
	for _, f := range all {
		if len(f.path) > 0 && columns.Index(f.path[0].Key) < 0 && columns.Index(f.Name) < 0 {
			return s.params.Fault(f.key, "there is no column %q; the reader gives %s", f.Name, strings.Join(columns.Names(), ", "))
		}
	}
	return nil
}
