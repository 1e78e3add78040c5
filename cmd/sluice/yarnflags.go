package main

import (
	"errors"
	"fmt"
	"runtime"

	"github.com/spf13/pflag"
)

const usualWorkers = 16

type yarnFlags struct {
	on                       choice
	workers                  uint
	queue, work, hadoop, jar string
	properties               []string
	only                     *pflag.FlagSet // those that need --on yarn
}

func (f *yarnFlags) declare(flags *pflag.FlagSet) {
	f.on = choice{"local", []string{"local", "yarn"}}
	flags.Var(&f.on, "on", "where the tasks run")
	f.only = pflag.NewFlagSet("", pflag.ContinueOnError)
	f.only.UintVar(&f.workers, "workers", usualWorkers, "on YARN, the most containers to use")
	f.only.StringVar(&f.queue, "queue", "", "on YARN, the `queue` to submit to")
	f.only.StringVar(&f.work, "work", "", "on YARN, the work directory's `URL` (default under .sluice in the HDFS home)")
	f.only.StringVar(&f.hadoop, "hadoop", "", "Hadoop's mapred or hadoop `command` (default from PATH or HADOOP_HOME)")
	f.only.StringVar(&f.jar, "streaming-jar", "", "the `jar` of Hadoop Streaming, to submit with \"hadoop jar\"")
	f.only.StringArrayVar(&f.properties, "hadoop-conf", nil, "a property of the Hadoop job, as `k=v`; repeatable")
	flags.AddFlagSet(f.only)
}

// chosen is true also of a stray flag, which runOnYARN refuses: the job must not run here by mistake.
func (f *yarnFlags) chosen() bool {
	chosen := f.on.value == "yarn"
	f.only.VisitAll(func(flag *pflag.Flag) { chosen = chosen || flag.Changed })
	return chosen
}

func (f *runFlags) checkYARN(names []string) error {
	switch {
	case f.yarn.on.value != "yarn":
		return errors.New("--workers, --queue, --work and the Hadoop flags go with --on yarn")
	case runtime.GOOS != "linux":
		return fmt.Errorf("the containers run this very binary, which is built for %s; submit from a Linux host", runtime.GOOS)
	case len(names) != 1:
		return errors.New("--on yarn takes one job file")
	case f.replay != "":
		return errors.New("a replay runs in one process; leave out --on yarn")
	case f.yarn.workers == 0:
		return errors.New("--workers must be at least 1")
	}
	return nil
}
