package yarn_test

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/sluice/sluice/engine/enginetest"
	"github.com/sluice/sluice/engine/report"
	"github.com/sluice/sluice/test/testenv"
)

func sharedCluster(t *testing.T) (cluster, string) {
	return cluster{testenv.HDFSClient(t), testenv.HDFS(t)}, testenv.HDFSDir(t)
}

func TestStepsAgreeOnPathsVariablesAndTime(t *testing.T) {
	const secret = "value-from-the-environment"
	planner, other := newShell(t, "NULL_TEXT="+secret), newShell(t, "NULL_TEXT="+secret)
	planner.write("in.csv", text(rows(4000, 5, 3005)))
	planner.job(object{"errorLimit": object{"record": 2}}, csvReader("file:///", "in.csv", 1000),
		plugin("hdfswriter", object{"defaultFS": "file:///", "path": "${to}/${timestamp_ms}", "fileType": "csv", "nullFormat": "${env:NULL_TEXT}"}))
	work := filepath.Join(planner.dir, "work")

	planner.says(0, "planned 4 tasks", "plan", "job.json", "--work", "work", "-D", "to=out")
	other.says(0, "share 0/2 is finished", "task", "--work", work, "--share", "0/2")
	other.says(1, "2 of 4 tasks have no receipt (1, 3)", "commit", "--work", work)
	newShell(t).says(2, "NULL_TEXT is not set", "task", "--work", work, "--share", "1/2")
	other.run(0, "task", "--work", "file://"+work, "--share", "1/2")
	files, err := filepath.Glob(work + "/*")
	must(t, err)
	for _, name := range files {
		if content, _ := os.ReadFile(name); reveals(content, secret) {
			t.Errorf("%s holds a value from the environment", name)
		}
	}
	other.run(0, "commit", "--work", work, "--report", "report.json", "--dirty", "dirty.jsonl")

	equal(t, "records", other.report().Records, report.Records{Read: 4000, Written: 3998, Dirty: 2})
	dirty := enginetest.ReadDirty(t, filepath.Join(other.dir, "dirty.jsonl"))
	equal(t, "dirty lines", []int64{dirty[0].Line, dirty[1].Line}, []int64{6, 3006})
	parts, err := filepath.Glob(planner.dir + "/out/*/*")
	must(t, err)
	var written []byte
	for _, part := range parts {
		content, err := os.ReadFile(part)
		must(t, err)
		written = append(written, content...)
	}
	equal(t, "output", string(written), text(slices.Delete(slices.Delete(rows(4000), 3005, 3006), 5, 6)))
	other.says(0, "Nothing to do", "commit", "--work", work)
}

func TestTheWorkDirectoryIsReachedWithTheJobsSettings(t *testing.T) {
	c, dir := sharedCluster(t)
	c.put(t, dir+"/in.csv", text(rows(10, 3)))
	service := object{"hadoopConfig": object{
		"dfs.nameservices": "own", "dfs.ha.namenodes.own": "a", "dfs.namenode.rpc-address.own.a": strings.TrimPrefix(c.url, "hdfs://"),
	}}
	s, work := newShell(t), "hdfs://own"+dir+"/work"
	s.job(object{"errorLimit": object{"record": 1}}, csvReader("hdfs://own", dir+"/in.csv", 100, service), parquetWriter("hdfs://own", dir+"/out", service))
	s.run(0, "plan", "job.json", "--work", work)
	s.run(0, "task", "job.json", "--work", work, "--share", "0/1")
	s.run(0, "commit", "--work", c.url+dir+"/work", "--dirty", "hdfs://own"+dir+"/dirty.jsonl")
	equal(t, "files", c.names(dir), []string{"dirty.jsonl", "in.csv", "out", "work"})
	info, err := c.Stat(dir + "/work")
	must(t, err)
	equal(t, "mode of the work directory", info.Mode().Perm(), 0o700)
}

// overtake runs a plan of one share to its end while a twin is held midway, and then lets the twin go on.
func overtake(s shell, c cluster, work string, holdOverCommit bool) {
	s.run(0, "plan", "job.json", "--work", c.url+work)
	task := []string{"task", "--work", c.url + work, "--share", "0/1"}
	twin := s.start(task...)
	twin.reaches("a first receipt", func() bool { return receipts(c, work, 1) != nil })
	must(s.T, twin.Process.Signal(syscall.SIGSTOP))
	first := s.start(task...)
	s.run(0, task...)
	commit := s.start("commit", "--work", c.url+work, "--report", "report.json")
	if holdOverCommit {
		commit.exits(0)
	}
	must(s.T, twin.Process.Signal(syscall.SIGCONT))
	for _, p := range []*process{commit, first, twin} {
		p.exits(0)
	}
	s.run(0, task...)
	equal(s.T, "records", s.report().Records, report.Records{Read: 4000, Written: 4000})
	equal(s.T, "work directory", c.names(work), []string{"entry1.committed.json", "job.json"})
}

