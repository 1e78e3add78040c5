package parquet_test

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/engine/record"
)

func randomType(r *rand.Rand, depth int) string {
	flat := []string{"boolean", "tinyint", "smallint", "int", "bigint", "float", "double", "string", "binary", "date", "instant"}
	switch pick := r.IntN(len(flat) + 2 + 3*depth); {
	case pick < len(flat):
		return flat[pick]
	case pick < len(flat)+2:
		precision := 1 + r.IntN(38)
		return fmt.Sprintf("decimal(%d,%d)", precision, r.IntN(precision))
	case pick%3 == 0:
		return "array<" + randomType(r, depth-1) + ">"
	case pick%3 == 1:
		return "map<" + []string{"string", "int"}[r.IntN(2)] + "," + randomType(r, depth-1) + ">"
	}
	return "struct<a:" + randomType(r, depth-1) + ",b:" + randomType(r, depth-1) + ">"
}

// randomValue returns a value that encoding/json prints in the form that the type takes.
func randomValue(r *rand.Rand, t record.Type) any {
	if r.IntN(8) == 0 {
		return nil
	}
	switch t.Kind {
	case record.Bool:
		return r.IntN(2) == 0
	case record.Int8, record.Int16, record.Int32, record.Int64:
		return int64(r.Uint64()) >> (64 - 8<<(t.Kind-record.Int8))
	case record.Float32:
		return float32(r.NormFloat64())
	case record.Float64:
		return r.NormFloat64() * math.Pow10(r.IntN(30)-20)
	case record.Decimal:
		digits := strconv.Itoa(1 + r.IntN(9))
		for range r.IntN(t.Precision) {
			digits += strconv.Itoa(r.IntN(10))
		}
		return json.Number(fmt.Sprintf("%s%se-%d", "-"[:r.IntN(2)], digits, t.Scale))
	case record.String:
		return strings.Repeat([]string{"a", "数据", "\"\n", "🙂"}[r.IntN(4)], r.IntN(40)) + strconv.Itoa(r.IntN(1e6))[:r.IntN(2)]
	case record.Bytes:
		return []byte(strconv.FormatUint(r.Uint64()>>r.IntN(64), 36))
	case record.Date:
		return time.Unix(r.Int64N(2e11)-5e10, 0).UTC().Format(time.DateOnly)
	case record.Instant:
		return time.UnixMicro(r.Int64N(2e17) - 5e16).UTC()
	case record.Struct:
		return object{"a": randomValue(r, t.Fields[0].Type), "b": randomValue(r, t.Fields[1].Type)}
	}
	items, entries := []any{}, object{}
	for i := range r.IntN(4) {
		items = append(items, randomValue(r, t.Fields[len(t.Fields)-1].Type))
		entries[strconv.Itoa(i*7)] = items[i]
	}
	if t.Kind == record.Map {
		return entries
	}
	return items
}

// randomTable mixes columns of few values, of many, and of few and then many, with runs of repeats.
func randomTable(t *testing.T, r *rand.Rand, rows int) table {
	in := table{rows: make([][]any, rows)}
	for column := range 1 + r.IntN(6) {
		field := schemaOf(t, fmt.Sprintf("c%d %s", column, randomType(r, 3)))[0]
		in.schema = append(in.schema, field)
		fewUntil, few, run := []int{0, rows / 2, rows}[r.IntN(3)], 1+r.IntN(300), 1+r.IntN(2)*r.IntN(200)
		for row := range in.rows {
			if row >= few && row < fewUntil {
				in.rows[row] = append(in.rows[row], in.rows[row/run*7919%few][column])
				continue
			}
			value := randomValue(r, field.Type)
			if _, isText := value.(string); value != nil && !isText {
				text, err := json.Marshal(value)
				must(t, err)
				value = strings.Trim(string(text), `"`)
			}
			in.rows[row] = append(in.rows[row], value)
		}
	}
	return in
}

