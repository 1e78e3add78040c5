// Package hdfswriter writes text, CSV, JSON and Parquet files to any file store, or copies files whole.
package hdfswriter

import (
	"cmp"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/plugins/internal/codec"
	"github.com/sluice/sluice/plugins/internal/filestore"
	"github.com/sluice/sluice/plugins/internal/format"
	"github.com/sluice/sluice/plugins/internal/format/delimited"
	"github.com/sluice/sluice/plugins/internal/format/jsonfile"
	"github.com/sluice/sluice/plugins/internal/format/parquet"
	"github.com/sluice/sluice/plugins/internal/publish"
)

const (
	localName = "txtfilewriter"
	// maxNameLength is the limit in bytes of HDFS and of local file systems.
	maxNameLength = 255
	// addedToName leaves room for the run, the sequence number and a codec's suffix.
	addedToName = 48

	forbiddenInName = "/:*?\x00"
)

// Plugins returns hdfswriter, txtfilewriter and ftpwriter.
func Plugins() []engine.Plugin[engine.Writer] {
	fresh := func() engine.Settings[engine.Writer] { return &settings{} }
	return []engine.Plugin[engine.Writer]{
		{Names: []string{"hdfswriter"}, Settings: fresh, Doc: "Writes text, CSV, JSON or Parquet files to HDFS, the local disk or another file store. Nothing shows until the whole job has succeeded."},
		{Names: []string{localName}, Settings: fresh, Doc: "hdfswriter on the local disk, with DataX's defaults for this name."},
		ftpPlugin(),
	}
}

// OpenFolder opens the directory at a URL or local path as a place for the engine's files.
func OpenFolder(url string, env *engine.Env) (engine.Folder, io.Closer, error) {
	store, dir, err := filestore.OpenURL(url, env)
	if err != nil {
		return nil, nil, err
	}
	return filestore.NewFolder(store, dir), store, nil
}

// The aliases give each embedded struct a name of its own.
type (
	commonSettings    = format.WriteSettings
	delimitedSettings = delimited.WriteSettings
	jsonSettings      = jsonfile.WriteSettings
	parquetSettings   = parquet.WriteSettings
)

type settings struct {
	Path          string       `key:"path" required:"true" variables:"nonblank" doc:"The directory to write to. It is created if need be."`
	FileName      string       `key:"fileName" default:"part" variables:"nonblank" doc:"How the files' names start: <fileName>__<run>-<number>. In a copy it is the whole name, and by default the source's own, ${filetrans_di_src}."`
	FileType      string       `key:"fileType" alias:"fileFormat" default:"text" doc:"text (or txt), csv, json or parquet."`
	WriteMode     publish.Mode `key:"writeMode" enum:"append,nonConflict,overwrite,truncate,swap" default:"nonConflict" doc:"append adds files. nonConflict fails if a file <fileName>* exists. overwrite replaces the files <fileName>*, truncate the files <fileName>__*, and swap the whole directory. Old files go only once the new ones are in place. In a copy, overwrite and truncate replace the files of the same names, and append and nonConflict fail if there is one."`
	Columns       []column     `key:"column" doc:"The columns, paired with the reader's by position. If absent or [\"*\"], the reader's names and types."`
	Suffix        string       `key:"suffix" doc:"The files' extension, with or without its dot. A codec's own follows it."`
	MaxFileSize   job.Size     `key:"maxFileSize" min:"0" doc:"Start a new file at about this size, such as 128mb. By default each task writes one file."`
	PartitionBy   []string     `key:"partitionBy" doc:"Columns that become Hive's name=value directories, outermost first. They are left out of the files."`
	MaxPartitions int          `key:"maxPartitions" default:"10000" min:"1" volatile:"true" doc:"The job fails if one task meets more partitions than this, which guards against partitioning by the wrong column."`
	MarkDone      bool         `key:"markDoneFile" doc:"Write the empty file <path>/<fileName>[.<suffix>].ok once all the data is in place."`
	MarkDoneName  string       `key:"markDoneFileName" variables:"nonblank" doc:"Another name for the marker: a full path, or a name in the target directory. Giving it turns the marker on. In a copy, ${filetrans_di_src} here or in fileName gives a marker for each file."`
	SkipTrash     bool         `key:"skipTrash" doc:"Delete replaced files outright, even where the cluster has a trash."`

	filestore.Settings
	format.Sync
	commonSettings
	delimitedSettings
	jsonSettings
	parquetSettings

	PreShell     job.Refused `key:"preShell" doc:"sluice runs no shell commands. Run them from the scheduler, before the job."`
	PostShell    job.Refused `key:"postShell" doc:"sluice runs no shell commands. Run them from the scheduler, after the job."`
	IgnoreError  job.Ignored `key:"ignoreError" doc:"It concerns preShell and postShell."`
	CreatePath   job.Ignored `key:"createPath" doc:"The directory is always created."`
	BloomColumns job.Ignored `key:"bloomColumns" doc:"It concerns ORC."`
	BloomFPP     job.Ignored `key:"bloomFpp" doc:"It concerns ORC."`
	BatchSize    job.Ignored `key:"batchSize" doc:"Batches are sized in bytes."`
}

