package guess

import (
	"context"
	"slices"
	"strings"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/engine/report"
)

const (
	// spots is how many places of a large input are sampled.
	spots        = 64
	smallestSpot = 64 << 10
)

// survey is what a pass over the input saw.
type survey struct {
	records, dirty int64
	whole          bool
	firstDirty     string
	undecoded      int // records
	decoded        int // batches with sound text that is not ASCII
	columns        []engine.Input
	partitions     []string
}

// survey shows see the whole input or, if that is too large, runs of records from all over it.
func (g *guesser) survey(ctx context.Context, in *input, settings object, see func(*record.Batch)) (*survey, error) {
	var total int64
	for _, file := range in.files {
		total += max(file.Size, smallestSpot)
	}
	s := &survey{whole: true}
	settings = append(slices.Clip(settings), member{key: "splitSize", value: max(total/spots, smallestSpot)})
	return s, g.look(ctx, settings, func(entry engine.Bound) error {
		plan := entry.Plan()
		s.describe(plan)
		count, budget := min(len(plan.Tasks), 2*spots), g.SampleBytes
		s.whole = count == len(plan.Tasks)
		for i := range count {
			share := budget / (count - i)
			err := entry.Sample(ctx, plan.Tasks[i*(len(plan.Tasks)-1)/max(count-1, 1)], func(b *record.Batch) bool {
				if share <= 0 && s.records > 0 {
					s.whole = false
					return false
				}
				s.count(b)
				see(b)
				share, budget = share-len(b.Raw), max(budget-len(b.Raw), count)
				return true
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *survey) describe(plan *engine.Plan) {
	s.columns = plan.Columns
	for _, c := range slices.Backward(plan.Columns) {
		if !slices.ContainsFunc(plan.Sources, func(url string) bool { return strings.Contains(url, "/"+c.Name+"=") }) {
			break
		}
		s.partitions = slices.Insert(s.partitions, 0, c.Name)
	}
}

func (s *survey) count(b *record.Batch) {
	s.records, s.dirty = s.records+int64(len(b.Origins)), s.dirty+int64(len(b.Rejects))
	undecoded := s.undecoded
	for _, reject := range b.Rejects {
		if reject.Cause == record.BadEncoding {
			s.undecoded++
		}
		if s.firstDirty == "" {
			s.firstDirty = b.Source + ": " + reject.Message
		}
	}
	if s.undecoded == undecoded && !isASCII(b.Raw) {
		s.decoded++
	}
}

func (s *survey) tell(g *guesser) {
	if s.whole {
		g.note("It is based on the whole input: %s records.", report.Count(s.records))
	} else {
		g.note("It is based on a sample of %s records. A later value that does not fit its type is dirty, never altered.", report.Count(s.records))
	}
	if s.dirty > 0 {
		g.warn("%s of those records would be dirty: mend them, or raise errorLimit. The first is in %s.", report.Count(s.dirty), s.firstDirty)
	}
}

func partitionColumn(key string) column {
	return column{name: key, settings: object{{key: "name", value: key}, {key: "type", value: "string"}}, note: "from the directories' names"}
}
