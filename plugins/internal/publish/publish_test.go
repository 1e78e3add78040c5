package publish_test

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/plugins/internal/filestore"
	"github.com/sluice/sluice/plugins/internal/publish"
	"github.com/sluice/sluice/test/testenv"
)

func TestRefusalsChangeNothing(t *testing.T) {
	for want, c := range map[string]struct {
		mode  publish.Mode
		there tree
	}{
		"writeMode is nonConflict":  {publish.NonConflict, tree{"out/partial.csv": "x"}},
		"under another fileName":    {publish.Overwrite, tree{"out/parts__0-0": "x"}},
		"which the job reads":       {publish.Overwrite, tree{"out/part.csv": "x"}},
		"not one of the job's part": {publish.Swap, tree{"out/d=1/x": "x"}},
		"not an empty file":         {publish.Append, tree{"done": "x"}},
		"is a file":                 {publish.Append, tree{"out": "x"}},
	} {
		s := localSite(t)
		s.lay(c.there)
		spec := s.spec(c.mode)
		spec.Inputs, spec.Markers = []string{s.store.URL(s.root + "/out/part.csv")}, []string{s.root + "/done"}
		_, err := publish.New(s.store, spec).Begin(t.Context(), engine.Run{ID: "1", Key: "k"})
		wantText(t, err, want)
		_, err = publish.New(s.store, spec).Inspect(t.Context())
		wantText(t, err, want)
		s.want(c.there)
	}
}

func TestNothingToWrite(t *testing.T) {
	for _, mode := range []publish.Mode{publish.Overwrite, publish.Truncate, publish.Swap} {
		s := localSite(t)
		s.lay(oldFiles)
		spec := s.spec(mode)
		spec.Markers = []string{spec.Dir + "/part.ok"}
		_, err := s.begin(spec, "1", nil).end()
		wantText(t, err, "allowEmpty")
		s.want(oldFiles)

		spec.AllowEmpty = true
		s.begin(spec, "2", nil).commit()
		s.want(tree{"out/part.ok": ""})
	}
}

func TestOnlySuccessLeavesANewDirectory(t *testing.T) {
	s := localSite(t)
	spec := s.spec(publish.Append)
	spec.Dir += "/a/b"
	r := s.begin(spec, "1", newFiles)
	must(t, r.target.Abort(t.Context(), r.state))
	r.leave()
	s.want(tree{})
	s.begin(spec, "2", nil).commit()
	s.want(tree{"out/a/b/": ""})
}

func TestRunsAtOnce(t *testing.T) {
	for _, mode := range []publish.Mode{publish.Append, publish.NonConflict, publish.Overwrite, publish.Swap} {
		s := localSite(t)
		var runs []*run
		all := tree{}
		for i := range 4 {
			files := tree{fmt.Sprintf("out/part__%d-0", i): "a", fmt.Sprintf("out/part__%d-1", i): "b"}
			runs, all = append(runs, s.begin(s.spec(mode), fmt.Sprint(i), files)), all.with(files)
		}
		failures := make([]error, len(runs))
		var running sync.WaitGroup
		for i, r := range runs {
			running.Go(func() { _, failures[i] = r.end() })
		}
		running.Wait()
		failures = slices.DeleteFunc(failures, func(err error) bool { return err == nil })
		if len(failures) != map[publish.Mode]int{publish.NonConflict: 3}[mode] {
			t.Fatalf("%s: %v", mode, failures)
		}
		names := slices.Sorted(maps.Keys(s.look()))
		if mode == publish.Append {
			s.want(all)
		} else if len(names) != 2 || strings.TrimSuffix(names[0], "0") != strings.TrimSuffix(names[1], "1") {
			t.Errorf("%s: found %v", mode, names)
		}
	}
}

// The first run is stopped at each call of its commit, and then an overwrite replaces its files.
func TestAFinishedAppendIsNotRepeated(t *testing.T) {
	for at, reached := int64(1), true; reached; at++ {
		s := localSite(t)
		r := s.begin(s.spec(publish.Append), "1", newFiles)
		broken := &faulty{Store: s.store, kind: stop, at: at}
		_, _ = publish.New(broken, r.target.Spec).Commit(t.Context(), r.state, r.files)
		reached = broken.calls.Load() >= at
		if !s.look().holds(tree{"out/part__1-0": "new"}) {
			continue
		}
		locks, _ := filepath.Glob(s.root + "/out/.sluice/*.lock.*")
		for _, lock := range locks {
			must(t, os.Remove(lock))
		}
		s.begin(s.spec(publish.Overwrite), "2", tree{"out/part__2-0": "last"}).commit()
		if _, err := r.target.Commit(t.Context(), r.state, r.files); err == nil || !strings.Contains(err.Error(), "removed or replaced") {
			t.Fatalf("a commit whose files are gone gave %v", err)
		}
		must(t, r.target.Abort(t.Context(), r.state))
		r.leave()
		s.want(tree{"out/part__2-0": "last"})
	}
}

func TestCommitRepeatedWithoutTheEnginesFolder(t *testing.T) {
	s := localSite(t)
	r := s.begin(s.spec(publish.NonConflict), "1", newFiles)
	r.commit()
	r.commit()
	s.want(newFiles)
}

func TestLostStagingIsNoticed(t *testing.T) {
	s := localSite(t)
	s.lay(oldFiles)
	r := s.begin(s.spec(publish.Overwrite), "1", newFiles)
	for _, want := range []bool{true, false} {
		if intact, err := r.target.Resume(t.Context(), r.state, r.files); intact != want || err != nil {
			t.Fatalf("got %v (%v), want %v", intact, err, want)
		}
		must(t, os.Truncate(s.root+"/out/.sluice/key1.1.staging/1", 1))
	}
	_, err := r.end()
	wantText(t, err, "gone or has changed")
	s.want(oldFiles)
}

