package manual

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/job"
)

// Reference lists every setting of the job file and of each plugin, as Markdown.
func Reference(registry engine.Registry) string {
	var out strings.Builder
	out.WriteString("# Settings reference\n\n" +
		"Generated from the declarations in the code. [Job files](job-files.md) explains the syntax, the types of value and variables.\n\n" +
		"- [The job](#the-job)\n")
	all := roles(registry)
	for _, r := range all {
		var links []string
		for _, p := range r.plugins {
			links = append(links, fmt.Sprintf("[%s](#%[1]s)", p.names[0]))
		}
		if links != nil {
			fmt.Fprintf(&out, "- %s: %s\n", r.heading, strings.Join(links, ", "))
		}
	}
	out.WriteString("\n## The job\n")
	writeKeys(&out, job.Envelope())
	for _, r := range all {
		if r.plugins != nil {
			fmt.Fprintf(&out, "\n## %s\n", r.heading)
		}
		for _, p := range r.plugins {
			fmt.Fprintf(&out, "\n### %s\n\n%s", p.names[0], prose(p.doc))
			if len(p.names) > 1 {
				fmt.Fprintf(&out, " Also named %s.", codeList(p.names[1:]))
			}
			out.WriteString("\n")
			writeKeys(&out, p.keys)
		}
	}
	return out.String()
}

func writeKeys(out *strings.Builder, keys []job.Key) {
	var settings, others strings.Builder
	var walk func(prefix string, keys []job.Key)
	walk = func(prefix string, keys []job.Key) {
		for _, key := range keys {
			name := code(prefix + key.Name)
			if len(key.Aliases) > 0 {
				name += " (or " + codeList(key.Aliases) + ")"
			}
			if !honoured(key) {
				writeRow(&others, name, string(key.Value.Kind), prose(key.Doc))
				continue
			}
			writeRow(&settings, name, typeName(key, key.Value), defaultText(key), prose(key.Doc))
			path, value := prefix+key.Name, key.Value
			for ; value.Element != nil; value = *value.Element {
				path += map[job.Kind]string{job.KindList: "[]", job.KindMap: ".*"}[value.Kind]
			}
			walk(path+".", value.Keys)
		}
	}
	walk("", keys)
	if settings.Len() > 0 {
		out.WriteString("\n| Key | Value | Default | Meaning |\n|---|---|---|---|\n" + settings.String())
	}
	if others.Len() > 0 {
		out.WriteString("\n| Other tools' key | Is | Why |\n|---|---|---|\n" + others.String())
	}
}

func writeRow(out *strings.Builder, cells ...string) {
	for _, cell := range cells {
		out.WriteString("| " + strings.ReplaceAll(cell, "|", `\|`) + " ")
	}
	out.WriteString("|\n")
}

func typeName(key job.Key, value job.Value) string {
	switch {
	case value.Element != nil:
		return string(value.Kind) + " of " + typeName(key, *value.Element)
	case len(key.Enum) > 0:
		return codeList(key.Enum)
	}
	name := string(value.Kind)
	if key.Unit != "" {
		name += " (" + key.Unit + ")"
	}
	if key.Min != "" {
		name += " from " + key.Min
	}
	if key.Max != "" {
		name += " up to " + key.Max
	}
	return name
}

func defaultText(key job.Key) string {
	switch {
	case key.Default != "":
		return code(strings.Trim(strconv.Quote(key.Default), `"`))
	case key.Required:
		return "required"
	}
	return ""
}

func code(s string) string { return "`" + s + "`" }

func codeList(words []string) string { return code(strings.Join(words, "`, `")) }

var markup = strings.NewReplacer(`\`, `\\`, "*", `\*`, "<", `\<`, "__", `\_\_`, "$", `\$`, "\n", " ", "\t", `\\t`)

// prose keeps Markdown from eating the wildcards and placeholders of plain text.
func prose(s string) string {
	parts := strings.Split(s, "`")
	for i := 0; i < len(parts); i += 2 {
		parts[i] = markup.Replace(parts[i])
	}
	return strings.Join(parts, "`")
}
