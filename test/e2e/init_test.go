package e2e

import (
	"net/url"
	"strings"
	"testing"

	"golang.org/x/text/encoding/simplifiedchinese"

	"github.com/sluice/sluice/test/testenv"
)

// move runs what init prints, with no edit.
func (u *user) move(from, to string) {
	u.Helper()
	job := u.sluice(0, "init", "--from", from, "--to", to).stdout
	u.write("job.json", job)
	u.run(0, "job.json")
}

func TestUnfamiliarFileGoesIntoAnIndexAndOnToHive(t *testing.T) {
	u := newUser(t)
	server, index := u.index()
	c := u.cluster()
	saved, err := simplifiedchinese.GBK.NewEncoder().String("三月订单;;;;;;\r\n" +
		"Order No.;pk;客户;Amount;Shipped;Paid At;Gift\r\n" +
		"00017;1;\"张; 三\";1.234,50;13.03.2026;2026-03-04 05:06:07;TRUE\r\n" +
		"00018;1;李四;1234567890123456,78;01.04.2026;;false\r\n")
	u.ok(err)
	c.put("in/订单.csv", saved)

	u.move(c.url+"/in", server+"/"+index)
	var sum struct {
		Aggregations struct{ Least struct{ Value float64 } }
	}
	testenv.JSON(t, "POST", server+"/"+index+"/_search", `{"aggs":{"least":{"min":{"field":"Amount"}}}}`, &sum)
	u.equal(sum.Aggregations.Least.Value, 1234.5)

	u.move(server+"/"+index, c.url+"/hive")
	u.contains(u.sluice(0, "ddl", "job.json").stdout, "`order_no` string", "`amount` decimal(38,2)", "`shipped` date", "`paid_at` timestamp", "PARQUET")

	u.move(c.url+"/hive", "back.csv")
	u.equal(sortedLines(u.read("back.csv/part__*")), sortedLines("order_no,pk_,客户,amount,shipped,paid_at,gift\n"+
		"00017,1,张; 三,1234.50,2026-03-13,2026-03-04 05:06:07,true\n00018,1,李四,1234567890123456.78,2026-04-01,,false\n"))
}

func TestDocumentsKeepTheirSourceIDAndRouting(t *testing.T) {
	u := newUser(t)
	server, index := u.index()
	c := u.cluster()
	testenv.JSON(t, "PUT", server+"/"+index, `{"settings":{"number_of_shards":2}}`, nil)
	testenv.JSON(t, "PUT", server+"/"+index+"/_doc/a%2F1?routing=r7", `{"z":1.10,"n":9007199254740993,"s":"\u6625\n{\"index\":{}}"}`, nil)
	u.load(server, index, `{"n":null,"o":{"list":[1,2]}}`, `{}`)

	u.move(server+"/"+index, c.url+"/dump.jsonl.gz")
	u.move(c.url+"/dump.jsonl.gz", server+"/"+index+"-files")
	u.move(server+"/"+index, server+"/"+index+"-direct")
	for _, copied := range []string{index + "-files", index + "-direct"} {
		u.equal(u.documents(server, copied), u.documents(server, index))
		_, reply := testenv.Request(t, "GET", server+"/"+copied+"/_doc/a%2F1?routing=r7", nil)
		u.contains(string(reply), `"_routing":"r7"`)
	}
}

func TestNoSecretIsShownOrSaved(t *testing.T) {
	u := newUser(t)
	secure := testenv.SearchTLS(t)
	index := testenv.Index(t, secure.URL)
	login := func(password string) string {
		return strings.Replace(secure.URL, "://", "://"+url.UserPassword(secure.User, password).String()+"@", 1)
	}
	const wrong = "wrong-s3cret"
	var shown []string
	see := func(code int, args ...string) string {
		t.Helper()
		e := u.sluice(code, args...)
		shown = append(shown, e.stdout, e.stderr)
		return e.stdout
	}
	u.write("in.csv", "id,n\n1,2\n")
	job := see(0, "init", "--from", "in.csv", "--to", login(secure.Password)+"/"+index, "--ca-file", secure.CAFile)
	u.contains(job, `"password": "${env:SLUICE_TO_PASSWORD}"`)
	u.write("job.json", job)
	u.write("in.csv", "id,n\n1,2\n2,x\n")
	reports := []string{"-L", "debug", "--report", "kept/r.json", "--report", "kept/r.html", "--metrics", "kept/m.prom"}
	attempt := func(checked, ran int, args ...string) {
		t.Helper()
		see(checked, append([]string{"check"}, args...)...)
		see(ran, append(append([]string{"run"}, reports...), args...)...)
		see(ran, append([]string{"run", "--log-format", "json"}, args...)...)
		shown = append(shown, u.read("kept/*"))
		for _, content := range u.files(u.state) {
			shown = append(shown, content)
		}
	}
	u.env = append(u.env, "SLUICE_TO_PASSWORD="+wrong)
	attempt(1, 1, "job.json")
	u.env = append(u.env, "SLUICE_TO_PASSWORD="+secure.Password)
	attempt(0, 3, "job.json")

	u.write("in.csv", "id,n\n1,2\n")
	see(0, "run", "job.json")
	see(1, "init", "--from", login(wrong)+"/"+index, "--to", "out", "--ca-file", secure.CAFile)
	see(0, "init", "--from", login(secure.Password)+"/"+index, "--to", "out", "--ca-file", secure.CAFile)
	u.job("url.json", "", entry(plugin("esreader", `"endpoint": "${es}", "index": %q, "caFile": %q`, index, secure.CAFile), toFiles("kept/../out", `"writeMode": "append"`)))
	attempt(1, 1, "url.json", "-D", "es="+login(wrong))
	attempt(0, 0, "url.json", "-D", "es="+login(secure.Password))
	u.write("broken.json", `{"job": {"content": {"writer": {"name": "eswriter", "parameter": {"password": "`+wrong+`" "index": 1}}}}}`)
	attempt(2, 2, "broken.json")

	for _, text := range shown {
		if strings.Contains(text, wrong) || strings.Contains(text, secure.Password) {
			t.Errorf("a password is in\n%.2000s", text)
		}
	}
}
