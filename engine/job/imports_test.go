package job_test

import (
	"reflect"
	"testing"

	"github.com/sluice/sluice/engine/job"
)

func TestImportsStandInForTheHost(t *testing.T) {
	type settings struct {
		Keytab string `key:"keytab" file:"true"`
		User   string `key:"user"`
	}
	const text = `{"job": {"content": {"reader": {"name": "r", "parameter": {"keytab": "etl.keytab", "user": "${env:IMPORTED}"}}, "writer": {"name": "w"}}}}`
	parse := func(imports *job.Imports) (j *job.Job, s settings) {
		j = job.Parse("job.json", []byte(text), job.Options{Imports: imports})
		j.Entries[0].Reader.Params.Decode(&s)
		return j, s
	}
	t.Setenv("IMPORTED", "etl")
	here, _ := parse(nil)
	imports := here.Imports()
	want := job.Imports{Values: map[string]string{"env:IMPORTED": "etl"}, Files: map[string]string{"etl.keytab": "etl.keytab"}}
	if !reflect.DeepEqual(imports, want) {
		t.Fatalf("got %v, want %v", imports, want)
	}

	t.Setenv("IMPORTED", "another")
	imports.Files["etl.keytab"] = "/container/0"
	there, got := parse(&imports)
	if got != (settings{"/container/0", "etl"}) || there.Entries[0].Fingerprint() != here.Entries[0].Fingerprint() {
		t.Errorf("elsewhere the job came out as %v, or with another fingerprint", got)
	}
}
