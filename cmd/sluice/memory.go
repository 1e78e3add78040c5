package main

import (
	"os"
	"runtime/debug"
)

// ballast is never touched, so it takes no memory. It keeps a small heap from being collected after
// every few packets that the HDFS library allocates.
var ballast []byte //nolint:unused // it only has to stay reachable

// The heap is mostly reused buffers with no pointers, so collecting it early costs little and
// keeps the peak near what is in use.
func init() {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		ballast = make([]byte, 64<<20)
		debug.SetGCPercent(30)
	}
}
