package eswriter

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/plugins/internal/search"
)

// field is an offered column, with all that is settled about how it is written.
type field struct {
	column
	at     int
	path   string // its name in the document
	output engine.Output

	label   []byte         // ,"path":
	steps   []step         // that turn the column into what is printed
	print   record.Printer // of a present value, as JSON
	mapping object         // nil to leave it to the server
	// noted is the type that an export should give the values, where the mapping does not say it.
	noted record.Type
}

// step makes one column from another, and may reject rows.
type step func(b *record.Batch, in *record.Column) *record.Column

// pairColumns matches the job's columns with the offered ones, and settles their names and roles.
func (w *writer) pairColumns(offered record.Schema) error {
	declared := w.Columns
	if last := len(declared) - 1; last == len(offered) && len(declared[last].Combine) > 0 {
		declared = declared[:last] // it is made of other columns, and needs no value of its own
	}
	if len(declared) > len(offered) || len(declared) > 0 && len(declared) < len(offered) && !w.Redundant {
		return w.params.Fault("column", "lists %d columns, but the reader gives %d (%s); they pair by position",
			len(declared), len(offered), strings.Join(offered.Names(), ", "))
	}
	w.fields = make([]*field, len(offered))
	for at, in := range offered {
		f := &field{Name: in.Name, at: at}
		if at < len(declared) {
			f.column = declared[at]
		} else if len(declared) > 0 {
			f.role = unstored
		}
		f.path, f.output.Field = f.Name, record.Field{Name: f.Name, Type: in.Type}
		w.fields[at] = f
	}
	if err := w.rename(); err != nil {
		return err
	}
	for _, f := range w.fields {
		f.role = cmp.Or(f.role, rolesByName[f.path])
	}
	if err := w.findDocument(); err != nil {
		return err
	}
	for _, c := range w.Columns {
		for _, name := range c.Combine {
			if f := w.fieldNamed(name); f != nil {
				f.role = unstored
			}
		}
	}
	return nil
}

func (w *writer) rename() error {
	paths := map[*field]string{}
	for from, to := range w.renames {
		f := w.fieldNamed(from)
		if f == nil {
			return w.noSuchColumn("rename", from)
		}
		paths[f] = to
	}
	for f, path := range paths {
		f.path = path
	}
	return nil
}

// findDocument settles whether one column is the whole document.
func (w *writer) findDocument() error {
	plain := slices.DeleteFunc(slices.Clone(w.fields), func(f *field) bool { return f.role != stored })
	if at := slices.IndexFunc(w.fields, func(f *field) bool { return f.role == asDocument }); at >= 0 {
		w.document = w.fields[at]
	} else if w.WholeJSON && len(plain) != 1 {
		return w.params.Fault("inputJson", "needs one column, which holds the document, but there are %d", len(plain))
	} else if w.WholeJSON {
		w.document, plain[0].role = plain[0], asDocument
	}
	return nil
}

// fieldNamed finds a column by either of its names; in another case too, as Hive ignores case.
func (w *writer) fieldNamed(name string) *field {
	for _, equal := range []func(a, b string) bool{func(a, b string) bool { return a == b }, strings.EqualFold} {
		for _, f := range w.fields {
			if equal(f.Name, name) || equal(f.path, name) {
				return f
			}
		}
	}
	return nil
}

func (w *writer) noSuchColumn(key, name string) error {
	var names []string
	for _, f := range w.fields {
		names = append(names, f.Name)
	}
	if near, ok := job.Nearest(name, names); ok {
		return w.params.Fault(key, "there is no column %q; did you mean %q?", name, near)
	}
	return w.params.Fault(key, "there is no column %q; the columns are %s", name, strings.Join(names, ", "))
}

// fault places a complaint at the column's entry in the job, if it has one.
func (w *writer) fault(f *field, format string, args ...any) error {
	key := ""
	if f.at < len(w.Columns) {
		key = fmt.Sprintf("column[%d]", f.at)
	}
	return w.params.Fault(key, "column %q: %s", f.Name, fmt.Sprintf(format, args...))
}

// settleFields chooses each field's type, mapping and printing, given the target's mapping.
func (w *writer) settleFields(existing *search.Mapping, replacing bool) error {
	w.stored = nil
	for _, f := range w.fields {
		switch f.role {
		case asDocument:
			f.output.Type = record.Type{Kind: record.JSON}
		case stored:
			if err := w.settleField(f, existing, replacing); err != nil {
				return err
			}
		default:
		}
	}
	return nil
}

func (w *writer) settleField(f *field, existing *search.Mapping, replacing bool) error {
	if w.document != nil || !w.filter.keeps(f.path, f.hasParts()) {
		return nil
	}
	if slices.ContainsFunc(strings.Split(f.path, "."), func(part string) bool { return strings.TrimSpace(part) == "" }) {
		return w.fault(f, "the server takes no blank name, nor a dot at either end of one; name the column in the writer")
	}
	if slices.ContainsFunc(w.stored, func(g *field) bool { return g.path == f.path }) {
		return w.fault(f, "another column is stored as %q too", f.path)
	}
	there, mapped := existing.Field(f.path)
	if mapped && replacing && f.outranks(there) {
		there, mapped = search.Field{}, false
	}
	if !mapped && existing.Dynamic == "strict" && (w.Dynamic || f.at >= len(w.Columns)) {
		return w.fault(f, "%s is strict and has no such field; list the column with a type, or exclude it", existing.Index)
	}
	f.chooseType(there)
	if mapped {
		if problem := f.conflict(there); problem != "" {
			return w.fault(f, "%s maps it as %s, %s; change the column, or reload the index with cleanup and a type", existing.Index, there.Type, problem)
		}
	}
	f.mapping, f.noted = f.makeMapping()
	f.label = append(record.AppendQuoted([]byte(","), []byte(f.path)), ':')
	if err := w.choosePrinting(f, there); err != nil {
		return w.fault(f, "%v", err)
	}
	w.stored = append(w.stored, f)
	return nil
}

