package jsonfile

import (
	"slices"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/plugins/internal/document"
	"github.com/sluice/sluice/plugins/internal/format"
	"github.com/sluice/sluice/plugins/internal/format/lines"
)

// WriteSettings are the keys for writing JSON files.
type WriteSettings struct {
	OmitNulls bool `key:"omitNulls" doc:"JSON files: leave out a column that is null, rather than write null. Documents that pass whole are not changed."`
	Envelope  bool `key:"envelope" doc:"JSON files: wrap each whole document as an index exports it, in _source with _id, _routing and _index beside it, so that loading the files into an index keeps them."`
}

type encoder struct {
	*lines.Writer
	settings WriteSettings
	params   *job.Params
	env      *engine.Env
	objects  ObjectPrinter
	source   int // the column that is the whole line, or -1
}

// NewEncoder writes one document on each line. It adds the faults of the settings to p.
func NewEncoder(common format.WriteSettings, own WriteSettings, p *job.Params, env *engine.Env) format.Encoder {
	e := &encoder{settings: own, params: p, env: env, source: -1}
	e.Writer = lines.NewWriter(common, p, e.printRows)
	return e
}

func (e *encoder) Bind(columns []engine.Output, documents bool) ([]engine.Output, error) {
	source := slices.IndexFunc(columns, func(c engine.Output) bool { return c.Name == record.SourceColumn })
	switch {
	case source < 0 && (documents || e.settings.Envelope && len(columns) > 0):
		return nil, e.params.Fault("envelope", "needs whole documents: give neither the reader nor the writer a column list, or list %s among the columns", record.SourceColumn)
	case documents && !e.settings.Envelope:
		e.source = source
		return columns, nil
	}
	e.objects.omitNulls = e.settings.OmitNulls || documents
	if err := e.objects.Bind(columns, e.params, e.env); err != nil {
		return nil, err
	}
	if documents { // an envelope reads best with the document last
		last := e.objects.members[source]
		e.objects.members = append(slices.Delete(e.objects.members, source, source+1), last)
	}
	return columns, nil
}

func (e *encoder) printRows(b *record.Batch, out *lines.Output) {
	for row := range b.Len() {
		switch {
		case b.Dropped(row):
			continue
		case e.source < 0:
			out.Text = e.objects.Append(out.Text, &out.Scratch, b.Columns, row)
		case b.Columns[e.source].Nulls[row] != record.Present:
			b.Reject(row, record.Reject{Column: record.SourceColumn, Cause: document.NotAnObject, Message: "the record has no document to write"})
			continue
		default:
			out.Text = appendOnOneLine(out.Text, b.Columns[e.source].Text(row))
		}
		out.Text = append(out.Text, '\n')
		out.EndRow(row)
	}
}
