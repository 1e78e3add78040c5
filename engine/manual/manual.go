// Package manual derives the settings reference, the JSON Schema and job templates from the
// settings that plugins declare.
package manual

import (
	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/job"
)

// plugin is a reader, transformer or writer, described.
type plugin struct {
	names []string
	doc   string
	keys  []job.Key
}

func describe[T any](declared []engine.Plugin[T]) []plugin {
	var plugins []plugin
	for _, p := range declared {
		plugins = append(plugins, plugin{p.Names, p.Doc, job.Describe(p.Settings())})
	}
	return plugins
}

// role is a place in a content entry, and the plugins that may stand there.
type role struct {
	key, heading string
	plugins      []plugin
}

func roles(registry engine.Registry) []role {
	return []role{
		{"reader", "Readers", describe(registry.Readers)},
		{"transformer", "Transformers", describe(registry.Transformers)},
		{"writer", "Writers", describe(registry.Writers)},
	}
}

// honoured reports whether a key has an effect.
func honoured(key job.Key) bool {
	return key.Value.Kind != job.KindIgnored && key.Value.Kind != job.KindRefused
}

func spellings(key job.Key) []string { return append([]string{key.Name}, key.Aliases...) }
