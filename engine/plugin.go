// Package engine runs jobs: it binds and plans each entry, runs its tasks on a pool of workers,
// checks the totals and the error limit, and commits once. It knows no plugin.
package engine

import (
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"

	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/engine/retry"
)

// Registry lists the plugins that jobs may name.
type Registry struct {
	Readers      []Plugin[Reader]
	Transformers []Plugin[Transformer]
	Writers      []Plugin[Writer]
}

// Plugin declares a reader, transformer or writer.
type Plugin[T any] struct {
	Names []string // the first is its own; the others are aliases
	Doc   string
	// Settings returns a pointer to a new struct that declares the plugin's settings in its
	// tags, as job.Params.Decode describes.
	Settings func() Settings[T]
}

// Find returns the plugin that has a name. The role, such as "reader", is for the error.
func Find[T any](plugins []Plugin[T], role, name string) (Plugin[T], error) {
	var names []string
	for _, plugin := range plugins {
		if slices.Contains(plugin.Names, name) {
			return plugin, nil
		}
		names = append(names, plugin.Names...)
	}
	advice := fmt.Sprintf("the %ss are %s", role, strings.Join(names, ", "))
	if nearest, ok := job.Nearest(name, names); ok {
		advice = fmt.Sprintf("did you mean %q?", nearest)
	}
	return Plugin[T]{}, fmt.Errorf("there is no %s %q; %s", role, name, advice)
}

// Settings is a plugin's decoded parameters.
type Settings[T any] interface {
	// New checks what the tags cannot, adds every fault to p, and does no I/O. It is called
	// even when decoding found faults, and its result is used only if the job has none.
	New(p *job.Params, env *Env) T
}

// Env is what every plugin of a job shares.
type Env struct {
	Log           *slog.Logger
	Stdout        io.Writer
	Channels      int
	MaxRecordSize int
	AllowEmpty    bool
	Defaults      record.Defaults
	Retry         retry.Policy
}

// Transformer changes batches between reader and writer.
type Transformer interface {
	// Bind settles the transformer on its input. A mismatch is a job fault.
	Bind(in record.Schema) (Effect, error)
	// Apply replaces or adds columns, and rejects or filters rows. It runs on many batches at
	// once, and must pass over rows that are already dropped.
	Apply(b *record.Batch) error
}

// Effect is what a transformer does to the schema.
type Effect struct {
	Out     record.Schema // the input's columns, in their places, and then any new ones
	Reads   []int         // input columns that it looks at
	Changes []int         // input columns that it replaces; their raw values count as masked
}
