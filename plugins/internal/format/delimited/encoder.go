package delimited

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/plugins/internal/format"
	"github.com/sluice/sluice/plugins/internal/format/lines"
)

// printedBytes are all that a number, boolean, time or Base64 text holds unless it has a format.
const printedBytes = "0123456789+-.:/= abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

type encoder struct {
	*lines.Writer
	*syntax
	settings WriteSettings
	params   *job.Params
	defaults record.Defaults

	newline     string
	special     [256]bool // the bytes that a bare value cannot hold
	onlyNeedles bool      // each of them is a needle
	base64      bool
	header      bool
	names       []string // of the header, where the job gives them
	columns     []outColumn
}

type outColumn struct {
	name string
	// print is nil for a value that is its own text.
	print record.Printer
	// safe says that no printed value holds a special byte.
	safe   bool
	nested *nestedPrinter
}

// NewEncoder checks the settings, and adds their faults to p. For txtfilewriter and ftpwriter it applies
// DataX's defaults: null is the word null, and binary is text.
func NewEncoder(dialect Dialect, common format.WriteSettings, own WriteSettings, p *job.Params, env *engine.Env) format.Encoder {
	s := newSyntax(dialect, own.Delimiters, own.CSV.Quoting, "csvWriterConfig", p)
	local := p.Name() == "txtfilewriter" || p.Name() == "ftpwriter"
	e := &encoder{
		syntax: s, settings: own, params: p, defaults: env.Defaults,
		newline: cmp.Or(string(s.ending), "\n"), base64: !local || own.ByteEncoding != "",
	}
	e.Writer = lines.NewWriter(common, p, e.printRows)
	if own.NullFormat != nil {
		s.null = []byte(*own.NullFormat)
	} else if local {
		s.null = []byte("null")
	}
	if s.fieldEnd(s.null, 0, false) < len(s.null) || s.ending.Count(s.null) > 0 || s.quote != 0 && slices.Contains(s.null, s.quote) {
		_ = p.Fault("nullFormat", "nullFormat %q holds a delimiter, quote or line break, so it could not be read back", s.null)
	}
	if own.DateFormat != "" {
		if _, err := record.NewPrinter(record.Type{Kind: record.Timestamp}, record.Options{Format: own.DateFormat}, env.Defaults); err != nil {
			_ = p.Fault("dateFormat", "%v", err)
		}
	}
	e.findSpecials()
	e.readHeaderSetting()
	return e
}

func (e *encoder) findSpecials() {
	specials := append([]byte(e.ending.Marks()), e.delimiter[0])
	if e.quote != 0 {
		specials = append(specials, e.quote, '\r', '\n')
	}
	if e.escape != 0 {
		specials = append(specials, e.escape)
	}
	slices.Sort(specials)
	specials = slices.Compact(specials)
	for _, c := range specials {
		e.special[c] = true
	}
	at := func(i int) byte { return specials[i%len(specials)] }
	e.needles, e.onlyNeedles = newNeedles(at(0), at(1), at(2), at(3)), len(specials) <= len(e.needles)
}

func (e *encoder) readHeaderSetting() {
	setting := e.settings.Header
	if len(setting) == 0 {
		return
	}
	if json.Unmarshal(setting, &e.names) == nil {
		e.header = len(e.names) > 0
		return
	}
	var err error
	if e.header, err = strconv.ParseBool(strings.Trim(string(setting), `"`)); err != nil {
		_ = e.params.Fault("header", "header is true, false or a list of names")
	}
}

func (e *encoder) Bind(columns []engine.Output, _ bool) ([]engine.Output, error) {
	columns = slices.Clone(columns)
	e.columns = make([]outColumn, len(columns))
	for i := range columns {
		var err error
		if e.columns[i], err = e.bindColumn(&columns[i]); err != nil {
			return nil, e.params.Fault(fmt.Sprintf("column[%d]", i), "column %q: %v", columns[i].Name, err)
		}
	}
	if !e.header {
		return columns, nil
	}
	if e.names != nil && len(e.names) != len(columns) {
		return nil, e.params.Fault("header", "header has %d names, but the records have %d columns", len(e.names), len(columns))
	}
	if err := e.bindHeader(); err != nil {
		return nil, e.params.Fault("header", "%v", err)
	}
	return columns, nil
}

func (e *encoder) bindColumn(c *engine.Output) (outColumn, error) {
	out := outColumn{name: c.Name}
	plain := !slices.ContainsFunc([]byte(printedBytes), func(c byte) bool { return e.special[c] })
	var err error
	switch kind := c.Type.Kind; {
	case kind == record.String:
	case kind == record.Bytes && e.base64:
		out.safe = plain
		out.print = func(dst []byte, c *record.Column, row int) []byte {
			return base64.StdEncoding.AppendEncode(dst, c.Text(row))
		}
	case kind == record.Bytes || kind == record.JSON:
		c.Type = stringType // the conversion rejects what is not text
	case kind.IsNested() && e.nesting != nil:
		out.nested, err = e.newNestedPrinter(*c)
	default:
		options := c.Options
		if kind.IsTemporal() {
			options.Format = cmp.Or(options.Format, e.settings.DateFormat)
			plain = plain && cmp.Or(options.Format, e.defaults.DatetimeFormat, e.defaults.DateFormat) == ""
		}
		out.safe = plain && !kind.IsNested() && options.DecimalSeparator == ""
		out.print, err = record.NewPrinter(c.Type, options, e.defaults)
	}
	out.safe = out.safe && !e.settings.CSV.ForceQualifier
	return out, err
}

func (e *encoder) bindHeader() error {
	var text []byte
	for i, c := range e.columns {
		if i > 0 {
			text = append(text, e.delimiter...)
		}
		if e.names != nil {
			c.name = e.names[i]
		}
		var problem *flaw
		if text, problem = e.appendGuarded(text, []byte(c.name), i == len(e.columns)-1); problem != nil {
			return errors.New("the name " + strconv.Quote(c.name) + " cannot be written: " + problem.message)
		}
	}
	return e.SetHeader(append(text, e.newline...))
}
