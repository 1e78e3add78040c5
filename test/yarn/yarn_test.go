package yarn_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/colinmarc/hdfs/v2"

	"github.com/sluice/sluice/engine/enginetest"
	"github.com/sluice/sluice/engine/report"
	"github.com/sluice/sluice/test/testenv"
)

// The submitter is not the account that the NodeManagers run as, which HDFS would let do anything.
const (
	submitter = "etl"
	home      = "/user/" + submitter
)

type grid struct {
	cluster
	*testenv.Servers
	state string
}

func TestOnYARN(t *testing.T) {
	servers := testenv.Start(t, "hdfs", "yarn:2")
	me, err := user.Current()
	must(t, err)
	client, err := hdfs.NewClient(hdfs.ClientOptions{Addresses: []string{servers.Get("NAMENODES")}, User: me.Username})
	must(t, err)
	defer func() { _ = client.Close() }()
	for _, dir := range []string{home, "/tmp"} {
		must(t, client.MkdirAll(dir, 0o755))
		must(t, client.Chown(dir, submitter, submitter))
	}
	g := grid{cluster{client, servers.Get("HDFS")}, servers, filepath.Dir(servers.Get("HADOOP_CONF"))}

	t.Run("same as a local run", g.sameAsLocal)
	t.Run("limit passed by the sum", func(t *testing.T) { g.overLimit(t, 3, 4) })
	t.Run("limit passed by one worker", func(t *testing.T) { g.overLimit(t, 1, 2) })
	t.Run("failure of a worker", g.workerFails)
	t.Run("stopped and resumed", g.stoppedAndResumed)
}

func (g grid) shell(t *testing.T, env ...string) shell {
	return newShell(t, append(env, "HADOOP_USER_NAME="+submitter, "SLUICE_TEST_HADOOP_CONF="+g.Get("HADOOP_CONF"),
		"PATH="+filepath.Dir(g.Get("MAPRED"))+":"+os.Getenv("PATH"))...)
}

func submit(s shell, more ...string) *process {
	return s.start(append([]string{"run", "job.json", "--on", "yarn", "--workers", "2", "--report", "report.json", "--dirty", "dirty.jsonl"}, more...)...)
}

var receiptName = regexp.MustCompile(`^entry(\d+)\.task-.*-(\d+)\.json$`)

// receipts returns the finished tasks of an entry, which counts from 1.
func receipts(c cluster, work string, entry int) (tasks []int) {
	for _, name := range c.names(work) {
		if m := receiptName.FindStringSubmatch(name); m != nil && m[1] == strconv.Itoa(entry) {
			task, _ := strconv.Atoi(m[2])
			tasks = append(tasks, task)
		}
	}
	return tasks
}

// finished counts the receipts of one of two shares.
func (g grid) finished(entry, share int) (count int) {
	for _, work := range g.names(home + "/.sluice") {
		for _, task := range receipts(g.cluster, home+"/.sluice/"+work, entry) {
			if task%2 == share {
				count++
			}
		}
	}
	return count
}

// processes returns the ids of those that run in this set's directory.
func (g grid) processes() (ids []int) {
	links, _ := filepath.Glob("/proc/[0-9]*/cwd")
	for _, link := range links {
		if dir, _ := os.Readlink(link); strings.HasPrefix(dir+"/", g.state+"/") {
			id, _ := strconv.Atoi(filepath.Base(filepath.Dir(link)))
			ids = append(ids, id)
		}
	}
	return ids
}

func procFile(id int, name string) []byte {
	content, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", id, name))
	return content
}

func (g grid) workers() []int {
	return slices.DeleteFunc(g.processes(), func(id int) bool { return !bytes.HasSuffix(procFile(id, "cmdline"), []byte("\x00yarn-worker\x00")) })
}

// killContainer ends all the processes of the container that runs one of two shares.
func (g grid) killContainer(t *testing.T, share int) {
	for _, id := range g.workers() {
		if first := bytes.Contains(procFile(id, "environ"), []byte("mapreduce_map_input_start=0\x00")); first == (share == 0) {
			group, err := syscall.Getpgid(id)
			must(t, err)
			if !slices.Contains(g.processes(), group) {
				t.Fatalf("the group of worker %d is not one of this set's", id)
			}
			must(t, syscall.Kill(-group, syscall.SIGKILL))
			return
		}
	}
	t.Fatalf("no container runs share %d", share)
}