type column struct {
	Name     string `key:"name" shorthand:"true" doc:"The column's name. If absent, the reader's."`
	Type     string `key:"type" doc:"A Hive type, such as bigint, decimal(12,2) or array<string>. If absent, the reader's."`
	Format   string `key:"format" doc:"A Java date pattern, by which a time is printed or a text is parsed."`
	Timezone string `key:"timezone" doc:"The time zone of this column, in place of the job's."`
	Round    bool   `key:"round" doc:"Round digits beyond the type's scale half up. By default they make the record dirty."`
}

// The file types.
const (
	textType    = "text"
	csvType     = "csv"
	jsonType    = "json"
	parquetType = "parquet"
)

func (s *settings) New(p *job.Params, env *engine.Env) engine.Writer {
	if p.Name() == localName {
		s.DefaultFS = cmp.Or(s.DefaultFS, "file:///")
	}
	s.Suffix = strings.TrimPrefix(s.Suffix, ".")
	w := &writer{settings: s, params: p, env: env, store: s.Store(p, env, s.Path), declared: s.declared(p)}
	dir, err := w.store.Resolve(s.Path)
	switch {
	case s.Path == "" && !p.Has("path"): // already a fault
	case err != nil:
		_ = p.Fault("path", "%v", err)
	case filestore.HasWildcard(s.Path) && filestore.HasWildcard(dir): // not in a password, or in the working directory
		_ = p.Fault("path", "a writer's path is one directory, and cannot hold * or ?")
	case dir == "/" && s.WriteMode == publish.Swap:
		_ = p.Fault("path", "writeMode swap cannot replace the root directory")
	}
	if s.Copies() {
		w.newCopy(dir)
		return w
	}
	s.checkNames(p)
	if w.encoder = s.newEncoder(p, env); w.encoder != nil && w.encoder.Suffix() == "" {
		s.checkPlainSuffix(p)
	}
	w.target = publish.New(w.store, publish.Spec{
		Dir: dir, Mode: s.WriteMode, Family: s.FileName, Markers: s.markers(p, w.store, dir),
		AllowEmpty: env.AllowEmpty, SkipTrash: s.SkipTrash,
	})
	return w
}

func (s *settings) newEncoder(p *job.Params, env *engine.Env) format.Encoder {
	switch s.FileType = strings.ToLower(strings.TrimSpace(s.FileType)); s.FileType {
	case textType, "txt":
		s.FileType = textType
		return delimited.NewEncoder(delimited.Text, s.commonSettings, s.delimitedSettings, p, env)
	case csvType:
		return delimited.NewEncoder(delimited.CSV, s.commonSettings, s.delimitedSettings, p, env)
	case jsonType:
		return jsonfile.NewEncoder(s.commonSettings, s.jsonSettings, p, env)
	case parquetType:
		return parquet.NewEncoder(s.commonSettings, s.parquetSettings, p, env)
	case "orc":
		_ = p.Fault("fileType", "sluice does not write ORC: write parquet, and either declare the table STORED AS PARQUET or copy it into the ORC table with INSERT ... SELECT")
	default:
		advice := "use text, csv, json or parquet"
		if nearest, ok := job.Nearest(s.FileType, []string{textType, csvType, jsonType, parquetType}); ok {
			advice = fmt.Sprintf("did you mean %q?", nearest)
		}
		_ = p.Fault("fileType", "sluice does not write %q files; %s", s.FileType, advice)
	}
	return nil
}

