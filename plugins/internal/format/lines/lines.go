// Package lines is what text, CSV and JSON files share: reading them as chunks of whole records,
// cutting them into ranges, and writing them, in any codec and encoding.
//
// A format's Source calls Reader.Next in Next. In Decode it calls Piece.Transcode, adds an Origin
// with its Record for each record in Raw, calls Piece.Locate, and fills its columns.
package lines

import (
	"sync"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/plugins/internal/charset"
	"github.com/sluice/sluice/plugins/internal/codec"
	"github.com/sluice/sluice/plugins/internal/filestore"
	"github.com/sluice/sluice/plugins/internal/format"
)

// largestRecord keeps every position in a chunk below 2 GiB, however decoding expands it.
const largestRecord = 512 << 20

// Framer finds where records end. An Ending is one.
type Framer interface {
	// Cut returns the length of the whole records that text starts with. Text starts where the
	// last call cut; after a 0, Cut is asked again with more of it. If final is set nothing
	// follows, and Cut takes all of the text or fails. An error is best a *SyntaxError.
	Cut(text []byte, final bool) (int, error)
}

// Spanner is a Framer whose records end at line endings, but not at those inside quotes.
type Spanner interface {
	Framer
	// Scan reads whole lines that start inside quotes or not. It returns where the last record
	// among them ends, or 0, and whether the lines end inside quotes.
	Scan(lines []byte, inside bool) (end int, stillInside bool)
	// Opened returns the index of the quote that a record leaves open, or -1.
	Opened(record []byte) int
}

// SyntaxError is a fault that ends the reading of a file. The reader adds the file and line.
type SyntaxError struct {
	At      int // index in the text that Cut was given
	Message string
}

func (e *SyntaxError) Error() string { return e.Message }

// Syntax is how a format lays out its records.
type Syntax struct {
	// Ending is what lines are counted by.
	Ending Ending
	// NewFramer returns the Framer for one part. If it is nil, each line is a record. Files are
	// cut into ranges only then, or if the Framer is a Spanner.
	NewFramer func() Framer
	// Marks lists the characters that the Framer looks for, besides the Ending. Text in an
	// encoding that could hide them is decoded before the Framer sees it.
	Marks string
	// SkipLines is how many lines to pass over at the start of each file.
	SkipLines int
	// Filler, if set, tells a line with no ending that may stand above the header, such as a comment.
	Filler func(line []byte) bool
}

// Files reads the files of one store in one syntax. It is safe for concurrent use.
type Files struct {
	syntax Syntax
	*input
}

type input struct {
	store     filestore.Store
	codec     *codec.Codec
	charset   *charset.Charset
	maxRecord int
	cuts      sync.Map // by cutKey: *cut
}

// NewFiles checks the settings, and adds their faults to p.
func NewFiles(syntax Syntax, settings format.ReadSettings, store filestore.Store, p *job.Params, env *engine.Env) *Files {
	in := &input{store: store, maxRecord: min(env.MaxRecordSize, largestRecord)}
	in.codec, in.charset = lookup(settings.Compress, settings.Encoding, p)
	return &Files{syntax, in}
}

// With returns the same files in another syntax.
func (f *Files) With(syntax Syntax) *Files { return &Files{syntax, f.input} }

// URL names a file in messages.
func (f *Files) URL(file filestore.Info) string { return f.store.URL(file.Path) }

func (f *Files) framer() Framer {
	if f.syntax.NewFramer == nil {
		return f.syntax.Ending
	}
	return f.syntax.NewFramer()
}

func lookup(compress, encoding string, p *job.Params) (*codec.Codec, *charset.Charset) {
	packing, err := codec.Lookup(compress)
	if err != nil {
		packing = codec.None
		_ = p.Fault("compress", "%v", err)
	}
	characters, err := charset.Lookup(encoding)
	if err != nil {
		characters = charset.UTF8
		_ = p.Fault("encoding", "%v", err)
	}
	return packing, characters
}
