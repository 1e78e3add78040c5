package testenv

import (
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// Fetch returns the directory of a tool that test/servers/fetch pins, which it installs if need be.
func Fetch(t testing.TB, name string) string {
	t.Helper()
	dir, err := output(exec.Command(script(t, "fetch"), name))
	check(t, err)
	return strings.TrimSpace(dir)
}

// Python runs a program with pyarrow, duckdb, pyspark and testdata/spark_hive.py
// at hand, and returns its standard output. The program is the path of a .py
// file, or source text. Either way its arguments are sys.argv[1:].
func Python(t testing.TB, program string, args ...string) string {
	t.Helper()
	python := filepath.Join(Fetch(t, "python"), "bin", "python")
	args = append([]string{program}, args...)
	if strings.Contains(program, "\n") || !strings.HasSuffix(program, ".py") {
		args = append([]string{"-c"}, args...)
	}
	out, err := output(exec.Command(python, args...), "PYTHONPATH="+filepath.Join(Root(t), "test", "testenv", "testdata"),
		"PYSPARK_PYTHON="+python, "SPARK_LOCAL_IP=127.0.0.1", "PYTHONUTF8=1", "PYTHONDONTWRITEBYTECODE=1", "TZ=UTC")
	check(t, err)
	return out
}

// The go command unlinks its old output and skips one that is up to
// date, so the test processes of one checkout share a file and leave no litter.
var buildBinary = sync.OnceValues(func() (string, error) {
	root, err := moduleRoot()
	if err != nil {
		return "", err
	}
	binary := filepath.Join(root, "bin", "test", "sluice")
	build := exec.Command("flock", root, "go", "build", "-buildvcs=false", "-o", binary, "./cmd/sluice")
	build.Dir = root
	_, err = output(build, "CGO_ENABLED=0")
	return binary, err
})

// Binary builds ./cmd/sluice, once for each test process, and returns its path.
func Binary(t testing.TB) string {
	t.Helper()
	binary, err := buildBinary()
	check(t, err)
	return binary
}
