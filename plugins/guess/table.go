package guess

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/record"
)

const (
	maxTitleLines = 20
	// noDelimiter keeps each line whole.
	noDelimiter = "\x00"
	// wholeFile is a splitSize that spares the reader from placing cuts.
	wholeFile = 1 << 50
)

// delimiters are in order of preference.
var delimiters = []string{"^\x01^", "\x01", "\t", "||", "|", ";", ","}

// layout is one way to read the top of a delimited file, and how well it went.
type layout struct {
	fileType, delimiter string
	skipLines           int
	hiveNulls           bool

	first       []string
	rows        int
	fit         float64 // the share of rows that are not dirty
	header      bool
	headerDoubt string
}

func (l *layout) settings(in *input) object {
	o := object{{key: "fileType", value: l.fileType}, in.encodingSetting()}
	if o.add("fieldDelimiter", l.delimiter, ""); l.delimiter == noDelimiter {
		o[len(o)-1].note = "no delimiter was found, so each line is one value"
	}
	if l.hiveNulls {
		o.add("nullFormat", `\N`, "")
	}
	if l.skipLines > 0 {
		o.add("skipLines", l.skipLines, "the title above the table")
	}
	o.add("skipHeader", l.header, l.headerDoubt)
	return o
}

func (g *guesser) sampleTable(ctx context.Context, in *input) (source, *survey, error) {
	l, err := g.findLayout(ctx, in)
	if err != nil {
		return source{}, nil, err
	}
	from, width := source{settings: l.settings(in)}, len(l.first)
	values, emptyRows := g.newValues(width), false
	seen, err := g.survey(ctx, in, from.settings, func(b *record.Batch) {
		values.see(b)
		emptyRows = emptyRows || slices.ContainsFunc(b.Origins, func(o record.Origin) bool {
			return width > 1 && len(b.Text(o.Record)) == (width-1)*len(l.delimiter) && len(bytes.Trim(b.Text(o.Record), l.delimiter)) == 0
		})
	})
	if err != nil {
		return from, nil, err
	}
	if emptyRows && l.header {
		from.settings.add("skipEmptyRows", true, "some rows hold nothing but delimiters")
	}
	byName := l.header && distinct(l.first)
	for i, c := range seen.columns {
		switch {
		case i >= width:
			from.columns = append(from.columns, partitionColumn(c.Name))
		case byName:
			from.columns = append(from.columns, values.column(i, c.Name, object{{key: "name", value: c.Name}}, seen.whole))
		default:
			from.columns = append(from.columns, values.column(i, c.Name, object{{key: "index", value: i}, {key: "name", value: c.Name}}, seen.whole))
		}
	}
	return from, seen, nil
}

// distinct reports whether each name picks one column.
func distinct(names []string) bool {
	seen := map[string]bool{"": true, "*": true}
	for _, name := range names {
		if name = strings.ToLower(name); seen[name] {
			return false
		}
		seen[name] = true
	}
	return true
}

var hiveNull = regexp.MustCompile(`(?m)(^|[\x01\t|;,^])\\N($|[\x01\t|;,^\r])`)

// findLayout has the reader try each delimiter, as CSV and as text, and takes the best fit.
func (g *guesser) findLayout(ctx context.Context, in *input) (*layout, error) {
	const leastFit = 0.75
	var best *layout
	nulls := hiveNull.Match(in.head)
	for _, delimiter := range delimiters {
		if !bytes.Contains(in.head, []byte(delimiter)) {
			continue
		}
		types := []string{"csv", "text"}
		if strings.Contains(delimiter, "\x01") {
			types = types[1:]
		} else if nulls && !bytes.ContainsRune(in.head, '"') {
			slices.Reverse(types)
		}
		for _, fileType := range types {
			l := g.findTop(ctx, in, layout{fileType: fileType, delimiter: delimiter, hiveNulls: nulls && fileType == "csv"})
			if l != nil && l.fit >= leastFit && (best == nil || l.beats(best)) {
				best = l
			}
		}
	}
	if best != nil {
		return best, nil
	}
	best = &layout{fileType: "text", delimiter: noDelimiter}
	if in.hasSuffix("csv", "tsv") {
		best.fileType = "csv"
	}
	return best, g.probe(ctx, in, best)
}

