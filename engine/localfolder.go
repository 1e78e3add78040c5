package engine

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// LocalFolder is a Folder on the local disk.
type LocalFolder string

// URL implements Folder.
func (f LocalFolder) URL() string { return string(f) }

func (f LocalFolder) path(name string) string { return filepath.Join(string(f), name) }

// Put implements Folder.
func (f LocalFolder) Put(_ context.Context, name string, content io.ReadSeeker) error {
	file, err := createTemp(string(f), "."+name+".")
	if err != nil {
		return err
	}
	defer discard(file)
	if _, err := io.Copy(file, content); err != nil {
		return err
	}
	if err := errors.Join(file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), f.path(name))
}

// Claim implements Folder.
func (f LocalFolder) Claim(_ context.Context, name string) error {
	for {
		if err := os.MkdirAll(string(f), 0o700); err != nil {
			return err
		}
		// A run that is ending may remove the empty folder between the two steps.
		if err := os.WriteFile(f.path(name), nil, 0o600); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
}

// Get implements Folder.
func (f LocalFolder) Get(_ context.Context, name string) (io.ReadCloser, error) {
	return os.Open(f.path(name))
}

// List implements Folder.
func (f LocalFolder) List(context.Context) ([]string, error) {
	entries, err := os.ReadDir(string(f))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, err
}

// Remove implements Folder.
func (f LocalFolder) Remove(_ context.Context, name string) error {
	err := os.Remove(f.path(name))
	if errors.Is(err, fs.ErrNotExist) || name == "" && errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}
