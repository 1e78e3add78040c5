package report

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// WriteJSON writes the whole report. Lists and maps are empty rather than null.
func (r *Report) WriteJSON(w io.Writer) error {
	out := *r
	out.Result, out.Throughput, out.Jobs = r.withoutNils(), orEmpty(r.Throughput), []Result{}
	for _, entry := range r.Jobs {
		out.Jobs = append(out.Jobs, entry.withoutNils())
	}
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(out)
}

func (r *Result) withoutNils() Result {
	out := *r
	out.Outputs, out.Dirty.Groups = orEmpty(r.Outputs), []DirtyGroup{}
	for _, group := range r.Dirty.Groups {
		group.Examples = orEmpty(group.Examples)
		out.Dirty.Groups = append(out.Dirty.Groups, group)
	}
	if out.Dirty.ByCause == nil {
		out.Dirty.ByCause = map[string]int64{}
	}
	return out
}

func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}

// WriteDataX writes DataX's closing lines, for scripts that match them. Like DataX, it writes
// nothing unless the run succeeded, since such scripts take the lines for success.
func (r *Report) WriteDataX(w io.Writer) error {
	if r.Status != Succeeded {
		return nil
	}
	var out strings.Builder
	line := func(label string, value any) { fmt.Fprintf(&out, "%-26s: %19v\n", label, value) }
	seconds := int64(r.elapsed().Seconds())
	out.WriteString("\n")
	line("任务启动时刻", r.StartedAt.Format(time.DateTime))
	line("任务结束时刻", r.EndedAt.Format(time.DateTime))
	line("任务总计耗时", fmt.Sprintf("%ds", seconds))
	line("任务平均流量", dataXSize(r.Bytes.Read/max(seconds, 1))+"/s")
	line("记录写入速度", fmt.Sprintf("%drec/s", r.Records.Written/max(seconds, 1)))
	line("读出记录总数", r.Records.Read-r.Records.Filtered) // DataX does not count filtered records as read
	line("读写失败总数", r.Records.Dirty)

	var passed, failed int64
	for _, entry := range r.entries() {
		if !entry.Transformed {
			continue
		}
		passed += entry.Records.Written + entry.Records.Filtered
		for _, group := range entry.Dirty.Groups {
			switch group.Stage {
			case "transformer":
				failed += group.Count
			case "writer":
				passed += group.Count
			}
		}
	}
	if passed+failed > 0 {
		out.WriteString("\n")
		line("Transformer成功记录总数", passed)
		line("Transformer失败记录总数", failed)
		line("Transformer过滤记录总数", r.Records.Filtered)
	}
	_, err := io.WriteString(w, out.String())
	return err
}

func dataXSize(bytes int64) string {
	if bytes < 1024 {
		return fmt.Sprintf("%dB", bytes)
	}
	size, prefix := scaled(bytes)
	return fmt.Sprintf("%.2f%cB", size, prefix)
}

// A gauge gives its values for one entry, by the value of its extra label.
type gauge struct {
	name, help, label string
	values            func(r Result) map[string]float64
}

func single(value float64) map[string]float64 { return map[string]float64{"": value} }

func flag(set bool) map[string]float64 {
	if set {
		return single(1)
	}
	return single(0)
}

var gauges = []gauge{
	{"success", "Whether the entry succeeded.", "", func(r Result) map[string]float64 { return flag(r.Status == Succeeded) }},
	{"exit_code", "The entry's exit code.", "", func(r Result) map[string]float64 { return single(float64(r.ExitCode)) }},
	{"end_time_seconds", "When the entry ended, since the epoch.", "", func(r Result) map[string]float64 {
		return single(float64(r.EndedAt.Unix()))
	}},
	{"duration_seconds", "How long the entry ran.", "", func(r Result) map[string]float64 { return single(r.elapsed().Seconds()) }},
	{"records", "Records, by what became of them.", "state", func(r Result) map[string]float64 {
		n := r.Records
		return map[string]float64{"read": float64(n.Read), "written": float64(n.Written), "filtered": float64(n.Filtered), "dirty": float64(n.Dirty)}
	}},
	{"bytes", "Bytes as stored or sent.", "state", func(r Result) map[string]float64 {
		return map[string]float64{"read": float64(r.Bytes.Read), "written": float64(r.Bytes.Written)}
	}},
	{"dirty_records", "Dirty records, by cause.", "cause", func(r Result) map[string]float64 {
		values := map[string]float64{}
		for cause, count := range r.Dirty.ByCause {
			values[cause] = float64(count)
		}
		return values
	}},
	{"error_limit_exceeded", "Whether there were too many dirty records.", "", func(r Result) map[string]float64 {
		return flag(r.ErrorLimit.Exceeded)
	}},
	{"tasks", "Tasks in all, and those resumed or retried.", "state", func(r Result) map[string]float64 {
		return map[string]float64{"all": float64(r.Tasks.Total), "resumed": float64(r.Tasks.Resumed), "retried": float64(r.Tasks.Retried)}
	}},
	{"stage_seconds", "Where the channels spent their time.", "stage", func(r Result) map[string]float64 {
		s := r.Seconds
		return map[string]float64{"reader": s.Reader, "transformer": s.Transformer, "writer": s.Writer, "throttled": s.Throttled}
	}},
}

var labelEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

func label(name, value string) string {
	return name + `="` + labelEscapes.Replace(strings.ToValidUTF8(value, "\ufffd")) + `"`
}

// WriteMetrics writes each entry's result as Prometheus text, for a textfile collector or a Pushgateway.
func (r *Report) WriteMetrics(w io.Writer) error {
	var out strings.Builder
	for _, g := range gauges {
		fmt.Fprintf(&out, "# HELP sluice_%s %s\n# TYPE sluice_%[1]s gauge\n", g.name, g.help)
		for i, entry := range r.entries() {
			values := g.values(entry)
			for _, key := range slices.Sorted(maps.Keys(values)) {
				labels := label("name", entry.Name) + "," + label("entry", strconv.Itoa(i))
				if g.label != "" {
					labels += "," + label(g.label, key)
				}
				fmt.Fprintf(&out, "sluice_%s{%s} %s\n", g.name, labels, strconv.FormatFloat(values[key], 'f', -1, 64))
			}
		}
	}
	_, err := io.WriteString(w, out.String())
	return err
}
