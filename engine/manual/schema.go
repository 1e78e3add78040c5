package manual

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/job"
)

type schema = map[string]any

// JSONSchema describes job files to editors. It is as lenient as the parser: it takes "3" for 3,
// a variable for any value, aliases, and unknown keys.
func JSONSchema(registry engine.Registry) []byte {
	definitions := schema{}
	for _, r := range roles(registry) {
		definitions[r.key] = roleSchema(r)
	}
	root := objectSchema(job.Envelope())
	root["$schema"], root["title"], root["definitions"] = "http://json-schema.org/draft-07/schema#", "sluice job", definitions
	root["allowComments"], root["allowTrailingCommas"] = true, true // VS Code's extensions
	text, _ := json.MarshalIndent(root, "", "  ")                   // it holds only plain values
	return append(text, '\n')
}

func roleSchema(r role) schema {
	var names []string
	var cases []schema
	for _, p := range r.plugins {
		names = append(names, p.names...)
		keys := p.keys
		if r.key != "transformer" && !slices.ContainsFunc(keys, func(k job.Key) bool { return k.Name == "allowEmpty" }) {
			keys = append(keys, job.Key{Name: "allowEmpty", Doc: "As job.setting.allowEmpty.", Value: job.Value{Kind: job.KindBool}})
		}
		parameter := objectSchema(keys)
		parameter["description"] = p.doc
		cases = append(cases, schema{
			"if":   schema{"properties": schema{"name": schema{"enum": p.names}}, "required": []string{"name"}},
			"then": schema{"properties": schema{"parameter": parameter}},
		})
	}
	s := schema{"type": "object", "required": []string{"name"}, "properties": schema{"name": text(`\$`), "parameter": schema{}}}
	if cases != nil {
		s["allOf"], s["properties"] = cases, schema{"name": anyOf(schema{"enum": names}, text(`\$`)), "parameter": schema{}}
	}
	return s
}

func objectSchema(keys []job.Key) schema {
	properties := schema{}
	var required []schema
	for _, key := range keys {
		s := valueSchema(key, key.Value)
		if !key.Required {
			s = anyOf(s, schema{"enum": []any{nil, ""}})
		}
		s["description"] = key.Doc
		if key.Default != "" {
			s["default"] = json.RawMessage(literal(key))
		}
		if key.Value.Kind == job.KindIgnored {
			s["doNotSuggest"] = true
		}
		var spelt []schema
		for _, name := range spellings(key) {
			properties[name] = s
			spelt = append(spelt, schema{"required": []string{name}})
		}
		if key.Required && key.Default == "" {
			required = append(required, anyOf(spelt...))
		}
	}
	s := schema{"type": "object", "properties": properties}
	if required != nil {
		s["allOf"] = required
	}
	return s
}

const variable = `|\$`

func valueSchema(key job.Key, value job.Value) schema {
	switch value.Kind {
	case job.KindString, job.KindSecret:
		if len(key.Enum) > 0 {
			return anyOf(schema{"enum": key.Enum}, text(anyCase(key.Enum...)+variable))
		}
		return schema{"type": []string{"string", "number", "boolean"}}
	case job.KindBool:
		return anyOf(schema{"type": "boolean"}, text(anyCase("true", "false", "yes", "no")+variable))
	case job.KindInteger:
		return anyOf(number("integer", key), text(`^\s*[-+]?\d+(\.0*)?\s*$`+variable))
	case job.KindNumber:
		return anyOf(number("number", key), text(`^\s*[-+]?[\d.]+([eE][-+]?\d+)?\s*$`+variable))
	case job.KindSize, job.KindDuration:
		return anyOf(number("number", key), text(`^\s*[-+]?[\d.]`+variable))
	case job.KindList:
		element := valueSchema(key, *value.Element)
		return anyOf(schema{"type": "array", "items": anyOf(element, schema{"type": "null"})}, element)
	case job.KindMap:
		element := anyOf(valueSchema(key, *value.Element), schema{"type": "null"})
		return anyOf(schema{"type": "object", "additionalProperties": element}, text(`^\s*\{`+variable))
	case job.KindObject:
		forms := []schema{objectSchema(value.Keys), text(`^\s*\{` + variable)}
		for _, inner := range value.Keys {
			if inner.Shorthand {
				forms = append(forms, valueSchema(inner, inner.Value))
			}
		}
		return anyOf(forms...)
	case job.KindPlugin:
		return anyOf(schema{"$ref": "#/definitions/" + key.Name})
	case job.KindRefused:
		return anyOf(schema{"enum": []any{false, "false", []any{}, schema{}}}, text(`\$`))
	}
	return schema{}
}

func anyOf(forms ...schema) schema { return schema{"anyOf": forms} }

func text(pattern string) schema { return schema{"type": "string", "pattern": pattern} }

func number(kind string, key job.Key) schema {
	s := schema{"type": kind}
	for name, bound := range map[string]string{"minimum": key.Min, "maximum": key.Max} {
		if json.Valid([]byte(bound)) { // and not a size with its unit
			s[name] = json.Number(bound)
		}
	}
	return s
}

// anyCase matches the words whatever their case, as JSON Schema's patterns have no flag for that.
func anyCase(words ...string) string {
	var forms []string
	for _, word := range words {
		var form strings.Builder
		for _, r := range regexp.QuoteMeta(word) {
			if lower, upper := unicode.ToLower(r), unicode.ToUpper(r); lower != upper {
				form.WriteString("[" + string(lower) + string(upper) + "]")
			} else {
				form.WriteRune(r)
			}
		}
		forms = append(forms, form.String())
	}
	return `^\s*(` + strings.Join(forms, "|") + `)\s*$`
}
