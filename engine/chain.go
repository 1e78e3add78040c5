package engine

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice/sluice/engine/report"
	"github.com/sluice/sluice/engine/retry"
)

// An entry may read what an earlier one writes. It must then never be given older data instead.

const wildcards = "*?[{"

var partitionDirs = regexp.MustCompile(`^([^/=]+=[^/]*(/|$))+`)

// paths returns what the job tells a reader of files to read. They may hold wildcards.
func (e *entry) paths() []string {
	if sited, ok := e.reader.(Sited); ok {
		return sited.Site().URLs
	}
	return nil
}

// stem is the start of every URL that a pattern takes in.
func stem(pattern string) string {
	if wildcard := strings.IndexAny(pattern, wildcards); wildcard >= 0 {
		return pattern[:wildcard]
	}
	return strings.TrimSuffix(pattern, "/") + "/"
}

// mayRead reports whether any source may take in some of what a writer with that Target writes.
func mayRead(sources []string, target string) bool {
	to := stem(target)
	dir, _ := path.Split(to)
	return target != "" && slices.ContainsFunc(sources, func(source string) bool {
		from := stem(source)
		if below, ok := strings.CutPrefix(from, dir); ok && strings.HasSuffix(target, "*") {
			from = dir + partitionDirs.ReplaceAllString(below, "")
		}
		return strings.HasPrefix(from, to) || strings.HasPrefix(to, from) || strings.HasPrefix(from, target+"-sluice-")
	})
}

// refuseChain is for steps that run apart, where the earlier entries have yet to write their targets.
func refuseChain(sources, targets []string) error {
	for _, target := range targets {
		if mayRead(sources, target) {
			return Usage(fmt.Errorf("it may read %s, which an earlier entry writes, and here all entries are planned first; make them two jobs", target))
		}
	}
	return nil
}

// refuseBrokenChain keeps an entry from reading the target of one that failed.
func refuseBrokenChain(sources []string, earlier []report.Result) error {
	for _, result := range earlier {
		if result.ExitCode == report.ExitOK || !mayRead(sources, result.Target) {
			continue
		}
		err := fmt.Errorf("not run: it reads %s, which an earlier entry failed to write", result.Target)
		if result.ExitCode == report.ExitOutage {
			return retry.Transient(err)
		}
		return err
	}
	return nil
}

func withoutPatterns(paths []string) []string {
	return slices.DeleteFunc(slices.Clone(paths), func(url string) bool { return strings.ContainsAny(url, wildcards) })
}
