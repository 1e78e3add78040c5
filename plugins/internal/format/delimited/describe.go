package delimited

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/plugins/internal/filestore"
	"github.com/sluice/sluice/plugins/internal/format"
)

const (
	sampleRows  = 32
	sampleBytes = 1 << 20
)

// sample is the first rows of the first file that has any.
type sample struct {
	url   string
	rows  []row
	blank bool // it has lines but no rows: one column of empty fields
}

func (d *decoder) Describe(ctx context.Context, files []filestore.Info, want format.Selection) (format.Layout, error) {
	named := slices.IndexFunc(want.Columns, func(s format.Selector) bool { return s.Index == nil })
	settled := detail{Width: 1, Header: named >= 0, Selectors: want.Columns, All: len(want.Columns) == 0}
	if skip := d.settings.SkipHeader; skip != nil {
		if settled.Header = *skip; named >= 0 && !*skip {
			return format.Layout{}, d.params.Fault(want.Columns[named].Key, "a column with no index is found by its name in the header, but skipHeader is false")
		}
	}
	var top sample
	blank := false
	for i := 0; i < len(files) && len(top.rows) == 0; i++ {
		var err error
		if top, err = d.sample(ctx, files[i]); err != nil {
			return format.Layout{}, err
		}
		blank = blank || top.blank
	}
	var header row
	if len(top.rows) > 0 {
		if err := d.inspect(top, settled); err != nil {
			return format.Layout{}, err
		}
		settled.Width = len(top.rows[0].fields)
		if settled.Header {
			header = top.rows[0]
		}
	}
	if settled.All && (len(top.rows) > 0 || blank) {
		for i := range settled.Width {
			settled.Selectors = append(settled.Selectors, format.Selector{Index: &i, Name: header.name(i)})
		}
	}
	var layout format.Layout
	for _, selector := range settled.Selectors {
		column := engine.Input{Name: selector.Name, Type: d.delivered(selector.Type)}
		if selector.Index != nil {
			column.Name = header.name(*selector.Index)
		}
		layout.Columns = append(layout.Columns, column)
	}
	var err error
	layout.Detail, err = json.Marshal(settled)
	return layout, err
}

func (r row) name(field int) string {
	if field >= len(r.fields) || r.decoded() != nil {
		return ""
	}
	return r.fields[field]
}

func (d *decoder) sample(ctx context.Context, file filestore.Info) (top sample, err error) {
	in, err := d.files.Open(ctx, format.Part{File: file})
	if err != nil {
		return top, err
	}
	defer func() { err = errors.Join(err, in.Close()) }()
	top.url = d.files.URL(file)
	for size := 0; len(top.rows) < sampleRows && size < sampleBytes; {
		next, err := d.nextRow(in)
		if errors.Is(err, io.EOF) {
			top.blank = len(top.rows) == 0 && next.line > int64(d.settings.SkipLines)+1
			break
		} else if err != nil {
			return top, err
		}
		top.rows, size = append(top.rows, next), size+len(next.text)
	}
	return top, nil
}

// inspect stops a job whose settings do not fit the top of its first file, where going on would
// misread every row or make them all dirty.
func (d *decoder) inspect(top sample, settled detail) error {
	first := top.rows[0]
	fault := func(key string, cause error) error {
		return d.params.Fault(key, "%s, line %d: %v", top.url, first.line, cause)
	}
	if settled.Header && (settled.All || strings.Contains(first.text, "\x00")) {
		if err := first.decoded(); err != nil {
			return fault("encoding", err)
		}
	}
	for _, check := range []struct {
		key string
		run func(rows []row, settled detail) error
	}{
		{"lineDelimiter", d.checkEnding},
		{"fieldDelimiter", d.checkDelimiter},
		{"skipLines", d.checkFirstRow},
		{"fileType", d.checkQuotes},
	} {
		if err := check.run(top.rows, settled); err != nil {
			return fault(check.key, err)
		}
	}
	for _, selector := range settled.Selectors {
		if selector.Index == nil {
			if _, err := first.need(selector.Name); err != nil {
				return fault(selector.Key, withTitleAdvice(err, top.rows, selector.Name))
			}
		} else if *selector.Index >= len(first.fields) && !d.settings.AllowRaggedRows {
			return fault(selector.Key, fmt.Errorf("index %d is past the %s of this row: indexes count from 0, and fieldDelimiter is %q",
				*selector.Index, fields(len(first.fields)), d.delimiter))
		}
	}
	return nil
}

