package guess

import (
	"fmt"
	"strings"

	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/engine/report"
)

// object is a JSON object that keeps its order, and has comments.
type object []member

type member struct {
	key   string
	value any // a string, variable, bool, int, object or oneLine, or a list of the last two
	note  string
}

// variable is the name of a job variable.
type variable string

// oneLine is an object that is written on one line. In a list, it may have a comment.
type oneLine struct {
	object
	note string
}

func (o *object) add(key string, value any, note string) { *o = append(*o, member{key, value, note}) }

func (o object) String() string {
	var out strings.Builder
	writeValue(&out, o, "")
	return out.String() + "\n"
}

func writeValue(out *strings.Builder, value any, indent string) {
	switch v := value.(type) {
	case object:
		writeBlock(out, "{}", indent, len(v), func(i int) string {
			out.WriteString(quoted(v[i].key) + ": ")
			writeValue(out, v[i].value, indent+"  ")
			return v[i].note
		})
	case []object:
		writeBlock(out, "[]", indent, len(v), func(i int) string {
			writeValue(out, v[i], indent+"  ")
			return ""
		})
	case []oneLine:
		writeBlock(out, "[]", indent, len(v), func(i int) string {
			writeValue(out, v[i], indent)
			return v[i].note
		})
	case oneLine:
		before := "{"
		for _, m := range v.object {
			out.WriteString(before + quoted(m.key) + ": ")
			writeValue(out, m.value, indent)
			before = ", "
		}
		out.WriteString("}")
	case string:
		out.WriteString(quoted(v))
	case variable:
		out.WriteString(`"${` + string(v) + `}"`)
	default:
		fmt.Fprint(out, v)
	}
}

func writeBlock(out *strings.Builder, brackets, indent string, count int, item func(i int) (note string)) {
	out.WriteString(brackets[:1] + "\n")
	for i := range count {
		out.WriteString(indent + "  ")
		note := item(i)
		if i < count-1 {
			out.WriteByte(',')
		}
		if note != "" {
			out.WriteString(" " + comment(note))
		}
		out.WriteByte('\n')
	}
	out.WriteString(indent + brackets[1:])
}

// quoted keeps names from the data from being taken for variables.
func quoted(text string) string {
	return string(record.AppendQuoted(nil, []byte(strings.ReplaceAll(text, "${", "$${"))))
}

// comment keeps data on its line.
func comment(text string) string { return "// " + report.Printable(text) }
