package report

import (
	"fmt"
	"io"
	"strings"
)

// How much of a long list the summary shows; the JSON report has it all.
const (
	summaryOutputs = 3
	summaryGroups  = 10
)

// WriteSummary writes the account that ends a run on the terminal.
func (r *Report) WriteSummary(w io.Writer) error {
	var s summary
	entries := r.entries()
	if len(entries) == 1 {
		s.result(r.Result)
	} else {
		succeeded := 0
		for _, entry := range entries {
			s.result(entry)
			s.WriteString("\n")
			if entry.Status == Succeeded {
				succeeded++
			}
		}
		fmt.Fprintf(&s, "%s in %s: %d of %d entries succeeded\n", r.outcome(), duration(r.elapsed()), succeeded, len(entries))
		s.line("Error", r.ownError())
		s.counts(r.Result)
	}
	_, err := io.WriteString(w, s.String())
	return err
}

// ownError returns the run's error unless it only repeats an entry's.
func (r *Report) ownError() string {
	for _, entry := range r.Jobs {
		if entry.Error != "" && strings.Contains(r.Error, entry.Error) {
			return ""
		}
	}
	return r.Error
}

type summary struct{ strings.Builder }

const indent = "             "

// line writes nothing for empty text.
func (s *summary) line(label, text string) {
	if text != "" {
		fmt.Fprintf(s, "  %-*s%s\n", len(indent)-2, label, Printable(text))
	}
}

func (s *summary) lines(label string, texts []string) {
	for _, text := range texts {
		s.line(label, text)
		label = ""
	}
}

func (s *summary) result(r Result) {
	fmt.Fprintf(s, "%s in %s", r.outcome(), duration(r.elapsed()))
	if title := r.title(); title != "" {
		s.WriteString("  " + Printable(title))
	}
	s.WriteString("\n")
	s.lines("Error", strings.Split(r.Error, "\n"))
	s.counts(r)
	s.lines("Output", r.Outputs[:min(len(r.Outputs), summaryOutputs)])
	if more := len(r.Outputs) - summaryOutputs; more > 0 {
		s.line("", fmt.Sprintf("and %s more", Count(int64(more))))
	}
	if r.Records.Dirty > 0 {
		s.dirty(r)
	}
	if t := r.Tasks; t.Resumed+t.Retried > 0 {
		s.line("Tasks", fmt.Sprintf("%d in all, %d done by an earlier run, %d retried", t.Total, t.Resumed, t.Retried))
	}
	if verdict := r.bottleneck(); verdict != "" {
		var shares []string
		for _, part := range r.stages() {
			shares = append(shares, fmt.Sprintf("%s %.0f%%", part.Name, 100*part.Share))
		}
		s.line("Time", verdict+" ("+strings.Join(shares, ", ")+")")
	}
	s.line("Time zone", r.TimeZone)
	s.lines("Note", r.Notes)
}

func (s *summary) counts(r Result) {
	if r.Status != Succeeded && r.Records == (Records{}) {
		return
	}
	records := Count(r.Records.Read) + " read, " + Count(r.Records.Written) + " written"
	if r.Records.Filtered > 0 {
		records += ", " + Count(r.Records.Filtered) + " filtered"
	}
	s.line("Records", records+", "+Count(r.Records.Dirty)+" dirty")
	if r.Records.Read > 0 {
		s.line("Rate", fmt.Sprintf("%s records/s, %s/s (%s read, %s written)",
			Count(r.perSecond(r.Records.Read)), Size(r.perSecond(r.Bytes.Read)), Size(r.Bytes.Read), Size(r.Bytes.Written)))
	}
}

func (s *summary) dirty(r Result) {
	groups := r.Dirty.Groups[:min(len(r.Dirty.Groups), summaryGroups)]
	label, width := "Dirty", 0
	for _, group := range groups {
		width = max(width, len(Count(group.Count)))
	}
	for _, group := range groups {
		what := group.Cause
		if group.Column != "" {
			what += " in column " + group.Column
		}
		s.line(label, fmt.Sprintf("%*s  %s (%s)", width, Count(group.Count), what, group.Stage))
		label = ""
		if len(group.Examples) == 0 {
			continue
		}
		example, pad := group.Examples[0], strings.Repeat(" ", width+2)
		place := example.Position()
		if example.Value != "" {
			place += `: "` + example.Value + `"`
		}
		s.lines("", []string{pad + "e.g. " + place, pad + example.Message})
	}
	if more := len(r.Dirty.Groups) - len(groups); more > 0 {
		s.line("", fmt.Sprintf("and %d more groups", more))
	}
	var limits []string
	for _, m := range r.margins() {
		limits = append(limits, m.Text)
	}
	if limits == nil {
		limits = []string{"none"}
	}
	s.lines("Limit", limits)
	s.line("Dirty file", r.Dirty.File)
}
