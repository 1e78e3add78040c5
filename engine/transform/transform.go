// Package transform holds the transformers that a job may put between its reader and its writer.
package transform

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/engine/record"
)

// Plugins returns every transformer.
func Plugins() []engine.Plugin[engine.Transformer] {
	return []engine.Plugin[engine.Transformer]{
		declare[substrSettings]("dx_substr", "Keeps a part of a column's text."),
		declare[padSettings]("dx_pad", "Pads or cuts a column's text to a length."),
		declare[replaceSettings]("dx_replace", "Replaces a span of a column's text, such as the middle of a phone number."),
		declare[filterSettings]("dx_filter", "Drops the records for which a condition on one column is true."),
		declare[digestSettings]("dx_digest", "Replaces a column with the hexadecimal digest of its text."),
		declare[mapSettings]("dx_map", "Does exact decimal arithmetic on a column."),
		declare[exprSettings]("expr", "Filters records, and sets or adds columns, with expressions over column names."),
		declare[groovySettings]("dx_groovy", "Refused, with advice on how to write the same in expr."),
	}
}

func declare[S any, P interface {
	*S
	engine.Settings[engine.Transformer]
}](name, doc string) engine.Plugin[engine.Transformer] {
	return engine.Plugin[engine.Transformer]{
		Names: []string{name}, Doc: doc,
		Settings: func() engine.Settings[engine.Transformer] { return P(new(S)) },
	}
}

// problem is why a transformer finds a record dirty. It never holds a value.
type problem struct {
	cause   record.Cause
	message string
}

func (p *problem) Error() string { return p.message }

var stringType = record.Type{Kind: record.String}

// target is the one column that a dx_ transformer works on.
type target struct {
	ColumnIndex *int   `key:"columnIndex" min:"0" doc:"The column's position among the reader's columns, from 0."`
	Column      string `key:"column" doc:"The column's name, in place of columnIndex."`
}

func (t target) check(p *job.Params) {
	if p.Has("columnIndex") == p.Has("column") {
		p.Fault("", "%s needs either columnIndex or column", p.Name())
	}
}

func (t target) find(p *job.Params, in record.Schema) (int, error) {
	key := "column"
	index, err := columnNamed(in, t.Column)
	if t.ColumnIndex != nil {
		key = "columnIndex"
		index, err = columnAt(in, *t.ColumnIndex)
	}
	if err != nil {
		return 0, p.Fault(key, "%v", err)
	}
	return index, nil
}

func columnAt(in record.Schema, index int) (int, error) {
	if index < 0 || index >= len(in) {
		return 0, fmt.Errorf("there is no column %d: the records have %d, counted from 0", index, len(in))
	}
	return index, nil
}

// lookUp finds a column by its exact name, or else ignoring case. It gives -1 if there is none.
func lookUp(in record.Schema, name string) int {
	if index := in.Index(name); index >= 0 {
		return index
	}
	return slices.IndexFunc(in, func(f record.Field) bool { return strings.EqualFold(f.Name, name) })
}

func columnNamed(in record.Schema, name string) (int, error) {
	if index := lookUp(in, name); index >= 0 {
		return index, nil
	}
	if near, ok := job.Nearest(name, in.Names()); ok {
		return 0, fmt.Errorf("there is no column %q; did you mean %q?", name, near)
	}
	return 0, fmt.Errorf("there is no column %q; the columns are %s", name, strings.Join(in.Names(), ", "))
}

// hasParas checks the number of parameters against their names.
func hasParas(p *job.Params, paras []string, names ...string) bool {
	if len(paras) != len(names) && p.Has("paras") {
		p.Fault("paras", "%s takes %d paras (%s), not %d", p.Name(), len(names), strings.Join(names, ", "), len(paras))
	}
	return len(paras) == len(names)
}

// choice returns one of the parameters in lower case, if it is among the valid words.
func choice(p *job.Params, paras []string, i int, valid ...string) string {
	word := strings.Join(strings.Fields(paras[i]), " ")
	if !slices.ContainsFunc(valid, func(v string) bool { return strings.EqualFold(v, word) }) {
		p.Fault(paraKey(i), "%q is not one of: %s", paras[i], strings.Join(valid, ", "))
	}
	return strings.ToLower(word)
}

func paraKey(i int) string { return fmt.Sprintf("paras[%d]", i) }
