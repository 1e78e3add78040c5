// Package hdfsreader reads text, CSV, JSON and Parquet files from any file store, or copies files whole.
package hdfsreader

import (
	"strings"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/plugins/internal/filestore"
	"github.com/sluice/sluice/plugins/internal/format"
	"github.com/sluice/sluice/plugins/internal/format/delimited"
	"github.com/sluice/sluice/plugins/internal/format/jsonfile"
	"github.com/sluice/sluice/plugins/internal/format/parquet"
)

// Plugins returns hdfsreader, txtfilereader and ftpreader.
func Plugins() []engine.Plugin[engine.Reader] {
	return []engine.Plugin[engine.Reader]{{
		Names:    []string{"hdfsreader"},
		Doc:      "Reads text, CSV, JSON and Parquet files from HDFS, the local disk or another file store.",
		Settings: func() engine.Settings[engine.Reader] { return &settings{} },
	}, {
		Names: []string{"txtfilereader"},
		Doc:   "hdfsreader on the local disk, with DataX's defaults for this name: quotes are honoured, and an empty field is the empty string.",
		Settings: func() engine.Settings[engine.Reader] {
			return &settings{DefaultFS: "file:///", usualType: csvType}
		},
	}, ftpPlugin()}
}

type (
	storeSettings   = filestore.Settings
	commonSettings  = format.ReadSettings
	textSettings    = delimited.ReadSettings
	jsonSettings    = jsonfile.ReadSettings
	parquetSettings = parquet.ReadSettings
)

type settings struct {
	Paths    []string         `key:"path" required:"true" variables:"nonblank" doc:"A file, a directory to read with all below it, or a pattern with * and ?; or a list of those."`
	FileType string           `key:"fileType" alias:"fileFormat" doc:"text, csv, json or parquet. If absent, the files' suffix says which."`
	Columns  []columnSettings `key:"column" doc:"The columns to read, in order. If absent or [\"*\"], all of them, and then those of any partition directories below path."`
	storeSettings
	commonSettings
	textSettings
	jsonSettings
	parquetSettings
	SplitSize job.Size `key:"splitSize" min:"1" doc:"How much input makes one task. By default a sixteenth of it all, between 8 and 256 MiB, and less for Parquet."`
	waitSettings
	format.Sync

	BufferSize          job.Ignored `key:"bufferSize" doc:"Buffers are sized to the rows."`
	SuccessOnNoFile     job.Ignored `key:"successOnNoFile" doc:"It has no effect in DataX either; setting.allowEmpty lets a wildcard match nothing."`
	HivePartitionColumn job.Ignored `key:"hivePartitionColumn" doc:"It has no effect in DataX either; name a partition's column in column."`
	SkipEmptyOrcFile    job.Ignored `key:"skipEmptyOrcFile" doc:"ORC is not read."`
	OrcFileEmptySize    job.Ignored `key:"orcFileEmptySize" doc:"ORC is not read."`

	usualType fileType // of files whose suffix says nothing
}

func (s *settings) New(p *job.Params, env *engine.Env) engine.Reader {
	r := &reader{settings: s, params: p, env: env, decoders: map[fileType]format.Decoder{}}
	location := ""
	if len(s.Paths) > 0 {
		location = s.Paths[0]
	}
	r.store = s.Store(p, env, location)
	for _, location := range s.Paths {
		r.paths = append(r.paths, r.resolve("path", location))
	}
	r.marker = s.marker(p, r.resolve)
	if s.Copies() {
		r.checkCopy()
		return r
	}
	r.wanted = parseColumns(s.Columns, p)
	if s.FileType != "" {
		var err error
		if r.fileType, err = parseFileType(strings.TrimSpace(s.FileType)); err != nil {
			_ = p.Fault("fileType", "%v", err)
		}
	}
	r.decoder(r.fileType) // finds the faults in the format's settings
	return r
}

func (r *reader) resolve(key, location string) string {
	if strings.Contains(location, job.SourceNameVariable) {
		_ = r.params.Fault(key, `%s names a copied file on the writer, with syncMode "copy"; a reader picks files with * and ?`, job.SourceNameVariable)
	}
	path, err := r.store.Resolve(location)
	if err != nil {
		_ = r.params.Fault(key, "%v", err)
	}
	return path
}
