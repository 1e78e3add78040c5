package archival

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"syscall"

	"github.com/sluice/sluice/engine/retry"
	"github.com/sluice/sluice/plugins/internal/filestore"
)

const (
	// nearby is the gap up to which reading on is cheaper than asking a DataNode anew.
	nearby = 64 << 10
	// BatchBytes is about how much is fetched at once.
	BatchBytes = 2 << 20
	// usualFile stands in for the size of a whole file, which its pointer does not give.
	usualFile = 64 << 10
)

// ByPlace orders records by file and offset.
func ByPlace(a, b Record) int {
	return cmp.Or(strings.Compare(a.Path, b.Path), cmp.Compare(a.Offset, b.Offset))
}

// Batch returns the first records, at least one, that hold about size bytes.
func Batch(records []Record, size int) []Record {
	for i := range records {
		if size -= int(cmp.Or(min(max(records[i].Length, 0), LargestRecord), usualFile)); size <= 0 {
			return records[:i+1]
		}
	}
	return records
}

// Fetch reads and checks the records that have neither JSON nor damage yet. Neighbours are read in
// one pass, and distant ones side by side. It fails only for what is not a record's own fault.
func (a *Archive) Fetch(ctx context.Context, records []Record) error {
	var wanted []*Record
	for i := range records {
		if r := &records[i]; r.JSON == nil && r.Cause == "" {
			wanted = append(wanted, r)
		}
	}
	slices.SortFunc(wanted, func(a, b *Record) int { return ByPlace(*a, *b) })
	var runs [][]*Record
	for start, i := 0, 1; start < len(wanted); i++ {
		if last := wanted[i-1]; i == len(wanted) || wanted[i].Path != last.Path || wanted[i].Offset-last.Offset-last.Length > nearby {
			runs, start = append(runs, wanted[start:i]), i
		}
	}
	if filestore.CanGather(a.Store) {
		if err := a.gather(ctx, runs); retry.IsTransient(err) { // an outage that was already waited out
			return err
		}
		runs = slices.DeleteFunc(runs, func(run []*Record) bool { return run[0].JSON != nil })
	}
	return filestore.Each(ctx, len(runs), func(ctx context.Context, i int) (err error) {
		const tries = 10 // another program may be appending to the file
		for range tries {
			if err = a.fetchRun(ctx, runs[i]); !errors.Is(err, filestore.ErrChanged) {
				break
			}
		}
		return err
	})
}

func (a *Archive) fetchRun(ctx context.Context, run []*Record) error {
	if file := a.files.take(run[0].Path, run[0].Offset); file != nil {
		// The file may have grown or been replaced since it was opened, so only success counts.
		if a.readRun(ctx, file, run) == nil && !slices.ContainsFunc(run, func(r *Record) bool { return r.Cause != "" }) {
			return nil
		}
	}
	info, err := a.Store.Stat(ctx, run[0].Path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || err == nil && (info.IsDir || info.Special) {
		for _, r := range run {
			r.damage(Dangling, "there is no such file")
		}
		return nil
	} else if err != nil {
		return err
	}
	return a.readRun(ctx, newOpenFile(a.Store, info), run)
}

func (a *Archive) readRun(ctx context.Context, file *openFile, run []*Record) error {
	file.spent = run[0].Length == 0
	return a.files.use(ctx, file, func() error { return file.readRun(run) })
}

func (f *openFile) readRun(run []*Record) error {
	size := f.info.Size
	for _, r := range run {
		switch r.Cause, r.Problem = "", ""; {
		case r.Length == 0 && size > LargestRecord:
			r.damage(BadPointer, "the pointer has no length, and the file's %d bytes are too many for a record", size)
		case r.Length > size-r.Offset:
			r.damage(Dangling, "the file ends at byte %d, before the record does", size)
		default:
			stored := make([]byte, cmp.Or(r.Length, size))
			if err := f.readAt(stored, r.Offset); err != nil {
				return err
			}
			r.accept(stored)
		}
	}
	return nil
}

// accept takes the stored bytes as the record's, if they agree with its pointer.
func (r *Record) accept(stored []byte) {
	if r.JSON = stored; r.Length > 0 {
		if prefix := int64(binary.BigEndian.Uint32(stored)); prefix != r.Length-PrefixSize {
			r.damage(BadChecksum, "the record's prefix says %d bytes, and its pointer %d", prefix, r.Length-PrefixSize)
			return
		}
		r.JSON = stored[PrefixSize:]
	}
	if r.Checksum == "" { // optional in other programs' pointers
		return
	}
	if sum := Checksum(r.JSON); !strings.EqualFold(sum, r.Checksum) {
		r.damage(BadChecksum, "the record's SHA-256 is %s, and was %.64s when it was stored", sum, r.Checksum)
	}
}

// Checksum is the SHA-256 of a record's JSON, in hex.
func Checksum(json []byte) string {
	sum := sha256.Sum256(json)
	return hex.EncodeToString(sum[:])
}
