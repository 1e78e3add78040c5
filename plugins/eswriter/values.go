package eswriter

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/engine/record/jsonscan"
	"github.com/sluice/sluice/plugins/internal/search"
)

// The causes for which the writer itself makes a record dirty.
const (
	badKey       record.Cause = "bad-key"
	keyCollision record.Cause = "key-collision"
	notAnObject  record.Cause = "not-an-object"
	badArrayItem record.Cause = "bad-array-item"
	dateTooFine  record.Cause = "date-format"
)

const secondsPerDay = 24 * 60 * 60

var (
	jsonType    = record.Type{Kind: record.JSON}
	stringType  = record.Type{Kind: record.String}
	instantType = record.Type{Kind: record.Instant}
)

// choosePrinting settles how the field's values become JSON.
func (w *writer) choosePrinting(f *field, there search.Field) (err error) {
	f.output.Type, f.print = withInstants(f.output.Type), record.AppendJSON
	kind, mapped := f.output.Type.Kind, cmp.Or(there.Type, typeOf(f.mapping))
	format := there.Format
	if there.Type == "" {
		format, _ = f.mapping["format"].(string)
	}
	first, _, _ := strings.Cut(format, "||")
	switch {
	case f.Array && !f.JSONArray && kind != record.List:
		f.steps = []step{f.splitArray(cmp.Or(f.Splitter, w.Splitter))}
	case kind.IsTemporal() && format != "" && !strings.Contains(first, "date_optional_time"):
		dates, err := w.newDateFormats(f, format)
		if err != nil {
			return fmt.Errorf("cannot print dates in the mapping's format: %w", err)
		}
		f.steps = []step{dates.print}
	case kind == record.Instant && f.mappingType == "date":
		f.print, err = w.printInZone(f)
	case kind == record.Decimal && mappingTypes[mapped].family == textual:
		f.print = func(dst []byte, c *record.Column, row int) []byte {
			return append(record.AppendJSON(append(dst, '"'), c, row), '"')
		}
	case w.Dynamic && there.Type == "" && kind == record.Number:
		f.print = printWithPoint
	}
	if w.filter.reachesInto(f.path) && (kind == record.JSON || kind.IsNested()) {
		f.steps, f.noted = append(f.steps, w.filter.step(f.path)), record.Type{}
		w.filter.prune(f.path, f.mapping)
	}
	return err
}

// printWithPoint keeps the server from mapping a field as an integer by its first value.
func printWithPoint(dst []byte, c *record.Column, row int) []byte {
	start := len(dst)
	if dst = record.AppendJSON(dst, c, row); !bytes.ContainsAny(dst[start:], `.eE"`) {
		dst = append(dst, ".0"...)
	}
	return dst
}

func (w *writer) zoneOf(f *field) (*record.Zone, error) {
	if f.Zone == "" {
		return w.env.Defaults.Zone, nil
	}
	location, err := record.LoadZone(f.Zone)
	return record.NewZone(location), err
}

// printInZone prints as DataX does: with milliseconds and the zone's offset.
func (w *writer) printInZone(f *field) (record.Printer, error) {
	const millis = len("2006-01-02T15:04:05.000")
	iso, err := record.NewPrinter(instantType, record.Options{Format: "date_optional_time", Zone: f.Zone}, w.env.Defaults)
	return func(dst []byte, c *record.Column, row int) []byte {
		start := len(dst) + 1
		dst = iso(append(dst, '"'), c, row)
		end := len(dst) - len("+08:00")
		if dst[len(dst)-1] == 'Z' {
			end = len(dst) - 1
		}
		if missing := millis - (end - start); missing > 0 && missing <= len(".000") {
			dst = append(dst, ".000"[:missing]...)
			copy(dst[end+missing:], dst[end:])
			copy(dst[end:], ".000"[len(".000")-missing:])
		}
		return append(dst, '"')
	}, err
}

// dateFormats prints dates in a mapping's format: in the first of its alternatives from which the
// server reads back the same moment.
type dateFormats struct {
	column, format string
	zone           *record.Zone
	printers       []record.Printer
	epoch          []bool
	parser         *record.Converter
}

func (w *writer) newDateFormats(f *field, format string) (*dateFormats, error) {
	d := &dateFormats{column: f.Name, format: format}
	for name := range strings.SplitSeq(format, "||") {
		printer, err := record.NewPrinter(instantType, record.Options{Format: name, FromIndex: true}, w.env.Defaults)
		if err != nil {
			return nil, err
		}
		d.printers, d.epoch = append(d.printers, printer), append(d.epoch, strings.Contains(name, "epoch_"))
	}
	var err error
	if d.zone, err = w.zoneOf(f); err != nil {
		return nil, err
	}
	d.parser, err = record.NewConverter(f.Name, stringType, instantType, record.Options{Format: format, FromIndex: true}, w.env.Defaults)
	return d, err
}

// trials are batches in which a failed conversion makes no record dirty.
var trials = sync.Pool{New: func() any { return new(record.Batch) }}

