package archivewriter

import (
	"encoding/binary"
	"maps"
	"slices"

	"github.com/sluice/sluice/plugins/internal/filestore"
)

// heldBytes is how much of a task's records stays in memory before it is spilled.
const heldBytes = 16 << 20

// spool sorts records by day, so that neither memory nor open files grow with the number of days.
type spool struct {
	byDay map[int32]*spooled
	held  int
	file  filestore.Scratch
}

type spooled struct {
	segments [][2]int64 // the offset and size of each in the file
	held     []byte     // comes after those
}

func newSpool() *spool {
	return &spool{byDay: map[int32]*spooled{}, file: filestore.Scratch{Purpose: "sorting records by day"}}
}

func (s *spool) days() []int32 { return slices.Sorted(maps.Keys(s.byDay)) }

func (s *spool) add(it *item) error {
	day := s.byDay[it.day]
	if day == nil {
		day = &spooled{}
		s.byDay[it.day] = day
	}
	s.held -= len(day.held)
	day.held = binary.BigEndian.AppendUint64(append(day.held, it.sum[:]...), uint64(it.ordinal))
	for _, text := range [...][]byte{it.id, it.json} {
		day.held = append(binary.BigEndian.AppendUint32(day.held, uint32(len(text))), text...)
	}
	if s.held += len(day.held); s.held < heldBytes {
		return nil
	}
	return s.spill()
}

func (s *spool) spill() error {
	for _, day := range s.byDay {
		if size := int64(len(day.held)); size > 0 {
			offset, err := s.file.Append(day.held)
			if err != nil {
				return err
			}
			day.segments, day.held = append(day.segments, [2]int64{offset, size}), nil
		}
	}
	s.held = 0
	return nil
}

// replay gives back a day's records, in order.
func (s *spool) replay(day int32, visit func(*item) error) error {
	found := s.byDay[day]
	if found == nil {
		return nil
	}
	var buffer []byte
	for _, segment := range found.segments {
		buffer = slices.Grow(buffer[:0], int(segment[1]))[:segment[1]]
		if err := s.file.Fill(buffer, segment[0]); err != nil {
			return err
		}
		if err := unpack(buffer, day, visit); err != nil {
			return err
		}
	}
	return unpack(found.held, day, visit)
}

func unpack(packed []byte, day int32, visit func(*item) error) error {
	take := func(n uint32) (taken []byte) {
		taken, packed = packed[:n], packed[n:]
		return taken
	}
	it := item{day: day}
	for len(packed) > 0 {
		copy(it.sum[:], take(uint32(len(it.sum))))
		it.ordinal = int64(binary.BigEndian.Uint64(take(8)))
		it.id = take(binary.BigEndian.Uint32(take(4)))
		it.json = take(binary.BigEndian.Uint32(take(4)))
		if err := visit(&it); err != nil {
			return err
		}
	}
	return nil
}
