package hdfswriter

import (
	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/plugins/internal/filestore"
)

// Folder implements engine.FolderHost.
func (w *writer) Folder(url string) (engine.Folder, bool) { return filestore.HostFolder(w.store, url) }

// Site implements engine.Sited.
func (w *writer) Site() engine.Site { return filestore.SiteOf(w.store, w.target.Dir) }
