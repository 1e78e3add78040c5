package filestore_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/plugins/internal/filestore"
	"github.com/sluice/sluice/test/testenv"
)

// A store joins the suite with a function that returns it and an empty directory in it.

func TestLocalStore(t *testing.T) {
	conforms(t, func(t *testing.T) (filestore.Store, string) { return filestore.Local(), t.TempDir() })
}

func TestHDFSStore(t *testing.T) {
	conforms(t, func(t *testing.T) (filestore.Store, string) {
		return openHDFS(t, testenv.HDFS(t), smallBlocks), testenv.HDFSDir(t)
	})
}

func conforms(t *testing.T, open func(*testing.T) (filestore.Store, string)) {
	for name, test := range map[string]func(*testing.T, filestore.Store, string){
		"round trip": roundTrip, "create": create, "changed input": changedInput, "publish": publish, "remove": remove,
		"cancel": cancel, "glob": glob, "folder": folder, "move directory": moveDir, "names": names,
	} {
		t.Run(name, func(t *testing.T) {
			store, dir := open(t)
			test(t, store, dir)
		})
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err, target error) {
	t.Helper()
	if !errors.Is(err, target) {
		t.Fatalf("got %v, want %v", err, target)
	}
}

func wantText(t testing.TB, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want an error with %q", err, text)
	}
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(data)
	return data
}

func tryWrite(ctx context.Context, s filestore.Store, name string, data []byte) error {
	f, err := s.Create(ctx, name, 0o666)
	if err != nil {
		return err
	}
	defer f.Abort()
	for piece := range slices.Chunk(data, 100_003) {
		if _, err := f.Write(piece); err != nil {
			return err
		}
	}
	return f.Close()
}

func write(t testing.TB, s filestore.Store, name string, data []byte) filestore.Info {
	t.Helper()
	must(t, tryWrite(t.Context(), s, name, data))
	info, err := s.Stat(t.Context(), name)
	must(t, err)
	return info
}

func wantContent(t testing.TB, s filestore.Store, name string, want []byte) {
	t.Helper()
	r, err := filestore.NewFolder(s, path.Dir(name)).Get(t.Context(), path.Base(name))
	must(t, err)
	got, err := io.ReadAll(r)
	must(t, errors.Join(err, r.Close()))
	if !bytes.Equal(got, want) {
		t.Fatalf("%s: read %d bytes that are not the %d written", name, len(got), len(want))
	}
}

func roundTrip(t *testing.T, s filestore.Store, dir string) {
	for i, size := range []int{0, 1, 256 << 10, 1 << 20, 3<<20 + 17} {
		name, data := path.Join(dir, "深 a%20#", strings.Repeat("f", i+1)), noise(size)
		info := write(t, s, name, data)
		wantContent(t, s, name, data)
		if back, err := s.Resolve(s.URL(name)); back != name || info.Size != int64(size) {
			t.Fatalf("resolved %q (%v) with size %d", back, err, info.Size)
		}
		for _, offset := range []int{0, size / 3, size} {
			part := make([]byte, min(size-offset, 1<<20+5))
			must(t, filestore.ReadAt(t.Context(), s, info, part, int64(offset)))
			if !bytes.HasPrefix(data[offset:], part) {
				t.Fatalf("size %d: wrong bytes at %d", size, offset)
			}
		}
		wantText(t, filestore.ReadAt(t.Context(), s, info, make([]byte, 2), info.Size-1), "outside")
	}
}

// names also checks that a listing and Stat agree, which a repeated commit relies on.
func names(t *testing.T, s filestore.Store, dir string) {
	var want []filestore.Info
	for _, name := range []string{" lead", "-a", ".hidden", `a  "b" 'c' \\d`, "a -> b", "a+b;c=d&e%2F%", "{x,y}[1]*?", "数 据"} {
		write(t, s, dir+"/"+name+"/"+name, []byte(name))
		must(t, s.MkdirAll(t.Context(), dir+"/all"))
		must(t, s.Publish(t.Context(), dir+"/"+name+"/"+name, dir+"/all/"+name))
		wantContent(t, s, dir+"/all/"+name, []byte(name))
		info, err := s.Stat(t.Context(), dir+"/all/"+name)
		must(t, err)
		want = append(want, info)
	}
	if got, err := s.List(t.Context(), dir+"/all"); !slices.Equal(got, want) {
		t.Fatalf("listed %v (%v)\nwant %v", got, err, want)
	}
}

func create(t *testing.T, s filestore.Store, dir string) {
	write(t, s, dir+"/a", []byte("first"))
	wantError(t, tryWrite(t.Context(), s, dir+"/a", []byte("second")), fs.ErrExist)
	wantContent(t, s, dir+"/a", []byte("first"))

	f, err := s.Create(t.Context(), dir+"/broken", 0o666)
	must(t, err)
	_, err = f.Write(noise(2 << 20))
	must(t, err)
	f.Abort()
	_, err = s.Stat(t.Context(), dir+"/broken")
	wantError(t, err, fs.ErrNotExist)
	wantText(t, err, s.URL(dir+"/broken"))
}

func changedInput(t *testing.T, s filestore.Store, dir string) {
	listed := write(t, s, dir+"/a", []byte("old"))
	if listed.ID == 0 { // the store has only the time to go by, in seconds
		time.Sleep(1100 * time.Millisecond)
	}
	write(t, s, dir+"/b", []byte("new"))
	must(t, s.Publish(t.Context(), dir+"/b", dir+"/a"))
	_, err := s.Open(t.Context(), listed, 0)
	wantError(t, err, filestore.ErrChanged)
}

