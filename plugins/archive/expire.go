package archive

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/plugins/internal/archival"
	"github.com/sluice/sluice/plugins/internal/filestore"
	"github.com/sluice/sluice/plugins/internal/search/bulk"
)

// idsAtOnce bounds the memory of Expire, to about 100 MB. More expiring ids take more passes.
const idsAtOnce = 2 << 20

// Expiry is what Expire removed.
type Expiry struct {
	Days     []string // as yyyy/MM/dd
	Pointers int64
	Trashed  bool // the days went to the cluster's trash
}

// DaysBefore lists the days, as yyyy/MM/dd, that Expire would remove.
func (a *Archive) DaysBefore(ctx context.Context, day time.Time) ([]string, error) {
	all, expiring, err := a.splitDays(ctx, day)
	return all[:expiring], err
}

func (a *Archive) splitDays(ctx context.Context, day time.Time) (all []string, expiring int, err error) {
	all, err = a.core.Days(ctx)
	expiring, _ = slices.BinarySearch(all, day.Format(archival.DayFormat))
	return all, expiring, err
}

// Expire removes the days before the date of day. A document whose newest version is among them is
// gone for good, even if another day holds an older one.
//
// It marks those older versions, then deletes the pointers, and then the files. So wherever it is
// stopped, no pointer dangles and no older version can come back, and calling it again finishes.
func (a *Archive) Expire(ctx context.Context, day time.Time) (expiry Expiry, err error) {
	if a.schema == nil {
		return expiry, errNoWriter
	}
	if days, err := a.DaysBefore(ctx, day); err != nil || len(days) == 0 {
		return expiry, err
	}
	// Under a mistyped name, the real index would be left pointing at nothing.
	if _, err := a.core.NeedIndex(ctx); err != nil {
		return expiry, err
	}
	err = a.core.Locked(ctx, func(lease *engine.Lease) error {
		all, count, err := a.splitDays(ctx, day)
		if err != nil {
			return err
		}
		expiry.Days = all[:count]
		if err := a.markOlderVersions(ctx, expiry.Days, all); err != nil {
			return err
		}
		if expiry.Pointers, err = a.deletePointers(ctx, expiry.Days, all[count:]); err != nil {
			return err
		}
		if err := lease.Check(ctx); err != nil {
			return err
		}
		expiry.Trashed, err = a.removeDays(ctx, expiry.Days)
		return err
	})
	return expiry, err
}

// markOlderVersions looks in the expiring days too, as a kill may leave some of them behind.
func (a *Archive) markOlderVersions(ctx context.Context, expiring, all []string) error {
	newest := map[xxh3.Uint128]int64{}
	mark := func() error {
		defer clear(newest)
		for _, day := range all {
			var older []archival.Place
			err := a.schema.Scan(ctx, day, func(records []archival.Record) error {
				for i := range records {
					if r := &records[i]; r.ID != "" && r.Version < newest[xxh3.HashString128(r.ID)] {
						older = append(older, r.Place())
					}
				}
				return nil
			})
			if err == nil && len(older) > 0 {
				err = a.core.Supersede(ctx, day, older)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
	for _, day := range expiring {
		err := a.schema.Scan(ctx, day, func(records []archival.Record) error {
			for i := range records {
				id := xxh3.HashString128(records[i].ID)
				newest[id] = max(newest[id], records[i].Version)
			}
			if len(newest) < idsAtOnce {
				return nil
			}
			return mark()
		})
		if err != nil {
			return err
		}
	}
	return mark()
}

// deletePointers takes out those into the expiring days, and those to superseded records, which
// are left where a run stored the newer version and has not yet indexed it.
func (a *Archive) deletePointers(ctx context.Context, expiring, kept []string) (int64, error) {
	superseded := map[string]map[archival.Place]bool{}
	for _, day := range kept {
		var err error
		if superseded[day], err = a.core.Superseded(ctx, day); err != nil {
			return 0, err
		}
	}
	if err := a.core.Refresh(ctx); err != nil {
		return 0, err
	}
	loader := bulk.New(ctx, a.core.Client, bulk.Options{Index: a.core.Index, Lanes: a.core.Env.Channels})
	var deletes bulk.Buffer
	err := a.core.EachPointer(ctx, func(records []archival.Record) error {
		deletes.Reset()
		for i := range records {
			r := &records[i]
			day := a.core.Day(r)
			if _, expires := slices.BinarySearch(expiring, day); path.IsAbs(r.Path) && (expires || superseded[day][r.Place()]) {
				deletes.Add(&bulk.Item{Action: bulk.Delete, ID: []byte(r.ID)})
			}
		}
		return loader.Add(&deletes)
	})
	if err != nil {
		loader.Abort()
		return 0, err
	}
	totals, err := loader.Finish()
	if err != nil {
		return 0, err
	}
	return totals.Deletes, a.core.Refresh(ctx)
}

func (a *Archive) removeDays(ctx context.Context, days []string) (trashed bool, err error) {
	store := a.core.Store
	trasher, hasTrash := store.(filestore.Trasher)
	for _, day := range days {
		dir := path.Join(a.core.Root, day)
		if hasTrash {
			if trashed, err = trasher.PrepareTrash(ctx, path.Dir(dir)); err != nil {
				return false, err
			}
		}
		if trashed {
			err = trasher.Trash(ctx, dir, dir)
		} else {
			err = a.removeDay(ctx, dir)
		}
		for parent := path.Dir(dir); err == nil && parent != a.core.Root; parent = path.Dir(parent) {
			err = store.Remove(ctx, parent)
		}
		if err != nil && !errors.Is(err, fs.ErrExist) { // a month or year that has other days
			return trashed, err
		}
	}
	return trashed, nil
}

// removeDay takes a day out of sight in one step where it can: a part that outlived its ledger
// would pass for another program's.
func (a *Archive) removeDay(ctx context.Context, dir string) error {
	store := a.core.Store
	if mover, ok := store.(filestore.DirMover); ok {
		aside := path.Join(a.core.Root, ".expiring")
		if err := errors.Join(store.RemoveAll(ctx, aside), mover.MoveDir(ctx, dir, aside)); err != nil {
			return err
		}
		dir = aside
	}
	return store.RemoveAll(ctx, dir)
}
