package filestore_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/sluice/sluice/plugins/internal/filestore"
)

// unguarded is the local disk under a scheme whose protocol checks nothing.
type unguarded struct{ filestore.Store }

func (unguarded) URL(path string) string { return "ftp://host" + path }

func TestProofFindsAlteredBytes(t *testing.T) {
	store, name := unguarded{filestore.Local()}, filepath.Join(t.TempDir(), "f")
	if err := os.WriteFile(name, []byte("abc"), 0o600); err != nil {
		t.Fatal(err)
	}
	info, err := store.Stat(t.Context(), name)
	if err != nil {
		t.Fatal(err)
	}
	for passed, sound := range map[string]bool{"abc": true, "abd": false} {
		proof := filestore.NewProof(store)
		proof.Add([]byte(passed))
		read, written := proof.CheckRead(t.Context(), info), proof.CheckWritten(t.Context(), name)
		if (read == nil) != sound || (written == nil) != sound {
			t.Errorf("%s: read: %v; written: %v", passed, read, written)
		}
	}
}
