package hdfswriter_test

import (
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/plugins/hdfswriter"
	"github.com/sluice/sluice/test/testenv"
)

func (in input) bind(t *testing.T, dir, parameters string, offer engine.Offer) engine.Writer {
	t.Helper()
	parsed := job.Parse("job.json", []byte(jobText("hdfswriter", dir, `"defaultFS": "file:///", `+parameters, "")), job.Options{})
	settings, p := hdfswriter.Plugins()[0].Settings(), parsed.Entries[0].Writer.Params
	p.Decode(settings)
	writer := settings.New(p, &engine.Env{Stdout: io.Discard, Defaults: parsed.Defaults})
	offer.Schema, offer.Plan = in.schema(t), &engine.Plan{}
	_, err := writer.Bind(t.Context(), offer)
	must(t, err)
	return writer
}

func (in input) ddl(t *testing.T, dir, parameters, table string) (string, error) {
	return in.bind(t, dir, parameters, engine.Offer{}).(interface{ DDL(string) (string, error) }).DDL(table)
}

func TestAReplayOnlyAdds(t *testing.T) {
	dir := t.TempDir()
	people.write(t, dir, "")
	for addOnly, want := range map[bool]string{false: "Would replace 1 file", true: "remove none"} {
		says, err := people.bind(t, dir, `"writeMode": "swap"`, engine.Offer{AddOnly: addOnly}).(engine.Inspector).Inspect(t.Context())
		if err != nil || !strings.Contains(says[0], want) {
			t.Errorf("got %q (%v), want %q", says, err, want)
		}
	}
}

func TestDDL(t *testing.T) {
	in := input{columns: []string{"a`b bigint", "at timestamp", "day date"}}
	got, err := in.ddl(t, "/data/it's;", `"fileType": "json", "partitionBy": "day"`, "")
	want := "-- This needs the hive-hcatalog-core jar.\nCREATE EXTERNAL TABLE `it_s_` (\n  `a``b` bigint,\n  `at` string\n)\nPARTITIONED BY (`day` date)\n" +
		"ROW FORMAT SERDE 'org.apache.hive.hcatalog.data.JsonSerDe'\nSTORED AS TEXTFILE\nLOCATION 'file:///data/it\\047s\\073';\nMSCK REPAIR TABLE `it_s_`;\n"
	if got != want {
		t.Errorf("got (%v)\n%s\nwant\n%s", err, got, want)
	}
	for parameters, want := range map[string]string{
		`"lineDelimiter": "|"`: "leave lineDelimiter out", `"column": ["a", "A", "b"]`: "more than case", `"encoding": "UTF-16"`: "write UTF-8",
	} {
		if _, err := in.ddl(t, "/t", parameters, "db.t"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", parameters, err)
		}
	}
}

const readTables = `
import json, sys
from pyspark.sql import SparkSession
work = sys.argv[1]
spark = (SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false")
    .config("spark.sql.session.timeZone", "GMT+8").config("spark.sql.warehouse.dir", work + "/warehouse")
    .config("spark.driver.extraJavaOptions", f"-Duser.timezone=GMT+8 -Dderby.stream.error.file={work}/derby.log")
    .config("spark.hadoop.hive.exec.scratchdir", work + "/scratch")
    .config("spark.hadoop.javax.jdo.option.ConnectionURL", "jdbc:derby:memory:meta;create=true")
    .enableHiveSupport().getOrCreate())
tables = {}
for name, ddl in json.load(open(work + "/tables.json")).items():
    for statement in ddl.split(";\n")[:-1]:
        spark.sql(statement)
    table = spark.table(name).orderBy("id")
    rows = table.select([table[c].cast("string") for c in table.columns]).collect()
    tables[name] = "\n".join("|".join("NULL" if value is None else value for value in row) for row in rows)
print(json.dumps(tables))
`

func TestSparkReadsThroughTheDDL(t *testing.T) {
	rich := input{
		[]string{"id bigint", "名 string", "price decimal(12,2)", "at timestamp", "tags array<string>", "m map<string,int>", "s struct<a:int,b:date>", "k string"},
		[][]any{
			{"1", `a\b;'春'`, "-4.50", "2031-03-04 05:06:07.123", `["x","y"]`, `{"p":1}`, `{"a":1,"b":"2031-03-04"}`, "a/b:c.ok"},
			{"2", nil, nil, nil, nil, nil, nil, nil},
		},
	}
	const richRows = `1|a\b;'春'|-4.50|2031-03-04 05:06:07.123|[x, y]|{p -> 1}|{1, 2031-03-04}|a/b:c.ok` + "\n2|NULL|NULL|NULL|NULL|NULL|NULL|NULL"
	// In a text table, Spark shows the default partition of a string column by its name.
	namedDefault := strings.TrimSuffix(richRows, "NULL") + "__HIVE_DEFAULT_PARTITION__"
	awkward := input{people.columns, [][]any{{"1", `a,"b"\c`}}}
	moment := input{[]string{"id int", "at instant"}, [][]any{{"1", "2031-03-04T05:06:07Z"}}}
	cases := map[string]struct {
		input
		parameters, want string
	}{
		"parquet": {rich, `"fileType": "parquet", "partitionBy": "k"`, richRows},
		"plain":   {rich, `"fieldDelimiter": "\u0001", "partitionBy": "k", "compress": "gzip"`, namedDefault},
		"escaped": {rich, `"fieldDelimiter": ";", "escapeChar": "\\", "nullFormat": "", "collectionDelimiter": "#", "mapKeyDelimiter": "="`, richRows},
		"gbk":     {people, `"encoding": "GBK", "fieldDelimiter": "\t"`, "1|春城\n2|\n3|NULL"},
		"csv":     {awkward, `"fileType": "csv"`, `1|a,"b"\c`},
		"instant": {moment, ``, "1|2031-03-04 13:06:07"},
	}
	work, statements := t.TempDir(), map[string]string{}
	for name, c := range cases {
		c.write(t, filepath.Join(work, name), c.parameters)
		var err error
		statements[name], err = c.ddl(t, filepath.Join(work, name), c.parameters, "")
		must(t, err)
	}
	text, err := json.Marshal(statements)
	must(t, err)
	must(t, os.WriteFile(work+"/tables.json", text, 0o644))
	var tables map[string]string
	must(t, json.Unmarshal([]byte(testenv.Python(t, readTables, work)), &tables))
	for name, c := range cases {
		if tables[name] != c.want {
			t.Errorf("%s\ngave %s\nwant %s", statements[name], tables[name], c.want)
		}
	}
}
