// Package job reads job files: syntax, variables, and the settings that plugins declare.
package job

import (
	"time"

	"github.com/sluice/sluice/engine/record"
)

// Job is a parsed job file. It may hold faults: see Faults.
type Job struct {
	Name    string // the file's name, for messages
	Entries []Entry

	Channels      int   // 0 when the job leaves it open
	ByteRate      int64 // per second, for the whole job; 0 is no cap
	RecordRate    int64
	ErrorLimit    ErrorLimit
	MaxRecordSize int
	AllowEmpty    bool
	DryRun        bool
	DirtyFile     string        // a path or URL; empty for the default
	RetryBudget   time.Duration // how long an outage is ridden out; 0 for the default
	Defaults      record.Defaults
	Time          time.Time // the base of time variables

	file *file
}

// Entry is one element of job.content.
type Entry struct {
	Reader       Plugin
	Transformers []Plugin
	Writer       Plugin

	common *node
}

// Plugin is a reader, transformer or writer as the job names it. Name is empty where the job
// gave none, which is already among its faults.
type Plugin struct {
	Name   string
	Params *Params
}

// ErrorLimit says how many dirty records an entry may have. Nil is no limit of that kind; a job
// that sets neither has a Record of 0.
type ErrorLimit struct {
	Record     *int64
	Percentage *float64 // a fraction
}
