package delimited

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"sync"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/plugins/internal/codec"
	"github.com/sluice/sluice/plugins/internal/filestore"
	"github.com/sluice/sluice/plugins/internal/format"
	"github.com/sluice/sluice/plugins/internal/format/lines"
)

type decoder struct {
	*syntax
	dialect  Dialect
	settings ReadSettings
	files    *lines.Files
	params   *job.Params
	log      *slog.Logger
	emptyRow sync.Once
}

// detail is what Describe settled.
type detail struct {
	// Width is the number of fields in the first file's header or first row.
	Width int `json:"width"`
	// Header says that each file starts with one.
	Header bool `json:"header,omitempty"`
	// Selectors has one entry for each column. Where the job takes all, each has its index and any name.
	Selectors []format.Selector `json:"selectors"`
	All       bool              `json:"all,omitempty"`
}

// NewDecoder checks the settings, and adds their faults to p. For txtfilereader and ftpreader it applies
// DataX's defaults: no field is null unless nullFormat says so.
func NewDecoder(dialect Dialect, common format.ReadSettings, own ReadSettings, store filestore.Store, p *job.Params, env *engine.Env) format.Decoder {
	s := newSyntax(dialect, own.Delimiters, own.CSV.Quoting, "csvReaderConfig", p)
	if own.NullFormat != nil {
		s.null = []byte(*own.NullFormat)
	} else if p.Name() == "txtfilereader" || p.Name() == "ftpreader" {
		s.hasNull = false
	}
	if own.LiteralQuotes {
		s.quote = 0
	}
	layout := lines.Syntax{Ending: s.ending, SkipLines: own.SkipLines, Filler: func(line []byte) bool {
		delimiters := bytes.Count(line, s.delimiter)
		return s.isComment(line) || delimiters == 0 && isSpaces(line) || own.SkipEmptyRows && delimiters*len(s.delimiter) == len(line)
	}}
	if dialect == CSV {
		s.trim = own.CSV.TrimWhitespace
		if own.CSV.UseComments {
			s.comment = oneByte(p, "csvReaderConfig.comment", own.CSV.Comment, '#')
		}
	}
	if s.quote != 0 {
		layout.NewFramer = func() lines.Framer { return &framer{syntax: s} }
		layout.Marks = string(s.delimiter) + string([]byte{s.quote, s.escape, s.comment})
	}
	return &decoder{syntax: s, dialect: dialect, settings: own, files: lines.NewFiles(layout, common, store, p, env), params: p, log: env.Log}
}

func (d *decoder) Split(ctx context.Context, _ format.Layout, file filestore.Info, size int64) ([]format.Part, error) {
	return d.files.Split(ctx, file, size)
}

func (d *decoder) CountLines(ctx context.Context, _ format.Layout, part format.Part) (int64, error) {
	return d.files.CountLines(ctx, part)
}

func (d *decoder) Open(ctx context.Context, layout format.Layout, part format.Part) (engine.Source, error) {
	in, err := d.files.Open(ctx, part)
	if err != nil {
		return nil, err
	}
	readHeader := func() (row, error) { return d.nextRow(in) }
	if part.Start > 0 {
		readHeader = func() (row, error) { return d.firstRow(ctx, part.File) }
	}
	shape, err := d.shapeOf(layout, d.files.URL(part.File), readHeader)
	if err != nil {
		return nil, errors.Join(err, in.Close())
	}
	return &source{shape, in}, nil
}

func (d *decoder) Replay(ctx context.Context, layout format.Layout, file *filestore.Info, c *engine.Chunk) error {
	shape, err := d.shapeOf(layout, c.Source, func() (row, error) {
		if file == nil {
			return row{}, fmt.Errorf("%s is gone, and its header is needed to read its dirty records: put the file back", c.Source)
		}
		return d.firstRow(ctx, *file)
	})
	if err != nil {
		return err
	}
	shape.replay(&c.Batch, engine.State[state](&c.ReaderState))
	return nil
}

// shapeOf finds the job's columns in one file.
func (d *decoder) shapeOf(layout format.Layout, url string, readHeader func() (row, error)) (*shape, error) {
	var settled detail
	if err := json.Unmarshal(layout.Detail, &settled); err != nil {
		return nil, fmt.Errorf("the plan is damaged: %w", err)
	}
	s := &shape{decoder: d, width: settled.Width, model: "the first row", columns: layout.Columns, headed: settled.Header}
	for _, selector := range settled.Selectors {
		s.declared = append(s.declared, selector.Type)
	}
	header := row{}
	if settled.Header {
		var err error
		if header, err = readHeader(); errors.Is(err, io.EOF) {
			s.fields = make([]int, len(settled.Selectors)) // the file has no rows
			return s, nil
		} else if err != nil {
			return nil, err
		}
		s.width, s.model, s.headerFields = len(header.fields), "the header", header.fields
	}
	var err error
	if s.fields, err = d.locate(settled, header); err != nil {
		return nil, fmt.Errorf("%s, line %d: %w", url, header.line, err)
	}
	return s, nil
}

type source struct {
	*shape
	*lines.Reader
}

// state is a chunk's buffers.
type state struct {
	piece lines.Piece
	table table
	rows  []place
	// faulty lists the rows with a misplaced quote.
	faulty []int
}

func (s *source) Next(ctx context.Context, c *engine.Chunk) error {
	for {
		err := s.Reader.Next(ctx, c, &engine.State[state](&c.ReaderState).piece)
		if !errors.Is(err, codec.ErrNextEntry) {
			return err
		}
		if err := s.passEntryHeader(); err != nil {
			return err
		}
	}
}

// passEntryHeader reads the header of a later entry in a zip file. It must equal the first, which
// is the one that dirty records are replayed by.
func (s *source) passEntryHeader() error {
	if !s.headed {
		return nil
	}
	header, err := s.nextRow(s.Reader)
	if errors.Is(err, io.EOF) {
		return nil
	}
	if err == nil && !slices.EqualFunc(header.fields, s.headerFields, strings.EqualFold) {
		return fmt.Errorf("%s: the header differs from that of the first entry: unpack the zip file and read its files", s.Entry())
	}
	return err
}

func (s *source) Decode(c *engine.Chunk) error {
	st, b := engine.State[state](&c.ReaderState), &c.Batch
	st.piece.Transcode(b)
	s.split(b.Raw, &st.table)
	s.listRows(b, st)
	st.piece.Locate(b)
	s.fill(b, st)
	return nil
}

var stringType = record.Type{Kind: record.String}
