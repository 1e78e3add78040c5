package filestore

// NameNodes returns the addresses that an HDFS store would try.
func NameNodes(s Store) []string { return s.(*hdfsStore).known }
