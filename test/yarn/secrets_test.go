package yarn_test

import (
	"bytes"
	"encoding/base64"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"testing"
)

// reveals looks for secrets as they are, and in base64 at each alignment.
func reveals(content []byte, secrets ...string) bool {
	for _, secret := range secrets {
		forms := []string{secret}
		for skip := range 3 {
			rest := secret[skip:]
			forms = append(forms, base64.StdEncoding.EncodeToString([]byte(rest[:len(rest)/3*3])))
		}
		if slices.ContainsFunc(forms, func(form string) bool { return bytes.Contains(content, []byte(form)) }) {
			return true
		}
	}
	return false
}

// searchFor looks through a running application's HDFS, local files and processes.
func (g grid) searchFor(t *testing.T, secrets []string) {
	for _, id := range g.processes() {
		if reveals(slices.Concat(procFile(id, "cmdline"), procFile(id, "environ")), secrets...) {
			t.Errorf("a secret is in the command line or environment of %q", procFile(id, "cmdline"))
		}
	}

	var holders []string
	configurations := 0
	var walk func(dir string, open bool)
	walk = func(dir string, open bool) {
		entries, _ := g.ReadDir(dir)
		for _, entry := range entries {
			name := path.Join(dir, entry.Name())
			if entry.IsDir() {
				walk(name, open && entry.Mode()&0o011 != 0)
				continue
			}
			if entry.Name() == "job.xml" {
				configurations++
			}
			if content, _ := g.ReadFile(name); reveals(content, secrets...) {
				holders = append(holders, entry.Name())
				if open || entry.Mode()&0o044 != 0 {
					t.Errorf("others may read %s, or enter its directory", name)
				}
			}
		}
	}
	walk("/", true)
	slices.Sort(holders)
	equal(t, "files on HDFS with secrets", holders, []string{"job.json", "sluice.bundle"})
	equal(t, "job configurations searched", configurations, 1)

	must(t, filepath.WalkDir(g.state, func(name string, entry fs.DirEntry, _ error) error {
		info, err := entry.Info()
		switch {
		case err != nil: // gone meanwhile
		case entry.IsDir() && info.Mode()&0o001 == 0:
			return fs.SkipDir
		case info.Mode().IsRegular() && info.Mode()&0o004 != 0:
			if content, _ := os.ReadFile(name); reveals(content, secrets...) {
				t.Errorf("others may read a secret in %s", name)
			}
		}
		return nil
	}))
}
