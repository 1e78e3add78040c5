package guess

import (
	"slices"
	"strconv"
	"strings"
	"unicode"
)

func plugin(name string, parameter object) object {
	return object{{key: "name", value: name}, {key: "parameter", value: parameter}}
}

func (g *guesser) envelope(reader, writer object) object {
	limit := member{"errorLimit", oneLine{object: object{{key: "record", value: 0}}}, "how many bad records may be set aside"}
	zone := member{"column", oneLine{object: object{{key: "timeZone", value: g.TimeZone}}}, "the zone of times that name none"}
	return object{
		{key: "job", value: object{
			{key: "setting", value: object{limit}},
			{key: "content", value: []object{{{key: "reader", value: reader}, {key: "writer", value: writer}}}},
		}},
		{key: "common", value: object{zone}},
	}
}

func (g *guesser) render(from source, trial bool) string {
	reader := slices.Concat(g.connection(g.from, trial), from.settings)
	if !from.documents {
		reader.add("column", listed(from.columns), "")
	}
	var text strings.Builder
	text.WriteString(comment(`Written by "sluice init". See its rows with "sluice preview", and run it with "sluice run".`) + "\n")
	for _, note := range g.notes {
		text.WriteString(comment(note) + "\n")
	}
	return text.String() + g.envelope(plugin(g.from.reader(), reader), g.writer(from, trial)).String()
}

func listed(columns []column) (list []oneLine) {
	for _, c := range columns {
		list = append(list, oneLine{c.settings, c.note})
	}
	return list
}

func (g *guesser) writer(from source, trial bool) object {
	name, o := "hdfswriter", g.connection(g.to, trial)
	if g.to.index != "" {
		name = "eswriter"
		o.add("cleanup", false, `true replaces the index's documents; "idField" names a column that holds the id`)
	} else {
		o = append(o, g.fileSettings(from)...)
	}
	var columns []oneLine
	for i, safe := range g.safeNames(from.columns) {
		c := oneLine{object: object{{key: "name", value: safe}}}
		if from.columns[i].decimal && g.to.index != "" {
			c.add("type", "double", "")
			c.note = "searched and summed as a double; the document keeps every digit"
		}
		columns = append(columns, c)
	}
	if !from.documents {
		o.add("column", columns, "paired with the reader's by position")
	}
	return plugin(name, o)
}

func (g *guesser) fileSettings(from source) (o object) {
	to := g.to
	o.add("fileType", to.format, "")
	if to.suffix != "" && to.format != "parquet" {
		o.add("suffix", to.suffix, "")
	}
	if to.compress != "" {
		o.add("compress", to.compress, "")
	}
	switch {
	case to.format == "text":
		o.add("fieldDelimiter", "\x01", "Hive's default")
	case to.suffix == "tsv":
		o.add("fieldDelimiter", "\t", "")
	}
	switch {
	case to.format == "text":
		o.add("escapeChar", `\`, "lets a value hold a line break")
	case to.format == "csv":
		o.add("header", true, "")
	case from.documents && g.from.index != "":
		o.add("envelope", true, "keeps each document's id and routing; false writes the bare documents")
	}
	o.add("writeMode", "nonConflict", "fails if the files exist; overwrite replaces them")
	o.add("markDoneFile", true, "")
	return o
}

// safeNames gives the columns distinct names that mean nothing special to the target.
func (g *guesser) safeNames(columns []column) (names []string) {
	safe := hiveName
	switch {
	case g.to.index != "":
		safe = fieldName
	case g.to.format == "csv" || g.to.format == "json":
		safe = func(name string) string { return name }
	}
	given, used := map[string]bool{}, map[string]bool{}
	for _, c := range columns {
		given[c.name] = true
	}
	for i, c := range columns {
		base := safe(c.name)
		if base == "" || base == "*" {
			base = "column" + strconv.Itoa(i)
		}
		name := base
		for n := 2; used[name] || name != c.name && given[name]; n++ {
			name = base + "_" + strconv.Itoa(n)
		}
		names, used[name] = append(names, name), true
	}
	return names
}

// words joins a name's letters and digits, and the characters in keep, with underscores.
func words(name, keep string) string {
	return strings.Join(strings.FieldsFunc(name, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !unicode.IsMark(r) && !strings.ContainsRune(keep, r)
	}), "_")
}

func hiveName(name string) string { return strings.ToLower(words(name, "_")) }

// fieldName drops dots, which make objects, and avoids the names of an index's own fields and
// "pk", which DataX takes for the id.
func fieldName(name string) string {
	if name = strings.TrimLeft(words(name, "_@-"), "_"); name == "pk" {
		return "pk_"
	}
	return name
}
