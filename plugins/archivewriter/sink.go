package archivewriter

import (
	"bufio"
	"context"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/plugins/internal/archival"
	"github.com/sluice/sluice/plugins/internal/filestore"
	"github.com/sluice/sluice/plugins/internal/publish"
)

const (
	// openDays is how many days a task writes to directly. The records of any others wait in a spool.
	openDays = 2
	// partSize is the size at which another part is started.
	partSize    = 1 << 30
	draftSuffix = ".draft"
)

// part is a receipt's account of some records of one day. Their draft is a ledger whose versions
// are still their ordinals in the task. In the files layout, there is only the draft.
type part struct {
	Day       string `json:"day"`
	Staged    string `json:"staged"`
	Size      int64  `json:"size"`
	DraftSize int64  `json:"draftSize"`
	Records   int64  `json:"records"`
}

type openPart struct {
	part
	data, draft *publish.Staging
	out         *bufio.Writer
	ledger      *archival.LedgerWriter
}

type sink struct {
	*writer
	ctx    context.Context
	state  publish.State
	prefix string

	open           map[int32]*openPart // by day; nil between two parts
	spool          *spool
	closed         []part
	started        int
	records, bytes int64
}

func (s *sink) Write(ctx context.Context, c *engine.Chunk) error {
	items := engine.State[encoded](&c.WriterState).items
	for i := range items {
		items[i].ordinal = s.records
		s.records++
		s.bytes += int64(len(items[i].json))
	}
	if s.settings.Layout == archival.Files {
		if err := filestore.Each(ctx, len(items), func(ctx context.Context, i int) error { return s.stageFile(ctx, &items[i]) }); err != nil {
			return err
		}
	}
	for i := range items {
		add := s.spool.add
		if _, direct := s.open[items[i].day]; direct || len(s.open) < openDays {
			add = s.add
		}
		if err := add(&items[i]); err != nil {
			return err
		}
	}
	return nil
}

func (s *sink) fileName(it *item) string { return s.prefix + "r" + strconv.FormatInt(it.ordinal, 10) }

func (s *sink) stageFile(ctx context.Context, it *item) error {
	file, err := s.archive.Target.Stage(ctx, s.state, s.fileName(it))
	if err != nil {
		return err
	}
	if _, err = file.Write(it.json); err == nil {
		err = file.Close()
	}
	file.Abort()
	return err
}

func (s *sink) add(it *item) error {
	if s.open[it.day] == nil {
		if err := s.startPart(it.day); err != nil {
			return err
		}
	}
	p := s.open[it.day]
	entry := archival.Entry{ID: string(it.id), Version: it.ordinal, Length: int64(len(it.json)), Checksum: hex.EncodeToString(it.sum[:])}
	if p.data == nil {
		entry.File = s.fileName(it)
	} else {
		entry.Offset, entry.Length = p.Size, entry.Length+archival.PrefixSize
		_, _ = p.out.Write(binary.BigEndian.AppendUint32(p.out.AvailableBuffer(), uint32(len(it.json)))) // an error sticks
		if _, err := p.out.Write(it.json); err != nil {
			return err
		}
	}
	p.Size += entry.Length
	p.Records++
	if err := p.ledger.Add(&entry); err != nil || p.Size < partSize {
		return err
	}
	return s.closePart(it.day)
}

func (s *sink) startPart(day int32) error {
	p := &openPart{Day: fmt.Sprintf("%04d/%02d/%02d", day/10000, day/100%100, day%100), Staged: s.prefix + strconv.Itoa(s.started)}
	s.started++
	draft, err := s.archive.Target.Stage(s.ctx, s.state, p.Staged+draftSuffix)
	if err != nil {
		return err
	}
	p.draft, s.open[day] = draft, p
	p.ledger = archival.NewLedgerWriter(p.draft, archival.Header{Entries: -1, Part: p.Staged})
	if s.settings.Layout == archival.Files {
		return nil
	}
	data, err := s.archive.Target.Stage(s.ctx, s.state, p.Staged)
	if err == nil {
		p.data = data
		p.out = bufio.NewWriterSize(p.data, 64<<10)
	}
	return err
}

func (s *sink) closePart(day int32) error {
	p := s.open[day]
	if p == nil {
		return nil
	}
	err := closeFile(p.ledger.Writer, p.draft)
	if err == nil && p.data != nil {
		err = closeFile(p.out, p.data)
	}
	if err == nil {
		p.DraftSize = p.draft.Size
		s.closed, s.open[day] = append(s.closed, p.part), nil
	}
	return err
}

func closeFile(buffer *bufio.Writer, file filestore.File) error {
	if err := buffer.Flush(); err != nil {
		return err
	}
	return file.Close()
}

func (s *sink) Finish(context.Context) (engine.Receipt, error) {
	for _, day := range slices.Concat(slices.Sorted(maps.Keys(s.open)), s.spool.days()) {
		if err := s.spool.replay(day, s.add); err != nil {
			return engine.Receipt{}, err
		}
		if err := s.closePart(day); err != nil {
			return engine.Receipt{}, err
		}
	}
	detail, err := json.Marshal(s.closed)
	return engine.Receipt{Records: s.records, Bytes: s.bytes, Detail: detail}, errors.Join(err, s.spool.file.Close())
}

// Abort leaves the closed files to go with the staging directory: no receipt names them.
func (s *sink) Abort() {
	for _, p := range s.open {
		if p == nil {
			continue
		}
		if p.draft.Abort(); p.data != nil {
			p.data.Abort()
		}
	}
	_ = s.spool.file.Close()
}
