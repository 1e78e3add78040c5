// Command archive times the archive beside a baseline that works one record at a time, and prints
// a Markdown table. bench/README.md gives the method.
package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/colinmarc/hdfs/v2"

	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/plugins/archive"
)

const (
	hits     = 1000
	repeats  = 5
	settings = `{"number_of_shards":2,"number_of_replicas":0}`
	fields   = `"doc_id":{"type":"keyword"},"title":{"type":"text"},"tags":{"type":"keyword"},"ts":{"type":"date"}`
)

var (
	count   = flag.Int("documents", 1_000_000, "how many 2 KB documents sluice stores; at least 1000")
	sample  = flag.Int("sample", 2000, "how many the baseline stores, for its rate")
	program = flag.String("binary", "bin/sluice", "the sluice to time")
)

// document spreads the documents over a week in order. Each "run" tag is on 1,000 neighbours, and
// each "spread" tag on 1,000 that lie evenly over the whole archive.
func document(n int) []byte {
	random := rand.New(rand.NewPCG(uint64(n), 0))
	words := rand.NewZipf(random, 1.1, 2, 50_000)
	word := func() string { return strconv.FormatUint(words.Uint64()*2654435761%(1<<31), 36) }
	at := time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC).Add(7 * 24 * time.Hour / time.Duration(*count) * time.Duration(n))
	text := fmt.Appendf(nil, `{"doc_id":"%d","title":"%s %s %s","tags":["run%d","spread%d"],"ts":%q,"body":"`,
		n, word(), word(), word(), n/hits, n%(*count/hits), at.Format(time.RFC3339))
	for len(text) < 2040 {
		text = append(append(text, word()...), ' ')
	}
	return append(text, `"}`...)
}

type bench struct {
	baseline
	name, input string
}

