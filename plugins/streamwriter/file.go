package streamwriter

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/job"
)

// fileWriter stages one part for each task in a hidden folder, and joins them on commit.
type fileWriter struct {
	*writer
	params *job.Params
	target string
}

func newFileWriter(w *writer, p *job.Params) *fileWriter {
	dir := strings.TrimPrefix(w.Path, "file://")
	if strings.Contains(dir, "://") {
		p.Fault("path", "must be on the local disk; hdfswriter writes elsewhere")
	}
	target, err := filepath.Abs(filepath.Join(dir, w.FileName))
	if err != nil {
		p.Fault("path", "%v", err)
	}
	return &fileWriter{w, p, target}
}

func (w *fileWriter) Target() string { return "file://" + filepath.ToSlash(w.target) }

func (w *fileWriter) Bind(ctx context.Context, offer engine.Offer) (*engine.Binding, error) {
	switch info, err := os.Stat(w.target); {
	case offer.AddOnly:
		return nil, w.params.Fault("fileName", "a replay only adds, but streamwriter replaces its file; use txtfilewriter")
	case offer.Plan != nil && slices.Contains(offer.Plan.Sources, w.Target()):
		return nil, w.params.Fault("fileName", "%s is the job's own input; choose another name", w.target)
	case err == nil && !info.Mode().IsRegular():
		return nil, w.params.Fault("fileName", "%s is there already, and is not a plain file", w.target)
	}
	binding, err := w.writer.Bind(ctx, offer)
	if err != nil {
		return nil, err
	}
	// The parts are joined in task order, so tasks need not wait for one another.
	return &engine.Binding{Columns: binding.Columns}, nil
}

func (w *fileWriter) Inspect(context.Context) ([]string, error) {
	if _, err := os.Stat(w.target); err == nil {
		return []string{"A run would replace " + w.target + "."}, nil
	}
	return []string{"A run would create " + w.target + "."}, nil
}

// staging returns the folder that the state from Begin names.
func (w *fileWriter) staging(state json.RawMessage) (string, error) {
	var run string
	err := json.Unmarshal(state, &run)
	return w.stagingOf(run), err
}

func (w *fileWriter) stagingOf(run string) string {
	return filepath.Join(filepath.Dir(w.target), ".sluice-stream-"+filepath.Base(run))
}

func (w *fileWriter) Begin(_ context.Context, run engine.Run) (json.RawMessage, error) {
	for _, id := range run.Unrecorded {
		if err := os.RemoveAll(w.stagingOf(id + run.Key)); err != nil {
			return nil, err
		}
	}
	if err := os.MkdirAll(filepath.Dir(w.target), 0o777); err != nil {
		return nil, err
	}
	if err := os.Mkdir(w.stagingOf(run.ID+run.Key), 0o700); err != nil {
		return nil, err
	}
	return json.Marshal(run.ID + run.Key)
}

func (w *fileWriter) Open(_ context.Context, state json.RawMessage, attempt engine.Attempt) (engine.Sink, error) {
	dir, err := w.staging(state)
	if err != nil {
		return nil, err
	}
	part, err := os.CreateTemp(dir, attempt.ID+"-")
	if err != nil {
		return nil, err
	}
	return &fileSink{sink{writer: w.writer, out: part, strict: true}, part}, nil
}

// Commit keeps the parts until the file is in place, so it can be repeated from any point.
func (w *fileWriter) Commit(_ context.Context, state json.RawMessage, receipts []engine.Receipt) (engine.Outcome, error) {
	outcome := engine.Outcome{Outputs: []string{w.Target()}}
	dir, err := w.staging(state)
	if err != nil {
		return outcome, err
	}
	var size int64
	for _, receipt := range receipts {
		size += receipt.Bytes
	}
	old, err := os.Stat(w.target)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return outcome, err
	}
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		if old == nil || old.Size() != size {
			return outcome, engine.Refused(fmt.Errorf("the staged records in %s are gone; run the job again", dir))
		}
		return outcome, os.RemoveAll(dir + doneSuffix)
	}
	if size == 0 && old != nil && old.Size() > 0 && !w.env.AllowEmpty {
		return outcome, engine.Refused(fmt.Errorf("there are no records to replace %s with; set allowEmpty to empty it", w.target))
	}
	whole := filepath.Join(dir, "whole")
	if err := join(whole, old, receipts); err != nil {
		return outcome, err
	}
	if err := os.Rename(whole, w.target); err != nil {
		return outcome, err
	}
	if err := os.Rename(dir, dir+doneSuffix); err != nil {
		return outcome, err
	}
	return outcome, os.RemoveAll(dir + doneSuffix)
}

const doneSuffix = ".done"

// join writes the parts to a file beside them, with the mode of the file that it is to replace.
func join(name string, old fs.FileInfo, receipts []engine.Receipt) (err error) {
	whole, err := os.Create(name)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, whole.Close()) }()
	if old != nil {
		if err := whole.Chmod(old.Mode().Perm()); err != nil {
			return err
		}
	}
	for _, receipt := range receipts {
		var partName string
		if err := json.Unmarshal(receipt.Detail, &partName); err != nil {
			return err
		}
		part, err := os.Open(filepath.Join(filepath.Dir(name), filepath.Base(partName)))
		if err != nil {
			return err
		}
		_, err = io.CopyN(whole, part, receipt.Bytes)
		if err := errors.Join(err, part.Close()); err != nil {
			return fmt.Errorf("copying %s: %w", part.Name(), err)
		}
	}
	return whole.Sync()
}

func (w *fileWriter) Abort(_ context.Context, state json.RawMessage) error {
	dir, err := w.staging(state)
	if err != nil {
		return err
	}
	return os.RemoveAll(dir)
}

type fileSink struct {
	sink
	part *os.File
}

func (s *fileSink) Finish(context.Context) (engine.Receipt, error) {
	var err error
	s.receipt.Detail, err = json.Marshal(filepath.Base(s.part.Name()))
	return s.receipt, errors.Join(err, s.part.Sync(), s.part.Close())
}

// Abort leaves whatever it cannot remove to go with the staging folder.
func (s *fileSink) Abort() {
	_ = s.part.Close()
	_ = os.Remove(s.part.Name())
}
