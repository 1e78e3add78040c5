// Package parquet reads and writes Parquet files as column batches.
//
// The Parquet library supplies the footer, the schema, the codecs and the rarer encodings. Plain
// and dictionary pages are coded here, straight between batches and page bytes, so that the pages
// of one file can be made and read on several cores.
package parquet

import "github.com/sluice/sluice/engine/job"

// ReadSettings are the reader's keys for Parquet.
type ReadSettings struct {
	WallClockINT96 bool        `key:"parquetUtcTimestamp" doc:"Parquet: INT96 timestamps hold wall-clock times, as Impala writes them, instead of instants."`
	ByName         bool        `key:"supportAddMiddleColumn" doc:"Parquet: a column's name wins over its index, and a name that no file has gives nulls."`
	Schema         job.Ignored `key:"parquetSchema" doc:"Each Parquet file's own schema is used."`
	IgnoreIndex    job.Refused `key:"ignoreIndex" doc:"Leave those columns out of column, or put constants in their place."`
}

// WriteSettings are the writer's keys for Parquet.
type WriteSettings struct {
	Timestamps     string      `key:"parquetTimestamp" enum:"int96,millis,micros,nanos" default:"int96" doc:"Parquet: how timestamps are stored. Hive before version 4 reads only int96; the others are 64-bit counts of that unit."`
	WallClockINT96 bool        `key:"parquetUtcTimestamp" doc:"Parquet: INT96 timestamps hold wall-clock times, as Impala expects, instead of instants."`
	RowGroupSize   job.Size    `key:"rowGroupSize" default:"16mb" min:"1" doc:"Parquet: the compressed size of a row group. Each open file holds one in memory."`
	Schema         job.Refused `key:"parquetSchema" doc:"Give each column its Hive type in column instead, such as decimal(12,2) or array<struct<id:bigint>>."`
	Mode           job.Ignored `key:"dataxParquetMode" doc:"Columns of a nested type are always filled from JSON text."`
	RawTransfer    job.Ignored `key:"useRawDataTransf" doc:"Values are always converted exactly to their column's type."`
}
