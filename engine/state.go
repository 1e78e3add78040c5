package engine

import (
	"fmt"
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
