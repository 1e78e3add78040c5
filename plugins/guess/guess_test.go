package guess_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/unicode"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/enginetest"
	"github.com/sluice/sluice/plugins/guess"
	"github.com/sluice/sluice/plugins/hdfsreader"
	"github.com/sluice/sluice/plugins/hdfswriter"
	"github.com/sluice/sluice/plugins/streamwriter"
)

var registry = engine.Registry{Readers: hdfsreader.Plugins(), Writers: append(hdfswriter.Plugins(), streamwriter.Plugin())}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func folder(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		name = filepath.Join(dir, name)
		must(0, os.MkdirAll(filepath.Dir(name), 0o700))
		must(0, os.WriteFile(name, []byte(content), 0o600))
	}
	return dir
}

// moved runs the guessed job with no edit, and returns it with the text that it wrote.
func moved(t *testing.T, request guess.Request) (job, output string) {
	t.Helper()
	request.To, request.TimeZone = filepath.Join(t.TempDir(), request.To), "GMT+8"
	job, err := guess.Job(t.Context(), registry, request)
	if err != nil {
		t.Fatal(err)
	}
	if result := enginetest.Run(t, registry, job); result.ExitCode != 0 {
		t.Fatalf("%s\n%s", result.Error, job)
	}
	for _, name := range must(filepath.Glob(request.To + "/part__*")) {
		output += string(must(os.ReadFile(name)))
	}
	return job, output
}

func wantAll(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %s in\n%.3000s", part, text)
		}
	}
}

func encoded(e encoding.Encoding, text string) string { return must(e.NewEncoder().String(text)) }

func gzipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	must(w.Write([]byte(text)))
	must(0, w.Close())
	return out.String()
}

func TestFilesAsPeopleSaveThemGiveTheSameRecords(t *testing.T) {
	const clean = "id,city,amount\n1,春城,1.50\n2,\"a, b\",22.25\n3,Oslo,3.00\n"
	const want = `{"id":1,"city":"春城","amount":1.50}` + "\n" + `{"id":2,"city":"a, b","amount":22.25}` + "\n" + `{"id":3,"city":"Oslo","amount":3.00}` + "\n"
	const tabs = "id\tcity\tamount\n1\t春城\t1.50\n2\ta, b\t22.25\n3\tOslo\t3.00\n"
	const semicolons = "id;city;amount\n1;春城;1,50\n2;a, b;22,25\n3;Oslo;3,00\n"
	for name, content := range map[string]string{
		"clean.csv": clean, "no-suffix": clean, "packed.csv.gz": gzipped(clean), "bom.csv": "\uFEFF" + clean,
		"crlf.csv": strings.ReplaceAll(clean, "\n", "\r\n"), "cr.csv": strings.ReplaceAll(clean, "\n", "\r"),
		"open-end.csv": strings.TrimSpace(clean), "blank-lines.csv": "\n" + clean + "\n\n", "empty-rows.csv": clean + ",,\n,,\n",
		"gbk.csv":   encoded(simplifiedchinese.GBK, clean),
		"utf16.txt": encoded(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), tabs),
		"title.csv": "Orders\n\n" + clean, "title-with-comma.csv": "Orders, March\n" + clean, "padded-title.csv": "Orders,,\n,,\n" + clean,
		"spaced-names.csv": strings.Replace(clean, "id,city,", "id , city,", 1),
		"tabs.tsv":         tabs, "pipes.txt": strings.ReplaceAll(tabs, "\t", "|"), "semicolons.csv": semicolons, "sep.csv": "sep=;\n" + semicolons,
		"titled-semicolons.csv": "Orders\n" + semicolons,
		"lines.log":             want,
	} {
		t.Run(name, func(t *testing.T) {
			job, got := moved(t, guess.Request{From: folder(t, map[string]string{name: content}), To: "out.json"})
			if got != want {
				t.Errorf("got\n%s\nfrom\n%s", got, job)
			}
		})
	}
}

