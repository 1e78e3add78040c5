package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/engine/report"
)

// Run runs every entry of the jobs, in order, each with all the channels. It starts none if any
// job has a fault. An entry that fails does not stop the others, unless they read its output.
func (r Registry) Run(ctx context.Context, jobs []*job.Job, opts Options) *report.Report {
	var executions []*execution
	whole := r.runEach(ctx, jobs, opts, func(ctx context.Context, x *execution, earlier []report.Result) error {
		executions = append(executions, x)
		before := x.meter.sample()
		for x.restarts = mostRestarts; ; {
			err := x.planAndRun(ctx, earlier)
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

func (x *execution) planAndRun(ctx context.Context, earlier []report.Result) error {
	if x.opts.Replay != "" {
		if sameFile(x.opts.Replay, x.dirty.location) {
			return Usage(fmt.Errorf("%s is being replayed, so give the new dirty records another file with --dirty", x.opts.Replay))
		}
		x.reader = &replayReader{Reader: x.reader, run: x}
	}
	// A pattern is judged later, by the files that it matches.
	if err := refuseBrokenChain(withoutPatterns(x.paths()), earlier); err != nil {
		return err
	}
	defer func() { x.release(ctx, x.plan) }()
	if err := x.makePlan(ctx, x.job.DryRun); err != nil {
		return err
	}
	if err := refuseBrokenChain(x.plan.Sources, earlier); err != nil {
		return err
	}
	if err := x.dirty.refuseInput(x.plan.Sources); err != nil {
		return err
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

// runEach does one step on every entry and gives the account of them all.
func (r Registry) runEach(ctx context.Context, jobs []*job.Job, opts Options,
	step func(ctx context.Context, x *execution, earlier []report.Result) error,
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
	var dirtyFiles []*dirtyFile
	for i, e := range entries {
		chosen := cmp.Or(opts.DirtyFile, e.job.DirtyFile)
		location := cmp.Or(chosen, state.path(dirtyDir, whole.RunID+".jsonl"))
		at := slices.IndexFunc(dirtyFiles, func(d *dirtyFile) bool { return sameFile(d.location, location) })
		if at < 0 {
			at, dirtyFiles = len(dirtyFiles), append(dirtyFiles, &dirtyFile{location: location, chosen: chosen != ""})
			defer dirtyFiles[at].close()
		}
		x := &execution{entry: e, opts: opts, state: state, meter: meter, dirty: dirtyFiles[at]}
		if len(entries) > 1 {
			x.dirtyLabel = e.name
		}
		result := e.newResult(whole.RunID)
		meter.enter(i)
		err := context.Cause(ctx)
		if err == nil {
			e.env.Log.Info("running "+e.name, "reader", result.Reader, "writer", result.Writer, "channels", e.env.Channels)
			err = guarded(func() error { return step(ctx, x, whole.Jobs) })
		}
		e.close()
		if err != nil && ctx.Err() != nil && !errors.Is(err, errLimit) {
			err = context.Cause(ctx)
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
