package record_test

import (
	"slices"
	"testing"

	"github.com/sluice/sluice/engine/record"
)

func TestPartsLeaveOutARowThatBecameNull(t *testing.T) {
	list := record.Type{Kind: record.List, Fields: []record.Field{{Name: "element", Type: record.Type{Kind: record.Int32}}}}
	converter, err := record.NewConverter("n", record.Type{Kind: record.JSON}, list, record.Options{}, record.Defaults{})
	if err != nil {
		t.Fatal(err)
	}
	splitter, err := record.NewSplitter("n", list, record.Defaults{})
	if err != nil {
		t.Fatal(err)
	}
	b := &record.Batch{Origins: make([]record.Origin, 4)}
	in := b.NewColumn(record.Type{Kind: record.JSON}, 4)
	for row, text := range []string{"[1, 2]", "[]", "[3]", `["4", 5]`} {
		in.SetText(row, []byte(text))
	}
	lists := converter.Convert(b, in)
	for _, want := range []struct{ values, rows []int64 }{
		{[]int64{1, 2, 3, 4, 5}, []int64{0, 0, 2, 3, 3}},
		{[]int64{1, 2, 4, 5}, []int64{0, 0, 3, 3}},
	} {
		parts := splitter.Split(b, lists)
		var rows []int64
		for inner := range parts.Columns[0].Len() {
			rows = append(rows, int64(parts.Row(inner)))
		}
		if values := parts.Columns[0].Ints; !slices.Equal(values, want.values) || !slices.Equal(rows, want.rows) {
			t.Errorf("values %v of rows %v; want %v", values, rows, want)
		}
		lists.Nulls[2] = record.Null
	}
}
