package filestore

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/colinmarc/hdfs/v2"

	"github.com/sluice/sluice/engine/retry"
)

// packetSize is how much a DataNode sends at a time. It streams a block ahead of the reader, as
// far as the socket's buffer allows, so reads overlap with work without a goroutine of ours.
const packetSize = 64 << 10

var packetBuffers = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, packetSize) }}

// hdfsReader carries on at the same offset, with a new client, after any passing fault.
type hdfsReader struct {
	ctx    context.Context
	store  *hdfsStore
	file   Info
	offset int64
	outage *retry.Outage

	client *client // nil between a fault and the next read
	stream *hdfs.FileReader
	buffer *bufio.Reader
}

func (s *hdfsStore) Open(ctx context.Context, file Info, offset int64) (io.ReadCloser, error) {
	r := &hdfsReader{ctx: ctx, store: s, file: file, offset: min(offset, file.Size), outage: s.env.Retry.Outage("HDFS")}
	if err := r.open(); errors.Is(err, errErasureCoded) {
		web, err := s.web()
		if err != nil {
			return nil, s.fail(ctx, "open", file.Path, err)
		}
		return web.Open(ctx, file, offset)
	} else if err != nil {
		return nil, err
	}
	return r, nil
}

func (r *hdfsReader) open() error {
	c, err := r.store.hold(r.ctx, "open", r.file.Path, func(c *client) (err error) {
		if r.stream, err = c.Open(r.file.Path); err != nil {
			return err
		}
		// An empty read looks the blocks up, by name: they are this file's if it still has the name.
		if _, err := r.stream.Read(nil); err != nil && r.stream.Stat().Size() > 0 {
			return err
		}
		now, err := c.Stat(r.file.Path)
		if err != nil {
			return err
		}
		if !hdfsInfo("", now).Same(r.file) || !hdfsInfo("", r.stream.Stat()).Same(r.file) {
			return final{ErrChanged}
		}
		_, err = r.stream.Seek(r.offset, io.SeekStart)
		return err
	})
	if err == nil {
		r.client = c
		r.buffer, _ = packetBuffers.Get().(*bufio.Reader)
		r.buffer.Reset(r.stream)
	}
	return err
}

func (r *hdfsReader) Read(p []byte) (int, error) {
	if r.offset >= r.file.Size {
		return 0, io.EOF
	}
	p = p[:min(int64(len(p)), r.file.Size-r.offset)]
	for len(p) > 0 {
		if r.client == nil {
			if err := r.open(); err != nil {
				return 0, err
			}
		}
		n, err := r.buffer.Read(p)
		r.offset += int64(n)
		if err != nil {
			err = r.store.hintProtection(r.client.explain(err))
			r.release(err)
		}
		if n > 0 {
			r.outage.Progressed()
			return n, nil
		}
		if err != nil {
			if err := r.outage.Wait(r.ctx, r.store.fail(r.ctx, "read", r.file.Path, err)); err != nil {
				return 0, err
			}
		}
	}
	return 0, nil
}

// Jumper is a reader from Store.Open that can go on elsewhere in its file for less than a new Open.
type Jumper interface {
	// Jump makes the next Read start at offset, and leaves any fault for it to report.
	Jump(offset int64)
}

func (r *hdfsReader) Jump(offset int64) {
	r.offset = min(offset, r.file.Size)
	if r.client == nil {
		return
	}
	r.buffer.Reset(r.stream)
	if _, err := r.stream.Seek(r.offset, io.SeekStart); err != nil {
		r.release(nil)
	}
}

func (r *hdfsReader) release(err error) {
	if r.client == nil {
		return
	}
	_ = r.stream.Close()
	r.buffer.Reset(nil)
	packetBuffers.Put(r.buffer)
	r.store.give(r.client, err)
	r.client, r.buffer = nil, nil
}

func (r *hdfsReader) Close() error {
	r.release(nil)
	return nil
}

// hintProtection adds the likeliest cause when a secured cluster's DataNodes hang up.
func (s *hdfsStore) hintProtection(err error) error {
	if s.kerberos == nil || s.protected || !passing(err) {
		return err
	}
	return fmt.Errorf("%w (if the cluster sets dfs.data.transfer.protection, hadoopConfig must too)", err)
}
