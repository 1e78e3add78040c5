//go:build !linux

package filestore

import (
	"io"
	"os"
)

func diskWriter(f *os.File) io.Writer { return f }

func hasACL(string) bool { return false }
