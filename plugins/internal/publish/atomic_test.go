package publish_test

import (
	"fmt"
	"maps"
	"path"
	"strings"
	"testing"

	"github.com/sluice/sluice/plugins/internal/filestore"
	"github.com/sluice/sluice/plugins/internal/publish"
	"github.com/sluice/sluice/test/testenv"
)

// scenario is a commit, by the files that it keeps, replaces and adds.
type scenario struct {
	mode             publish.Mode
	partitions       []string
	marker           string
	kept, old, fresh tree
}

var (
	sibling  = tree{"sibling/data": "s"}
	oldFiles = tree{"out/part__0-0": "old", "out/part__0-1": "older"}
	newFiles = tree{"out/part__1-0": "new", "out/part__1-1": "newer"}
	newParts = tree{"out/d=1/part__1-0": "new", "out/d=3/part__1-1": "newer"}
	newCopy  = tree{"out/a": "new", "out/d/b": "newer", "out/_SUCCESS": ""}
)

var scenarios = map[string]scenario{
	"append":      {publish.Append, nil, "out/part.ok", sibling.with(oldFiles), tree{}, newFiles},
	"nonConflict": {publish.NonConflict, nil, "flags/done", sibling.with(tree{"out/other": "o"}), tree{}, newFiles},
	"overwrite":   {publish.Overwrite, nil, "out/part.ok", sibling.with(tree{"out/other": "o"}), oldFiles.with(tree{"out/part-r-0": "r"}), newFiles},
	"truncate":    {publish.Truncate, nil, "out/part.ok", sibling.with(tree{"out/part-r-0": "r"}), oldFiles, newFiles},
	"swap":        {publish.Swap, nil, "out/part.ok", sibling, oldFiles.with(tree{"out/other": "o"}), newFiles},
	"overwrite partitions": {
		publish.Overwrite, []string{"d"}, "out/part.ok", sibling.with(tree{"out/d=2/part__0-1": "k"}), tree{"out/d=1/part__0-0": "old"}, newParts,
	},
	"swap partitions": {
		publish.Swap, []string{"d"}, "flags/done", sibling, tree{"out/d=1/part__0-0": "old", "out/d=2/part__0-1": "older"}, newParts,
	},
	"overwrite a copy": {publish.Overwrite, nil, "out/_SUCCESS", sibling.with(tree{"out/d/other": "o"}), tree{"out/a": "old", "out/d/b": "older"}, newCopy},
	"swap a copy":      {publish.Swap, nil, "out/_SUCCESS", sibling, tree{"out/a": "old", "out/d/other": "o", "out/e/f/g": "older"}, newCopy},
}

type layer func(*faulty) filestore.Store

func renaming(f *faulty) filestore.Store { return moving{f} }

func TestFaultAtEveryCall(t *testing.T) {
	for name, sc := range scenarios {
		for storeName, wrap := range map[string]layer{"rename": renaming, "copy": func(f *faulty) filestore.Store { return copying{f} }} {
			for _, kind := range []faultKind{refuse, loseReply, stop} {
				t.Run(fmt.Sprintf("%s/%s/%s", name, storeName, kind), func(t *testing.T) {
					t.Parallel()
					sc.breakEverywhere(localSite(t), wrap, kind, false)
					if kind == stop {
						sc.breakEverywhere(localSite(t), wrap, kind, true)
					}
				})
			}
		}
	}
}

func TestStopAtEveryCallOnHDFS(t *testing.T) {
	store, root, err := filestore.OpenURL(testenv.HDFS(t)+testenv.HDFSDir(t), nil)
	must(t, err)
	t.Cleanup(func() { must(t, store.Close()) })
	for _, name := range []string{"overwrite", "swap"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			scenarios[name].breakEverywhere(site{t, store, path.Join(root, name)}, renaming, stop, name == "swap")
		})
	}
}

func (sc scenario) breakEverywhere(base site, wrap layer, kind faultKind, anotherJob bool) {
	for at, reached := int64(1), true; reached; at++ {
		s := site{base.T, base.store, fmt.Sprintf("%s/call-%d", base.root, at)}
		spec := s.spec(sc.mode)
		spec.Partitions, spec.Markers = sc.partitions, []string{path.Join(s.root, sc.marker)}
		if _, copied := sc.fresh[sc.marker]; copied {
			spec.Tree, spec.Markers = &publish.Tree{}, nil
		}
		before := sc.kept.with(sc.old, tree{sc.marker: ""})
		after := sc.kept.with(sc.fresh, tree{sc.marker: ""})
		s.lay(before)
		r := s.begin(spec, "1", sc.fresh)

		broken := &faulty{Store: s.store, kind: kind, at: at}
		_, err := publish.New(wrap(broken), spec).Commit(s.Context(), r.state, r.files)
		reached = broken.calls.Load() >= at
		sc.checkVisible(s, before, after, err == nil)

		for name := range s.look() { // the engine would see that their process is gone
			if strings.Contains(name, ".lock.") || strings.HasPrefix(name, "flags/"+filestore.DraftPrefix) {
				must(s, s.store.Remove(s.Context(), path.Join(s.root, name)))
			}
		}
		sound := wrap(&faulty{Store: s.store})
		if anotherJob {
			other := site{s.T, sound, s.root}.begin(s.spec(publish.Append), "2", nil)
			if seen := visible(s.look()); !maps.Equal(seen, before) && !maps.Equal(seen, after) {
				s.Fatalf("call %d: another job found %v", at, seen)
			}
			other.commit()
		}
		r.target = publish.New(sound, spec)
		if outcome := r.commit(); len(outcome.Outputs) != len(sc.fresh) {
			s.Fatalf("call %d: the outcome is %v", at, outcome)
		}
		if got := s.look(); !maps.Equal(got, after) {
			s.Fatalf("call %d: found %v\nwant %v", at, got, after)
		}
	}
}

// visible is what a reader of the site would find.
func visible(files tree) tree {
	maps.DeleteFunc(files, func(name, _ string) bool {
		return strings.Contains("/"+name, "/.") || strings.HasSuffix(name, "/")
	})
	return files
}

func (sc scenario) checkVisible(s site, before, after tree, succeeded bool) {
	s.Helper()
	seen := visible(s.look())
	_, marked := seen[sc.marker]
	unreplaced := maps.Clone(sc.old)
	maps.DeleteFunc(unreplaced, func(name, _ string) bool { return sc.fresh[name] != "" && seen[name] == sc.fresh[name] })
	switch {
	case succeeded && !maps.Equal(seen, after):
		s.Fatalf("%s: success with %v", s.root, seen)
	case marked && !maps.Equal(seen, before) && !maps.Equal(seen, after):
		s.Fatalf("%s: a marker beside incomplete data: %v", s.root, seen)
	case sc.mode == publish.Swap && maps.Equal(seen, sc.kept): // between the renames
	case !seen.holds(sc.kept) || !seen.holds(unreplaced) && !seen.with(tree{sc.marker: ""}).holds(sc.fresh):
		s.Fatalf("%s: old data went before the new was in place: %v", s.root, seen)
	}
}
