package report

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"math"
	"strings"
	"time"
)

//go:embed page.html
var pageText string

type page struct {
	*Report
	Title, Outcome, Elapsed, Error string
	Rate                           int64
	Entries                        []pageEntry
	Chart                          *chart
}

type pageEntry struct {
	Result
	Outcome, Bottleneck string
	Margins             []margin
	Stages              []stage
	Largest             int64 // the count of the largest dirty group
}

// WriteHTML writes the report as one page that needs no script and no other file.
func (r *Report) WriteHTML(w io.Writer) error {
	p := page{
		Report: r, Title: r.Name, Outcome: r.outcome(), Elapsed: duration(r.elapsed()),
		Error: r.Error, Rate: r.perSecond(r.Records.Read), Chart: newChart(r.Throughput),
	}
	if len(r.Jobs) > 1 {
		p.Error = r.ownError()
	}
	for _, result := range r.entries() {
		entry := pageEntry{
			Result: result, Outcome: result.outcome(), Bottleneck: result.bottleneck(),
			Margins: result.margins(), Stages: result.stages(),
		}
		for _, group := range result.Dirty.Groups {
			entry.Largest = max(entry.Largest, group.Count)
		}
		p.Entries = append(p.Entries, entry)
	}
	// Parsed here, so that a run with no page pays nothing for it.
	t, err := template.New("page").Funcs(template.FuncMap{
		"count": Count, "size": Size, "text": Printable, "percent": percent, "ratio": ratio[int64],
		"width": func(share float64) string { return fmt.Sprintf("%.2f%%", 100*share) },
		"lines": func(s string) []string { return strings.Split(s, "\n") },
		"when":  func(t time.Time) string { return t.Format("2006-01-02 15:04:05 -07:00") },
	}).Parse(pageText)
	if err != nil {
		return err
	}
	return t.Execute(w, p)
}

// The plot's area in the page's SVG, and how many steps it is drawn in at most.
const (
	plotLeft, plotRight, plotTop, plotBottom = 84.0, 930.0, 12.0, 182.0
	plotSteps                                = 200
)

// chart is the rate of records over time.
type chart struct {
	Line, Area     string // SVG points
	XTicks, YTicks []tick
	Dirty          []tick // the steps in which records turned out dirty
}

type tick struct {
	At    float64
	Label string
}

// newChart returns nil for a run too short to have a course.
func newChart(samples []Sample) *chart {
	stride := len(samples)/plotSteps + 1
	points := []Sample{{}}
	for i, sample := range samples {
		if (len(samples)-1-i)%stride == 0 && sample.Seconds > points[len(points)-1].Seconds {
			points = append(points, sample)
		}
	}
	if len(points) < 3 {
		return nil
	}
	rates, highest := make([]float64, len(points)), 1.0
	for i := 1; i < len(points); i++ {
		// A retried task takes its records back, which is no negative rate.
		rates[i] = max(float64(points[i].Records-points[i-1].Records)/(points[i].Seconds-points[i-1].Seconds), 0)
		highest = max(highest, rates[i])
	}
	rates[0] = rates[1]
	end, yStep := points[len(points)-1].Seconds, max(roundStep(highest/4), 1)
	top := math.Ceil(highest/yStep) * yStep
	x := func(seconds float64) float64 { return math.Round(plotLeft + (plotRight-plotLeft)*seconds/end) }
	y := func(rate float64) float64 { return math.Round(plotBottom - (plotBottom-plotTop)*rate/top) }

	c := &chart{}
	for i, point := range points {
		c.Line += fmt.Sprintf("%g,%g ", x(point.Seconds), y(rates[i]))
		if i > 0 && point.Dirty > points[i-1].Dirty {
			c.Dirty = append(c.Dirty, tick{x(point.Seconds), Count(point.Dirty-points[i-1].Dirty) + " dirty"})
		}
	}
	c.Area = fmt.Sprintf("%s%g,%g %g,%g", c.Line, plotRight, plotBottom, plotLeft, plotBottom)
	for rate := 0.0; rate <= top; rate += yStep {
		c.YTicks = append(c.YTicks, tick{y(rate), Count(int64(rate))})
	}
	unit := 1.0
	for unit < 3600 && end > 6*60*unit {
		unit *= 60
	}
	for at, step := 0.0, unit*roundStep(end/unit/8); at <= end; at += step {
		c.XTicks = append(c.XTicks, tick{x(at), duration(time.Duration(at * float64(time.Second)))})
	}
	return c
}

// roundStep returns the least of 1, 2, 5, 10, 20... at any scale that is not below least.
func roundStep(least float64) float64 {
	magnitude := math.Pow(10, math.Floor(math.Log10(least)))
	for _, factor := range []float64{1, 2, 5} {
		if factor*magnitude >= least {
			return factor * magnitude
		}
	}
	return 10 * magnitude
}
