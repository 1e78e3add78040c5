package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/engine/report"
)

// Run runs every entry of the jobs, in order, each with all the channels. It starts none if any
// job has a fault. An entry that fails does not stop the others, unless they read its output.
func (r Registry) Run(ctx context.Context, jobs []*job.Job, opts Options) *report.Report {
	var executions []*execution
	whole := r.runEach(ctx, jobs, opts, func(ctx context.Context, x *execution, failedTargets []string) error {
		executions = append(executions, x)
		before := x.meter.sample()
		for x.restarts = mostRestarts; ; {
			err := x.planAndRun(ctx, failedTargets)
			if ctx.Err() != nil || !x.startsOver(err) {
				return err
			}
			x.env.Log.Warn("starting over on a new snapshot", "error", err.Error())
			x.close()
			r.equip(x.entry)
			x.meter.rewind(before)
			x.plan, x.binding = nil, nil
			*x = execution{entry: x.entry, opts: x.opts, state: x.state, meter: x.meter, dirty: x.dirty, dirtyLabel: x.dirtyLabel, restarts: x.restarts - 1}
		}
	})
	if opts.Announce != nil {
		opts.Announce(whole)
	}
	if whole.ExitCode == report.ExitOK {
		signOff(ctx, executions)
	}
	return whole
}

// mostRestarts is how often an entry starts over because its snapshot was lost.
const mostRestarts = 2

func (x *execution) startsOver(cause error) bool {
	return x.restarts > 0 && errors.As(cause, new(snapshotLost)) && (x.binding == nil || !x.binding.Once)
}

func (x *execution) planAndRun(ctx context.Context, failedTargets []string) error {
	if x.opts.Replay != "" {
		if sameFile(x.opts.Replay, x.dirty.location) {
			return Usage(fmt.Errorf("%s is being replayed, so give the new dirty records another file with --dirty", x.opts.Replay))
		}
		x.reader = &replayReader{Reader: x.reader, run: x}
	}
	defer func() { x.release(ctx, x.plan) }()
	if err := x.makePlan(ctx, x.job.DryRun); err != nil {
		return err
	}
	for _, target := range failedTargets {
		if slices.ContainsFunc(x.plan.Sources, func(source string) bool { return strings.HasPrefix(source, target) }) {
			return fmt.Errorf("not run: it reads %s, which an earlier entry failed to write", target)
		}
	}
	if err := x.bind(ctx, Offer{AddOnly: x.opts.Replay != ""}); err != nil {
		return err
	}
	if x.job.DryRun {
		effects, err := x.inspect(ctx)
		x.outcome.Notes = append([]string{"Nothing was written, as setting.dryRun is set."}, effects...)
		return err
	}
	return x.run(ctx)
}

func sameFile(a, b string) bool {
	absoluteA, _ := filepath.Abs(a)
	absoluteB, _ := filepath.Abs(b)
	return absoluteA == absoluteB
}

// runEach does one step on every entry and gives the account of them all.
func (r Registry) runEach(ctx context.Context, jobs []*job.Job, opts Options,
	step func(ctx context.Context, x *execution, failedTargets []string) error,
) *report.Report {
	began := time.Now()
	entries, err := r.entries(jobs, opts)
	if err != nil {
		return Failure(began, err, opts)
	}
	whole := newReport(began, opts)
	state := findStateFolder(opts.StateDir)
	state.expire()
	meter := &meter{began: began, entries: len(entries)}
	stopMeter := meter.watch(opts.Progress)
	dirtyFiles := map[string]*dirtyFile{}
	var failedTargets []string
	for i, e := range entries {
		chosen := cmp.Or(opts.DirtyFile, e.job.DirtyFile)
		if dirtyFiles[chosen] == nil {
			dirtyFiles[chosen] = &dirtyFile{location: cmp.Or(chosen, state.path(dirtyDir, whole.RunID+".jsonl")), chosen: chosen != ""}
			defer dirtyFiles[chosen].close()
		}
		x := &execution{entry: e, opts: opts, state: state, meter: meter, dirty: dirtyFiles[chosen]}
		if len(entries) > 1 {
			x.dirtyLabel = e.name
		}
		result := e.newResult(whole.RunID)
		meter.enter(i)
		err := context.Cause(ctx)
		if err == nil {
			e.env.Log.Info("running "+e.name, "reader", result.Reader, "writer", result.Writer, "channels", e.env.Channels)
			err = guarded(func() error { return step(ctx, x, failedTargets) })
		}
		e.close()
		if err != nil && ctx.Err() != nil && !errors.Is(err, errLimit) {
			err = context.Cause(ctx)
		}
		if err != nil && result.Target != "" {
			failedTargets = append(failedTargets, strings.TrimSuffix(result.Target, "*"))
		}
		x.describe(&result, err)
		end(&result, redact(e.job, err))
		whole.Channels = max(whole.Channels, e.env.Channels)
		whole.Jobs = append(whole.Jobs, result)
	}
	whole.Throughput = stopMeter()
	sum(whole)
	return whole
}

