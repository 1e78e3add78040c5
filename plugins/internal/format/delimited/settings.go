// Package delimited reads and writes Hive's text format and RFC 4180 CSV.
package delimited

import "github.com/sluice/sluice/engine/job"

// Dialect is one of the two formats.
type Dialect int

const (
	// Text is Hive's TextFile: quotes are data, and null is \N.
	Text Dialect = iota
	// CSV is RFC 4180, where an empty field without quotes is null.
	CSV
)

// Delimiters are the keys that reading and writing share.
type Delimiters struct {
	FieldDelimiter      string `key:"fieldDelimiter" default:"," doc:"What separates fields: one character or several. \\t, \\u0001, \\u001, \\001 and the word space are understood."`
	LineDelimiter       string `key:"lineDelimiter" doc:"What ends a record in text and CSV files. By default LF, CRLF and CR all do on reading, and LF is written."`
	EscapeChar          string `key:"escapeChar" doc:"In text, Hive's ESCAPED BY: it lets a value hold delimiters and line breaks. In CSV, it stands before a quote inside quotes, in place of doubling."`
	CollectionDelimiter string `key:"collectionDelimiter" doc:"In text, Hive's COLLECTION ITEMS TERMINATED BY. The default is \\u0002."`
	MapKeyDelimiter     string `key:"mapKeyDelimiter" doc:"In text, Hive's MAP KEYS TERMINATED BY. The default is \\u0003."`
}

// ReadSettings are the keys for reading text and CSV.
type ReadSettings struct {
	Delimiters
	NullFormat      *string         `key:"nullFormat" doc:"The field that stands for null, when it is not in quotes. The default is \\N in text and the empty field in CSV; txtfilereader and ftpreader have none."`
	SkipHeader      *bool           `key:"skipHeader" alias:"header" doc:"Each file starts with a row of column names. Choosing columns by name implies it."`
	SkipLines       int             `key:"skipLines" min:"0" doc:"How many lines to pass over at the top of each file, such as a title above the header."`
	SkipEmptyRows   bool            `key:"skipEmptyRows" doc:"Pass over rows of nothing but delimiters, as spreadsheets save their empty rows. By default they are records."`
	AllowRaggedRows bool            `key:"allowRaggedRows" doc:"Accept rows with another number of fields than the header or first row. A row too short for a column is still dirty."`
	LiteralQuotes   bool            `key:"literalQuotes" doc:"Quotes are plain data, even where they stand round every field."`
	CSV             CSVReaderConfig `key:"csvReaderConfig" doc:"DataX's options for reading CSV."`
}

// Quoting are the keys that csvReaderConfig and csvWriterConfig share.
type Quoting struct {
	UseTextQualifier *bool  `key:"useTextQualifier" doc:"False makes quotes plain data."`
	TextQualifier    string `key:"textQualifier" doc:"The quote character. The default is the double quote."`
	EscapeMode       int    `key:"escapeMode" doc:"1 doubles a quote inside quotes; 2 puts a backslash before it."`
	Delimiter        string `key:"delimiter" doc:"Overrides fieldDelimiter."`
	RecordDelimiter  string `key:"recordDelimiter" doc:"Overrides lineDelimiter."`
}

// CSVReaderConfig is DataX's csvReaderConfig.
type CSVReaderConfig struct {
	Quoting
	TrimWhitespace   bool        `key:"trimWhitespace" doc:"Drop spaces and tabs round each field, outside its quotes."`
	SkipEmptyRecords *bool       `key:"skipEmptyRecords" doc:"Whether blank lines are passed over. By default they are, except in files of one column."`
	UseComments      bool        `key:"useComments" doc:"Pass over lines that start with the comment character."`
	Comment          string      `key:"comment" doc:"The comment character. The default is #."`
	SafetySwitch     job.Ignored `key:"safetySwitch" doc:"setting.maxRecordSize limits the size of a record."`
	CaseSensitive    job.Ignored `key:"caseSensitive" doc:"Header names match in any case, and an exact match wins."`
	CaptureRawRecord job.Ignored `key:"captureRawRecord" doc:"A dirty record is always saved as it was read."`
}

// WriteSettings are the keys for writing text and CSV.
type WriteSettings struct {
	Delimiters
	NullFormat   *string         `key:"nullFormat" doc:"What text and CSV files hold for null. The default is \\N in text, the empty field in CSV, and null for txtfilewriter and ftpwriter. A value that equals it is quoted, escaped or dirty."`
	EmptyAsNull  bool            `key:"emptyAsNull" doc:"Write the empty string as null."`
	Header       job.Raw         `key:"header" doc:"True starts each text or CSV file with the column names. A list gives other names."`
	DateFormat   string          `key:"dateFormat" alias:"format" doc:"A Java pattern for the dates and timestamps of text and CSV files, where the column has no format of its own."`
	ByteEncoding string          `key:"byteEncoding" enum:"base64" doc:"How txtfilewriter and ftpwriter write binary columns; without it, as text. hdfswriter always uses Base64, as Hive does."`
	CSV          CSVWriterConfig `key:"csvWriterConfig" doc:"DataX's options for writing CSV."`
}

// CSVWriterConfig is DataX's csvWriterConfig.
type CSVWriterConfig struct {
	Quoting
	ForceQualifier bool        `key:"forceQualifier" doc:"Put every value but null in quotes."`
	Comment        job.Ignored `key:"comment" doc:"No comment lines are written."`
}
