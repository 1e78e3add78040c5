package codec

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/plugins/internal/filestore"
)

var written = codecs[1 : len(codecs)-1]

func rows(n int) []byte {
	random := rand.New(rand.NewPCG(3, 4))
	var out []byte
	for i := range n {
		out = fmt.Appendf(out, "%d\x01春城\x01%d\x01\\N\n", i, random.Int64())
	}
	return out
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// pack compresses plain in blocks of blockSize, with an empty block between each two.
func pack(t testing.TB, c *Codec, plain []byte, blockSize int) []byte {
	t.Helper()
	var file bytes.Buffer
	var block Block
	w := c.NewWriter(&file)
	for piece := range slices.Chunk(plain, blockSize) {
		if err := errors.Join(c.Compress(&block, piece), w.Append(&block), c.Compress(&block, nil), w.Append(&block)); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil || w.Size() != int64(file.Len()) {
		t.Fatalf("%s: size %d of %d, %v", c.Name, w.Size(), file.Len(), err)
	}
	return file.Bytes()
}

// readFile gives a file's plain bytes, with "|" between zip entries.
func readFile(t testing.TB, path string, declared *Codec) (string, error) {
	t.Helper()
	store := filestore.Local()
	info := must(store.Stat(t.Context(), must(store.Resolve(path))))
	var plain strings.Builder
	r, err := Open(t.Context(), store, info, declared)
	if err == nil {
		defer func() { _ = r.Close() }()
		for _, err = io.Copy(&plain, r); errors.Is(err, ErrNextEntry); _, err = io.Copy(&plain, r) {
			plain.WriteString("|")
		}
	}
	if err == nil && r.Stored() != info.Size || isCutOff(err) {
		t.Fatalf("%s ends with %v, or not at its size", path, err)
	}
	return plain.String(), err
}

func read(t testing.TB, dir, name string, stored []byte, declared *Codec) (string, error) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(dir, name), stored, 0o600); err != nil {
		t.Fatal(err)
	}
	return readFile(t, filepath.Join(dir, name), declared)
}

func TestRoundTrip(t *testing.T) {
	dir, random := t.TempDir(), rand.New(rand.NewPCG(5, 6))
	noise := make([]byte, 300_000)
	for i := range noise {
		noise[i] = byte(random.Int())
	}
	// Runs of four are the worst case for bzip2's first stage.
	runs := bytes.Repeat([]byte("aaaabbbb"), bzip2Piece/8)
	for _, c := range written {
		for _, plain := range [][]byte{nil, []byte("x"), rows(5), rows(3000), noise, runs} {
			file := pack(t, c, plain, len(plain)/(1+random.IntN(9)*min(len(plain)%bzip2Piece, 1))+1)
			if got, err := read(t, dir, "a"+c.Suffix, file, nil); got != string(plain) || err != nil {
				t.Errorf("%s, %d bytes: got %d, %v", c.Name, len(plain), len(got), err)
			}
			if got, err := read(t, dir, "a", slices.Concat(file, pack(t, c, nil, 1), file), c); got != string(plain)+string(plain) || err != nil {
				t.Errorf("%s, %d bytes in each of two members: got %d, %v", c.Name, len(plain), len(got), err)
			}
		}
	}
}

func TestMagicWinsOverNames(t *testing.T) {
	dir := t.TempDir()
	for _, c := range []*Codec{gzipCodec, deflateCodec, bzip2Codec, zstdCodec, snappyFrameCodec, lz4FrameCodec} {
		for _, plain := range [][]byte{rows(1), rows(500)} {
			for _, name := range []string{"a.txt", "a.snappy", "a.lz4", "a.gz"} {
				if got, err := read(t, dir, name, pack(t, c, plain, 1<<20), snappyCodec); got != string(plain) || err != nil {
					t.Errorf("%s as %s: %v", c.Name, name, err)
				}
			}
		}
	}
}

func TestTextIsNeverTakenForCompressed(t *testing.T) {
	dir := t.TempDir()
	for _, start := range []string{"x\x01", "x^", "x\x01\x01", "xڀ", "x\x9c\xa1", "BZh", "BZh9", "BZh91AY&SY", "PK", "ORC", "ORCHID\x01\x04", "SEQ,", "RCF\x01", "PAR1,", "\x01\x01", "\xff\xfea\x00"} {
		for _, rest := range []string{"1,two,three\n", string(rows(100))} {
			for _, c := range codecs {
				if got, err := read(t, dir, "a"+c.Suffix, []byte(start+rest), c); got != start+rest || err != nil {
					t.Errorf("%q declared %s: %v", start, c.Name, err)
				}
			}
		}
	}
}

