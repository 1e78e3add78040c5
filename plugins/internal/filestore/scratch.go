package filestore

import (
	"fmt"
	"os"
)

// Scratch is a temporary file on the local disk, made by the first Append. Except on Windows it has
// no name, and so goes with the process however that ends.
type Scratch struct {
	Purpose string // starts its errors

	file  *os.File
	size  int64
	named bool
}

func (s *Scratch) explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s needs room in the temporary folder, which TMPDIR names: %w", s.Purpose, err)
}

// Append returns the offset at which it has put the data.
func (s *Scratch) Append(data []byte) (offset int64, err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "sluice-"); err != nil {
			return 0, s.explain(err)
		}
		s.named = os.Remove(s.file.Name()) != nil // Windows removes no open file
	}
	n, err := s.file.Write(data)
	offset, s.size = s.size, s.size+int64(n)
	return offset, s.explain(err)
}

// Fill reads back what was appended at offset.
func (s *Scratch) Fill(p []byte, offset int64) error {
	_, err := s.file.ReadAt(p, offset)
	return s.explain(err)
}

// Close may be called again.
func (s *Scratch) Close() error {
	file := s.file
	if s.file = nil; file == nil {
		return nil
	}
	if err := file.Close(); err != nil || !s.named {
		return err
	}
	return os.Remove(file.Name())
}
