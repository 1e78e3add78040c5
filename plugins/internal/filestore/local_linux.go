package filestore

import (
	"os"

	"golang.org/x/sys/unix"
)

// startWriteBack is a hint: any failure to write shows in the final sync.
func startWriteBack(f *os.File, offset, length int64) {
	_ = unix.SyncFileRange(int(f.Fd()), offset, length, unix.SYNC_FILE_RANGE_WRITE)
}

func hasACL(dir string) bool {
	_, err := unix.Getxattr(dir, "system.posix_acl_access", nil)
	return err == nil
}
