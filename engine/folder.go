package engine

import (
	"context"
	"io"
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