type application struct{ ID, User, FinalStatus string }

func (g grid) lastApplication(t *testing.T) application {
	var reply struct{ Apps struct{ App []application } }
	testenv.JSON(t, http.MethodGet, g.Get("YARN")+"/ws/v1/cluster/apps", nil, &reply)
	return slices.MaxFunc(reply.Apps.App, func(a, b application) int { return strings.Compare(a.ID, b.ID) })
}

// sameAsLocal has one job go from files to an index, from an index to Parquet and from text to Parquet.
func (g grid) sameAsLocal(t *testing.T) {
	const count = 8000
	secrets := []string{"secret-in-the-job", "secret-in-the-environment", "secret-in-a-file", "secret-in-a-site-file", "secret-in-a-variable"}
	g.put(t, home+"/rows.csv", text(rows(count, 10, 1010)))
	source := loadIndex(t, rows(count))
	s := g.shell(t, "SECRET="+secrets[1])
	s.write("token", secrets[2])
	s.write("site.xml", fmt.Sprintf(`<configuration><property><name>key</name><value>%s</value></property></configuration>`, secrets[3]))
	headers := object{"headers": object{"X-A": secrets[0], "X-B": "${env:SECRET}", "X-C": "${file:token}", "X-D": "${given}"}}

	run := func(name string, recordRate int, do func(flags ...string)) (results []report.Records, records [][]string) {
		index, dir := testenv.Index(t, testenv.Search(t)), home+"/"+name
		files := csvReader(g.url, home+"/rows.csv", 1000, object{"hdfsSitePath": "site.xml"})
		s.job(object{"errorLimit": object{"record": 2}, "speed": object{"channel": 1, "record": recordRate}},
			files, indexWriter(t, index, headers),
			indexReader(t, source, object{"keepAlive": "5s"}), parquetWriter(g.url, dir+"/index"),
			files, parquetWriter(g.url, dir+"/text"))
		do("-D", "given="+secrets[4])
		for _, entry := range s.report().Jobs {
			results = append(results, entry.Records)
		}
		dirty, err := os.ReadFile(filepath.Join(s.dir, "dirty.jsonl"))
		must(t, err)
		equal(t, "work directories", g.names(home+"/.sluice"), nil)
		return results, [][]string{indexRows(t, index), g.parquetRows(t, dir+"/index"), g.parquetRows(t, dir+"/text"), {string(dirty)}}
	}
	wantCounts, wantRecords := run("local", 0, func(flags ...string) {
		s.run(0, append(flags, "job.json", "--report", "report.json", "--dirty", "dirty.jsonl")...)
	})
	equal(t, "local rows", []int{len(wantRecords[0]), len(wantRecords[1]), len(wantRecords[2])}, []int{count - 2, count, count - 2})

	counts, records := run("whole", 800, func(flags ...string) {
		// Each worker runs for longer than this time-out.
		p := submit(s, append(flags, "--hadoop-conf", "mapreduce.task.timeout=20000", "--hadoop-conf", "mapreduce.task.timeout.check-interval-ms=1000")...)
		p.reaches("both workers run", func() bool { return g.finished(1, 0) > 0 && g.finished(1, 1) > 0 })
		g.searchFor(t, secrets)
		s.says(4, "already running", append(flags, "job.json", "--on", "yarn")...)
		if said := p.exits(0); strings.Contains(said, "ended early") || reveals([]byte(said), secrets...) {
			t.Errorf("a worker was lost, or a secret shown:\n%s", said)
		}
	})
	equal(t, "counts", counts, wantCounts)
	equal(t, "records", records, wantRecords)
	equal(t, "application's user", g.lastApplication(t).User, submitter)
	file, err := g.Stat(home + "/whole/text/" + g.names(home + "/whole/text")[0])
	must(t, err)
	equal(t, "files' owner", file.(*hdfs.FileInfo).Owner(), submitter)

	counts, records = run("killed", 1300, func(flags ...string) {
		p := submit(s, flags...)
		const share = 0
		for entry := range 3 {
			p.reaches("a share is midway", func() bool { return g.finished(entry+1, share) > 0 })
			g.killContainer(t, share)
			if g.finished(entry+1, share) == 4 {
				t.Errorf("the kill came too late for entry %d", entry+1)
			}
		}
		equal(t, "lost workers", strings.Count(p.exits(0), "ended early"), 3)
	})
	equal(t, "counts after kills", counts, wantCounts)
	equal(t, "records after kills", records, wantRecords)
}

