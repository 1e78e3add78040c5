package engine

import (
	"context"
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// Folder is a flat place for the engine's own files: a run's journal, receipts and dirty records.
// It comes into being with its first file. What is missing gives fs.ErrNotExist.
type Folder interface {
	URL() string
	// Put writes a file that only its owner may read. It shows whole or not at all, and takes the
	// place of any older one.
	Put(ctx context.Context, name string, content io.ReadSeeker) error
	// Claim makes an empty file under a name that is new. A List that starts afterwards shows it.
	Claim(ctx context.Context, name string) error
	Get(ctx context.Context, name string) (io.ReadCloser, error)
	// List returns the names of the files; none if the folder is missing.
	List(ctx context.Context) ([]string, error)
	// Remove deletes a file if it is there. The empty name deletes the folder if nothing is in it.
	Remove(ctx context.Context, name string) error
}

// FolderHost is a Reader or Writer whose file store can hold the engine's files too, so that a
// dirty file or work directory there is reached with the job's own addresses and login.
type FolderHost interface {
	// Folder reports false for a URL on another store. The folder lasts until the plugin's Close.
	Folder(url string) (Folder, bool)
}

func isURL(location string) bool { return strings.Contains(location, "://") }

// openFolder opens a folder by path or URL. The caller calls done when it has finished with it.
func (e *entry) openFolder(location string, opts Options) (folder Folder, done func(), err error) {
	if !isURL(location) {
		return LocalFolder(location), func() {}, nil
	}
	for _, host := range e.hosts {
		if folder, ok := host.Folder(location); ok {
			return folder, func() {}, nil
		}
	}
	if opts.OpenFolder == nil {
		return nil, nil, Usage(errors.New("this program reaches only local paths, and URLs on the job's own file stores"))
	}
	folder, closer, err := opts.OpenFolder(location, e.env)
	return folder, func() { _ = closer.Close() }, err
}

// openParent opens the folder that holds a file, and returns the file's name in it.
func (e *entry) openParent(location string, opts Options) (folder Folder, name string, done func(), err error) {
	dir, name := filepath.Dir(location), filepath.Base(location)
	if isURL(location) {
		dir, name = path.Split(location)
	}
	folder, done, err = e.openFolder(dir, opts)
	return folder, name, done, err
}

// sameFile reports whether two paths or URLs name one file, which need not exist.
func sameFile(a, b string) bool {
	local := func(location string) string {
		if location = strings.TrimPrefix(location, "file://"); isURL(location) {
			return location
		}
		absolute, _ := filepath.Abs(location)
		return absolute
	}
	a, b = local(a), local(b)
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return a == b || errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
