package engine

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/engine/report"
)

// Failure is the report of a run that ended before any entry could start.
func Failure(began time.Time, err error, opts Options) *report.Report {
	whole := newReport(began, opts)
	end(&whole.Result, err)
	return whole
}

func newReport(began time.Time, opts Options) *report.Report {
	return &report.Report{
		RunID: newRunID(), StartedAt: began.UTC(), Dirty: summarise("", nil), Outputs: []string{},
		JobID: opts.JobID, Jobs: []report.Result{}, Throughput: []report.Sample{},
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
