//go:build unix

package filestore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"
)

func native(path string) string   { return path }
func portable(path string) string { return path }

func fileID(fi fs.FileInfo) uint64 {
	if stat, ok := fi.Sys().(*syscall.Stat_t); ok {
		return stat.Ino
	}
	return 0
}

// rename, unlike os.Rename, takes the place of an empty directory, as HDFS does.
func rename(from, to string) error { return syscall.Rename(from, to) }

func (l local) Imitate(_ context.Context, dir, model string) error {
	fi, err := os.Lstat(model)
	if err != nil {
		return l.fail("stat", model, err)
	}
	here, _ := os.Stat(".")
	stat, ok := fi.Sys().(*syscall.Stat_t)
	if !ok || !fi.IsDir() || os.SameFile(fi, here) || hasACL(model) {
		return fmt.Errorf("%s is a link, is the working directory or has an ACL", l.URL(model))
	}
	if err := os.Chown(dir, int(stat.Uid), int(stat.Gid)); err != nil {
		return l.fail("set the owner of", dir, err)
	}
	return l.fail("set the mode of", dir, os.Chmod(dir, fi.Mode()))
}

func (l local) SyncDir(_ context.Context, dir string) error {
	f, err := os.Open(native(dir))
	if err != nil {
		return l.fail("sync", dir, err)
	}
	if err = f.Sync(); errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		err = nil // some network file systems have nothing to sync
	}
	return errors.Join(l.fail("sync", dir, err), f.Close())
}
