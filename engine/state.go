package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

const stateLifetime = 30 * 24 * time.Hour

// The parts of the state folder.
const (
	dirtyDir   = "dirty"
	journalDir = "runs"
	scratchDir = "tmp"
	commitDir  = "committed"
)

// stateFolder is where a user's runs keep dirty records, and journals that have no other home.
type stateFolder string

func findStateFolder(chosen string) stateFolder {
	if chosen != "" {
		return stateFolder(chosen)
	}
	if base := os.Getenv("XDG_STATE_HOME"); base != "" {
		return stateFolder(filepath.Join(base, "sluice"))
	}
	// Service accounts often have a home that does not exist or cannot be written.
	if home, err := os.UserHomeDir(); err == nil {
		if dir := filepath.Join(home, ".local", "state", "sluice"); os.MkdirAll(dir, 0o700) == nil {
			return stateFolder(dir)
		}
	}
	return stateFolder(filepath.Join(os.TempDir(), fmt.Sprintf("sluice-%d", os.Getuid())))
}

func (s stateFolder) path(parts ...string) string {
	return filepath.Join(append([]string{string(s)}, parts...)...)
}

// committed holds, by key, the records of runs that are about to exit. See signOff.
func (s stateFolder) committed() journal { return journal{LocalFolder(s.path(commitDir))} }

func (s stateFolder) scratchFile() (*os.File, error) { return createTemp(s.path(scratchDir), "") }

// expire is housekeeping: what it cannot remove waits for the next run.
func (s stateFolder) expire() {
	for _, dir := range []string{dirtyDir, journalDir, scratchDir, commitDir} {
		entries, _ := os.ReadDir(s.path(dir))
		for _, entry := range entries {
			if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > stateLifetime {
				_ = os.RemoveAll(s.path(dir, entry.Name()))
			}
		}
	}
}

func createTemp(dir, prefix string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	return os.CreateTemp(dir, prefix)
}

func discard(file *os.File) {
	_ = file.Close()
	_ = os.Remove(file.Name())
}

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
