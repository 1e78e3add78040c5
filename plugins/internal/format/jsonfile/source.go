package jsonfile

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/engine/record/jsonscan"
	"github.com/sluice/sluice/plugins/internal/codec"
	"github.com/sluice/sluice/plugins/internal/format"
	"github.com/sluice/sluice/plugins/internal/format/lines"
)

type source struct {
	*decoder
	ctx    context.Context
	part   format.Part
	reader *lines.Reader
	framer framer
	filler *filler
}

// chunkState is what Next hands to Decode.
type chunkState struct {
	piece lines.Piece
	found framer // as it stood after cutting this chunk
}

func (s *source) Close() error { return s.reader.Close() }

func (s *source) Next(ctx context.Context, c *engine.Chunk) error {
	state := engine.State[chunkState](&c.ReaderState)
	asked := c.MaxBytes
	if s.filler != nil && s.filler.ChunkBytes > 0 && (asked == 0 || asked > s.filler.ChunkBytes) {
		c.MaxBytes = s.filler.ChunkBytes
	}
	err := s.reader.Next(ctx, c, &state.piece)
	for errors.Is(err, codec.ErrNextEntry) {
		err = s.reader.Next(ctx, c, &state.piece)
	}
	c.MaxBytes = asked
	spare := state.found.documents[:0]
	state.found, s.framer.documents = s.framer, spare
	return err
}

func (s *source) Decode(c *engine.Chunk) error {
	b, state := &c.Batch, engine.State[chunkState](&c.ReaderState)
	if err := state.findRecords(b); err != nil {
		return err
	}
	s.filler.fill(b)
	state.piece.ExplainUndecoded(b)
	if state.found.shape == onePerLine && s.settings.SingleLine == nil {
		return s.checkShape(b)
	}
	return nil
}

// findRecords gives the batch its Origins.
func (state *chunkState) findRecords(b *record.Batch) error {
	framed := unsafe.SliceData(b.Raw)
	state.piece.Transcode(b)
	if found := &state.found; found.shape == stream {
		if framed != unsafe.SliceData(b.Raw) { // the documents have moved
			found.place, found.documents = found.before, found.documents[:0]
			if _, err := found.cutStream(b.Raw, true); err != nil {
				return err
			}
		}
		for _, span := range found.documents {
			b.Origins = append(b.Origins, record.Origin{Record: span})
		}
	} else {
		findLines(b)
	}
	state.piece.Place(b)
	return nil
}

// findLines makes a record of each line that is not blank, without the space around it.
func findLines(b *record.Batch) {
	raw := b.Raw
	for at := jsonscan.SkipSpace(raw, 0); at < len(raw); at = jsonscan.SkipSpace(raw, at) {
		// Files joined end to end keep their byte order marks.
		if raw[at] != '{' && bytes.HasPrefix(raw[at:], []byte("\uFEFF")) {
			at += len("\uFEFF")
			continue
		}
		end := len(raw)
		if length := bytes.IndexByte(raw[at:], '\n'); length >= 0 {
			end = at + length
		}
		for raw[end-1] == '\r' || raw[end-1] == ' ' || raw[end-1] == '\t' {
			end--
		}
		b.Origins = append(b.Origins, record.Origin{Record: record.Span{Start: uint32(at), End: uint32(end)}})
		at = end
	}
}

// checkShape stops at a document that spans lines in a file of one a line. An object that stands
// alone on one of its inner lines would pass for a record. The line after such an object starts
// with a comma or a closing bracket, and the line before it is no document.
func (s *source) checkShape(b *record.Batch) error {
	for _, reject := range b.Rejects {
		row := reject.Origin
		if !slices.Contains([]byte(",]}"), b.Raw[b.Origins[row].Record.Start]) {
			continue
		}
		origin := b.Origins[row]
		// What stood before this chunk is not known, so it may have been the start of a document.
		suspect := row < 2 && (s.part.Start > 0 || b.Origins[0].Line > 1)
		for _, before := range b.Origins[max(row-2, 0):row] {
			text := b.Text(before.Record)
			suspect = suspect || text[0] != '{' || jsonscan.Check(text) != nil
		}
		if suspect {
			return s.shapeFault(b.Source, origin.Line)
		}
	}
	return nil
}

func (s *source) shapeFault(url string, line int64) error {
	if s.part.Start > 0 {
		before, err := s.files.CountLines(s.ctx, format.Part{File: s.part.File, End: s.part.Start})
		if err != nil {
			return err
		}
		line += before
	}
	return fmt.Errorf(`%s, line %d: this looks like part of a document that spans lines, in a file that starts with one document on each line; `+
		`set "singleLine": false to read such documents, or true to make each bad line a dirty record`, url, line)
}
