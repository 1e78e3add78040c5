package publish

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/sluice/sluice/plugins/internal/filestore"
)

// Tree is the output of a copy. Its names are known beforehand, and the modes act on those names
// in place of a family's. They are relative to the target.
type Tree struct {
	Files     []File // not staged yet
	EmptyDirs []string
}

// Reserved reports whether a name is one that commits keep for themselves, on a disk that ignores case too.
func Reserved(name string) bool {
	name = strings.ToLower(name)
	return name == workName || strings.HasPrefix(name, workName+swapInfix)
}

// IsMarker reports whether a file, by the look of it, says that the others are complete.
func IsMarker(name string, size int64) bool {
	return size == 0 && (path.Base(name) == "_SUCCESS" || strings.HasSuffix(name, ".ok"))
}

func (f File) isMarker() bool { return IsMarker(f.Name, f.Size) }

// Folders returns every directory that the tree needs below the target.
func (tree Tree) Folders() map[string]bool {
	folders := map[string]bool{}
	for _, dir := range slices.Concat(directories(tree.Files), tree.EmptyDirs) {
		for ; dir != "." && !folders[dir]; dir = path.Dir(dir) {
			folders[dir] = true
		}
	}
	return folders
}

func (t *Target) surveyTree(ctx context.Context, tree Tree) (survey, error) {
	var found survey
	folders, inputs, markers := tree.Folders(), set(t.Inputs), set(t.Markers)
	incoming := make(map[string]File, len(tree.Files))
	for _, f := range tree.Files {
		incoming[f.Name] = f
	}
	for dirs := []string{"."}; len(dirs) > 0; {
		entries, err := t.listAll(ctx, dirs)
		if err != nil {
			return found, err
		}
		dirs = nil
		for _, e := range entries {
			full, url := e.Path, t.store.URL(e.Path)
			e.Path = t.relative(full)
			f, taken := incoming[e.Path]
			switch {
			case e.Path == workName, !taken && !folders[e.Path] && t.Mode != Swap:
			case e.IsDir && taken:
				return found, fmt.Errorf("%s is a folder, and the copy has a file of that name: move it away, or choose another path", url)
			case !e.IsDir && folders[e.Path]:
				return found, fmt.Errorf("%s is a file, and the copy has a folder of that name: move it away, or choose another path", url)
			case e.IsDir && t.Mode == Swap && (e.Link || Reserved(path.Base(full))):
				return found, fmt.Errorf("writeMode swap would empty %s, which is a link or is in use by another run: move it away, or use overwrite", url)
			case e.IsDir:
				if dirs = append(dirs, e.Path); t.Mode == Swap {
					found.OldDirs = append(found.OldDirs, e.Path)
				}
			case inputs[url]:
				return found, fmt.Errorf("the copy would replace %s, which it reads: choose another path or fileName", url)
			case markers[full]:
			case t.Mode != NonConflict && IsMarker(e.Path, e.Size) && (!taken || f.Size == 0):
				found.OldMarks = append(found.OldMarks, e.Path)
			case t.Mode == NonConflict || t.Mode == Append:
				return found, fmt.Errorf("%s exists, and writeMode %s replaces nothing: use overwrite, or a fileName that sets the new files apart, such as with a date", url, t.Mode)
			default:
				found.Old = append(found.Old, e)
			}
		}
	}
	return found, nil
}

func (t *Target) describeTree(found survey) []string {
	url, files := t.store.URL(t.Dir), t.Tree.Files
	says := fmt.Sprintf("Would copy %s into %s", count(len(files), "file"), url)
	if len(files) > 0 {
		says += ", such as " + files[0].Name
	}
	if len(found.Old) == 0 {
		return []string{says + ", and remove none."}
	}
	return []string{says + ".", t.describeOld(found)}
}

// trashReplaced moves to the trash an old file whose name a new one is about to take.
func (t *Target) trashReplaced(ctx context.Context, old filestore.Info) error {
	trasher, ok := t.store.(filestore.Trasher)
	if !ok {
		return nil
	}
	name := path.Join(t.Dir, old.Path)
	if now, err := t.store.Stat(ctx, name); err != nil || !now.Same(old) {
		return filestore.IgnoreMissing(err)
	}
	return trasher.Trash(ctx, name, name)
}
