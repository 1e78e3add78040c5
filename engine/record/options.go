package record

import (
	"sync/atomic"
	"time"
)

// Options steer the conversion of one column. They are plain data, so a plan can hold them.
type Options struct {
	// Format is a Java date pattern, or an index mapping's format: several joined by "||", each a
	// pattern or a name such as epoch_millis. It is used both to parse and to print.
	Format string `json:"format,omitempty"`
	// Zone overrides the job's time zone.
	Zone string `json:"zone,omitempty"`
	// DecimalSeparator is "," for numbers such as 1.234,5.
	DecimalSeparator string `json:"decimalSeparator,omitempty"`
	// Round lets digits beyond the target's scale be rounded half up, instead of making the record dirty.
	Round bool `json:"round,omitempty"`
	// FromIndex marks values from a search index: there a date with no zone is in UTC, whatever
	// the job's zone, and an array or object is a fault in any scalar column but a string.
	FromIndex bool `json:"fromIndex,omitempty"`

	partsOnly bool // see Splitter
}

// Defaults are the job's own conversion settings: common.column in the job file.
type Defaults struct {
	Zone *Zone
	// The formats are Java patterns, empty unless the job sets them.
	DatetimeFormat, DateFormat, TimeFormat string
	ExtraFormats                           []string
	Encoding                               string // of bytes as text; empty is UTF-8
}

// Zone is the job's time zone. It remembers being used, so that the summary names it only then.
type Zone struct {
	location *time.Location
	used     atomic.Bool
}

// NewZone wraps a location.
func NewZone(location *time.Location) *Zone { return &Zone{location: location} }

// Location returns the zone and counts as a use.
func (z *Zone) Location() *time.Location {
	z.used.Store(true)
	return z.location
}

// Used reports whether anything has asked for the location.
func (z *Zone) Used() bool { return z.used.Load() }

func (z *Zone) String() string { return z.location.String() }
