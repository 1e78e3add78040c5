package codec

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice/sluice/test/testenv"
)

// The files in testdata were written by Hadoop 3.4.2's codecs. The one-write files hold one block of several chunks.
func TestReadsHadoopsFiles(t *testing.T) {
	want := must(readFile(t, "testdata/rows.txt.bz2", nil))
	if lines := strings.Count(want, "\n"); lines != 14000 {
		t.Fatalf("got %d lines", lines)
	}
	for _, path := range must(filepath.Glob("testdata/*.txt.*")) {
		got, err := readFile(t, path, nil)
		if empty := strings.Contains(path, "empty"); err != nil || empty && got != "" || !empty && got != want {
			t.Errorf("%s: got %d bytes, %v", path, len(got), err)
		}
	}
}

// writeAll leaves an empty, a short and a long file for each codec, and returns their paths and joint content.
func writeAll(t *testing.T, chosen ...*Codec) (paths []string, content string) {
	dir, long := t.TempDir(), rows(30000)
	for _, c := range chosen {
		for i, plain := range [][]byte{nil, rows(5), long} {
			path := filepath.Join(dir, c.Name+string(rune('0'+i))+c.Suffix)
			if err := os.WriteFile(path, pack(t, c, plain, 400_000), 0o600); err != nil {
				t.Fatal(err)
			}
			paths, content = append(paths, path), content+string(plain)
		}
	}
	return paths, content
}

func TestHadoopReadsOurFiles(t *testing.T) {
	paths, want := writeAll(t, deflateCodec, gzipCodec, bzip2Codec, lz4Codec, snappyCodec)
	args := []string{"fs", "-text"}
	for _, path := range paths {
		args = append(args, "file://"+path)
	}
	if got := testenv.Hadoop(t, args...); got != want {
		t.Errorf("got %d bytes, want %d", len(got), len(want))
	}
}

func TestPythonReadsOurFilesAsSingleStreams(t *testing.T) {
	paths, want := writeAll(t, deflateCodec, gzipCodec, bzip2Codec, zstdCodec, lz4FrameCodec)
	got := testenv.Python(t, `
import bz2, sys, zlib, pyarrow
for path in sys.argv[1:]:
    if path.endswith((".zst", ".lz4")):
        plain = pyarrow.input_stream(path).read()
    else:
        stream = bz2.BZ2Decompressor() if path.endswith(".bz2") else zlib.decompressobj(47)
        plain = stream.decompress(open(path, "rb").read())
        assert stream.eof and not stream.unused_data, path
    sys.stdout.buffer.write(plain)
`, paths...)
	if got != want {
		t.Errorf("got %d bytes, want %d", len(got), len(want))
	}
}

func TestFilesThatPythonWrites(t *testing.T) {
	dir := t.TempDir()
	testenv.Python(t, `
import gzip, lzma, os, sys, tarfile, zipfile, zlib, pyarrow, pyarrow.orc, pyarrow.parquet
os.chdir(sys.argv[1])
def archive(name, entries, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(name, "w", method) as z:
        for entry, text in entries.items():
            z.writestr(entry, text)
archive("mac.zip", {"d/": "", "d/b.csv": "h\n1", "__MACOSX/d/._b.csv": "\0\5", "d/.DS_Store": "\0", "d/none.csv": "", "./a.csv": "h\n2\n"})
archive("stored.zip", {"a": "1\n"}, zipfile.ZIP_STORED)
archive("empty.zip", {})
archive("hidden.zip", {"_a.csv": "1"})
archive("lzma.zip", {"a": "1"}, zipfile.ZIP_LZMA)
archive("book.xlsx", {"[Content_Types].xml": "<a/>"})
archive("nested.zip", {"a": "1", "b.gz": gzip.compress(b"2")})
open("cut.zip", "wb").write(open("mac.zip", "rb").read()[:-30])
open("a.xz", "wb").write(lzma.compress(b"1\n"))
open("fast", "wb").write(zlib.compress(b"1\n", 1))
with tarfile.open("a.tar.gz", "w:gz") as tar:
    tar.add("a.xz")
for name in "a.zst", "a.lz4", "a.gz":
    with pyarrow.output_stream(name) as out:
        out.write(b"1\n")
table = pyarrow.table({"a": ["x"]})
pyarrow.orc.write_table(table, "orc")
pyarrow.parquet.write_table(table, "a.snappy.parquet")
`, dir)
	for name, want := range map[string]string{
		"mac.zip": "h\n1|h\n2\n", "stored.zip": "1\n", "empty.zip": "", "fast": "1\n", "a.zst": "1\n", "a.lz4": "1\n", "a.gz": "1\n",
	} {
		if got, err := readFile(t, filepath.Join(dir, name), nil); got != want || err != nil {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
	for name, want := range map[string]string{
		"hidden.zip": "only hidden", "lzma.zip": "method 14", "book.xlsx": "as CSV", "nested.zip": "compressed again", "cut.zip": "list of entries",
		"a.xz": "xz", "a.tar.gz": "tar archive", "orc": "STORED AS PARQUET", "a.snappy.parquet": `"fileType": "parquet"`,
	} {
		if _, err := readFile(t, filepath.Join(dir, name), nil); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
