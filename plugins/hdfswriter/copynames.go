package hdfswriter

import (
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/plugins/internal/format"
	"github.com/sluice/sluice/plugins/internal/publish"
)

// naming gives copied files their names. Each part may hold the source's name.
type naming struct {
	below  string // the part of path below the target directory
	file   string
	marker string // a path, or a name beside each file; empty for no marker
}

func perFile(template string) bool { return strings.Contains(template, job.SourceNameVariable) }

// newCopy checks the settings of a copy, and makes its target. dir is the job's path.
func (w *writer) newCopy(dir string) {
	s, p := w.settings, w.params
	format.RefuseSettings(p, s.FileType, s.commonSettings, s.delimitedSettings, s.jsonSettings, s.parquetSettings)
	format.RefuseKeys(p, "partitionBy", "maxFileSize")
	if w.declared != nil {
		format.RefuseKeys(p, "column")
	}
	for _, given := range [][2]string{{"fileName", s.FileName}, {"suffix", s.Suffix}} {
		if strings.ContainsAny(given[1], forbiddenInName) {
			_ = p.Fault(given[0], "%s cannot hold any of / : * ?; directories go in path", given[0])
		}
	}
	n := &w.naming
	n.file = job.SourceNameVariable
	if p.Has("fileName") && s.FileName != "" {
		n.file = s.FileName
	}
	s.FileName = cmp.Or(s.FileName, "part")

	if at := strings.Index(dir, job.SourceNameVariable); at >= 0 {
		slash := strings.LastIndexByte(dir[:at], '/')
		dir, n.below = cmp.Or(dir[:slash], "/"), dir[slash+1:]
		if s.WriteMode == publish.Swap {
			_ = p.Fault("writeMode", "swap replaces one directory, and with %s path names one for each file: use overwrite", job.SourceNameVariable)
		}
	}
	if markers := s.markers(p, w.store, dir); markers != nil {
		n.marker = markers[0]
		if name := s.markerName(); !strings.Contains(name, "/") && perFile(name+n.below) {
			n.marker = name
		}
	}
	w.target = publish.New(w.store, publish.Spec{Dir: dir, Mode: s.WriteMode, AllowEmpty: w.env.AllowEmpty, SkipTrash: s.SkipTrash})
}

// fillIn puts a source's own name, with its extension, in a template.
func fillIn(template, source string) string {
	return strings.ReplaceAll(template, job.SourceNameVariable, path.Base(source))
}

// nameOf returns a source's name in the target. It is not cleaned, so that checkName sees all of it.
func (w *writer) nameOf(source string) string {
	dirs, _ := path.Split(source)
	name := dirs + w.settings.withSuffix(fillIn(w.naming.file, source))
	if w.naming.below != "" {
		name = fillIn(w.naming.below, source) + "/" + name
	}
	return name
}

func (s *settings) withSuffix(name string) string {
	return strings.TrimSuffix(name, dotted(s.Suffix)) + dotted(s.Suffix)
}

// markerOf returns the path of the marker for a source, which is copied to target. It is not cleaned.
func (w *writer) markerOf(source, target string) string {
	marker := fillIn(w.naming.marker, source)
	if path.IsAbs(marker) {
		return marker
	}
	if w.settings.MarkDoneName == "" && perFile(w.settings.FileName) {
		marker = path.Base(target) + ".ok"
	}
	return strings.TrimSuffix(path.Dir(target), "/") + "/" + marker
}

// checkName refuses a relative name that would not lead to a file of its own below dir.
func (w *writer) checkName(dir, name string) error {
	// A server on Windows takes a backslash for a slash.
	parts := strings.FieldsFunc(name, func(r rune) bool { return r == '/' || r == '\\' })
	switch {
	case !fs.ValidPath(name) || name == "." || slices.Contains(parts, ".."):
		return fmt.Errorf("%q is not a name inside %s", name, w.store.URL(dir))
	case slices.ContainsFunc(parts, publish.Reserved):
		return fmt.Errorf("%q would lie in the folder that sluice keeps for itself", name)
	case slices.ContainsFunc(parts, func(part string) bool { return len(part) > maxNameLength }):
		return fmt.Errorf("a name may have %d bytes, and %q has more", maxNameLength, name)
	}
	_, err := w.store.Resolve(path.Join(dir, name))
	return err
}

