package publish_test

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/plugins/internal/filestore"
	"github.com/sluice/sluice/plugins/internal/publish"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantText(t testing.TB, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want an error with %q", err, text)
	}
}

func read(ctx context.Context, s filestore.Store, name string) ([]byte, error) {
	info, err := s.Stat(ctx, name)
	if err != nil {
		return nil, err
	}
	content := make([]byte, info.Size)
	return content, filestore.ReadAt(ctx, s, info, content, 0)
}

// tree maps relative paths to contents. An empty directory's path ends in a slash.
type tree map[string]string

func (files tree) with(others ...tree) tree {
	all := maps.Clone(files)
	for _, other := range others {
		maps.Copy(all, other)
	}
	return all
}

func (files tree) holds(part tree) bool { return maps.Equal(files.with(part), files) }

// site is a directory that holds the target, "out".
type site struct {
	*testing.T
	store filestore.Store
	root  string
}

func localSite(t *testing.T) site { return site{t, filestore.Local(), t.TempDir()} }

func (s site) lay(files tree) {
	s.Helper()
	for name, content := range files {
		must(s, filestore.Put(s.Context(), s.store, path.Join(s.root, name), 0o666, strings.NewReader(content)))
	}
}

func (s site) look() tree {
	s.Helper()
	found := tree{}
	for dirs := []string{s.root}; len(dirs) > 0; dirs = dirs[1:] {
		entries, err := s.store.List(s.Context(), dirs[0])
		must(s, err)
		if len(entries) == 0 && dirs[0] != s.root {
			found[strings.TrimPrefix(dirs[0], s.root+"/")+"/"] = ""
		}
		for _, e := range entries {
			var content []byte
			if e.IsDir {
				dirs = append(dirs, e.Path)
				continue
			} else if e.Size > 0 {
				content, err = read(s.Context(), s.store, e.Path)
				must(s, err)
			}
			found[strings.TrimPrefix(e.Path, s.root+"/")] = string(content)
		}
	}
	return found
}

func (s site) want(files tree) {
	s.Helper()
	if got := s.look(); !maps.Equal(got, files) {
		s.Fatalf("found %v\nwant  %v", got, files)
	}
}

func (s site) spec(mode publish.Mode) publish.Spec {
	return publish.Spec{Dir: s.root + "/out", Mode: mode, Family: "part"}
}

// run plays the engine's part.
type run struct {
	site
	target  *publish.Target
	journal engine.Folder
	state   publish.State
	files   []publish.File
}

// begin starts a run, and stages files that are given by their paths in the site.
func (s site) begin(spec publish.Spec, id string, files tree) *run {
	s.Helper()
	r := &run{site: s, target: publish.New(s.store, spec)}
	var err error
	r.journal, err = r.target.Journal(s.Context(), "key"+id)
	must(s, err)
	must(s, r.journal.Claim(s.Context(), "run"))
	r.state, err = r.target.Begin(s.Context(), engine.Run{ID: id, Key: "key" + id})
	must(s, err)
	for i, name := range slices.Sorted(maps.Keys(files)) {
		staged := publish.File{Staged: fmt.Sprint(i), Name: strings.TrimPrefix(name, "out/"), Size: int64(len(files[name]))}
		f, err := r.target.Stage(s.Context(), r.state, staged.Staged)
		must(s, err)
		_, err = f.Write([]byte(files[name]))
		must(s, err)
		must(s, f.Close())
		r.files = append(r.files, staged)
	}
	return r
}

// end commits, or aborts if the commit fails.
func (r *run) end() (engine.Outcome, error) {
	outcome, err := r.target.Commit(r.Context(), r.state, r.files)
	if err != nil {
		must(r, r.target.Abort(r.Context(), r.state))
	}
	r.leave()
	return outcome, err
}

func (r *run) commit() engine.Outcome {
	r.Helper()
	outcome, err := r.end()
	must(r, err)
	return outcome
}

func (r *run) leave() {
	must(r, r.journal.Remove(r.Context(), "run"))
	must(r, r.journal.Remove(r.Context(), ""))
}
