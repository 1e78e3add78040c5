package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/engine/report"
)

// execution is one run of one entry: its tasks' results, and the checks on their totals.
type execution struct {
	*entry
	opts    Options
	state   stateFolder
	meter   *meter
	clock   clock
	journal journal
	lease   *Lease
	record  *runRecord
	// keepEach has every result journalled as it comes; a lone task's can wait for the commit.
	keepEach  bool
	apart     bool // the steps run in separate processes
	published bool // resuming has finished the commit
	held      bool // it has committed, and its journal is left for signOff
	restarts  int  // how many more times it may start over
	hurryBy   time.Time

	dirtyCount atomic.Int64
	mu         sync.Mutex
	results    []*taskResult       // by task; nil until it has finished
	unfinished map[int]*taskResult // by task: what a stopped attempt had done
	tasks      report.Tasks

	dirty         *dirtyFile
	dirtyLabel    string
	dirtySaved    bool
	dirtyLocation string
	lineBases     map[int]int64
	groups        []report.DirtyGroup

	outcome Outcome
}

// adopt makes a run's record, with the results that it has so far, the one to carry out.
func (x *execution) adopt(record *runRecord, results []*taskResult) {
	x.record, x.plan, x.results = record, record.Plan, results
	x.unfinished, x.lineBases = map[int]*taskResult{}, map[int]int64{}
	for id, result := range results {
		if result != nil && result.Stopped {
			x.unfinished[id], results[id] = result, nil
		}
	}
	if saved := record.Dirty; saved != nil {
		x.dirtySaved, x.dirtyLocation, x.groups = true, saved.Location, saved.Groups
	}
	x.keepEach = x.apart || len(results) > 1 && !x.binding.Once
	x.tasks = report.Tasks{Total: len(results), Resumed: len(receiptsOf(results))}
	records, bytes := x.totals()
	x.dirtyCount.Store(records.Dirty)
	x.meter.begin(x.plan, records, bytes.Read)
}

func (x *execution) remainingTasks(share Share) []Task {
	return slices.DeleteFunc(slices.Clone(x.plan.Tasks), func(task Task) bool { return x.results[task.ID] != nil || !share.has(task.ID) })
}

func receiptsOf(results []*taskResult) []Receipt {
	var receipts []Receipt
	for _, result := range results {
		if result != nil && !result.Stopped {
			receipts = append(receipts, result.Receipt)
		}
	}
	return receipts
}

