package e2e

import (
	"fmt"
	"testing"
)

// TestDifferencesFromDataX holds docs/from-datax.md to its word on reading and writing text.
func TestDifferencesFromDataX(t *testing.T) {
	const text, csv, limit = `"fileType": "text"`, `"fileType": "csv"`, "exit 3"
	const floor = `{"name": "expr", "parameter": {"set": {"x": "int(floor(x))"}}}`
	type job struct{ setting, reader, transformer, writer, want string }
	for name, c := range map[string]struct {
		input    string
		now, old job
	}{
		"no limit": {"1,2\n3\n", job{reader: text, want: limit}, job{setting: `"errorLimit": {"record": -1}`, reader: text, want: "1,2\n"}},
		"quotes":   {"1,\"a\"\n", job{reader: text, want: "1,\"a\"\n"}, job{reader: csv, want: "1,a\n"}},
		"spaces":   {"1, a \n", job{reader: csv, want: "1, a \n"}, job{reader: csv + `, "csvReaderConfig": {"trimWhitespace": true}`, want: "1,a\n"}},
		"text null": {"1,\\N\n", job{reader: text, writer: `"nullFormat": "-"`, want: "1,-\n"},
			job{reader: text + `, "nullFormat": "?"`, writer: `"nullFormat": "-"`, want: "1,\\N\n"}},
		"empty field":  {"1,\n", job{reader: csv, want: "1,\\N\n"}, job{reader: csv + `, "nullFormat": "?"`, want: "1,\n"}},
		"written null": {"1,\\N\n", job{reader: text, want: "1,\\N\n"}, job{reader: text, writer: `"nullFormat": ""`, want: "1,\n"}},
		"wide row":     {"1,2\n3,4,5\n", job{reader: text, want: limit}, job{reader: text + `, "allowRaggedRows": true`, want: "1,2\n3,4\n"}},
		"fraction": {"x\n1.5\n", job{reader: csv + `, "column": [{"name": "x", "type": "long"}]`, want: limit},
			job{reader: csv + `, "column": [{"name": "x", "type": "double"}]`, transformer: floor, want: "1\n"}},
		"delimiter in a value": {"\"a,b\",1\n", job{reader: csv, want: limit}, job{reader: csv, writer: `"escapeChar": "\\"`, want: "a\\,b,1\n"}},
	} {
		t.Run(name, func(t *testing.T) {
			for _, j := range []job{c.now, c.old} {
				u := newUser(t)
				u.write("_named", c.input) // hidden, but read when the job names it
				u.job("job.json", j.setting, fmt.Sprintf(`{"reader": %s, "transformer": [%s], "writer": %s}`, fromFiles("_named", j.reader), j.transformer, toFiles("out", j.writer)))
				if j.want == limit {
					u.run(3, "job.json")
					continue
				}
				u.run(0, "job.json")
				u.equal(u.read("out/part__*"), j.want)
			}
		})
	}
}
