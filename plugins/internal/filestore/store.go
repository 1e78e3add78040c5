// Package filestore puts every place that holds files behind one interface.
package filestore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"time"

	"github.com/sluice/sluice/engine"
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
	// Create makes a new file and any missing parents, and fails if the file exists; only HDFS and
	// the local disk see to that between processes too. The store's umask applies to perm.
	Create(ctx context.Context, path string, perm fs.FileMode) (File, error)
	MkdirAll(ctx context.Context, dir string) error
	// Publish puts a finished file at another path, in place of any file there, where it shows
	// whole or not at all. The parent exists. Afterwards the file is gone from the old path.
	Publish(ctx context.Context, from, to string) error
	// Remove deletes a file or an empty directory, if it is there. A directory that holds
	// something gives fs.ErrExist.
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
	Link    bool      `json:"-"` // set by List for a symbolic link, whose target the rest describes
	Special bool      `json:"-"` // neither a file nor a directory: a pipe, a device or a broken link
}

// File is a file being written.
type File interface {
	io.Writer
	// Close succeeds only if the store durably holds every byte written.
	Close() error
	// Abort gives up and deletes the file. It does nothing after a successful Close.
	Abort()
}

// ErrChanged says that a file is no longer the one that was listed. No rerun can use the work done so far.
var ErrChanged = engine.Refused(errors.New("the file changed while the job was running; run it again once the file is complete"))

// IgnoreMissing returns nil for an error that says that something is not there.
func IgnoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// Same reports whether two descriptions are of one unchanged file.
func (i Info) Same(j Info) bool {
	return i.Size == j.Size && i.ID == j.ID && i.ModTime.Equal(j.ModTime)
}

// DirMover is a Store that can rename a directory in one step.
type DirMover interface {
	// MoveDir fails with fs.ErrExist if there is something in the directory at to.
	MoveDir(ctx context.Context, from, to string) error
	// Imitate gives dir the owner, group and mode of model. It fails if model has more to it than
	// that, such as a quota, so that dir could not take its place.
	Imitate(ctx context.Context, dir, model string) error
}

// Trasher is a Store that may keep deleted files for a while.
type Trasher interface {
	// PrepareTrash reports whether there is a trash, and makes the place in it for dir's files.
	PrepareTrash(ctx context.Context, dir string) (bool, error)
	// Trash moves a file or tree to the trash, if it is there, and files it under the path as.
	Trash(ctx context.Context, path, as string) error
}

// DirSyncer is a Store whose changes to a directory survive a power cut only once they are synced.
type DirSyncer interface {
	SyncDir(ctx context.Context, dir string) error
}

// rangeReader is a Store that saves work by knowing where a read will end.
type rangeReader interface {
	readAt(ctx context.Context, file Info, p []byte, offset int64) error
}

// ReadAt fills p with the file's bytes from offset on.
func ReadAt(ctx context.Context, s Store, file Info, p []byte, offset int64) error {
	if offset < 0 || int64(len(p)) > file.Size-offset {
		return fmt.Errorf("read %s: %d bytes at offset %d lie outside its %d bytes", s.URL(file.Path), len(p), offset, file.Size)
	}
	if ranged, ok := s.(rangeReader); ok {
		return ranged.readAt(ctx, file, p, offset)
	}
	r, err := s.Open(ctx, file, offset)
	if err != nil {
		return err
	}
	_, err = io.ReadFull(r, p)
	return errors.Join(err, r.Close())
}

// parentTries bounds how often a parent is made anew after another run, tidying up, removed it.
const parentTries = 8
