package main

import (
	"flag"
	"os"
	"testing"

	"github.com/sluice/sluice/engine/manual"
)

var update = flag.Bool("update", false, "rewrite docs/reference.md")

func TestReferenceIsCurrent(t *testing.T) {
	const page = "../../docs/reference.md"
	want := manual.Reference(registry())
	if *update {
		if err := os.WriteFile(page, []byte(want), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(page); err != nil || string(got) != want {
		t.Errorf("docs/reference.md is stale (%v): run go test ./cmd/sluice -update", err)
	}
}
