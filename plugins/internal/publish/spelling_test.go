package publish_test

import (
	"context"
	"path"
	"strings"
	"testing"

	"github.com/sluice/sluice/plugins/internal/filestore"
	"github.com/sluice/sluice/plugins/internal/publish"
)

// caseBlind finds a name in lower case however it is asked for.
type caseBlind struct{ filestore.Store }

func (s caseBlind) Stat(ctx context.Context, name string) (filestore.Info, error) {
	return s.Store.Stat(ctx, path.Join(path.Dir(name), strings.ToLower(path.Base(name))))
}

func TestNamesThatDifferOnlyInCase(t *testing.T) {
	for name, c := range map[string]struct{ there, staged tree }{
		"two new files":       {tree{}, tree{"out/d/É.log": "1", "out/d/e\u0301.log": "2"}},
		"an old file":         {tree{"out/d/a.log": "1"}, tree{"out/d/A.log": "2"}},
		"two new partitions":  {tree{}, tree{"out/k=a/part__1-0": "1", "out/k=A/part__1-1": "2"}},
		"an older partition":  {tree{"out/k=a/part__0-0": "1"}, tree{"out/k=A/part__1-0": "2"}},
		"a file and a folder": {tree{}, tree{"out/a/b": "1", "out/A": "2"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := localSite(t)
			s.lay(c.there)
			blind := site{t, caseBlind{s.store}, s.root}
			spec := publish.Spec{Dir: s.root + "/out", Mode: publish.Append, Tree: &publish.Tree{}}
			_, err := blind.begin(spec, "1", c.staged).end()
			wantText(t, err, "ignores case")
			s.want(c.there)

			s.begin(spec, "2", c.staged).commit()
			s.want(c.there.with(c.staged))
		})
	}
}

func TestDistinctNamesWhereCaseIsIgnored(t *testing.T) {
	s := localSite(t)
	s.lay(tree{"out/d/a.log": "old"})
	staged := tree{"out/d/a.log": "1", "out/d/B.log": "2", "out/e/A.log": "3"}
	blind := site{t, caseBlind{s.store}, s.root}
	blind.begin(publish.Spec{Dir: s.root + "/out", Mode: publish.Overwrite, Tree: &publish.Tree{}}, "1", staged).commit()
	s.want(staged)
}
