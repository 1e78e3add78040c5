package delimited

import (
	"slices"

	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/plugins/internal/format/lines"
)

const (
	// stretchCells is how many values are printed before they are joined; they stay in the nearest cache.
	stretchCells = 2048
	// A value up to shortCell long is copied as a whole block, with no call.
	shortCell = 32
)

// printRows is the lines.Printer. It prints a stretch of rows column by column, which keeps each
// loop simple, and then joins them.
func (e *encoder) printRows(b *record.Batch, out *lines.Output) {
	width := len(e.columns)
	stretch := max(stretchCells/max(width, 1), 32)
	for from := 0; from < b.Len(); from += stretch {
		rows := min(stretch, b.Len()-from)
		out.Scratch, out.Cells = out.Scratch[:0], slices.Grow(out.Cells[:0], rows*width)[:rows*width]
		for i := range e.columns {
			e.printColumn(out, out.Cells[i*rows:][:rows], b, i, from)
		}
		out.Scratch = slices.Grow(out.Scratch, shortCell)
		e.joinRows(b, out, from, rows)
	}
}

// printColumn adds to Scratch the values of a column from a row on, and says in cells where each lies.
func (e *encoder) printColumn(out *lines.Output, cells []record.Span, b *record.Batch, index, from int) {
	column, c, text, begin := &e.columns[index], b.Columns[index], out.Scratch, len(out.Scratch)
	doubtful := e.settings.CSV.ForceQualifier || !e.onlyNeedles && !column.safe
	for i, presence := range c.Nulls[from:][:len(cells)] {
		start, row := len(text), from+i
		switch {
		case presence != record.Present || b.Dropped(row):
			text = append(text, e.null...)
			cells[i] = record.Span{Start: uint32(start), End: uint32(len(text))}
			continue
		case column.print != nil:
			text = column.print(text, c, row)
		case column.nested != nil:
			var problem *flaw
			text, problem = column.nested.append(text, c.Text(row), &out.Spare)
			e.reject(b, index, row, problem)
		default:
			text = appendCell(text, c.Text(row))
		}
		cells[i] = record.Span{Start: uint32(start), End: uint32(len(text))}
		if len(text) == start || len(e.null) > 0 && text[start] == e.null[0] && len(text)-start == len(e.null) {
			doubtful = true
		}
	}
	text = slices.Grow(text, shortCell) // lets the needles be sought a vector at a time
	if column.nested == nil && (doubtful || !column.safe && e.needles.in(text[begin:])) {
		text = e.guardColumn(text, cells, b, index, from)
	}
	out.Scratch = text
}

func appendCell(dst, value []byte) []byte {
	if at := len(dst); len(value) <= shortCell && cap(value) >= shortCell && cap(dst)-at >= shortCell {
		block := [shortCell]byte(value[:shortCell])
		*(*[shortCell]byte)(dst[at : at+shortCell]) = block
		return dst[:at+len(value)]
	}
	return append(dst, value...)
}

// guardColumn prints the cells again, in quotes or escaped where they need that.
func (e *encoder) guardColumn(text []byte, cells []record.Span, b *record.Batch, index, from int) []byte {
	for i, cell := range cells {
		if row, start := from+i, len(text); b.Columns[index].Nulls[row] == record.Present && !b.Dropped(row) {
			var problem *flaw
			text, problem = e.appendGuarded(text, text[cell.Start:cell.End], index == len(e.columns)-1)
			cells[i] = record.Span{Start: uint32(start), End: uint32(len(text))}
			e.reject(b, index, row, problem)
		}
	}
	return text
}

func (e *encoder) reject(b *record.Batch, index, row int, problem *flaw) {
	if problem != nil {
		b.Reject(row, record.Reject{Column: e.columns[index].name, Cause: problem.cause, Message: problem.message})
	}
}

// joinRows makes lines of the cells, which are held by column.
func (e *encoder) joinRows(b *record.Batch, out *lines.Output, from, rows int) {
	// Delimiters of several bytes may come about where two values meet.
	checkLine := e.quote == 0 && e.ending.Marks() != "\r\n"
	out.Text = slices.Grow(out.Text, len(out.Scratch)+len(out.Cells)*len(e.delimiter)+rows*len(e.newline)+shortCell)
	for i := range rows {
		if b.Dropped(from + i) {
			continue
		}
		start := len(out.Text)
		line := out.Text[start:cap(out.Text)]
		line = append(line[:joinCells(line, out.Scratch, out.Cells[min(i, len(out.Cells)):], rows, e.delimiter)], e.newline...)
		if checkLine {
			if _, next := e.ending.Line(line); next < len(line) {
				b.Reject(from+i, record.Reject{Cause: holdsEnding.cause, Message: holdsEnding.message})
				continue
			}
		}
		out.Text = out.Text[:start+len(line)]
		out.EndRow(from + i)
	}
}

// joinCells copies every step-th cell to line, and returns the length. Both buffers have room to spare.
func joinCells(line, text []byte, cells []record.Span, step int, delimiter []byte) int {
	at := 0
	for i := 0; i < len(cells); i += step {
		start, length := int(cells[i].Start), int(cells[i].End-cells[i].Start)
		if length <= shortCell {
			block := [shortCell]byte(text[start : start+shortCell])
			*(*[shortCell]byte)(line[at : at+shortCell]) = block
		} else {
			copy(line[at:], text[start:start+length])
		}
		at += length
		if line[at] = delimiter[0]; len(delimiter) > 1 {
			copy(line[at:], delimiter)
		}
		at += len(delimiter)
	}
	return max(at-len(delimiter), 0)
}
