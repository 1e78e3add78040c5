package filestore

import (
	"errors"
	"io"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// directOn lists the file systems where going round the page cache pays. Over a network it would
// wait for each piece.
var directOn = []uint32{unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.OVERLAYFS_SUPER_MAGIC}

// directWriter sends whole pieces straight to the disk. The file is synced anyway, and filling the
// page cache on the way can cost more than parsing the data did.
type directWriter struct {
	f            *os.File
	able, direct bool
}

func diskWriter(f *os.File) io.Writer {
	var system unix.Statfs_t
	known := unix.Fstatfs(int(f.Fd()), &system) == nil
	return &directWriter{f: f, able: known && slices.Contains(directOn, uint32(system.Type))}
}

func (w *directWriter) Write(p []byte) (int, error) {
	if direct := w.able && len(p) == pieceSize; direct != w.direct {
		flags := 0
		if direct {
			flags = unix.O_DIRECT
		}
		_, _ = unix.FcntlInt(w.f.Fd(), unix.F_SETFL, flags) // a file that refuses is written as usual
		w.direct = direct
	}
	n, err := w.f.Write(p)
	if w.direct && errors.Is(err, syscall.EINVAL) { // the device wants another alignment
		w.able = false
		rest, err := w.Write(p[n:])
		return n + rest, err
	}
	return n, err
}

func hasACL(dir string) bool {
	_, err := unix.Getxattr(dir, "system.posix_acl_access", nil)
	return err == nil
}
