package publish

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/sluice/sluice/plugins/internal/filestore"
)

// checkSpellings refuses two names that the store would take for one, as the disks of macOS and
// Windows do. One file would replace the other, or two partitions would merge.
func (t *Target) checkSpellings(ctx context.Context, tree Tree) error {
	// The hidden directory is there, so it answers to this name only where case is ignored.
	if _, err := t.store.Stat(ctx, path.Join(t.Dir, strings.ToUpper(workName))); err != nil {
		return filestore.IgnoreMissing(err)
	}
	folders := slices.Sorted(maps.Keys(tree.Folders()))
	entries, err := t.listAll(ctx, append([]string{"."}, folders...))
	if err != nil {
		return err
	}
	fold := cases.Fold()
	key := func(name string) string { return norm.NFC.String(fold.String(name)) }
	spellings := map[string]string{}
	for _, e := range entries {
		name := t.relative(e.Path)
		spellings[key(name)] = name
	}
	incoming := folders
	for _, f := range tree.Files {
		incoming = append(incoming, f.Name)
	}
	for _, name := range incoming {
		if other, ok := spellings[key(name)]; ok && other != name {
			return fmt.Errorf("%s ignores case, so %q and %q would be one there: rename one of them, or write to a place that tells them apart",
				t.store.URL(t.Dir), other, name)
		}
		spellings[key(name)] = name
	}
	return nil
}
