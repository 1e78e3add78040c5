package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/engine/report"
)

const (
	savedJobFile = "job.json"
	// savedJobVersion goes up with any change that an older sluice would misread.
	savedJobVersion = 1
)

// savedJob is a job as it was given to plan, for the later steps to parse again.
type savedJob struct {
	Version   int               `json:"version"`
	Name      string            `json:"name"`
	Text      []byte            `json:"text"`
	Variables map[string]string `json:"variables"`
	Time      string            `json:"time"`
	Dir       string            `json:"dir"` // where relative paths start
	RunKey    string            `json:"runKey,omitempty"`
	StartedAt time.Time         `json:"startedAt"`
}

func (f *jobFlags) toSave(ctx context.Context, name, runKey string) (*savedJob, error) {
	saved := &savedJob{Version: savedJobVersion, Time: f.time, RunKey: runKey, StartedAt: time.Now().UTC()}
	var err error
	if saved.Variables, err = f.variables(); err != nil {
		return nil, engine.Usage(err)
	}
	if saved.Name, saved.Text, err = readJob(ctx, name); err != nil {
		return nil, engine.Usage(fmt.Errorf("reading the job file: %w", err))
	}
	if saved.Time == "" {
		saved.Time = saved.StartedAt.Format(time.RFC3339Nano)
	}
	saved.Dir, err = os.Getwd()
	return saved, err
}

func loadSavedJob(ctx context.Context, work engine.Folder) (*savedJob, error) {
	content, err := work.Get(ctx, savedJobFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, engine.Usage(fmt.Errorf("%s holds no plan; run sluice plan with the same --work first", work.URL()))
	} else if err != nil {
		return nil, err
	}
	defer func() { _ = content.Close() }()
	var saved savedJob
	err = json.NewDecoder(content).Decode(&saved)
	switch {
	case saved.Version > savedJobVersion:
		return nil, fmt.Errorf("%s holds a plan of format %d, and this sluice knows only %d; use one sluice for all the steps", work.URL(), saved.Version, savedJobVersion)
	case err != nil || saved.Version == 0:
		return nil, fmt.Errorf("%s in %s was not written by sluice plan; give --work a directory of its own", savedJobFile, work.URL())
	}
	return &saved, nil
}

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

// onceHandler drops repeats, as a job's warnings come again each time it is parsed.
type onceHandler struct {
	slog.Handler
	said *sync.Map
}

func (h onceHandler) Handle(ctx context.Context, r slog.Record) error {
	line := r.Message
	r.Attrs(func(a slog.Attr) bool {
		line += plainAttr(a)
		return true
	})
	if _, said := h.said.LoadOrStore(line, true); said {
		return nil
	}
	return h.Handler.Handle(ctx, r)
}