func TestTypesLoseNothing(t *testing.T) {
	for _, c := range []struct{ name, values, want string }{
		{"n", "1|-20|9223372036854775807", `"bigint"}`},
		{"n", "1|9223372036854775808", `"string"} // too many digits`},
		{"n", "10|007", `"string"} // as a number, "007"`},
		{"n", "+4712345678|4712345679", `"string"} // as a number`},
		{"n", "1.5|-22.25|3", `"decimal(18,2)"}`},
		{"n", "1234567890123456.78|1", `"decimal(38,2)"}`},
		{"n", "1.5e-7|2.25", `"double"}`},
		{"n", "12e34|56e7", `"string"} // numbers with exponents`},
		{"n", "1.234,5|0,25", `"decimal(18,2)", "decimalSeparator": ","}`},
		{"n", "1,234.50|7.25", `"decimal(18,2)", "decimalSeparator": "."}`},
		{"n", "1,234|5,678", `"string"} // no value shows whether the mark`},
		{"n", "192.168.100.200|192.168.100.201", `"string"}`},
		{"n", "101,102,103|104", `"string"}`},
		{"n", "true|FALSE", `"boolean"}`},
		{"n", "20260304|20260305", `"bigint"}`},
		{"order_date", "20260304|20260305", `"date", "format": "yyyyMMdd"}`},
		{"n", "2026-03-04|2026-12-31", `"date", "format": "yyyy-MM-dd"}`},
		{"n", "2026/3/4 5:06|2026/12/31 23:59", `"timestamp", "format": "yyyy/M/d H:mm"}`},
		{"n", "2026-03-04|2026-03-04 05:06:07.123456", `"timestamp"}`},
		{"n", "2026-03-04T05:06:07Z|2026-03-04T05:06:07+02:00", `"instant"}`},
		{"n", "04/03/2026|13/03/2026", `"date", "format": "d/M/yyyy"}`},
		{"n", "03/04/2026|03/13/2026", `"date", "format": "M/d/yyyy"}`},
		{"n", "03/04/2026|05/06/2026", `"string"} // no value shows whether the day`},
		{"n", "2026年3月4日|2026年12月31日", `"date", "format": "yyyy年M月d日"}`},
		{"n", "1.2.3|4.5.6", `"string"}`},
		{"n", "13/04/26|14/04/26", `"string"}`},
		{"n", "12:30:00|13:00:00", `"string"}`},
		{"n", "2026-03|2026-04", `"string"}`},
	} {
		t.Run(c.values, func(t *testing.T) {
			content := "k\t" + c.name + "\n1\t" + strings.ReplaceAll(c.values, "|", "\n1\t") + "\n"
			job, _ := moved(t, guess.Request{From: folder(t, map[string]string{"in.tsv": content}), To: "out"})
			wantAll(t, job, fmt.Sprintf(`{"name": %q, "type": %s`, c.name, c.want))
		})
	}
}

func TestFirstRowIsKeptWhenItIsData(t *testing.T) {
	for content, want := range map[string]string{
		"1,a\n2,b\n":              "column0,column1\n1,a\n2,b\n",
		"1,\n2,b\n3,c\n":          "column0,column1\n1,\n2,b\n3,c\n",
		"a\x01\\N\nb\x01\"c\n":    "column0,column1\na,\nb,\"\"\"c\"\n",
		"1\t\\N\n2\t5\n":          "column0,column1\n1,\n2,5\n",
		"ann,oslo\nbob,oslo\n":    "column0,column1\nann,oslo\nbob,oslo\n",
		"one line\nthen, a few\n": "column0\none line\n\"then, a few\"\n",
		"id\n1\n2\n":              "id\n1\n2\n",
	} {
		if job, got := moved(t, guess.Request{From: folder(t, map[string]string{"000000_0": content}), To: "out.csv"}); got != want {
			t.Errorf("%q gave %q by\n%s", content, got, job)
		}
	}
}

