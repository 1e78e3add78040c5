package testenv

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"sync"
	"testing"
)

const envPrefix = "SLUICE_TEST_"

// Servers is a running set of servers. See test/servers/servers for the names
// of set-ups, daemons and variables.
type Servers struct {
	launcher string
	env      []string
	stop     func() error
}

// Start starts servers for this test alone, such as Start(t, "ha:3", "es"),
// and stops them when it ends. Use it to kill daemons or to get a set-up that
// the shared servers lack.
func Start(t testing.TB, setups ...string) *Servers {
	t.Helper()
	s, err := launch(script(t, "servers"), setups)
	check(t, err)
	t.Cleanup(func() { check(t, s.stop()) })
	return s
}

// Given returns the set that the environment names, as after "servers up".
func Given(t testing.TB) *Servers {
	t.Helper()
	return &Servers{launcher: script(t, "servers"), env: startEnv}
}

// launch has the launcher run a command that prints the variables and then
// reads its input to the end. The system closes that pipe when this process
// dies, so the servers stop even if no clean-up of ours runs.
func launch(launcher string, setups []string) (*Servers, error) {
	const hold = `env | grep -E '^(SLUICE_TEST_|SERVERS_STATE=)'; echo; exec cat`
	args := append(append([]string{"with"}, setups...), "--", "sh", "-c", hold)
	cmd := exec.Command(launcher, args...)
	for _, pair := range startEnv {
		if !strings.HasPrefix(pair, envPrefix) {
			cmd.Env = append(cmd.Env, pair)
		}
	}
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	s := &Servers{launcher: launcher, stop: func() error {
		_ = stdin.Close()
		return cmd.Wait()
	}}
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if lines.Text() == "" {
			return s, nil
		}
		s.env = append(s.env, lines.Text())
	}
	if err = s.stop(); err == nil {
		err = io.ErrUnexpectedEOF
	}
	return nil, fmt.Errorf("cannot start %s: %w\n%s", strings.Join(setups, " "), err, &stderr)
}

// Get returns one of the set's variables by its short name, such as "HDFS" or
// "ES", or "" if the set has none of that name.
func (s *Servers) Get(name string) string {
	for _, pair := range s.env {
		if value, ok := strings.CutPrefix(pair, envPrefix+name+"="); ok {
			return value
		}
	}
	return ""
}

// Kill ends a daemon, such as "dn1", "nna" or "es", with SIGKILL.
func (s *Servers) Kill(t testing.TB, daemon string) {
	t.Helper()
	s.run(t, "kill", daemon)
}

// Restart starts a daemon again on its old data and ports, killing it first if
// it runs. It does not wait for the daemon to be ready.
func (s *Servers) Restart(t testing.TB, daemon string) {
	t.Helper()
	s.run(t, "restart", daemon)
}

// Hadoop runs one of Hadoop's tools against this set and returns its standard
// output. The first argument is "fs" or the name of a class.
func (s *Servers) Hadoop(t testing.TB, args ...string) string {
	t.Helper()
	if args[0] != "fs" {
		args = append([]string{"hadoop"}, args...)
	}
	return s.run(t, args...)
}

func (s *Servers) run(t testing.TB, args ...string) string {
	t.Helper()
	out, err := output(exec.Command(s.launcher, args...), s.env...)
	check(t, err)
	return out
}

// started maps a set-up's name to a func() (*Servers, error) that starts it once.
var started sync.Map

// shared returns the servers that all tests share: those of the environment if
// it has the variable, or else a set that lives as long as this process.
func shared(t testing.TB, setup, variable string) *Servers {
	t.Helper()
	launcher := script(t, "servers")
	if given := Given(t); given.Get(variable) != "" {
		return given
	}
	once, _ := started.LoadOrStore(setup, sync.OnceValues(func() (*Servers, error) {
		return launch(launcher, []string{setup})
	}))
	s, err := once.(func() (*Servers, error))()
	check(t, err)
	return s
}
