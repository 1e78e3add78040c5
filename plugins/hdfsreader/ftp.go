package hdfsreader

import (
	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/plugins/internal/filestore"
)

func ftpPlugin() engine.Plugin[engine.Reader] {
	return engine.Plugin[engine.Reader]{
		Names:    []string{"ftpreader"},
		Doc:      "txtfilereader on an FTP, FTPS or SFTP server.",
		Settings: func() engine.Settings[engine.Reader] { return &ftpSettings{usualType: csvType} },
	}
}

type ftpSettings struct {
	filestore.FTPServer
	settings
}

func (s *ftpSettings) New(p *job.Params, env *engine.Env) engine.Reader {
	s.Apply(&s.storeSettings, p)
	return s.settings.New(p, env)
}
