package engine

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/engine/record/jsonscan"
	"github.com/sluice/sluice/engine/report"
)

const (
	examplesPerGroup = 3
	exampleLength    = 300
)

// DirtyLine is one line of a dirty file.
type DirtyLine struct {
	Source  string `json:"source"`
	Job     string `json:"job"` // the entry's name, when a run has several
	Line    int64  `json:"line"`
	Offset  int64  `json:"offset"`
	ID      string `json:"id"`
	Stage   string `json:"stage"`
	Column  string `json:"column"`
	Cause   string `json:"cause"`
	Message string `json:"message"`
	Value   string `json:"value"`
	// Record is the source's text as a JSON string or, where it has none, an object of the values.
	Record json.RawMessage `json:"record"`
	// RecordBase64 holds text that is not UTF-8, of which Record is then only a likeness.
	RecordBase64 []byte `json:"recordBase64"`
}

// dirtyLines gathers dirty records as spool lines. Such a line is a DirtyLine with its line number
// between two tabs, as that is final only once the tasks before it have counted their lines.
type dirtyLines struct {
	text   []byte
	count  int64
	groups []report.DirtyGroup

	order []int
	held  []byte
}

func (d *dirtyLines) reset() { d.text, d.count, d.groups = d.text[:0], 0, d.groups[:0] }

// addRejects adds a batch's rejects from the given one on, in the source's order.
func (d *dirtyLines) addRejects(p *pipeline, b *record.Batch, ends staged, from int) {
	d.order = d.order[:0]
	for i := from; i < len(b.Rejects); i++ {
		d.order = append(d.order, i)
	}
	slices.SortFunc(d.order, func(i, j int) int { return cmp.Compare(b.Rejects[i].Origin, b.Rejects[j].Origin) })
	for _, i := range d.order {
		var held Held
		d.held, held = holdOrigin(d.held[:0], b, b.Rejects[i].Origin)
		d.add(p, held, b.Rejects[i], ends.of(i))
	}
}

func (d *dirtyLines) add(p *pipeline, held Held, reject record.Reject, at stage) {
	member := func(key, value string) {
		d.text = append(append(d.text, key...), ':')
		if !utf8.ValidString(value) { // several times quicker than the mending
			value = strings.ToValidUTF8(value, "\uFFFD")
		}
		d.text = record.AppendQuoted(d.text, []byte(value))
	}
	member(`{"source"`, held.Source)
	d.text = append(strconv.AppendInt(append(d.text, '\t'), held.Line, 10), '\t')
	if len(held.ID) > 0 {
		member(`,"id"`, string(held.ID))
	} else {
		d.text = strconv.AppendInt(append(d.text, `,"offset":`...), held.Offset, 10)
	}
	member(`,"stage"`, string(at))
	member(`,"column"`, reject.Column)
	member(`,"cause"`, string(reject.Cause))
	member(`,"message"`, reject.Message)
	if reject.Value != "" {
		member(`,"value"`, reject.Value)
	}
	switch {
	case held.values:
		d.text = appendNamed(append(d.text, `,"record":`...), p.inputs, held.Record)
	case utf8.Valid(held.Record):
		d.text = record.AppendQuoted(append(d.text, `,"record":`...), held.Record)
	default:
		member(`,"record"`, string(held.Record))
		member(`,"recordBase64"`, base64.StdEncoding.EncodeToString(held.Record))
	}
	d.text = append(d.text, "}\n"...)
	d.count++

	group := findGroup(&d.groups, report.DirtyGroup{Stage: string(at), Cause: string(reject.Cause), Column: reject.Column})
	group.Count++
	if len(group.Examples) < examplesPerGroup {
		group.Examples = append(group.Examples, p.example(held, reject, at))
	}
}

// appendNamed turns a JSON array of a record's values into an object.
func appendNamed(dst []byte, inputs []Input, values []byte) []byte {
	dst = append(dst, '{')
	items := jsonscan.Array(values, 0)
	for i := 0; items.Next(); i++ {
		if i > 0 {
			dst = append(dst, ',')
		}
		start, end := items.Value()
		dst = append(record.AppendQuoted(dst, []byte(inputs[i].Name)), ':')
		dst = jsonscan.Compact(dst, values[start:end])
	}
	return append(dst, '}')
}

// example is what a summary or report may show of a dirty record.
func (p *pipeline) example(held Held, reject record.Reject, at stage) report.DirtyRecord {
	example := report.DirtyRecord{Source: held.Source, Line: held.Line, Message: shorten(reject.Message, 2*exampleLength)}
	if !p.masked[record.IDColumn] {
		example.ID = string(held.ID)
	}
	if len(p.masked) == 0 {
		example.Value = shorten(reject.Value, exampleLength)
		example.Record = shorten(string(held.Record[:min(len(held.Record), 2*exampleLength)]), exampleLength)
	} else if at != inTransformer && reject.Column != "" && !p.masked[reject.Column] && !p.masked[record.SourceColumn] {
		// A value that is wrong for its own column may be a masked one that slipped from its place,
		// so it is shown only if it is too short to tell anything.
		if utf8.RuneCountInString(reject.Value) <= 4 {
			example.Value = shorten(reject.Value, exampleLength)
		}
	}
	return example
}

func shorten(text string, length int) string {
	if len(text) > length {
		for length > 0 && !utf8.RuneStart(text[length]) {
			length--
		}
		text = text[:length] + "…"
	}
	return strings.Clone(strings.ToValidUTF8(text, "\uFFFD"))
}

func findGroup(groups *[]report.DirtyGroup, like report.DirtyGroup) *report.DirtyGroup {
	i := slices.IndexFunc(*groups, func(g report.DirtyGroup) bool {
		return g.Stage == like.Stage && g.Cause == like.Cause && g.Column == like.Column
	})
	if i < 0 {
		i = len(*groups)
		*groups = append(*groups, report.DirtyGroup{Stage: like.Stage, Cause: like.Cause, Column: like.Column})
	}
	return &(*groups)[i]
}

// maxGroups bounds the groups where column names come from data, as a document's keys do.
const maxGroups = 1000

// mergeGroups adds more to groups, moving its examples on by linesBefore.
func mergeGroups(groups, more []report.DirtyGroup, linesBefore int64) []report.DirtyGroup {
	for _, g := range more {
		if len(groups) >= maxGroups {
			g.Column = ""
		}
		group := findGroup(&groups, g)
		group.Count += g.Count
		for _, example := range g.Examples[:min(len(g.Examples), examplesPerGroup-len(group.Examples))] {
			example.Line = lineIn(example.Line, linesBefore)
			group.Examples = append(group.Examples, example)
		}
	}
	return groups
}

// unknownLines stands for a count of lines that could not be had.
const unknownLines = -1

// lineIn turns a task's line number into the file's. It is 0 where there is none.
func lineIn(line, linesBefore int64) int64 {
	if line == 0 || linesBefore == unknownLines {
		return 0
	}
	return line + linesBefore
}

func summarise(file string, groups []report.DirtyGroup) report.Dirty {
	dirty := report.Dirty{File: file, ByCause: map[string]int64{}, Groups: append([]report.DirtyGroup{}, groups...)}
	slices.SortStableFunc(dirty.Groups, func(a, b report.DirtyGroup) int { return cmp.Compare(b.Count, a.Count) })
	for _, g := range groups {
		dirty.ByCause[g.Cause] += g.Count
	}
	return dirty
}