// overLimit gives each of two workers two dirty records.
func (g grid) overLimit(t *testing.T, limit, fewestDirty int) {
	s, dir := g.shell(t), fmt.Sprintf("%s/limit-%d", home, limit)
	g.put(t, dir+".csv", text(rows(2000, 10, 20, 1010, 1020)))
	s.job(object{"errorLimit": object{"record": limit}}, csvReader(g.url, dir+".csv", 1000), parquetWriter(g.url, dir))
	if said := submit(s).exits(report.ExitErrorLimit); strings.Contains(said, "ended early") {
		t.Errorf("a worker was run again:\n%s", said)
	}
	result, dirty := s.report(), enginetest.ReadDirty(t, filepath.Join(s.dir, "dirty.jsonl"))
	if !result.ErrorLimit.Exceeded || result.Records.Written != 0 || len(dirty) < fewestDirty || int64(len(dirty)) != result.Records.Dirty {
		t.Errorf("%d dirty lines, and the report has %+v and %+v", len(dirty), result.Records, result.ErrorLimit)
	}
	equal(t, "published", g.names(dir), nil)
	equal(t, "work directories", g.names(home+"/.sluice"), nil)
}

func (g grid) workerFails(t *testing.T) {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	fmt.Fprint(packer, text(rows(400000)))
	must(t, packer.Close())
	g.put(t, home+"/cut.csv.gz", packed.String()[:packed.Len()-100])
	s := g.shell(t)
	s.job(nil, csvReader(g.url, home+"/cut.csv.gz", 1000), parquetWriter(g.url, home+"/cut"))
	hadoop, err := exec.Command(filepath.Join(testenv.Root(t), "test/servers/fetch"), "hadoop").Output()
	must(t, err)
	jars, err := filepath.Glob(strings.TrimSpace(string(hadoop)) + "/lib/hadoop-streaming*.jar")
	must(t, err)
	said := submit(s, "--hadoop", g.Get("MAPRED"), "--streaming-jar", jars[0]).exits(report.ExitFailed)
	if message := s.report().Error; !strings.HasPrefix(message, "worker 0/1 on ") || !strings.Contains(message, "cut.csv.gz") || strings.Contains(said, "ended early") {
		t.Errorf("the failure was told as:\n%s", said)
	}
	equal(t, "published", g.names(home+"/cut"), nil)
}

func (g grid) stoppedAndResumed(t *testing.T) {
	s := g.shell(t)
	g.put(t, home+"/slow.csv", text(rows(8000)))
	plugins := []object{csvReader(g.url, home+"/slow.csv", 200), parquetWriter(g.url, home+"/slow")}
	s.job(object{"speed": object{"channel": 1, "record": 100}}, plugins...)
	p := submit(s)
	p.reaches("a task is finished", func() bool { return g.finished(1, 0) > 0 })
	must(t, p.Process.Signal(syscall.SIGTERM))
	p.exits(143)
	await(t, "the application's end", func() bool { return g.lastApplication(t).FinalStatus != "UNDEFINED" && len(g.workers()) == 0 })
	equal(t, "application", g.lastApplication(t).FinalStatus, "KILLED")

	s.job(nil, plugins...)
	submit(s).exits(0)
	if tasks := s.report().Tasks; tasks.Resumed == 0 || tasks.Resumed == tasks.Total {
		t.Errorf("tasks: %+v", tasks)
	}
	equal(t, "rows", g.parquetRows(t, home+"/slow"), rows(8000))
	equal(t, "work directories", g.names(home+"/.sluice"), nil)
}
