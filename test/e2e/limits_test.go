package e2e

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"strings"
	"testing"
)

// capped runs a job that fails if it takes more than 1 GiB of memory.
func (u *user) capped(code int) ending {
	u.Helper()
	return u.start("sh", "-c", "ulimit -d 1048576 && exec sluice run --channel 2 job.json").ends(code)
}

func TestHostileInputEndsClearlyWithinAGibibyte(t *testing.T) {
	u := newUser(t)
	const start, mebibyte = "id,n\n1,2\n", 1 << 20
	gzipped := func(text string) string {
		var out bytes.Buffer
		w := gzip.NewWriter(&out)
		_, _ = w.Write([]byte(text))
		u.ok(w.Close())
		return out.String()
	}
	bomb := strings.Repeat(gzipped(strings.Repeat("x", 16*mebibyte)), 1024)
	for name, c := range map[string]struct{ content, where, why string }{
		"long.csv":     {start + "2," + strings.Repeat("9", 80*mebibyte) + "\n", "line 3", "maxRecordSize"},
		"quote.csv":    {start + "2,\"open\n" + strings.Repeat("3,4\n", 20*mebibyte), "line 3", "never closes"},
		"bomb.csv.gz":  {gzipped(start) + bomb, "line 3", "maxRecordSize"},
		"bomb.json.gz": {gzipped(`{"id":1,"n":2}`+"\n"+`{"id":"`) + bomb, "line 2", "maxRecordSize"},
	} {
		u.write(name, c.content)
		u.job("job.json", "", entry(fromFiles(name, typed), toFiles("out", replaced)))
		u.contains(u.capped(1).stderr, name, c.where, c.why)
		u.equal(u.published(), "[]")
	}
}

func TestTenThousandSmallFilesMakeFew(t *testing.T) {
	u := newUser(t)
	var want strings.Builder
	for i := range 10_000 {
		u.write(fmt.Sprintf("in/%05d.csv", i), fmt.Sprintf("id,n\n%d,1\n", i))
		fmt.Fprintf(&want, "%d,1\n", i)
	}
	u.job("job.json", "", entry(fromFiles("in", typed), toFiles("out", replaced)))
	u.capped(0)
	u.equal(u.read("out/part__*"), want.String())
	u.equal(len(u.published()) < 10, true)
}
