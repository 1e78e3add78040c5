package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/sluice/sluice/cmd/sluice/internal/yarn"
	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/report"
)

const (
	// workerChannels stands in for the count of cores, as a container sees all those of its host.
	workerChannels = 2
	tidyTimeout    = 20 * time.Second
)

func (f *runFlags) runOnYARN(ctx context.Context, names []string, opts engine.Options) *report.Report {
	began := time.Now()
	fail := func(err error) *report.Report {
		return engine.Failure(began, cmp.Or(context.Cause(ctx), err), opts)
	}
	if err := f.checkYARN(names); err != nil {
		return fail(engine.Usage(err))
	}
	saved, err := f.toSave(ctx, names[0], f.runKey)
	if err != nil {
		return fail(err)
	}
	run := &yarnRun{progress: opts.Progress, logLevel: f.logLevel}
	opts.Fresh, opts.Progress = f.fresh, nil
	if run.steps, err = newSteps(saved, nil, opts); err != nil {
		return fail(err)
	}
	defer run.Close()
	if err := run.settle(&f.yarn); err != nil {
		return fail(engine.Usage(err))
	}
	if err := run.work.Make(ctx); err != nil {
		return fail(fmt.Errorf("%w; --work names another work directory", err))
	}
	lease, err := engine.Acquire(ctx, run.work, "yarn", false)
	if errors.Is(err, engine.ErrHeld) {
		err = fmt.Errorf("this job is already running, so wait for it or stop it: %w", err)
	}
	if err != nil {
		return fail(err)
	}
	return run.run(ctx, lease)
}

// yarnRun is a run whose tasks are done by YARN's containers.
type yarnRun struct {
	*steps
	app      yarn.Application
	progress engine.ProgressFunc
	logLevel string
	samples  []report.Sample
}

// settle refuses what cannot run on a cluster, and finds the work directory and Hadoop's command.
func (r *yarnRun) settle(f *yarnFlags) error {
	home := ""
	for _, site := range r.Sites() {
		if err := reachable(site); err != nil {
			return err
		}
		home = cmp.Or(home, site.Home)
	}
	hadoop, err := yarn.Find(f.hadoop, f.jar)
	if err != nil {
		return err
	}
	if home == "" && f.work == "" {
		cluster, err := r.Open("hdfs:///")
		if err != nil {
			return errors.New("the job names no HDFS to hold its work directory; set HADOOP_CONF_DIR, or give --work an hdfs:// URL")
		}
		home = cluster.Site().Home
	}
	url := cmp.Or(f.work, home+"/.sluice/"+r.Key())
	if !strings.Contains(url, "://") {
		url = "hdfs://" + filepath.Join("/", url)
	}
	if err := r.open(url); err != nil {
		return err
	}
	r.app = yarn.Application{
		Hadoop: hadoop, Name: filepath.Base(r.saved.Name), Queue: f.queue, Properties: f.properties, Workers: int(f.workers),
		Channels: cmp.Or(r.opts.Channels, r.job.Channels, workerChannels), Work: r.work, Log: r.opts.Log,
	}
	return cmp.Or(reachable(r.work.Site()), r.app.Check())
}

func reachable(site engine.Site) error {
	for _, url := range site.URLs {
		if strings.HasPrefix(url, "file:") {
			return fmt.Errorf("YARN's containers cannot reach %s on this host's disk; use a path on HDFS, or leave out --on yarn", url)
		}
	}
	if site.Ticket {
		return fmt.Errorf("YARN's containers cannot use this host's Kerberos ticket for %s; set kerberosKeytabFilePath and kerberosPrincipal in the job", site.Home)
	}
	return nil
}