// Failure is the report of a run that ended before any entry could start.
func Failure(began time.Time, err error, opts Options) *report.Report {
	whole := newReport(began, opts)
	end(&whole.Result, err)
	return whole
}

func newReport(began time.Time, opts Options) *report.Report {
	return &report.Report{
		Result: report.Result{RunID: newRunID(), StartedAt: began.UTC(), Dirty: summarise("", nil), Outputs: []string{}},
		JobID:  opts.JobID, Jobs: []report.Result{}, Throughput: []report.Sample{},
	}
}

func (e *entry) newResult(runID string) report.Result {
	return report.Result{
		Name: e.name, Reader: e.spec.Reader.Name, Writer: e.spec.Writer.Name, Target: e.writer.Target(),
		RunID: runID, StartedAt: time.Now().UTC(), Transformed: len(e.transformers) > 0,
		ErrorLimit: report.ErrorLimit{Record: e.job.ErrorLimit.Record, Percentage: e.job.ErrorLimit.Percentage},
	}
}

func end(result *report.Result, err error) {
	result.EndedAt, result.Status, result.ExitCode = time.Now().UTC(), statusOf(err), ExitCode(err)
	if err != nil {
		result.Error = err.Error()
	}
}

// gravity orders exit codes, so that a run of several entries ends with the one that most needs
// a person, and with "try again" only if that would help every entry.
func gravity(exitCode int) int {
	order := []int{report.ExitOK, report.ExitOutage, report.ExitErrorLimit, report.ExitFailed, report.ExitBadJob}
	if i := slices.Index(order, exitCode); i >= 0 {
		return i
	}
	return len(order)
}

// sum makes the run's own result from those of its entries.
func sum(whole *report.Report) {
	if len(whole.Jobs) == 1 {
		began := whole.StartedAt
		whole.Result = whole.Jobs[0]
		whole.StartedAt = began
		return
	}
	end(&whole.Result, nil)
	var failures []string
	var groups []report.DirtyGroup
	for i, result := range whole.Jobs {
		if gravity(result.ExitCode) > gravity(whole.ExitCode) {
			whole.Status, whole.ExitCode = result.Status, result.ExitCode
		}
		if result.Error != "" {
			failures = append(failures, result.Name+": "+result.Error)
		}
		if i == 0 || result.ErrorLimit.Exceeded {
			whole.ErrorLimit = result.ErrorLimit
		}
		addRecords(&whole.Records, result.Records)
		whole.Bytes.Read += result.Bytes.Read
		whole.Bytes.Written += result.Bytes.Written
		whole.Tasks.Total += result.Tasks.Total
		whole.Tasks.Resumed += result.Tasks.Resumed
		whole.Tasks.Retried += result.Tasks.Retried
		whole.Seconds.Reader += result.Seconds.Reader
		whole.Seconds.Transformer += result.Seconds.Transformer
		whole.Seconds.Writer += result.Seconds.Writer
		whole.Seconds.Throttled += result.Seconds.Throttled
		whole.Outputs = append(whole.Outputs, result.Outputs...)
		whole.Dirty.File = cmp.Or(whole.Dirty.File, result.Dirty.File)
		whole.TimeZone = cmp.Or(whole.TimeZone, result.TimeZone)
		whole.Transformed = whole.Transformed || result.Transformed
		groups = mergeGroups(groups, result.Dirty.Groups, 0)
	}
	whole.Error = strings.Join(failures, "\n")
	whole.Dirty = summarise(whole.Dirty.File, groups)
}
