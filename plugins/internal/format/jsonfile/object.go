package jsonfile

import (
	"bytes"
	"fmt"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/engine/record/jsonscan"
)

// ObjectPrinter writes a row as a JSON object on one line. Once bound, it is safe for concurrent use.
type ObjectPrinter struct {
	members   []member
	omitNulls bool
}

// member is how one column is written.
type member struct {
	column int
	key    []byte         // a comma, the quoted name and a colon
	print  record.Printer // for a time with a format
}

// Bind makes a member of each column.
func (o *ObjectPrinter) Bind(columns []engine.Output, p *job.Params, env *engine.Env) error {
	o.members = nil
	names := map[string]bool{}
	for i, c := range columns {
		if names[c.Name] {
			return p.Fault("column", "two columns are named %q, and a JSON document can hold only one; give the writer's columns different names", c.Name)
		}
		names[c.Name] = true
		m := member{column: i, key: append(record.AppendQuoted([]byte{','}, []byte(c.Name)), ':')}
		if c.Type.Kind.IsTemporal() && c.Options.Format != "" {
			var err error
			if m.print, err = record.NewPrinter(c.Type, c.Options, env.Defaults); err != nil {
				return p.Fault(fmt.Sprintf("column[%d]", i), "%v", err)
			}
		}
		o.members = append(o.members, m)
	}
	return nil
}

// Append adds a row to text, and may overwrite scratch.
func (o *ObjectPrinter) Append(text []byte, scratch *[]byte, columns []*record.Column, row int) []byte {
	start := len(text)
	for i := range o.members {
		m := &o.members[i]
		c := columns[m.column]
		presence := c.Nulls[row]
		if presence == record.Absent || presence == record.Null && o.omitNulls {
			continue
		}
		text = append(text, m.key...)
		switch kind := c.Type.Kind; {
		case presence == record.Null:
			text = append(text, "null"...)
		case kind == record.JSON || kind.IsNested():
			text = appendOnOneLine(text, c.Text(row))
		case m.print != nil:
			*scratch = m.print((*scratch)[:0], c, row)
			text = record.AppendQuoted(text, *scratch)
		default:
			text = record.AppendJSON(text, c, row)
		}
	}
	if len(text) == start {
		text = append(text, ',')
	}
	text[start] = '{' // in place of the first comma
	return append(text, '}')
}

func appendOnOneLine(dst, value []byte) []byte {
	if bytes.IndexByte(value, '\n') >= 0 || bytes.IndexByte(value, '\r') >= 0 {
		return jsonscan.Compact(dst, value)
	}
	return append(dst, value...)
}
