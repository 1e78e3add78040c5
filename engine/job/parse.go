package job

import (
	"bytes"
	"math"
	"strings"
	"time"

	"github.com/sluice/sluice/engine/record"
)

// Options are what the command line adds to a job file.
type Options struct {
	Variables map[string]string
	Time      string // the base of time variables, as typed; "" is now
	// Imports, for a job that runs away from the host it was written for, stands in for that host.
	Imports *Imports
}

var byteOrderMark = []byte("\ufeff")

// Parse reads a job file. It always returns a job, which is fit to run only if it has no Faults.
func Parse(name string, text []byte, opts Options) *Job {
	f := &file{name: name, text: bytes.TrimPrefix(text, byteOrderMark), refused: map[string]bool{}, brought: opts.Imports}
	f.imports = Imports{Values: map[string]string{}, Files: map[string]string{}}
	j := &Job{Name: name, file: f}
	j.Defaults.Zone = record.NewZone(time.UTC)
	root := f.parse()
	if root == nil {
		return j
	}
	if steps := root.member("steps"); steps != nil && root.member("job") == nil {
		f.fault(steps.keyAt, "steps", `this is a DataWorks job; move its steps to {"job": {"content": [{"reader": ..., "writer": ...}]}}, `+
			`with "name": "hdfsreader" for "stepType": "hdfs", and an address in place of each datasource`)
		return j
	}
	j.expand(root, opts)
	f.checkTree(root, 0)

	var e envelope
	f.decode(root, &e)
	j.setSpeed(root, &e)
	j.setLimits(root, &e)
	j.setFormats(root, e.Common.Column)
	for _, block := range e.Job.Content {
		entry := Entry{Reader: j.plugin(block.Reader), Writer: j.plugin(block.Writer), common: root.member("common")}
		j.takeAllowEmpty(entry.Reader.Params.object)
		j.takeAllowEmpty(entry.Writer.Params.object)
		for _, transformer := range block.Transformers {
			entry.Transformers = append(entry.Transformers, j.plugin(transformer))
		}
		j.Entries = append(j.Entries, entry)
		if f.full() {
			break
		}
	}
	return j
}

// expand fills in the variables, starting with the time zone, which the time variables need.
func (j *Job) expand(root *node, opts Options) {
	e := expander{file: j.file, variables: opts.Variables, zone: j.Defaults.Zone}
	name := "GMT+8"
	n, rest := root.find("common.column.timeZone")
	if rest == "" && n.kind == stringNode {
		if e.expand(n); n.text != "" {
			name = n.text
		}
	}
	location, err := record.LoadZone(name)
	if err != nil {
		j.file.refuse(n, "%v", err)
		location = time.UTC
	}
	if j.Time, err = baseTime(opts.Time, location); err != nil {
		j.file.fault(nowhere, "", "%v", err)
	}
	j.Defaults.Zone = record.NewZone(location)
	e.time, e.zone = j.Time, j.Defaults.Zone
	e.expand(root)
}

func (j *Job) setSpeed(root *node, e *envelope) {
	speed, each := e.Job.Setting.Speed, e.Core.Transport.Channel.Speed
	j.Channels = max(speed.Channel, 0)
	// DataX works out its channel count from a pair of caps where it has one.
	channels := int64(max(j.Channels, 1))
	switch {
	case speed.Byte > 0 && each.Byte > 0:
		channels = max(int64(speed.Byte/each.Byte), 1)
	case speed.Record > 0 && each.Record > 0:
		channels = max(speed.Record/each.Record, 1)
	}
	rate := func(whole, each int64) int64 {
		if whole > 0 {
			return whole
		}
		return min(max(each, 0), math.MaxInt64/channels) * channels
	}
	j.ByteRate, j.RecordRate = rate(int64(speed.Byte), int64(each.Byte)), rate(speed.Record, each.Record)

	if n, rest := root.find("job.setting.speed.bytes"); rest == "" && n.given() {
		j.file.warn(n.keyAt, n.path(), "has no effect, here or in DataX; the caps are byte and record")
	}
}

func (j *Job) setLimits(root *node, e *envelope) {
	setting := e.Job.Setting
	j.DryRun, j.AllowEmpty = setting.DryRun, setting.AllowEmpty
	j.DirtyFile, j.RetryBudget = setting.DirtyFile, setting.RetryBudget

	j.MaxRecordSize = int(setting.MaxRecordSize)
	if _, rest := root.find("job.setting.maxRecordSize"); rest != "" && e.Core.Transport.Channel.ByteCapacity > 0 {
		j.MaxRecordSize = int(e.Core.Transport.Channel.ByteCapacity)
	}

	j.ErrorLimit = ErrorLimit(setting.ErrorLimit)
	switch limit := &j.ErrorLimit; {
	case limit.Record == nil && limit.Percentage == nil:
		limit.Record = new(int64)
	case limit.Record != nil && *limit.Record < 0:
		limit.Record = nil
	}
}

func (j *Job) setFormats(root *node, column columnBlock) {
	d := &j.Defaults
	d.DatetimeFormat, d.DateFormat, d.TimeFormat = column.DatetimeFormat, column.DateFormat, column.TimeFormat
	d.ExtraFormats = column.ExtraFormats
	if name := strings.ToLower(column.Encoding); name != "utf-8" && name != "utf8" {
		d.Encoding = column.Encoding
	}
	for _, key := range []string{"datetimeFormat", "dateFormat", "timeFormat", "extraFormats"} {
		n, rest := root.find("common.column." + key)
		if rest != "" {
			continue
		}
		for _, pattern := range append([]*node{n}, n.children...) {
			if pattern.kind != stringNode || pattern.text == "" {
				continue
			}
			if _, err := record.ParsePattern(pattern.text); err != nil {
				j.file.refuse(pattern, "%v", err)
			}
		}
	}
}

func (j *Job) plugin(n *node) Plugin {
	if n == nil {
		n = &node{at: nowhere, broken: true}
	}
	var block pluginBlock
	j.file.decode(n, &block)
	if block.Parameter == nil {
		misspelt := j.file.refused[joinPath(n.path(), "parameter")]
		block.Parameter = &node{kind: objectNode, parent: n, key: "parameter", at: n.at, broken: n.broken || misspelt}
	}
	name := strings.TrimSpace(block.Name)
	if given := n.member("name"); name == "" && given != nil {
		j.file.refuse(given, "needs a value")
	}
	return Plugin{Name: name, Params: &Params{file: j.file, name: name, plugin: n, object: block.Parameter}}
}

// takeAllowEmpty reads the one job-wide setting that may stand among a plugin's parameters.
func (j *Job) takeAllowEmpty(parameters *node) {
	n := parameters.member("allowEmpty")
	if n == nil {
		return
	}
	var setting struct {
		AllowEmpty bool `key:"allowEmpty" volatile:"true"`
	}
	j.file.decode(&node{kind: objectNode, children: []*node{n}}, &setting)
	j.AllowEmpty = j.AllowEmpty || setting.AllowEmpty
}
