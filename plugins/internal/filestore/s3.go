package filestore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/retry"
)

// s3Bucket shows a bucket as a tree. A directory is there while a key starts with its name and a
// slash; the empty objects that Hadoop and consoles make for directories count, and we make none.
type s3Bucket struct {
	*minio.Core
	env                *engine.Env
	name               string
	transport          timedTransport
	oldListing         bool
	partSize, copyPart int64
}

func (b *s3Bucket) Close() error {
	b.transport.CloseIdleConnections()
	return nil
}

func keyOf(name string) string { return strings.TrimPrefix(name, "/") }

func prefixOf(dir string) string { return keyOf(strings.TrimSuffix(dir, "/") + "/") }

var passingCodes = []string{"RequestTimeout", "SlowDown", "InternalError", "OperationAborted", "BadDigest", "IncompleteBody"}

func explainS3(err error) error {
	reply, answered := errors.AsType[minio.ErrorResponse](err)
	if !answered {
		return netFault(err)
	}
	said := fmt.Errorf("%s (%s)", strings.TrimSuffix(reply.Message, "."), reply.Code)
	switch {
	case reply.Code == minio.NoSuchKey:
		return fs.ErrNotExist
	case reply.Code == minio.NoSuchUpload:
		return errUploadGone
	case reply.StatusCode == http.StatusRequestedRangeNotSatisfiable:
		return ErrChanged
	case reply.StatusCode == http.StatusForbidden:
		return fmt.Errorf("%w: %w", fs.ErrPermission, said)
	case reply.StatusCode >= http.StatusInternalServerError && reply.StatusCode != http.StatusNotImplemented && reply.StatusCode != http.StatusInsufficientStorage,
		reply.StatusCode == http.StatusTooManyRequests, slices.Contains(passingCodes, reply.Code):
		return retry.Transient(said)
	}
	return said
}

// objectInfo keeps whole seconds, which is all that a header has.
func objectInfo(key string, object minio.ObjectInfo) Info {
	return Info{Path: "/" + key, Size: object.Size, ModTime: object.LastModified.UTC().Truncate(time.Second), ID: idOf(strings.Trim(object.ETag, `"`))}
}

// scan calls visit for the keys that the options select, page by page, until it returns false.
func (b *s3Bucket) scan(ctx context.Context, options minio.ListObjectsOptions, visit func(minio.ObjectInfo) bool) error {
	options.UseV1 = b.oldListing
	for object := range b.ListObjectsIter(ctx, b.name, options) {
		if object.Err != nil {
			return explainS3(object.Err)
		}
		if !visit(object) {
			break
		}
	}
	return context.Cause(ctx) // the library ends a cancelled listing as if it were complete
}

// probe reports whether a directory has an object of its own, and whether it holds anything.
func (b *s3Bucket) probe(ctx context.Context, dir string) (marked, filled bool, err error) {
	err = b.scan(ctx, minio.ListObjectsOptions{Prefix: prefixOf(dir), Recursive: true, MaxKeys: 2}, func(object minio.ObjectInfo) bool {
		filled = object.Key != prefixOf(dir)
		marked = marked || !filled
		return !filled
	})
	return marked, filled, err
}

func (b *s3Bucket) stat(ctx context.Context, name string) (Info, error) {
	var object minio.ObjectInfo
	headErr := fs.ErrNotExist
	if name != "/" {
		object, headErr = b.StatObject(ctx, b.name, keyOf(name), minio.StatObjectOptions{})
		if headErr = explainS3(headErr); passing(headErr) || headErr == nil && object.Size > 0 {
			return objectInfo(keyOf(name), object), headErr
		}
	}
	// A listing's refusal also says why, which an answer to HEAD cannot.
	marked, filled, err := b.probe(ctx, name)
	if err == nil && (marked || filled || name == "/") {
		return Info{Path: name, IsDir: true}, nil
	}
	return objectInfo(keyOf(name), object), cmp.Or(err, headErr)
}

