package delimited

import (
	"testing"

	"github.com/sluice/sluice/test/testenv"
)

const sparkProgram = `
import os, sys, tempfile
from pyspark.sql import SparkSession
text, csv, columns = sys.argv[1:]
with tempfile.TemporaryDirectory() as scratch:
    os.chdir(scratch)
    spark = (SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false")
        .config("spark.sql.session.timeZone", "UTC").enableHiveSupport().getOrCreate())
    spark.sql(f"""create external table t ({columns}) row format delimited fields terminated by ',' escaped by '\\\\'
        stored as textfile location 'file://{os.path.dirname(text)}'""")
    spark.sql("alter table t set serdeproperties ('serialization.escape.crlf' = 'true')")
    quoted = spark.read.csv("file://" + csv, "n bigint, s string, t timestamp", escape='"', multiLine=True,
        nullValue="NULL",  # or Spark takes "" for null as well
        mode="FAILFAST")
    for table in spark.table("t"), quoted:
        for row in table.selectExpr("to_json(struct(*))").collect():
            print(row[0])
    spark.stop()
`

func TestSparkReadsOurFilesThroughAHiveTable(t *testing.T) {
	types := []string{"bigint", "string", "timestamp", "binary", "decimal(18,2)", "array<string>", "map<string,struct<at:timestamp,n:array<int>>>"}
	const columns = "n bigint, s string, t timestamp, b binary, m decimal(18,2), l array<string>, o map<string,struct<at:timestamp,n:array<int>>>"
	rows := [][]any{
		{"9007199254740993", "春,\"\n\\", "2031-03-04 05:06:07.5", "hi", "1234567890123456.78", `["a,\u0002",null,""]`, `{"k":{"at":"2031-03-04T05:06:07","n":[1,2]},"j":null}`},
		{nil, `\N`, nil, nil, nil, "[]", nil},
		{"1", "", nil, nil, nil, nil, "{}"},
	}
	text, _, _ := write(t, Text, keys{"escapeChar": `\`}, types, rows)
	csv, _, _ := write(t, CSV, nil, types[:3], rows)
	const want = `{"n":9007199254740993,"s":"春,\"\n\\","t":"2031-03-04T05:06:07.500Z","b":"aGk=","m":1234567890123456.78,"l":["a,\u0002",null,""],"o":{"k":{"at":"2031-03-04T05:06:07.000Z","n":[1,2]},"j":null}}
{"s":"\\N","l":[]}
{"n":1,"s":"","o":{}}
{"n":9007199254740993,"s":"春,\"\n\\","t":"2031-03-04T05:06:07.500Z"}
{"s":"\\N"}
{"n":1,"s":""}
`
	if got := testenv.Python(t, sparkProgram, saved(t, text).Path, saved(t, csv).Path, columns); got != want {
		t.Errorf("Spark reads\n%s", got)
	}
}
