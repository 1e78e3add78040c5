// Package archival is what the archive's writer, reader and commands share: the stored format, the
// index of pointers into it, and the way from each to the other. docs/archive.md specifies the format.
package archival

import (
	"context"
	"errors"
	"path"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/plugins/internal/filestore"
	"github.com/sluice/sluice/plugins/internal/publish"
	"github.com/sluice/sluice/plugins/internal/search"
)

// The plugins' names.
const (
	WriterName = "archivewriter"
	ReaderName = "archivereader"
)

// controlName is the hidden child of an archive that holds its lock and its version counter.
const controlName = ".archive"

type (
	storeSettings  = filestore.Settings
	searchSettings = search.Settings
)

// Location are the keys that say where an archive is.
type Location struct {
	Path  string `key:"path" required:"true" variables:"nonblank" doc:"The archive's directory, which holds a folder yyyy/MM/dd for each day."`
	Index string `key:"index" required:"true" variables:"nonblank" doc:"The archive's index, which holds its searchable fields and pointers and nothing else."`
	// username, password and the like are the search server's, and must not reach a file server.
	storeSettings `omit:"Login"`
	searchSettings
}

// ReaderSettings are the keys of the reader, which the commands read too.
type ReaderSettings struct {
	Location
	Query   job.Raw  `key:"query" doc:"A query clause, a whole request body or ?q=... on the indexed fields. The default is every document."`
	Columns []Column `key:"column" doc:"The values to take from each document. Without it, documents pass whole to a writer that takes them, and any other gets the keys of the first documents."`
}

// Column is one of the reader's columns.
type Column struct {
	Name   string `key:"name" required:"true" shorthand:"true" doc:"A key, a path such as a.b or a[0].b, _id for the id, or _source for the whole document."`
	Alias  string `key:"alias" doc:"The column's name, if it is not name."`
	Type   string `key:"type" doc:"The type to read it as. The default follows the first documents."`
	Format string `key:"format" doc:"The pattern by which a date is read."`
}

// Archive is a directory of records and their index. It is safe for concurrent use.
type Archive struct {
	Store  filestore.Store
	Root   string
	Target *publish.Target
	Client *search.Client
	Index  string
	Env    *engine.Env

	files openFiles
}

// Open adds the faults of the settings to p, and does no I/O.
func (l *Location) Open(p *job.Params, env *engine.Env) *Archive {
	a := &Archive{Store: l.Store(p, env, l.Path), Client: l.Client(p, env), Index: l.Index, Env: env}
	var err error
	switch a.Root, err = a.Store.Resolve(l.Path); {
	case !p.Has("path"):
	case err != nil:
		p.Fault("path", "%v", err)
	case a.Root == "/" || filestore.HasWildcard(a.Root):
		p.Fault("path", "must name one directory of the archive's own, with no wildcard")
	}
	if err := search.CheckName(l.Index); err != nil && p.Has("index") {
		p.Fault("index", "%q: %v", l.Index, err)
	}
	a.Target = publish.New(a.Store, publish.Spec{Dir: a.Root, Mode: publish.Append})
	return a
}

// Close frees open files and connections.
func (a *Archive) Close() error {
	a.files.closeAll()
	return errors.Join(a.Store.Close(), a.Client.Close())
}

// Folder implements engine.FolderHost.
func (a *Archive) Folder(url string) (engine.Folder, bool) { return filestore.HostFolder(a.Store, url) }

// Site implements engine.Sited.
func (a *Archive) Site() engine.Site { return filestore.SiteOf(a.Store, a.Root) }

// Locked runs work while nothing else commits to the archive, reindexes it or expires its days, and
// with no run's files half published. Work checks the lease before a step that must not be shared.
func (a *Archive) Locked(ctx context.Context, work func(*engine.Lease) error) error {
	lease, err := engine.Acquire(ctx, filestore.NewFolder(a.Store, path.Join(a.Root, controlName)), "archive", true)
	if err != nil {
		return err
	}
	defer lease.Release()
	if err := a.Target.Settle(ctx); err != nil {
		return err
	}
	return work(lease)
}
