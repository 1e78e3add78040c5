package jsonfile

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/engine/record/jsonscan"
	"github.com/sluice/sluice/plugins/internal/format/lines"
)

// shape is how a file lays out its documents.
type shape uint8

const (
	unknownShape shape = iota
	onePerLine
	// stream is documents one after another however they are spaced, and arrays of them.
	stream
)

// sniff tells a file's shape from its first document, or gives unknownShape until it has seen that.
func sniff(text []byte, final bool) shape {
	undecided := unknownShape
	if final {
		undecided = onePerLine
	}
	start := jsonscan.SkipSpace(text, 0)
	second := jsonscan.SkipSpace(text, start+1)
	if second >= len(text) {
		return undecided
	}
	alone := bytes.IndexByte(text[start:second], '\n') >= 0
	if first, next := text[start], text[second]; first == '[' && (next == '{' || next == ']' || alone) || first == '{' && next == '"' && alone {
		return stream
	}
	end, err := jsonscan.Skip(text, start)
	if err != nil && !errors.Is(err, jsonscan.ErrIncomplete) || text[start] != '{' {
		return onePerLine
	}
	if err != nil {
		return undecided
	}
	next := jsonscan.SkipSpace(text, end)
	switch {
	case bytes.IndexByte(text[start:end], '\n') >= 0:
		return stream
	case bytes.IndexByte(text[end:next], '\n') >= 0:
		return onePerLine
	case next == len(text):
		return undecided
	case text[next] == '{':
		return stream
	}
	return onePerLine
}

// place is where between documents a stream stands.
type place uint8

const (
	outsideArray place = iota
	beforeFirstItem
	beforeItem
	afterItem
)

// framer finds the documents of one part, in order.
type framer struct {
	shape shape
	place place
	// The last Cut of a stream started at before and found these documents.
	before    place
	documents []record.Span
}

func (f *framer) Cut(text []byte, final bool) (int, error) {
	if f.shape == unknownShape {
		f.shape = sniff(text, final)
	}
	switch f.shape {
	case unknownShape:
		return 0, nil
	case onePerLine:
		return lines.LF.Cut(text, final)
	}
	f.before, f.documents = f.place, f.documents[:0]
	at, err := f.cutStream(text, final)
	if err == nil && final && f.place != outsideArray {
		err = broken(len(bytes.TrimRight(text, " \t\r\n")), "the file ends before its array is closed, so it may be cut off")
	}
	return at, err
}

func (f *framer) cutStream(text []byte, final bool) (int, error) {
	for at := 0; ; {
		if at = jsonscan.SkipSpace(text, at); at == len(text) {
			return at, nil
		}
		switch c := text[at]; {
		case c == '[' && f.place == outsideArray:
			f.place, at = beforeFirstItem, at+1
		case c == ']' && (f.place == beforeFirstItem || f.place == afterItem):
			f.place, at = outsideArray, at+1
		case c == ',' && f.place == afterItem:
			f.place, at = beforeItem, at+1
		case f.place == afterItem:
			return at, broken(at, "expected ',' or ']' after an item of the array")
		case f.place == outsideArray && c != '{':
			return at, broken(at, "expected a document, starting with '{'")
		default:
			end, err := documentEnd(text, at)
			if errors.Is(err, jsonscan.ErrIncomplete) && final {
				return at, broken(at, "the document that starts here is never closed, so the file may be cut off")
			}
			// A number that reaches the end of the text may go on.
			if errors.Is(err, jsonscan.ErrIncomplete) || err == nil && end == len(text) && text[end-1]-'0' <= 9 && !final {
				return at, nil
			}
			if err != nil {
				return at, err
			}
			f.documents = append(f.documents, record.Span{Start: uint32(at), End: uint32(end)})
			if at = end; f.place != outsideArray {
				f.place = afterItem
			}
		}
	}
}

// documentEnd finds the end of the value at text[start]. One that is not valid still has an end,
// and becomes a dirty record, so long as its quotes and brackets pair up.
func documentEnd(text []byte, start int) (int, error) {
	end, err := jsonscan.Skip(text, start)
	if err == nil || errors.Is(err, jsonscan.ErrIncomplete) {
		return end, err
	}
	if text[start] != '{' && text[start] != '[' && text[start] != '"' {
		return 0, broken(start, err.Error())
	}
	var closers []byte
	quoted := false
	for at := start; at < len(text); at++ {
		switch c := text[at]; {
		case quoted && c == '\n':
			return 0, broken(at, "a string is not closed on its line")
		case quoted && c == '\\':
			at++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '{' || c == '[':
			closers = append(closers, c+('}'-'{'))
		case c == '}' || c == ']':
			if wanted := closers[len(closers)-1]; c != wanted {
				return 0, broken(at, fmt.Sprintf("expected %q before this %q", wanted, c))
			}
			closers = closers[:len(closers)-1]
		}
		if len(closers) == 0 && !quoted {
			return at + 1, nil
		}
	}
	return 0, jsonscan.ErrIncomplete
}

func broken(at int, problem string) error {
	return &lines.SyntaxError{At: at, Message: problem + "; the documents from here on cannot be told apart, so mend the file, " +
		`or set "singleLine": true if it has one document on each line`}
}
