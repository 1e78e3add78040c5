// Package testenv gives tests real HDFS and search servers, other programs'
// readers, the sluice binary, and proxies that inject faults.
//
// A test uses the servers that the SLUICE_TEST_* variables name. When one is
// unset, the server is started on first use, shared by the tests of the
// package, and stopped when the test process ends, however it ends. A server
// that cannot start fails the test.
package testenv

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
)

var moduleRoot = sync.OnceValues(func() (string, error) {
	goMod, err := output(exec.Command("go", "env", "GOMOD"))
	return filepath.Dir(strings.TrimSpace(goMod)), err
})

// Tests may change directory, so the root is found before any of them runs.
func init() { _, _ = moduleRoot() }

// Root returns the directory that holds go.mod.
func Root(t testing.TB) string {
	t.Helper()
	root, err := moduleRoot()
	check(t, err)
	return root
}

func script(t testing.TB, name string) string {
	t.Helper()
	return filepath.Join(Root(t), "test", "servers", name)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// startEnv is the environment from before any test changed HOME or the like,
// which would send the tools to an empty cache.
var startEnv = os.Environ()

// output runs cmd and returns its standard output. An error carries all it printed.
func output(cmd *exec.Cmd, env ...string) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	cmd.Env = append(append([]string(nil), startEnv...), env...)
	if err := cmd.Run(); err != nil {
		return "", fmt.Errorf("%s: %w\n%s%s", cmd, err, &stdout, &stderr)
	}
	return stdout.String(), nil
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// uniqueName is valid as an index or a directory, and tells which test made it.
func uniqueName(t testing.TB) string {
	name := notInName.ReplaceAllString(strings.ToLower(t.Name()), "-")
	return fmt.Sprintf("%.40s-%.10s", name, strings.ToLower(rand.Text()))
}
