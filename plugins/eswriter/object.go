package eswriter

import (
	"bytes"
	"strings"

	"github.com/goccy/go-json"
)

// object is a JSON object of a mapping, settings or a request.
type object = map[string]any

// decode keeps numbers as they are written.
func decode(text []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return decoder.Decode(into)
}

// decodeEmbedded is decode for a setting that DataX also takes as JSON inside a string.
func decodeEmbedded(text []byte, into any) error {
	var inner string
	if json.Unmarshal(text, &inner) != nil {
		return decode(text, into)
	}
	if strings.TrimSpace(inner) == "" {
		return nil
	}
	return decode([]byte(inner), into)
}

// child returns the object under key, adding it if need be.
func child(parent object, key string) object {
	inner, ok := parent[key].(object)
	if !ok {
		inner = object{}
		parent[key] = inner
	}
	return inner
}

// merged returns a deep copy of the objects, later ones winning.
func merged(layers ...object) object {
	all := object{}
	for _, layer := range layers {
		for key, value := range layer {
			if inner, ok := value.(object); ok {
				value = merged(child(all, key), inner)
			}
			all[key] = value
		}
	}
	return all
}

// flatSettings spells index settings in one way: index.a.b.
func flatSettings(nested object) object {
	flat := object{}
	var walk func(prefix string, o object)
	walk = func(prefix string, o object) {
		for key, value := range o {
			if inner, ok := value.(object); ok {
				walk(prefix+key+".", inner)
			} else {
				flat["index."+strings.TrimPrefix(prefix+key, "index.")] = value
			}
		}
	}
	walk("", nested)
	return flat
}
