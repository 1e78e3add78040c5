package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestOneBadRowPublishesNothing(t *testing.T) {
	for name, badRow := range map[string]int{"at the top": 3, "in a later range": 43_210} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			c := u.cluster()
			var content strings.Builder
			content.WriteString("id,n,note\n")
			badLine := 0
			for row := range 50_000 {
				switch {
				case row == badRow:
					badLine = strings.Count(content.String(), "\n") + 1
					content.WriteString("7,n/a,bad\n")
				case row%100 == 0:
					content.WriteString("7,1,\"two\nlines\"\n\n")
				default:
					fmt.Fprintf(&content, "%d,1,plain\n", row)
				}
			}
			c.put("in.csv", content.String())
			c.put("out/part__old", "old")
			u.job("job.json", `"speed": {"channel": 4}`, entry(fromFiles(c.url+"/in.csv", typed+`, "splitSize": "64kb"`), toFiles(c.url+"/out", replaced)))

			r := u.run(3, "job.json")
			u.equal(r.Tasks.Total > 5, true)
			u.equal(fmt.Sprint(c.list("out"), c.read("out")), "[part__old]old")
			lines := u.dirtyLines(u.read(r.Dirty.File))
			if len(lines) != 1 {
				t.Fatalf("the dirty file has %v", lines)
			}
			d := lines[0]
			u.equal([]any{d.Source, d.Line, d.Column, d.Cause, string(d.Record)}, []any{c.url + "/in.csv", badLine, "n", "not-a-number", `"7,n/a,bad"`})
			info, err := os.Stat(r.Dirty.File)
			u.ok(err)
			u.equal(info.Mode().Perm(), "-rw-------")
		})
	}
}

func TestReplayAddsOnlyTheDirtyRecords(t *testing.T) {
	const columns = `"column": [{"name": "id", "type": "bigint"}, {"name": "n", "type": "${type}"}]`
	const csv, first, second = "id,n\n1,2\n2,3000000000\n", `{"id":1,"n":2}`, `{"id":2,"n":3000000000}`
	for name, source := range map[string]func(u *user) string{
		"csv":  func(u *user) string { u.write("in.csv", csv); return fromFiles("in.csv", columns) },
		"json": func(u *user) string { u.write("in.json", first+"\n"+second); return fromFiles("in.json", columns) },
		"parquet": func(u *user) string {
			u.write("in.csv", csv)
			u.move("in.csv", "in")
			return fromFiles("in", columns)
		},
		"index": func(u *user) string {
			server, index := u.index()
			u.load(server, index, first, second)
			return plugin("esreader", `"endpoint": %q, "index": %q, %s`, server, index, columns)
		},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			c := u.cluster()
			dirty := c.url + "/dirty/run.jsonl"
			u.job("job.json", `"errorLimit": 1`, entry(source(u), toFiles("out", replaced)))
			u.equal(u.run(0, "job.json", "-D", "type=int", "--dirty", dirty).Dirty.File, dirty)
			u.equal(u.dirtyLines(c.read("dirty"))[0].Cause, "out-of-range")
			u.equal(u.run(0, "job.json", "-D", "type=bigint", "--replay", dirty).Records, "{1 1 0 0}")
			u.equal(sortedLines(u.read("out/part__*")), sortedLines("1,2\n2,3000000000\n"))
		})
	}
}

func TestReplayOfAMendedRecord(t *testing.T) {
	u := newUser(t)
	u.write("in.csv", "id,n\n1,2\n2,3,4\n")
	u.job("job.json", `"errorLimit": 1`, entry(fromFiles("in.csv", typed), toFiles("out", replaced)))
	u.run(0, "job.json", "--dirty", "dirty.jsonl")
	u.write("dirty.jsonl", strings.Replace(u.read("dirty.jsonl"), "2,3,4", "2,34", 1))
	u.run(0, "job.json", "--replay", "dirty.jsonl")
	u.equal(sortedLines(u.read("out/part__*")), sortedLines("1,2\n2,34\n"))
}

func TestMaskedValueIsOnlyInTheDirtyFile(t *testing.T) {
	const phone = "13800138000"
	u := newUser(t)
	u.write("in.csv", "id,phone\nx,"+phone+"\n"+phone+",1,2\n1,"+phone+"\n2,"+phone+"\n3,"+phone+"\n")
	u.job("job.json", `"errorLimit": 2`, fmt.Sprintf(`{"reader": %s, "transformer": [%s], "writer": %s}`,
		fromFiles("in.csv", `"column": [{"name": "id", "type": "int"}, "phone"]`), plugin("dx_replace", `"column": "phone", "paras": ["3", "4", "****"]`), toFiles("out", replaced)))
	ran, previewed := u.sluice(0, "job.json", "--dirty", "dirty.jsonl", "--report", "r/r.json", "--report", "r/r.html"), u.sluice(0, "preview", "job.json")
	u.equal(strings.Contains(fmt.Sprint(ran, previewed, u.files("r"), u.files("out")), phone), false)
	u.contains(u.read("dirty.jsonl"), phone)
}
