//go:build !linux

package filestore

import "os"

func startWriteBack(*os.File, int64, int64) {}

func hasACL(string) bool { return false }
