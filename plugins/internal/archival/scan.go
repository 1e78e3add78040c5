package archival

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/plugins/internal/filestore"
	"github.com/sluice/sluice/plugins/internal/search/bulk"
)

const (
	// DayFormat is that of a day's folder below the root.
	DayFormat = "2006/01/02"
	// FileSuffix ends the name of a record's own file.
	FileSuffix = ".json"
	// PartPrefix starts the name of a part.
	PartPrefix = "part-"

	batchRecords = 2000
)

var digits = regexp.MustCompile(`^(\d\d){1,2}$`)

// Days lists the archive's days, in order.
func (a *Archive) Days(ctx context.Context) ([]string, error) {
	dirs := []string{a.Root}
	for range 3 {
		listings := make([][]filestore.Info, len(dirs))
		err := filestore.Each(ctx, len(dirs), func(ctx context.Context, i int) (err error) {
			listings[i], err = a.Store.List(ctx, dirs[i])
			return err
		})
		if err != nil {
			return nil, err
		}
		dirs = nil
		for _, entry := range slices.Concat(listings...) {
			if entry.IsDir && digits.MatchString(path.Base(entry.Path)) {
				dirs = append(dirs, entry.Path)
			}
		}
	}
	var days []string
	for _, dir := range dirs {
		day := strings.TrimPrefix(dir, a.Root+"/")
		if _, err := time.Parse(DayFormat, day); err == nil {
			days = append(days, day)
		}
	}
	return days, nil
}

// Visit takes some stored records. Those that a ledger lists have no JSON until they are fetched.
// It may change them, and keeps none.
type Visit func([]Record) error

// scan gathers one day's records into batches, without those that are superseded.
type scan struct {
	*Archive
	visit      Visit
	superseded map[Place]bool
	records    []Record
	bytes      int64
}

func (a *Archive) newScan(ctx context.Context, day string, visit Visit) (s *scan, err error) {
	s = &scan{Archive: a, visit: visit}
	s.superseded, err = a.Superseded(ctx, day)
	return s, err
}

func (s *scan) add(r Record) error {
	if len(s.superseded) > 0 && s.superseded[r.Place()] {
		return nil
	}
	s.records, s.bytes = append(s.records, r), s.bytes+max(r.Length, int64(len(r.JSON)))
	if r.Length == 0 {
		s.bytes += usualFile
	}
	if s.bytes < BatchBytes && len(s.records) < batchRecords {
		return nil
	}
	return s.flush()
}

func (s *scan) flush() error {
	records := s.records
	if s.records, s.bytes = s.records[:0], 0; len(records) == 0 {
		return nil
	}
	return s.visit(records)
}

// ledger adds the records of a hidden file, and notes the files that it covers.
func (s *scan) ledger(ctx context.Context, name string, covered map[string]bool) error {
	var file, full string
	_, err := s.ReadLedger(ctx, name, func(e *Entry) error {
		if e.File != file {
			file, full, covered[e.File] = e.File, path.Join(path.Dir(name), e.File), true
		}
		r := Record{ID: e.ID, Pointer: Pointer{full, e.Offset, e.Length, e.Checksum, e.Version}}
		r.checkRange()
		return s.add(r)
	})
	return err
}

// ScanLedger visits the records that one ledger lists. Its name is relative to the root.
func (a *Archive) ScanLedger(ctx context.Context, name string, visit Visit) error {
	s, err := a.newScan(ctx, path.Dir(name), visit)
	if err == nil {
		err = s.ledger(ctx, path.Join(a.Root, name), map[string]bool{})
	}
	if err != nil {
		return err
	}
	return s.flush()
}

