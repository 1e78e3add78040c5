package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/engine/report"
)

// Share is one of Count parts of a plan. Index counts from 0.
type Share struct{ Index, Count int }

var wholePlan = Share{0, 1}

func (s Share) has(task int) bool { return task%s.Count == s.Index }

// Apart is a run whose steps are taken by separate processes, which share only the Work folder.
// Each is given the same job, parsed anew for every step.
type Apart struct {
	Registry Registry
	Job      *job.Job
	Work     Folder
	Options  Options
}

func (a Apart) each(ctx context.Context, step func(context.Context, *execution) error) *report.Report {
	entries := 0
	return a.Registry.runEach(ctx, []*job.Job{a.Job}, a.Options, func(ctx context.Context, x *execution, _ []string) error {
		entries++
		x.apart, x.journal.Folder = true, prefixed{a.Work, fmt.Sprintf("entry%d.", entries)}
		return step(ctx, x)
	})
}

// Plan plans the job and prepares its targets. If the folder holds an unfinished run of the same
// job and input, that run is kept with its finished tasks.
func (a Apart) Plan(ctx context.Context) *report.Report {
	return a.each(ctx, func(ctx context.Context, x *execution) error {
		defer func() {
			if x.record == nil {
				x.release(ctx, x.plan)
			}
		}()
		if err := x.makePlan(ctx, false); err != nil {
			return err
		}
		if err := x.bind(ctx, Offer{Apart: true}); err != nil {
			return err
		}
		if x.binding.Once || x.job.DryRun {
			return Usage(errors.New("a job that prints its records, or has setting.dryRun, runs only in one process"))
		}
		return x.locked(ctx, func(ctx context.Context) error {
			done, err := x.start(ctx, x.key(a.Work.URL()))
			if done || err != nil {
				return err
			}
			return x.journal.Remove(ctx, committedFile)
		})
	})
}

// load adopts the planned run, with the results of a share of its tasks. It reports false if the
// run has been committed.
func (x *execution) load(ctx context.Context, share Share) (bool, error) {
	record, err := x.journal.run(ctx)
	if err != nil {
		return false, err
	}
	if record == nil {
		var done commitRecord
		found, err := x.journal.get(ctx, committedFile, &done)
		if err == nil && !found {
			err = fmt.Errorf("%s holds no planned run: it was never planned, or it failed and was removed", x.journal.URL())
		}
		if found {
			x.outcome = done.outcome()
		}
		return false, err
	}
	if record.Key != x.key(x.journal.URL()) {
		return false, Usage(fmt.Errorf("the job is not the one that was planned in %s: do its variables, paths and defaultFS come out the same here?", x.journal.URL()))
	}
	x.plan = record.Plan
	if err := x.bind(ctx, Offer{Apart: true}); err != nil {
		return false, err
	}
	results, err := x.journal.results(ctx, record, share)
	if err == nil {
		x.adopt(record, results)
	}
	return err == nil, err
}

// Task runs the unfinished tasks of a share. It is safe to repeat, also at the same time. The
// job's rate caps are divided among the shares.
func (a Apart) Task(ctx context.Context, share Share) *report.Report {
	return a.each(ctx, func(ctx context.Context, x *execution) error {
		if planned, err := x.load(ctx, share); !planned || x.record.Committing {
			return err
		}
		if err := x.countDirty(0); err != nil {
			return err
		}
		count := int64(share.Count)
		x.throttle = newThrottle((x.job.ByteRate+count-1)/count, (x.job.RecordRate+count-1)/count)
		defer x.discardSpools()
		err := x.runTasks(ctx, x.remainingTasks(share))
		if errors.Is(err, errLimit) {
			for _, result := range x.unfinished {
				result.Stopped = true
				err = errors.Join(err, x.journalResult(ctx, result))
			}
		}
		return err
	})
}

// Commit applies the checks and the error limit to the whole job, saves its dirty records and
// publishes it. It refuses, and changes nothing, while a task has no receipt.
func (a Apart) Commit(ctx context.Context) *report.Report {
	return a.conclude(ctx, nil)
}

// Stop ends a run whose tasks failed with cause, as Run would: it keeps the finished ones for
// another Plan where it can, and restores the target.
func (a Apart) Stop(ctx context.Context, cause error) *report.Report {
	return a.conclude(context.WithoutCancel(ctx), cause)
}

func (a Apart) conclude(ctx context.Context, cause error) *report.Report {
	return a.each(ctx, func(ctx context.Context, x *execution) error {
		return x.locked(ctx, func(ctx context.Context) error {
			if planned, err := x.load(ctx, wholePlan); !planned {
				return err
			}
			err := x.countDirty(0)
			if err == nil {
				err = cause
			}
			if missing := x.remainingTasks(wholePlan); err == nil && len(missing) > 0 {
				return missingReceipts(missing, len(x.results))
			}
			if err = x.conclude(ctx, err); err != nil && !x.record.Committing {
				x.release(ctx, x.plan)
			}
			return err
		})
	})
}

func missingReceipts(missing []Task, total int) error {
	var ids []string
	for _, task := range missing[:min(len(missing), 10)] {
		ids = append(ids, strconv.Itoa(task.ID))
	}
	if len(ids) < len(missing) {
		ids = append(ids, "...")
	}
	return fmt.Errorf("%d of %d tasks have no receipt (%s); run their shares, where task T is in share T mod N, and commit again",
		len(missing), total, strings.Join(ids, ", "))
}

// Finished returns how many of the planned tasks have a receipt.
func (a Apart) Finished(ctx context.Context) (int, error) {
	names, err := a.Work.List(ctx)
	return len(slices.DeleteFunc(names, func(name string) bool {
		_, rest, _ := strings.Cut(name, ".")
		return !strings.HasPrefix(rest, resultPrefix)
	})), err
}

// prefixed gives each entry its own part of the work folder.
type prefixed struct {
	Folder
	prefix string
}

func (p prefixed) Put(ctx context.Context, name string, content io.ReadSeeker) error {
	return p.Folder.Put(ctx, p.prefix+name, content)
}

func (p prefixed) Claim(ctx context.Context, name string) error {
	return p.Folder.Claim(ctx, p.prefix+name)
}

func (p prefixed) Get(ctx context.Context, name string) (io.ReadCloser, error) {
	return p.Folder.Get(ctx, p.prefix+name)
}

func (p prefixed) List(ctx context.Context) ([]string, error) {
	all, err := p.Folder.List(ctx)
	var names []string
	for _, name := range all {
		if rest, ok := strings.CutPrefix(name, p.prefix); ok {
			names = append(names, rest)
		}
	}
	return names, err
}

func (p prefixed) Remove(ctx context.Context, name string) error {
	if name == "" {
		return nil // the folder is the user's
	}
	return p.Folder.Remove(ctx, p.prefix+name)
}