func main() {
	if flag.Parse(); *count < hits || *sample < 1 {
		log.Fatal("-documents must be 1000 or more, and -sample 1 or more")
	}
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() (err error) {
	me, err := user.Current()
	if err != nil {
		return err
	}
	b := bench{name: fmt.Sprintf("bench-%d", os.Getpid()), server: os.Getenv("SLUICE_TEST_ES")}
	b.files, err = hdfs.NewClient(hdfs.ClientOptions{Addresses: []string{os.Getenv("SLUICE_TEST_NAMENODES")}, User: me.Username})
	if err != nil {
		return err
	}
	input, err := os.CreateTemp("", "sluice-bench-*.json")
	if err != nil {
		return err
	}
	b.input = input.Name()
	defer func() {
		indices := fmt.Sprintf("%[1]s,%[1]s-plain,%[1]s-whole?ignore_unavailable=true", b.name)
		err = errors.Join(err, os.Remove(b.input), b.files.RemoveAll("/"+b.name), b.call(http.MethodDelete, indices, nil, nil))
	}()
	out := bufio.NewWriter(input)
	for n := range *count {
		fmt.Fprintf(out, "%s\n", document(n))
	}
	if err := errors.Join(out.Flush(), input.Close()); err != nil {
		return err
	}
	fmt.Printf("| %d documents of 2 KB | sluice | Baseline | Ratio |\n|---|--:|--:|--:|\n", *count)
	// The index of whole documents is loaded first, which warms the server.
	for _, step := range []func() error{b.loadWhole, b.ingest, b.sizes, b.fetches} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (b bench) job(writer, members string) string {
	return fmt.Sprintf(`{"common":{"column":{"timeZone":"UTC"}},"job":{"setting":{"speed":{"channel":2}},"content":[{
		"reader":{"name":"hdfsreader","parameter":{"defaultFS":"file:///","path":%q,"fileType":"json"}},
		"writer":{"name":%q,"parameter":{"endpoint":%q,%s}}}]}}`, b.input, writer, b.server, members)
}

func (b bench) archiveJob() string {
	return b.job("archivewriter", fmt.Sprintf(`"defaultFS":%q,"path":"/%s/sluice","index":%[2]q,"indexSettings":%s,"idColumn":"doc_id","timeColumn":"ts",
		"indexColumns":[{"name":"title","type":"text"},{"name":"tags","type":"keyword"},"ts"]`, os.Getenv("SLUICE_TEST_HDFS"), b.name, settings))
}

func sluice(jobText string) error {
	command := exec.Command(*program, "run", "-")
	command.Stdin = strings.NewReader(jobText)
	if out, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	return nil
}

func (b bench) create(index, more string) error {
	return b.call(http.MethodPut, index, fmt.Appendf(nil, `{"settings":%s,"mappings":{"properties":{%s,%s}}}`, settings, fields, more), nil)
}

func (b bench) loadWhole() error {
	if err := b.create(b.name+"-whole", `"body":{"type":"text","index":false}`); err != nil {
		return err
	}
	return sluice(b.job("eswriter", fmt.Sprintf(`"index":"%s-whole","idField":"doc_id"`, b.name)))
}

func (b bench) ingest() error {
	const warmUp = 100
	err := b.create(b.name+"-plain", `"hdfs_path":{"type":"keyword"},"offset":{"type":"long"},"length":{"type":"integer"},"checksum":{"type":"keyword"}`)
	var began time.Time
	for n := 0; n < warmUp+*sample && err == nil; n++ {
		if n == warmUp {
			began = time.Now()
		}
		err = b.store("/"+b.name+"/plain", b.name+"-plain", document(n))
	}
	if err != nil {
		return err
	}
	plain := float64(*sample) / time.Since(began).Seconds()
	began = time.Now()
	if err := sluice(b.archiveJob()); err != nil {
		return err
	}
	ours := float64(*count) / time.Since(began).Seconds()
	fmt.Printf("| Ingest, documents a second | %.0f | %.1f | %.1f |\n", ours, plain, ours/plain)
	return nil
}

func (b bench) sizes() error {
	var mib [2]float64
	for i, index := range []string{b.name, b.name + "-whole"} {
		// The store's own size would count the merged segments until the server deletes them.
		var segments []struct {
			Documents  int     `json:"docs.count,string"`
			Bytes      float64 `json:"size,string"`
			Searchable bool    `json:"searchable,string"`
		}
		err := errors.Join(
			b.call(http.MethodPost, index+"/_forcemerge?max_num_segments=1", nil, nil), b.call(http.MethodPost, index+"/_refresh", nil, nil),
			b.call(http.MethodGet, "_cat/segments/"+index+"?format=json&bytes=b", nil, &segments))
		found := 0
		for _, segment := range segments {
			if segment.Searchable {
				found, mib[i] = found+segment.Documents, mib[i]+segment.Bytes/(1<<20)
			}
		}
		if err != nil || found != *count {
			return errors.Join(err, fmt.Errorf("%s has %d documents", index, found))
		}
	}
	fmt.Printf("| Index, MiB, beside one of whole documents | %.1f | %.1f | %.1f |\n", mib[0], mib[1], mib[1]/mib[0])
	return nil
}

func (b bench) fetches() error {
	for _, kind := range [][2]string{{"run", "neighbouring"}, {"spread", "scattered"}} {
		var ours, plain []time.Duration
		for i := range repeats {
			query := fmt.Sprintf(`{"term":{"tags":"%s%d"}}`, kind[0], i%(*count/hits))
			began := time.Now()
			want, err := b.fetch(b.name, query)
			if plain = append(plain, time.Since(began)); err != nil {
				return err
			}
			began = time.Now()
			got, err := b.search(query)
			if ours = append(ours, time.Since(began)); err != nil {
				return err
			}
			if len(got) != hits || !slices.EqualFunc(got, want, bytes.Equal) {
				return fmt.Errorf("%s: the documents differ", query)
			}
		}
		a, p := slices.Min(ours).Seconds(), slices.Min(plain).Seconds()
		fmt.Printf("| 1,000 %s hits, ms | %.0f | %.0f | %.1f |\n", kind[1], 1000*a, 1000*p, p/a)
	}
	return nil
}

// search opens the archive anew, so that it has no connection, open file or record at hand.
func (b bench) search(query string) (documents [][]byte, err error) {
	a, err := archive.Open(job.Parse("job.json", []byte(b.archiveJob()), job.Options{}), archive.Options{})
	if err != nil {
		return nil, err
	}
	result, err := a.Search(context.Background(), archive.Query{DSL: []byte(query), Size: hits})
	if err = errors.Join(err, a.Close()); err != nil {
		return nil, err
	}
	for _, hit := range result.Hits {
		documents = append(documents, hit.JSON)
	}
	return documents, nil
}
