package jsonfile

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/engine/record/jsonscan"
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
	members  []member
	source   int // the column that is the whole line, or -1
}

// member is how one column is written.
type member struct {
	column int
	key    []byte         // a comma, the quoted name and a colon
	print  record.Printer // for a time with a format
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
	e.settings.OmitNulls = e.settings.OmitNulls || documents
	names := map[string]bool{}
	for i, c := range columns {
		if names[c.Name] {
			return nil, e.params.Fault("column", "two columns are named %q, and a JSON document can hold only one; give the writer's columns different names", c.Name)
		}
		names[c.Name] = true
		m := member{column: i, key: append(record.AppendQuoted([]byte{','}, []byte(c.Name)), ':')}
		if c.Type.Kind.IsTemporal() && c.Options.Format != "" {
			var err error
			if m.print, err = record.NewPrinter(c.Type, c.Options, e.env.Defaults); err != nil {
				return nil, e.params.Fault(fmt.Sprintf("column[%d]", i), "%v", err)
			}
		}
		e.members = append(e.members, m)
	}
	if documents { // an envelope reads best with the document last
		last := e.members[source]
		e.members = append(slices.Delete(e.members, source, source+1), last)
	}
	return columns, nil
}

func (e *encoder) printRows(b *record.Batch, out *lines.Output) {
	for row := range b.Len() {
		switch {
		case b.Dropped(row):
			continue
		case e.source < 0:
			e.printObject(b.Columns, row, out)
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

func (e *encoder) printObject(columns []*record.Column, row int, out *lines.Output) {
	text, start := out.Text, len(out.Text)
	for i := range e.members {
		m := &e.members[i]
		c := columns[m.column]
		presence := c.Nulls[row]
		if presence == record.Absent || presence == record.Null && e.settings.OmitNulls {
			continue
		}
		text = append(text, m.key...)
		switch kind := c.Type.Kind; {
		case presence == record.Null:
			text = append(text, "null"...)
		case kind == record.JSON || kind.IsNested():
			text = appendOnOneLine(text, c.Text(row))
		case m.print != nil:
			out.Scratch = m.print(out.Scratch[:0], c, row)
			text = record.AppendQuoted(text, out.Scratch)
		default:
			text = record.AppendJSON(text, c, row)
		}
	}
	if len(text) == start {
		text = append(text, ',')
	}
	text[start] = '{'            // in place of the first comma
	out.Text = append(text, '}') //nolint:gocritic // text is out.Text, held in a local for speed
}

func appendOnOneLine(dst, value []byte) []byte {
	if bytes.IndexByte(value, '\n') >= 0 || bytes.IndexByte(value, '\r') >= 0 {
		return jsonscan.Compact(dst, value)
	}
	return append(dst, value...)
}
