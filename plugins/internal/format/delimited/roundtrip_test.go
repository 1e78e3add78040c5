package delimited

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/plugins/internal/format"
	"github.com/sluice/sluice/test/testenv"
)

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// randomRows makes values of the given pieces. "謡" ends in "|" in GBK, and "誠" in "\" in Shift_JIS.
func randomRows(random *rand.Rand, count, width int) [][]any {
	awkward := []string{",", "|", `"`, `""`, "\n", "\r", "\r\n", `\`, `\N`, "\t", " ", "^", "\x01", "@", "null", "n", "謡", "誠", "😀", "\ufffd", "，"}
	rate := pick(random, 2, 6, 60)
	rows := make([][]any, count)
	for row := range rows {
		rows[row] = make([]any, width)
		for i := range width {
			if random.IntN(10) == 0 {
				continue
			}
			var value strings.Builder
			for range pick(random, 0, 1, 1, 2, 5, 30) {
				if random.IntN(rate) == 0 {
					value.WriteString(pick(random, awkward...))
				} else {
					value.WriteString(pick(random, "a", "word", "12", "春城"))
				}
			}
			rows[row][i] = value.String()
		}
	}
	return rows
}

func TestRoundTripHoweverTheFileIsCut(t *testing.T) {
	splitFiles := 0
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 1))
		dialect, width := pick(random, Text, CSV, CSV), pick(random, 1, 2, 5)
		settings := keys{
			"fieldDelimiter": pick(random, ",", ",", `\t`, "|", `\u001`, "space", `\u005E\u0001\u005E`, "||", "，"),
			"lineDelimiter":  pick(random, "", "", "", `\n`, `\r\n`, `\r`, "@", "@@", "\x1e"),
			"encoding":       pick(random, "UTF-8", "UTF-8", "UTF-8", "GBK", "GB18030", "UTF-16", "UTF-16LE", "Shift_JIS"),
			"compress":       pick(random, "", "", "", "", "", "gzip", "zstd", "framing-snappy"),
			"escapeChar":     pick(random, "", "", `\`),
			"nullFormat":     pick[any](random, nil, nil, "null", ""),
			"header":         true,
		}
		content, want, _ := write(t, dialect, settings, slices.Repeat([]string{"string"}, width), randomRows(random, 60, width))
		if dialect == CSV && settings["encoding"] == "UTF-8" && len(want) != 60 {
			t.Fatalf("seed %d: CSV holds any value, but took %d rows", seed, len(want))
		}
		// The checks on a file's first rows would take random text for a mistake.
		settings["allowRaggedRows"] = true
		file := saved(t, content)
		whole, err := reading{dialect: dialect, settings: settings}.read(t, file)
		if err != nil || len(whole.rejects) > 0 || !reflect.DeepEqual(whole.rows, want) {
			t.Fatalf("seed %d, %v: %v, rejects %q\n got %q\nwant %q", seed, settings, err, whole.rejects, whole.rows, want)
		}
		cut, err := reading{
			dialect: dialect, settings: settings,
			split: pick(random, 20, 100, 700), chunk: pick(random, 1, 50, 400), maxRecord: pick(random, 0, 1500),
		}.read(t, file)
		if cut.parts > 1 {
			splitFiles++
		}
		if cut.parts = 1; err != nil || !reflect.DeepEqual(cut, whole) {
			t.Fatalf("seed %d, %v: %v\n cut %v\nwhole %v", seed, settings, err, cut, whole)
		}
	}
	if splitFiles < 100 {
		t.Errorf("only %d files were split", splitFiles)
	}
}

// Each file leaves the search for a boundary another way to end.
func TestCutsInsideLongQuotedFields(t *testing.T) {
	looksLikeRows := strings.Repeat("7,plain\n", 30_000)
	for name, text := range map[string]string{
		"no quotes":       "id,note\n" + looksLikeRows + looksLikeRows,
		"one long field":  "id,note\n1,\"" + looksLikeRows + "\"\n" + looksLikeRows + looksLikeRows,
		"either state":    "id,note\n" + strings.Repeat("1,\"\n2,\"\n", 60_000),
		"quoted all over": "id,note\n" + strings.Repeat("1,\"a\nb \"\"c\"\"\"\n", 40_000),
	} {
		file := saved(t, []byte(text))
		want := must(reading{dialect: CSV}.read(t, file))
		for _, split := range []int{50_001, 150_003} {
			got := must(reading{dialect: CSV, split: split, maxRecord: 250_000}.read(t, file))
			if got.parts < 3 || !reflect.DeepEqual(got.rows, want.rows) || !slices.Equal(got.places, want.places) {
				t.Errorf("%s in %d parts: %d rows, want %d", name, got.parts, len(got.rows), len(want.rows))
			}
		}
	}
}

func TestPythonAgreesOnCSV(t *testing.T) {
	const program = `
import csv, json, sys
with open(sys.argv[1], newline="", encoding="gb18030") as source:
    rows = list(csv.reader(source, delimiter="|", strict=True))
with open(sys.argv[2], "w", newline="", encoding="gb18030") as target:
    csv.writer(target, delimiter="|").writerows(rows)
print(json.dumps(rows))`
	settings := keys{"fieldDelimiter": "|", "encoding": "GB18030", "nullFormat": "NULL"}
	rows := randomRows(rand.New(rand.NewPCG(1, 2)), 2000, 4)
	for _, row := range rows {
		for i := range row {
			if row[i] == nil {
				row[i] = "" // Python has no null
			}
		}
	}
	content, _, _ := write(t, CSV, settings, slices.Repeat([]string{"string"}, 4), rows)
	theirs := saved(t, nil)
	var seen [][]any
	if err := json.Unmarshal([]byte(testenv.Python(t, program, saved(t, content).Path, theirs.Path)), &seen); err != nil || !reflect.DeepEqual(seen, rows) {
		t.Errorf("Python reads other rows than were written: %v", err)
	}
	if got := must(reading{dialect: CSV, settings: settings, split: 999}.read(t, restat(t, theirs))); !reflect.DeepEqual(got.rows, rows) {
		t.Error("Python's file reads as other rows than it wrote")
	}
}

func FuzzCutsChangeNothing(f *testing.F) {
	f.Add([]byte("a,\"b\"\"\r\n\"x,c\"d\r\n\n\"\",\"\"\r"), uint8(0), uint8(3))
	f.Add([]byte(strings.Repeat("\"a\r\n\",b\"\r\n", 20)), uint8(1), uint8(9))
	f.Add([]byte("#c\"\n a , \"b\\\"\" \n\xd6|\x81\n"), uint8(3), uint8(2))
	variants := []keys{
		{}, {"lineDelimiter": `\n`}, {"lineDelimiter": ";"},
		{"escapeChar": `\`, "csvReaderConfig": keys{"trimWhitespace": true, "useComments": true}},
		{"encoding": "GBK"}, {"encoding": "GBK", "fieldDelimiter": "|"}, {"fieldDelimiter": "ab", "lineDelimiter": `\r\n`},
	}
	f.Fuzz(func(t *testing.T, text []byte, variant, size uint8) {
		settings := keys{"allowRaggedRows": true}
		maps.Copy(settings, variants[int(variant)%len(variants)])
		how := reading{dialect: CSV, settings: settings, columns: []format.Selector{{Index: new(0)}, {Index: new(1)}}}
		if len(text) == 0 {
			return
		}
		file := saved(t, text)
		whole, wholeErr := how.read(t, file)
		how.split, how.chunk = int(size)+1, int(size)%7
		cut, cutErr := how.read(t, file)
		if cut.parts = whole.parts; (wholeErr == nil) != (cutErr == nil) || wholeErr == nil && !reflect.DeepEqual(whole, cut) {
			t.Fatalf("whole %v, %v; cut %v, %v", whole, wholeErr, cut, cutErr)
		}
	})
}

func FuzzBlocksAgreeWithLines(f *testing.F) {
	random := rand.New(rand.NewPCG(7, 8))
	for range 200 {
		text := make([]byte, random.IntN(300))
		for i := range text {
			text[i] = pick[byte](random, 'a', 'a', ',', ';', '"', '"', '\r', '\n')
		}
		f.Add(text)
	}
	var syntaxes []*syntax
	for _, ending := range []string{"", `\n`, ";"} {
		syntaxes = append(syntaxes, reading{dialect: CSV, settings: keys{"lineDelimiter": ending}}.decoder(f).(*decoder).syntax)
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		for _, s := range syntaxes {
			byLines := *s
			byLines.comment = 0xfe // makes the syntax go line by line
			if slices.Contains(text, byLines.comment) {
				return
			}
			if a, b := scanned(s, text), scanned(&byLines, text); a != b {
				t.Fatalf("in blocks %s, by lines %s", a, b)
			}
		}
	})
}

// scanned is all that a syntax finds in a text.
func scanned(s *syntax, text []byte) string {
	var t table
	s.split(text, &t)
	for i := range t.ends {
		t.ends[i] &^= codedBit
	}
	whole, _ := s.ending.Cut(text, false)
	end, inside := (&framer{syntax: s}).Scan(text[:whole], len(text)%2 == 0)
	return fmt.Sprint(t.ends, t.rows, slices.Compact(t.faults), end, inside)
}

func TestVectorsAgreeWithWords(t *testing.T) {
	random, n := rand.New(rand.NewPCG(3, 4)), newNeedles(',', '"', '\n', 0xac)
	for range 2000 {
		text := make([]byte, 4*blockSize)
		for i := range text {
			text[i] = byte(random.IntN(256))
		}
		var got, want [4]masks
		n.classifyBlocks(text, got[:])
		n.classifyWords(text, want[:])
		if part := text[:random.IntN(100)]; got != want || n.in(part) != n.inBytes(part) {
			t.Fatalf("they differ on %q", text)
		}
	}
}
