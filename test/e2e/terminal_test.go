package e2e

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/sluice/sluice/test/testenv"
)

func TestProgressBarOnATerminal(t *testing.T) {
	u := newUser(t)
	u.job("job.json", `"speed": {"channel": 1, "record": 1000}`, entry(counter(2500), toFiles("out", replaced)))
	shown := u.start("script", "-qec", "sluice run job.json", "/dev/null").ends(0).stdout
	if !regexp.MustCompile(`\r *\d+% .* read, .*/s, 0 dirty, \d+s left`).MatchString(shown) {
		t.Errorf("no bar in %q", shown)
	}
	u.contains(shown, "\rSucceeded") // at the start of a line that was cleared
}

func TestLookingWritesNothing(t *testing.T) {
	u := newUser(t)
	server, index := u.index()
	c := u.cluster()
	c.put("in/a.csv", "id,n\n1,2\n2,春\n")
	c.put("out/part__old", "old")
	from := fromFiles(c.url+"/in", typed)
	u.job("job.json", "", entry(from, toFiles(c.url+"/out", replaced)), entry(from, toFiles(c.url+"/new", replaced)),
		entry(from, plugin("eswriter", `"endpoint": %q, "index": %q`, server, index)))

	u.contains(u.sluice(0, "check", "job.json").stdout, "is ready to run", "a.csv", index)
	u.contains(u.sluice(0, "preview", "job.json").stdout, "bigint", "would be dirty", "a.csv:3", "春")
	u.sluice(0, "init", "--from", c.url+"/in", "--to", server+"/"+index)

	u.equal(c.list(""), "[in out]")
	all, err := c.client.ReadDir(c.dir + "/out")
	u.ok(err)
	u.equal(fmt.Sprint(len(all), c.read("out")), "1old")
	_, indices := testenv.Request(t, http.MethodGet, server+"/_cat/indices/*"+index+"*?expand_wildcards=all", nil)
	u.equal(strings.Trim(string(indices), "[] \n"), "")
	u.equal(len(u.files(u.state))+len(u.files(".")), 1)
}

func TestCheckFindsWhatARunWould(t *testing.T) {
	u := newUser(t)
	server, index := u.index()
	u.load(server, index, `{"n":{"nested":1}}`)
	u.job("job.json", "", entry(fromFiles("in.csv", typed), plugin("eswriter", `"endpoint": %q, "index": %q`, server, index)))
	u.contains(u.sluice(1, "check", "job.json").stderr, "in.csv")
	u.write("in.csv", "id,n\n1,2\n")
	u.contains(u.sluice(2, "check", "job.json").stderr, "object")
}

func TestShellCompletion(t *testing.T) {
	u := newUser(t)
	u.start("bash", "-c", "source <(sluice completion bash) && complete -p sluice").ends(0)
	u.contains(u.sluice(0, "__complete", "pre").stdout, "preview")
	u.contains(u.sluice(0, "__complete", "run", "--rep").stdout, "--replay", "--report")
	u.contains(u.sluice(0, "__complete", "run", "").stdout, "json")
}
