package delimited

// Table is what a table definition must say to read an encoder's files. A character of 0 is none.
type Table struct {
	Delimiter, Newline, Null string
	Quote, Escape            byte
	Nesting                  []byte // the separators inside a field, outermost first
	Header                   bool
}

// Table returns the encoder's settings with their defaults applied.
func (e *encoder) Table() Table {
	return Table{
		Delimiter: string(e.delimiter), Newline: e.newline, Null: string(e.null),
		Quote: e.quote, Escape: e.escape, Nesting: e.nesting, Header: e.header,
	}
}
