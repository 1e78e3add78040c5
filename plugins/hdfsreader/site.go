package hdfsreader

import (
	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/plugins/internal/filestore"
)

// Folder implements engine.FolderHost.
func (r *reader) Folder(url string) (engine.Folder, bool) { return filestore.HostFolder(r.store, url) }

// Site implements engine.Sited.
func (r *reader) Site() engine.Site { return filestore.SiteOf(r.store, r.paths...) }