func (r *yarnRun) run(ctx context.Context, lease *engine.Lease) *report.Report {
	defer r.tidy(ctx, lease)
	planned := r.plan(ctx)
	if planned.ExitCode != report.ExitOK {
		if len(planned.Jobs) > 1 {
			r.apart().Stop(ctx, errors.New(planned.Error)) // for the entries that were planned
		}
		return planned
	}
	var failure error
	if planned.Tasks.Resumed < planned.Tasks.Total {
		r.KeepAlive(ctx, r.work)
		failure = r.runWorkers(ctx, planned)
	}

	// The receipts decide, whatever Hadoop has said.
	var result *report.Report
	if stopped := context.Cause(ctx); stopped != nil {
		result = r.apart().Stop(ctx, stopped)
	} else {
		result = r.apart().Finish(ctx, cmp.Or(failure, errors.New("the Hadoop job ended with tasks unfinished")))
	}
	r.whole(result)
	result.Tasks.Resumed, result.Channels = planned.Tasks.Resumed, r.app.Channels*r.app.Workers
	result.Throughput = append(result.Throughput, r.samples...)
	for i := range result.Jobs {
		result.Jobs[i].Tasks.Resumed = planned.Jobs[i].Tasks.Resumed
	}
	return result
}

var errWorkerFailed = errors.New("a worker has failed")

func (r *yarnRun) runWorkers(ctx context.Context, planned *report.Report) error {
	mostTasks := 0
	for _, entry := range planned.Jobs {
		mostTasks = max(mostTasks, entry.Tasks.Total)
	}
	r.app.Workers = min(r.app.Workers, mostTasks)
	bundle := &yarn.Bundle{Work: r.work.URL(), Channels: r.app.Channels, LogLevel: r.logLevel}
	var err error
	if bundle.Job, err = json.Marshal(r.saved); err != nil {
		return err
	}
	if err := errors.Join(bundle.Pack(*r.imports, submitter()), r.app.Tidy(ctx)); err != nil {
		return err
	}

	running, stop := context.WithCancelCause(ctx)
	var watching sync.WaitGroup
	var tally engine.Tally
	watching.Go(func() {
		yarn.Watch(running, func() bool {
			r.show(running, &tally, planned.Tasks)
			// With several entries, the other workers still have some to finish.
			failure, _ := r.app.Failure(running)
			if failure != nil && len(planned.Jobs) == 1 {
				stop(errWorkerFailed)
			}
			return running.Err() == nil
		})
	})
	err = r.app.Run(running, bundle)
	stop(nil)
	watching.Wait()
	if failure, _ := r.app.Failure(ctx); failure != nil {
		return failure.Err()
	}
	return err
}

func submitter() string {
	name := os.Getenv("HADOOP_USER_NAME")
	if me, err := user.Current(); err == nil {
		name = cmp.Or(name, me.Username)
	}
	return name
}

// show counts a task's records once it has finished.
func (r *yarnRun) show(ctx context.Context, tally *engine.Tally, tasks report.Tasks) {
	const mostSamples = 240
	if tally.Update(ctx, r.work) != nil {
		return
	}
	tally.Seconds = time.Since(r.saved.StartedAt).Round(time.Millisecond).Seconds()
	total := float64(tasks.Total)
	done := min(1, float64(tally.Finished)/total)
	if done*mostSamples >= float64(len(r.samples)) {
		r.samples = append(r.samples, tally.Sample)
	}
	r.progress(report.Progress{Sample: tally.Sample, Done: done, Resumed: float64(tasks.Resumed) / total})
}

// tidy leaves only what a rerun can use.
func (r *yarnRun) tidy(ctx context.Context, lease *engine.Lease) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), tidyTimeout)
	defer cancel()
	over, err := engine.Discard(ctx, r.work)
	if _, notOurs := loadSavedJob(ctx, r.work); over && notOurs == nil {
		err = errors.Join(err, r.work.Remove(ctx, savedJobFile))
	}
	err = errors.Join(err, r.app.Tidy(ctx))
	lease.Release()
	if err = errors.Join(err, r.work.Remove(ctx, "")); err != nil {
		r.opts.Log.Warn("could not tidy the work directory; the next run will", "error", err)
	}
}
