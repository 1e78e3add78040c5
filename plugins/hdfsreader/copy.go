package hdfsreader

import (
	"cmp"
	"context"
	"encoding/json"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/plugins/internal/filestore"
	"github.com/sluice/sluice/plugins/internal/format"
	"github.com/sluice/sluice/plugins/internal/publish"
)

// copiedFileCost is the bytes that a file counts as, since each file is also created and renamed.
const copiedFileCost = 256 << 10

// checkCopy refuses the settings that only records have.
func (r *reader) checkCopy() {
	format.RefuseSettings(r.params, r.FileType, r.commonSettings, r.textSettings, r.jsonSettings, r.parquetSettings)
	if len(r.Columns) > 1 || len(r.Columns) == 1 && r.Columns[0].Name != "*" {
		format.RefuseKeys(r.params, "column")
	}
}

// copied is a file or an empty directory, with its name relative to the path that led to it.
type copied struct {
	filestore.Info
	name    string
	skipped bool
}

func (r *reader) planCopy(ctx context.Context) (*engine.Plan, error) {
	entries, err := r.listCopied(ctx)
	if err != nil {
		return nil, err
	}
	tree := &engine.Tree{}
	plan := &engine.Plan{Tree: tree}
	var files []filestore.Info
	for _, e := range entries {
		switch url := r.store.URL(e.Path); {
		case e.skipped:
			tree.Skipped = append(tree.Skipped, url)
		case !utf8.ValidString(e.Path):
			return nil, notUTF8(url)
		case e.IsDir:
			tree.EmptyDirs = append(tree.EmptyDirs, e.name)
		default:
			files, plan.Sources = append(files, e.Info), append(plan.Sources, url)
			tree.Files = append(tree.Files, engine.TreeFile{Name: e.name, Size: e.Size})
		}
	}
	plan.Records = new(int64(len(files)))
	all := shared{FileType: unparsedType}
	if plan.Tasks, err = r.cut(ctx, all, files); err != nil {
		return nil, err
	}
	plan.Shared, err = json.Marshal(all)
	return plan, err
}

// unfinished reports whether a name is that of work in progress, sluice's or Hadoop's.
func unfinished(name string) bool {
	return publish.Reserved(name) || name == "_temporary" || strings.HasSuffix(name, "._COPYING_")
}

// listCopied returns what all the paths take in, each once, by name.
func (r *reader) listCopied(ctx context.Context) ([]copied, error) {
	var entries []copied
	for _, pattern := range r.paths {
		root := strings.TrimSuffix(fixedPart(pattern), "/") + "/"
		skips := func(at string) bool { return strings.HasPrefix(at, root) && unfinished(path.Base(at)) }
		found, err := filestore.GlobAll(ctx, r.store, pattern, skips)
		if err := r.checkFound(ctx, pattern, found, err); err != nil {
			return nil, err
		}
		for _, e := range found {
			name, below := strings.CutPrefix(e.Path, root)
			switch {
			case e.Path == pattern && e.IsDir:
				continue // and is empty
			case e.Path == pattern && !below:
				name = path.Base(e.Path)
			}
			entries = append(entries, copied{e, name, skips(e.Path)})
		}
	}
	slices.SortFunc(entries, func(a, b copied) int {
		return cmp.Or(strings.Compare(a.name, b.name), strings.Compare(a.Path, b.Path))
	})
	return slices.CompactFunc(entries, func(a, b copied) bool { return a.name == b.name && a.Path == b.Path }), nil
}
