package eswriter_test

import (
	"fmt"
	"testing"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/plugins/eswriter"
)

func TestOrderAndStagingFollowTheOffer(t *testing.T) {
	s := newSite(t)
	s.put("INDEX", "")
	files, index, indices := []string{"file:///a"}, []string{"http://a/x"}, []string{"http://a/x", "http://a/y"}
	for _, c := range []struct {
		columns, parameters string
		sources             []string
		apart, addOnly      bool
		want                string
	}{
		{"a string", "", files, true, false, "ordered false, direct true"},
		{"a string", `"idField": "a"`, files, false, false, "ordered true, direct true"},
		{"a string", `"idField": "a"`, files, true, false, "refused"},
		{"a string", `"idField": "a", "uniqueKeys": true`, files, true, false, "ordered false, direct true"},
		{"a string; v int", `"idField": "a", "versionField": "v"`, files, true, false, "ordered false, direct true"},
		{"_source json; _id string", "", index, false, false, "ordered false, direct true"},
		{"_source json; _id string", "", nil, true, false, "ordered false, direct true"},
		{"_source json; _id string", "", indices, false, false, "ordered true, direct true"},
		{"a string", `"cleanup": true`, files, false, false, "ordered false, direct false"},
		{"a string", `"cleanup": true`, files, false, true, "ordered false, direct true"},
	} {
		j := job.Parse("job.json", fmt.Appendf(nil, `{"job": {"content": [{"reader": {"name": "r"}, "writer": {"name": "eswriter",
			"parameter": {"endpoint": %q, "index": %q, %s}}}]}}`, s.server, s.index, c.parameters), job.Options{})
		params, settings := j.Entries[0].Writer.Params, eswriter.Plugin().Settings()
		params.Decode(settings)
		w := settings.New(params, &engine.Env{Defaults: j.Defaults})
		binding, err := w.Bind(t.Context(), engine.Offer{
			Schema: rows(c.columns).schema, Plan: &engine.Plan{Sources: c.sources}, Apart: c.apart, AddOnly: c.addOnly,
		})
		got := "refused"
		if err == nil {
			got = fmt.Sprintf("ordered %t, direct %t", binding.Ordered, binding.Direct)
		}
		if _ = w.Close(); got != c.want {
			t.Errorf("%+v: %s (%v)", c, got, err)
		}
	}
}