// Scan visits every record of a day: those in its ledgers, and then those of other programs' files.
func (s *Schema) Scan(ctx context.Context, day string, visit Visit) error {
	a := s.archive
	entries, err := a.Store.List(ctx, path.Join(a.Root, day))
	if err != nil {
		return err
	}
	found, err := a.newScan(ctx, day, visit)
	if err != nil {
		return err
	}
	covered := map[string]bool{}
	for _, entry := range entries {
		if isLedger(path.Base(entry.Path)) {
			if err := found.ledger(ctx, entry.Path, covered); err != nil {
				return err
			}
		}
	}
	keys, err := s.newKeyReader()
	if err != nil {
		return err
	}
	for _, entry := range entries {
		switch name := path.Base(entry.Path); {
		case covered[name], name[0] == '.', entry.IsDir, entry.Special:
		case strings.HasSuffix(name, FileSuffix):
			err = found.foreignFile(ctx, entry, keys)
		case strings.HasPrefix(name, PartPrefix) && !filestore.Hidden(name):
			err = found.foreignPart(ctx, entry, keys)
		}
		if err != nil {
			return err
		}
	}
	return found.flush()
}

func (s *scan) foreignFile(ctx context.Context, file filestore.Info, keys *keyReader) error {
	r := []Record{{ID: strings.TrimSuffix(path.Base(file.Path), FileSuffix), Path: file.Path}}
	if err := s.Fetch(ctx, r); err != nil {
		return err
	}
	if r[0].Cause == "" {
		keys.identify(&r[0], file)
	}
	return s.add(r[0])
}

func (s *scan) foreignPart(ctx context.Context, file filestore.Info, keys *keyReader) (err error) {
	opened, err := s.Store.Open(ctx, file, 0)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, opened.Close()) }()
	in := bufio.NewReaderSize(opened, 64<<10)
	var prefix [PrefixSize]byte
	for offset := int64(0); offset < file.Size; {
		r := Record{Path: file.Path, Offset: offset}
		var size int64
		if file.Size-offset > PrefixSize {
			if _, err := io.ReadFull(in, prefix[:]); err != nil {
				return err
			}
			size = int64(binary.BigEndian.Uint32(prefix[:]))
		}
		if size == 0 || size > min(LargestRecord, file.Size-offset-PrefixSize) {
			r.damage(BadRecord, "no whole record starts here, so the file's last %d bytes cannot be read", file.Size-offset)
			return s.add(r)
		}
		r.Length, r.JSON = PrefixSize+size, make([]byte, size)
		if _, err := io.ReadFull(in, r.JSON); err != nil {
			return err
		}
		keys.identify(&r, file)
		if err := s.add(r); err != nil {
			return err
		}
		offset += r.Length
	}
	return nil
}

// keyReader finds the ids and versions of records that no ledger lists.
type keyReader struct {
	ids, times *Picker
	idName     string
	batch      record.Batch
	picked     Picked
}

func (s *Schema) newKeyReader() (k *keyReader, err error) {
	k = &keyReader{idName: s.id.Name}
	if k.ids, err = s.picker(nil, false, true); err == nil {
		k.times, err = s.picker(nil, true, false)
	}
	return k, err
}

func (k *keyReader) pick(p *Picker, text []byte) bool {
	k.batch.Reset()
	addDocument(&k.batch, text)
	p.Pick(&k.batch, &k.picked)
	return len(k.batch.Rejects) == 0
}

// identify takes a record's time as its version. It cannot have been written after its file last
// changed, so a time in the future does not outrank later writes.
func (k *keyReader) identify(r *Record, file filestore.Info) {
	r.Checksum, r.Version = Checksum(r.JSON), file.ModTime.UnixMicro()
	if k.pick(k.times, r.JSON) {
		if micros, ok := k.times.Time(&k.picked, 0); ok {
			r.Version = max(min(r.Version, micros), 1)
		}
	}
	if r.ID == "" && k.pick(k.ids, r.JSON) {
		r.ID = string(k.ids.ID(&k.picked, 0))
	}
	if r.ID == "" || len(r.ID) > bulk.LongestID {
		r.ID = ""
		r.damage(BadRecord, "the record is not a JSON object with an id in %s; check idColumn", k.idName)
	}
}

// addDocument copies a document into a batch, as its next row.
func addDocument(b *record.Batch, text []byte) {
	start := len(b.Raw)
	b.Raw = append(b.Raw, text...)
	b.Origins = append(b.Origins, record.Origin{Record: record.Span{Start: uint32(start), End: uint32(len(b.Raw))}})
}