func TestLateRowsCount(t *testing.T) {
	var content strings.Builder
	content.WriteString("id,code,amount,city\n")
	for i := range 20_000 {
		if i < 15_000 {
			fmt.Fprintf(&content, "%d,%d,%d,Oslo%1000s\n", i, i, i, "")
		} else {
			fmt.Fprintf(&content, "%d,0%d,%d.25,春城%1000s\n", i, i, i, "")
		}
	}
	dir := folder(t, map[string]string{"in.csv": encoded(simplifiedchinese.GBK, content.String())})
	for sampleBytes, basis := range map[int]string{0: "the whole input: 20,000", 1: "a sample of"} {
		job, got := moved(t, guess.Request{From: dir, To: "out.csv", SampleBytes: sampleBytes})
		wantAll(t, job, basis, `"code", "type": "string"`, `"amount", "type": "decimal(18,`)
		wantAll(t, got, "19999,019999,19999.25", "春城")
	}
}

func TestNamesAreMadeSafeAndStayText(t *testing.T) {
	dir := folder(t, map[string]string{
		"dt=2026-03-04/a.csv": "Order ID,order id,,\"Price\n(€)\",${env:HOME},金额\n1,2,3,4,5,6\n",
		"dt=2026-03-05/a.csv": "Order ID,order id,,\"Price\n(€)\",${env:HOME},金额\n7,8,9,10,11,12\n",
	})
	job, _ := moved(t, guess.Request{From: dir, To: "out"})
	wantAll(t, job, `{"name": "order_id"}`, `{"name": "order_id_2"}`, `{"name": "column2"}`, `{"name": "price"}`, `{"name": "env_home"}`, `{"name": "金额"}`, `{"name": "dt"}`)
	_, got := moved(t, guess.Request{From: dir, To: "out.csv"})
	wantAll(t, got, "${env:HOME}", "7,8,9,10,11,12,2026-03-05\n")
}

func TestDocumentsBecomeColumns(t *testing.T) {
	first := `{"id":"007","a.b":1.5,"at":"2026-03-04 05:06:07","tags":["x"],"mixed":1,"n":"12"}` + "\n"
	content := strings.Repeat(first, 20_000) + `{"id":"8","a.b":2.25,"mixed":"1","late":true}` + "\n"
	job, got := moved(t, guess.Request{From: folder(t, map[string]string{"day=1/in.jsonl": content}), To: "out.csv"})
	wantAll(t, job, `"decimal(18,2)"`, `"at", "type": "timestamp"`, `"n", "type": "string"`, `"late", "type": "boolean"`)
	wantAll(t, got, "id,a.b,at,tags,mixed,n,late,day\n", `007,1.50,2026-03-04 05:06:07,"[""x""]",1,12,,1`, ",true,1\n")
}

func TestParquetKeepsItsOwnTypes(t *testing.T) {
	_, parquet := moved(t, guess.Request{From: folder(t, map[string]string{"in.csv": "id,amount\n1,2.50\n"}), To: "out"})
	if _, got := moved(t, guess.Request{From: folder(t, map[string]string{"000000_0": parquet}), To: "out.csv"}); got != "id,amount\n1,2.50\n" {
		t.Errorf("got %q", got)
	}
}

func TestOtherEncodingsAreAskedFor(t *testing.T) {
	dir := folder(t, map[string]string{"in.csv": encoded(charmap.Windows1252, "id,name\n1,café\n2,Müller\n")})
	_, err := guess.Job(t.Context(), registry, guess.Request{From: dir, To: "out", TimeZone: "UTC"})
	wantAll(t, fmt.Sprint(err), "--encoding")
	_, got := moved(t, guess.Request{From: dir, To: "out.csv", Encoding: "windows-1252"})
	wantAll(t, got, "1,café\n2,Müller\n")
}

func TestBadURLsAreRefusedWithoutTheirPassword(t *testing.T) {
	for _, to := range []string{"", "http://u:se/cret@host/i", "http://u:12/cret@host/i", "http://u:se#cret@host/i", "http://u:secret@host", "hdfs://u:secret@host/i"} {
		_, err := guess.Job(t.Context(), registry, guess.Request{From: "in", To: to, TimeZone: "UTC"})
		if engine.ExitCode(err) != 2 || strings.Contains(err.Error(), "cret") {
			t.Errorf("%q gave %v", to, err)
		}
	}
}
