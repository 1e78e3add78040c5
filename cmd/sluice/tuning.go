package main

import (
	"os"
	"runtime"
	"runtime/debug"
)

// cores is how many the process may use, as Go found before tuneRuntime.
var cores = runtime.GOMAXPROCS(0)

// ballast is never touched, so it takes no memory. It keeps a small heap from being collected after
// every few packets that the HDFS library allocates.
var ballast []byte //nolint:unused // it only has to stay reachable

func tuneRuntime() {
	// The workers never pause, so the goroutines that feed a disk or a server need threads of their own.
	runtime.GOMAXPROCS(cores + 2)
	// The heap is mostly reused buffers with no pointers, so collecting it early costs little and
	// keeps the peak near what is in use.
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		ballast = make([]byte, 64<<20)
		debug.SetGCPercent(30)
	}
}
