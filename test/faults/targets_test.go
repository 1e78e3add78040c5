package faults_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/sluice/sluice/test/testenv"
)

type object = map[string]any

// target is where one entry of a job writes.
type target interface {
	writer() object
	// checkSafe holds at every moment: no marker beside incomplete data, and no old data gone early.
	checkSafe()
	// checkDone holds once this many runs have succeeded.
	checkDone(runs int)
}

var oldRows = []row{{-2, -2, "old"}, {-1, -1, "older"}}

func byID(a, b row) int { return cmp.Compare(a.ID, b.ID) }

func (r *trial) wantRows(what string, got, want []row) {
	r.Helper()
	if slices.Equal(got, want) {
		return
	}
	at := 0
	for at < min(len(got), len(want)) && got[at] == want[at] {
		at++
	}
	r.Fatalf("%s holds %d records where %d are right, and they part at %d", what, len(got), len(want), at)
}

type directory struct {
	*trial
	path, mode string
	unordered  bool
}

func (r *trial) newDirectory(name, mode string) *directory {
	d := &directory{trial: r, path: path.Join(r.dir, name), mode: mode}
	family := "part"
	if mode == "nonConflict" {
		family = "other"
	} else {
		testenv.PutHDFS(r.T, r.hdfs, d.marker(), nil)
	}
	for i, old := range oldRows {
		testenv.PutHDFS(r.T, r.hdfs, fmt.Sprintf("%s/%s__0-%d", d.path, family, i), []byte(old.document()+"\n"))
	}
	return d
}

func (d *directory) marker() string { return d.path + "/_SUCCESS" }

func (d *directory) writer() object {
	return object{"name": "hdfswriter", "parameter": d.onHDFS(object{
		"path": d.path, "fileType": "json", "writeMode": d.mode, "markDoneFileName": d.marker(),
	})}
}

// read returns the records of a directory's files in the order of their names, and its hidden names.
func (d *directory) read(dir string) (old, fresh []row, hidden []string) {
	entries, err := d.hdfs.ReadDir(dir)
	if !errors.Is(err, fs.ErrNotExist) {
		must(d.T, err)
	}
	for _, entry := range entries {
		if strings.ContainsAny(entry.Name()[:1], "._") {
			hidden = append(hidden, entry.Name())
			continue
		}
		text, err := d.hdfs.ReadFile(path.Join(dir, entry.Name()))
		must(d.T, err)
		for _, r := range decodeLines[row](d.T, text) {
			if r.ID < 0 {
				old = append(old, r)
			} else {
				fresh = append(fresh, r)
			}
		}
	}
	if d.unordered {
		slices.SortFunc(fresh, byID)
	}
	return old, fresh, hidden
}

func (d *directory) keepsOld() bool { return d.mode == "append" || d.mode == "nonConflict" }

func (d *directory) checkSafe() {
	dir := d.path
	if _, err := d.hdfs.Stat(dir); errors.Is(err, fs.ErrNotExist) && d.mode == "swap" {
		must(d.T, d.hdfs.Walk(d.dir, func(name string, _ fs.FileInfo, err error) error {
			if strings.HasSuffix(name, ".old") {
				dir = name
			}
			return err
		}))
	}
	old, fresh, hidden := d.read(dir)
	complete := slices.Equal(fresh, d.input.good)
	if d.keepsOld() || !complete {
		d.wantRows("the old data", old, oldRows)
	}
	untouched := len(fresh) == 0 && d.mode != "nonConflict"
	if slices.Contains(hidden, "_SUCCESS") && !untouched && (!complete || !d.keepsOld() && len(old) > 0) {
		d.Fatalf("the marker stands beside %d old records and %d of %d new ones", len(old), len(fresh), len(d.input.good))
	}
}

func (d *directory) checkDone(runs int) {
	old, fresh, hidden := d.read(d.path)
	want, wantOld := d.input.good, oldRows
	if d.mode == "append" {
		want = slices.Repeat(want, runs)
	}
	if d.unordered {
		want = slices.SortedFunc(slices.Values(want), byID)
	}
	if !d.keepsOld() {
		wantOld = nil
	}
	d.wantRows(d.path, fresh, want)
	d.wantRows("the old data", old, wantOld)
	if !slices.Contains(hidden, "_SUCCESS") {
		d.Fatal("there is no marker")
	}
	var litter []string
	must(d.T, d.hdfs.Walk(d.dir, func(name string, _ fs.FileInfo, err error) error {
		if strings.Contains(name, "/.") {
			litter = append(litter, name)
		}
		return err
	}))
	if litter != nil && !d.mayLitter {
		d.Fatalf("left behind: %v", litter)
	}
}

// index is live (with keys that repeat), new (with derived ids) or replaced by cleanup.
type index struct {
	*trial
	name, kind string
}

func (r *trial) newIndex(kind string) *index {
	x := &index{r, testenv.Index(r.T, r.cluster.search), kind}
	if kind != "new" {
		r.cluster.createIndex(r.T, x.name, 1, fmt.Sprintf("{\"index\":{}}\n%s\n{\"index\":{}}\n%s\n", oldRows[0].document(), oldRows[1].document()))
	}
	return x
}

func (x *index) writer() object {
	settings := object{"index": x.name, "batchSize": 200}
	switch x.kind {
	case "live":
		settings["idField"] = "key"
	case "cleanup":
		settings["cleanup"], settings["idField"], settings["uniqueKeys"] = true, "id", true
	}
	return object{"name": "eswriter", "parameter": x.onSearch(settings)}
}

func (x *index) read() (rows []row) {
	url := x.cluster.search + "/" + x.name
	var reply struct {
		Hits struct {
			Hits []struct {
				Source row `json:"_source"`
			}
		}
	}
	// A clone takes a moment to answer.
	testenv.Request(x.T, http.MethodGet, x.cluster.search+"/_cluster/health/"+x.name+"*?wait_for_status=yellow", nil)
	testenv.JSON(x.T, http.MethodPost, url+"/_search?size=10000&ignore_unavailable=true&allow_partial_search_results=false", nil, &reply)
	for _, hit := range reply.Hits.Hits {
		rows = append(rows, hit.Source)
	}
	slices.SortFunc(rows, byID)
	return rows
}

func (x *index) checkSafe() {
	switch rows := x.read(); {
	case x.kind == "live":
		x.wantRows("the old data", rows[:min(len(rows), len(oldRows))], oldRows)
	case x.kind == "new" && len(rows) == 0, x.kind == "cleanup" && slices.Equal(rows, oldRows):
	default:
		x.wantRows("the published index", rows, x.input.good)
	}
}

func (x *index) checkDone(int) {
	want := x.input.good
	if x.kind == "live" {
		want = slices.Concat(oldRows, lastOfEachKey(want))
	}
	x.wantRows(x.name, x.read(), want)
	_, names := testenv.Request(x.T, http.MethodGet, x.cluster.search+"/_cat/indices/"+x.name+"*?h=index&expand_wildcards=all", nil)
	if len(bytes.Fields(names)) != 1 && !x.mayLitter {
		x.Fatalf("left behind: %s", names)
	}
}

func encode(value any) []byte {
	text, _ := json.Marshal(value)
	return text
}
