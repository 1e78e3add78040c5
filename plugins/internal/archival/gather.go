package archival

import (
	"context"
	"slices"

	"github.com/sluice/sluice/plugins/internal/filestore"
)

// mostGathered is how many records one connection is asked for, so that a long list keeps several busy.
const mostGathered = 256

// gather fetches lone records many at a time. Those that it does not get
// right stay as they were, for a read that fails over to other replicas and says what is wrong.
func (a *Archive) gather(ctx context.Context, runs [][]*Record) error {
	var lots [][]*Record
	for _, run := range runs {
		switch last := len(lots) - 1; {
		case len(run) > 1 || run[0].Length == 0 || run[0].Checksum == "":
		case last >= 0 && lots[last][0].Path == run[0].Path && len(lots[last]) < mostGathered:
			lots[last] = append(lots[last], run[0])
		default:
			lots = append(lots, slices.Clone(run))
		}
	}
	return filestore.Each(ctx, len(lots), func(ctx context.Context, i int) error {
		file := a.files.take(lots[i][0].Path, lots[i][0].Offset)
		if file == nil {
			info, err := a.Store.Stat(ctx, lots[i][0].Path)
			if err != nil {
				return filestore.IgnoreMissing(err)
			}
			file = newOpenFile(a.Store, info)
		}
		return a.files.use(ctx, file, func() error { return file.gather(lots[i]) })
	})
}

func (f *openFile) gather(lot []*Record) error {
	lot = slices.DeleteFunc(lot, func(r *Record) bool { return r.Length > f.info.Size-r.Offset })
	if len(lot) == 0 {
		return nil
	}
	if f.reader == nil {
		if err := f.readAt(nil, lot[0].Offset); err != nil {
			return err
		}
	}
	gatherer, ok := f.reader.(filestore.Gatherer)
	if !ok {
		return nil
	}
	pieces := make([]filestore.Piece, len(lot))
	for i, r := range lot {
		pieces[i] = filestore.Piece{Offset: r.Offset, Bytes: make([]byte, r.Length)}
	}
	_ = gatherer.Gather(pieces) // the checksums tell which arrived
	for i, r := range lot {
		tried := *r
		if tried.accept(pieces[i].Bytes); tried.Cause == "" {
			*r = tried
		}
	}
	return nil
}
