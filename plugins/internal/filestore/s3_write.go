package filestore

import (
	"bytes"
	"context"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sync"

	"github.com/minio/minio-go/v7"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/engine/retry"
)

const (
	maxParts = 10_000
	// partsPerSize is how many parts are sent before they double, so that any object fits in maxParts.
	partsPerSize = 1000
	partsAtOnce  = 3
)

var partBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// readPart returns less than size only at the end of the content.
func readPart(content io.Reader, size int64) (*bytes.Buffer, error) {
	part, _ := partBuffers.Get().(*bytes.Buffer)
	part.Reset()
	n, err := part.ReadFrom(io.LimitReader(content, firstAhead))
	if err == nil && n == firstAhead { // a small file gets no large buffer
		part.Grow(int(size-n) + bytes.MinRead)
		_, err = part.ReadFrom(io.LimitReader(content, size-n))
	}
	return part, err
}

// checksum lets the server refuse data that was damaged on the way.
func checksum(data []byte) string {
	sum := md5.Sum(data)
	return base64.StdEncoding.EncodeToString(sum[:])
}

// repeat is for the steps of a transfer, each of which can be sent again by itself.
func (b *s3Bucket) repeat(ctx context.Context, step func() error) error {
	return b.env.Retry.Do(ctx, "a transfer in the bucket "+b.name, func() error { return explainS3(step()) })
}

func (b *s3Bucket) write(ctx context.Context, name string, _ fs.FileMode, content io.Reader) error {
	part, err := readPart(content, b.partSize)
	if err != nil {
		return err
	}
	if int64(part.Len()) == b.partSize {
		return b.inParts(ctx, keyOf(name), func(u *upload) error { return u.send(part, content) })
	}
	data := part.Bytes()
	return b.repeat(ctx, func() error {
		_, err := b.PutObject(ctx, b.name, keyOf(name), bytes.NewReader(data), int64(len(data)), checksum(data), "",
			minio.PutObjectOptions{DisableContentSha256: true})
		return err
	})
}

// upload is an object being made of parts. It shows only once it is complete.
type upload struct {
	*s3Bucket
	ctx     context.Context
	key, id string
	running *errgroup.Group

	mu    sync.Mutex
	parts []minio.CompletePart
}

// inParts completes the upload if feed and all the parts that it adds succeed, and else leaves nothing.
func (b *s3Bucket) inParts(ctx context.Context, key string, feed func(*upload) error) error {
	u := &upload{s3Bucket: b, key: key}
	// Steps under way get a moment to finish after a stop: one that is cut off may outlive the abort.
	lasting, end := context.WithCancel(context.WithoutCancel(ctx))
	defer end()
	defer context.AfterFunc(ctx, func() { _ = retry.Sleep(lasting, closeGrace); end() })()
	err := b.repeat(lasting, func() (err error) {
		u.id, err = b.NewMultipartUpload(lasting, b.name, key, minio.PutObjectOptions{})
		return err
	})
	if err != nil {
		return err
	}
	u.running, u.ctx = errgroup.WithContext(lasting)
	u.running.SetLimit(partsAtOnce)
	fed := feed(u)
	if err = u.running.Wait(); err == nil {
		err = errors.Join(fed, context.Cause(ctx))
	}
	if err == nil {
		slices.SortFunc(u.parts, func(a, b minio.CompletePart) int { return a.PartNumber - b.PartNumber })
		err = b.repeat(ctx, func() error {
			_, err := b.CompleteMultipartUpload(ctx, b.name, key, u.id, u.parts, minio.PutObjectOptions{})
			return err
		})
	}
	if err != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), discardTimeout)
		defer cancel()
		_ = b.repeat(ctx, func() error { return b.AbortMultipartUpload(ctx, b.name, key, u.id) })
	}
	if errors.Is(err, errUploadGone) {
		return retry.Transient(err) // the whole file can be sent again
	}
	return err
}

var errUploadGone = errors.New("the server no longer knows the upload")

// add runs a step that makes a part and returns its ETag. It waits while partsAtOnce are under way.
func (u *upload) add(number int, step func() (string, error), after func()) {
	u.running.Go(func() error {
		var tag string
		err := u.repeat(u.ctx, func() (err error) {
			tag, err = step()
			return err
		})
		if err == nil {
			after()
			u.mu.Lock()
			defer u.mu.Unlock()
			u.parts = append(u.parts, minio.CompletePart{PartNumber: number, ETag: tag})
		}
		return err
	})
}

func (u *upload) send(next *bytes.Buffer, content io.Reader) (err error) {
	for number := 1; err == nil && next.Len() > 0 && u.ctx.Err() == nil; number++ {
		part := next
		u.add(number, func() (string, error) {
			sent, err := u.PutObjectPart(u.ctx, u.name, u.key, u.id, number, bytes.NewReader(part.Bytes()), int64(part.Len()),
				minio.PutObjectPartOptions{Md5Base64: checksum(part.Bytes()), DisableContentSha256: true})
			return sent.ETag, err
		}, func() { partBuffers.Put(part) })
		next, err = readPart(content, min(u.partSize<<(number/partsPerSize), mostInOneCopy))
	}
	return err
}

// A copy that fails late has already answered 200, and then gives no ETag.
var errCopyFailed = retry.Transient(errors.New("the server did not finish a copy"))

// move has the server copy the object, and deletes the old one once the new one is seen whole.
func (b *s3Bucket) move(ctx context.Context, from Info, to string) (err error) {
	source, target := keyOf(from.Path), keyOf(to)
	if from.Size <= b.copyPart {
		var copied minio.ObjectInfo
		copied, err = b.CopyObject(ctx, b.name, source, b.name, target, nil, minio.CopySrcOptions{}, minio.PutObjectOptions{})
		if err = explainS3(err); err == nil && copied.ETag == "" {
			err = errCopyFailed
		}
	} else {
		err = b.inParts(ctx, target, func(u *upload) error {
			size := max(b.copyPart, from.Size/maxParts+1)
			for number, offset := 1, int64(0); offset < from.Size && u.ctx.Err() == nil; number, offset = number+1, offset+size {
				u.add(number, func() (string, error) {
					part, err := b.CopyObjectPart(u.ctx, b.name, source, b.name, target, u.id, number, offset, min(size, from.Size-offset), nil)
					if err == nil && part.ETag == "" {
						err = errCopyFailed
					}
					return part.ETag, err
				}, func() {})
			}
			return nil
		})
	}
	if err != nil {
		return err
	}
	if copied, err := b.stat(ctx, to); err != nil {
		return err
	} else if copied.Size != from.Size {
		return retry.Transient(fmt.Errorf("the copy holds %d of %d bytes", copied.Size, from.Size))
	}
	return b.removeKey(ctx, source)
}

// abandonUploads drops the unfinished uploads of a process that was killed, if the login may list them.
func (b *s3Bucket) abandonUploads(ctx context.Context, prefix string) {
	for unfinished := range b.ListIncompleteUploads(ctx, b.name, prefix, true) {
		if unfinished.Err == nil {
			_ = b.AbortMultipartUpload(ctx, b.name, unfinished.Key, unfinished.UploadID)
		}
	}
}
