package publish_test

import (
	"testing"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/plugins/internal/filestore"
	"github.com/sluice/sluice/test/testenv"
)

// The commit is stopped at each of its calls, and then repeated.
func TestStopAtEveryCallOnOtherStores(t *testing.T) {
	for name, find := range testenv.Places() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			place := find(t)
			text := func(key string) string { value, _ := place.Login[key].(string); return value }
			settings := filestore.Settings{Password: job.Secret(text("password")), KnownHosts: text("knownHostsFile"), CAFile: text("caFile")}
			settings.HadoopConfig, _ = place.Login["hadoopConfig"].(map[string]string)
			open := func() filestore.Store {
				store, err := settings.Open(place.URL(), &engine.Env{})
				must(t, err)
				t.Cleanup(func() { must(t, store.Close()) })
				return store
			}
			// The process that is stopped has a store of its own, as what it holds open goes with it.
			apart := func(f *faulty) filestore.Store {
				if f.at != 0 {
					f.Store = open()
				}
				return f
			}
			scenarios["overwrite"].breakEverywhere(site{t, open(), place.Dir}, apart, stop, false)
		})
	}
}
