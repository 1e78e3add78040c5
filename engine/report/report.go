// Package report describes how a run went, and renders that for people and for programs.
package report

import "time"

// Status is how a run ended.
type Status string

// The endings.
const (
	Succeeded Status = "succeeded"
	Failed    Status = "failed"
	Cancelled Status = "cancelled"
)

// Exit codes. A run stopped by a signal ends with 128 plus the signal's number.
const (
	ExitOK         = 0
	ExitFailed     = 1
	ExitBadJob     = 2
	ExitErrorLimit = 3
	ExitOutage     = 4
)

// Report is the account of a whole run. Its JSON fields only ever grow.
type Report struct {
	Result
	JobID      string   `json:"jobId,omitempty"`
	Channels   int      `json:"channels"`
	Jobs       []Result `json:"jobs"` // one for each content entry
	Throughput []Sample `json:"throughput"`
}

// Result is the account of one content entry, or the sum of all.
type Result struct {
	Name       string     `json:"name,omitempty"`
	Reader     string     `json:"reader,omitempty"`
	Writer     string     `json:"writer,omitempty"`
	Target     string     `json:"target,omitempty"`
	Status     Status     `json:"status"`
	ExitCode   int        `json:"exitCode"`
	RunID      string     `json:"runId"`
	StartedAt  time.Time  `json:"startedAt"`
	EndedAt    time.Time  `json:"endedAt"`
	Error      string     `json:"error"`
	Records    Records    `json:"records"`
	Bytes      Bytes      `json:"bytes"`
	ErrorLimit ErrorLimit `json:"errorLimit"`
	Dirty      Dirty      `json:"dirty"`
	Outputs    []string   `json:"outputs"`
	Tasks      Tasks      `json:"tasks"`
	Seconds    Seconds    `json:"seconds"`
	TimeZone   string     `json:"timeZone,omitempty"` // set when the job's zone was used
	Notes      []string   `json:"notes,omitempty"`
	// Transformed says that the job has transformers.
	Transformed bool `json:"transformed,omitempty"`
}

// Records counts records. After a failure, Written counts those that show in the target all the same.
type Records struct {
	Read     int64 `json:"read"`
	Written  int64 `json:"written"`
	Filtered int64 `json:"filtered"`
	Dirty    int64 `json:"dirty"`
}

// Bytes counts bytes as stored or sent.
type Bytes struct {
	Read    int64 `json:"read"`
	Written int64 `json:"written"`
}

// ErrorLimit is the job's limit on dirty records. Null is no limit of that kind.
type ErrorLimit struct {
	Record     *int64   `json:"record"`
	Percentage *float64 `json:"percentage"` // a fraction
	Exceeded   bool     `json:"exceeded"`
}

// Dirty sums up the dirty records.
type Dirty struct {
	File    string           `json:"file"` // empty when there were none
	ByCause map[string]int64 `json:"byCause"`
	Groups  []DirtyGroup     `json:"groups"` // largest first
}

// DirtyGroup is the dirty records with one stage, cause and column.
type DirtyGroup struct {
	Stage    string        `json:"stage"` // reader, transformer or writer
	Cause    string        `json:"cause"`
	Column   string        `json:"column"`
	Count    int64         `json:"count"`
	Examples []DirtyRecord `json:"examples"` // the first few, cut short and without masked values
}

// DirtyRecord is an example of a dirty record.
type DirtyRecord struct {
	Source  string `json:"source"`
	Line    int64  `json:"line,omitempty"`
	ID      string `json:"id,omitempty"`
	Message string `json:"message"`
	Value   string `json:"value,omitempty"`
	Record  string `json:"record,omitempty"`
}

// Tasks counts tasks.
type Tasks struct {
	Total   int `json:"total"`
	Resumed int `json:"resumed"` // finished by an earlier run
	Retried int `json:"retried"`
}

// Seconds is where the channels spent their time, summed over all of them.
type Seconds struct {
	Reader      float64 `json:"reader"`
	Transformer float64 `json:"transformer"`
	Writer      float64 `json:"writer"`
	Throttled   float64 `json:"throttled"`
}

// Sample is the totals at one moment of a run.
type Sample struct {
	Seconds float64 `json:"seconds"` // since the start
	Records int64   `json:"records"` // read
	Dirty   int64   `json:"dirty"`
	Bytes   int64   `json:"bytes"` // read
}

// Progress is a Sample with how much of the work is done.
type Progress struct {
	Sample
	Done    float64 // from 0 to 1; negative while unknown
	Resumed float64 // the part of Done that an earlier run did
}
