package report_test

import (
	"context"
	"flag"
	"html"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/engine/report"
)

var keepPages = flag.String("pages", "", "a folder in which to save sample pages, to look at")

// inBrowser returns the page's DOM as Chromium built it.
func inBrowser(t *testing.T, page string) string {
	t.Helper()
	dir := t.TempDir()
	file := filepath.Join(dir, "report.html")
	if err := os.WriteFile(file, []byte(page), 0o600); err != nil {
		t.Fatal(err)
	}
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--user-data-dir=" + filepath.Join(dir, "profile"), "--dump-dom",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // it does not start as root otherwise
	}
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	dom, err := exec.CommandContext(ctx, "chromium", append(args, "file://"+file)...).Output()
	if err != nil {
		t.Fatalf("this test needs chromium on the PATH: %v", err)
	}
	return string(dom)
}

func withThroughput(r *report.Report) *report.Report {
	var total report.Sample
	for i := range 40 {
		total.Seconds += 0.5
		total.Records += int64(50_000 + 9_000*math.Sin(float64(i)/2))
		if i%7 == 3 {
			total.Dirty += 200
		}
		r.Throughput = append(r.Throughput, total)
	}
	return r
}

// filledWith is a report with the same text in every field that a job or its data can set.
func filledWith(text string) *report.Report {
	r := dirty()
	r.Name, r.Reader, r.Writer, r.Error, r.TimeZone, r.Dirty.File = text, text, text, text, text, text
	r.Outputs, r.Notes = []string{text}, []string{text}
	r.Dirty.Groups = []report.DirtyGroup{{Stage: text, Cause: text, Column: text, Count: 1, Examples: []report.DirtyRecord{
		{Source: text, ID: text, Message: text, Value: text, Record: text},
	}}}
	whole := withThroughput(one(r))
	whole.JobID, whole.Jobs = text, append(whole.Jobs, r)
	return whole
}

func TestHostileDataStaysTextInABrowser(t *testing.T) {
	const hostile = `"'></title></code></svg><script>document.body.remove()</script><img src=x onerror="document.body.remove()">&amp;<!--{{.}}`
	const harmless = "HARMLESS"
	// The page's own policy would stop a script, and so hide a failure to escape.
	policy := regexp.MustCompile(`<meta http-equiv[^>]*>`)
	got := inBrowser(t, policy.ReplaceAllString(render(t, filledWith(hostile).WriteHTML), ""))
	want := inBrowser(t, policy.ReplaceAllString(render(t, filledWith(harmless).WriteHTML), ""))

	tags := regexp.MustCompile(`<[^>]*>`)
	if !slices.Equal(tags.FindAllString(got, -1), tags.FindAllString(want, -1)) {
		t.Errorf("data changed the page's elements:\n%s", got)
	}
	text := html.UnescapeString(tags.ReplaceAllString(got, ""))
	if n := strings.Count(text, hostile); n < 20 || n != strings.Count(want, harmless) {
		t.Errorf("the data shows whole %d times, not %d", n, strings.Count(want, harmless))
	}
}

func TestPageHoldsTheWholeAccount(t *testing.T) {
	page := render(t, withThroughput(one(dirty())).WriteHTML)
	wantParts(t, page, "Succeeded", "1,948,760", "room for 260 more", `width="82.67%"`, "the writer held the job back",
		"金额", "hdfs://nn/orders/a.csv:2044", "/var/dirty/m1k2x9.jsonl", "<polyline", "200 dirty")
	if found := regexp.MustCompile(`<script|src=|href=|url\(|ZgotmplZ|NaN`).FindString(page); found != "" {
		t.Errorf("the page holds %s", found)
	}
	failed := render(t, several().WriteHTML)
	wantParts(t, failed, "orders.json", "refunds.json", "too many dirty records", "exceeded by 240")
	if *keepPages != "" {
		for name, text := range map[string]string{"dirty.html": page, "failed.html": failed} {
			if err := os.WriteFile(filepath.Join(*keepPages, name), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
	}
}
