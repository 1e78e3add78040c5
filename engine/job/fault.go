package job

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"
)

// maxFaults bounds the work spent on a file that is no job at all.
const maxFaults = 200

// Fault is something wrong, or doubtful, in a job file. Line and Column count from 1, Column in
// characters; both are 0 when the fault has no place in the text.
type Fault struct {
	File         string
	Line, Column int
	Path         string
	Message      string
}

func (f *Fault) Error() string {
	place := f.File
	if f.Line > 0 {
		place = fmt.Sprintf("%s:%d:%d", f.File, f.Line, f.Column)
	}
	parts := slices.DeleteFunc([]string{place, f.Path, f.Message}, func(s string) bool { return s == "" })
	return strings.Join(parts, ": ")
}

// file is a job's text and what has been found out about it.
type file struct {
	name    string
	text    []byte
	secrets secrets
	imports Imports  // what it has taken from outside
	brought *Imports // nil to take them from this host

	mu               sync.Mutex // plugins add faults while they run, too
	faults, warnings []*Fault
	refused          map[string]bool // paths that failed to decode
}

const nowhere = -1

// Faults returns every fault found so far, the plugins' too, in file order.
func (j *Job) Faults() []*Fault { return j.file.sorted(&j.file.faults) }

// Warnings returns every warning given so far, in file order.
func (j *Job) Warnings() []*Fault { return j.file.sorted(&j.file.warnings) }

func (f *file) sorted(list *[]*Fault) []*Fault {
	f.mu.Lock()
	defer f.mu.Unlock()
	out := slices.Clone(*list)
	for _, fault := range out {
		// A value may have turned out to be a secret since the fault was found.
		if message := f.secrets.redact(fault.Message); message != fault.Message {
			fault.Message = message
		}
	}
	slices.SortStableFunc(out, func(a, b *Fault) int {
		return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column))
	})
	return out
}

func (f *file) newFault(at int, path, message string) Fault {
	fault := Fault{File: f.name, Path: hideURLPasswords(path), Message: f.secrets.redact(message)}
	if at != nowhere {
		before := f.text[:min(at, len(f.text))]
		fault.Line = 1 + bytes.Count(before, []byte("\n"))
		fault.Column = 1 + utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:])
	}
	return fault
}

func (f *file) add(list *[]*Fault, at int, path, message string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(*list) >= maxFaults {
		return
	}
	if fault := f.newFault(at, path, message); !slices.ContainsFunc(*list, func(old *Fault) bool { return *old == fault }) {
		*list = append(*list, &fault)
	}
}

func (f *file) fault(at int, path, format string, args ...any) {
	f.add(&f.faults, at, path, fmt.Sprintf(format, args...))
}

func (f *file) warn(at int, path, format string, args ...any) {
	f.add(&f.warnings, at, path, fmt.Sprintf(format, args...))
}

// refuse gives a value its one fault.
func (f *file) refuse(n *node, format string, args ...any) {
	if !n.broken {
		n.broken = true
		f.faultAt(n.at, n, format, args...)
	}
}

// faultAt spares the work of spelling out a path once no more faults are kept.
func (f *file) faultAt(at int, n *node, format string, args ...any) {
	if !f.full() {
		f.fault(at, n.path(), format, args...)
	}
}

func (f *file) full() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.faults) >= maxFaults
}
