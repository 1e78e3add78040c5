package publish

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/sluice/sluice/plugins/internal/filestore"
)

// survey is what a mode makes of the files in the target. Its paths are relative to the target.
type survey struct {
	Old      []filestore.Info `json:"old,omitempty"`      // to go once the new files are in place
	OldDirs  []string         `json:"oldDirs,omitempty"`  // to go then if empty; parents come first
	OldMarks []string         `json:"oldMarks,omitempty"` // other markers than the job's, to go first
	Beside   int              `json:"beside,omitempty"`   // data files that stay
}

// Inspect says what a run would do, and changes nothing. It fails where Begin would.
func (t *Target) Inspect(ctx context.Context) ([]string, error) {
	url := t.store.URL(t.Dir)
	var says []string
	if missing, err := t.topmostMissing(ctx); err != nil {
		return nil, err
	} else if missing != "" {
		says = append(says, fmt.Sprintf("Would create %s.", url))
	}
	if pending, err := t.load(ctx, pendingName); err != nil {
		return nil, err
	} else if pending != nil {
		says = append(says, fmt.Sprintf("Would first finish the commit of run %s in %s.", pending.Run, url))
	}
	found, err := t.precheck(ctx)
	switch {
	case err != nil:
		return nil, err
	case t.Tree != nil:
		says = append(says, t.describeTree(found)...)
	case len(found.Old) > 0:
		says = append(says, t.describeOld(found))
	case len(t.Partitions) > 0 && (t.Mode == Overwrite || t.Mode == Truncate):
		says = append(says, fmt.Sprintf("Would replace the files %s* in each partition of %s that it writes to.", t.prefix(), url))
	default:
		says = append(says, fmt.Sprintf("Would add files named %s%s* to %s, and remove none.", t.Family, FamilyMark, url))
	}
	if found.Beside > 0 {
		says = append(says, fmt.Sprintf("Would leave %s beside the output.", count(found.Beside, "other data file")))
	}
	if len(t.Markers) == 1 {
		says = append(says, fmt.Sprintf("Would write the marker %s last.", t.store.URL(t.Markers[0])))
	} else if len(t.Markers) > 1 {
		says = append(says, fmt.Sprintf("Would write %d markers last, such as %s.", len(t.Markers), t.store.URL(t.Markers[0])))
	}
	return says, nil
}

func (t *Target) describeOld(found survey) string {
	return fmt.Sprintf("Would replace %s in %s, such as %s.", sized(found.Old), t.store.URL(t.Dir), found.Old[0].Path)
}

// precheck refuses, before any work is done, all that it can tell the commit would refuse.
func (t *Target) precheck(ctx context.Context) (survey, error) {
	err := filestore.Each(ctx, len(t.Markers), func(ctx context.Context, i int) error {
		info, err := t.store.Stat(ctx, t.Markers[i])
		if err == nil && (info.IsDir || info.Size > 0) {
			return fmt.Errorf("the marker %s would replace something that is not an empty file: remove that, or change markDoneFileName", t.store.URL(t.Markers[i]))
		}
		return filestore.IgnoreMissing(err)
	})
	if err != nil {
		return survey{}, err
	}
	if t.Tree != nil {
		return t.surveyTree(ctx, *t.Tree)
	}
	return t.survey(ctx, nil, nil)
}

func (t *Target) prefix() string {
	if t.Mode == Truncate {
		return t.Family + FamilyMark
	}
	return t.Family
}

func (t *Target) survey(ctx context.Context, files []File, moreInputs []string) (survey, error) {
	var found survey
	if t.Mode == Append {
		return found, nil
	}
	dirs := directories(files)
	if t.Mode == Swap || len(t.Partitions) == 0 && len(dirs) == 0 {
		dirs = []string{"."}
	}
	inputs := set(slices.Concat(t.Inputs, moreInputs))
	markers := set(t.Markers)
	for depth := 0; len(dirs) > 0; depth++ {
		entries, err := t.listAll(ctx, dirs)
		if err != nil {
			return found, err
		}
		dirs = nil
		for _, e := range entries {
			full, name := e.Path, path.Base(e.Path)
			e.Path = t.relative(full)
			switch {
			case e.Path == workName, e.IsDir && t.Mode != Swap:
			case e.IsDir:
				if depth >= len(t.Partitions) || !strings.HasPrefix(name, t.Partitions[depth]+"=") {
					return found, fmt.Errorf("writeMode swap would remove the folder %s, which is not one of the job's partitions: move it away, or use overwrite", t.store.URL(full))
				}
				if e.Link {
					return found, fmt.Errorf("writeMode swap would empty %s, which is a link: move it away, or use overwrite", t.store.URL(full))
				}
				dirs, found.OldDirs = append(dirs, e.Path), append(found.OldDirs, e.Path)
			case t.Mode != Swap && !strings.HasPrefix(name, t.prefix()):
				if !filestore.Hidden(name) {
					found.Beside++
				}
			case t.Mode == NonConflict:
				return found, fmt.Errorf("%s exists, and writeMode is nonConflict: use overwrite to replace it, append to add to it, or another fileName", t.store.URL(full))
			case markers[full]:
			case IsMarker(name, e.Size):
				found.OldMarks = append(found.OldMarks, e.Path)
			default:
				if err := t.checkReplaceable(full, inputs); err != nil {
					return found, err
				}
				found.Old = append(found.Old, e)
			}
		}
	}
	return found, nil
}

func (t *Target) checkReplaceable(file string, inputs map[string]bool) error {
	if t.Mode != Overwrite {
		return nil
	}
	url := t.store.URL(file)
	if inputs[url] {
		return fmt.Errorf("writeMode overwrite would remove %s, which the job reads: choose another path or fileName", url)
	}
	if strings.Index(strings.TrimPrefix(path.Base(file), t.Family), FamilyMark) > 0 {
		return fmt.Errorf("writeMode overwrite would remove %s, which was written under another fileName: use truncate, which replaces only %s%s*", url, t.Family, FamilyMark)
	}
	return nil
}

// listAll lists directories given relative to the target. One that is missing is empty.
func (t *Target) listAll(ctx context.Context, dirs []string) ([]filestore.Info, error) {
	listings := make([][]filestore.Info, len(dirs))
	err := filestore.Each(ctx, len(dirs), func(ctx context.Context, i int) (err error) {
		listings[i], err = t.store.List(ctx, path.Join(t.Dir, dirs[i]))
		return filestore.IgnoreMissing(err)
	})
	return slices.Concat(listings...), err
}

// directories returns those that the files go in, sorted and relative to the target.
func directories(files []File) []string {
	dirs := make([]string, len(files))
	for i, f := range files {
		dirs[i] = path.Dir(f.Name)
	}
	slices.Sort(dirs)
	return slices.Compact(dirs)
}

func set(items []string) map[string]bool {
	members := make(map[string]bool, len(items))
	for _, item := range items {
		members[item] = true
	}
	return members
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func sized(files []filestore.Info) string {
	var bytes int64
	for _, f := range files {
		bytes += f.Size
	}
	return fmt.Sprintf("%s (%d bytes)", count(len(files), "file"), bytes)
}
