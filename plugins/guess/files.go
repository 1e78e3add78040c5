package guess

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/record/jsonscan"
	"github.com/sluice/sluice/plugins/internal/charset"
	"github.com/sluice/sluice/plugins/internal/codec"
	"github.com/sluice/sluice/plugins/internal/filestore"
)

const (
	headBytes = 256 << 10
	chinese   = "GB18030" // which takes in GBK and GB2312
)

// input is the files to read, with the start of the first.
type input struct {
	files    []filestore.Info
	parquet  bool
	head     []byte // as UTF-8
	encoding string
	open     bool // the head is ASCII, so it leaves the encoding open
}

func (g *guesser) sampleFiles(ctx context.Context) (source, error) {
	in, err := g.findInput(ctx)
	if err != nil {
		return source{}, err
	}
	if in.parquet {
		return g.ownColumns(ctx, object{{key: "fileType", value: "parquet"}})
	}
	sample := g.sampleTable
	if in.isJSON() {
		sample = g.sampleJSON
	}
	from, seen, err := sample(ctx, in)
	if err == nil && in.open && seen.undecoded > 0 && seen.undecoded > seen.decoded {
		in.encoding = chinese
		if other, otherSeen, err := sample(ctx, in); err == nil && otherSeen.undecoded == 0 {
			from, seen = other, otherSeen
		}
	}
	if err != nil {
		return source{}, err
	}
	seen.tell(g)
	from.dirty = seen.dirty > 0
	return from, nil
}

func (g *guesser) findInput(ctx context.Context) (*input, error) {
	store, pattern, err := filestore.OpenURL(g.From, nil)
	if err != nil {
		return nil, engine.Usage(fmt.Errorf("--from: %w", err))
	}
	defer func() { _ = store.Close() }()
	in := &input{}
	if in.files, err = filestore.Glob(ctx, store, pattern); err != nil {
		return nil, fmt.Errorf("--from: %w", err)
	}
	if in.files = slices.DeleteFunc(in.files, func(f filestore.Info) bool { return f.Size == 0 }); len(in.files) == 0 {
		return nil, errNoData(g.From)
	}
	magic := make([]byte, min(4, in.files[0].Size))
	if err := filestore.ReadAt(ctx, store, in.files[0], magic, 0); err != nil {
		return nil, err
	}
	if in.parquet = string(magic) == "PAR1"; in.parquet {
		return in, nil
	}
	for i, file := range in.files {
		head, err := readHead(ctx, store, file)
		if err != nil {
			return nil, err
		}
		if len(bytes.TrimSpace(head)) > 0 {
			in.files = in.files[i:]
			return in, in.decode(head, g.Encoding)
		}
	}
	return nil, errNoData(g.From)
}

func errNoData(location string) error {
	return fmt.Errorf("there is no data at %s to take the columns from", location)
}

func readHead(ctx context.Context, store filestore.Store, file filestore.Info) ([]byte, error) {
	plain, err := codec.Open(ctx, store, file, nil)
	if err != nil {
		return nil, err
	}
	head, err := io.ReadAll(io.LimitReader(plain, headBytes))
	if errors.Is(err, codec.ErrNextEntry) {
		err = nil
	}
	return head, errors.Join(err, plain.Close())
}

// decode settles the encoding: the one given, a byte-order mark's, UTF-8, or else GB18030.
func (in *input) decode(head []byte, given string) error {
	for _, name := range []string{given, cmp.Or(given, chinese)} {
		declared, err := charset.Lookup(name)
		if err != nil {
			return engine.Usage(fmt.Errorf("--encoding: %w", err))
		}
		found, mark := declared.ByBOM(head)
		text := head[mark:]
		if !found.IsUTF8() {
			text, _ = found.Decode(nil, text, false)
		}
		good, bad := countForeignLines(text)
		// A few broken lines are dirty records. Text in another encoding often decodes as GB18030
		// by chance, so that has the stricter test.
		if given != "" || mark > 0 || bad == 0 || found.IsUTF8() && good > bad || good > 50*bad {
			in.head, in.encoding, in.open = text, found.Name, given == "" && mark == 0 && good == 0
			return nil
		}
	}
	return engine.Usage(fmt.Errorf("%s is neither UTF-8 nor GB18030 or GBK: name its encoding, as in --encoding windows-1252", in.files[0].Path))
}

// countForeignLines counts the lines that are not ASCII, apart from a last one that may be cut short.
func countForeignLines(text []byte) (valid, invalid int) {
	for line := range bytes.Lines(text) {
		switch {
		case isASCII(line):
		case utf8.Valid(line):
			valid++
		case len(text) < headBytes-utf8.UTFMax || line[len(line)-1] == '\n':
			invalid++
		}
	}
	return valid, invalid
}

func isASCII(text []byte) bool {
	return !slices.ContainsFunc(text, func(c byte) bool { return c >= utf8.RuneSelf })
}

func (in *input) hasSuffix(suffixes ...string) bool {
	return slices.ContainsFunc(strings.Split(strings.ToLower(path.Base(in.files[0].Path)), ".")[1:],
		func(suffix string) bool { return slices.Contains(suffixes, suffix) })
}

func (in *input) isJSON() bool {
	if in.hasSuffix("json", "jsonl", "ndjson") {
		return true
	}
	text := bytes.TrimSpace(in.head)
	if len(text) == 0 || text[0] != '{' && text[0] != '[' {
		return false
	}
	end, err := jsonscan.Skip(text, 0)
	if err != nil {
		return errors.Is(err, jsonscan.ErrIncomplete)
	}
	rest := bytes.TrimSpace(text[end:])
	return len(rest) == 0 || rest[0] == text[0]
}

func (in *input) encodingSetting() member {
	if in.encoding == chinese {
		return member{"encoding", chinese, "not UTF-8, so taken for Chinese; this covers GBK. Check the text with sluice preview"}
	}
	return member{key: "encoding", value: in.encoding}
}