func TestRandomTablesComeBackEqual(t *testing.T) {
	codecs := []string{"snappy", "none", "gzip", "zstd", "lz4", "lz4_raw", "brotli"}
	for seed := range 28 {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(uint64(seed), 1))
			in := randomTable(t, r, []int{1, 40, 3000, 25000}[seed%4])
			result, want := run(t, in, memoryReader, memoryWriter)
			wantClean(t, result)
			settings := object{
				"compress":         codecs[seed%len(codecs)],
				"rowGroupSize":     1 << (12 + r.IntN(14)),
				"parquetTimestamp": []string{"int96", "micros"}[r.IntN(2)],
			}
			// The first files are gathered from small batches, and their copies made from large ones.
			first := write(t, in, settings)
			for _, dir := range []string{first, rewrite(t, first, settings)} {
				got := read(t, dir, object{"splitSize": 1 << (10 + r.IntN(12))})
				wantRows(t, got.rows, want.rows)
				for i, field := range got.schema {
					if field.Name != in.schema[i].Name || !field.Type.Equal(in.schema[i].Type) {
						t.Errorf("column %v; want %v", field, in.schema[i])
					}
				}
			}
		})
	}
}

func TestValuesThatTheStoredFormCannotHoldAreDirty(t *testing.T) {
	in := table{schemaOf(t, "at timestamp", "times array<timestamp>"), [][]any{
		{"2031-03-04 05:06:07.123", `["2031-03-04 05:06:07"]`},
		{"2031-03-04 05:06:07.1234", nil},
		{nil, `[null,"2031-03-04 05:06:07.000001"]`},
		{"9999-12-31 00:00:00", `[]`},
	}}
	for unit, test := range map[string]struct {
		dirty string
		kept  []int
	}{
		"millis": {"2 at inexact;3 times inexact;", []int{0, 3}},
		"nanos":  {"4 at out-of-range;", []int{0, 1, 2}},
	} {
		dir, dirty := t.TempDir(), ""
		for _, line := range tryWrite(t, dir, in, object{"parquetTimestamp": unit}).DirtyLines {
			dirty += fmt.Sprintf("%d %s %s;", line.Line, line.Column, line.Cause)
		}
		if dirty != test.dirty {
			t.Errorf("%s: dirty %q; want %q", unit, dirty, test.dirty)
		}
		kept := table{schema: in.schema}
		for _, row := range test.kept {
			kept.rows = append(kept.rows, in.rows[row])
		}
		_, want := run(t, kept, memoryReader, memoryWriter)
		wantRows(t, read(t, dir, nil).rows, want.rows)
	}
}

func TestAFaultDeepInAValueDirtiesItsOwnRow(t *testing.T) {
	const good, tooFine = `{"at":"2031-03-04T05:06:07Z"}`, `{"at":"2031-03-04T05:06:07.000001Z"}`
	in := table{schemaOf(t, "visits map<string,array<struct<at:instant>>>"), [][]any{
		{`{"a":[],"b":null}`},
		{nil},
		{`{"a":[null,` + good + `],"b":[` + good + `,` + tooFine + `]}`},
		{`{}`},
		{`{"a":[` + good + `,{"at":"soon"}]}`},
		{`{"c":[{"at":null},` + good + `]}`},
	}}
	dir := t.TempDir()
	var dirty []int64
	for _, line := range tryWrite(t, dir, in, object{"parquetTimestamp": "millis"}).DirtyLines {
		dirty = append(dirty, line.Line)
	}
	if slices.Sort(dirty); !slices.Equal(dirty, []int64{3, 5}) {
		t.Errorf("dirty lines %v; want 3 and 5", dirty)
	}
	wantRows(t, read(t, dir, nil).rows, [][]any{in.rows[0], in.rows[1], in.rows[3], in.rows[5]})
}

func TestWriterRefusals(t *testing.T) {
	in := table{schemaOf(t, "a int", "b int"), [][]any{{"1", "2"}}}
	wantError(t, tryWrite(t, t.TempDir(), in, object{"compress": "bzip2"}), "bzip2", "snappy")
	wantError(t, tryWrite(t, t.TempDir(), in, object{"parquetSchema": "message m {}"}), "parquetSchema", "Hive type")
}