func withTitleAdvice(err error, rows []row, name string) error {
	for _, later := range rows[1:] {
		if at, _ := later.find(name); at >= 0 {
			return fmt.Errorf("the header has no column named %q, but line %d has: if that is the header, set skipLines to %d", name, later.line, later.line-1)
		}
	}
	return err
}

func (d *decoder) checkEnding(rows []row, _ detail) error {
	if d.ending == "" || len(rows) > 1 {
		return nil
	}
	unquoted := *d.syntax
	unquoted.ending = ""
	var t table
	if unquoted.split([]byte(rows[0].text), &t); len(t.rows) > 1 && int(t.rows[0]) != 1 && t.rows[1] == 2*t.rows[0] {
		return fmt.Errorf("the file has line breaks, but no %q: correct lineDelimiter, or leave it out", string(d.ending))
	}
	return nil
}

// checkDelimiter catches a file that is plainly split by another character.
func (d *decoder) checkDelimiter(rows []row, _ detail) error {
	const usual = ",;\t|\x01"
	if len(rows[0].fields) > 1 || string(d.delimiter) != "," && string(d.delimiter) != ";" {
		return nil
	}
	for _, other := range []byte(strings.ReplaceAll(usual, string(d.delimiter), "")) {
		trial := *d.syntax
		trial.delimiter, trial.needles[0] = []byte{other}, newNeedles(other, 0, 0, 0)[0]
		var t table
		width := func(r row) int {
			trial.split([]byte(r.text), &t)
			return len(t.ends)
		}
		if want := width(rows[0]); want > 1 && count(rows, func(r row) bool { return width(r) == want })*4 > len(rows)*3 {
			return fmt.Errorf(`the fields are separated by %q, not %q: set fieldDelimiter to that, or to "\u0000" to keep each line whole`, string(other), d.delimiter)
		}
	}
	return nil
}

// checkFirstRow catches a title, or a stray delimiter in the row that sets the width for all.
func (d *decoder) checkFirstRow(rows []row, settled detail) error {
	filled := func(r row) int { return count(r.fields, func(field string) bool { return field != "" }) }
	width, usual := len(rows[0].fields), len(rows[len(rows)/2].fields)
	like := func(r row) bool { return len(r.fields) == usual }
	if usual != width && count(rows, like) >= max(2, len(rows)/2+1) && !d.settings.AllowRaggedRows {
		return fmt.Errorf("the first row has %s, but most have %d: if it is a title, set skipLines to %d; if it has a stray or missing delimiter, mend it or set allowRaggedRows",
			fields(width), usual, rows[slices.IndexFunc(rows, like)].line-1)
	}
	// A spreadsheet pads a title with delimiters. Names that are not found have their own advice,
	// and an index column with no name is common.
	byPosition := !slices.ContainsFunc(settled.Selectors, func(s format.Selector) bool { return s.Index == nil })
	sparse := 2*filled(rows[0]) <= width && 2*count(rows[0].fields[1:], func(field string) bool { return field == "" }) >= width-1
	if full := slices.IndexFunc(rows, func(r row) bool { return filled(r) == width }); settled.Header && byPosition && sparse && full > 0 {
		return fmt.Errorf("the header names %d of %d columns: if it is a title or an empty row, set skipLines to %d", filled(rows[0]), width, rows[full].line-1)
	}
	return nil
}

// checkQuotes catches CSV that is read as text, which DataX would unquote.
func (d *decoder) checkQuotes(rows []row, _ detail) error {
	bare := func(field string) bool { return len(field) < 2 || field[0] != '"' || field[len(field)-1] != '"' }
	if d.dialect == Text && !d.settings.LiteralQuotes && !slices.ContainsFunc(rows[0].fields, bare) {
		return errors.New("every field is in quotes, which fileType text keeps as data: use fileType csv, or set literalQuotes to keep them")
	}
	return nil
}

func count[T any](items []T, match func(T) bool) (n int) {
	for _, item := range items {
		if match(item) {
			n++
		}
	}
	return n
}
