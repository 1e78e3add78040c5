package faults_test

import (
	"fmt"
	"strings"
)

type row struct {
	ID   int    `json:"id"`
	Key  int    `json:"key"` // repeats
	Note string `json:"note"`
}

func (r row) document() string {
	return fmt.Sprintf(`{"id":%d,"key":%d,"note":%q}`, r.ID, r.Key, r.Note)
}

// input is a CSV file, with what a right run makes of it.
type input struct {
	path       string
	text       []byte
	good       []row
	dirtyLines []int64
}

// newInput has records that span lines and records that are dirty, in every task.
func newInput(records, padding int) *input {
	in := &input{}
	line := int64(1)
	for id := range records {
		r := row{id, id % (records * 3 / 4), fmt.Sprintf("记录 %d%s", id, strings.Repeat("x", padding))}
		if id%7 == 3 {
			r.Note += ",\nand more"
		}
		if id%211 == 100 {
			in.text = fmt.Appendf(in.text, "bad%d,%d,\"%s\"\n", r.ID, r.Key, r.Note)
			in.dirtyLines = append(in.dirtyLines, line)
		} else {
			in.text = fmt.Appendf(in.text, "%d,%d,\"%s\"\n", r.ID, r.Key, r.Note)
			in.good = append(in.good, r)
		}
		line += 1 + int64(strings.Count(r.Note, "\n"))
	}
	return in
}

func lastOfEachKey(rows []row) (last []row) {
	at := map[int]int{}
	for i, r := range rows {
		at[r.Key] = i
	}
	for i, r := range rows {
		if at[r.Key] == i {
			last = append(last, r)
		}
	}
	return last
}
