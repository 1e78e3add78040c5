package filestore_test

import (
	"bytes"
	"io"
	"math/rand/v2"
	"testing"

	"github.com/sluice/sluice/plugins/internal/filestore"
	"github.com/sluice/sluice/test/testenv"
)

func TestJumpReadsAnywhereInAnOpenFile(t *testing.T) {
	succeed := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	store, name, err := filestore.OpenURL(testenv.HDFS(t)+testenv.HDFSDir(t)+"/file", nil)
	succeed(err)
	defer func() { succeed(store.Close()) }()
	content := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	succeed(filestore.Put(t.Context(), store, name, 0o666, bytes.NewReader(content)))
	info, err := store.Stat(t.Context(), name)
	succeed(err)
	r, err := store.Open(t.Context(), info, 0)
	succeed(err)
	got := make([]byte, 100)
	for _, offset := range []int{500_000, 7, 1000, 70_000, len(content) - len(got), 0} {
		r.(filestore.Jumper).Jump(int64(offset))
		if _, err := io.ReadFull(r, got); err != nil || !bytes.Equal(got, content[offset:][:len(got)]) {
			t.Errorf("wrong bytes at %d: %v", offset, err)
		}
	}
	succeed(r.Close())
}
