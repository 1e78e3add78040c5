package faults_test

import (
	"bufio"
	"bytes"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sluice/sluice/test/testenv"
)

// These tests count records. A rerun's share takes in the fifth that was never done.

var redoCases = []struct {
	name      string
	megabytes int
	splitSize any
	quote     string
}{
	{"small splits", 4, 64 << 10, ""},
	{"default splits", 300, nil, ""},
	{"default splits, quoted", 160, nil, `"`},
}

const recordSize = 2000

func writeRecords(t *testing.T, megabytes int, quote string) (name string, records int) {
	name, records = filepath.Join(t.TempDir(), "in.csv"), megabytes<<20/recordSize
	file, err := os.Create(name)
	must(t, err)
	out, note := bufio.NewWriter(file), quote+strings.Repeat("x", recordSize-10)+quote
	for id := range records {
		fmt.Fprintf(out, "%08d,%s\n", id, note)
	}
	must(t, out.Flush())
	must(t, file.Close())
	return name, records
}

func redoJob(input string, splitSize any, bytesPerSecond int, writer object) []byte {
	reader := object{"name": "hdfsreader", "parameter": object{
		"defaultFS": "file:///", "path": input, "fileType": "csv", "splitSize": splitSize,
		"column": []object{{"index": 0, "name": "id", "type": "long"}},
	}}
	return encode(object{"job": object{
		"setting": object{"speed": object{"channel": 2, "byte": bytesPerSecond}},
		"content": object{"reader": reader, "writer": writer},
	}})
}

func wantUnderAThird(t *testing.T, rerun, records int) {
	t.Logf("the rerun did %d of %d records (%d%%)", rerun, records, 100*rerun/records)
	if rerun <= 0 || 3*rerun >= records {
		t.Error("that is not under a third")
	}
}

func TestKilledAt80PercentToFiles(t *testing.T) {
	for _, c := range redoCases {
		t.Run(c.name, func(t *testing.T) {
			input, records := writeRecords(t, c.megabytes, c.quote)
			out, state := t.TempDir(), t.TempDir()
			writer := object{"name": "hdfswriter", "parameter": object{"defaultFS": "file:///", "path": out, "fileType": "text", "writeMode": "append",
				"column": []object{{"name": "id", "type": "string"}}}}
			glob := func(pattern string) []string {
				names, _ := filepath.Glob(filepath.Join(out, pattern))
				return names
			}
			size := 0
			for id := range records {
				size += len(fmt.Sprintln(id))
			}
			first := newProcess(t, testenv.Binary(t), state, redoJob(input, c.splitSize, c.megabytes<<20/8, writer)).start(t)
			var before []os.FileInfo
			eventually(t, "four fifths of the output", func() bool {
				written := 0
				before = nil
				for _, name := range glob(".sluice/*.staging/*") {
					if info, err := os.Stat(name); err == nil {
						written, before = written+int(info.Size()), append(before, info)
					}
				}
				return 5*written >= 4*size
			})
			first.kill()
			first.exits(t, killed)
			newProcess(t, testenv.Binary(t), state, redoJob(input, c.splitSize, -1, writer)).start(t).exits(t, 0)

			next, rerun := 0, records
			for _, name := range glob("*") {
				text, err := os.ReadFile(name)
				must(t, err)
				for line := range bytes.Lines(text) {
					if string(line) != fmt.Sprintln(next) {
						t.Fatalf("record %d is %q", next, line)
					}
					next++
				}
				now, err := os.Stat(name)
				must(t, err)
				for _, then := range before {
					if os.SameFile(then, now) && then.ModTime().Equal(now.ModTime()) {
						rerun -= bytes.Count(text, []byte("\n"))
					}
				}
			}
			if next != records {
				t.Fatalf("%d of %d records were written", next, records)
			}
			wantUnderAThird(t, rerun, records)
		})
	}
}

func TestKilledAt80PercentToAnIndex(t *testing.T) {
	for _, c := range redoCases[:2] {
		t.Run(c.name, func(t *testing.T) {
			input, records := writeRecords(t, c.megabytes, c.quote)
			server, state := testenv.Search(t), t.TempDir()
			name := testenv.Index(t, server)
			var sent atomic.Int64
			var victim atomic.Pointer[process]
			proxy := testenv.HTTPProxy(t, server, func(x *testenv.Exchange) {
				if !strings.HasSuffix(x.Request.URL.Path, "/_bulk") {
					return
				}
				if p := victim.Load(); 5*sent.Add(int64(bytes.Count(x.Body, []byte("\n"))/2)) > 4*int64(records) && p != nil {
					p.kill()
					x.Drop()
				}
			})
			writer := object{"name": "eswriter", "parameter": object{"endpoint": proxy, "index": name, "batchSize": min(records/100, 5000)}}
			job := redoJob(input, c.splitSize, -1, writer)
			victim.Store(newProcess(t, testenv.Binary(t), state, job))
			victim.Load().start(t).exits(t, killed)
			victim.Store(nil)
			sent.Store(0)
			newProcess(t, testenv.Binary(t), state, job).start(t).exits(t, 0)
			var index struct{ Count int }
			if testenv.JSON(t, http.MethodGet, server+"/"+name+"/_count", nil, &index); index.Count != records {
				t.Fatalf("the index holds %d of %d records", index.Count, records)
			}
			wantUnderAThird(t, int(sent.Load()), records)
		})
	}
}
