// Package streamwriter prints records, discards them, or puts them in one local file.
package streamwriter

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"path/filepath"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/engine/record"
)

// Plugin declares the writer.
func Plugin() engine.Plugin[engine.Writer] {
	return engine.Plugin[engine.Writer]{
		Names:    []string{"streamwriter"},
		Doc:      "Prints records to standard output in source order, one on each line, or writes them to one local file.",
		Settings: func() engine.Settings[engine.Writer] { return &settings{} },
	}
}

type settings struct {
	Print          bool        `key:"print" default:"true" doc:"False counts the records and discards them. It has no bearing on a file."`
	FieldDelimiter string      `key:"fieldDelimiter" default:"\t" doc:"The text between values. Nothing is quoted."`
	NullFormat     string      `key:"nullFormat" default:"null" doc:"The text of a null."`
	Path           string      `key:"path" variables:"nonblank" doc:"A local directory, created if need be. With fileName, the records go to a file instead of standard output."`
	FileName       string      `key:"fileName" variables:"nonblank" doc:"The file, which is replaced only once the job has succeeded. There, a value that holds the delimiter or a line break is dirty."`
	Encoding       job.Ignored `key:"encoding" doc:"The output is always UTF-8."`
	Pause          job.Ignored `key:"recordNumBeforeSleep" alias:"sleepTime" doc:"To slow a job down, set job.setting.speed.record."`
}

func (s *settings) New(p *job.Params, env *engine.Env) engine.Writer {
	w := &writer{settings: s, env: env}
	switch {
	case s.Path == "" && s.FileName == "":
		return w
	case s.Path == "":
		p.Fault("path", "is needed with fileName")
	case s.FileName == "":
		p.Fault("fileName", "is needed with path")
	case filepath.Base(s.FileName) != s.FileName || s.FileName == "." || s.FileName == "..":
		p.Fault("fileName", "must be a plain name; the directory goes in path")
	case s.FieldDelimiter == "":
		p.Fault("fieldDelimiter", "must not be empty in a file")
	}
	return newFileWriter(w, p)
}

// writer prints or discards.
type writer struct {
	*settings
	env      *engine.Env
	schema   record.Schema
	printers []record.Printer
}

func (*writer) Target() string { return "" }

func (w *writer) Bind(_ context.Context, offer engine.Offer) (*engine.Binding, error) {
	binding := &engine.Binding{Direct: w.Print, Ordered: w.Print, Once: w.Print}
	w.schema, w.printers = offer.Schema, nil
	for _, field := range offer.Schema {
		printer, err := record.NewPrinter(field.Type, record.Options{}, w.env.Defaults)
		if err != nil {
			return nil, err
		}
		w.printers = append(w.printers, printer)
		binding.Columns = append(binding.Columns, engine.Output{Field: field})
	}
	return binding, nil
}

func (*writer) Begin(context.Context, engine.Run) (json.RawMessage, error) { return nil, nil }

func (w *writer) Open(_ context.Context, _ json.RawMessage, attempt engine.Attempt) (engine.Sink, error) {
	if !w.Print {
		return &sink{writer: w}, nil
	}
	return &sink{writer: w, out: w.env.Stdout, applied: attempt.Applied}, nil
}

func (*writer) Commit(context.Context, json.RawMessage, []engine.Receipt) (engine.Outcome, error) {
	return engine.Outcome{}, nil
}

func (*writer) Abort(context.Context, json.RawMessage) error { return nil }

func (*writer) Close() error { return nil }

type sink struct {
	*writer
	out     io.Writer // nil discards
	strict  bool      // a value that would shift the columns is dirty
	applied func(records int64)
	receipt engine.Receipt
}

// lines is a chunk as text.
type lines struct {
	text    []byte
	records int64
}

func (s *sink) Encode(c *engine.Chunk) error {
	l := engine.State[lines](&c.WriterState)
	l.text, l.records = l.text[:0], int64(c.Len())
	if s.out == nil {
		return nil
	}
	delimiter := []byte(s.FieldDelimiter)
rows:
	for row := range c.Len() {
		lineStart := len(l.text)
		for i, column := range c.Columns {
			start, present := len(l.text), column.Nulls[row] == record.Present
			if present {
				l.text = s.printers[i](l.text, column, row)
			} else {
				l.text = append(l.text, s.NullFormat...)
			}
			value := l.text[start:]
			if i < len(c.Columns)-1 {
				l.text = append(l.text, delimiter...)
			}
			if s.strict && present && shifts(l.text[start:], len(value), delimiter) {
				c.Reject(row, record.Reject{
					Column: s.schema[i].Name, Cause: "delimiter-in-value", Value: string(value),
					Message: "the value holds the field delimiter or a line break; choose another delimiter, or write CSV with txtfilewriter",
				})
				l.text, l.records = l.text[:lineStart], l.records-1
				continue rows
			}
		}
		l.text = append(l.text, '\n')
	}
	return nil
}

// shifts reports whether a reader would end a value early. field is the value and the delimiter
// after it, if any: "a|" before "||" is as bad as "a||".
func shifts(field []byte, valueSize int, delimiter []byte) bool {
	at := bytes.Index(field, delimiter)
	return at >= 0 && at < valueSize || bytes.ContainsAny(field[:valueSize], "\r\n")
}

func (s *sink) Write(_ context.Context, c *engine.Chunk) error {
	l := engine.State[lines](&c.WriterState)
	if s.out != nil {
		if _, err := s.out.Write(l.text); err != nil {
			return err
		}
	}
	s.receipt.Records += l.records
	s.receipt.Bytes += int64(len(l.text))
	if s.applied != nil {
		s.applied(l.records)
	}
	return nil
}

func (s *sink) Finish(context.Context) (engine.Receipt, error) { return s.receipt, nil }

func (*sink) Abort() {}