func (d *dateFormats) print(b *record.Batch, in *record.Column) *record.Column {
	trial := trials.Get().(*record.Batch)
	defer trials.Put(trial)
	out, pending := b.NewColumn(jsonType, in.Len()), b.NewColumn(instantType, in.Len())
	copy(out.Nulls, in.Nulls)
	copy(pending.Nulls, in.Nulls)
	for row, seconds := range in.Ints {
		if in.Type.Kind == record.Date {
			pending.Ints[row], pending.Nanos[row] = seconds*secondsPerDay, 0
		} else {
			pending.Ints[row], pending.Nanos[row] = seconds, in.Nanos[row]
		}
	}
	if d.tryEach(trial, pending, out) {
		return out
	}
	// A format with no time of day still holds the start of a day in the job's zone: as that day.
	for row, seconds := range pending.Ints {
		if _, offset := time.Unix(seconds, 0).In(d.zone.Location()).Zone(); (seconds+int64(offset))%secondsPerDay == 0 {
			pending.Ints[row] += int64(offset)
		}
	}
	d.tryEach(trial, pending, out)
	for row, presence := range pending.Nulls {
		if presence == record.Present {
			out.Nulls[row] = record.Null
			b.Reject(row, record.Reject{
				Column: d.column, Cause: dateTooFine, Value: string(bytes.Trim(record.AppendJSON(nil, in, row), `"`)),
				Message: fmt.Sprintf("the mapping's format %q cannot hold this time exactly; add a finer format to it after ||", d.format),
			})
		}
	}
	return out
}

// tryEach moves the values that some alternative holds exactly from pending to out, and reports
// whether none is left.
func (d *dateFormats) tryEach(trial *record.Batch, pending, out *record.Column) bool {
	for i, printer := range d.printers {
		trial.Reset()
		text := trial.NewColumn(stringType, pending.Len())
		copy(text.Nulls, pending.Nulls)
		for row, presence := range pending.Nulls {
			if start := len(text.Data); presence == record.Present {
				text.Data = printer(text.Data, pending, row)
				text.EndText(row, start)
			}
		}
		back, left := d.parser.Convert(trial, text), false
		for row, presence := range pending.Nulls {
			if presence != record.Present {
				continue
			}
			if back.Nulls[row] != record.Present || back.Ints[row] != pending.Ints[row] || back.Nanos[row] != pending.Nanos[row] {
				left = true
				continue
			}
			start := len(out.Data)
			// The server reads a number with a fraction as a double, which would lose digits.
			if value := text.Text(row); d.epoch[i] && bytes.IndexByte(value, '.') < 0 {
				out.Data = append(out.Data, value...)
			} else {
				out.Data = record.AppendQuoted(out.Data, value)
			}
			out.EndText(row, start)
			pending.Nulls[row] = record.Null
		}
		if !left {
			return true
		}
	}
	return false
}

var (
	escapedMark = regexp.MustCompile(`\\([[:punct:]])`)
	jsonNumber  = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?$`)
)

// splitArray makes arrays of text. Empty items at the end are dropped, as in DataX, whose users
// also write the splitter | as \|.
func (f *field) splitArray(splitter string) step {
	mark := []byte(escapedMark.ReplaceAllString(cmp.Or(splitter, "-,-"), "$1"))
	target := mappingTypes[f.mappingType]
	return func(b *record.Batch, in *record.Column) *record.Column {
		out := b.NewColumn(jsonType, in.Len())
		copy(out.Nulls, in.Nulls)
		var unquoted []byte
		for row, presence := range in.Nulls {
			if presence != record.Present {
				continue
			}
			text, ok := in.Text(row), true
			if in.Type.Kind == record.JSON && text[0] == '[' {
				out.SetText(row, text)
				continue
			}
			if in.Type.Kind == record.JSON && text[0] == '"' {
				var err error
				unquoted, err = jsonscan.Unquote(unquoted[:0], text)
				text, ok = unquoted, err == nil
			}
			start := len(out.Data)
			if ok {
				out.Data, ok = appendItems(out.Data, text, mark, target, f.DstArray)
			}
			if out.EndText(row, start); !ok {
				out.Nulls[row] = record.Null
				b.Reject(row, record.Reject{Column: f.Name, Cause: badArrayItem, Value: string(in.Text(row)),
					Message: fmt.Sprintf("an item of the array, split at %q, is not a valid %s", mark, cmp.Or(f.mappingType, "string"))})
			}
		}
		return out
	}
}

func appendItems(dst, text, mark []byte, target mappingType, asNumbers bool) ([]byte, bool) {
	for cut := true; cut; {
		text, cut = bytes.CutSuffix(text, mark)
	}
	if len(text) == 0 {
		return append(dst, "[]"...), true
	}
	dst = append(dst, '[')
	for item := range bytes.SplitSeq(text, mark) {
		if target.family == numeric {
			item = bytes.TrimSpace(item)
			if !jsonNumber.Match(item) || target.kind.IsInteger() && bytes.ContainsAny(item, ".eE") {
				return dst, false
			}
		}
		if target.family == numeric && asNumbers {
			dst = append(dst, item...)
		} else {
			dst = record.AppendQuoted(dst, item)
		}
		dst = append(dst, ',')
	}
	dst[len(dst)-1] = ']'
	return dst, true
}
