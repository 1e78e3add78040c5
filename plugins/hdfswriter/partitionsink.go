package hdfswriter

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/record"
)

const (
	// heldBytes is how much of a task's records stays in memory before it is spilled.
	heldBytes = 16 << 20
	// batchBytes is about how much is spilled in one segment, and encoded at once.
	batchBytes = 1 << 20
)

// partitionSink sorts a task's rows by partition, and then writes one file after another. So its
// memory does not grow with the number of partitions, as that of open files would.
type partitionSink struct {
	*output
	partitions map[string]*partition
	held       record.Batch
	spill      spill

	rows     []int32
	batch    record.Batch
	encoding any
}

type partition struct {
	spilled []segment // in order
	rows    []int32   // of the held batch; they come after those spilled
}

// partitionedChunk is what Encode leaves for Write.
type partitionedChunk struct {
	directories
	checking any
}

func newPartitionSink(out *output) *partitionSink {
	s := &partitionSink{output: out, partitions: map[string]*partition{}}
	s.spill.Purpose = "sorting records by partition"
	return s
}

func (s *partitionSink) Encode(c *engine.Chunk) error {
	state := engine.State[partitionedChunk](&c.WriterState)
	s.nullEmpties(&c.Batch)
	state.find(&c.Batch, s.levels)
	all := c.Columns
	defer func() { c.Columns = all }()
	c.Columns = pick(all, s.stored)
	return s.encoder.Check(&c.Batch, &state.checking)
}

func (s *partitionSink) Write(_ context.Context, c *engine.Chunk) error {
	state := engine.State[partitionedChunk](&c.WriterState)
	s.rows = liveRows(s.rows[:0], &c.Batch)
	for i, row := range s.rows {
		p := s.partitions[string(state.of(int(row)))]
		if p == nil {
			if len(s.partitions) == s.settings.MaxPartitions {
				return engine.Refused(fmt.Errorf("the records fall in more than %d partitions: check partitionBy, or raise maxPartitions", len(s.partitions)))
			}
			p = &partition{}
			s.partitions[string(state.of(int(row)))] = p
		}
		p.rows = append(p.rows, int32(s.held.Len()+i))
	}
	gather(&s.held, pick(c.Columns, s.stored), s.rows)
	if memory(&s.held) < heldBytes {
		return nil
	}
	return s.spillHeld()
}

// memory is about how many bytes a batch takes.
func memory(b *record.Batch) int {
	const perRow, perValue = 36, 12
	size := b.Len() * (perRow + perValue*len(b.Columns))
	for _, c := range b.Columns {
		size += len(c.Data)
	}
	return size
}

// inPieces hands a partition's held rows to use, a batch's worth at a time.
func (s *partitionSink) inPieces(p *partition, use func(rows []int32) error) error {
	step := max(1, s.held.Len()*batchBytes/max(1, memory(&s.held)))
	for rows := range slices.Chunk(p.rows, step) {
		if err := use(rows); err != nil {
			return err
		}
	}
	p.rows = nil
	return nil
}

func (s *partitionSink) spillHeld() error {
	for _, p := range s.partitions {
		err := s.inPieces(p, func(rows []int32) error {
			gather(&s.batch, s.held.Columns, rows)
			defer s.batch.Reset()
			spilled, err := s.spill.write(s.batch.Columns)
			p.spilled = append(p.spilled, spilled)
			return err
		})
		if err != nil {
			return err
		}
	}
	for _, c := range s.held.Columns {
		c.Reset(c.Type, 0)
	}
	s.held.Origins = s.held.Origins[:0]
	return nil
}

func (s *partitionSink) Finish(ctx context.Context) (engine.Receipt, error) {
	for _, dir := range slices.Sorted(maps.Keys(s.partitions)) {
		s.partition = dir
		if err := s.writePartition(s.partitions[dir]); err != nil {
			return engine.Receipt{}, err
		}
	}
	receipt, err := s.output.Finish(ctx)
	return receipt, errors.Join(err, s.spill.Close())
}

func (s *partitionSink) writePartition(p *partition) error {
	for _, spilled := range p.spilled {
		columns, err := s.spill.read(spilled, s.held.Columns)
		if err != nil {
			return err
		}
		s.rows = s.rows[:0]
		for row := range int32(spilled.rows) {
			s.rows = append(s.rows, row)
		}
		if err := s.collect(columns, s.rows); err != nil {
			return err
		}
	}
	if err := s.inPieces(p, func(rows []int32) error { return s.collect(s.held.Columns, rows) }); err != nil {
		return err
	}
	if err := s.flush(); err != nil {
		return err
	}
	return s.closeFile()
}

func (s *partitionSink) collect(columns []*record.Column, rows []int32) error {
	if gather(&s.batch, columns, rows); memory(&s.batch) < batchBytes {
		return nil
	}
	return s.flush()
}

func (s *partitionSink) flush() error {
	if s.batch.Len() == 0 {
		return nil
	}
	defer s.batch.Reset()
	if err := s.encodeChecked(&s.batch, &s.encoding); err != nil {
		return err
	}
	return s.add(&s.batch, &s.encoding)
}

func (s *partitionSink) Abort() {
	s.output.Abort()
	_ = s.spill.Close()
}
