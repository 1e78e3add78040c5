package jsonfile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice/sluice/test/testenv"
)

func TestWrite(t *testing.T) {
	const pretty = "{\r\n \"s\": \"a b\"\n}"
	for _, test := range []struct {
		settings, columns string
		documents         bool
		rows              [][]string
		want              string
	}{
		{"", `n:bigint "s":string j:json`, false, [][]string{{"9007199254740993", `"a\nb"`, `{"x": 1.10}`}, {"-", "null", pretty}, {"-", "-", "-"}},
			`{"n":9007199254740993,"\"s\"":"a\nb","j":{"x": 1.10}}` + "\n" + `{"\"s\"":null,"j":{"s":"a b"}}` + "\n{}\n"},
		{`"omitNulls":true`, "a:int b:int", false, [][]string{{"null", "1"}}, "{\"b\":1}\n"},
		{"", "_id:string _source:json", true, [][]string{{`"1"`, `{"n": 1.10, "z":null}`}, {`"2"`, pretty}}, `{"n": 1.10, "z":null}` + "\n" + `{"s":"a b"}` + "\n"},
		{`"envelope":true`, "_source:json _id:string _routing:string", true, [][]string{{`{"n": 1}`, `"1"`, "null"}, {`{}`, `"2"`, `"r"`}},
			`{"_id":"1","_source":{"n": 1}}` + "\n" + `{"_id":"2","_routing":"r","_source":{}}` + "\n"},
	} {
		if got, err := write(t, test.settings, outputs(t, test.columns), test.documents, test.rows...); got != test.want || err != nil {
			t.Errorf("%s: got %s, %v", test.columns, got, err)
		}
	}
}

func TestTimesTakeTheColumnsFormat(t *testing.T) {
	columns := outputs(t, "a:timestamp b:timestamp")
	columns[1].Options.Format = `dd/MM/yyyy"HH`
	got, err := write(t, "", columns, false, []string{`"2031-03-04 05:06:07"`, `"2031-03-04 05:06:07"`})
	if want := `{"a":"2031-03-04T05:06:07","b":"04/03/2031\"05"}` + "\n"; got != want || err != nil {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestColumnsThatCannotBeWritten(t *testing.T) {
	for settings, want := range map[string]string{"": "two columns are named", `"envelope":true`: "needs whole documents"} {
		if _, err := write(t, settings, outputs(t, "a:int a:int"), false); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %s, got %v", want, err)
		}
	}
}

func TestEnvelopesComeBackThroughEveryCodecAndEncoding(t *testing.T) {
	for _, compress := range []string{"none", "gzip", "bzip2", "deflate", "snappy", "lz4", "zstd", "framing-snappy"} {
		for _, encoding := range []string{"UTF-8", "GB18030", "UTF-16"} {
			settings := `"envelope":true,"compress":"` + compress + `","encoding":"` + encoding + `"`
			file, err := write(t, settings, outputs(t, "_source:json _id:string _routing:string"), true, []string{`{"誠": 1.10}`, `"1"`, `"r"`}, []string{`{}`, `"2"`, "null"})
			check(t, err)
			got, err := reading{settings, whole, 10, 10}.read(t, t.TempDir(), file)
			if rows := strings.Join(got.rows, " "); rows != `1:{"誠": 1.10}|"1"|"r" 2:{}|"2"|-` || err != nil {
				t.Errorf("%s: got %s, %v", settings, rows, err)
			}
		}
	}
}

func TestSparkReadsWhatWeWrite(t *testing.T) {
	file, err := write(t, `"compress":"gzip"`, outputs(t, "n:bigint f:double m:decimal(18,2) d:date t:timestamp i:instant b:binary l:array<int>"), false,
		[]string{"9007199254740993", `"NaN"`, "1234567890123456.78", `"2031-03-04"`, `"2031-03-04 05:06:07.123456"`, `"2031-03-04T05:06:07+08:00"`, `"AAE="`, "[1,null]"})
	check(t, err)
	path := filepath.Join(t.TempDir(), "a.json.gz")
	check(t, os.WriteFile(path, []byte(file), 0o600))
	got := testenv.Python(t, `
import sys
from pyspark.sql import SparkSession
spark = SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false").config("spark.sql.session.timeZone", "UTC").getOrCreate()
rows = spark.read.json("file://" + sys.argv[1], "n bigint, f double, m decimal(18,2), d date, t timestamp, i timestamp, b binary, l array<int>", mode="FAILFAST")
print(*rows.selectExpr([f"hex({c})" if c == "b" else f"string({c})" for c in rows.columns]).first(), sep="|")
`, path)
	if want := "9007199254740993|NaN|1234567890123456.78|2031-03-04|2031-03-04 05:06:07.123456|2031-03-03 21:06:07|0001|[1, null]\n"; got != want {
		t.Errorf("got %s", got)
	}
}
