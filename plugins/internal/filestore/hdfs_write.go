package filestore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"path"
	"slices"
	"time"

	"github.com/colinmarc/hdfs/v2"

	"github.com/sluice/sluice/engine/retry"
)

const (
	completeTimeout = time.Minute
	discardTimeout  = 3 * time.Second
)

// create makes a file and its parents. A blockSize of 0 is the configured one.
func (c *client) create(name string, perm fs.FileMode, blockSize int64) (*hdfs.FileWriter, error) {
	s := c.store
	defaults, err := c.ServerDefaults()
	if err != nil {
		return nil, err
	}
	for try := 0; ; try++ {
		w, err := c.CreateFile(name, cmp.Or(s.replication, defaults.Replication), cmp.Or(blockSize, s.blockSize, defaults.BlockSize), perm&^s.umask)
		if !errors.Is(err, fs.ErrNotExist) || try == parentTries {
			return w, err
		}
		if err := c.MkdirAll(path.Dir(name), 0o777&^s.umask); err != nil {
			return nil, err
		}
	}
}

// claim signs its file with a random block size, which costs nothing as the file stays empty, and
// knows it by that when a reply was lost.
func (s *hdfsStore) claim(ctx context.Context, name string) error {
	signature := 1<<30 + rand.Int64N(1<<30)*512
	return s.do(ctx, "create", name, func(c *client) error {
		c.replicate = true // the library deletes an erasure-coded file as soon as it has made it
		w, err := c.create(name, 0o666, signature)
		c.replicate = false
		if err == nil {
			return w.Close()
		}
		if errors.Is(err, fs.ErrExist) {
			if fi, statErr := c.Stat(name); statErr != nil {
				return cmp.Or(IgnoreMissing(statErr), err)
			} else if int64(status(fi).GetBlocksize()) == signature {
				return nil
			}
		}
		return err
	})
}

func (s *hdfsStore) Create(ctx context.Context, name string, perm fs.FileMode) (File, error) {
	f := &hdfsFile{ctx: ctx, store: s, name: name}
	var tried bool
	c, err := s.hold(ctx, "create", name, func(c *client) error {
		// Once the name is known to have been free, a file there is from a try whose reply was lost.
		if tried {
			if err := IgnoreMissing(c.Remove(name)); err != nil {
				return err
			}
		} else if _, err := c.Stat(name); !errors.Is(err, fs.ErrNotExist) {
			return cmp.Or(err, fs.ErrExist)
		}
		tried = true
		var err error
		f.stream, err = c.create(name, perm, 0)
		return err
	})
	if errors.Is(err, errErasureCoded) {
		return s.createCoded(ctx, name, perm)
	} else if err != nil {
		return nil, err
	}
	f.client, f.behind.to = c, packetWriter{f.stream}
	return f, nil
}

// hdfsFile keeps the first error itself, as the library forgets some and would then close a
// short file with success.
type hdfsFile struct {
	ctx    context.Context
	store  *hdfsStore
	name   string
	client *client // nil once given back
	stream *hdfs.FileWriter
	behind writeBehind // as the library waits for the DataNodes every few packets
	size   int64
	err    error
	done   bool
}

// packetWriter gives the library a packet at a time, so that the copies which it makes stay in the cache.
type packetWriter struct{ stream *hdfs.FileWriter }

func (w packetWriter) Write(p []byte) (written int, err error) {
	for packet := range slices.Chunk(p, packetSize) {
		if _, err := w.stream.Write(packet); err != nil {
			return written, err
		}
		written += len(packet)
	}
	return written, nil
}

func (f *hdfsFile) Write(p []byte) (int, error) {
	if f.err == nil {
		f.fail(f.behind.write(p))
	}
	if f.err != nil {
		return 0, f.err
	}
	f.size += int64(len(p))
	return len(p), nil
}

func (f *hdfsFile) Close() error {
	if f.done || f.err != nil {
		return f.err
	}
	f.fail(f.behind.finish())
	if f.err == nil {
		f.fail(f.complete())
	}
	if f.done = f.err == nil; f.done {
		f.store.give(f.client, nil)
		f.client = nil
	}
	return f.err
}

// complete waits until the DataNodes have reported the last block, and checks the length.
func (f *hdfsFile) complete() error {
	deadline := time.Now().Add(completeTimeout)
	err := f.stream.Close()
	for pause := 500 * time.Microsecond; hdfs.IsErrReplicating(err) && time.Now().Before(deadline); pause = min(pause*3/2, time.Second) {
		if err = retry.Sleep(f.ctx, pause); err == nil {
			err = f.stream.Close()
		}
	}
	if err != nil {
		return err
	}
	fi, err := f.client.Stat(f.name)
	if err == nil && fi.Size() != f.size {
		return fmt.Errorf("HDFS holds %d of the %d bytes written", fi.Size(), f.size)
	}
	return err
}

// fail keeps the first error, and learns from it which DataNodes to do without.
func (f *hdfsFile) fail(cause error) {
	if cause == nil || f.err != nil {
		return
	}
	s := f.store
	err := f.client.explain(cause)
	switch {
	case f.ctx.Err() != nil:
	case hdfs.IsErrWritePipelineFailed(cause):
		s.shun(f.ctx, f.stream, cause)
		err = s.hintProtection(err)
	case errors.Is(err, errNoDataNode):
		s.shunned.clear()
		if f.client.clusterFull() {
			err = errors.New("HDFS is full: " + err.Error())
		}
	}
	f.err = s.fail(f.ctx, "write", f.name, err)
}

func (c *client) clusterFull() bool {
	space, err := c.StatFs()
	defaults, _ := c.ServerDefaults()
	return err == nil && space.Capacity > 0 && space.Remaining < uint64(cmp.Or(c.store.blockSize, defaults.BlockSize))
}

func (f *hdfsFile) Abort() {
	if f.client == nil {
		return
	}
	f.client.sever()
	f.behind.stop()
	_ = f.stream.Abandon() // with no connection left, this only ends the library's goroutines
	f.store.give(f.client, f.err)
	f.client, f.err = nil, cmp.Or(f.err, fs.ErrClosed)
	discard(f.ctx, f.store, f.name)
}
