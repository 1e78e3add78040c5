package engine_test

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/plugins/streamwriter"
)

// squares is a whole reader plugin. Its tags declare its settings.
type squares struct {
	Count int `key:"count" default:"3" min:"1" doc:"How many squares to give."`
}

func (s *squares) New(*job.Params, *engine.Env) engine.Reader { return s }

func (s *squares) Plan(context.Context, engine.Wants) (*engine.Plan, error) {
	return &engine.Plan{
		Columns: []engine.Input{{Name: "square", Type: record.Type{Kind: record.Int64}}},
		Tasks:   []engine.Task{{Label: "squares", Records: new(int64(s.Count))}},
	}, nil
}

func (s *squares) Open(context.Context, *engine.Plan, engine.Task) (engine.Source, error) {
	return &squareSource{end: int64(s.Count)}, nil
}

func (s *squares) Close() error { return nil }

type squareSource struct{ next, end int64 }

// Next does what must go in order: it says which records the chunk holds.
func (s *squareSource) Next(_ context.Context, c *engine.Chunk) error {
	if s.next == s.end {
		return io.EOF
	}
	c.Source = "squares" // with an origin, the place that a dirty record names
	for ; s.next < s.end && len(c.Origins) < 4096; s.next++ {
		c.Origins = append(c.Origins, record.Origin{Offset: s.next})
	}
	return nil
}

// Decode does the rest, on all the channels at once.
func (s *squareSource) Decode(c *engine.Chunk) error {
	column := c.NewColumn(record.Type{Kind: record.Int64}, c.Len())
	for row, origin := range c.Origins {
		column.Ints[row] = origin.Offset * origin.Offset
	}
	c.Columns = append(c.Columns, column)
	return nil
}

func (s *squareSource) Close() error { return nil }

// A program adds a reader of its own and runs a job with it.
func Example() {
	registry := engine.Registry{
		Readers: []engine.Plugin[engine.Reader]{{
			Names:    []string{"squarereader"},
			Doc:      "Gives the squares of 0, 1, 2 and so on.",
			Settings: func() engine.Settings[engine.Reader] { return &squares{} },
		}},
		Writers: []engine.Plugin[engine.Writer]{streamwriter.Plugin()},
	}
	parsed := job.Parse("squares.json", []byte(`{"job": {"content": {
		"reader": {"name": "squarereader", "parameter": {"count": 4}},
		"writer": {"name": "streamwriter"}
	}}}`), job.Options{})

	result := registry.Run(context.Background(), []*job.Job{parsed}, engine.Options{Stdout: os.Stdout})
	fmt.Println(result.Status, result.Records.Written)
	// Output:
	// 0
	// 1
	// 4
	// 9
	// succeeded 4
}
