package filestore

import "github.com/sluice/sluice/engine"

// Open is Store with its fault as an error.
func (s *Settings) Open(location string, env *engine.Env) (Store, error) {
	return s.open(location, env)
}

// NameNodes returns the addresses that an HDFS store would try.
func NameNodes(s Store) []string { return s.(*hdfsStore).known }