func TestCutOffAndTrailingBytesFail(t *testing.T) {
	dir := t.TempDir()
	for _, c := range written {
		file := pack(t, c, rows(3), 1<<20)
		twice := slices.Concat(file, file)
		for cut := 1; cut < len(twice); cut++ {
			// The snappy frames have no end mark, so a cut right after their magic cannot show.
			if cut == len(file) || c == snappyFrameCodec && cut%len(file) == len(snappyMagic) {
				continue
			}
			if got, err := read(t, dir, "a"+c.Suffix, twice[:cut], nil); err == nil {
				t.Errorf("%s cut at %d of twice %d gave %q", c.Name, cut, len(file), got)
			}
		}
		for _, garbage := range []string{"\n", "ab", "some more text\n"} {
			if _, err := read(t, dir, "a"+c.Suffix, append(slices.Clip(file), garbage...), nil); err == nil {
				t.Errorf("%s followed by %q was read", c.Name, garbage)
			}
		}
	}
}

func TestClaimedSizesAreNotAllocated(t *testing.T) {
	dir := t.TempDir()
	for name, stored := range map[string]string{
		"chunk.snappy": "\x7f\xff\xff\xff\x03\xff\xff\x00abc",
		"plain.snappy": "\x7f\xff\xff\xff\x00\x00\x00\x06\xff\xff\xff\xff\x03\x00",
		"block.lz4":    "\x7f\xff\xff\xff\x00\x00\x00\x02\x10a",
		"window.zst":   "\x28\xb5\x2f\xfd\x00\xa0\x09\x00\x00a",
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := read(t, dir, name, []byte(stored), nil)
		runtime.ReadMemStats(&after)
		if allocated := after.TotalAlloc - before.TotalAlloc; err == nil || allocated > 8<<20 {
			t.Errorf("%s: allocated %d bytes, %v", name, allocated, err)
		}
	}
}

func TestLookup(t *testing.T) {
	for name, want := range map[string]*Codec{
		"": None, "NONE": None, "GZ": gzipCodec, "hadoop-snappy": snappyCodec, "snappy-framed": snappyFrameCodec, "zlib": deflateCodec,
		"org.apache.hadoop.io.compress.BZip2Codec": bzip2Codec, "org.apache.hadoop.io.compress.DefaultCodec": deflateCodec, "zip": zipCodec,
	} {
		if got, err := Lookup(name); got != want {
			t.Errorf("%q: got %v", name, err)
		}
	}
	for name, want := range map[string]string{"lzo_deflate": "not supported", "xz": "not supported", "snapy": `"snappy"?`} {
		if _, err := Lookup(name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v", name, err)
		}
	}
}

func TestZipIsNotWritten(t *testing.T) {
	if zipCodec.Compress(new(Block), nil) == nil || zipCodec.NewWriter(io.Discard).Close() == nil {
		t.Error("zip was taken for writing")
	}
}

func FuzzHadoopFraming(f *testing.F) {
	for _, c := range []*Codec{snappyCodec, lz4Codec} {
		f.Add(pack(f, c, rows(9), 100))
	}
	f.Fuzz(func(t *testing.T, stored []byte) {
		_, _ = Detect(stored[:min(len(stored), HeadSize)], "a", deflateCodec)
		for c, expand := range map[*Codec]expandFunc{snappyCodec: expandSnappy, lz4Codec: expandLZ4} {
			plain, _ := io.ReadAll(&hadoopReader{from: bytes.NewReader(stored), expand: expand})
			if len(plain) > maxExpansion*len(stored) {
				t.Fatalf("%s made %d bytes of %d", c.Name, len(plain), len(stored))
			}
			back, err := io.ReadAll(&hadoopReader{from: bytes.NewReader(pack(t, c, stored, 50)), expand: expand})
			if err != nil || !bytes.Equal(back, stored) {
				t.Fatalf("%s did not give back %q: %v", c.Name, stored, err)
			}
		}
	})
}
