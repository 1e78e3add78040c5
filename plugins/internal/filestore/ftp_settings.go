package filestore

import (
	"cmp"
	"net"
	"strconv"
	"strings"

	"github.com/sluice/sluice/engine/job"
)

// FTPServer holds the keys by which ftpreader and ftpwriter name their server.
type FTPServer struct {
	Protocol          string      `key:"protocol" enum:"ftp,sftp,ftps,ftpes" default:"ftp" doc:"ftpes is FTP that turns to TLS after it connects (explicit), and ftps is FTP inside TLS (implicit)."`
	Host              string      `key:"host" variables:"nonblank" doc:"The server's name or address."`
	Port              int         `key:"port" min:"1" doc:"If absent, 21 for ftp and ftpes, 22 for sftp, and 990 for ftps."`
	ConnectPattern    string      `key:"connectPattern" enum:"PASV,PORT" doc:"FTP transfers are always passive. PORT gives a warning."`
	MaxTraversalLevel job.Ignored `key:"maxTraversalLevel" doc:"Directories are read to any depth."`
}

// Apply makes the server the file system of s.
func (f *FTPServer) Apply(s *Settings, p *job.Params) {
	host := strings.TrimSpace(f.Host)
	switch {
	case host == "" && s.DefaultFS != "":
		return
	case host == "" || strings.ContainsAny(host, "/@ "):
		_ = p.Fault("host", "host must be the server's name or address alone, such as files.example.com")
		host = "host" // so that this is the only fault
	case s.DefaultFS != "":
		_ = p.Fault("defaultFS", "host names the server already: leave one of them out")
	}
	if f.Port != 0 {
		host = net.JoinHostPort(strings.Trim(host, "[]"), strconv.Itoa(f.Port))
	}
	if f.ConnectPattern == "PORT" && f.Protocol != "sftp" {
		p.Warn("connectPattern", "sluice has no active mode, and will use passive transfers")
	}
	s.DefaultFS = cmp.Or(f.Protocol, "ftp") + "://" + host
}
