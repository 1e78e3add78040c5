// Package searchtest makes search clients for tests.
package searchtest

import (
	"testing"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/plugins/internal/search"
)

// Parse returns the client for the members of a plugin's parameters, and the job that holds their faults.
func Parse(members string) (*search.Client, *job.Job) {
	text := `{"job": {"content": [{"reader": {"name": "r"}, "writer": {"name": "w", "parameter": {` + members + `}}}]}}`
	j := job.Parse("job.json", []byte(text), job.Options{})
	params, settings := j.Entries[0].Writer.Params, new(search.Settings)
	params.Decode(settings)
	return settings.Client(params, &engine.Env{}), j
}

// Client is Parse for settings that have no fault. The client is closed when the test ends.
func Client(t testing.TB, members string) *search.Client {
	t.Helper()
	client, j := Parse(members)
	if faults := j.Faults(); len(faults) > 0 {
		t.Fatal(faults)
	}
	t.Cleanup(func() { _ = client.Close() })
	return client
}
