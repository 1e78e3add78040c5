package filestore

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
)

const maxAlternatives = 10_000

// Hidden reports whether a name is one that listings skip: bookkeeping, markers and unfinished copies.
func Hidden(name string) bool {
	return strings.HasPrefix(name, "_") || strings.HasPrefix(name, ".") ||
		strings.HasSuffix(name, ".ok") || strings.HasSuffix(name, "._COPYING_")
}

// HasWildcard reports whether a path is a pattern. Only then do [ab] and {a,b} in it have a meaning.
func HasWildcard(path string) bool { return strings.ContainsAny(path, "*?") }

// Glob returns the visible files at or below a path or pattern, sorted by path. A missing path
// gives fs.ErrNotExist, and a pattern that matches nothing gives no files.
func Glob(ctx context.Context, s Store, pattern string) ([]Info, error) {
	return lister{Store: s}.glob(ctx, pattern)
}

// GlobAll is Glob with hidden names and empty directories. It also returns, without looking into
// them, the directories whose paths are closed.
func GlobAll(ctx context.Context, s Store, pattern string, closed func(path string) bool) ([]Info, error) {
	return lister{Store: s, closed: closed}.glob(ctx, pattern)
}

// lister finds the visible files, or everything if closed is set.
type lister struct {
	Store
	closed func(path string) bool
	// markers lets a pattern that is itself a hidden name, such as *.ok, match hidden names.
	markers bool
}

func (s lister) hides(name string) bool { return s.closed == nil && Hidden(name) }

func (s lister) closes(dir Info) bool { return s.closed != nil && s.closed(dir.Path) }

func (s lister) glob(ctx context.Context, pattern string) ([]Info, error) {
	roots, err := s.match(ctx, pattern)
	if err != nil {
		return nil, err
	}
	files, err := walk(ctx, s, roots)
	slices.SortFunc(files, func(a, b Info) int { return strings.Compare(a.Path, b.Path) })
	return slices.CompactFunc(files, func(a, b Info) bool { return a.Path == b.Path }), err
}

// Match returns the files and directories that a path or pattern itself names.
func Match(ctx context.Context, s Store, pattern string) ([]Info, error) {
	return lister{Store: s}.match(ctx, pattern)
}

// MatchMarker is Match for a pattern that may ask for hidden names, as *.ok and _SUCC* do.
func MatchMarker(ctx context.Context, s Store, pattern string) ([]Info, error) {
	return lister{Store: s, markers: true}.match(ctx, pattern)
}

func (s lister) match(ctx context.Context, pattern string) ([]Info, error) {
	if !HasWildcard(pattern) {
		info, err := s.Stat(ctx, pattern)
		if err != nil {
			return nil, err
		}
		return []Info{info}, nil
	}
	patterns := expandBraces(pattern)
	if len(patterns) > maxAlternatives {
		return nil, fmt.Errorf("%s has more than %d alternatives in braces", s.URL(pattern), maxAlternatives)
	}
	var all []Info
	for _, pattern := range patterns {
		found := []Info{{Path: "/", IsDir: true}}
		for rest := strings.Trim(pattern, "/"); rest != ""; {
			var step string
			step, rest = nextStep(rest)
			var err error
			found, err = gather(ctx, found, func(ctx context.Context, dir Info) ([]Info, error) {
				return matchStep(ctx, s, dir, step)
			})
			if err != nil {
				return nil, err
			}
		}
		all = append(all, found...)
	}
	return all, nil
}

const patternChars = "*?["

// nextStep cuts off one name that is a pattern, or all the plain names up to the next such.
func nextStep(pattern string) (step, rest string) {
	special := strings.IndexAny(pattern, patternChars)
	if special < 0 {
		return pattern, ""
	}
	if slash := strings.LastIndexByte(pattern[:special], '/'); slash >= 0 {
		return pattern[:slash], pattern[slash+1:]
	}
	step, rest, _ = strings.Cut(pattern, "/")
	return step, rest
}

func matchStep(ctx context.Context, s lister, dir Info, step string) ([]Info, error) {
	if s.closes(dir) {
		return []Info{dir}, nil
	}
	if !dir.IsDir {
		return nil, nil
	}
	if !strings.ContainsAny(step, patternChars) {
		info, err := s.Stat(ctx, path.Join(dir.Path, step))
		if err != nil {
			return nil, IgnoreMissing(err)
		}
		return []Info{info}, nil
	}
	entries, err := s.List(ctx, dir.Path)
	pattern, wantsHidden := strings.ReplaceAll(step, "[!", "[^"), s.markers && Hidden(step)
	return slices.DeleteFunc(entries, func(e Info) bool {
		name := path.Base(e.Path)
		matches, _ := path.Match(pattern, name) // a bracket that never closes is matched as text
		return name != step && (!matches || s.hides(name) && !wantsHidden)
	}), IgnoreMissing(err)
}

// expandBraces turns a{b,c} into ab and ac. It stops once there are too many.
func expandBraces(pattern string) []string {
	end := strings.IndexByte(pattern, '}')
	start := strings.LastIndexByte(pattern[:max(end, 0)], '{')
	if start < 0 {
		return []string{pattern}
	}
	var all []string
	for choice := range strings.SplitSeq(pattern[start+1:end], ",") {
		if all = append(all, expandBraces(pattern[:start]+choice+pattern[end+1:])...); len(all) > maxAlternatives {
			break
		}
	}
	return all
}

// node is an entry with the directories that led to it.
type node struct {
	Info
	parent *node
	empty  bool // a directory that has been found so
}

func walk(ctx context.Context, s lister, roots []Info) ([]Info, error) {
	var files []Info
	level := make([]*node, len(roots))
	for i, root := range roots {
		level[i] = &node{Info: root}
	}
	for len(level) > 0 {
		var dirs []*node
		for _, n := range level {
			switch {
			case n.Special:
				return nil, fmt.Errorf("%s is a pipe, a device, a broken link or a name that the server will not open: sluice reads only files", s.URL(n.Path))
			case n.IsDir && !n.empty && !s.closes(n.Info):
				dirs = append(dirs, n)
			default:
				files = append(files, n.Info)
			}
		}
		var err error
		level, err = gather(ctx, dirs, func(ctx context.Context, dir *node) ([]*node, error) { return children(ctx, s, dir) })
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}

// treeLister is a Store that lists a whole tree for less than a directory at a time.
type treeLister interface {
	// listVisible returns the files below dir that no hidden name leads to.
	listVisible(ctx context.Context, dir string) ([]Info, error)
}

func children(ctx context.Context, s lister, dir *node) ([]*node, error) {
	for above := dir.parent; above != nil && dir.ID != 0; above = above.parent {
		if above.Same(dir.Info) {
			return nil, fmt.Errorf("%s is a link back to %s: remove it, or name the files with a wildcard", s.URL(dir.Path), s.URL(above.Path))
		}
	}
	list := s.List
	if flat, ok := s.Store.(treeLister); ok && s.closed == nil {
		list = flat.listVisible
	}
	entries, err := list(ctx, dir.Path)
	if len(entries) == 0 && s.closed != nil {
		return []*node{{Info: dir.Info, empty: true}}, err
	}
	var visible []*node
	for _, e := range entries {
		if !s.hides(path.Base(e.Path)) {
			visible = append(visible, &node{Info: e, parent: dir})
		}
	}
	return visible, err
}