// claims finds two things that would get one path. It maps a path to what has it.
type claims map[string]string

func (w *writer) claim(taken claims, at, what string) error {
	if other, ok := taken[at]; ok {
		return fmt.Errorf("%s and %s would both be %s: copy from a directory above both, or put %s in the name and keep it beside the file",
			other, what, w.store.URL(at), job.SourceNameVariable)
	}
	taken[at] = what
	return nil
}

// bindCopy names all the files and markers, and refuses any clash before a byte is copied.
func (w *writer) bindCopy(plan *engine.Plan) error {
	dir, tree, taken := w.target.Dir, &publish.Tree{}, claims{}
	source := func(i int) string {
		if i < len(plan.Sources) { // a saved plan has none
			return plan.Sources[i]
		}
		return plan.Tree.Files[i].Name
	}
	for i, f := range plan.Tree.Files {
		name := w.nameOf(f.Name)
		if err := w.checkName(dir, name); err != nil {
			return fmt.Errorf("cannot copy %s: %w; rename it, or leave it out of path", source(i), err)
		}
		if err := w.claim(taken, path.Join(dir, name), source(i)); err != nil {
			return err
		}
		tree.Files = append(tree.Files, publish.File{Name: name, Size: f.Size})
	}
	w.leftBehind = notCopied("being unfinished work", plan.Tree.Skipped)
	if w.naming.below == "" {
		tree.EmptyDirs = plan.Tree.EmptyDirs
	} else {
		w.leftBehind = append(w.leftBehind, notCopied("being empty folders where path goes by a file's name", plan.Tree.EmptyDirs)...)
	}
	for _, name := range tree.EmptyDirs {
		if err := w.checkName(dir, name); err != nil {
			return fmt.Errorf("cannot copy an empty folder: %w; rename it, or leave it out of path", err)
		}
	}
	markers, err := w.copyMarkers(plan.Tree, tree, taken, source)
	if err != nil {
		return err
	}
	for folder := range tree.Folders() {
		if err := w.claim(taken, path.Join(dir, folder), "the folder "+folder); err != nil {
			return err
		}
	}
	w.target.Tree, w.target.Markers, w.target.Inputs = tree, markers, plan.Sources
	w.firstFiles = make([]int, len(plan.Tasks)+1)
	for i, task := range plan.Tasks {
		w.firstFiles[i+1] = w.firstFiles[i] + int(*task.Records)
	}
	return nil
}

// notCopied returns a note, or none if there are no names.
func notCopied(why string, names []string) []string {
	if len(names) == 0 {
		return nil
	}
	const shown = 3
	list := strings.Join(names[:min(len(names), shown)], ", ")
	if more := len(names) - shown; more > 0 {
		list += fmt.Sprintf(" and %d more", more)
	}
	return []string{fmt.Sprintf("Not copied, %s: %s.", why, list)}
}

func (w *writer) copyMarkers(from *engine.Tree, to *publish.Tree, taken claims, source func(int) string) (markers []string, err error) {
	if w.naming.marker == "" {
		return nil, nil
	}
	copiedMarkers := map[string]bool{}
	for _, f := range to.Files {
		if publish.IsMarker(f.Name, f.Size) {
			copiedMarkers[path.Join(w.target.Dir, f.Name)] = true
		}
	}
	add := func(marker, what string) error {
		if copiedMarkers[marker] { // the input has this very marker, and it too goes in last
			return nil
		}
		if err := w.checkName("/", strings.TrimPrefix(marker, "/")); err != nil {
			return fmt.Errorf("cannot write %s: %w", what, err)
		}
		markers = append(markers, marker)
		return w.claim(taken, marker, what)
	}
	if path.IsAbs(w.naming.marker) && !perFile(w.naming.marker) {
		err := add(w.naming.marker, "the marker")
		return markers, err
	}
	for i, f := range from.Files {
		marker := w.markerOf(f.Name, path.Join(w.target.Dir, to.Files[i].Name))
		if err := add(marker, "the marker of "+source(i)); err != nil {
			return nil, err
		}
	}
	return markers, nil
}
