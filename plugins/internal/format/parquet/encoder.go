package parquet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/plugins/internal/format"
	"github.com/sluice/sluice/plugins/internal/format/parquet/page"
)

// codecs are Parquet's page codecs, by the names that jobs give them. Parquet has each in one framing only.
var codecs = map[string]compress.Compression{
	"":               compress.Codecs.Snappy,
	"snappy":         compress.Codecs.Snappy,
	"hadoop-snappy":  compress.Codecs.Snappy,
	"framing-snappy": compress.Codecs.Snappy,
	"none":           compress.Codecs.Uncompressed,
	"uncompressed":   compress.Codecs.Uncompressed,
	"gzip":           compress.Codecs.Gzip,
	"gz":             compress.Codecs.Gzip,
	"deflate":        compress.Codecs.Gzip,
	"zlib":           compress.Codecs.Gzip,
	"zstd":           compress.Codecs.Zstd,
	"lz4":            compress.Codecs.Lz4,
	"lz4-raw":        compress.Codecs.Lz4Raw,
	"brotli":         compress.Codecs.Brotli,
}

type encoder struct {
	settings   WriteSettings
	params     *job.Params
	defaults   record.Defaults
	codec      page.Codec
	properties *pq.WriterProperties

	schema  *schema.Schema
	columns []*outputNode
	leaves  []*outputLeaf

	spareChunks chan []chunkWriter // grown buffers, on their way from a closed file to the next
}

// NewEncoder returns the Parquet encoder, and adds any fault in its settings to p.
func NewEncoder(common format.WriteSettings, own WriteSettings, p *job.Params, env *engine.Env) format.Encoder {
	codec, ok := codecs[strings.ReplaceAll(strings.ToLower(strings.TrimSpace(common.Compress)), "_", "-")]
	if !ok {
		p.Fault("compress", "Parquet cannot be written with %q; use snappy, gzip, zstd, lz4, lz4_raw, brotli or none", common.Compress)
	}
	return &encoder{
		settings: own, params: p, defaults: env.Defaults, codec: page.Codec(codec), spareChunks: make(chan []chunkWriter, 2),
		properties: pq.NewWriterProperties(pq.WithVersion(pq.V1_0), pq.WithCreatedBy(createdBy), pq.WithCompression(codec)),
	}
}

// Suffix does not name the codec, which is inside the file.
func (e *encoder) Suffix() string { return ".parquet" }

// Bind settles the file's schema.
func (e *encoder) Bind(columns []engine.Output, _ bool) ([]engine.Output, error) {
	if len(columns) == 0 {
		return nil, e.params.Fault("column", "a Parquet file needs at least one column")
	}
	columns = slices.Clone(columns)
	fields := make(schema.FieldList, len(columns))
	named := map[string]bool{}
	for i := range columns {
		column := &columns[i]
		name := cmp.Or(column.Name, fmt.Sprintf("_col%d", i))
		if named[name] {
			return nil, e.params.Fault("column", "two columns are named %q; a Parquet file needs a different name for each", name)
		}
		named[name] = true
		column.Type = e.storedType(column.Type)
		node, err := e.newNode(name, column.Type, pq.Repetitions.Optional, 0, 0)
		if err == nil && node.kind.IsNested() {
			node.splitter, err = record.NewSplitter(name, column.Type, e.defaults)
		}
		if err != nil {
			return nil, e.params.Fault("column", "column %q cannot be written as Parquet: %v", name, err)
		}
		e.columns, fields[i] = append(e.columns, node), node.schema
	}
	root, err := schema.NewGroupNode("schema", pq.Repetitions.Required, fields, -1)
	if err != nil {
		return nil, err
	}
	e.schema = schema.NewSchema(root)
	return columns, nil
}

// storedType returns the nearest type that the file can hold.
func (e *encoder) storedType(t record.Type) record.Type {
	t.Loose = false
	_, counted := timeUnits[e.settings.Timestamps]
	switch t.Kind {
	case record.Number:
		t.Kind = record.Float64
	case record.JSON:
		t.Kind = record.String
	case record.Timestamp, record.Instant:
		if e.settings.WallClockINT96 && !counted {
			t.Kind = record.Timestamp
		} else if !counted {
			t.Kind = record.Instant
		}
	}
	t.Fields = slices.Clone(t.Fields)
	for i := range t.Fields {
		t.Fields[i].Type = e.storedType(t.Fields[i].Type)
	}
	return t
}

// encodedBatch is what Encode leaves for Append.
type encodedBatch struct {
	rows   int
	pieces []piece // by leaf

	values []*record.Column // by leaf
	flaws  []flaw
	maker  pageMaker
}

// Check rejects the rows with a value that its stored form cannot hold.
func (e *encoder) Check(b *record.Batch, state *any) error {
	e.takeApart(b, engine.State[encodedBatch](state))
	return nil
}

// Encode makes a piece for each leaf.
func (e *encoder) Encode(b *record.Batch, state *any) error {
	encoded := engine.State[encodedBatch](state)
	rejects := len(b.Rejects)
	if e.takeApart(b, encoded); len(b.Rejects) > rejects {
		b = withoutDropped(b)
		if e.takeApart(b, encoded); len(b.Rejects) > 0 {
			return fmt.Errorf("column %q: %s", b.Rejects[0].Column, b.Rejects[0].Message)
		}
	}
	encoded.rows, encoded.maker.codec = b.Len(), e.codec
	for i, leaf := range e.leaves {
		encoded.pieces[i].encode(leaf, encoded.values[i], &encoded.maker)
	}
	return nil
}

// withoutDropped returns a view of the batch's remaining rows, whose columns live as long as it does.
func withoutDropped(b *record.Batch) *record.Batch {
	var rows []int32
	for row := range b.Len() {
		if !b.Dropped(row) {
			rows = append(rows, int32(row))
		}
	}
	kept := &record.Batch{Origins: b.Origins[:len(rows)]}
	for _, column := range b.Columns {
		copied := b.NewColumn(column.Type, 0)
		copied.Append(column, rows)
		kept.Columns = append(kept.Columns, copied)
	}
	return kept
}

// takeApart finds each leaf's levels and values, and rejects the rows that cannot be stored.
func (e *encoder) takeApart(b *record.Batch, encoded *encodedBatch) {
	encoded.pieces = resized(encoded.pieces, len(e.leaves))
	encoded.values = resized(encoded.values, len(e.leaves))
	for i, node := range e.columns {
		column := b.Columns[i]
		if node.kind.IsNested() {
			e.shred(b, node, column, encoded)
			continue
		}
		encoded.pieces[node.first].setFlatLevels(column.Nulls)
		encoded.values[node.first] = column
		encoded.flaws = e.leaves[node.first].findMisfits(encoded.flaws[:0], column)
		for _, misfit := range encoded.flaws {
			b.Reject(misfit.index, misfit.reject(node.name))
		}
	}
}
