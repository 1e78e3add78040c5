package e2e

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/test/testenv"
)

// peerPlan is plan.json, the work of testdata/readers.py. Beside it are the input million.csv and
// the output in million/.
type peerPlan struct {
	Rows    int      `json:"rows"`
	DDL     []string `json:"ddl"`
	Queries []string `json:"queries"`
	answers []string
}

func (p *peerPlan) ask(query, answer string) {
	p.Queries, p.answers = append(p.Queries, query), append(p.answers, answer)
}

// TestOtherProgramsReadTheOutput is one test, as Spark is slow to start.
func TestOtherProgramsReadTheOutput(t *testing.T) {
	u, plan := newUser(t), &peerPlan{Rows: 1_000_000}
	c := u.cluster()
	throughAnIndex(u, c, plan)
	hiveTables(u, c, plan)
	indexAsTable(u, c, plan)

	text, err := json.Marshal(plan)
	u.ok(err)
	u.write("plan.json", string(text))
	var answers map[string]string
	u.ok(json.Unmarshal([]byte(testenv.Python(t, "testdata/readers.py", u.dir, testenv.Fetch(t, "hive-json"))), &answers))
	for i, query := range plan.Queries {
		u.equal(query+"\n"+answers[query], query+"\n"+plan.answers[i])
	}
}

func mixedRows(count int) string {
	random, rows := rand.New(rand.NewPCG(1, 2)), strings.Builder{}
	notes := []string{"加急", `""`, `"螺丝, 不锈钢"`, `"27"" 🖥"`, `a\b`}
	for i := range count {
		at := time.Unix(1_000_000_000+random.Int64N(1e9), 0).UTC()
		fields := []string{
			fmt.Sprint(9_000_000_000_000_000_000 + int64(i)*7), fmt.Sprint(-random.Int64()), fmt.Sprint(random.IntN(1000)),
			fmt.Sprintf("%06d", random.IntN(5000)), []string{"春城", "上海", "Oslo"}[i%3], notes[random.IntN(len(notes))],
			fmt.Sprintf("%d.%02d", random.Int64N(1e16), random.IntN(100)), fmt.Sprintf("-%d.%06d", 1+random.IntN(9), random.IntN(1e6)),
			fmt.Sprint(i%2 == 0), at.Format(time.DateOnly), at.Format(time.DateTime), fmt.Sprintf("%s.%03d123", at.Format(time.DateTime), random.IntN(1000)),
		}
		fields[1+random.IntN(len(fields)-1)] = ""
		rows.WriteString(strings.Join(fields, ",") + "\n")
	}
	return rows.String()
}

// throughAnIndex takes rows from HDFS to an index and back, by the jobs that init writes.
func throughAnIndex(u *user, c cluster, plan *peerPlan) {
	const header = "id,balance,quantity,zip,city,note,amount,rate,paid,day,ordered_at,paid_at\n"
	server, index := u.index()
	rows := mixedRows(plan.Rows)
	u.write("million.csv", header+rows)
	c.put("million.csv", header+rows)
	u.move(c.url+"/million.csv", server+"/"+index)
	u.move(server+"/"+index, c.url+"/million")
	plan.DDL = append(plan.DDL, u.sluice(0, "ddl", "job.json").stdout)
	u.contains(plan.DDL[0], "`id` bigint", "`zip` string", "`amount` decimal(38,2)", "`paid` boolean", "`day` date", "`paid_at` timestamp")
	for _, name := range c.list("million") {
		if !strings.HasSuffix(name, ".ok") {
			content, err := c.client.ReadFile(c.dir + "/million/" + name)
			u.ok(err)
			u.write("million/"+name, string(content))
		}
	}
	u.job("back.json", "", entry(fromFiles(c.url+"/million", `"fileType": "parquet"`), toFiles("back", `"fileType": "csv"`)))
	u.run(0, "back.json")
	got, want := sortedLines(u.read("back/part__*")), sortedLines(rows)
	u.equal(len(got), len(want))
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			u.Fatalf("%q came back as %q", want[i], got[i])
		}
	}
}

func hiveTables(u *user, c cluster, plan *peerPlan) {
	u.write("rows.json", `{"id":9007199254740993,"name":"春,\"a\"\\","price":-4.5,"at":"2031-03-04 05:06:07.123","tags":["x","y"],"m":{"p":1},"s":{"a":1,"b":"z"},"dt":"a/b"}
{"id":2,"dt":"c"}
{"id":3,"name":"plain","price":1234567890123456.78,"tags":["z"],"dt":"c"}`)
	flat := []string{"id bigint", "name string", "price decimal(18,2)", "at timestamp", "dt string"}
	nested := slices.Insert(slices.Clone(flat), 4, "tags array<string>", "m map<string,int>", "s struct<a:int,b:string>")
	for format, columns := range map[string][]string{"text": nested, "json": nested, "parquet": nested, "csv": flat} {
		var list []string
		for _, column := range columns {
			name, hiveType, _ := strings.Cut(column, " ")
			list = append(list, fmt.Sprintf(`{"name": %q, "type": %q}`, name, hiveType))
		}
		settings := fmt.Sprintf(`"fileType": %q, "partitionBy": "dt"`, format)
		if format == "text" {
			settings += `, "fieldDelimiter": "\u0001"`
		}
		table := "as_" + format
		u.job("job.json", "", entry(fromFiles("rows.json", `"column": [`+strings.Join(list, ",")+`]`), toFiles(c.url+"/"+table, settings)))
		u.run(0, "job.json")
		plan.DDL = append(plan.DDL, u.sluice(0, "ddl", "job.json").stdout)

		plan.ask("SELECT id, name, price, dt FROM "+table+" WHERE dt = 'a/b'", `9007199254740993|春,"a"\|-4.50|a/b`)
		plan.ask("SELECT `at` FROM "+table+" WHERE name LIKE '春%'", map[bool]string{true: "2031-03-04T05:06:07.123", false: "2031-03-04 05:06:07.123"}[format == "json"])
		plan.ask("SELECT price FROM "+table+" WHERE id = 3", "1234567890123456.78")
		if format == "csv" { // Hive's CSV reader has no null
			plan.ask("SELECT id FROM "+table+" WHERE name = ''", "2")
			continue
		}
		plan.ask("SELECT id FROM "+table+" WHERE name IS NULL AND price IS NULL AND tags IS NULL AND s IS NULL", "2")
		plan.ask("SELECT tags, m, s FROM "+table+" WHERE price IS NOT NULL", "[x, y]|{p -> 1}|{1, z}\n[z]|NULL|NULL")
	}
}

func indexAsTable(u *user, c cluster, plan *peerPlan) {
	server, index := u.index()
	u.load(server, index, `{"orderId":9007199254740993,"shelfCode":"s9","tags":["a","b"],"soldAt":"2031-03-04T05:06:07Z","buyer":{"cityName":"春城"}}`,
		`{"orderId":2,"tags":"c"}`)
	job := append(defined("es", server, "index", index, "hdfs", c.fs, "warehouse", c.dir), testenv.Root(u)+"/jobs/azkaban/index-to-hive.json")
	u.run(0, job...)
	plan.DDL = append(plan.DDL, u.sluice(0, append([]string{"ddl", "--table", "exported"}, job...)...).stdout)
	plan.ask("SELECT orderid, shelfcode, tags, soldat, get_json_object(buyer, '$.cityName') AS city FROM exported", "2|NULL|[c]|NULL|NULL\n9007199254740993|s9|[a, b]|2031-03-04 13:06:07|春城")
}
