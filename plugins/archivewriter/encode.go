package archivewriter

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/plugins/internal/archival"
	"github.com/sluice/sluice/plugins/internal/document"
	"github.com/sluice/sluice/plugins/internal/search/bulk"
)

// The causes for which the writer itself makes a record dirty.
const (
	badKey record.Cause = "bad-key"
	noTime record.Cause = "no-time"
)

// longestFileID leaves room in a name of 255 bytes for a version and the suffix.
const longestFileID = 230

// item is a record on its way to a part.
type item struct {
	day      int32 // as yyyyMMdd
	ordinal  int64 // in its task
	sum      [sha256.Size]byte
	id, json []byte
}

// encoded is what Encode leaves for Write.
type encoded struct {
	items []item

	documents          record.Batch
	picked             archival.Picked
	ids, held, scratch []byte
}

// Encode makes each row's JSON, and checks all that the index will be sent. That is the only moment
// at which a record can still be dirty: the index hears of it once it is stored for good.
func (s *sink) Encode(c *engine.Chunk) error {
	b, e := &c.Batch, engine.State[encoded](&c.WriterState)
	e.items, e.ids = e.items[:0], e.ids[:0]
	documents := s.print(b, e)
	s.picker.Pick(documents, &e.picked)
	for _, reject := range documents.Rejects {
		b.Reject(reject.Origin, reject)
	}
	zone, source := s.env.Defaults.Zone.Location(), xxh3.HashString(b.Source)
	for row, origin := range documents.Origins {
		if b.Dropped(row) {
			continue
		}
		micros, ok := s.picker.Time(&e.picked, row)
		year, month, day := time.UnixMicro(micros).In(zone).Date()
		if !ok || year < 1 || year > 9999 {
			b.Reject(row, record.Reject{Column: s.settings.TimeColumn.Name, Cause: noTime, Message: "the record needs one time here, in the years 1 to 9999, to choose its day"})
			continue
		}
		id := s.idOf(b, e, row, source)
		if problem := s.checkID(id); problem != "" {
			b.Reject(row, record.Reject{Column: s.settings.IDColumn, Cause: badKey, Message: problem, Value: string(id)})
			continue
		}
		text := documents.Text(origin.Record)
		e.items = append(e.items, item{day: int32(year*10000 + int(month)*100 + day), sum: sha256.Sum256(text), id: id, json: text})
	}
	return nil
}

// print returns a batch that has a document, or a reject, for each row of b.
func (s *sink) print(b *record.Batch, e *encoded) *record.Batch {
	out := &e.documents
	out.Reset()
	for row := range b.Len() {
		start := len(out.Raw)
		if s.source < 0 {
			out.Raw = s.objects.Append(out.Raw, &e.scratch, b.Columns, row)
		} else if c := b.Columns[s.source]; c.Nulls[row] == record.Present {
			out.Raw = append(out.Raw, c.Text(row)...)
		}
		out.Origins = append(out.Origins, record.Origin{Record: record.Span{Start: uint32(start), End: uint32(len(out.Raw))}})
		switch size := len(out.Raw) - start; {
		case size == 0 || out.Raw[start] != '{':
			out.Reject(row, document.NoObject())
		case size > archival.LargestRecord:
			out.Reject(row, record.Reject{Cause: bulk.TooLarge, Message: fmt.Sprintf("the record's JSON has %d bytes, and an archive takes %d", size, archival.LargestRecord)})
		}
	}
	return out
}

func (s *sink) idOf(b *record.Batch, e *encoded, row int, source uint64) []byte {
	switch {
	case s.idInDocument:
		return s.picker.ID(&e.picked, row)
	case s.idColumn < 0:
		var held engine.Held
		e.held, held = engine.Hold(e.held[:0], b, row)
		start := len(e.ids)
		e.ids = bulk.AppendDerivedID(e.ids, source, &held)
		return e.ids[start:]
	case b.Columns[s.idColumn].Nulls[row] == record.Present:
		return b.Columns[s.idColumn].Text(row)
	}
	return nil
}

func (s *sink) checkID(id []byte) (problem string) {
	switch {
	case len(bytes.TrimSpace(id)) == 0 || len(id) > bulk.LongestID:
		return fmt.Sprintf("the record needs one id, which is not blank and has at most %d bytes", bulk.LongestID)
	case s.settings.Layout == archival.Files && !namesAFile(id):
		return fmt.Sprintf(`in the files layout an id names a file, so it cannot start with a dot, hold /, : or \..\, or have more than %d bytes; use the parts layout`, longestFileID)
	}
	return ""
}

// namesAFile allows for Windows, which takes a backslash for a slash.
func namesAFile(id []byte) bool {
	return len(id) <= longestFileID && id[0] != '.' && !bytes.ContainsAny(id, "/:\x00") && !bytes.Contains(id, []byte(`\..\`))
}