func publish(t *testing.T, s filestore.Store, dir string) {
	write(t, s, dir+"/to", []byte("old"))
	write(t, s, dir+"/staging/from", []byte("newer"))
	must(t, s.Publish(t.Context(), dir+"/staging/from", dir+"/to"))
	wantError(t, s.Publish(t.Context(), dir+"/staging/from", dir+"/to"), fs.ErrNotExist)
	wantContent(t, s, dir+"/to", []byte("newer"))
}

func remove(t *testing.T, s filestore.Store, dir string) {
	write(t, s, dir+"/tree/a/b", nil)
	wantError(t, s.Remove(t.Context(), dir+"/tree"), fs.ErrExist)
	for range 2 {
		must(t, s.Remove(t.Context(), dir+"/tree/a/b"))
	}
	for range 2 {
		must(t, s.RemoveAll(t.Context(), dir+"/tree"))
	}
	_, err := s.List(t.Context(), dir+"/tree")
	wantError(t, err, fs.ErrNotExist)
	wantText(t, s.RemoveAll(t.Context(), ""), "refusing")
}

func cancel(t *testing.T, s filestore.Store, dir string) {
	info := write(t, s, dir+"/a", noise(3<<20))
	stop := errors.New("stop")
	ctx, cancel := context.WithCancelCause(t.Context())
	r, err := s.Open(ctx, info, 0)
	must(t, err)
	f, err := s.Create(ctx, dir+"/b", 0o666)
	must(t, err)
	cancel(stop)
	_, err = io.ReadAll(r)
	wantError(t, err, stop)
	must(t, r.Close())
	_, err = f.Write(noise(16 << 20))
	wantError(t, errors.Join(err, f.Close()), stop)
	f.Abort()
	if entries, err := s.List(t.Context(), dir); len(entries) != 1 {
		t.Fatalf("left %v (%v)", entries, err)
	}
}

func glob(t *testing.T, s filestore.Store, dir string) {
	for name := range strings.FieldsSeq("a.csv b.txt 中.txt _SUCCESS .a.crc a.ok c._COPYING_ d=1/x d=1/y/z d=2/x d=2/_tmp/x _in/x e[1]/x") {
		write(t, s, path.Join(dir, name), nil)
	}
	for pattern, want := range map[string]string{
		"": "a.csv b.txt d=1/x d=1/y/z d=2/x e[1]/x 中.txt", "_in": "_in/x", "_SUCCESS": "_SUCCESS", "?.txt": "b.txt 中.txt",
		"d=*/x": "d=1/x d=2/x", "*/y": "d=1/y/z", "*.{csv,txt}": "a.csv b.txt 中.txt", "d=[!1]/*": "d=2/x", "{a*,*.csv}": "a.csv",
		"e[1]": "e[1]/x", "e[1]/*": "e[1]/x", "none/*": "", "a.csv/*": "", "*/none": "",
	} {
		files, err := filestore.Glob(t.Context(), s, path.Join(dir, pattern))
		var got []string
		for _, f := range files {
			got = append(got, strings.TrimPrefix(f.Path, dir+"/"))
		}
		if err != nil || strings.Join(got, " ") != want {
			t.Errorf("%q gave %v (%v), want %s", pattern, got, err, want)
		}
	}
	_, err := filestore.Glob(t.Context(), s, dir+"/none")
	wantError(t, err, fs.ErrNotExist)
}

func folder(t *testing.T, s filestore.Store, dir string) {
	ctx, f := t.Context(), filestore.NewFolder(s, dir+"/new/folder")
	wantNames(t, f)
	_, err := f.Get(ctx, "a")
	wantError(t, err, fs.ErrNotExist)
	must(t, f.Put(ctx, "a", strings.NewReader("one")))
	must(t, f.Put(ctx, "a", strings.NewReader("two")))
	wantContent(t, s, dir+"/new/folder/a", []byte("two"))

	var winners atomic.Int32
	var claiming sync.WaitGroup
	for range 6 {
		claiming.Go(func() {
			if err := f.Claim(ctx, "lock"); err == nil {
				winners.Add(1)
			} else if !errors.Is(err, fs.ErrExist) {
				t.Error(err)
			}
		})
	}
	if claiming.Wait(); winners.Load() != 1 {
		t.Fatalf("%d claims succeeded", winners.Load())
	}
	write(t, s, dir+"/new/folder/"+filestore.DraftPrefix+"killed", nil)
	must(t, f.Remove(ctx, ""))
	wantNames(t, f, "a", "lock")
	must(t, errors.Join(f.Remove(ctx, "a"), f.Remove(ctx, "lock"), f.Remove(ctx, "")))
	_, err = s.Stat(ctx, dir+"/new/folder")
	wantError(t, err, fs.ErrNotExist)
}

func wantNames(t *testing.T, f engine.Folder, want ...string) {
	t.Helper()
	if got, err := f.List(t.Context()); err != nil || !slices.Equal(got, want) {
		t.Fatalf("listed %v (%v), want %v", got, err, want)
	}
}

func moveDir(t *testing.T, s filestore.Store, dir string) {
	mover, ok := s.(filestore.DirMover)
	if !ok {
		return
	}
	write(t, s, dir+"/a/x", []byte("a"))
	write(t, s, dir+"/b/x", []byte("b"))
	wantError(t, mover.MoveDir(t.Context(), dir+"/a", dir+"/b"), fs.ErrExist)
	must(t, mover.Imitate(t.Context(), dir+"/a", dir+"/b"))
	must(t, mover.MoveDir(t.Context(), dir+"/a", dir+"/c"))
	wantError(t, mover.MoveDir(t.Context(), dir+"/a", dir+"/d"), fs.ErrNotExist)
	wantContent(t, s, dir+"/c/x", []byte("a"))
}
