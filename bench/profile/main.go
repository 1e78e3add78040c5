// Command profile runs job files from file to file, and writes a CPU profile of them all to standard output.
package main

import (
	"context"
	"log"
	"os"
	"runtime/pprof"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/engine/transform"
	"github.com/sluice/sluice/plugins/hdfsreader"
	"github.com/sluice/sluice/plugins/hdfswriter"
)

func main() {
	registry := engine.Registry{Readers: hdfsreader.Plugins(), Transformers: transform.Plugins(), Writers: hdfswriter.Plugins()}
	if err := pprof.StartCPUProfile(os.Stdout); err != nil {
		log.Fatal(err)
	}
	for _, name := range os.Args[1:] {
		text, err := os.ReadFile(name)
		if err != nil {
			log.Fatal(err)
		}
		if result := registry.Run(context.Background(), []*job.Job{job.Parse(name, text, job.Options{})}, engine.Options{}); result.ExitCode != 0 {
			log.Fatalf("%s: %s", name, result.Error)
		}
	}
	pprof.StopCPUProfile()
}
