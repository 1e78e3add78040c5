package archive

import (
	"context"
	"slices"

	"github.com/sluice/sluice/plugins/internal/archival"
)

const unindexed = "unindexed"

// Tally counts what an operation went through.
type Tally struct {
	Records  int64 `json:"records"` // stored, older versions too
	Pointers int64 `json:"pointers,omitempty"`
	Problems int64 `json:"problems"`
}

func (t *Tally) note(r *archival.Record, report func(*Problem)) {
	if problem := problemOf(r); problem != nil {
		t.Problems++
		report(problem)
	}
}

// Verify follows every pointer and reads every stored record, and reports each that is damaged or
// that the index lacks. It changes nothing.
func (a *Archive) Verify(ctx context.Context, report func(*Problem)) (tally Tally, err error) {
	if a.schema == nil {
		return tally, errNoWriter
	}
	if _, err := a.core.NeedIndex(ctx); err != nil {
		return tally, err
	}
	err = a.core.EachPointer(ctx, func(records []archival.Record) error {
		tally.Pointers += int64(len(records))
		slices.SortFunc(records, archival.ByPlace)
		for len(records) > 0 {
			batch := archival.Batch(records, archival.BatchBytes)
			if err := a.core.Fetch(ctx, batch); err != nil {
				return err
			}
			for i := range batch {
				tally.note(&batch[i], report)
			}
			clear(batch)
			records = records[len(batch):]
		}
		return nil
	})
	if err != nil {
		return tally, err
	}
	err = a.scanAll(ctx, func(records []archival.Record) error {
		tally.Records += int64(len(records))
		others, err := a.compare(ctx, records)
		for i := range others {
			tally.note(&others[i], report)
		}
		return err
	})
	return tally, err
}

// compare returns the stored records that were not checked through their pointers, each with any
// damage, or else marked if the index should lead to it.
func (a *Archive) compare(ctx context.Context, records []archival.Record) (others []archival.Record, err error) {
	var ids []string
	for _, r := range records {
		if r.ID != "" {
			ids = append(ids, r.ID)
		}
	}
	pointers, err := a.core.Lookup(ctx, ids)
	if err != nil {
		return nil, err
	}
	var behind []int
	for _, r := range records {
		var p *archival.Record
		if r.ID != "" {
			p, pointers = pointers[0], pointers[1:]
		}
		if p != nil && p.Path == r.Path && p.Offset == r.Offset && p.Checksum == r.Checksum {
			continue
		}
		if p == nil || outdated(p, &r) {
			behind = append(behind, len(others))
		}
		others = append(others, r)
	}
	if err := a.core.Fetch(ctx, others); err != nil {
		return nil, err
	}
	for _, i := range behind {
		if r := &others[i]; r.Cause == "" {
			r.Cause, r.Problem = unindexed, "the index lacks the record, or has an older version; finish the job that stored it, or run sluice archive reindex"
		}
	}
	return others, nil
}

// outdated reports whether a pointer leads to an older version than a stored record. Another
// program's pointer has no version, so only a later offset in the same file shows that.
func outdated(p, stored *archival.Record) bool {
	if p.Path == stored.Path && p.Offset == stored.Offset {
		return false
	}
	if p.Version == 0 || p.Version == stored.Version {
		return p.Path == stored.Path && p.Offset < stored.Offset
	}
	return p.Version < stored.Version
}

func (a *Archive) scanAll(ctx context.Context, visit archival.Visit) error {
	days, err := a.core.Days(ctx)
	for i := 0; i < len(days) && err == nil; i++ {
		err = a.schema.Scan(ctx, days[i], visit)
	}
	return err
}
