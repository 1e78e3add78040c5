package filestore

import (
	"context"
	"errors"
	"fmt"
	"hash"
	"hash/crc32"
	"io"
	"slices"
)

// guardedSchemes carry a file's bytes over no network, or under a checksum or MAC of their own.
var guardedSchemes = []string{"file", "hdfs", "swebhdfs", "sftp", "ftps", "ftpes", "s3", "s3a", "cosn"}

// Proof follows the bytes of a file that is read or written whole. Where the way to the store has
// no check of its own, it keeps their CRC-32C, to compare with a further reading of the file.
type Proof struct {
	store Store
	sum   hash.Hash32 // nil where there is no need
}

// NewProof starts the proof of one file.
func NewProof(s Store) Proof {
	if slices.Contains(guardedSchemes, parseAddress(s.URL("/")).scheme) {
		return Proof{store: s}
	}
	return Proof{s, newSum()}
}

func newSum() hash.Hash32 { return crc32.New(crc32.MakeTable(crc32.Castagnoli)) }

// Add takes the file's next bytes.
func (p Proof) Add(data []byte) {
	if p.sum != nil {
		_, _ = p.sum.Write(data) // a hash never fails
	}
}

// CheckRead makes sure that the bytes were the file's, and that it has not changed since it was listed.
func (p Proof) CheckRead(ctx context.Context, file Info) error {
	now, err := p.store.Stat(ctx, file.Path)
	if err != nil {
		return err
	}
	if !now.Same(file) {
		return fmt.Errorf("read %s: %w", p.store.URL(file.Path), ErrChanged)
	}
	return p.compare(ctx, file)
}

// CheckWritten makes sure that a closed file holds the bytes.
func (p Proof) CheckWritten(ctx context.Context, path string) error {
	if p.sum == nil {
		return nil
	}
	file, err := p.store.Stat(ctx, path)
	if err != nil {
		return err
	}
	return p.compare(ctx, file)
}

func (p Proof) compare(ctx context.Context, file Info) error {
	if p.sum == nil {
		return nil
	}
	r, err := p.store.Open(ctx, file, 0)
	if err != nil {
		return err
	}
	again := newSum()
	_, err = io.Copy(again, r)
	if err = errors.Join(err, r.Close()); err == nil && again.Sum32() != p.sum.Sum32() {
		return fmt.Errorf("verify %s: reading it again gives other bytes than were copied; check the server and the network, and run the job again", p.store.URL(file.Path))
	}
	return err
}
