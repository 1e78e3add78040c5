package hdfswriter

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/plugins/internal/format/delimited"
)

const lazySerDe = "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe"

var stringType = record.Type{Kind: record.String}

// storage is how a table reads the files.
type storage struct {
	columns    []record.Field
	serde      string
	properties [][2]string
	header     bool
	notes      []string
}

func (s *storage) set(key, value string) { s.properties = append(s.properties, [2]string{key, value}) }

// DDL returns the Hive statement that makes a table of what the job writes. It follows Bind. The
// table may be given as database.table; by default it is named after the directory.
func (w *writer) DDL(table string) (string, error) {
	if w.Copies() {
		return "", engine.Usage(errors.New("the job copies files unparsed, so there are no columns to define a table with"))
	}
	if len(w.columns) == 0 {
		return "", errors.New("the input has no records to take the columns from")
	}
	s, err := w.storage()
	if err != nil {
		return "", err
	}
	var partitions []record.Field
	for _, l := range w.levels {
		c := w.columns[l.column]
		partitions = append(partitions, record.Field{Name: c.Name, Type: w.typeAsText(c, "")})
	}
	if err := checkNames(slices.Concat(s.columns, partitions)); err != nil {
		return "", err
	}
	table = cmp.Or(table, notInTableName.ReplaceAllString(path.Base(w.target.Dir), "_"))
	parts := strings.Split(table, ".")
	for i, part := range parts {
		if part == "" || len(parts) > 2 || notInTableName.MatchString(part) {
			return "", fmt.Errorf("%q cannot name a table: Hive allows letters, digits and _, as in sales.orders", table)
		}
		parts[i] = quoted(part)
	}
	table = strings.Join(parts, ".")

	var ddl strings.Builder
	for _, note := range s.notes {
		fmt.Fprintf(&ddl, "-- %s\n", note)
	}
	fmt.Fprintf(&ddl, "CREATE EXTERNAL TABLE %s (\n  %s\n)\n", table, columnList(s.columns, ",\n  "))
	if partitions != nil {
		fmt.Fprintf(&ddl, "PARTITIONED BY (%s)\n", columnList(partitions, ", "))
	}
	s.writeFormat(&ddl)
	ddl.WriteString("LOCATION " + literal(w.store.URL(w.target.Dir)))
	if s.header {
		ddl.WriteString("\nTBLPROPERTIES ('skip.header.line.count' = '1')")
	}
	ddl.WriteString(";\n")
	if partitions != nil {
		fmt.Fprintf(&ddl, "MSCK REPAIR TABLE %s;\n", table)
	}
	return ddl.String(), nil
}

func (s *storage) writeFormat(ddl *strings.Builder) {
	if s.serde == "" {
		ddl.WriteString("STORED AS PARQUET\n")
		return
	}
	fmt.Fprintf(ddl, "ROW FORMAT SERDE %s\n", literal(s.serde))
	var pairs []string
	for _, p := range s.properties {
		pairs = append(pairs, literal(p[0])+" = "+literal(p[1]))
	}
	if pairs != nil {
		fmt.Fprintf(ddl, "WITH SERDEPROPERTIES (\n  %s\n)\n", strings.Join(pairs, ",\n  "))
	}
	ddl.WriteString("STORED AS TEXTFILE\n")
}

