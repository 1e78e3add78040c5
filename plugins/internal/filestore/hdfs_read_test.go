package filestore_test

import (
	"bytes"
	"cmp"
	"io"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sluice/sluice/plugins/internal/filestore"
	"github.com/sluice/sluice/test/testenv"
)

// openBlocks returns a reader of a file of several blocks of 1 MiB, and the file's bytes.
func openBlocks(t *testing.T) (io.Reader, []byte) {
	s, name, content := openHDFS(t, testenv.HDFS(t), smallBlocks), testenv.HDFSDir(t)+"/file", noise(3<<20+777)
	write(t, s, name, content)
	info, err := s.Stat(t.Context(), name)
	must(t, err)
	r, err := s.Open(t.Context(), info, 0)
	must(t, err)
	t.Cleanup(func() { must(t, r.Close()) })
	return r, content
}

func TestJumpReadsAnywhereInAnOpenFile(t *testing.T) {
	r, content := openBlocks(t)
	got := make([]byte, 100)
	for _, offset := range []int{500_000, 7, 1000, 70_000, len(content) - len(got), 0} {
		r.(filestore.Jumper).Jump(int64(offset))
		if _, err := io.ReadFull(r, got); err != nil || !bytes.Equal(got, content[offset:][:len(got)]) {
			t.Errorf("wrong bytes at %d: %v", offset, err)
		}
	}
}

func TestGatherFillsPiecesAcrossPacketsAndBlocks(t *testing.T) {
	r, content := openBlocks(t)
	places := [][2]int{{0, 1}, {511, 2}, {512, 512}, {1<<20 - 1, 2}, {1 << 20, 1}, {900_000, 2_000_000}, {len(content) - 5, 5}}
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		places = append(places, [2]int{random.IntN(len(content) - 5000), 1 + random.IntN(5000)})
	}
	var pieces []filestore.Piece
	for _, place := range places {
		pieces = append(pieces, filestore.Piece{Offset: int64(place[0]), Bytes: make([]byte, place[1])})
	}
	slices.SortFunc(pieces, func(a, b filestore.Piece) int { return cmp.Compare(a.Offset, b.Offset) })
	must(t, r.(filestore.Gatherer).Gather(pieces))
	for _, piece := range pieces {
		if !bytes.Equal(piece.Bytes, content[piece.Offset:][:len(piece.Bytes)]) {
			t.Errorf("wrong %d bytes at %d", len(piece.Bytes), piece.Offset)
		}
	}
	if rest, err := io.ReadAll(r); err != nil || !bytes.Equal(rest, content) {
		t.Errorf("the reader lost its place: %d bytes, %v", len(rest), err)
	}
}
