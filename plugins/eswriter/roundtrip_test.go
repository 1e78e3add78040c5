package eswriter_test

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/enginetest"
	"github.com/sluice/sluice/plugins/esreader"
)

func TestAnExportGivesBackTheColumnsAndValues(t *testing.T) {
	s := newSite(t)
	in := rows(`n bigint; ok boolean; f float; d double; amount decimal(20,2); day date; at timestamp; moment instant; name string;
		tags array<int>; who struct<name:string,born:timestamp,owed:decimal(20,2)>; m map<string,int>`,
		row{"9007199254740993", "true", "1.1", "0.1", "-123456789012345678.90", "1969-12-31", "2031-03-04 05:06:07.000000891", "1900-01-01T00:00:00Z",
			"春城\n", "[1]", `{"name":"x","born":"2000-01-01 08:00:00","owed":123456789012345678.90}`, `{"k":1}`})
	s.load(in, "")
	collect := func(reader engine.Plugin[engine.Reader], parameters string) *enginetest.Collected {
		writer, got := enginetest.Collect()
		result := enginetest.Run(t, engine.Registry{Readers: []engine.Plugin[engine.Reader]{reader}, Writers: []engine.Plugin[engine.Writer]{writer}},
			fmt.Sprintf(`{"job": {"content": [{"reader": {"name": %q, "parameter": {%s}}, "writer": {"name": "memwriter"}}]}}`, reader.Names[0], parameters))
		if result.ExitCode != 0 {
			t.Fatal(result.Error, result.DirtyLines)
		}
		return got
	}
	want := collect(enginetest.Rows(in.schema, in.tasks[0]), "")
	got := collect(esreader.Plugin(), fmt.Sprintf(`"endpoint": %q, "index": %q`, s.server, s.index))
	if fmt.Sprint(got.Schema) != fmt.Sprint(want.Schema) || !reflect.DeepEqual(got.Rows, want.Rows) {
		t.Errorf("got\n%v\n%q\nwant\n%v\n%q", got.Schema, got.Rows, want.Schema, want.Rows)
	}
}
