package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"sync"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/engine/report"
)

// steps is a job and its work directory, ready for any step.
type steps struct {
	*engine.Setup
	saved   *savedJob
	job     *job.Job
	imports *job.Imports
	opts    engine.Options
	work    engine.Workplace
}

func newSteps(saved *savedJob, imports *job.Imports, opts engine.Options) (s *steps, err error) {
	opts.RunKey, opts.Log = saved.RunKey, slog.New(onceHandler{opts.Log.Handler(), &sync.Map{}})
	s = &steps{saved: saved, imports: imports, opts: opts}
	s.job = s.parse()
	s.Setup, err = registry().Setup(s.job, opts)
	s.imports = new(s.job.Imports()) // so that the steps of one process agree on them
	return s, err
}

func (s *steps) parse() *job.Job {
	return job.Parse(s.saved.Name, s.saved.Text, job.Options{Variables: s.saved.Variables, Time: s.saved.Time, Imports: s.imports})
}

func (s *steps) open(url string) (err error) {
	s.work, err = s.Open(url)
	return err
}

func (s *steps) apart() engine.Apart {
	return engine.Apart{Registry: registry(), Job: s.parse(), Work: s.work, Options: s.opts}
}

// plan saves the job only once it is planned, as the directory may turn out to be another job's.
func (s *steps) plan(ctx context.Context) *report.Report {
	if _, err := loadSavedJob(ctx, s.work); err != nil && engine.ExitCode(err) != report.ExitBadJob {
		return s.failure(err)
	}
	planned := s.apart().Plan(ctx)
	text, err := json.Marshal(s.saved)
	if err == nil && planned.ExitCode == report.ExitOK {
		err = s.work.Put(ctx, savedJobFile, bytes.NewReader(text))
	}
	if err != nil {
		return s.failure(err)
	}
	return planned
}

func (s *steps) task(ctx context.Context, share engine.Share) *report.Report {
	if len(s.job.Entries) > 1 {
		s.KeepAlive(ctx, s.work)
	}
	return s.apart().Task(ctx, share)
}

func (s *steps) failure(err error) *report.Report {
	return engine.Failure(s.saved.StartedAt, err, s.opts)
}

// whole makes the report of the last step that of the run. Stages are timed by the tasks' processes.
func (s *steps) whole(r *report.Report) *report.Report {
	r.StartedAt, r.Seconds, r.Throughput = s.saved.StartedAt, report.Seconds{}, []report.Sample{}
	for i := range r.Jobs {
		r.Jobs[i].StartedAt, r.Jobs[i].Seconds = r.StartedAt, r.Seconds
	}
	return r
}

// refuseRelativePaths is for a host that lacks the directory which they start from.
func (s *steps) refuseRelativePaths(cause error) error {
	paths := []string{s.job.DirtyFile}
	for name := range s.imports.Files {
		paths = append(paths, name)
	}
	for name := range s.imports.Values {
		if path, ok := strings.CutPrefix(name, "file:"); ok {
			paths = append(paths, path)
		}
	}
	for _, path := range paths {
		if path != "" && !filepath.IsAbs(path) && !strings.Contains(path, "://") {
			return engine.Usage(fmt.Errorf("the job's path %s is relative to the directory it was planned in; make it absolute: %w", path, cause))
		}
	}
	return nil
}
