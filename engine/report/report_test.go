package report_test

import (
	"encoding/json"
	"io"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/engine/report"
)

func clean() report.Result {
	start := time.Date(2024, 5, 1, 2, 0, 0, 0, time.UTC)
	return report.Result{
		Name: "orders.json", Reader: "hdfsreader", Writer: "eswriter", Status: report.Succeeded, RunID: "m1k2x9",
		StartedAt: start, EndedAt: start.Add(20 * time.Second),
		Records: report.Records{Read: 2_000_000, Written: 2_000_000}, Bytes: report.Bytes{Read: 300 << 20, Written: 500 << 20},
		ErrorLimit: report.ErrorLimit{Record: new(int64)}, Outputs: []string{"http://search:9200/orders"},
	}
}

func dirty() report.Result {
	r := clean()
	r.Records = report.Records{Read: 2_000_000, Written: 1_948_760, Filtered: 50_000, Dirty: 1240}
	r.ErrorLimit = report.ErrorLimit{Record: new(int64(1500)), Percentage: new(0.001)}
	r.Seconds = report.Seconds{Reader: 8, Transformer: 2, Writer: 30}
	r.Transformed, r.TimeZone, r.Notes = true, "GMT+8", []string{"Replaced the old index."}
	r.Dirty = report.Dirty{
		File: "/var/dirty/m1k2x9.jsonl", ByCause: map[string]int64{"not-a-number": 1200, "mapping": 40},
		Groups: []report.DirtyGroup{
			{Stage: "reader", Cause: "not-a-number", Column: "金额", Count: 1200, Examples: []report.DirtyRecord{
				{Source: "hdfs://nn/orders/a.csv", Line: 17, Message: "not a number", Value: "12元\x1b[2J\n", Record: "17,张三,12元,2024-04-30"},
				{Source: "hdfs://nn/orders/a.csv", Line: 2044, Message: "not a number", Value: "n/a", Record: "2044,李四,n/a,2024-04-30"},
			}},
			{Stage: "writer", Cause: "mapping", Count: 40, Examples: []report.DirtyRecord{{Source: "old", ID: "k7", Message: "failed to parse field"}}},
		},
	}
	return r
}

func one(r report.Result) *report.Report {
	return &report.Report{Result: r, Channels: 2, Jobs: []report.Result{r}}
}

