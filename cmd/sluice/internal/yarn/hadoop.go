// Package yarn runs the shares of a plan as the mappers of a Hadoop Streaming job.
package yarn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

// Hadoop is the user's own Hadoop command.
type Hadoop struct {
	path      string
	streaming []string // the arguments that start Streaming
}

// Find looks for the named command, or else for mapred or hadoop, on PATH and in HADOOP_HOME.
// jar, which may be empty, is the Streaming jar for "hadoop jar".
func Find(name, jar string) (Hadoop, error) {
	names := []string{"mapred", "hadoop"}
	switch {
	case name != "":
		names = []string{name}
	case jar != "":
		names = []string{"hadoop"}
	}
	home := os.Getenv("HADOOP_HOME")
	for _, name := range names {
		path, err := exec.LookPath(name)
		if err != nil && home != "" {
			path, err = exec.LookPath(filepath.Join(home, "bin", name))
		}
		if err == nil {
			return withStreaming(path, jar, home)
		}
	}
	return Hadoop{}, fmt.Errorf("there is no command %s on PATH or in HADOOP_HOME; name Hadoop's mapred or hadoop with --hadoop", names[0])
}

func withStreaming(path, jar, home string) (Hadoop, error) {
	path, err := filepath.Abs(path)
	if jar == "" && filepath.Base(path) != "hadoop" {
		return Hadoop{path, []string{"streaming"}}, err
	}
	if jar == "" {
		home = cmp.Or(home, filepath.Dir(filepath.Dir(path)))
		jars, _ := filepath.Glob(filepath.Join(home, "share", "hadoop", "tools", "lib", "hadoop-streaming*.jar"))
		if len(jars) == 0 {
			return Hadoop{}, fmt.Errorf("%s has no share/hadoop/tools/lib/hadoop-streaming*.jar; name that jar with --streaming-jar", home)
		}
		jar = jars[0]
	}
	jar, jarErr := filepath.Abs(jar)
	return Hadoop{path, []string{"jar", jar}}, errors.Join(err, jarErr)
}

// command has a process group of its own, so that a signal to ours leaves us to say what it stops.
func (h Hadoop) command(ctx context.Context, user string, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, h.path, args...)
	// The job's id is only to be had from the log.
	command.Env = append(os.Environ(), "HADOOP_ROOT_LOGGER=INFO,console")
	if user != "" {
		command.Env = append(command.Env, "HADOOP_USER_NAME="+user)
	}
	if dir := os.Getenv("HADOOP_CONF_DIR"); dir != "" {
		dir, _ = filepath.Abs(dir)
		command.Env = append(command.Env, "HADOOP_CONF_DIR="+dir)
	}
	ownGroup(command)
	command.WaitDelay = time.Second
	return command
}
