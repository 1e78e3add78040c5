package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/report"
)

// stepFlags are the flags of plan, task and commit.
type stepFlags struct {
	jobFlags
	work string
}

func (f *stepFlags) declare(command *cobra.Command) *cobra.Command {
	f.jobFlags.declare(command.Flags())
	command.Flags().StringVar(&f.work, "work", "", "the `directory` that the steps share: a path or a URL")
	command.ValidArgsFunction = completeJobFiles
	return command
}

const loginNote = `

The job is read from the work directory. Name JOB too only if that directory cannot be reached
without the job's hadoopConfig or keytab.`

func planCommand() *cobra.Command {
	var flags stepFlags
	var runKey string
	var fresh bool
	command := flags.declare(&cobra.Command{
		Use:   "plan JOB --work URL",
		Short: "Plan a job, for task and commit to carry out",
		Example: `  sluice plan job.json --work hdfs://nn:8020/user/etl/work
  sluice task --work hdfs://nn:8020/user/etl/work --share 0/2
  sluice task --work hdfs://nn:8020/user/etl/work --share 1/2
  sluice commit --work hdfs://nn:8020/user/etl/work`,
		Args: cobra.ExactArgs(1),
	})
	command.Flags().BoolVar(&fresh, "fresh", false, "start afresh instead of resuming an unfinished run")
	command.Flags().StringVar(&runKey, "run-key", "", "plan nothing if a run with this `key` has committed the same input")
	command.RunE = func(command *cobra.Command, names []string) error {
		return flags.briefly(func(opts engine.Options) (*report.Report, string) {
			ctx := command.Context()
			opts.Fresh = fresh
			s, err := flags.given(ctx, names[0], runKey, opts)
			if err != nil {
				return engine.Failure(time.Now(), err, opts), ""
			}
			defer s.Close()
			if err := s.work.Make(ctx); err != nil {
				return s.failure(err), ""
			}
			r := s.plan(ctx)
			return r, fmt.Sprintf("planned %d tasks, %d of them finished", r.Tasks.Total, r.Tasks.Resumed)
		})
	}
	return command
}

func taskCommand() *cobra.Command {
	var flags stepFlags
	var share engine.Share
	command := flags.declare(&cobra.Command{
		Use:   "task [JOB] --work URL --share I/N",
		Short: "Run one share of a plan's tasks",
		Long:  "Run one share of a plan's tasks. It is safe to run twice, also at the same time." + loginNote,
		Args:  cobra.MaximumNArgs(1),
	})
	command.Flags().Var(&share, "share", "which of N shares to run; I counts from 0")
	command.Flags().Lookup("share").DefValue = ""
	command.RunE = func(command *cobra.Command, names []string) error {
		if share.Count == 0 {
			return engine.Usage(errors.New("name a share with --share, such as 0/4 for the first of four"))
		}
		return flags.briefly(func(opts engine.Options) (*report.Report, string) {
			r := flags.planned(command.Context(), names, opts, func(s *steps) *report.Report { return s.task(command.Context(), share) })
			return r, fmt.Sprintf("share %s is finished: %s read, %s dirty", share, report.Count(r.Records.Read), report.Count(r.Records.Dirty))
		})
	}
	return command
}

func commitCommand() *cobra.Command {
	var flags stepFlags
	var reports reportFlags
	command := flags.declare(&cobra.Command{
		Use:   "commit [JOB] --work URL",
		Short: "Check and publish a plan whose tasks have all finished",
		Long:  "Check the totals and the error limit over all of a plan's tasks, publish, and report." + loginNote,
		Args:  cobra.MaximumNArgs(1),
	})
	reports.declare(command.Flags())
	command.RunE = func(command *cobra.Command, names []string) error {
		// The step moves to the job's directory, and these paths are from this one.
		reports.dirty, reports.metrics = absolute(reports.dirty), absolute(reports.metrics)
		for i, path := range reports.reports {
			reports.reports[i] = absolute(path)
		}
		return reports.reported(command.Context(), &flags.jobFlags, func(ctx context.Context, opts engine.Options) *report.Report {
			opts.Progress = nil
			return flags.planned(ctx, names, opts, func(s *steps) *report.Report { return s.whole(s.apart().Commit(ctx)) })
		})
	}
	return command
}

// absolute leaves a URL, and no path, as they are.
func absolute(location string) string {
	if path, err := filepath.Abs(location); err == nil && location != "" && !strings.Contains(location, "://") {
		return path
	}
	return location
}

func (f *stepFlags) workURL() (string, error) {
	switch {
	case f.work == "":
		return "", engine.Usage(errors.New("name the directory that the steps share with --work"))
	case strings.Contains(f.work, "://"):
		return f.work, nil
	}
	return "file://" + absolute(f.work), nil
}

// briefly does a step that ends with a line, where a run has its summary.
func (f *jobFlags) briefly(step func(engine.Options) (*report.Report, string)) error {
	level, err := f.level()
	if err != nil {
		return err
	}
	screen := newScreen(level, f.logFormat.value == "json", "")
	result, line := step(f.options(screen.log))
	if result.ExitCode == report.ExitOK {
		screen.log.Info(line)
		return nil
	}
	if screen.json {
		screen.log.Error(result.Error)
	} else {
		fmt.Fprintln(os.Stderr, result.Error)
	}
	return exitStatus(result.ExitCode)
}

// given readies the steps of a job file.
func (f *stepFlags) given(ctx context.Context, name, runKey string, opts engine.Options) (*steps, error) {
	url, err := f.workURL()
	if err != nil {
		return nil, err
	}
	saved, err := f.toSave(ctx, name, runKey)
	if err != nil {
		return nil, err
	}
	s, err := newSteps(saved, nil, opts)
	if err == nil {
		err = s.open(url)
	}
	return s, err
}

// planned does a step of the job in the work directory, from the directory that it was planned in.
func (f *stepFlags) planned(ctx context.Context, names []string, opts engine.Options, step func(*steps) *report.Report) *report.Report {
	began := time.Now()
	url, err := f.workURL()
	if err != nil {
		return engine.Failure(began, err, opts)
	}
	saved, err := f.fetch(ctx, url, names, opts)
	if err != nil {
		return engine.Failure(began, err, opts)
	}
	elsewhere := os.Chdir(saved.Dir)
	s, err := newSteps(saved, nil, opts)
	if elsewhere != nil {
		err = cmp.Or(s.refuseRelativePaths(elsewhere), err)
	}
	if err == nil {
		defer s.Close()
		err = s.open(url)
	}
	if err != nil {
		return engine.Failure(began, err, opts)
	}
	return step(s)
}

func (f *stepFlags) fetch(ctx context.Context, url string, names []string, opts engine.Options) (*savedJob, error) {
	if len(names) > 0 {
		login, err := f.given(ctx, names[0], "", opts)
		if err != nil {
			return nil, err
		}
		defer login.Close()
		return loadSavedJob(ctx, login.work)
	}
	if len(f.params)+len(f.defines) > 0 || f.time != "" {
		return nil, engine.Usage(errors.New("variables and --time are those that plan was given"))
	}
	work, store, err := opts.OpenFolder(url, &engine.Env{Log: opts.Log})
	if err != nil {
		return nil, engine.Usage(err)
	}
	defer func() { _ = store.Close() }()
	return loadSavedJob(ctx, work)
}
