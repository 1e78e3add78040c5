package main

import (
	"slices"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/plugins/hdfsreader"
	"github.com/sluice/sluice/plugins/hdfswriter"
	"github.com/sluice/sluice/plugins/streamreader"
	"github.com/sluice/sluice/plugins/streamwriter"
)

func registry() engine.Registry {
	return engine.Registry{
		Readers: slices.Concat(hdfsreader.Plugins(), []engine.Plugin[engine.Reader]{streamreader.Plugin()}),
		Writers: slices.Concat(hdfswriter.Plugins(), []engine.Plugin[engine.Writer]{streamwriter.Plugin()}),
	}
}
