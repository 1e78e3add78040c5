package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/report"
)

// reportFlags say how a run accounts for itself.
type reportFlags struct {
	jobID, dirty, metrics string
	reports               []string
	summary               choice
}

func (f *reportFlags) declare(flags *pflag.FlagSet) {
	flags.StringVar(&f.jobID, "jobid", "", "the scheduler's `id` for this run, for the log and the report")
	flags.StringVar(&f.dirty, "dirty", "", "`file` for the dirty records: a path or an hdfs:// URL (default in the state folder)")
	flags.StringArrayVar(&f.reports, "report", nil, "write a report to this .json or .html `file`, however the run ends; repeatable")
	flags.StringVar(&f.metrics, "metrics", "", "write Prometheus text to this `file`")
	f.summary = choice{"sluice", []string{"sluice", "datax"}}
	flags.Var(&f.summary, "summary", "datax adds DataX's closing lines, for scripts that match them")
}

// reportFile is one rendering of the report.
type reportFile struct {
	path   string
	render func(*report.Report, io.Writer) error
}

// files returns the reports that can be written. It finds the others before the run, as a run that
// has committed must not then fail.
func (f *reportFlags) files() (files []reportFile, err error) {
	add := func(flag, path string, render func(*report.Report, io.Writer) error) {
		if refusal := checkWritable(path); refusal != nil {
			err = errors.Join(err, fmt.Errorf("%s %s: %w", flag, path, refusal))
			return
		}
		files = append(files, reportFile{path, render})
	}
	for _, path := range f.reports {
		switch strings.ToLower(filepath.Ext(path)) {
		case ".json":
			add("--report", path, (*report.Report).WriteJSON)
		case ".html", ".htm":
			add("--report", path, (*report.Report).WriteHTML)
		default:
			err = errors.Join(err, fmt.Errorf("--report %s: end the name in .json or .html", path))
		}
	}
	if f.metrics != "" {
		add("--metrics", f.metrics, (*report.Report).WriteMetrics)
	}
	return files, engine.Usage(err)
}

func checkWritable(path string) error {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return errors.New("it is a directory; name a file")
	}
	if leadsElsewhere(path) {
		return nil
	}
	probe, err := createBeside(path)
	if err == nil {
		_, _ = probe.Close(), os.Remove(probe.Name())
	}
	return err
}

// leadsElsewhere is true of a link, a pipe or a device, such as /dev/stdout, which must not be replaced.
func leadsElsewhere(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && !info.Mode().IsRegular()
}

func createBeside(path string) (*os.File, error) {
	if strings.Contains(path, "://") {
		return nil, errors.New("give a path on the local disk")
	}
	dir, name := filepath.Split(path)
	if err := os.MkdirAll(filepath.Clean(dir), 0o777); err != nil {
		return nil, err
	}
	return os.OpenFile(fmt.Sprintf("%s.%s.%d", dir, name, time.Now().UnixNano()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
}

// write replaces a plain file in one step, since a collector may read it at any moment.
func (f reportFile) write(r *report.Report) error {
	if leadsElsewhere(f.path) {
		file, err := os.OpenFile(f.path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o666)
		if err != nil {
			return err
		}
		return errors.Join(f.render(r, file), file.Close())
	}
	file, err := createBeside(f.path)
	if err != nil {
		return err
	}
	if err = errors.Join(f.render(r, file), file.Close()); err == nil {
		err = os.Rename(file.Name(), f.path)
	}
	if err != nil {
		_ = os.Remove(file.Name())
	}
	return err
}

// reported does a run with progress, and then gives its summary, reports and exit code.
func (f *reportFlags) reported(ctx context.Context, job *jobFlags, run func(context.Context, engine.Options) *report.Report) error {
	level, levelErr := job.level()
	files, filesErr := f.files()
	screen := newScreen(level, job.logFormat.value == "json", f.jobID)
	opts := job.options(screen.log)
	opts.JobID, opts.DirtyFile, opts.Progress, opts.Stdout = f.jobID, f.dirty, screen.progress, screen.data(opts.Stdout)

	announced := false
	opts.Announce = func(result *report.Report) {
		announced = true
		screen.summarise(result, f.summary.value == "datax")
		for _, file := range files {
			if err := file.write(result); err != nil {
				screen.log.Error("could not write "+file.path, "error", err)
			}
		}
	}

	var result *report.Report
	if err := errors.Join(levelErr, filesErr); err != nil {
		result = engine.Failure(time.Now(), err, opts)
	} else {
		result = run(ctx, opts)
	}
	if !announced {
		opts.Announce(result)
	}
	if result.ExitCode != report.ExitOK {
		return exitStatus(result.ExitCode)
	}
	return nil
}
