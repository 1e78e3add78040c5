package filestore

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"sync"
	"time"

	"github.com/sluice/sluice/engine/retry"
)

type webStatus struct {
	PathSuffix, Type         string
	Length, ModificationTime int64
	FileID                   uint64
}

func (s webStatus) info(name string) Info {
	return Info{
		Path: name, Size: s.Length, ModTime: time.UnixMilli(s.ModificationTime).UTC(), ID: s.FileID,
		IsDir: s.Type == "DIRECTORY", Special: s.Type == "SYMLINK",
	}
}

func (w *webHDFS) stat(ctx context.Context, name string) (Info, error) {
	var reply struct{ FileStatus webStatus }
	err := w.call(ctx, http.MethodGet, name, operation("GETFILESTATUS"), &reply)
	if err == nil && reply.FileStatus.Type == "" {
		err = errNotWebHDFS
	}
	return reply.FileStatus.info(name), err
}

func (w *webHDFS) list(ctx context.Context, dir string) ([]Info, error) {
	var reply struct {
		FileStatuses *struct{ FileStatus []webStatus }
	}
	if err := w.call(ctx, http.MethodGet, dir, operation("LISTSTATUS"), &reply); err != nil {
		return nil, err
	} else if reply.FileStatuses == nil {
		return nil, errNotWebHDFS
	}
	var infos []Info
	for _, status := range reply.FileStatuses.FileStatus {
		if !isEntry(status.PathSuffix) {
			return nil, errNotDirectory
		}
		infos = append(infos, status.info(path.Join(dir, status.PathSuffix)))
	}
	return infos, nil
}

func (w *webHDFS) read(ctx context.Context, file Info, offset, end int64) (io.ReadCloser, error) {
	query := operation("OPEN", "offset", strconv.FormatInt(offset, 10), "length", strconv.FormatInt(end-offset, 10))
	response, err := w.ask(ctx, http.MethodGet, file.Path, query)
	if err == nil && response.StatusCode == http.StatusTemporaryRedirect {
		response, err = w.follow(ctx, response, nil)
	}
	if passing(err) {
		return nil, err
	}
	// What the DataNode opened is this file if it still has the name.
	if changed := file.still(w.stat(ctx, file.Path)); changed != nil {
		if err == nil {
			_ = response.Body.Close()
		}
		return nil, changed
	} else if err != nil {
		return nil, err
	}
	return explainedStream{response.Body, netFault, response.Body.Close}, nil
}

func (w *webHDFS) write(ctx context.Context, name string, perm fs.FileMode, content io.Reader) error {
	// A file's missing parents would get the DataNode's mode, not the job's.
	if _, err := w.stat(ctx, path.Dir(name)); err != nil {
		return err
	}
	query := operation("CREATE", "overwrite", "true", "permission", w.mode(perm))
	for key, value := range map[string]int64{"replication": w.replication, "blocksize": w.blockSize} {
		if value != 0 {
			query.Set(key, strconv.FormatInt(value, 10))
		}
	}
	response, err := w.ask(ctx, http.MethodPut, name, query)
	if err != nil {
		return err
	}
	sending, done := context.WithCancel(ctx)
	defer done()
	awaitFile := sync.OnceValue(func() error { return w.awaitFile(sending, name) })
	response, err = w.follow(ctx, response, readerFunc(func(p []byte) (int, error) {
		if err := awaitFile(); err != nil {
			return 0, err
		}
		return content.Read(p)
	}))
	if err != nil {
		return err
	}
	return response.Body.Close()
}

type readerFunc func([]byte) (int, error)

func (read readerFunc) Read(p []byte) (int, error) { return read(p) }

// awaitFile holds the data back until the DataNode has made the file, which it does not announce.
// A gateway may pass nothing on until it has all the data, so one wait in vain is the last.
func (w *webHDFS) awaitFile(ctx context.Context, name string) error {
	const patience = 5 * time.Second
	for began, pause := time.Now(), time.Millisecond; !w.buffering.Load(); pause = min(2*pause, 200*time.Millisecond) {
		if err := retry.Sleep(ctx, pause); err != nil {
			return err
		}
		if _, err := w.stat(ctx, name); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if time.Since(began) > patience {
			w.buffering.Store(true)
		}
	}
	return nil
}

func (w *webHDFS) mode(perm fs.FileMode) string { return strconv.FormatUint(uint64(perm&^w.umask), 8) }

func (w *webHDFS) mkdirAll(ctx context.Context, dir string) error {
	return w.call(ctx, http.MethodPut, dir, operation("MKDIRS", "permission", w.mode(0o777)), nil)
}

func (w *webHDFS) move(ctx context.Context, from Info, to string) error {
	return w.call(ctx, http.MethodPut, from.Path, operation("RENAME", "destination", to, "renameoptions", "OVERWRITE"), nil)
}

func (w *webHDFS) remove(ctx context.Context, name string) error {
	return w.call(ctx, http.MethodDelete, name, operation("DELETE", "recursive", "false"), nil)
}

func (w *webHDFS) removeTree(ctx context.Context, tree string) error {
	return w.call(ctx, http.MethodDelete, tree, operation("DELETE", "recursive", "true"), nil)
}

func operation(name string, pairs ...string) url.Values {
	query := url.Values{"op": {name}}
	for i := 0; i < len(pairs); i += 2 {
		query.Set(pairs[i], pairs[i+1])
	}
	return query
}

// webStore adds the cluster's trash.
type webStore struct {
	*remote
	web *webHDFS
}

// makeTrash makes the place in the trash for a directory's files, and returns it.
func (s webStore) makeTrash(ctx context.Context, dir string) (place string, err error) {
	err = s.do(ctx, "make a place in the trash for", dir, func() error {
		var home struct{ Path string }
		if err := s.web.call(ctx, http.MethodGet, "/", operation("GETHOMEDIRECTORY"), &home); err != nil {
			return err
		}
		place = path.Join(home.Path, ".Trash/Current", dir)
		return s.web.call(ctx, http.MethodPut, place, operation("MKDIRS", "permission", "700"), nil)
	})
	return place, err
}

func (s webStore) PrepareTrash(ctx context.Context, dir string) (bool, error) {
	var reply struct{ FsServerDefaults struct{ TrashInterval int64 } }
	if !s.web.trash {
		err := s.do(ctx, "ask whether there is a trash for", dir, func() error {
			return s.web.call(ctx, http.MethodGet, "/", operation("GETSERVERDEFAULTS"), &reply)
		})
		if err != nil || reply.FsServerDefaults.TrashInterval == 0 {
			return false, err
		}
	}
	_, err := s.makeTrash(ctx, dir)
	return true, err
}

func (s webStore) Trash(ctx context.Context, name, as string) error {
	if _, err := s.Stat(ctx, name); err != nil {
		return IgnoreMissing(err)
	}
	place, err := s.makeTrash(ctx, path.Dir(as))
	if err != nil {
		return err
	}
	to := path.Join(place, path.Base(as))
	if _, err := s.Stat(ctx, to); err == nil {
		to += strconv.FormatInt(time.Now().UnixMilli(), 10)
	} else if IgnoreMissing(err) != nil {
		return err
	}
	return s.Publish(ctx, name, to)
}
