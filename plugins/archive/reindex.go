package archive

import (
	"context"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/plugins/internal/archival"
)

// Reindex indexes every stored record with the job's fields, creating the index if it is missing.
// The newest version of each id stands. It reports the records that are damaged, and those that can
// be fetched only by id because their fields do not fit.
func (a *Archive) Reindex(ctx context.Context, report func(*Problem)) (tally Tally, err error) {
	if a.schema == nil {
		return tally, errNoWriter
	}
	if _, err := a.core.Store.Stat(ctx, a.core.Root); err != nil {
		return tally, err
	}
	err = a.core.Locked(ctx, func(*engine.Lease) error {
		indexer, err := a.schema.NewIndexer(ctx, func(r archival.Record) { tally.note(&r, report) })
		if err != nil {
			return err
		}
		return indexer.Finish(ctx, a.scanAll(ctx, func(records []archival.Record) error {
			tally.Records += int64(len(records))
			return indexer.Add(ctx, records)
		}))
	})
	return tally, err
}
