package export

const (
	// sliceBytes makes a slice quick to redo, and still worth a file of its own.
	sliceBytes = 256 << 20
	// Even one shard is cut into busySlices, if each then has smallestSlice hits.
	busySlices    = 8
	smallestSlice = 100_000
	// smallestShard is the fewest hits for which a shard is worth a slice.
	smallestShard = 1000
	// mostSlices is the servers' default for index.max_slices_per_scroll.
	mostSlices = 1024
	// mostHashedSlices bounds the slices of a shard where each costs a pass over all its ids.
	mostHashedSlices = 8
	// DefaultWindow is the servers' default for index.max_result_window.
	DefaultWindow = 10_000
)

// Slice is a part of a query's hits, as plain data.
type Slice struct {
	Query  Query `json:"query"`
	Number int   `json:"number"` // from 0
	Of     int   `json:"of"`
	// Shards is how many were searched when the slices were cut. With others, they would overlap.
	Shards int `json:"shards"`
	// HitBytes is a guess at the size of a hit.
	HitBytes int `json:"hitBytes"`
}

// Slices cuts a query's hits into parts that share none and miss none. It follows the shards, and
// cuts large ones further, or into parts of about hitsEach if that is not 0. A sorted query is one slice.
func (s *Snapshot) Slices(q Query, tally Tally, hitBytes, hitsEach int) []Slice {
	hits, shards := tally.Hits, int64(max(tally.Shards, 1))
	var count int64
	switch {
	case len(q.Sort) > 0:
		count = 1
	case hitsEach > 0:
		count = divideUp(hits, int64(hitsEach))
	default:
		count = max(divideUp(hits*int64(hitBytes), sliceBytes), min(busySlices, hits/smallestSlice), min(shards, hits/smallestShard))
		if count > shards {
			count = divideUp(count, shards) * shards
		}
		if !s.Fixed() || s.state.Server.OpenSearch {
			count = min(count, shards*mostHashedSlices)
		}
	}
	all := make([]Slice, min(max(count, 1), mostSlices))
	for i := range all {
		all[i] = Slice{Query: q, Number: i, Of: len(all), Shards: tally.Shards, HitBytes: hitBytes}
	}
	return all
}

func divideUp(a, b int64) int64 { return (a + b - 1) / b }
