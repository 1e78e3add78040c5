package lines

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/plugins/internal/charset"
	"github.com/sluice/sluice/plugins/internal/codec"
	"github.com/sluice/sluice/plugins/internal/format"
)

// Printer appends the rows of a batch to out.Text as UTF-8, calling out.EndRow after each. It
// leaves out the rows that it rejects, and runs on many batches at once.
type Printer func(b *record.Batch, out *Output)

// Writer is all of a format.Encoder but Bind, for a format that prints its records as text.
type Writer struct {
	codec   *codec.Codec
	charset *charset.Charset
	print   Printer
	header  []byte // encoded
}

// NewWriter checks the settings, and adds their faults to p.
func NewWriter(settings format.WriteSettings, p *job.Params, printer Printer) *Writer {
	w := &Writer{print: printer}
	w.codec, w.charset = lookup(settings.Compress, settings.Encoding, p)
	if err := w.codec.CheckWritable(); err != nil {
		_ = p.Fault("compress", "%v", err)
	}
	w.header = w.charset.BOM
	return w
}

// SetHeader gives the UTF-8 text that each file starts with.
func (w *Writer) SetHeader(text []byte) error {
	var lacking int
	if w.header, lacking = w.charset.Encode(slices.Clone(w.charset.BOM), text); lacking >= 0 {
		return fmt.Errorf("the header has a character that %s lacks: set encoding to UTF-8 or GB18030", w.charset.Name)
	}
	return nil
}

// Output is one batch as text.
type Output struct {
	Text []byte
	// These are for the Printer's own use.
	Scratch, Spare []byte
	Cells          []record.Span

	rows    []printedRow
	records int64
	encoded []byte
	block   codec.Block
}

type printedRow struct{ row, end int }

// EndRow says that Text now ends with that row of the batch.
func (o *Output) EndRow(row int) { o.rows = append(o.rows, printedRow{row, len(o.Text)}) }

// Suffix is the codec's.
func (w *Writer) Suffix() string { return w.codec.Suffix }

// Check rejects the rows that Encode would.
func (w *Writer) Check(b *record.Batch, state *any) error {
	w.text(b, engine.State[Output](state))
	return nil
}

// Encode prints, encodes and compresses a batch.
func (w *Writer) Encode(b *record.Batch, state *any) error {
	out := engine.State[Output](state)
	if text := w.text(b, out); out.records > 0 {
		return w.codec.Compress(&out.block, text)
	}
	return nil
}

// text returns the batch in the file's encoding, without the rows that do not fit it.
func (w *Writer) text(b *record.Batch, out *Output) []byte {
	out.Text, out.rows, out.encoded = out.Text[:0], out.rows[:0], out.encoded[:0]
	w.print(b, out)
	out.records = int64(len(out.rows))
	if w.charset.IsUTF8() {
		return out.Text
	}
	for at := 0; ; {
		var lacking int
		if out.encoded, lacking = w.charset.Encode(out.encoded, out.Text[at:]); lacking < 0 {
			return out.encoded
		}
		lacking += at
		i, _ := slices.BinarySearchFunc(out.rows, lacking+1, func(r printedRow, end int) int { return cmp.Compare(r.end, end) })
		if i > 0 {
			at = out.rows[i-1].end
		}
		out.Scratch, _ = w.charset.Encode(out.Scratch[:0], out.Text[at:lacking])
		out.encoded, at = out.encoded[:len(out.encoded)-len(out.Scratch)], out.rows[i].end
		out.records--
		b.Reject(out.rows[i].row, record.Reject{
			Cause:   BadEncoding,
			Message: fmt.Sprintf("the record has a character that %s lacks: set the writer's encoding to UTF-8 or GB18030", w.charset.Name),
		})
	}
}

// NewFile starts a file with the header.
func (w *Writer) NewFile(to io.Writer) (format.File, error) {
	f := file{w.codec.NewWriter(to)}
	if len(w.header) == 0 {
		return f, nil
	}
	var header codec.Block
	if err := w.codec.Compress(&header, w.header); err != nil {
		return nil, err
	}
	return f, f.Writer.Append(&header)
}

type file struct{ *codec.Writer }

func (f file) Append(_ *record.Batch, state *any) (int64, error) {
	out := engine.State[Output](state)
	if out.records == 0 {
		return 0, nil
	}
	return out.records, f.Writer.Append(&out.block)
}
