package hdfswriter

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/plugins/internal/filestore"
	"github.com/sluice/sluice/plugins/internal/publish"
)

// filesFinishing is how many files all the tasks together may be finishing in the background.
const filesFinishing = 2 * filestore.Parallel

// Copies implements engine.Copier.
func (w *writer) Copies() bool { return w.settings.Copies() }

// copySink stages the files of one task. Creating and closing a file mostly wait for the store, so
// the last piece of each, which is all of a small one, is written in the background.
type copySink struct {
	*writer
	ctx   context.Context
	fail  context.CancelCauseFunc
	state publish.State

	files     []staged
	next      int         // the one that the next piece belongs to
	current   *copiedFile // nil between files
	finishing sync.WaitGroup
}

func (w *writer) newCopySink(ctx context.Context, state publish.State, prefix string, task int) *copySink {
	s := &copySink{writer: w, state: state}
	s.ctx, s.fail = context.WithCancelCause(ctx)
	for i, f := range w.target.Tree.Files[w.firstFiles[task]:w.firstFiles[task+1]] {
		s.files = append(s.files, staged{Name: prefix + strconv.Itoa(i), Target: f.Name, Size: f.Size})
	}
	return s
}

func (*copySink) Encode(*engine.Chunk) error { return nil }

func (s *copySink) Write(_ context.Context, c *engine.Chunk) error {
	if err := context.Cause(s.ctx); err != nil {
		return err
	}
	if s.current == nil {
		if s.next == len(s.files) {
			return errors.New("the reader gave more files than its plan has")
		}
		s.current = &copiedFile{sink: s, staged: s.files[s.next], proof: filestore.NewProof(s.store)}
	}
	if c.Len() == 0 {
		return s.current.write(c.Raw)
	}
	select {
	case s.finishers <- struct{}{}:
	case <-s.ctx.Done():
		return context.Cause(s.ctx)
	}
	file, last := s.current, bytes.Clone(c.Raw)
	s.current, s.next = nil, s.next+1
	s.finishing.Go(func() {
		defer func() { <-s.finishers }()
		if err := file.finish(last); err != nil {
			s.fail(err)
			file.abort()
		}
	})
	return nil
}

func (s *copySink) Finish(context.Context) (engine.Receipt, error) {
	s.finishing.Wait()
	if err := context.Cause(s.ctx); err != nil {
		return engine.Receipt{}, err
	}
	return newReceipt(int64(s.next), s.files[:s.next])
}

// Abort leaves the closed files to go with the staging directory: no receipt names them.
func (s *copySink) Abort() {
	s.fail(context.Canceled)
	if s.current != nil {
		s.current.abort()
	}
	s.finishing.Wait()
}

// copiedFile is created with its first piece.
type copiedFile struct {
	staged
	sink  *copySink
	file  *publish.Staging
	proof filestore.Proof
}

func (f *copiedFile) write(piece []byte) error {
	if f.file == nil {
		file, err := f.sink.target.Stage(f.sink.ctx, f.sink.state, f.Name)
		if err != nil {
			return f.explain(err)
		}
		f.file = file
	}
	f.proof.Add(piece)
	_, err := f.file.Write(piece)
	return f.explain(err)
}

func (f *copiedFile) finish(last []byte) error {
	if err := f.write(last); err != nil {
		return err
	}
	if f.file.Size != f.Size {
		return f.explain(fmt.Errorf("read %d bytes where the source has %d", f.file.Size, f.Size))
	}
	if err := f.file.Close(); err != nil {
		return f.explain(err)
	}
	return f.explain(f.proof.CheckWritten(f.sink.ctx, f.sink.target.StagedPath(f.sink.state, f.Name)))
}

// explain adds the file's real name, as the store knows only the staged one.
func (f *copiedFile) explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("copying %s: %w", f.Target, err)
}

func (f *copiedFile) abort() {
	if f.file != nil {
		f.file.Abort()
	}
}