// outranks reports whether a reload maps the field anew: the job names another type for it, or
// the old mapping was made from a column that may have changed since.
func (f *field) outranks(old search.Field) bool {
	if f.mappingType != "" {
		return f.mappingType != old.Type || f.mappingFormat() != "" && f.mappingFormat() != old.Format
	}
	return old.SluiceType != ""
}

// chooseType settles the type that the engine converts the values to.
func (f *field) chooseType(there search.Field) {
	offered := f.output.Type
	f.output.Options = record.Options{Format: f.Format, Zone: f.Zone}
	switch want := &f.output.Type; {
	case f.JSONArray:
		*want = record.Type{Kind: record.JSON}
	case f.Array && offered.Kind != record.List:
		if offered.Kind != record.JSON {
			*want = record.Type{Kind: record.String}
		}
	case f.hiveType.Kind != record.Unknown:
		*want = f.hiveType
	case f.Origin && !offered.Kind.IsTemporal():
		*want = record.Type{Kind: record.String}
	case f.mappingType != "":
		*want = f.typeFor(f.mappingType, offered, there)
	case f.Format != "" && there.IsDate():
		*want = record.Type{Kind: record.Instant}
	case offered.Kind != record.JSON:
		*want = f.fitted(offered, there)
	}
	if kind := mappingTypes[there.Type].kind; kind.IsInteger() && f.output.Type.Kind.IsNumeric() && !f.output.Type.Kind.IsInteger() {
		f.output.Type = record.Type{Kind: kind} // the server would index 1.5 as 1
	}
}

// typeFor returns the type in which values of the offered type go to a field of a mapping type.
func (f *field) typeFor(name string, offered record.Type, there search.Field) record.Type {
	target, k := mappingTypes[name], offered.Kind
	switch {
	case k == record.List && target.kind != record.JSON && name != "geo_point":
		element := offered.Fields[0]
		element.Type = f.typeFor(name, element.Type, there)
		return record.Type{Kind: record.List, Fields: []record.Field{element}}
	case target.family == temporal:
		// Without a format, a number is the server's to read, and so is text where the mapping has one.
		asItIs := f.Format == "" && f.Zone == "" && f.parameters["format"] == nil && (k.IsInteger() || there.Format != "" && (k == record.String || k == record.JSON))
		if asItIs || k == record.Timestamp && !offered.Loose || k == record.Date && !offered.Loose {
			return offered
		}
	case name == "unsigned_long":
		return record.Type{Kind: record.Decimal, Precision: 20}
	case target.kind == record.Float32 || target.kind == record.Float64:
		// The document keeps every digit, whatever the field's precision.
		if k.IsNumeric() {
			return offered
		}
		return record.Type{Kind: record.Number}
	case (target.family == other || target.family == structured) && (k == record.JSON || k.IsNested()),
		name == "binary" && k == record.String:
		return offered
	}
	return record.Type{Kind: target.kind}
}

// fitted returns the type for a column that the job leaves open.
func (f *field) fitted(offered record.Type, there search.Field) record.Type {
	k := offered.Kind
	if noted, err := record.ParseType(there.SluiceType); err == nil && !k.IsNested() && (noted.Kind == record.Decimal || noted.Kind.IsTemporal()) {
		return noted
	}
	switch family := mappingTypes[there.Type].family; {
	case k == record.String && (family == numeric || family == boolean || family == structured),
		k.IsTemporal() && family == numeric:
		return f.typeFor(there.Type, offered, there)
	}
	return offered
}

// conflict says why the values cannot go in a field that is mapped already, if they cannot.
func (f *field) conflict(there search.Field) string {
	have, t := mappingTypes[there.Type].family, f.output.Type
	if there.AliasOf != "" {
		return "which cannot be written to"
	}
	if declared := mappingTypes[f.mappingType].family; declared != other && have != other && declared != have {
		return "but the job says " + f.mappingType
	}
	for t.Kind == record.List {
		t = t.Fields[0].Type
	}
	k := t.Kind
	fits := map[family]bool{
		other:      true,
		textual:    !k.IsNested(),
		numeric:    k.IsNumeric() || k == record.String,
		boolean:    k == record.Bool || k == record.String,
		temporal:   k.IsTemporal() || k.IsNumeric() || k == record.String,
		structured: k.IsNested() || there.Opaque,
	}
	if k == record.JSON || fits[have] {
		return ""
	}
	return "which cannot hold " + f.output.Type.String()
}

// withInstants replaces wall-clock times, which a server would take for UTC, at any depth.
func withInstants(t record.Type) record.Type {
	if t.Kind == record.Timestamp {
		return record.Type{Kind: record.Instant}
	}
	t.Fields = slices.Clone(t.Fields)
	for i := range t.Fields {
		t.Fields[i].Type = withInstants(t.Fields[i].Type)
	}
	return t
}

func (f *field) hasParts() bool {
	k := f.output.Type.Kind
	return k == record.JSON || k.IsNested() || f.hiveType.Kind.IsNested() || mappingTypes[f.mappingType].family == structured
}
