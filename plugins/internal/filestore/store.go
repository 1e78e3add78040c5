// Package filestore puts every place that holds files behind one interface.
package filestore

import (
	"context"
	"io"
	"io/fs"
	"time"
)

// Store is a tree of files. It is safe for concurrent use.
//
// Paths are absolute and use slashes. Errors name the URL, and match fs.ErrNotExist, fs.ErrExist
// and fs.ErrPermission. A store rides out passing faults itself where the call can be repeated;
// where it cannot, as in the middle of a write, the error is marked with retry.Transient.
type Store interface {
	// Resolve turns a path or URL as a job gives it into a path of this store.
	Resolve(location string) (string, error)
	// URL is the reverse of Resolve. It holds no secret.
	URL(path string) string
	Stat(ctx context.Context, path string) (Info, error)
	// List returns a directory's entries, sorted by name.
	List(ctx context.Context, dir string) ([]Info, error)
	// Open reads a file from offset on. It fails if the file is no longer the one described, and
	// returns io.EOF at file.Size and nowhere else. The reader is for one goroutine.
	Open(ctx context.Context, file Info, offset int64) (io.ReadCloser, error)
	// Create makes a new file and any missing parents, and fails if the file exists. The store's
	// umask applies to perm.
	Create(ctx context.Context, path string, perm fs.FileMode) (File, error)
	MkdirAll(ctx context.Context, dir string) error
	// Publish puts a finished file at another path, in place of any file there, where it shows
	// whole or not at all. The parent exists. Afterwards the file is gone from the old path.
	Publish(ctx context.Context, from, to string) error
	// Remove deletes a file or an empty directory, if it is there.
	Remove(ctx context.Context, path string) error
	// RemoveAll deletes a tree, if it is there.
	RemoveAll(ctx context.Context, path string) error
	Close() error
}

// Info describes a file or directory as it was when listed. It is plain data.
type Info struct {
	Path    string    `json:"path"`
	Size    int64     `json:"size"`
	ModTime time.Time `json:"modTime"`      // in UTC
	ID      uint64    `json:"id,omitempty"` // tells a file from its replacement, where the store can
	IsDir   bool      `json:"isDir,omitempty"`
}

// File is a file being written.
type File interface {
	io.Writer
	// Close succeeds only if the store durably holds every byte written.
	Close() error
	// Abort gives up and deletes the file. It does nothing after a successful Close.
	Abort()
}
