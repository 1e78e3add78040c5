package engine

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/sluice/sluice/engine/record"
)

const replayChunkBytes = 1 << 20

// replayReader reads the records of a dirty file in place of the job's input. The job's own reader
// still settles the columns, and parses the records' text.
type replayReader struct {
	Reader
	run *execution
}

func (r *replayReader) Plan(ctx context.Context, wants Wants) (*Plan, error) {
	if copies(r.Reader) {
		return nil, errNoRows
	}
	wants.NoWait = true
	plan, err := r.Reader.Plan(ctx, wants)
	if err != nil {
		return nil, err
	}
	// The types are settled on the real input, as in the run that is being completed.
	whole := *r.run.entry
	whole.reader, whole.plan = r.Reader, plan
	err = whole.settleTimes(ctx)
	whole.release(ctx, plan)
	if err != nil {
		return nil, err
	}

	source, err := r.open(ctx, plan)
	if err != nil {
		return nil, err
	}
	defer func() { _ = source.Close() }()
	var count int64
	hash := sha256.New()
	for err = source.advance(); err == nil; err = source.advance() {
		hash.Write(source.lines.Bytes())
		count++
	}
	if !errors.Is(err, io.EOF) {
		return nil, err
	}
	if count == 0 && source.foreign != "" {
		r.run.env.Log.Warn(fmt.Sprintf("%s has no record of %s, though it has some of %s; entries go by the job file's name",
			r.run.opts.Replay, r.run.name, source.foreign))
	}
	plan.Tasks = []Task{{Label: r.run.opts.Replay, Spec: []byte("null")}}
	plan.Records, plan.Version, plan.settled = &count, hex.EncodeToString(hash.Sum(nil)), true
	return plan, nil
}

func (r *replayReader) Open(ctx context.Context, plan *Plan, _ Task) (Source, error) {
	return r.open(ctx, plan)
}

func (r *replayReader) open(ctx context.Context, plan *Plan) (*replaySource, error) {
	folder, name, done, err := r.run.openParent(r.run.opts.Replay, r.run.opts)
	if err != nil {
		return nil, err
	}
	file, err := folder.Get(ctx, name)
	if err != nil {
		done()
		return nil, fmt.Errorf("reading the dirty file to replay: %w", err)
	}
	return &replaySource{replayReader: r, plan: plan, lines: newLineScanner(file), close: func() error {
		defer done()
		return file.Close()
	}}, nil
}

type replaySource struct {
	*replayReader
	plan    *Plan
	lines   *bufio.Scanner
	close   func() error
	number  int
	next    *DirtyLine // read, and not yet in a chunk
	foreign string     // another entry whose records were passed over
}

// advance reads the entry's next dirty record.
func (s *replaySource) advance() error {
	for s.lines.Scan() {
		s.number++
		text := bytes.TrimSpace(bytes.TrimPrefix(s.lines.Bytes(), []byte("\uFEFF")))
		if len(text) == 0 {
			continue
		}
		s.next = &DirtyLine{}
		err := json.Unmarshal(text, s.next)
		if err == nil && !s.next.isText() && !bytes.HasPrefix(s.next.Record, []byte("{")) {
			err = errors.New(`it has no "record"`)
		}
		if err != nil {
			return fmt.Errorf("%s, line %d is not a dirty record: %w", s.run.opts.Replay, s.number, err)
		}
		if s.next.Job == "" || s.next.Job == s.run.name {
			return nil
		}
		s.foreign = s.next.Job
	}
	s.next = nil
	if err := s.lines.Err(); err != nil {
		return err
	}
	return io.EOF
}

func (d *DirtyLine) isText() bool {
	return d.RecordBase64 != nil || bytes.HasPrefix(d.Record, []byte(`"`))
}

// Next does all the work, as a replay is small.
func (s *replaySource) Next(ctx context.Context, c *Chunk) error {
	if s.next == nil {
		if err := s.advance(); err != nil {
			return err
		}
	}
	c.Source = s.next.Source
	isText := s.next.isText()
	for s.next != nil && s.next.Source == c.Source && s.next.isText() == isText && len(c.Raw) < replayChunkBytes {
		text := []byte(s.next.Record)
		if s.next.RecordBase64 != nil {
			text = s.next.RecordBase64
		} else if isText {
			var unquoted string
			if err := json.Unmarshal(text, &unquoted); err != nil {
				return err
			}
			text = []byte(unquoted)
		}
		c.Origins = append(c.Origins, record.Origin{
			Offset: s.next.Offset, Line: s.next.Line, ID: appendRaw(c, []byte(s.next.ID)), Record: appendRaw(c, text),
		})
		if err := s.advance(); err != nil && !errors.Is(err, io.EOF) {
			return err
		}
	}
	c.Bytes = int64(len(c.Raw))
	if !isText {
		return s.readValues(&c.Batch)
	}
	replayer, ok := s.Reader.(Replayer)
	if !ok {
		return fmt.Errorf("%s holds records as text, which %s does not read; replay it with the job that made it", s.run.opts.Replay, s.run.spec.Reader.Name)
	}
	return replayer.Replay(ctx, s.plan, c)
}

func appendRaw(c *Chunk, text []byte) record.Span {
	start := len(c.Raw)
	c.Raw = append(c.Raw, text...)
	return record.Span{Start: uint32(start), End: uint32(len(c.Raw))}
}

// readValues fills the columns from records that were saved as objects of their values.
func (s *replaySource) readValues(b *record.Batch) error {
	raw := record.Type{Kind: record.JSON}
	for range s.plan.Columns {
		b.Columns = append(b.Columns, b.NewColumn(raw, b.Len()))
	}
	for row, origin := range b.Origins {
		var values map[string]json.RawMessage
		if err := json.Unmarshal(b.Text(origin.Record), &values); err != nil {
			return err
		}
		for i, in := range s.plan.Columns {
			value, saved := values[in.Name]
			if !saved {
				return fmt.Errorf("%s: a record from %s has no column %q; add it there, or run the job on its input again", s.run.opts.Replay, b.Source, in.Name)
			}
			if b.Columns[i].SetText(row, value); string(value) == "null" {
				b.Columns[i].Nulls[row] = record.Null
			}
		}
	}
	for i, in := range s.plan.Columns {
		converter, err := record.NewConverter(in.Name, raw, in.Type, record.Options{}, s.run.env.Defaults)
		if err != nil {
			return err
		}
		b.Columns[i] = converter.Convert(b, b.Columns[i])
	}
	b.Raw = b.Raw[:0] // a record that is still dirty is saved by its values again
	for i := range b.Origins {
		b.Origins[i].ID, b.Origins[i].Record = record.Span{}, record.Span{}
	}
	return nil
}

func (s *replaySource) Decode(*Chunk) error { return nil }

func (s *replaySource) Close() error { return s.close() }
