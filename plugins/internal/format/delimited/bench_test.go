package delimited

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/plugins/internal/filestore"
	"github.com/sluice/sluice/plugins/internal/format"
)

var benchTypes = []string{"bigint", "int", "string", "string", "decimal(12,2)", "double", "boolean", "date", "timestamp", "string", "string", "bigint"}

func benchRows(count int, note string) (rows [][]any) {
	random := rand.New(rand.NewPCG(5, 6))
	for range count {
		rows = append(rows, []any{
			fmt.Sprint(random.Int64()), fmt.Sprint(random.IntN(1e5)), pick(random, "春城昆明", "上海", "Rotterdam"), fmt.Sprintf("user%x@example.org", random.Uint32()),
			fmt.Sprintf("%.2f", random.Float64()*1e4), fmt.Sprintf("%.4f", random.Float64()), pick(random, "true", "false"), "2031-03-04", "2031-03-04 05:06:07",
			pick(random, note, "已发货 等待签收 delivered to the front desk", note+note), pick[any](random, nil, "paid", "open"), fmt.Sprint(random.IntN(1e9)),
		})
	}
	return rows
}

var benchCases = []struct {
	name     string
	dialect  Dialect
	settings keys
	note     string
}{
	{"text", Text, nil, "left at the door"},
	{"csv", CSV, nil, "left at the door"},
	{"quoted", CSV, keys{"csvWriterConfig": keys{"forceQualifier": true}}, "left, \"at\" the\ndoor"},
	{"gbk", CSV, keys{"encoding": "GBK"}, "left at the door"},
	{"long-delimiter", Text, keys{"fieldDelimiter": "^\x01^"}, "left at the door"},
}

func BenchmarkRead(b *testing.B) {
	for _, c := range benchCases {
		b.Run(c.name, func(b *testing.B) {
			content, _, _ := write(b, c.dialect, c.settings, benchTypes, benchRows(50_000, c.note))
			file, d := saved(b, content), reading{dialect: c.dialect, settings: c.settings}.decoder(b)
			layout := must(d.Describe(b.Context(), []filestore.Info{file}, format.Selection{}))
			b.SetBytes(file.Size)
			var chunk engine.Chunk
			for b.Loop() {
				source := must(d.Open(b.Context(), layout, format.Part{File: file}))
				for chunk.Reset(); source.Next(b.Context(), &chunk) == nil; chunk.Reset() {
					must(0, source.Decode(&chunk))
				}
				must(0, source.Close())
			}
		})
	}
}

func BenchmarkWrite(b *testing.B) {
	for _, c := range benchCases {
		b.Run(c.name, func(b *testing.B) {
			rows := benchRows(3000, c.note)
			content, _, _ := write(b, c.dialect, c.settings, benchTypes, rows)
			e, converters := newEncoder(b, c.dialect, c.settings, benchTypes)
			batch := batchOf(converters, rows)
			b.SetBytes(int64(len(content)))
			var state any
			for b.Loop() {
				must(0, e.Encode(batch, &state))
			}
		})
	}
}