func TestUnknownJournalIsLeftAlone(t *testing.T) {
	for want, journal := range map[string]string{
		"newer sluice": `{"version":2,"files":{}}`,
		"is damaged":   `{"version":1,"run":"1","key":"k","old":[{"path":"../sibling/data"}]}`,
	} {
		s := localSite(t)
		there := sibling.with(tree{"out/.sluice/commit.json": journal})
		s.lay(there)
		_, err := publish.New(s.store, s.spec(publish.Append)).Begin(t.Context(), engine.Run{ID: "2", Key: "k"})
		wantText(t, err, want)
		s.want(there)
	}
}

func TestDeadRunsGoAfterAWeek(t *testing.T) {
	s := localSite(t)
	dead := tree{"out/.sluice/a.1.staging/0": "x", "out/.sluice/a.journal/run": "x"}
	oldButKept := tree{"out/.sluice/live.1.staging/0": "x", "out/.sluice/notes/x": "x", "out/.staging/x": "x"}
	s.lay(dead.with(oldButKept))
	then := time.Now().Add(-8 * 24 * time.Hour)
	must(t, filepath.WalkDir(s.root, func(name string, _ os.DirEntry, _ error) error { return os.Chtimes(name, then, then) }))
	recent := tree{"out/.sluice/live.journal/run": "x", "out/.sluice/b.1.staging/0": "x"}
	s.lay(recent)
	s.begin(s.spec(publish.Append), "2", newFiles).commit()
	s.want(newFiles.with(oldButKept, recent))
}

func TestSwapKeepsOwnerAndMode(t *testing.T) {
	store, root, err := filestore.OpenURL(testenv.HDFS(t)+testenv.HDFSDir(t), nil)
	must(t, err)
	defer func() { must(t, store.Close()) }()
	s, client := site{t, store, root}, testenv.HDFSClient(t)
	s.lay(oldFiles)
	must(t, client.Chmod(root+"/out", 0o1750))
	must(t, client.Chown(root+"/out", "hive", "analysts"))
	before, _ := store.Stat(t.Context(), root+"/out")
	outcome := s.begin(s.spec(publish.Swap), "1", newFiles).commit()
	s.want(newFiles)
	after, _ := store.Stat(t.Context(), root+"/out")
	info, err := client.Stat(root + "/out")
	must(t, err)
	owned := info.(interface {
		Owner() string
		OwnerGroup() string
	})
	if after.ID == before.ID || info.Mode() != os.ModeDir|os.ModeSticky|0o750 || owned.Owner() != "hive" || owned.OwnerGroup() != "analysts" {
		t.Errorf("got %v, %v", after, info.Sys())
	}
	if !slices.Equal(outcome.Notes, []string{"Removed 2 files (8 bytes) of old output."}) {
		t.Errorf("got %q", outcome.Notes)
	}
}

func TestSwapThroughALinkKeepsTheLink(t *testing.T) {
	s := localSite(t)
	s.lay(tree{"real/x": "old"})
	must(t, os.Symlink("real", s.root+"/out"))
	s.begin(s.spec(publish.Swap), "1", tree{"out/y": "new"}).commit()
	s.want(tree{"real/y": "new", "out/y": "new"})
}

func TestSwapDoesNotEmptyALinkedPartition(t *testing.T) {
	s := localSite(t)
	s.lay(tree{"cold/x": "old", "out/d=2/x": "old"})
	must(t, os.Symlink(s.root+"/cold", s.root+"/out/d=1"))
	spec := s.spec(publish.Swap)
	spec.Partitions = []string{"d"}
	_, err := publish.New(s.store, spec).Begin(t.Context(), engine.Run{ID: "1", Key: "k"})
	wantText(t, err, "is a link")
}

// timeless is like an FTP server without MDTM.
type timeless struct{ filestore.Store }

func (s timeless) List(ctx context.Context, dir string) ([]filestore.Info, error) {
	entries, err := s.Store.List(ctx, dir)
	for i := range entries {
		entries[i].ModTime = time.Time{}
	}
	return entries, err
}

func TestARunIsNotSweptForLackOfTimes(t *testing.T) {
	s := localSite(t)
	s.store = timeless{s.store}
	first := s.begin(s.spec(publish.Append), "1", tree{"out/a": "1"})
	s.begin(s.spec(publish.Append), "2", tree{"out/b": "2"}).commit()
	first.commit()
	s.store = filestore.Local()
	s.want(tree{"out/a": "1", "out/b": "2"})
}

func TestCallsGrowWithTheFiles(t *testing.T) {
	calls := func(n int) int64 {
		s, old, fresh := localSite(t), tree{}, tree{}
		for i := range n {
			old[fmt.Sprintf("out/part__0-%d", i)], fresh[fmt.Sprintf("out/part__1-%d", i)] = "x", ""
		}
		s.lay(old)
		r := s.begin(s.spec(publish.Overwrite), "1", fresh)
		counted := &faulty{Store: s.store}
		r.target = publish.New(counted, r.target.Spec)
		r.commit()
		s.want(fresh)
		return counted.calls.Load()
	}
	if extra := calls(210) - calls(10); extra != 2*200 {
		t.Errorf("200 more files took %d more calls, want one rename and one delete for each", extra)
	}
}
