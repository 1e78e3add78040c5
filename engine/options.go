package engine

import (
	"cmp"
	"io"
	"log/slog"
	"runtime"

	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/engine/report"
	"github.com/sluice/sluice/engine/retry"
)

// Options are a run's settings that do not come from a job file. The zero value is usable.
type Options struct {
	Channels int // overrides the jobs' own
	Cores    int // the channels of a job that gives none; default: GOMAXPROCS
	JobID    string
	Log      *slog.Logger
	Stdout   io.Writer
	StateDir string // default: sluice in the user's state folder
	// DirtyFile is a path or URL for the dirty records of all the jobs.
	DirtyFile string
	// Replay is the path or URL of a dirty file, whose records are read in place of the input.
	Replay string
	// Fresh discards the work of an unfinished run instead of resuming it.
	Fresh bool
	// RunKey names the run, so that repeating it on unchanged input does nothing.
	RunKey string
	// OpenFolder reaches the folders that are given by URL.
	OpenFolder func(url string, env *Env) (Folder, io.Closer, error)
	// Progress is called a few times a second, from one goroutine.
	Progress ProgressFunc
	// Announce is given Run's report just before Run returns it. A kill until then leaves the run
	// unfinished, so what takes time between a run and the process's exit is best done here.
	Announce func(*report.Report)
}

// Env returns what a run would give the job's plugins, for a program that works on a job's
// target without running it.
func (o Options) Env(j *job.Job) *Env { return newEnv(j, o) }

func newEnv(j *job.Job, opts Options) *Env {
	log := slog.New(slog.DiscardHandler)
	if opts.Log != nil {
		log = slog.New(redactingHandler{opts.Log.Handler(), j})
	}
	env := &Env{
		Log:           log,
		Stdout:        opts.Stdout,
		Channels:      cmp.Or(opts.Cores, runtime.GOMAXPROCS(0)),
		MaxRecordSize: j.MaxRecordSize,
		AllowEmpty:    j.AllowEmpty,
		Defaults:      j.Defaults,
		Retry:         retry.Policy{Budget: j.RetryBudget, Log: log},
	}
	if opts.Channels > 0 {
		env.Channels = opts.Channels
	} else if j.Channels > 0 {
		env.Channels = j.Channels
	}
	if env.Stdout == nil {
		env.Stdout = io.Discard
	}
	return env
}
