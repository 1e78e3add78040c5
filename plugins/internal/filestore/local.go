package filestore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/sluice/sluice/engine"
)

type local struct{}

// Local returns the store of this machine's disks.
func Local() Store { return local{} }

func openLocal(_ *Settings, at address, _ *engine.Env) (Store, error) {
	if at.authority != "" && at.authority != "localhost" {
		return nil, fmt.Errorf("file://%s names a host: a local path has three slashes, as in file:///data", at.authority)
	}
	return local{}, nil
}

func (local) Resolve(location string) (string, error) {
	at := parseAddress(location)
	switch {
	case location == "":
		return "", errors.New("the path is empty")
	case at.scheme != "" && at.scheme != "file":
		return "", fmt.Errorf("a %s:// path is not on the local disk; all the paths of one plugin must be on one file system", at.scheme)
	}
	if _, err := openLocal(nil, at, nil); err != nil {
		return "", err
	}
	absolute, err := filepath.Abs(native(at.path))
	return portable(absolute), err
}

func (local) URL(path string) string { return "file://" + path }

// fail words an error of the os package with the URL in place of the path.
func (l local) fail(op, path string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %s: %w", op, l.URL(path), bare(err))
}

// bare strips the operation and path that os and the HDFS client put round a cause.
func bare(err error) error {
	switch e := err.(type) { //nolint:errorlint // only the outermost layer is to go
	case *fs.PathError:
		return e.Err
	case *os.LinkError:
		return e.Err
	}
	return err
}

func localInfo(path string, fi fs.FileInfo) Info {
	info := Info{Path: path, ModTime: fi.ModTime().UTC(), IsDir: fi.IsDir(), Special: !fi.IsDir() && !fi.Mode().IsRegular()}
	if !info.IsDir {
		info.Size = fi.Size()
	}
	info.ID = fileID(fi)
	return info
}

func (l local) Stat(_ context.Context, path string) (Info, error) {
	fi, err := os.Stat(native(path))
	if err != nil {
		return Info{}, l.fail("stat", path, err)
	}
	return localInfo(path, fi), nil
}

func (l local) List(ctx context.Context, dir string) ([]Info, error) {
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(native(dir))
	if err != nil {
		return nil, l.fail("list", dir, err)
	}
	infos := make([]Info, 0, len(entries))
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		switch info, err := l.Stat(ctx, name); {
		case err == nil:
			info.Link = entry.Type() == fs.ModeSymlink
			infos = append(infos, info)
		case entry.Type() == fs.ModeSymlink:
			infos = append(infos, Info{Path: name, Special: true})
		case !errors.Is(err, fs.ErrNotExist):
			return nil, err
		}
	}
	return infos, nil
}

func (l local) Open(ctx context.Context, file Info, offset int64) (io.ReadCloser, error) {
	f, err := os.Open(native(file.Path))
	if err != nil {
		return nil, l.fail("open", file.Path, err)
	}
	r := &localReader{ctx: ctx, f: f, file: file, offset: offset}
	if err := r.unchanged(); err != nil {
		return nil, errors.Join(l.fail("open", file.Path, err), f.Close())
	}
	return r, nil
}

type localReader struct {
	ctx    context.Context
	f      *os.File
	file   Info
	offset int64
}

func (r *localReader) unchanged() error {
	fi, err := r.f.Stat()
	if err == nil && !localInfo("", fi).Same(r.file) {
		return ErrChanged
	}
	return err
}

func (r *localReader) Read(p []byte) (int, error) {
	if r.offset >= r.file.Size {
		return 0, io.EOF
	}
	if err := context.Cause(r.ctx); err != nil {
		return 0, err
	}
	n, err := r.f.ReadAt(p[:min(int64(len(p)), r.file.Size-r.offset)], r.offset)
	if errors.Is(err, io.EOF) {
		err = ErrChanged
	} else if err == nil {
		err = r.unchanged()
	}
	if err != nil {
		return 0, local{}.fail("read", r.file.Path, err)
	}
	r.offset += int64(n)
	return n, nil
}

func (r *localReader) Close() error { return r.f.Close() }

func (l local) MkdirAll(_ context.Context, dir string) error {
	err := os.MkdirAll(native(dir), 0o777)
	for try := 0; try < parentTries && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrExist)); try++ {
		err = os.MkdirAll(native(dir), 0o777)
	}
	return l.fail("make directory", dir, err)
}

func (l local) Publish(ctx context.Context, from, to string) error { return l.MoveDir(ctx, from, to) }

func (l local) MoveDir(ctx context.Context, from, to string) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	return l.fail("rename "+l.URL(from)+" to", to, rename(from, to))
}

func (l local) Remove(_ context.Context, path string) error {
	if err := os.Remove(native(path)); !errors.Is(err, fs.ErrNotExist) {
		return l.fail("remove", path, err)
	}
	return nil
}

func (l local) RemoveAll(_ context.Context, tree string) error {
	if err := checkRemovable(tree); err != nil {
		return err
	}
	return l.fail("remove", tree, os.RemoveAll(native(tree)))
}

func checkRemovable(tree string) error {
	if !path.IsAbs(tree) || path.Clean(tree) == "/" {
		return fmt.Errorf("refusing to remove the tree %q", tree)
	}
	return nil
}

func (local) Close() error { return nil }