var paced = object{"speed": object{"channel": 1, "record": 2000}}

func TestTwinsLeaveNothingAmongFiles(t *testing.T) {
	for _, after := range []bool{true, false} {
		c, dir := sharedCluster(t)
		c.put(t, dir+"/in.csv", text(rows(4000)))
		s := newShell(t)
		s.job(paced, csvReader(c.url, dir+"/in.csv", 500), parquetWriter(c.url, dir+"/out"))
		overtake(s, c, dir+"/work", after)
		equal(t, "rows", c.parquetRows(t, dir+"/out"), rows(4000))
	}
}

func TestTwinsLeaveNothingAmongIndices(t *testing.T) {
	for _, after := range []bool{true, false} {
		c, dir := sharedCluster(t)
		c.put(t, dir+"/in.csv", text(rows(4000)))
		s, index := newShell(t), testenv.Index(t, testenv.Search(t))
		s.job(paced, csvReader(c.url, dir+"/in.csv", 500), indexWriter(t, index))
		overtake(s, c, dir+"/work", after)
		equal(t, "rows", indexRows(t, index), rows(4000))
		var indices []struct{ Index string }
		testenv.JSON(t, http.MethodGet, testenv.Search(t)+"/_cat/indices/"+index+"*?format=json&expand_wildcards=all", nil, &indices)
		equal(t, "indices", len(indices), 1)
	}
}

func TestSharesReadOnePointInTime(t *testing.T) {
	c, dir := sharedCluster(t)
	s, index, work := newShell(t), loadIndex(t, rows(4000)), c.url+dir+"/work"
	s.job(nil, indexReader(t, index), parquetWriter(c.url, dir+"/out"))
	s.says(0, "planned 4 tasks", "plan", "job.json", "--work", work)
	for _, share := range []string{"0/2", "1/2"} {
		testenv.JSON(t, http.MethodPost, testenv.Search(t)+"/"+index+"/_bulk?refresh=true", strings.Repeat("{\"index\":{}}\n{\"id\":1}\n", 20), nil)
		s.run(0, "task", "--work", work, "--share", share)
	}
	s.run(0, "commit", "--work", work)
	equal(t, "rows", c.parquetRows(t, dir+"/out"), rows(4000))
	var stats struct {
		All struct{ Total struct{ Search object } } `json:"_all"`
	}
	testenv.JSON(t, http.MethodGet, testenv.Search(t)+"/"+index+"/_stats/search", nil, &stats)
	equal(t, "open contexts", stats.All.Total.Search["open_contexts"].(interface{ String() string }).String(), "0")
}

func TestRefusals(t *testing.T) {
	c, dir := sharedCluster(t)
	s := newShell(t, "PATH=", "HADOOP_HOME=")
	s.write("in.csv", text(rows(1)))
	s.job(nil, csvReader("file:///", "in.csv", 1), parquetWriter("file:///", "out"), csvReader("file:///", "out", 1), parquetWriter("file:///", "more"))
	s.says(2, "which an earlier entry writes", "plan", "job.json", "--work", "work")
	s.says(2, "holds no plan", "commit", "--work", "empty")
	s.says(2, "I from 0 to N-1", "task", "--work", "work", "--share", "2/2")
	s.says(2, "go with --on yarn", "run", "job.json", "--workers", "2")
	s.says(2, "use a path on HDFS", "run", "job.json", "--on", "yarn")
	s.write("work/job.json", `{"version": 99}`)
	s.says(1, "format 99", "task", "--work", "work", "--share", "0/1")
	s.says(1, "not written by sluice plan", "plan", "job.json", "--work", ".")

	s.job(nil, csvReader(c.url, dir, 1), parquetWriter(c.url, dir+"/out"))
	s.says(2, "name Hadoop's mapred or hadoop with --hadoop", "run", "job.json", "--on", "yarn")
	onYARN := []string{"run", "job.json", "--on", "yarn", "--hadoop", filepath.Join(testenv.Root(t), "test/servers/mapred")}
	s.says(2, "not the name of a queue", append(onYARN, "--queue", "${env.HOME}")...)
	s.says(2, "would misread", append(onYARN, "--work", dir+"/a,b")...)
	s.job(nil, csvReader(c.url, dir, 1, object{"haveKerberos": true}), parquetWriter(c.url, dir+"/out"))
	s.says(2, "set kerberosKeytabFilePath", onYARN...)
}