func (s *settings) checkNames(p *job.Params) {
	for _, given := range [][2]string{{"path", s.Path}, {"fileName", s.FileName}, {"suffix", s.Suffix}, {"markDoneFileName", s.MarkDoneName}} {
		if perFile(given[1]) {
			_ = p.Fault(given[0], `%s names a file that is copied whole, and this job writes records: remove it, or set syncMode to "copy" on both ends`, job.SourceNameVariable)
		}
	}
	switch {
	case s.FileName == "" || strings.ContainsAny(s.FileName, forbiddenInName):
		_ = p.Fault("fileName", "fileName cannot be empty or hold any of / : * ?; directories go in path")
	case len(s.FileName)+len(s.Suffix)+addedToName > maxNameLength:
		_ = p.Fault("fileName", "fileName and suffix may have %d bytes between them", maxNameLength-addedToName)
	case strings.ContainsAny(s.Suffix, forbiddenInName):
		_ = p.Fault("suffix", "suffix cannot hold any of / : * ?")
	case filestore.Hidden(s.FileName + publish.FamilyMark):
		_ = p.Fault("fileName", "Hive, Spark and sluice all pass over files whose names start with _ or a dot: choose another fileName")
	case filestore.Hidden("file." + s.Suffix):
		_ = p.Fault("suffix", "readers pass over files that end in .%s; for a marker, set markDoneFile", s.Suffix)
	}
}

// checkPlainSuffix is for files with no codec, which Hadoop would tell by their names alone.
func (s *settings) checkPlainSuffix(p *job.Params) {
	last := path.Ext(dotted(s.Suffix))
	if named, err := codec.Lookup(strings.TrimPrefix(last, ".")); err == nil && last != "" && named.Suffix == last {
		_ = p.Fault("suffix", "readers take a file that ends in %s for a compressed one: set compress to %s, or change suffix", last, named.Name)
	}
}

// declared returns the job's own columns, or nil if it takes the reader's.
func (s *settings) declared(p *job.Params) []engine.Output {
	if len(s.Columns) == 1 && s.Columns[0].Name == "*" {
		return nil
	}
	var columns []engine.Output
	for i, c := range s.Columns {
		key := fmt.Sprintf("column[%d]", i)
		out := engine.Output{Name: c.Name, Options: record.Options{Format: c.Format, Zone: c.Timezone, Round: c.Round}}
		if c.Name == "*" {
			_ = p.Fault(key, `"*" stands for all the columns, so it must be the only entry`)
		}
		if c.Type != "" {
			var err error
			if out.Type, err = record.ParseType(c.Type); err != nil {
				_ = p.Fault(key+".type", "%v", err)
			}
		}
		if c.Timezone != "" {
			if _, err := record.LoadZone(c.Timezone); err != nil {
				_ = p.Fault(key+".timezone", "%v", err)
			}
		}
		columns = append(columns, out)
	}
	return columns
}

func (s *settings) markers(p *job.Params, store filestore.Store, dir string) []string {
	if !s.MarkDone && (s.MarkDoneName == "" || p.Has("markDoneFile")) {
		return nil
	}
	name := s.markerName()
	if !strings.Contains(name, "/") {
		name = path.Join(dir, name)
	}
	marker, err := store.Resolve(name)
	switch {
	case s.MarkDoneName == "":
	case err != nil:
		_ = p.Fault("markDoneFileName", "%v", err)
	case strings.HasSuffix(name, "/") || filestore.HasWildcard(s.MarkDoneName) || strings.HasPrefix(dir+"/", marker+"/"):
		_ = p.Fault("markDoneFileName", "the marker must be one file, such as %s", path.Join(dir, "done.ok"))
	}
	return []string{marker}
}

func (s *settings) markerName() string {
	return cmp.Or(s.MarkDoneName, s.FileName+dotted(s.Suffix)+".ok")
}

func dotted(suffix string) string {
	if suffix == "" {
		return ""
	}
	return "." + suffix
}

// extension is the job's suffix and then the format's, with no part of it twice.
func (s *settings) extension(formats string) string {
	return strings.TrimSuffix(dotted(s.Suffix), formats) + formats
}
