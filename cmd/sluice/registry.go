package main

import (
	"slices"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/transform"
	"github.com/sluice/sluice/plugins/archivereader"
	"github.com/sluice/sluice/plugins/archivewriter"
	"github.com/sluice/sluice/plugins/esreader"
	"github.com/sluice/sluice/plugins/eswriter"
	"github.com/sluice/sluice/plugins/hdfsreader"
	"github.com/sluice/sluice/plugins/hdfswriter"
	"github.com/sluice/sluice/plugins/streamreader"
	"github.com/sluice/sluice/plugins/streamwriter"
)

func registry() engine.Registry {
	return engine.Registry{
		Readers:      slices.Concat(hdfsreader.Plugins(), []engine.Plugin[engine.Reader]{esreader.Plugin(), archivereader.Plugin(), streamreader.Plugin()}),
		Transformers: transform.Plugins(),
		Writers:      slices.Concat(hdfswriter.Plugins(), []engine.Plugin[engine.Writer]{eswriter.Plugin(), archivewriter.Plugin(), streamwriter.Plugin()}),
	}
}
