package streamreader_test

import (
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/enginetest"
	"github.com/sluice/sluice/plugins/streamreader"
)

func run(t *testing.T, count int, columns, speed string) (enginetest.Result, [][]any) {
	t.Helper()
	writer, collected := enginetest.Collect()
	registry := engine.Registry{Readers: []engine.Plugin[engine.Reader]{streamreader.Plugin()}, Writers: []engine.Plugin[engine.Writer]{writer}}
	result := enginetest.Run(t, registry, fmt.Sprintf(`{"job": {"setting": {"speed": {%s}}, "content": {
		"reader": {"name": "streamreader", "parameter": {"sliceRecordCount": %d, "column": [%s]}},
		"writer": {"name": "memwriter"}}}}`, speed, count, columns))
	return result, collected.Rows
}

func TestConstantsAndCounters(t *testing.T) {
	for column, want := range map[string]string{
		`{"value": "你好"}`: "[[你好] [你好] [你好] [你好]]",
		`{"value": ""}`:   "[[] [] [] []]",
		`{"type": "long", "value": 9007199254740993, "random": "1,2"}`:        "[[9007199254740993] [9007199254740993]",
		`{"type": "bool", "value": true}`:                                     "[[true] [true]",
		`{"type": "Date", "value": "1989-06-04 01:02:03"}`:                    "[[1989-06-04 01:02:03]",
		`{"type": "date", "value": "04/06/1989", "dateFormat": "dd/MM/yyyy"}`: "[[1989-06-04]",
		`{"type": "long", "incr": "10, -5"}`:                                  "[[10] [5] [0] [-5]]",
		`{"type": "int", "incr": 7}`:                                          "[[7] [8] [9] [10]]",
		`{"type": "date", "incr": "2024-01-31,1,M"}`:                          "[[2024-01-31] [2024-02-29] [2024-03-31] [2024-04-30]]",
		`{"type": "date", "incr": "2024-01-01,12,hour"}`:                      "[[2024-01-01 00:00:00] [2024-01-01 12:00:00] [2024-01-02 00:00:00]",
		`{"type": "timestamp", "incr": "2024-01-01 08:00:00"}`:                "[[2024-01-01 08:00:00] [2024-01-02 08:00:00]",
	} {
		result, rows := run(t, 2, column, `"channel": 2`)
		if got := fmt.Sprint(rows); len(rows) != 4 || !strings.HasPrefix(got, want) {
			t.Errorf("%s gave %s %s, want %s", column, got, result.Error, want)
		}
	}
}

func TestRandomValuesStayInBoundsAndVary(t *testing.T) {
	for _, c := range []struct {
		kind, random, pattern string
		distinct              int // at least
	}{
		{"long", "-2, 2", `-?[012]`, 5},
		{"long", "-9223372036854775808,9223372036854775807", `-?\d+`, 1000},
		{"string", "0,3", `[0-9A-Za-z]{0,3}`, 400},
		{"bytes", "12,12", `[0-9A-Za-z]{12}`, 1000},
		{"double", "1,2", `1\.\d+`, 1000},
		{"double", "1,1.5,2", `1(\.[0-5]\d?)?`, 51},
		{"decimal(4,1)", "-1,1", `-?[01]\.\d`, 21},
		{"bool", "1,1", `true|false`, 2},
		{"bool", "0,5", `true`, 1},
		{"date", "2024-02-28,2024-03-01", `2024-(02-2[89]|03-01)`, 3},
		{"date", "2024-01-01 10:00:00, 2024-01-01 10:00:09", `2024-01-01 10:00:0\d`, 10},
	} {
		result, rows := run(t, 1000, fmt.Sprintf(`{"type": %q, "random": %q}`, c.kind, c.random), `"channel": 1`)
		seen, pattern := map[any]bool{}, regexp.MustCompile(`^(`+c.pattern+`)$`)
		for _, row := range rows {
			if seen[row[0]] = true; !pattern.MatchString(row[0].(string)) {
				t.Fatalf("%+v gave %q", c, row[0])
			}
		}
		if len(seen) < c.distinct {
			t.Errorf("%+v gave %d distinct values. %s", c, len(seen), result.Error)
		}
	}
}

func TestRecordsDoNotDependOnTasksOrChunks(t *testing.T) {
	const columns = `{"type": "long", "incr": "0"}, {"random": "0,20"}, {"type": "long", "random": "0,999999"}, {"type": "long", "random": "0,999999"}`
	_, want := run(t, 20_000, columns, `"channel": 1`)
	_, got := run(t, 5_000, columns, `"channel": 4, "byte": "4mb"`)
	if len(want) != 20_000 || !reflect.DeepEqual(got, want) {
		t.Error("the records differ")
	}
	if want[0][2] == want[0][3] {
		t.Error("two columns have the same random values")
	}
}

func TestLargeCountsAreCutIntoTasks(t *testing.T) {
	// Padding makes the records wide as read, and small once they are numbers.
	result, rows := run(t, 150, `{"type": "long", "incr": "1"}, {"type": "long", "value": "1`+strings.Repeat(" ", 1<<20)+`"}`, `"channel": 2`)
	if result.Tasks.Total != 3 || len(rows) != 300 {
		t.Fatalf("%d tasks gave %d rows. %s", result.Tasks.Total, len(rows), result.Error)
	}
	for i, row := range rows {
		if row[0] != fmt.Sprint(i+1) {
			t.Fatalf("row %d is %v", i, row[0])
		}
	}
}

func TestBadColumnsAreJobFaults(t *testing.T) {
	for column, want := range map[string]string{
		`{"type": "lung", "value": 1}`:                    "column[0].type",
		`{"type": "long", "value": "1.5"}`:                `column[0].value: "1.5"`,
		`{"type": "long"}`:                                "needs one of value, random and incr",
		`{"type": "long", "random": "5,1"}`:               "min no greater than max",
		`{"type": "long", "random": "5,"}`:                "blank",
		`{"type": "double", "random": "a,b"}`:             `expected "min,max"`,
		`{"random": "0,99999999999"}`:                     "lengths must be",
		`{"incr": "1"}`:                                   "whole numbers or dates",
		`{"type": "tinyint", "incr": "120"}`:              `the last record would be "129"`,
		`{"type": "long", "incr": "9223372036854775800"}`: "the last record would be",
		`{"type": "date", "incr": "2024-01-01,1,q"}`:      `the unit "q"`,
		`{"type": "date", "incr": "2024-01-01,1000,y"}`:   "outside the years",
	} {
		if result, _ := run(t, 10, column, `"channel": 1`); result.ExitCode != 2 || !strings.Contains(result.Error, want) {
			t.Errorf("%s gave exit code %d: %s", column, result.ExitCode, result.Error)
		}
	}
}
