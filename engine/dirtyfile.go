package engine

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/sluice/sluice/engine/record"
)

// spool holds an attempt's dirty records on the local disk.
type spool struct {
	state stateFolder
	file  *os.File
}

func (s *spool) write(lines []byte) (err error) {
	if s.file == nil {
		if s.file, err = s.state.scratchFile(); err != nil {
			return err
		}
	}
	_, err = s.file.Write(lines)
	return err
}

func (s *spool) content() (io.ReadSeeker, error) {
	_, err := s.file.Seek(0, io.SeekStart)
	return s.file, err
}

func (s *spool) discard() {
	if s.file != nil {
		discard(s.file)
		s.file = nil
	}
}

// dirtyFile is where the entries of a run save their dirty records, one after another.
type dirtyFile struct {
	location string // a path or URL
	chosen   bool   // by the user, who then expects no older content in it
	file     *os.File
}

// refuseInput keeps a file that the job reads from being replaced.
func (d *dirtyFile) refuseInput(sources []string) error {
	if d.chosen && slices.ContainsFunc(sources, func(source string) bool { return sameFile(source, d.location) }) {
		return Usage(fmt.Errorf("the dirty records would replace %s, which the job reads; give them another file", d.location))
	}
	return nil
}

func (d *dirtyFile) open(state stateFolder) (err error) {
	switch {
	case d.file != nil:
	case isURL(d.location):
		d.file, err = state.scratchFile()
	default:
		if err = os.MkdirAll(filepath.Dir(d.location), 0o700); err == nil {
			d.file, err = os.OpenFile(d.location, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
		}
		if info, statErr := d.file.Stat(); statErr == nil && info.Mode().IsRegular() {
			_ = d.file.Chmod(0o600) // an older file may be open to all; another user's keeps its mode
		}
	}
	return err
}

// add copies a spool's lines, giving them their final line numbers and the entry's name, if any.
func (d *dirtyFile) add(spooled io.Reader, entryName string, linesBefore int64) error {
	var jobMember []byte
	if entryName != "" {
		jobMember = record.AppendQuoted([]byte(`,"job":`), []byte(entryName))
	}
	out := bufio.NewWriterSize(d.file, 1<<18)
	lines := newLineScanner(spooled)
	for lines.Scan() {
		head, rest, _ := bytes.Cut(lines.Bytes(), []byte{'\t'})
		number, tail, _ := bytes.Cut(rest, []byte{'\t'})
		line, err := strconv.ParseInt(string(number), 10, 64)
		if err != nil {
			return errors.New("the journal's dirty records are damaged; run again with --fresh")
		}
		text := append(append(out.AvailableBuffer(), head...), jobMember...)
		if line = lineIn(line, linesBefore); line > 0 {
			text = strconv.AppendInt(append(text, `,"line":`...), line, 10)
		}
		if _, err := out.Write(append(append(text, tail...), '\n')); err != nil {
			return err
		}
	}
	return errors.Join(lines.Err(), out.Flush())
}

// newLineScanner takes lines of any length that a record could have once it is escaped.
func newLineScanner(r io.Reader) *bufio.Scanner {
	scanner := bufio.NewScanner(r)
	scanner.Buffer(make([]byte, 1<<18), 1<<31-1)
	return scanner
}

// save makes what has been added so far durable at the file's location.
func (d *dirtyFile) save(ctx context.Context, x *execution) error {
	if !isURL(d.location) {
		if info, err := d.file.Stat(); err != nil || !info.Mode().IsRegular() {
			return err
		}
		return d.file.Sync()
	}
	folder, name, done, err := x.openParent(d.location, x.opts)
	if err != nil {
		return err
	}
	defer done()
	size, err := d.file.Seek(0, io.SeekCurrent)
	if err != nil {
		return err
	}
	return folder.Put(ctx, name, io.NewSectionReader(d.file, 0, size))
}

func (d *dirtyFile) close() {
	switch {
	case d.file == nil:
	case isURL(d.location):
		discard(d.file)
	default:
		_ = d.file.Close() // save has reported any fault
	}
}

// saveDirty writes the dirty records of all the tasks that ran, finished or not, in source order.
func (x *execution) saveDirty(ctx context.Context) error {
	if x.dirtySaved {
		return nil
	}
	x.dirtySaved = true
	results, last := x.allResults(), -1
	for i, result := range results {
		if result != nil && result.Records.Dirty > 0 {
			last = i
		}
	}
	if last < 0 && !x.dirty.chosen {
		return nil
	}
	err := x.dirty.open(x.state)
	for id := 0; id <= last && err == nil; id++ {
		if result := results[id]; result != nil && result.Records.Dirty > 0 {
			linesBefore := x.linesBefore(ctx, id)
			x.groups = mergeGroups(x.groups, result.Groups, linesBefore)
			err = x.copySpool(ctx, result, linesBefore)
		}
	}
	if err == nil {
		err = x.dirty.save(ctx, x)
	}
	if err != nil {
		return fmt.Errorf("saving dirty records in %s: %w", x.dirty.location, err)
	}
	if last >= 0 {
		x.dirtyLocation = x.dirty.location
	}
	return nil
}

func (x *execution) copySpool(ctx context.Context, result *taskResult, linesBefore int64) error {
	if result.spool.file != nil {
		content, err := result.spool.content()
		if err != nil {
			return err
		}
		return x.dirty.add(content, x.dirtyLabel, linesBefore)
	}
	content, err := x.journal.Get(ctx, spoolName(result))
	if err != nil {
		return err
	}
	defer func() { _ = content.Close() }()
	return x.dirty.add(content, x.dirtyLabel, linesBefore)
}

// linesBefore returns how many lines of its file come before a task.
func (x *execution) linesBefore(ctx context.Context, id int) int64 {
	first := id
	for x.plan.Tasks[first].Continues {
		if _, known := x.lineBases[first]; known {
			break
		}
		first--
	}
	lines := x.lineBases[first]
	for _, task := range x.plan.Tasks[first:id] {
		if lines == unknownLines {
			break
		}
		if result := x.results[task.ID]; result != nil {
			lines += result.Lines
		} else if counted, err := x.reader.(LineCounter).CountLines(ctx, x.plan, task); err == nil {
			lines += counted
		} else {
			x.env.Log.Warn("some dirty records have an offset but no line number", "error", err)
			lines = unknownLines
		}
	}
	x.lineBases[id] = lines
	return lines
}
