package lines

import "bytes"

// Ending is what ends a line. The empty Ending is any of LF, CRLF and CR, as in Hadoop.
type Ending string

// LF ends a line at a line feed, along with a carriage return just before it.
const LF Ending = "\n"

// Marks returns the characters that endings are made of.
func (e Ending) Marks() string {
	if e == "" || e == LF {
		return "\r\n"
	}
	return string(e)
}

// At returns the length of the ending that text starts with, or 0.
func (e Ending) At(text []byte) int {
	switch {
	case e != "" && len(text) >= len(e) && string(text[:len(e)]) == string(e):
		return len(e)
	case len(text) == 0 || e != "" && e != LF:
		return 0
	case len(text) > 1 && text[0] == '\r' && text[1] == '\n':
		return 2
	case e == "" && (text[0] == '\n' || text[0] == '\r'):
		return 1
	}
	return 0
}

// Line returns where the first line's text ends and where the next line starts. Both are
// len(text) if there is no ending.
func (e Ending) Line(text []byte) (end, next int) {
	if e == "" {
		end = indexBreak(text)
	} else {
		end = bytes.Index(text, []byte(e))
	}
	if end < 0 {
		return len(text), len(text)
	}
	if e == LF && end > 0 && text[end-1] == '\r' {
		end--
	}
	return end, end + e.At(text[end:])
}

// indexBreak finds the first CR or LF. It looks a stretch at a time, as a file may have only one of them.
func indexBreak(text []byte) int {
	for from := 0; from < len(text); from += 512 {
		stretch := text[from:min(from+512, len(text))]
		feed := bytes.IndexByte(stretch, '\n')
		if feed >= 0 {
			stretch = stretch[:feed]
		}
		if at := bytes.IndexByte(stretch, '\r'); at >= 0 {
			return from + at
		}
		if feed >= 0 {
			return from + feed
		}
	}
	return -1
}

func (e Ending) skip(text []byte) int {
	_, next := e.Line(text)
	return next
}

// Count returns the number of endings in text.
func (e Ending) Count(text []byte) int {
	if e != "" {
		return bytes.Count(text, []byte(e))
	}
	count := bytes.Count(text, []byte{'\n'})
	for {
		at := bytes.IndexByte(text, '\r')
		if at < 0 {
			return count
		}
		if text = text[at+1:]; len(text) == 0 || text[0] != '\n' {
			count++
		}
	}
}

// Cut makes an Ending the Framer of records that are one line each.
func (e Ending) Cut(text []byte, final bool) (int, error) { return e.whole(text, final), nil }

// whole returns the length of the whole lines that text starts with.
func (e Ending) whole(text []byte, final bool) int {
	switch {
	case final:
		return len(text)
	case e == "":
		// A line feed may follow a carriage return that comes last.
		return bytes.LastIndexAny(bytes.TrimSuffix(text, []byte{'\r'}), "\r\n") + 1
	case e.overlaps():
		for end := 0; ; {
			at := bytes.Index(text[end:], []byte(e))
			if at < 0 {
				return end
			}
			end += at + len(e)
		}
	}
	if at := bytes.LastIndex(text, []byte(e)); at >= 0 {
		return at + len(e)
	}
	return 0
}

// overlaps reports whether, as with "||", it takes reading from a line's start to find its end.
func (e Ending) overlaps() bool {
	for n := 1; n < len(e); n++ {
		if e[:n] == e[len(e)-n:] {
			return true
		}
	}
	return false
}
