package format

// ReadSettings are the keys that every format of text shares on reading.
type ReadSettings struct {
	Compress string `key:"compress" doc:"The codec of files that show it neither in their first bytes nor in their suffix: gzip, bzip2, deflate, lz4, snappy, framing-snappy, zstd or zip."`
	Encoding string `key:"encoding" default:"UTF-8" doc:"The character encoding of text, CSV and JSON files, such as GBK, GB18030 or UTF-16. A byte-order mark overrides it. A record with bytes that do not decode is dirty."`
}

// WriteSettings are the keys that every format shares on writing.
type WriteSettings struct {
	Compress string `key:"compress" doc:"The codec: none, gzip, bzip2, deflate, lz4, snappy, framing-snappy or zstd. In text, CSV and JSON files, snappy and lz4 use Hadoop's framing."`
	Encoding string `key:"encoding" default:"UTF-8" doc:"The character encoding of text, CSV and JSON files. A record with a character that it lacks is dirty."`
}
