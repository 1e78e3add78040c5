package archival

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
	"time"

	"github.com/goccy/go-json"

	"github.com/sluice/sluice/plugins/internal/filestore"
)

const (
	format         = 1
	ledgerSuffix   = ".idx"
	supersededName = ".superseded"
	counterName    = "versions"
)

// Header is the first line of a hidden file. Each of its further lines is an Entry.
type Header struct {
	Format      int    `json:"format"`
	Entries     int64  `json:"entries"`
	Part        string `json:"part,omitempty"`        // the file of entries that name none
	NextVersion int64  `json:"nextVersion,omitempty"` // in the counter
}

// Entry is what a hidden file says of one record.
type Entry struct {
	ID       string `json:"id,omitempty"`
	Version  int64  `json:"version,omitempty"`
	File     string `json:"file,omitempty"`
	Offset   int64  `json:"offset"`
	Length   int64  `json:"length,omitempty"`
	Checksum string `json:"checksum,omitempty"`
}

// LedgerName is that of the hidden file which lists the records of a part, or of a set of files.
func LedgerName(name string) string { return "." + name + ledgerSuffix }

func isLedger(name string) bool {
	return strings.HasPrefix(name, ".") && strings.HasSuffix(name, ledgerSuffix)
}

// LedgerWriter writes a hidden file. Its first error sticks, and Flush returns it.
type LedgerWriter struct {
	*bufio.Writer
	lines *json.Encoder
}

// NewLedgerWriter starts with the header.
func NewLedgerWriter(w io.Writer, header Header) *LedgerWriter {
	l := &LedgerWriter{Writer: bufio.NewWriterSize(w, 64<<10)}
	l.lines, header.Format = json.NewEncoder(l.Writer), format
	_ = l.lines.Encode(header)
	return l
}

// Add writes an entry.
func (l *LedgerWriter) Add(e *Entry) error { return l.lines.Encode(e) }

// ErrDamagedLedger marks a hidden file that cannot be read.
var ErrDamagedLedger = errors.New("the hidden file is damaged; restore it from a backup")

// ReadLedger visits the entries of a hidden file, each with its File set. A header that says -1
// entries is a draft's, which is checked by its reader.
func (a *Archive) ReadLedger(ctx context.Context, name string, visit func(*Entry) error) (header Header, err error) {
	file, err := filestore.NewFolder(a.Store, path.Dir(name)).Get(ctx, path.Base(name))
	if err != nil {
		return header, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	var count int64
	damaged := func() error { return fmt.Errorf("%s, line %d: %w", a.Store.URL(name), count+1, ErrDamagedLedger) }
	lines := bufio.NewScanner(file)
	lines.Buffer(make([]byte, 64<<10), 0)
	for ; lines.Scan() && lines.Err() == nil; count++ {
		if count == 0 {
			if json.Unmarshal(lines.Bytes(), &header) != nil || header.Format < 1 {
				return header, damaged()
			} else if header.Format > format {
				return header, fmt.Errorf("%s is of format %d, and this sluice knows format %d: use the newer sluice that wrote it", a.Store.URL(name), header.Format, format)
			}
			continue
		}
		e := Entry{File: header.Part}
		if json.Unmarshal(lines.Bytes(), &e) != nil || e.File == "" || e.File[0] == '.' || strings.Contains(e.File, "/") {
			return header, damaged()
		}
		if err := visit(&e); err != nil {
			return header, err
		}
	}
	if err := lines.Err(); err != nil && !errors.Is(err, bufio.ErrTooLong) {
		return header, err
	} else if err != nil || count == 0 || header.Entries >= 0 && count-1 != header.Entries {
		return header, damaged()
	}
	return header, nil
}

func (a *Archive) putLedger(ctx context.Context, name string, header Header, entries []Entry) error {
	var text bytes.Buffer
	header.Entries = int64(len(entries))
	ledger := NewLedgerWriter(&text, header)
	for i := range entries {
		if err := ledger.Add(&entries[i]); err != nil {
			return err
		}
	}
	if err := ledger.Flush(); err != nil {
		return err
	}
	if err := filestore.Put(ctx, a.Store, name, 0o666, bytes.NewReader(text.Bytes())); err != nil {
		return err
	}
	if syncer, ok := a.Store.(filestore.DirSyncer); ok {
		return syncer.SyncDir(ctx, path.Dir(name))
	}
	return nil
}

// ReserveVersions returns the first of count versions, all above any that was given out before,
// whatever the hosts' clocks say. The caller holds the lock.
func (a *Archive) ReserveVersions(ctx context.Context, count int64) (int64, error) {
	name := path.Join(a.Root, controlName, counterName)
	counter, err := a.ReadLedger(ctx, name, func(*Entry) error { return nil })
	if filestore.IgnoreMissing(err) != nil {
		return 0, err
	}
	first := max(counter.NextVersion, time.Now().UnixMicro())
	return first, a.putLedger(ctx, name, Header{NextVersion: first + count}, nil)
}

// Place is where in its day's folder a record is.
type Place struct {
	File   string
	Offset int64
}

// Place returns the record's.
func (r *Record) Place() Place { return Place{path.Base(r.Path), r.Offset} }

// Superseded returns the records of a day that must never be indexed again, as a newer version of
// each has expired.
func (a *Archive) Superseded(ctx context.Context, day string) (map[Place]bool, error) {
	places := map[Place]bool{}
	_, err := a.ReadLedger(ctx, path.Join(a.Root, day, supersededName), func(e *Entry) error {
		places[Place{e.File, e.Offset}] = true
		return nil
	})
	return places, filestore.IgnoreMissing(err)
}

// Supersede adds to a day's superseded records. The caller holds the lock.
func (a *Archive) Supersede(ctx context.Context, day string, more []Place) error {
	places, err := a.Superseded(ctx, day)
	if err != nil {
		return err
	}
	for _, place := range more {
		places[place] = true
	}
	var entries []Entry
	for place := range places {
		entries = append(entries, Entry{File: place.File, Offset: place.Offset})
	}
	return a.putLedger(ctx, path.Join(a.Root, day, supersededName), Header{}, entries)
}