// listKeys lists a directory, or with flat all the files below it.
func (b *s3Bucket) listKeys(ctx context.Context, dir string, flat bool) ([]Info, error) {
	var infos []Info
	var unfit error
	exists := dir == "/"
	err := b.scan(ctx, minio.ListObjectsOptions{Prefix: prefixOf(dir), Recursive: flat}, func(object minio.ObjectInfo) bool {
		exists = true
		key, isDir := strings.CutSuffix(object.Key, "/")
		switch {
		case object.Key == prefixOf(dir), isDir && flat:
		case path.Clean("/"+key) != "/"+key || key == "":
			unfit = fmt.Errorf("the key %q has an empty part, . or .., and so is not a path: rename the object", object.Key)
		case isDir:
			infos = append(infos, Info{Path: "/" + key, IsDir: true})
		default:
			infos = append(infos, objectInfo(key, object))
		}
		return unfit == nil
	})
	if err == nil && !exists {
		err = fs.ErrNotExist
	}
	return infos, cmp.Or(err, unfit)
}

func (b *s3Bucket) list(ctx context.Context, dir string) ([]Info, error) {
	return b.listKeys(ctx, dir, false)
}

func (b *s3Bucket) read(ctx context.Context, file Info, offset, end int64) (io.ReadCloser, error) {
	var options minio.GetObjectOptions
	whole := offset == 0 && end == file.Size
	if !whole {
		options.Set("Range", fmt.Sprintf("bytes=%d-%d", offset, end-1))
	}
	body, object, header, err := b.GetObject(ctx, b.name, keyOf(file.Path), options)
	if err != nil {
		return nil, explainS3(err)
	}
	switch {
	case objectInfo("", object).ID != file.ID:
		err = ErrChanged
	case !whole && !strings.HasPrefix(header.Get("Content-Range"), fmt.Sprintf("bytes %d-", offset)):
		err = errors.New("the server did not send the range of bytes asked for")
	default:
		return explainedStream{body, netFault, body.Close}, nil
	}
	_ = body.Close()
	return nil, err
}

func (b *s3Bucket) mkdirAll(context.Context, string) error { return nil }

func (b *s3Bucket) removeKey(ctx context.Context, key string) error {
	return IgnoreMissing(explainS3(b.RemoveObject(ctx, b.name, key, minio.RemoveObjectOptions{})))
}

func (b *s3Bucket) remove(ctx context.Context, name string) error {
	if info, err := b.stat(ctx, name); err != nil {
		return err
	} else if !info.IsDir {
		return b.removeKey(ctx, keyOf(name))
	}
	if _, filled, err := b.probe(ctx, name); err != nil || filled || name == "/" {
		return cmp.Or(err, fs.ErrExist)
	}
	return b.removeKey(ctx, prefixOf(name))
}

func (b *s3Bucket) removeTree(ctx context.Context, tree string) error {
	keys := []string{keyOf(tree)}
	err := b.scan(ctx, minio.ListObjectsOptions{Prefix: prefixOf(tree), Recursive: true}, func(object minio.ObjectInfo) bool {
		keys = append(keys, object.Key)
		return true
	})
	if err != nil {
		return err
	}
	b.abandonUploads(ctx, prefixOf(tree))
	return Each(ctx, len(keys), func(ctx context.Context, i int) error { return b.removeKey(ctx, keys[i]) })
}

// s3Store adds a listing of a whole tree that costs nothing for each directory.
type s3Store struct {
	*remote
	bucket *s3Bucket
}

func (s s3Store) listVisible(ctx context.Context, dir string) (files []Info, err error) {
	err = s.do(ctx, "list", dir, func() error {
		files, err = s.bucket.listKeys(ctx, dir, true)
		return err
	})
	return slices.DeleteFunc(files, func(file Info) bool {
		return slices.ContainsFunc(strings.Split(strings.TrimPrefix(file.Path, dir), "/"), Hidden)
	}), err
}
