package e2e

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/test/testenv"
)

// examples has a test for each job file, or directory of them, in jobs/.
var examples = map[string]func(u *user, job string){
	"quickstart.json": func(u *user, job string) {
		r := u.run(0, job)
		u.equal(r.Records, "{20 17 0 3}")
		u.equal(len(u.dirtyLines(u.read(r.Dirty.File))), 3)
		u.equal(slices.Contains(slices.Collect(maps.Keys(u.files("out"))), u.path("out/quickstart/orders.ok")), true)
		u.contains(u.sluice(0, job).stderr, "Dirty file", u.state)
	},
	"stream.json": func(u *user, job string) {
		u.equal(u.sluice(0, job).stdout, strings.Repeat("你好, sluice\t42\ttrue\n", 6))
	},
	"transform.json": func(u *user, job string) {
		u.equal(u.sluice(0, job).stdout, "7212****4004\t北京\t2\t2492.68\t1246.34\n7212****4016\t北京\t2\t2485.42\t1242.71\n")
	},
	"hive-to-index.json": func(u *user, job string) {
		server, index := loadExample(u, job, "posts/000000_0")
		u.equal(u.documents(server, index), map[string]string{
			"1": `{"id":1,"headline":"Hello, Hive","kind":"news"}`,
			"2": `{"id":2,"headline":"春城无处不飞花","kind":"poem"}`,
			"3": `{"id":3,"headline":null,"kind":"news"}`,
		})
	},
	"json-to-index.json": func(u *user, job string) {
		server, index := loadExample(u, job, "posts.jsonl")
		lines := strings.Split(u.read("jobs/data/posts.jsonl"), "\n")
		u.equal(u.documents(server, index), map[string]string{"101": lines[0], "102": lines[1], "103": lines[2]})
	},
	"index-per-kind.json": func(u *user, job string) {
		server, index := loadExample(u, job, "posts/000000_0")
		u.equal(slices.Sorted(maps.Keys(u.documents(server, index+"-news"))), "[1 3]")
		u.equal(slices.Sorted(maps.Keys(u.documents(server, index+"-poem"))), "[2]")
	},
	"query-to-json.json": func(u *user, job string) {
		server, index := u.index()
		c := u.cluster()
		u.load(server, index, `{"title":"Merry weather"}`, `{"title":"Rain"}`)
		r := u.run(0, append(defined("es", server, "index", index, "q", "title:me*", "hdfs", c.fs, "path", c.dir), job)...)
		u.equal(r.Records.Written, 1)
		u.contains(c.read(""), `"_id":"0"`, `"_source":{"title":"Merry weather"}`)
	},
	"wedata.json": func(u *user, job string) {
		c := u.cluster()
		c.put("in/20260303/a.txt", "a,1\nnull,2\n春,3\n")
		// The first NameNode is down, and the job names it as defaultFS.
		u.run(0, append(defined("nn1", deadAddress(u), "nn2", strings.TrimPrefix(c.fs, "hdfs://"), "from", c.dir+"/in", "to", c.dir+"/out"), "--time", "2026-03-04", job)...)
		u.equal(c.read("out"), "a\nnull\n春\n")
		u.contains(c.list("out")[0], "ids_20260303__", ".txt")
	},
	"demo": func(u *user, dir string) {
		server, index := u.index()
		c := u.cluster()
		u.env = append(u.env, "SLUICE="+u.binary, "DEMO_DIR="+c.dir, "DEMO_INDEX="+index, "SLUICE_TEST_HDFS="+c.fs, "SLUICE_TEST_ES="+server)
		shown := u.start(filepath.Join(testenv.Root(u), dir, "run.sh")).ends(0).stdout
		u.contains(shown, "orders.ok", "72123456789012340", "decimal(12,2)")
		u.equal(len(u.documents(server, index)), 20)
	},
	"archive": func(u *user, dir string) {
		server, index := u.index()
		c := u.cluster()
		variables := defined("hdfs", c.fs, "path", c.dir, "es", server, "index", index)
		u.run(0, append(variables, dir+"/store.json")...)
		var refunds []string
		for id, document := range u.documents(server, index) {
			if strings.Contains(document, `"refund"`) {
				refunds = append(refunds, id+"\t")
			}
		}
		fetched := u.sluice(0, append(variables, dir+"/fetch.json")...).stdout
		u.equal(strings.Count(fetched, "\n"), max(1, len(refunds)))
		u.contains(fetched, refunds...)
	},
	"azkaban": nightlyFlow,
}