func (w *writer) storage() (*storage, error) {
	s, columns := &storage{}, pick(w.columns, w.stored)
	if w.settings.FileType == parquetType {
		for _, c := range columns {
			s.columns = append(s.columns, c.Field)
		}
		return s, nil
	}
	encoding := strings.ToUpper(w.settings.Encoding)
	if encoding = strings.Replace(encoding, "UTF8", "UTF-8", 1); encoding != "UTF-8" {
		if w.settings.FileType != textType || strings.HasPrefix(encoding, "UTF") {
			return nil, fmt.Errorf("a Hive table cannot read %s files in %s: write UTF-8", w.settings.FileType, encoding)
		}
		s.set("serialization.encoding", encoding)
	}
	if strings.Contains(strings.ToLower(w.settings.Compress), "fram") {
		return nil, fmt.Errorf("a Hive table cannot read %s: use snappy, lz4 or gzip", w.settings.Compress)
	}
	encoder, ok := w.encoder.(interface{ Table() delimited.Table })
	if !ok {
		w.jsonStorage(s, columns)
		return s, nil
	}
	layout := encoder.Table()
	if !slices.Contains([]string{"\n", "\r\n", "\r"}, layout.Newline) {
		return nil, errors.New("a Hive table's rows end at a line break: leave lineDelimiter out")
	}
	if s.header = layout.Header; s.header {
		s.notes = append(s.notes, "Spark ignores skip.header.line.count, and shows each file's header as a row.")
	}
	if layout.Quote != 0 {
		return s, csvStorage(s, columns, layout)
	}
	for _, c := range columns {
		if layout.Nesting == nil && c.Type.Kind.IsNested() {
			c.Type = stringType
		}
		s.columns = append(s.columns, record.Field{Name: c.Name, Type: w.typeAsText(c, w.settings.DateFormat)})
	}
	textStorage(s, layout)
	return s, nil
}

func textStorage(s *storage, layout delimited.Table) {
	if s.serde = lazySerDe; len(layout.Delimiter) == 1 {
		s.set("field.delim", oneByte(layout.Delimiter[0]))
	} else {
		s.serde = "org.apache.hadoop.hive.contrib.serde2.MultiDelimitSerDe"
		s.notes = append(s.notes, "A delimiter of several bytes needs the hive-contrib jar.")
		s.set("field.delim", layout.Delimiter)
	}
	s.set("serialization.null.format", layout.Null)
	if layout.Escape != 0 {
		s.set("escape.delim", oneByte(layout.Escape))
		s.set("serialization.escape.crlf", "true")
	}
	if layout.Nesting != nil && (layout.Nesting[0] != 2 || layout.Nesting[1] != 3) {
		s.set("collection.delim", oneByte(layout.Nesting[0]))
		s.set("colelction.delim", oneByte(layout.Nesting[0])) // Hive 2 spells it so
		s.set("mapkey.delim", oneByte(layout.Nesting[1]))
	}
}

// oneByte gives a digit by its code, since Hive takes a delimiter that is a number for one.
func oneByte(c byte) string {
	if c >= '0' && c <= '9' {
		return strconv.Itoa(int(c))
	}
	return string(rune(c))
}

func csvStorage(s *storage, columns []engine.Output, layout delimited.Table) error {
	if len([]rune(layout.Delimiter)) != 1 {
		return errors.New("a Hive table reads CSV with a fieldDelimiter of one character only: change it, or write text")
	}
	for _, c := range columns {
		s.columns = append(s.columns, record.Field{Name: c.Name, Type: stringType})
	}
	s.serde = "org.apache.hadoop.hive.serde2.OpenCSVSerde"
	s.notes = append(s.notes, "Hive reads every CSV column as a string, null as its text, and no line break inside a value. Parquet keeps all three.")
	s.set("separatorChar", layout.Delimiter)
	s.set("quoteChar", string(rune(layout.Quote)))
	// There is no way to have none, and the default would swallow backslashes.
	s.set("escapeChar", string(rune(cmp.Or(layout.Escape, 0x7f))))
	return nil
}

func (w *writer) jsonStorage(s *storage, columns []engine.Output) {
	if w.documents || slices.ContainsFunc(columns, func(c engine.Output) bool { return c.Type.Kind == record.JSON }) {
		s.columns, s.serde = []record.Field{{Name: "document", Type: stringType}}, lazySerDe
		s.notes = append(s.notes, "The documents have no fixed shape, so each is one string. Use get_json_object on it.")
		return
	}
	for _, c := range columns {
		s.columns = append(s.columns, record.Field{Name: c.Name, Type: asStrings(c.Type, func(kind record.Kind) bool {
			return kind == record.Bytes || kind.IsTemporal() && (kind != record.Date || c.Options.Format != "")
		})})
	}
	s.serde = "org.apache.hive.hcatalog.data.JsonSerDe"
	s.notes = append(s.notes, "This needs the hive-hcatalog-core jar.")
}

