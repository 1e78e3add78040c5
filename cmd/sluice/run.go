package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/manual"
	"github.com/sluice/sluice/engine/report"
)

type runFlags struct {
	jobFlags
	reportFlags
	replay, runKey string
	fresh          bool
	reader, writer string
	yarn           yarnFlags
}

func runCommand() *cobra.Command {
	flags := &runFlags{}
	command := &cobra.Command{
		Use:   "run JOB...",
		Short: "Run job files",
		Long: `Run job files, in order. A job is a path, an http(s) address, or - for standard input.

A run that was killed or failed is resumed by the same command. The flags of DataX's and
Addax's launchers are accepted too.`,
		Example: `  sluice run job.json
  sluice run -p "-Dtable=orders" --time 2026-03-04 --report run.html job.json
  sluice run --replay dirty.jsonl job.json
  sluice run --on yarn --workers 20 --queue etl job.json`,
		ValidArgsFunction: completeJobFiles,
		RunE:              flags.run,
	}
	flags.declare(command.Flags())
	return command
}

func (f *runFlags) declare(flags *pflag.FlagSet) {
	f.jobFlags.declare(flags)
	f.reportFlags.declare(flags)
	f.yarn.declare(flags)
	flags.StringVar(&f.replay, "replay", "", "add just the records of this dirty `file`, in place of the job's input")
	flags.BoolVar(&f.fresh, "fresh", false, "start afresh instead of resuming an unfinished run")
	flags.StringVar(&f.runKey, "run-key", "", "do nothing if a run with this `key` has committed the same input")

	launcher := pflag.NewFlagSet("", pflag.ContinueOnError)
	launcher.StringVarP(&f.reader, "reader", "r", "", "")
	launcher.StringVarP(&f.writer, "writer", "w", "", "")
	launcher.StringP("jvm", "j", "", "")
	launcher.StringP("mode", "m", "", "")
	launcher.StringP("logdir", "l", "", "")
	launcher.BoolP("debug", "d", false, "")
	hideFlags(launcher)
	flags.AddFlagSet(launcher)
}

func (f *runFlags) run(command *cobra.Command, names []string) error {
	if f.reader != "" || f.writer != "" {
		template, err := manual.Template(registry(), f.reader, f.writer)
		if err != nil {
			return engine.Usage(err)
		}
		_, err = fmt.Print(template)
		return err
	}
	return f.reported(command.Context(), &f.jobFlags, func(ctx context.Context, opts engine.Options) *report.Report {
		if f.yarn.chosen() {
			return f.runOnYARN(ctx, names, opts)
		}
		began := time.Now()
		jobs, err := f.load(ctx, names)
		if err != nil {
			return engine.Failure(began, err, opts)
		}
		opts.Replay, opts.Fresh, opts.RunKey = f.replay, f.fresh, f.runKey
		return registry().Run(ctx, jobs, opts)
	})
}