// finish journals an attempt whose sink has finished.
func (x *execution) finish(a *attempt) error {
	if x.lease != nil && x.lease.overdue() {
		if err := x.lease.Check(a.ctx); err != nil {
			return err
		}
	}
	if err := x.journalResult(a.ctx, &a.result); err != nil {
		return err
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	x.results[a.task.ID] = new(a.result)
	return nil
}

func (x *execution) journalResult(ctx context.Context, result *taskResult) error {
	if result.spool.file != nil {
		content, err := result.spool.content()
		if err == nil {
			err = x.journal.Put(ctx, spoolName(result), content)
		}
		if err != nil {
			return fmt.Errorf("saving dirty records: %w", err)
		}
		result.spool.discard()
	}
	if !x.keepEach {
		return nil
	}
	return x.journal.put(ctx, resultName(x.record.ID, result.Task), result)
}

func (x *execution) discardSpools() {
	for _, result := range x.unfinished {
		result.spool.discard()
	}
}

func (x *execution) keepUnfinished(a *attempt) {
	a.result.Records.Written, a.result.Receipt = a.applied.Load(), Receipt{}
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.results[a.task.ID] == nil {
		x.unfinished[a.task.ID] = new(a.result)
	}
}

// forget takes back what a failed attempt counted, as its task will run again.
func (x *execution) forget(a *attempt) {
	a.result.spool.discard()
	x.dirtyCount.Add(-a.result.Records.Dirty)
	x.meter.dirty.Add(-a.result.Records.Dirty)
	x.meter.records.Add(-a.result.Records.Read)
	x.meter.bytes.Add(-a.result.Bytes)
	x.mu.Lock()
	defer x.mu.Unlock()
	delete(x.unfinished, a.task.ID)
	x.tasks.Retried++
}

// allResults returns what each task has done, whether or not it finished.
func (x *execution) allResults() []*taskResult {
	results := slices.Clone(x.results)
	for id, result := range x.unfinished {
		results[id] = result
	}
	return results
}

func (x *execution) totals() (records report.Records, bytes report.Bytes) {
	for _, result := range x.allResults() {
		if result != nil {
			addRecords(&records, result.Records)
			bytes.Read += result.Bytes
			bytes.Written += result.Receipt.Bytes
		}
	}
	return records, bytes
}

func addRecords(sum *report.Records, more report.Records) {
	sum.Read += more.Read
	sum.Written += more.Written
	sum.Filtered += more.Filtered
	sum.Dirty += more.Dirty
}

// countDirty fails as soon as the record limit is passed.
func (x *execution) countDirty(more int64) error {
	x.meter.dirty.Add(more)
	limit := x.job.ErrorLimit.Record
	if dirty := x.dirtyCount.Add(more); limit != nil && dirty > *limit {
		return fmt.Errorf("%w: setting.errorLimit.record allows %d dirty records; correct them or the job, or raise the limit", errLimit, *limit)
	}
	return nil
}

// check compares the totals of all the tasks with the source's own, and with the error limit.
func (x *execution) check() error {
	records, bytes := x.totals()
	err := matchTotal(x.spec.Reader.Name, "records", records.Read, x.plan.Records)
	if listed := x.plan.Bytes(); listed > 0 {
		err = errors.Join(err, matchTotal(x.spec.Reader.Name, "bytes", bytes.Read, &listed))
	}
	if err != nil {
		return Refused(err)
	}
	if err := x.countDirty(0); err != nil {
		return err
	}
	if limit := x.job.ErrorLimit.Percentage; limit != nil && records.Dirty > 0 {
		if share := float64(records.Dirty) / float64(records.Read); share > *limit {
			return fmt.Errorf("%w: %d of %d records are dirty (%.4g%%), and setting.errorLimit.percentage allows %.4g%%",
				errLimit, records.Dirty, records.Read, 100*share, 100**limit)
		}
	}
	return nil
}

// Bytes returns the size of the input, or 0 if it is not known.
func (p *Plan) Bytes() (total int64) {
	for _, task := range p.Tasks {
		if task.Bytes == 0 && p.Tree == nil {
			return 0
		}
		total += task.Bytes
	}
	return total
}

// emptyColumnsNote names the columns that never had a value, as a wrong name looks just like that.
func (x *execution) emptyColumnsNote() []string {
	if records, _ := x.totals(); records.Read == 0 {
		return nil
	}
	emptyIn := make([]int, len(x.plan.Columns))
	for _, result := range x.results {
		if result == nil {
			return nil
		}
		for _, i := range result.Empty {
			emptyIn[i]++
		}
	}
	var names []string
	for i, in := range x.plan.Columns {
		if emptyIn[i] == len(x.results) && !x.plan.Documents {
			names = append(names, in.Name)
		}
	}
	if len(names) == 0 {
		return nil
	}
	return []string{"Null in every record: " + shorten(strings.Join(names, ", "), exampleLength) + "."}
}

// describe fills in what the execution did. err is how it ended.
func (x *execution) describe(result *report.Result, err error) {
	result.Dirty = summarise(x.dirtyLocation, x.groups)
	result.Outputs = append([]string{}, x.outcome.Outputs...)
	result.Tasks, result.Seconds = x.tasks, x.clock.seconds()
	result.ErrorLimit.Exceeded = errors.Is(err, errLimit)
	if zone := x.env.Defaults.Zone; zone != nil && zone.Used() {
		result.TimeZone = zone.String()
	}
	result.Notes = x.outcome.Notes
	if x.record == nil {
		return
	}
	result.RunID = x.record.ID
	result.Records, result.Bytes = x.totals()
	switch {
	case err == nil:
		result.Notes = append(result.Notes, x.emptyColumnsNote()...)
	case !x.binding.Direct:
		result.Records.Written, result.Bytes.Written = 0, 0
	case result.Records.Written > 0 && result.Target != "":
		result.Notes = append(result.Notes, fmt.Sprintf("%d records had been applied to %s, and stay there.", result.Records.Written, result.Target))
	}
}
