package hdfswriter

import (
	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/plugins/internal/filestore"
)

func ftpPlugin() engine.Plugin[engine.Writer] {
	return engine.Plugin[engine.Writer]{
		Names:    []string{"ftpwriter"},
		Doc:      "txtfilewriter on an FTP, FTPS or SFTP server.",
		Settings: func() engine.Settings[engine.Writer] { return &ftpSettings{} },
	}
}

type ftpSettings struct {
	filestore.FTPServer
	settings
}

func (s *ftpSettings) New(p *job.Params, env *engine.Env) engine.Writer {
	s.Apply(&s.Settings, p)
	return s.settings.New(p, env)
}
