package export

import (
	"context"
	"crypto/rand"
	"net/http"

	"github.com/goccy/go-json"

	"github.com/sluice/sluice/plugins/internal/search"
)

// CountChanges is a Count that also returns text that changes when the hits do. Each write gives
// a document a new sequence number, and those can be summed in the snapshot itself, with no
// right but to search.
func (s *Snapshot) CountChanges(ctx context.Context, q Query) (Tally, string, error) {
	var results map[string]json.RawMessage
	sum := map[string]any{"changes": map[string]any{"stats": map[string]string{"field": "_seq_no"}}}
	tally, err := s.Count(ctx, q, sum, &results)
	if search.Status(err) == http.StatusBadRequest {
		tally, err = s.Count(ctx, q, nil, nil)
	}
	var changes struct{ Count int64 }
	if json.Unmarshal(results["changes"], &changes) != nil || changes.Count != tally.Hits {
		return tally, rand.Text(), err // nothing shows that the documents are the same as before
	}
	return tally, string(results["changes"]), err
}
