// Package transfer_test copies files between real stores.
package transfer_test

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/enginetest"
	"github.com/sluice/sluice/engine/transform"
	"github.com/sluice/sluice/plugins/hdfsreader"
	"github.com/sluice/sluice/plugins/hdfswriter"
)

// tree maps names to contents. A name that ends in a slash is an empty directory.
type tree map[string]string

func noise(seed byte, size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return string(data)
}

// mixed has files on both sides of the size of a chunk.
func mixed() tree {
	files := tree{
		"大 文件.bin": noise(1, 5<<20+17), "exact": noise(2, 1<<20), "two": noise(3, 2<<20), "空.txt": "", "报表 2031/一月 份.csv": "a,b\r\n1,\xff\r\n",
		"报表 2031/深/x.gz": "not gzip", "100% [a]+#&.txt": "odd", ".profile": "dot", "_SUCCESS": "", "a.ok": "text",
	}
	for i := range 40 {
		files[fmt.Sprintf("many/%02d", i)] = noise(byte(i), 50*i)
	}
	return files
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (files tree) saveIn(t *testing.T, dir string) string {
	t.Helper()
	for name, content := range files {
		parent, base := filepath.Split(dir + "/" + name)
		must(t, os.MkdirAll(parent, 0o777))
		if base != "" {
			must(t, os.WriteFile(parent+base, []byte(content), 0o666))
		}
	}
	return dir
}

func (files tree) save(t *testing.T) string { return files.saveIn(t, t.TempDir()) }

func (files tree) expectIn(t *testing.T, dir string) {
	t.Helper()
	found := tree{}
	must(t, filepath.WalkDir(dir, func(path string, e fs.DirEntry, err error) error {
		if name := strings.TrimPrefix(path, dir+"/"); err == nil && e.Type().IsRegular() {
			var content []byte
			content, err = os.ReadFile(path)
			found[name] = string(content)
		} else if below, _ := os.ReadDir(path); len(below) == 0 && path != dir {
			found[name+"/"] = ""
		}
		return err
	}))
	if !maps.Equal(found, files) {
		t.Errorf("names or contents differ:\n got %q\nwant %q", slices.Sorted(maps.Keys(found)), slices.Sorted(maps.Keys(files)))
	}
}

// transfer is a job. The reader's and writer's keys follow syncMode.
type transfer struct {
	reader, writer, setting string
	options                 engine.Options
}

func at(url string, more ...string) string {
	if !strings.Contains(url, "://") {
		url = "file://" + url
	}
	return strings.Join(append([]string{fmt.Sprintf(`"path": %q`, url)}, more...), ", ")
}

func registry() engine.Registry {
	return engine.Registry{Readers: hdfsreader.Plugins(), Transformers: transform.Plugins(), Writers: hdfswriter.Plugins()}
}

func (j transfer) text() string {
	return fmt.Sprintf(`{"job": {"setting": {%s}, "content": {"reader": {"name": "hdfsreader", "parameter": {"syncMode": "copy", %s}},
		"writer": {"name": "hdfswriter", "parameter": {"syncMode": "copy", %s}}}}}`, cmp.Or(j.setting, `"speed": {"channel": 3}`), j.reader, j.writer)
}

func (j transfer) run(t *testing.T) enginetest.Result {
	t.Helper()
	return enginetest.RunWith(t, registry(), j.text(), j.options)
}

func (j transfer) succeeds(t *testing.T) enginetest.Result {
	t.Helper()
	result := j.run(t)
	if result.ExitCode != 0 {
		t.Fatalf("exit %d: %s", result.ExitCode, result.Error)
	}
	return result
}

func expectFailure(t *testing.T, result enginetest.Result, code int, text string) {
	t.Helper()
	if result.ExitCode != code || !strings.Contains(result.Error, text) {
		t.Errorf("exit %d: %s\nwant exit %d with %q", result.ExitCode, result.Error, code, text)
	}
}
