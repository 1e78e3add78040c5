package manual

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/job"
)

// Template returns a job to fill in. Required keys are blank, and the others are comments that
// show their defaults.
func Template(registry engine.Registry, readerName, writerName string) (string, error) {
	reader, readerErr := engine.Find(registry.Readers, "reader", readerName)
	writer, writerErr := engine.Find(registry.Writers, "writer", writerName)
	if err := errors.Join(readerErr, writerErr); err != nil {
		return "", err
	}
	return `{
  "job": {
    "setting": {
      // "speed": {"channel": 4},
      "errorLimit": {"record": 0}
    },
    "content": [{
` + pluginTemplate("reader", readerName, job.Describe(reader.Settings())) + ",\n" + pluginTemplate("writer", writerName, job.Describe(writer.Settings())) + `
    }]
  }
}
`, nil
}

func pluginTemplate(role, name string, keys []job.Key) string {
	const indent = "          "
	var required, optional strings.Builder
	for _, key := range keys {
		if !honoured(key) {
			continue
		}
		note := strings.Join(strings.Fields(key.Doc), " ")
		if len(key.Enum) > 0 {
			note += " One of: " + strings.Join(key.Enum, ", ") + "."
		}
		line := fmt.Sprintf("%q: %s, // %s\n", key.Name, literal(key), note)
		if key.Required {
			required.WriteString(indent + line)
		} else {
			optional.WriteString(indent + "// " + line)
		}
	}
	return fmt.Sprintf("      %q: {\n        \"name\": %q,\n        \"parameter\": {\n%s%s        }\n      }",
		role, name, &required, &optional)
}

// literal gives a key's default as JSON, or a blank value of its shape.
func literal(key job.Key) string {
	kind := key.Value.Kind
	switch {
	case key.Default == "":
		return blank(key.Value)
	case (kind == job.KindBool || kind == job.KindInteger || kind == job.KindNumber) && json.Valid([]byte(key.Default)):
		return key.Default
	}
	quoted, _ := json.Marshal(key.Default) // a string always encodes
	return string(quoted)
}

func blank(value job.Value) string {
	switch value.Kind {
	case job.KindBool:
		return "false"
	case job.KindMap, job.KindJSON:
		return "{}"
	case job.KindList:
		if value.Element.Kind == job.KindObject {
			return "[" + blank(*value.Element) + "]"
		}
		return "[]"
	case job.KindObject:
		const mostShown = 3 // enough to show the shape
		var members []string
		for _, key := range value.Keys {
			if honoured(key) && (key.Required || len(members) < mostShown) {
				members = append(members, fmt.Sprintf("%q: %s", key.Name, literal(key)))
			}
		}
		return "{" + strings.Join(members, ", ") + "}"
	}
	return `""`
}
