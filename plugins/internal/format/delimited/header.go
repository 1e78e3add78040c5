package delimited

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/plugins/internal/filestore"
	"github.com/sluice/sluice/plugins/internal/format"
	"github.com/sluice/sluice/plugins/internal/format/lines"
)

// row is one of the first rows of a file.
type row struct {
	line     int64
	text     string
	fields   []string // without spaces round them
	encoding string
}

// nextRow reads the next row that is not blank, or returns io.EOF.
func (d *decoder) nextRow(in *lines.Reader) (row, error) {
	text, line, err := in.Record()
	if err != nil {
		return row{line: line}, err
	}
	var t table
	text = slices.Clip(text) // decode adds to it
	d.split(text, &t)
	found := row{line: line, text: string(text[:t.ends[len(t.ends)-1]&^codedBit]), encoding: in.Encoding()}
	start := uint32(0)
	for _, end := range t.ends {
		var value record.Span
		text, value, _ = d.decode(text, record.Span{Start: start, End: end &^ codedBit})
		found.fields = append(found.fields, strings.TrimSpace(string(text[value.Start:value.End])))
		start = end&^codedBit + uint32(len(d.delimiter))
	}
	return found, nil
}

func (d *decoder) firstRow(ctx context.Context, file filestore.Info) (row, error) {
	in, err := d.files.Open(ctx, format.Part{File: file})
	if err != nil {
		return row{}, err
	}
	first, err := d.nextRow(in)
	return first, errors.Join(err, in.Close())
}

// find returns the position of a name in a header, or -1. An exact match wins over one in another case.
func (r row) find(name string) (int, error) {
	name = strings.TrimSpace(name)
	same := func(field string) bool { return field == name }
	if !slices.ContainsFunc(r.fields, same) {
		same = func(field string) bool { return strings.EqualFold(field, name) }
	}
	at := slices.IndexFunc(r.fields, same)
	if at >= 0 && slices.ContainsFunc(r.fields[at+1:], same) {
		return -1, fmt.Errorf("the header has more than one column named %q: choose it by index", name)
	}
	return at, nil
}

// locate returns the field that each column stands in, under one file's header.
func (d *decoder) locate(settled detail, header row) ([]int, error) {
	if settled.All && settled.Header {
		return d.locateAll(settled.Selectors, header)
	}
	found := make([]int, len(settled.Selectors))
	for i, selector := range settled.Selectors {
		var err error
		if selector.Index != nil {
			found[i] = *selector.Index
		} else if found[i], err = header.need(selector.Name); err != nil {
			return nil, err
		}
	}
	return found, nil
}

// need is find for a name that must be there.
func (r row) need(name string) (int, error) {
	at, err := r.find(name)
	if at >= 0 || err != nil {
		return at, err
	}
	if err := r.decoded(); err != nil {
		return -1, err
	}
	advice := "it has " + r.excerpt()
	if near, ok := job.Nearest(name, r.fields); ok {
		advice = fmt.Sprintf("did you mean %q?", near)
	}
	return -1, fmt.Errorf("the header has no column named %q: %s", name, advice)
}

func (r row) decoded() error {
	switch {
	case !utf8.ValidString(r.text):
		return fmt.Errorf("the header has bytes that are not %s: set encoding to the one that the file was saved in", r.encoding)
	case strings.Count(r.text, "\x00")*3 > len(r.text):
		return errors.New("the header is full of zero bytes: set encoding to UTF-16LE or UTF-16BE")
	}
	return nil
}

func (r row) excerpt() string {
	const shown = 20
	if len(r.fields) > shown {
		return fmt.Sprintf("%.40q and %d more", r.fields[:shown], len(r.fields)-shown)
	}
	return fmt.Sprintf("%.40q", r.fields)
}

// locateAll pairs a file's header with the first file's: by position if no name has moved, and else by name.
func (d *decoder) locateAll(columns []format.Selector, header row) ([]int, error) {
	if len(header.fields) < len(columns) || len(header.fields) > len(columns) && !d.settings.AllowRaggedRows {
		return nil, fmt.Errorf("the header has %s, but the first file's has %d: name the columns to read in column", fields(len(header.fields)), len(columns))
	}
	found, moved := make([]int, len(columns)), false
	for i, column := range columns {
		found[i] = i
		if column.Name != "" && !strings.EqualFold(header.fields[i], column.Name) {
			at, _ := header.find(column.Name)
			moved = moved || at >= 0
		}
	}
	for i := 0; moved && i < len(columns); i++ {
		var err error
		if found[i], err = header.need(columns[i].Name); err != nil {
			return nil, fmt.Errorf("the columns differ from the first file's: %w", err)
		}
	}
	return found, nil
}
