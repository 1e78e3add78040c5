package hdfswriter

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/plugins/internal/filestore"
)

const (
	// defaultPartition is Hive's directory for null and for the empty string.
	defaultPartition = "__HIVE_DEFAULT_PARTITION__"

	badPartition record.Cause = "bad-partition-value"
)

// level is one of the nested name=value directories.
type level struct {
	column int
	name   string
	prefix []byte // the escaped name and "="
	print  record.Printer
}

// bindPartitions parts the columns into those of the directories and those of the files.
func (w *writer) bindPartitions() error {
	var names []string
	for _, c := range w.columns {
		names = append(names, c.Name)
	}
	w.levels, w.stored, w.target.Partitions = nil, nil, nil
	taken := map[int]bool{}
	for i, name := range w.settings.PartitionBy {
		key := fmt.Sprintf("partitionBy[%d]", i)
		at := slices.Index(names, name)
		if at < 0 {
			at = slices.IndexFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
		}
		switch {
		case len(names) == 0: // an input with no records
			w.target.Partitions = append(w.target.Partitions, string(appendEscaped(nil, []byte(name))))
			continue
		case at < 0:
			advice := "the columns are " + strings.Join(names, ", ")
			if nearest, ok := job.Nearest(name, names); ok {
				advice = fmt.Sprintf("did you mean %q?", nearest)
			}
			return w.params.Fault(key, "there is no column %q; %s", name, advice)
		case taken[at]:
			return w.params.Fault(key, "the column %q is listed twice", name)
		}
		l, err := newLevel(at, &w.columns[at], w.env.Defaults)
		if err != nil {
			return w.params.Fault(key, "cannot partition by %q: %v", name, err)
		}
		taken[at], w.levels = true, append(w.levels, l)
		w.target.Partitions = append(w.target.Partitions, string(l.prefix[:len(l.prefix)-1]))
	}
	for at := range w.columns {
		if !taken[at] {
			w.stored = append(w.stored, at)
		}
	}
	if len(w.levels) > 0 && len(w.stored) == 0 {
		return w.params.Fault("partitionBy", "every column is a partition column, which leaves none for the files")
	}
	return nil
}

// newLevel may change the column's type to the one that Hive has for a partition.
func newLevel(at int, c *engine.Output, defaults record.Defaults) (l level, err error) {
	switch kind := c.Type.Kind; {
	case kind == record.Bytes || kind.IsNested():
		return l, fmt.Errorf("a value of type %s cannot name a directory", c.Type)
	case filestore.Hidden(c.Name + "="):
		return l, fmt.Errorf("readers pass over a directory whose name starts with %c; give the column another name", c.Name[0])
	case kind == record.JSON:
		c.Type = record.Type{Kind: record.String}
	case kind == record.Instant:
		c.Type = record.Type{Kind: record.Timestamp}
	}
	l = level{column: at, name: c.Name, prefix: append(appendEscaped(nil, []byte(c.Name)), '=')}
	l.print, err = record.NewPrinter(c.Type, c.Options, defaults)
	return l, err
}

// appendEscaped escapes the characters that Hive does in a partition's path.
func appendEscaped(dst, text []byte) []byte {
	for _, c := range text {
		if c < ' ' || c == 0x7f || strings.IndexByte(`"#%'*/:=?\{[]^`, c) >= 0 {
			dst = fmt.Appendf(dst, "%%%02X", c)
		} else {
			dst = append(dst, c)
		}
	}
	return dst
}

// directories holds the partition of each row of a batch, as a relative path.
type directories struct {
	text  []byte
	ends  []int
	value []byte
}

func (d *directories) of(row int) []byte { return d.text[d.ends[row]:d.ends[row+1]] }

// find fills in the paths, and rejects the rows that can have none.
func (d *directories) find(b *record.Batch, levels []level) {
	d.text, d.ends = d.text[:0], append(d.ends[:0], 0)
	for row := range b.Len() {
		for i, l := range levels {
			if i > 0 {
				d.text = append(d.text, '/')
			}
			d.value = d.value[:0]
			if c := b.Columns[l.column]; c.Nulls[row] == record.Present {
				d.value = l.print(d.value, c, row)
			}
			if problem := d.appendName(l); problem != "" {
				b.Reject(row, record.Reject{Column: l.name, Cause: badPartition, Message: problem, Value: string(d.value)})
			}
		}
		d.ends = append(d.ends, len(d.text))
	}
}

func (d *directories) appendName(l level) (problem string) {
	start := len(d.text)
	d.text = appendEscaped(append(d.text, l.prefix...), d.value)
	if len(d.value) == 0 {
		d.text = append(d.text, defaultPartition...)
	}
	// An escaped dot reads back the same, and keeps a name such as x=a.ok from passing for a marker.
	if dot := bytes.LastIndexByte(d.text[start:], '.'); dot >= 0 && filestore.Hidden(string(d.text[start:])) {
		d.text = slices.Replace(d.text, start+dot, start+dot+1, []byte("%2E")...)
	}
	switch {
	case string(d.value) == defaultPartition:
		return "the value is Hive's name for the partition of nulls, and would be read back as null"
	case len(d.text)-start > maxNameLength:
		return fmt.Sprintf("the partition's name would be longer than the %d bytes that a directory's may have", maxNameLength)
	}
	return ""
}