// typeAsText is a column's type, but for times that are not printed in the form that Hive parses.
func (w *writer) typeAsText(c engine.Output, dateFormat string) record.Type {
	formats := map[record.Kind]string{record.Date: w.env.Defaults.DateFormat, record.Timestamp: w.env.Defaults.DatetimeFormat, record.Instant: w.env.Defaults.DatetimeFormat}
	return asStrings(c.Type, func(kind record.Kind) bool {
		hives := []string{"", "yyyy-MM-dd"}
		if kind != record.Date {
			hives = []string{"", "yyyy-MM-dd HH:mm:ss", "yyyy-MM-dd HH:mm:ss.SSS"}
		}
		return kind.IsTemporal() && !slices.Contains(hives, cmp.Or(c.Options.Format, dateFormat, formats[kind]))
	})
}

// asStrings returns the type with string in place of the kinds chosen, at any depth.
func asStrings(t record.Type, chosen func(record.Kind) bool) record.Type {
	if chosen(t.Kind) {
		return stringType
	}
	t.Fields = slices.Clone(t.Fields)
	for i := range t.Fields {
		t.Fields[i].Type = asStrings(t.Fields[i].Type, chosen)
	}
	return t
}

func hiveType(t record.Type) string {
	parts := make([]string, len(t.Fields))
	for i, f := range t.Fields {
		if parts[i] = hiveType(f.Type); t.Kind == record.Struct {
			parts[i] = quoted(f.Name) + ":" + parts[i]
		}
	}
	switch t.Kind {
	case record.Number:
		return "double"
	case record.Instant:
		return "timestamp"
	case record.JSON:
		return "string"
	case record.List, record.Map, record.Struct:
		return t.Kind.String() + "<" + strings.Join(parts, ",") + ">"
	}
	return t.String()
}

func columnList(columns []record.Field, separator string) string {
	lines := make([]string, len(columns))
	for i, c := range columns {
		lines[i] = quoted(c.Name) + " " + hiveType(c.Type)
	}
	return strings.Join(lines, separator)
}

var (
	notInTableName = regexp.MustCompile(`\W`)
	// Hive splits names at these, or its shells act on them even inside quotes.
	notInColumnName = regexp.MustCompile(`[.,:;\x00-\x1f]|\$\{|^$`)
)

func checkNames(fields []record.Field) error {
	seen := map[string]bool{}
	for _, f := range fields {
		if notInColumnName.MatchString(f.Name) || seen[strings.ToLower(f.Name)] {
			return fmt.Errorf("a Hive table cannot have the column %q: names must differ by more than case, and hold none of . , : ; ${. Rename it in the writer's column", f.Name)
		}
		seen[strings.ToLower(f.Name)] = true
		if err := checkInnerNames(f.Type); err != nil {
			return err
		}
	}
	return nil
}

func checkInnerNames(t record.Type) (err error) {
	if t.Kind == record.Struct {
		return checkNames(t.Fields)
	}
	for _, f := range t.Fields {
		err = errors.Join(err, checkInnerNames(f.Type))
	}
	return err
}

func quoted(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

// literal also escapes ; and $, on which the shells of Hive and Spark act inside quotes.
func literal(text string) string {
	escaped := []byte{'\''}
	for _, c := range []byte(text) {
		switch {
		case c == '\\':
			escaped = append(escaped, `\\`...)
		case c < ' ' || c == 0x7f || c == '\'' || c == ';' || c == '$':
			escaped = fmt.Appendf(escaped, `\%03o`, c)
		default:
			escaped = append(escaped, c)
		}
	}
	return string(append(escaped, '\''))
}