// inClone gives a user the project's jobs, as in a clone.
func inClone(t *testing.T) *user {
	t.Helper()
	u := newUser(t)
	u.ok(os.CopyFS(u.path("jobs"), os.DirFS(filepath.Join(testenv.Root(t), "jobs"))))
	return u
}

func TestExamples(t *testing.T) {
	entries, err := os.ReadDir(filepath.Join(testenv.Root(t), "jobs"))
	if err != nil {
		t.Fatal(err)
	}
	for _, e := range entries {
		if name := e.Name(); name != "data" && name != "README.md" {
			t.Run(name, func(t *testing.T) {
				u := inClone(t)
				u.contains(u.read("jobs/README.md"), "("+name+")")
				if examples[name] == nil {
					t.Fatal("this example has no test")
				}
				examples[name](u, "jobs/"+name)
			})
		}
	}
}

// loadExample runs a job twice on a file of jobs/data, since a rerun must add nothing.
func loadExample(u *user, job, data string) (server, index string) {
	server, index = u.index()
	c := u.cluster()
	c.put("000000_0", u.read("jobs/data/"+data))
	for range 2 {
		u.run(0, append(defined("hdfs", c.fs, "path", c.dir, "es", server, "index", index), job)...)
	}
	return server, index
}

// deadAddress is a proxy of the test's own that cuts every connection.
func deadAddress(u *user) string {
	return testenv.TCPProxy(u, strings.TrimPrefix(testenv.HDFS(u), "hdfs://"), func(int) testenv.Fault {
		return testenv.Fault{Kind: testenv.Cut, Upload: true}
	})
}

func (u *user) properties(name string) map[string]string {
	found := map[string]string{}
	for line := range strings.Lines(u.read(name)) {
		if key, value, ok := strings.Cut(strings.TrimSpace(line), "="); ok && line[0] != '#' {
			found[key] = value
		}
	}
	return found
}

// nightlyFlow runs the command of each of the flow's jobs, with its properties filled in.
func nightlyFlow(u *user, dir string) {
	server, prefix := u.index()
	c := u.cluster()
	u.dir = u.path(dir)
	tables := strings.Split(u.properties("nightly.job")["dependencies"], ",")
	u.equal(len(tables), 7)
	for _, table := range tables {
		values := u.properties("site.properties")
		for key, value := range map[string]string{"es": server, "index.prefix": prefix, "hdfs": c.fs, "warehouse": c.dir} {
			u.equal(values[key] != "", true)
			values[key] = value
		}
		maps.Copy(values, u.properties(table+".job"))
		values["azkaban.flow.execid"] = "42"
		command := strings.Fields(os.Expand(u.properties(values["flow.name"] + ".job")["command"], func(key string) string { return values[key] }))

		u.load(server, prefix+table, fmt.Sprintf(`{"tableName":%q}`, table))
		c.put(prefix+table+"/000000_0", "yesterday's")
		u.sluice(0, command[1:]...)
		u.equal(len(c.list(prefix+table)), 2) // the new file and the marker
		u.job("show.json", "", entry(fromFiles(c.url+"/"+prefix+table, `"column": ["tablename"]`), plugin("streamwriter", "")))
		u.equal(u.sluice(0, "show.json").stdout, table+"\n")
	}
}

var shellBlock = regexp.MustCompile("(?s)```(?:sh|bash|shell|console)\n(.*?)```")

func TestReadmeCommands(t *testing.T) {
	u, root := newUser(t), testenv.Root(t)
	for _, name := range []string{"cmd", "engine", "plugins", "jobs", "test", "go.mod", "go.sum", "Makefile"} {
		u.ok(u.start("cp", "-R", filepath.Join(root, name), ".").Wait())
	}
	// These would start this test again, or servers of their own. TestExamples runs the demo's script.
	slow := regexp.MustCompile(`(?m)^make (test|lint|bench|demo)\b`)
	blocks := shellBlock.FindAllStringSubmatch(u.read(filepath.Join(root, "README.md")), -1)
	if len(blocks) == 0 {
		t.Fatal("the README has no commands")
	}
	u.env = append(u.env, "GOFLAGS=-trimpath", "CGO_ENABLED=0") // so that both builds share the cache
	for _, block := range blocks {
		u.start("sh", "-exc", slow.ReplaceAllString(block[1], "make -n $1")).ends(0)
	}
}
