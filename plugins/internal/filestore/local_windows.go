package filestore

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// native turns the store's /C:/data into C:\data.
func native(path string) string {
	if rest, ok := strings.CutPrefix(path, "/"); ok && len(rest) >= 2 && rest[1] == ':' {
		path = rest[:2] + "/" + strings.TrimPrefix(rest[2:], "/")
	}
	return filepath.FromSlash(path)
}

func portable(path string) string { return "/" + strings.TrimPrefix(filepath.ToSlash(path), "/") }

func fileID(fs.FileInfo) uint64 { return 0 }

func rename(from, to string) error { return os.Rename(native(from), native(to)) }
