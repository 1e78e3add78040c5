// Package streamreader makes up records: constants, random values and counters.
package streamreader

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/engine/record"
)

const (
	chunkBytes = 512 << 10
	chunkRows  = 8192
	taskBytes  = 128 << 20
	mostTasks  = 4096
	sourceName = "streamreader"
)

// Plugin declares the reader.
func Plugin() engine.Plugin[engine.Reader] {
	return engine.Plugin[engine.Reader]{
		Names:    []string{"streamreader"},
		Doc:      "Makes up records, for trying a writer or loading test data. The same job always gives the same records.",
		Settings: func() engine.Settings[engine.Reader] { return &settings{} },
	}
}

type settings struct {
	SliceRecordCount int64    `key:"sliceRecordCount" required:"true" min:"1" doc:"How many records each channel makes. The job makes this many times its channels."`
	Columns          []column `key:"column" required:"true" doc:"The columns, each with a type and one of value, random and incr."`
}

type column struct {
	Type       string  `key:"type" default:"string" doc:"string, long, double, bool, date, timestamp, bytes, or another Hive type."`
	Value      *string `key:"value" doc:"A constant."`
	Name       string  `key:"name" doc:"The column's name. The default is col0, col1 and so on."`
	Random     string  `key:"random" doc:"\"min,max\": bounds for numbers and dates, lengths for strings and bytes, the odds of false to true for bool. A double or decimal takes a number of places too: \"0,100,2\"."`
	Incr       string  `key:"incr" doc:"\"start,step\": a counter that runs on through all channels. A date takes a unit too (y, M, w, d, h, m or s; the default is d): \"2024-01-01 00:00:00,5,m\"."`
	DateFormat string  `key:"dateFormat" alias:"format" doc:"The Java pattern of the dates in value, random and incr."`
}

func (s *settings) New(p *job.Params, env *engine.Env) engine.Reader {
	channels := int64(max(env.Channels, 1))
	if s.SliceRecordCount > math.MaxInt64/2/channels {
		p.Fault("sliceRecordCount", "is too large")
		return nil
	}
	r := &reader{records: s.SliceRecordCount * channels}
	for i, c := range s.Columns {
		unnamed := c.Name == ""
		if unnamed {
			c.Name = fmt.Sprintf("col%d", i)
		}
		g, key, err := c.generator(uint64(i), r.records, env)
		if err != nil {
			p.Fault(fmt.Sprintf("column[%d].%s", i, key), "%v", err)
		}
		g.input.Unnamed = unnamed
		r.generators = append(r.generators, g)
		r.width += max(g.width, 1)
	}
	if r.records > math.MaxInt64/max(r.width, 1) {
		p.Fault("sliceRecordCount", "is too large")
	}
	return r
}

type reader struct {
	generators []generator
	records    int64
	width      int64 // of a record at most, in bytes
}

// rows is a range of the job's records, counted from 0.
type rows struct {
	From int64 `json:"from"`
	To   int64 `json:"to"`
}

func (r *reader) Plan(context.Context, engine.Wants) (*engine.Plan, error) {
	plan := &engine.Plan{Records: new(r.records)}
	for _, g := range r.generators {
		plan.Columns = append(plan.Columns, g.input)
	}
	each := max(taskBytes/r.width, r.records/mostTasks+1)
	for from := int64(0); from < r.records; from += each {
		to := min(from+each, r.records)
		spec, err := json.Marshal(rows{from, to})
		if err != nil {
			return nil, err
		}
		plan.Tasks = append(plan.Tasks, engine.Task{
			Label: fmt.Sprintf("records %d to %d", from+1, to), Bytes: (to - from) * r.width, Records: new(to - from), Spec: spec,
		})
	}
	return plan, nil
}

func (r *reader) Open(_ context.Context, _ *engine.Plan, task engine.Task) (engine.Source, error) {
	s := &source{reader: r}
	return s, json.Unmarshal(task.Spec, &s.left)
}

func (*reader) Close() error { return nil }

type source struct {
	*reader
	left rows
}

func (s *source) Next(_ context.Context, c *engine.Chunk) error {
	if s.left.From >= s.left.To {
		return io.EOF
	}
	budget := int64(chunkBytes)
	if c.MaxBytes > 0 {
		budget = min(budget, int64(c.MaxBytes))
	}
	count := min(max(budget/s.width, 1), chunkRows, s.left.To-s.left.From)
	*engine.State[rows](&c.ReaderState) = rows{s.left.From, s.left.From + count}
	s.left.From += count
	c.Source, c.Bytes = sourceName, count*s.width
	return nil
}

func (s *source) Decode(c *engine.Chunk) error {
	part := engine.State[rows](&c.ReaderState)
	for row := part.From; row < part.To; row++ {
		c.Origins = append(c.Origins, record.Origin{Offset: row, Line: row + 1})
	}
	for _, g := range s.generators {
		c.Columns = append(c.Columns, g.fill(&c.Batch, part.From))
	}
	return nil
}

func (*source) Close() error { return nil }
