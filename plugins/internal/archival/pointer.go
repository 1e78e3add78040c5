package archival

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/goccy/go-json"

	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/plugins/internal/search"
	"github.com/sluice/sluice/plugins/internal/search/export"
)

const (
	// PrefixSize is that of the big-endian length before each record in a part.
	PrefixSize = 4
	// LargestRecord is the most bytes that a record's JSON may have.
	LargestRecord = 64 << 20
	// KeepAlive is how long the server keeps a snapshot of the index that nothing is using.
	KeepAlive = 15 * time.Minute
)

// What can be wrong with a record.
const (
	BadPointer  record.Cause = "bad-pointer"
	Dangling    record.Cause = "dangling-pointer"
	BadChecksum record.Cause = "bad-checksum"
	BadRecord   record.Cause = "bad-record"
)

// Pointer says where a record is. A Length of 0 stands for a whole file.
type Pointer struct {
	Path     string `json:"hdfs_path"`
	Offset   int64  `json:"offset"`
	Length   int64  `json:"length"`
	Checksum string `json:"checksum"`
	Version  int64  `json:"version"` // 0 in a pointer that another program wrote
}

// Record is a pointer and what it leads to.
type Record struct {
	ID string
	Pointer
	JSON []byte
	// Cause and Problem are set in place of JSON if the record cannot be trusted.
	Cause   record.Cause
	Problem string
}

func (r *Record) damage(cause record.Cause, format string, args ...any) {
	r.JSON, r.Cause, r.Problem = nil, cause, fmt.Sprintf(format, args...)
}

// appendOpen starts the record's document for the index, and leaves its closing brace out.
func (r *Record) appendOpen(dst []byte) []byte {
	dst = record.AppendQuoted(append(dst, `{"doc_id":`...), []byte(r.ID))
	dst = record.AppendQuoted(append(dst, `,"hdfs_path":`...), []byte(r.Path))
	if r.Length > 0 {
		dst = strconv.AppendInt(append(dst, `,"offset":`...), r.Offset, 10)
		dst = strconv.AppendInt(append(dst, `,"length":`...), r.Length, 10)
	}
	dst = record.AppendQuoted(append(dst, `,"checksum":`...), []byte(r.Checksum))
	return strconv.AppendInt(append(dst, `,"version":`...), r.Version, 10)
}

// Follow reads the pointer in a document of the index. Anyone who can write to the index chooses
// its content, so one that leads out of the archive or asks for too much gives a damaged record.
func (a *Archive) Follow(id string, source []byte) Record {
	r := Record{ID: id}
	if err := json.Unmarshal(source, &r.Pointer); err != nil || r.Path == "" {
		r.damage(BadPointer, "the index's document has no pointer: hdfs_path and checksum must be text, and offset and length whole numbers")
		return r
	}
	resolved, err := a.Store.Resolve(r.Path)
	inside, ok := strings.CutPrefix(resolved, a.Root+"/")
	if err != nil || !ok || strings.Contains("/"+inside, "/.") || strings.ContainsRune(inside, 0) {
		r.damage(BadPointer, "the pointer does not lead to a data file in %s, so it is not followed", a.Store.URL(a.Root))
		return r
	}
	r.Path = resolved
	r.checkRange()
	return r
}

func (r *Record) checkRange() {
	whole := r.Offset == 0 && r.Length == 0
	if !whole && (r.Offset < 0 || r.Length <= PrefixSize || r.Length > LargestRecord+PrefixSize) {
		r.damage(BadPointer, "no record can have the offset %d and the length %d, so the pointer is not followed", r.Offset, r.Length)
	}
}

// Day returns the folder of a record's file, as yyyy/MM/dd.
func (a *Archive) Day(r *Record) string { return strings.TrimPrefix(path.Dir(r.Path), a.Root+"/") }

// Lookup returns the pointers that the index has for some ids, with no wait for a refresh. An id
// that it lacks gives nil.
func (a *Archive) Lookup(ctx context.Context, ids []string) ([]*Record, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	var reply struct {
		Docs []struct {
			Found  bool            `json:"found"`
			Source json.RawMessage `json:"_source"`
			Error  json.RawMessage `json:"error"`
		} `json:"docs"`
	}
	request := search.Request{Method: http.MethodPost, Path: search.Path(a.Index, "_mget"), Body: object{"ids": ids}, Repeatable: true}
	if err := a.Client.JSON(ctx, request, &reply); err != nil {
		return nil, err
	}
	if len(reply.Docs) != len(ids) {
		return nil, fmt.Errorf("the server answered for %d of %d ids", len(reply.Docs), len(ids))
	}
	found := make([]*Record, len(ids))
	for i, doc := range reply.Docs {
		if doc.Error != nil {
			refusal := search.ParseError(http.StatusServiceUnavailable, doc.Error)
			if refusal.Has("index_not_found_exception") {
				refusal.Status = http.StatusNotFound
			}
			return nil, fmt.Errorf("looking in %s: %w", a.Client.URL(a.Index), refusal.Marked())
		}
		if doc.Found {
			found[i] = new(a.Follow(ids[i], doc.Source))
		}
	}
	return found, nil
}

// FollowPage reads the pointers in a page of hits.
func (a *Archive) FollowPage(page *export.Page) ([]Record, error) {
	hits, err := page.Hits(nil)
	if err != nil {
		return nil, err
	}
	records := make([]Record, len(hits))
	for i, hit := range hits {
		var id string
		if err := json.Unmarshal(page.Text[hit.ID.Start:hit.ID.End], &id); err != nil {
			return nil, fmt.Errorf("a hit in %s has no id: %w", a.Index, err)
		}
		records[i] = a.Follow(id, page.Text[hit.Source.Start:hit.Source.End])
	}
	return records, nil
}

// EachPointer visits every pointer in the index, a page at a time.
func (a *Archive) EachPointer(ctx context.Context, visit func([]Record) error) (err error) {
	snapshot, err := export.Open(ctx, a.Client, a.Index, export.Auto, KeepAlive)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, snapshot.Release(ctx)) }()
	tally, err := snapshot.Count(ctx, export.Query{}, nil, nil)
	if err != nil {
		return err
	}
	const usualHit = 1 << 10
	cursor := snapshot.Read(ctx, export.Slice{Of: 1, Shards: tally.Shards, HitBytes: usualHit})
	defer func() { err = errors.Join(err, cursor.Close()) }()
	var seen int64
	for {
		page, err := cursor.Next(nil, 0)
		if errors.Is(err, io.EOF) {
			break
		}
		var records []Record
		if err == nil {
			records, err = a.FollowPage(page)
		}
		if err == nil {
			err = visit(records)
		}
		if seen += int64(len(records)); err != nil {
			return err
		}
	}
	if snapshot.Fixed() && seen != tally.Hits {
		return fmt.Errorf("read %d pointers where %s has %d", seen, a.Index, tally.Hits)
	}
	return nil
}