func render(t *testing.T, write func(io.Writer) error) string {
	t.Helper()
	var out strings.Builder
	if err := write(&out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func wantText(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func wantParts(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%q is not in\n%s", part, got)
		}
	}
}

func TestSummaryOfACleanRunIsShort(t *testing.T) {
	wantText(t, render(t, one(clean()).WriteSummary), `Succeeded in 20s  orders.json: hdfsreader -> eswriter
  Records    2,000,000 read, 2,000,000 written, 0 dirty
  Rate       100,000 records/s, 15.0 MiB/s (300.0 MiB read, 500.0 MiB written)
  Output     http://search:9200/orders
`)
}

func TestSummaryOfDirtyRecords(t *testing.T) {
	wantText(t, render(t, one(dirty()).WriteSummary), `Succeeded in 20s  orders.json: hdfsreader -> eswriter
  Records    2,000,000 read, 1,948,760 written, 50,000 filtered, 1,240 dirty
  Rate       100,000 records/s, 15.0 MiB/s (300.0 MiB read, 500.0 MiB written)
  Output     http://search:9200/orders
  Dirty      1,200  not-a-number in column 金额 (reader)
                    e.g. hdfs://nn/orders/a.csv:17: "12元\x1b[2J\n"
                    not a number
                40  mapping (writer)
                    e.g. old, id k7
                    failed to parse field
  Limit      1,240 dirty of 1,500 allowed; room for 260 more
             0.062% dirty of 0.1% allowed; room for 760 more
  Dirty file /var/dirty/m1k2x9.jsonl
  Time       the writer held the job back (reader 20%, transformers 5%, writer 75%)
  Time zone  GMT+8
  Note       Replaced the old index.
`)
}

func TestMarginToAPercentageIsExact(t *testing.T) {
	r := dirty()
	r.ErrorLimit = report.ErrorLimit{Percentage: new(0.29)} // 0.29 * 100 is just under 29
	r.Records = report.Records{Read: 100, Dirty: 29}
	wantParts(t, render(t, one(r).WriteSummary), "29% dirty of 29% allowed; room for 0 more")
	r.Records = report.Records{Read: 99, Dirty: 29}
	wantParts(t, render(t, one(r).WriteSummary), "exceeded by 1")
}

func several() *report.Report {
	failed := dirty()
	failed.Name, failed.Status, failed.ExitCode, failed.Error = "refunds.json", report.Failed, 3, "too many dirty records"
	failed.ErrorLimit, failed.Outputs = report.ErrorLimit{Record: new(int64(1000)), Exceeded: true}, nil
	whole := &report.Report{Result: failed, Jobs: []report.Result{clean(), failed}}
	whole.Name, whole.Reader, whole.Error = "", "", "refunds.json: too many dirty records"
	return whole
}

func TestSummaryOfFailures(t *testing.T) {
	got := render(t, several().WriteSummary)
	wantParts(t, got, "Succeeded in 20s  orders.json", "Failed (exit code 3) in 20s  refunds.json", "exceeded by 240", "1 of 2 entries succeeded")
	if strings.Count(got, "too many dirty records") != 1 {
		t.Errorf("the error is not given once in\n%s", got)
	}
	badJob := &report.Report{Status: report.Failed, ExitCode: 2, Error: "j:1:2: one\nj:3:4: two"}
	wantText(t, render(t, badJob.WriteSummary), "Failed (exit code 2) in 0s\n  Error      j:1:2: one\n             j:3:4: two\n")
	wantParts(t, render(t, badJob.WriteHTML), "j:3:4: two")
	wantParts(t, render(t, badJob.WriteMetrics), `sluice_exit_code{name="",entry="0"} 2`)
}

func TestDataXLines(t *testing.T) {
	wantText(t, render(t, one(dirty()).WriteDataX), `
任务启动时刻                    : 2024-05-01 02:00:00
任务结束时刻                    : 2024-05-01 02:00:20
任务总计耗时                    :                 20s
任务平均流量                    :           15.00MB/s
记录写入速度                    :          97438rec/s
读出记录总数                    :             1950000
读写失败总数                    :                1240

Transformer成功记录总数         :             1998800
Transformer失败记录总数         :                   0
Transformer过滤记录总数         :               50000
`)
	wantText(t, render(t, several().WriteDataX), "")
}

func TestJSON(t *testing.T) {
	want := one(dirty())
	want.Throughput = []report.Sample{{Seconds: 1, Records: 5}}
	var got report.Report
	if err := json.Unmarshal([]byte(render(t, want.WriteJSON)), &got); err != nil || !reflect.DeepEqual(&got, want) {
		t.Errorf("read back %+v, %v", got, err)
	}
	wantParts(t, render(t, new(report.Report).WriteJSON), `"outputs": []`, `"jobs": []`, `"byCause": {}`, `"groups": []`, `"throughput": []`)
}

func TestMetrics(t *testing.T) {
	r := several()
	r.Jobs[0].Name = "a\"b\\c\nd"
	wantParts(t, render(t, r.WriteMetrics),
		"# TYPE sluice_success gauge\n"+`sluice_success{name="a\"b\\c\nd",entry="0"} 1`+"\n"+`sluice_success{name="refunds.json",entry="1"} 0`+"\n",
		`sluice_records{name="refunds.json",entry="1",state="written"} 1948760`+"\n",
		`sluice_dirty_records{name="refunds.json",entry="1",cause="mapping"} 40`+"\n",
	)
}

func TestTableLinesUp(t *testing.T) {
	got := render(t, func(w io.Writer) error {
		return report.Table(w, []string{"姓名", "n"}, [][]string{{"欧阳修", "1"}, {"e\u0301", "2", "extra"}, {"a\tb\xff", "\u202e"}, {"x"}})
	})
	wantText(t, got, "姓名      n\n欧阳修    1\ne\u0301         2       extra\n"+`a\tb\xff  \u202e`+"\nx\n")
}
