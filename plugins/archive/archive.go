// Package archive searches, checks and maintains what the archivewriter plugin stores: whole
// documents in files, and an index of their searchable fields.
package archive

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/plugins/internal/archival"
)

// DefaultCacheBytes is how much of the records read last is kept, unless Options say otherwise.
const DefaultCacheBytes = 64 << 20

// Options are an archive's settings that do not come from its job. The zero value is usable.
type Options struct {
	Log      *slog.Logger
	Channels int
	// Entry picks one of the job's content entries, counting from 1. It is needed only where
	// several have an archive.
	Entry int
	// CacheBytes bounds the cache of records. 0 is DefaultCacheBytes, and below 0 there is none.
	CacheBytes int
}

// Archive is safe for concurrent Search and Get, and is meant to be kept open by a service.
type Archive struct {
	core   *archival.Archive
	schema *archival.Schema // nil if the job only reads the archive
	hot    *cache
}

// Open returns the archive that a job writes, or else reads. It connects on first use.
func Open(j *job.Job, opts Options) (*Archive, error) {
	var found []job.Plugin
	for _, role := range []string{archival.WriterName, archival.ReaderName} {
		for i, entry := range j.Entries {
			for _, plugin := range []job.Plugin{entry.Writer, entry.Reader} {
				if plugin.Name == role && (opts.Entry == 0 || opts.Entry == i+1) {
					found = append(found, plugin)
				}
			}
		}
		if len(found) > 0 {
			break
		}
	}
	a := &Archive{hot: newCache(opts.CacheBytes)}
	if len(found) == 1 {
		a.configure(found[0], engine.Options{Log: opts.Log, Channels: opts.Channels}.Env(j))
	}
	var faults []error
	for _, fault := range j.Faults() {
		// The writer's settings stand without the input, whose variables need not be given.
		if a.schema == nil || !strings.Contains(fault.Path, ".reader") {
			faults = append(faults, fault)
		}
	}
	switch {
	case len(faults) > 0:
		return nil, errors.Join(faults...)
	case len(found) == 0:
		return nil, engine.Usage(fmt.Errorf("%s has no %s or %s to take the archive's settings from", j.Name, archival.WriterName, archival.ReaderName))
	case len(found) > 1:
		return nil, engine.Usage(fmt.Errorf("%s has %d archives; choose one with --entry", j.Name, len(found)))
	}
	return a, nil
}

func (a *Archive) configure(plugin job.Plugin, env *engine.Env) {
	if plugin.Name == archival.ReaderName {
		var settings archival.ReaderSettings
		plugin.Params.Decode(&settings)
		a.core = settings.Open(plugin.Params, env)
		return
	}
	var settings archival.WriterSettings
	plugin.Params.Decode(&settings)
	a.core = settings.Open(plugin.Params, env)
	a.schema = settings.Schema(a.core, plugin.Params)
}

// Close frees open files and connections.
func (a *Archive) Close() error { return a.core.Close() }

var errNoWriter = engine.Usage(errors.New("this needs the job that writes the archive, as only that says where a document's id, time and fields are"))

// Problem is what is wrong with one record. It is an error.
type Problem struct {
	// Cause is bad-pointer, dangling-pointer, bad-checksum, bad-record, not-indexable or unindexed.
	Cause   string `json:"cause"`
	ID      string `json:"id,omitempty"`
	Path    string `json:"path,omitempty"`
	Offset  int64  `json:"offset"`
	Message string `json:"message"`
}

func (p *Problem) Error() string {
	return fmt.Sprintf("%s: id %q at %s, offset %d: %s", p.Cause, p.ID, p.Path, p.Offset, p.Message)
}

func problemOf(r *archival.Record) *Problem {
	if r.Cause == "" {
		return nil
	}
	return &Problem{Cause: string(r.Cause), ID: r.ID, Path: r.Path, Offset: r.Offset, Message: r.Problem}
}
