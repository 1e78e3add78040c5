package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/engine/report"
)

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
	return a.Registry.runEach(ctx, []*job.Job{a.Job}, a.Options, func(ctx context.Context, x *execution, _ []report.Result) error {
		entries++
		x.apart, x.journal.Folder = true, prefixed{a.Work, entryPrefix(entries)}
		return step(ctx, x)
	})
}

// Plan plans the job and prepares its targets. If the folder holds an unfinished run of the same
// job and input, that run is kept with its finished tasks.
func (a Apart) Plan(ctx context.Context) *report.Report {
	var targets []string
	return a.each(ctx, func(ctx context.Context, x *execution) error {
		defer func() {
			targets = append(targets, x.writer.Target())
			if x.record == nil {
				x.release(ctx, x.plan)
			}
		}()
		if err := refuseChain(x.paths(), targets); err != nil {
			return err
		}
		if err := x.makePlan(ctx, false); err != nil {
			return err
		}
		if err := refuseChain(x.plan.Sources, targets); err != nil {
			return err
		}
		if err := x.dirty.refuseInput(x.plan.Sources); err != nil {
			return err
		}
		if err := x.bind(ctx, Offer{Apart: true}); err != nil {
			return err
		}
		if x.binding.Once || x.job.DryRun {
			return Usage(errors.New("a job that prints its records, or has setting.dryRun, runs only in one process"))
		}
		return x.locked(ctx, func(ctx context.Context) error {
			if done, err := x.committedAhead(ctx, a.Work); done || err != nil {
				return err
			}
			return x.open(ctx, x.key(a.Work.URL()))
		})
	})
}

// open resumes or begins a run, and lets tasks in.
func (x *execution) open(ctx context.Context, key string) error {
	if err := x.journal.each(ctx, gatePrefix+key, x.journal.Remove); err != nil {
		return err
	}
	done, err := x.start(ctx, key)
	if err != nil {
		return err
	}
	if done {
		var earlier commitRecord
		if _, err := x.journal.get(ctx, runKeyName(x.opts.RunKey), &earlier); err != nil {
			return err
		}
		return x.journal.put(ctx, committedFile, earlier)
	}
	if err := x.journal.Remove(ctx, committedFile); err != nil || x.record.Committing {
		return err
	}
	return x.journal.Claim(ctx, x.gate())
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

// Commit applies the checks and the error limit to the whole job, saves its dirty records and
// publishes it. It refuses, and changes nothing, while a task has no receipt.
func (a Apart) Commit(ctx context.Context) *report.Report {
	return a.conclude(ctx, nil, nil)
}

// Finish is Commit once no more tasks will run. An entry that lacks receipts is stopped with cause.
func (a Apart) Finish(ctx context.Context, cause error) *report.Report {
	return a.conclude(ctx, nil, cause)
}

// Stop ends a run with cause, as Run would: it keeps the finished tasks for another Plan where it
// can, and restores the target.
func (a Apart) Stop(ctx context.Context, cause error) *report.Report {
	return a.conclude(context.WithoutCancel(ctx), cause, cause)
}

func (a Apart) conclude(ctx context.Context, ifComplete, ifIncomplete error) *report.Report {
	several := len(a.Job.Entries) > 1 && ifComplete == nil
	if several {
		if err := a.Work.Put(ctx, partlyFile, strings.NewReader("")); err != nil {
			return Failure(time.Now(), err, a.Options)
		}
	}
	whole := a.concludeEach(ctx, ifComplete, ifIncomplete)
	if several && whole.ExitCode == report.ExitOK {
		ctx, cancel := cleanupContext(ctx)
		defer cancel()
		_ = a.Work.Remove(ctx, partlyFile) // if it stays, the next run on the same input does nothing but remove it
	}
	return whole
}

func (a Apart) concludeEach(ctx context.Context, ifComplete, ifIncomplete error) *report.Report {
	return a.each(ctx, func(ctx context.Context, x *execution) error {
		return x.locked(ctx, func(ctx context.Context) error {
			if planned, err := x.load(ctx, wholePlan); !planned {
				return err
			}
			x.tasks.Resumed = 0 // they were done for this run, though not by this process
			missing, cause := x.remainingTasks(wholePlan), ifComplete
			if len(missing) > 0 {
				cause = ifIncomplete
			}
			err := cmp.Or(x.countDirty(0), cause)
			if err == nil && len(missing) > 0 {
				return missingReceipts(missing, len(x.results))
			}
			if err := x.journal.Remove(ctx, x.gate()); err != nil {
				return err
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