// beats prefers the delimiter that comes first, unless it makes more dirty rows or, being one that
// text may hold, fewer columns.
func (l *layout) beats(other *layout) bool {
	const slack = 0.05
	if l.delimiter == other.delimiter { // text would keep the quotes of CSV, so it must do far better
		return l.fit > other.fit+slack
	}
	if order := cmp.Or(cmp.Compare(other.skipLines, l.skipLines), cmp.Compare(l.fit, other.fit)); order != 0 {
		return order > 0 && l.fit > other.fit-slack
	}
	return (other.delimiter == ";" || other.delimiter == "|") && len(l.first) > len(other.first) && (l.header || !other.header)
}

// findTop passes over title lines. It returns nil if the delimiter does not make a table.
func (g *guesser) findTop(ctx context.Context, in *input, base layout) *layout {
	lines := strings.SplitN(string(in.head), "\n", maxTitleLines+1)
	var sparse *layout
	onlyTitles := true // no line that is passed over could be a record
	for skip, line := range lines[:min(len(lines), maxTitleLines)] {
		if !strings.Contains(line, base.delimiter) && !strings.Contains(line, `"`) {
			continue
		}
		l := base
		if skip > 0 && strings.TrimSpace(strings.Join(lines[:skip], "")) != "" {
			l.skipLines = skip
		}
		if g.probe(ctx, in, &l) == nil && len(l.first) > 1 && l.fit > 0.5 {
			// A spreadsheet pads a title with delimiters.
			if slices.ContainsFunc(l.first[1:], func(cell string) bool { return cell != "" }) {
				if proven := l.header && l.headerDoubt == ""; proven || (l.header || onlyTitles) && l.rows > l.skipLines {
					return &l
				}
				break
			}
			if sparse == nil && onlyTitles && l.rows > l.skipLines {
				sparse = &l
			}
		}
		onlyTitles = onlyTitles && !strings.Contains(line, base.delimiter)
	}
	return sparse
}

// probe reads the first batch of the first file with a layout, and fills in the rest of it.
func (g *guesser) probe(ctx context.Context, in *input, l *layout) error {
	first := *g
	first.from.path = in.files[0].Path
	return first.look(ctx, append(l.settings(in), member{key: "splitSize", value: wholeFile}), func(entry engine.Bound) error {
		err := entry.Sample(ctx, entry.Plan().Tasks[0], func(b *record.Batch) bool {
			if !b.Dropped(0) {
				l.rows, l.fit = b.Len(), 1-float64(len(b.Rejects))/float64(b.Len())
				g.judgeFirstRow(l, b)
			}
			return false
		})
		if err == nil && l.first == nil {
			err = errors.New("the first row of " + in.files[0].Path + " cannot be read: check its quotes and its encoding")
		}
		return err
	})
}

// judgeFirstRow takes the first row for a header if it has words where the other rows have
// numbers, dates or booleans.
func (g *guesser) judgeFirstRow(l *layout, b *record.Batch) {
	for _, c := range b.Columns {
		cell := ""
		if c.Nulls[0] == record.Present {
			cell = strings.TrimSpace(string(c.Text(0)))
		}
		l.first = append(l.first, cell)
	}
	b.Filter(0)
	var names, data int
	repeated := false
	for i, cell := range l.first {
		if cell == "" {
			continue
		}
		below := present(b, i, nil)
		repeated = repeated || slices.ContainsFunc(below, func(value []byte) bool { return string(value) == cell })
		switch {
		case g.isTyped([]byte(cell)):
			data++
		case g.mostlyTyped(below):
			names++
		}
	}
	switch {
	case names > data:
		l.header = true
	case data > 0 && names == 0:
	case data == 0 && !repeated && distinct(l.first) && l.fileType == "csv":
		l.header, l.headerDoubt = true, "a guess, as every column is text: if the first row is data, set this to false and choose the columns by index"
	default:
		l.headerDoubt = "a guess: set this to true if the first row holds the columns' names"
	}
}

func (g *guesser) isTyped(value []byte) bool {
	v := g.newValues(1)
	v.observe(v.columns[0], [][]byte{value})
	return len(v.columns[0].readings) > 0
}

func (g *guesser) mostlyTyped(values [][]byte) bool {
	const enough = 5
	vote := 0
	for _, value := range values[:min(len(values), enough)] {
		if len(bytes.TrimSpace(value)) == 0 {
			continue
		}
		if vote--; g.isTyped(value) {
			vote += 2
		}
	}
	return vote > 0
}
