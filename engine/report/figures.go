package report

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"time"
)

// Count writes a number with its thousands set apart.
func Count(n int64) string {
	digits := strconv.FormatInt(n, 10)
	for at := len(digits) - 3; at > 0 && digits[at-1] != '-'; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
}

// Size writes a number of bytes in binary units.
func Size(bytes int64) string {
	if bytes < 1024 {
		return fmt.Sprintf("%d B", bytes)
	}
	size, prefix := scaled(bytes)
	return fmt.Sprintf("%.1f %ciB", size, prefix)
}

func scaled(bytes int64) (size float64, prefix byte) {
	const prefixes = "KMGT"
	size, power := float64(bytes)/1024, 0
	for ; size >= 1024 && power < len(prefixes)-1; power++ {
		size /= 1024
	}
	return size, prefixes[power]
}

func duration(d time.Duration) string {
	switch {
	case d < time.Second:
		return d.Round(time.Millisecond).String()
	case d < time.Minute:
		return d.Round(100 * time.Millisecond).String()
	}
	return d.Round(time.Second).String()
}

// percent keeps three significant digits, so that one record in a million is not 0%.
func percent(fraction float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(100*fraction, 'g', 3, 64), 64) // its own output
	return strconv.FormatFloat(rounded, 'f', -1, 64) + "%"
}

func ratio[T int64 | float64](part, whole T) float64 {
	if whole <= 0 {
		return 0
	}
	return float64(part) / float64(whole)
}

func (r *Result) elapsed() time.Duration { return max(r.EndedAt.Sub(r.StartedAt), 0) }

func (r *Result) perSecond(n int64) int64 {
	return int64(math.Round(ratio(float64(n), r.elapsed().Seconds())))
}

func (r *Result) outcome() string {
	if r.Status == Succeeded {
		return "Succeeded"
	}
	word := "Failed"
	if r.Status == Cancelled {
		word = "Cancelled"
	}
	return fmt.Sprintf("%s (exit code %d)", word, r.ExitCode)
}

func (r *Result) title() string {
	if r.Reader == "" {
		return r.Name
	}
	route := r.Reader + " -> " + r.Writer
	if r.Name == "" {
		return route
	}
	return r.Name + ": " + route
}

// entries returns the result of each entry; a run that never got as far as one has only its own.
func (r *Report) entries() []Result {
	if len(r.Jobs) == 0 {
		return []Result{r.Result}
	}
	return r.Jobs
}

// margin is how near an entry came to one of its limits.
type margin struct {
	Text     string
	Used     float64 // the share of the limit, at most 1
	Exceeded bool
}

func (r *Result) margins() []margin {
	var margins []margin
	dirty := r.Records.Dirty
	add := func(limit string, allowed int64) {
		m := margin{Text: limit + "; room for " + Count(allowed-dirty) + " more", Used: ratio(dirty, allowed)}
		if dirty == 0 && allowed == 0 {
			m.Text = "No record was dirty, and none may be."
		} else if dirty > allowed {
			m = margin{Text: limit + "; exceeded by " + Count(dirty-allowed), Used: 1, Exceeded: true}
		}
		margins = append(margins, m)
	}
	if limit := r.ErrorLimit.Record; limit != nil {
		add(Count(dirty)+" dirty of "+Count(*limit)+" allowed", *limit)
	}
	if limit := r.ErrorLimit.Percentage; limit != nil {
		// The product may fall a hair to either side of a whole number; the quotient decides.
		allowed := int64(math.Round(*limit * float64(r.Records.Read)))
		if ratio(allowed, r.Records.Read) > *limit {
			allowed--
		}
		add(percent(ratio(dirty, r.Records.Read))+" dirty of "+percent(*limit)+" allowed", allowed)
	}
	return margins
}

// stage is a part of the pipeline, and its share of the channels' time.
type stage struct {
	Name  string
	Share float64
}

func (r *Result) stages() []stage {
	s := r.Seconds
	total := s.Reader + s.Transformer + s.Writer + s.Throttled
	var stages []stage
	for _, part := range []stage{{"reader", s.Reader}, {"transformers", s.Transformer}, {"writer", s.Writer}, {"speed cap", s.Throttled}} {
		if ratio(part.Share, total) >= 0.005 { // less would show as 0%
			stages = append(stages, stage{part.Name, part.Share / total})
		}
	}
	return stages
}

// bottleneck says what held the job back, or nothing if it was too short to tell.
func (r *Result) bottleneck() string {
	stages := r.stages()
	if len(stages) == 0 || r.elapsed() < time.Second {
		return ""
	}
	var slowest stage
	for _, s := range stages {
		if s.Share > slowest.Share {
			slowest = s
		}
	}
	if slowest.Share < 0.6 {
		return "no one stage held the job back"
	}
	return "the " + slowest.Name + " held the job back"
}

// Position says where in its source the record stood.
func (d DirtyRecord) Position() string {
	switch {
	case d.Line > 0:
		return fmt.Sprintf("%s:%d", d.Source, d.Line)
	case d.ID != "":
		return d.Source + ", id " + d.ID
	}
	return cmp.Or(d.Source, "unknown position")
}
