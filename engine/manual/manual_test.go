package manual_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/enginetest"
	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/engine/manual"
)

type settings struct {
	Path      string   `key:"path" alias:"dir" required:"true" doc:"Files such as <name>*."`
	Mode      string   `key:"mode" enum:"append,nonConflict" default:"append" doc:"One | other."`
	Delimiter string   `key:"delimiter" default:"\t" doc:"Between values."`
	Count     int      `key:"count" min:"1" default:"3" doc:"How many."`
	Header    bool     `key:"header" doc:"Names first."`
	Size      job.Size `key:"size" doc:"How large."`
	Columns   []struct {
		Name  string `key:"name" shorthand:"true" doc:"Its name."`
		Index *int   `key:"index" doc:"Its place."`
	} `key:"column" doc:"The columns."`
	Config map[string]string `key:"config" doc:"More."`
	Groovy job.Refused       `key:"groovy" doc:"Use expr."`
}

func (*settings) New(*job.Params, *engine.Env) engine.Reader { return &enginetest.RowReader{} }

func registry() engine.Registry {
	writer, _ := enginetest.Collect()
	return engine.Registry{
		Readers: []engine.Plugin[engine.Reader]{{
			Names: []string{"filereader", "txtreader"}, Doc: "Reads files.",
			Settings: func() engine.Settings[engine.Reader] { return &settings{} },
		}},
		Writers: []engine.Plugin[engine.Writer]{writer},
	}
}

func faults(text string) []*job.Fault {
	j := job.Parse("j", []byte(text), job.Options{Variables: map[string]string{"n": "2", "m": "append"}})
	for _, entry := range j.Entries {
		entry.Reader.Params.Decode(&settings{})
	}
	return j.Faults()
}

func TestSchemaAgreesWithTheParser(t *testing.T) {
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(manual.JSONSchema(registry())))
	if err != nil {
		t.Fatal(err)
	}
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("job.schema.json", document); err != nil {
		t.Fatal(err)
	}
	schema, err := compiler.Compile("job.schema.json")
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		parameters, setting string
		valid               bool
	}{
		{`"path": "p"`, `"errorLimit": 3, "speed": {"channel": "3", "byte": -1}`, true},
		{`"dir": "p", "mode": "NONCONFLICT", "count": "${n}", "header": "False"`, `"errorLimit": {"record": ""}`, true},
		{`"path": 1, "mode": "${m}", "size": "5mb", "count": null, "groovy": false, "note": 1, "allowEmpty": true`, ``, true},
		{`"path": "p", "column": ["a", {"index": "1"}], "config": {"a": 1}`, ``, true},
		{`"path": "p", "column": "a"`, ``, true},
		{``, ``, false},
		{`"path": "p", "mode": "replace"`, ``, false},
		{`"path": "p", "count": 0`, ``, false},
		{`"path": "p", "count": "many"`, ``, false},
		{`"path": "p", "header": 1`, ``, false},
		{`"path": "p", "column": [{"index": []}]`, ``, false},
		{`"path": "p", "groovy": "x"`, ``, false},
		{`"path": "p"`, `"errorLimit": {"percentage": 2}`, false},
	} {
		text := `{"job": {"setting": {` + c.setting + `}, "content": [{"writer": {"name": "memwriter"},
			"reader": {"name": "txtreader", "parameter": {` + c.parameters + `}}}]}}`
		instance, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
		if err != nil {
			t.Fatal(err)
		}
		if err, found := schema.Validate(instance), faults(text); (err == nil) != c.valid || (found == nil) != c.valid {
			t.Errorf("%+v: the schema says %v, and the parser %v", c, err, found)
		}
	}
}

func TestReference(t *testing.T) {
	page := manual.Reference(registry())
	for _, want := range []string{
		"| `job.setting.errorLimit.percentage` | number from 0 up to 1 |  | The largest share",
		"### filereader\n\nReads files. Also named `txtreader`.\n",
		"| `path` (or `dir`) | string | required | Files such as \\<name>\\*. |",
		"| `mode` | `append`, `nonConflict` | `append` | One \\| other. |",
		"| `delimiter` | string | `\\t` |",
		"| `column[].index` | integer |",
		"| `groovy` | refused | Use expr. |",
	} {
		if !strings.Contains(page, want) {
			t.Errorf("the page lacks %s", want)
		}
	}
}

func TestTemplateNeedsOnlyItsBlanksFilled(t *testing.T) {
	text, err := manual.Template(registry(), "txtreader", "memwriter")
	if err != nil {
		t.Fatal(err)
	}
	if found := faults(text); len(found) != 1 || !strings.HasSuffix(found[0].Path, ".path") {
		t.Errorf("the blank template has the faults %v", found)
	}
	filled := strings.NewReplacer(`"path": ""`, `"path": "p"`, `// "`, `"`).Replace(text)
	if found := faults(filled); found != nil {
		t.Errorf("with every key in use, it has the faults %v", found)
	}
	if _, err := manual.Template(registry(), "filreader", "x"); err == nil ||
		!strings.Contains(err.Error(), `did you mean "filereader"?`) || !strings.Contains(err.Error(), "the writers are memwriter") {
		t.Errorf("got %v", err)
	}
}
