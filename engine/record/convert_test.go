package record

import (
	"encoding/json"
	"strings"
	"testing"
	"time"
)

func mustType(t testing.TB, name string) Type {
	t.Helper()
	parsed, err := ParseType(name)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func east8() Defaults { return Defaults{Zone: NewZone(time.FixedZone("GMT+8", 8*3600))} }

// texts makes a batch with one String column. The padding lets every value take the quick paths.
func texts(padding string, values ...string) (*Batch, *Column) {
	b := &Batch{Origins: make([]Origin, len(values))}
	c := b.NewColumn(stringType, len(values))
	c.Data = append(c.Data, padding...)
	for row, v := range values {
		c.SetText(row, []byte(v))
	}
	c.Data = append(c.Data, padding...)
	return b, c
}

const roomy = "12.45678-0123456789.1234"

func convert(t testing.TB, b *Batch, in *Column, to Type, opts Options, d Defaults) *Column {
	t.Helper()
	c, err := NewConverter("c", in.Type, to, opts, d)
	if err != nil {
		t.Fatal(err)
	}
	return c.Convert(b, in)
}

// outcome is a row as JSON, or "!" and the cause and message of its reject.
func outcome(b *Batch, c *Column, row int) string {
	for _, r := range b.Rejects {
		if r.Origin == row {
			return "!" + string(r.Cause) + ": " + r.Message
		}
	}
	return string(AppendJSON(nil, c, row))
}

type conversionCase struct {
	types string // a chain of types that the text goes through; the options apply to the last step
	opts  Options
	pairs []string // texts, each with its JSON, or "!" and a part of its reject
}

func runCases(t *testing.T, cases []conversionCase) {
	t.Helper()
	for _, c := range cases {
		for i := 0; i < len(c.pairs); i += 2 {
			for _, padding := range []string{"", roomy} {
				b, column := texts(padding, c.pairs[i])
				chain := strings.Split(c.types, " > ")
				for step, name := range chain {
					opts := Options{}
					if step == len(chain)-1 {
						opts = c.opts
					}
					column = convert(t, b, column, mustType(t, name), opts, east8())
				}
				got, want := outcome(b, column, 0), c.pairs[i+1]
				if got != want && (want[0] != '!' || got[0] != '!' || !strings.Contains(got, want[1:])) {
					t.Errorf("%q > %s %+v: got %s, want %s", c.pairs[i], c.types, c.opts, got, want)
				}
			}
		}
	}
}

func TestNumbers(t *testing.T) {
	runCases(t, []conversionCase{
		{"bigint", Options{}, []string{
			"", "null", " \t", "null", " 12 ", "12", "1.0", "1", "1e3", "1000", "+7", "7", "007", "7", "1500e-2", "15", "0e999999999999", "0",
			"1.5", "!inexact", "0x10", "!not-a-number", "-", "!not-a-number", ".", "!not-a-number", "1.2.3", "!not-a-number", "NaN", "!NaN",
			"9223372036854775807", "9223372036854775807", "-9223372036854775808", "-9223372036854775808",
			"9223372036854775808", "!out-of-range", "18446744073709551617", "!out-of-range", "1e999999999999", "!out-of-range",
			"1,000", "!decimalSeparator", "1.234,5", "!decimalSeparator",
		}},
		{"tinyint", Options{}, []string{"127", "127", "-128", "-128", "128", "!out-of-range", "-129", "!out-of-range"}},
		{"bigint > int", Options{}, []string{"-2147483648", "-2147483648", "2147483648", "!out-of-range"}},
		{"int", Options{Round: true}, []string{"1.5", "2", "-2.5", "-3", "0.04", "0"}},
		{"boolean", Options{}, []string{"TRUE", "true", " False", "false", "1", "true", "0", "false", "", "null", "yes", "!boolean", "2", "!boolean"}},
		{"decimal(18,2)", Options{}, []string{"1234567890123456.78", "1234567890123456.78", "12345678901234567", "!out-of-range", "1.005", "!inexact", "-.5", "-0.50"}},
		{"decimal(12,4)", Options{}, []string{"4.5", "4.5000", "-4.500", "-4.5000", "1.50000000", "1.5000", "1e-4", "0.0001"}},
		{"decimal(3,2)", Options{Round: true}, []string{"1.005", "1.01", "9.995", "!out-of-range"}},
		{"decimal(9,2)", Options{DecimalSeparator: ","}, []string{"1.234,5", "1234.50", "1 234", "1234.00", "0,5", "0.50", "1.5", "!decimalSeparator", "0.125", "!decimalSeparator"}},
		{"decimal(9,2)", Options{DecimalSeparator: "."}, []string{"1,234.5", "1234.50", "1,23", "!decimalSeparator", "1234,567", "!decimalSeparator"}},
		{"decimal(9,2) > string", Options{DecimalSeparator: ","}, []string{"1234.5", `"1234,50"`}},
		{"double", Options{}, []string{
			"1", "1.0", "-0", "-0.0", "1e7", "1.0E7", "0.00012", "1.2E-4", "1e23", "1.0E23", "nan", `"NaN"`, "-Infinity", `"-Infinity"`,
			"9007199254740993", "!inexact", "9007199254740994", "9.007199254740994E15", "1e400", "!out-of-range", "1e-400", "!out-of-range",
			"0.1234567890123456789", "0.12345678901234568", "0x1p2", "!not-a-number",
		}},
		{"float", Options{}, []string{"0.1", "0.1", "16777217", "!inexact", "1e39", "!out-of-range"}},
		{"double > float", Options{}, []string{"0.1", "0.1", "16777217", "!inexact", "1e39", "!out-of-range", "1e-60", "!out-of-range", "NaN", `"NaN"`}},
		{"float > decimal(9,3)", Options{}, []string{"0.1", "0.100"}},
		{"bigint > double", Options{}, []string{"9007199254740993", "!inexact"}},
		{"number", Options{}, []string{"1.10", "1.10", "+007.", "7", "-.5E+3", "-0.5E+3", "00", "0", "inf", `"Infinity"`}},
		{"number > double", Options{}, []string{"1.10", "1.1", "0.1234567890123456789", "!inexact"}},
		{"boolean > decimal(3,1)", Options{}, []string{"true", "1.0"}},
	})
}

func TestTimes(t *testing.T) {
	index := Options{FromIndex: true, Format: "strict_date_optional_time||epoch_millis"}
	runCases(t, []conversionCase{
		{"timestamp", Options{}, []string{
			"2024-01-02 03:04:05.678", `"2024-01-02T03:04:05.678"`, "2024-01-02T03:04:05Z", `"2024-01-02T11:04:05"`,
			"2024/1/2 3:04", `"2024-01-02T03:04:00"`, "2024年1月2日 3时4分5秒", `"2024-01-02T03:04:05"`, "20240102", `"2024-01-02T00:00:00"`,
			"20240102030405", `"2024-01-02T03:04:05"`, "2024.01.02", `"2024-01-02T00:00:00"`, " ", "null",
			"2024-01-02 03:04:05.1234567890", `"2024-01-02T03:04:05.123456789"`, "2024-01-02 03:04:05.1234567891", "!nanoseconds",
			"2024-02-30", "!no such day", "2023-02-29 00:00:00", "!no such day", "2024-01-02 24:00:00", "!no such day", "0000-00-00", "!not-a-date",
			"2024-01-02 03:04:05 x", "!not-a-date", "02/01/2024", "!format", "1700000000", "!format", "1701011200000", "!format", "2024", "!format",
		}},
		{"date", Options{}, []string{"2024-01-02 00:00:00", `"2024-01-02"`, "2024-01-02 00:00:01", "!midnight", "2024-01-01T16:00:00Z", `"2024-01-02"`, "2024-01-02T00:00:00Z", "!midnight"}},
		{"timestamp > date", Options{Round: true}, []string{"1969-12-31 23:00:00", `"1969-12-31"`}},
		{"instant", Options{Zone: "America/New_York"}, []string{
			"2024-03-10 02:30:00", "!skipped", "2024-11-03 01:30:00", `"2024-11-03T05:30:00Z"`, "2024-03-10 02:30:00+01:00", `"2024-03-10T01:30:00Z"`,
		}},
		{"timestamp > string", Options{Zone: "America/New_York", Format: "epoch_second"}, []string{"2024-03-10 02:30:00", "!skipped"}},
		{"instant > string", Options{}, []string{"2031-03-04T05:06:07.5Z", `"2031-03-04 13:06:07.5"`, "", "null"}},
		{"bigint > instant", Options{}, []string{"-1", `"1969-12-31T23:59:59.999Z"`, "1700000000000000", "!epoch_second"}},
		{"bigint > instant", Options{Format: "yyyy-MM-dd HH:mm:ss"}, []string{"1000", `"1970-01-01T00:00:01Z"`}},
		{"bigint > date", Options{Format: "yyyyMMdd"}, []string{"20310304", `"2031-03-04"`, "2031034", "!format"}},
		{"instant > bigint", Options{}, []string{"1969-12-31T23:59:59.999Z", "-1", "1970-01-01T00:00:00.0005Z", "!inexact"}},
		{"date > int", Options{Format: "basic_date"}, []string{"2031-03-04", "20310304"}},
		{"json > date", Options{FromIndex: true, Format: "basic_date"}, []string{`"20310304"`, `"2031-03-04"`, "20310304", `"2031-03-04"`}},
		{"json > timestamp", Options{}, []string{"20240102", `"1970-01-01T13:37:20.102"`, `"20240102"`, `"2024-01-02T00:00:00"`}},
		{"json > timestamp", index, []string{`"2024-01-02T03:04:05"`, `"2024-01-02T11:04:05"`, "2024", `"2024-01-01T08:00:00"`, `"1700000000000"`, `"2023-11-15T06:13:20"`}},
		{"json > date", index, []string{`"2024-01-02"`, `"2024-01-02"`, "1704153600000", `"2024-01-02"`, `"2024-01-01T16:00:00Z"`, `"2024-01-02"`, `"2024-01-02T01:00"`, "!midnight"}},
		{"timestamp > string", Options{Format: "strict_date_optional_time"}, []string{"2024-01-02 03:04:05.000001", `"2024-01-02T03:04:05.000001+08:00"`}},
		{"instant > string", Options{Format: "date_time"}, []string{"2024-01-02 03:04:05.000001", `"2024-01-02T03:04:05.000001+08:00"`}},
		{"timestamp", Options{Format: "dd/MM/yyyy[ HH:mm]||d MMM yy h:mm a"}, []string{
			"02/01/2024", `"2024-01-02T00:00:00"`, "2/1/2024 03:04", `"2024-01-02T03:04:00"`, "2 JAN 99 12:05 am", `"1999-01-02T00:05:00"`,
			"02/01/24", "!format", "2024-01-02", "!format", "31/04/2024", "!no such day",
		}},
		{"instant", Options{Format: "EEE MMM dd HH:mm:ss z yyyy"}, []string{
			"Tue Jan 02 03:04:05 GMT+01:00 2024", `"2024-01-02T02:04:05Z"`, "Tue Jan 02 03:04:05 Asia/Tokyo 2024", `"2024-01-01T18:04:05Z"`,
			"Wed Jan 02 03:04:05 UTC 2024", "!no such day", "Tue Jan 02 03:04:05 CST 2024", "!format",
		}},
		{"date", Options{Format: "week_date||ordinal_date"}, []string{"2020-W53-5", `"2021-01-01"`, "2024-366", `"2024-12-31"`, "2023-366", "!no such day"}},
	})
}

func TestJSONAndNested(t *testing.T) {
	runCases(t, []conversionCase{
		{"json", Options{}, []string{` {"a": 1} `, `{"a": 1}`, "[1,\n2]", "[1,2]", "null", "null", "{", "!not-json", "1 2", "!not-json"}},
		{"json > bigint", Options{}, []string{"9007199254740993", "9007199254740993", `"5"`, "5", `""`, "null", "true", "1", "5.9", "!inexact", "[1]", "!wrong-shape"}},
		{"json > double", Options{DecimalSeparator: ","}, []string{"1.234", "1.234", `"1,5"`, "1.5"}},
		{"json > string", Options{}, []string{"12", `"12"`, `"a\n\u4e2d"`, `"a\n中"`, `{"a":1}`, `"{\"a\":1}"`, `"\ud800"`, "!surrogate"}},
		{"json > binary > string", Options{}, []string{`"5Lit"`, `"中"`, `"/w=="`, "!encoding", `"*"`, "!base64"}},
		{"varchar(2)", Options{}, []string{"中文", `"中文"`, "abc", "!too-long"}},
		{"array<decimal(4,1)>", Options{}, []string{`[1, "2.5", null]`, "[1.0,2.5,null]", "7", "[7.0]", "[]", "[]", "[1,0.25]", "!in element", "[[1]]", "!wrong-shape"}},
		{"int > array<string>", Options{}, []string{"7", `["7"]`}},
		{"map<int,array<date>>", Options{}, []string{`{"01":["2024/1/2"],"2":null}`, `{"1":["2024-01-02"],"2":null}`, `{"1":[],"01":[]}`, "!twice", `{"":[]}`, "!blank", "[]", "!object"}},
		{"struct<a:int,Bb:string>", Options{}, []string{`{"BB":1,"a":"2"}`, `{"a":2,"Bb":"1"}`, "{}", `{"a":null,"Bb":null}`, `{"c":1}`, "!lacks", `{"a":1,"A":2}`, "!twice"}},
		{"struct<a:instant> > map<string,timestamp>", Options{}, []string{`{"a":"2024-01-02 03:04:05"}`, `{"a":"2024-01-02T03:04:05"}`}},
	})
}

func TestRowsKeepTheirPlaces(t *testing.T) {
	for name, values := range map[string][2][]string{
		"array<int>":    {{"[1]", `[2,"x",3]`, "[]", "", "[4,5]"}, {"[1]", "!", "[]", "null", "[4,5]"}},
		"struct<a:int>": {{`{"a":1}`, `{"a":2,"b":3}`, "3", `{"a":4}`}, {`{"a":1}`, "!", "!", `{"a":4}`}},
		"string":        {{`"a"`, `"b\t"`, "1", `"c"`, `"\\"`}, {`"a"`, `"b\t"`, `"1"`, `"c"`, `"\\"`}},
		"number":        {{"1", `"+2"`, `"x"`, "3.0", `"04"`}, {"1", "2", "!", "3.0", "4"}},
	} {
		b, in := texts(roomy, values[0]...)
		out := convert(t, b, convert(t, b, in, jsonType, Options{}, east8()), mustType(t, name), Options{}, east8())
		for row, want := range values[1] {
			if got := outcome(b, out, row); got != want && (want != "!" || got[0] != '!') {
				t.Errorf("%s row %d: got %s, want %s", name, row, got, want)
			}
		}
	}
}

func TestAbsentAndDroppedRowsAreLeftAlone(t *testing.T) {
	b, in := texts(roomy, "x", "x", "1")
	in.Nulls[0], in.Spans[1] = Absent, Span{900, 999}
	b.Filter(1)
	out := convert(t, b, in, Type{Kind: Int32}, Options{}, Defaults{})
	if out.Nulls[0] != Absent || out.Ints[2] != 1 || len(b.Rejects) != 0 {
		t.Errorf("got %+v, rejects %v", out, b.Rejects)
	}
}

func TestZoneIsUsedOnlyToCross(t *testing.T) {
	d := east8()
	b, in := texts("", "2024-01-02 03:04:05")
	wall := convert(t, b, in, Type{Kind: Timestamp}, Options{}, d)
	if convert(t, b, wall, stringType, Options{}, d); d.Zone.Used() {
		t.Error("a wall clock used the zone")
	}
	if convert(t, b, wall, instantType, Options{}, d); !d.Zone.Used() {
		t.Error("an instant did not use the zone")
	}
}

func TestJobFormatsAndEncoding(t *testing.T) {
	d := Defaults{DateFormat: "yyyy-dd-MM[ HH:mm:ss.S]", Encoding: "GBK"}
	b, in := texts("", "2024-02-02 00:00:00.0", "2024-03-04 00:00:00.0")
	dates := convert(t, b, in, Type{Kind: Date}, Options{}, d)
	if got := outcome(b, dates, 1) + outcome(b, convert(t, b, dates, stringType, Options{}, d), 1); got != `"2024-04-03""2024-03-04 00:00:00.0"` {
		t.Errorf("got %s", got)
	}
	b, in = texts("", "中", "😀")
	raw := convert(t, b, in, Type{Kind: Bytes}, Options{}, d)
	if string(raw.Text(0)) != "\xd6\xd0" || !b.Dropped(1) || outcome(b, convert(t, b, raw, stringType, Options{}, d), 0) != `"中"` {
		t.Errorf("got %q, rejects %v", raw.Text(0), b.Rejects)
	}
}

func TestDateOnly(t *testing.T) {
	for values, want := range map[string]bool{"2024-01-02||2024/1/3": true, "2024-01-02|2024-01-03 00:00:00": false, "|": false} {
		if _, in := texts("", strings.Split(values, "|")...); DateOnly(in, Options{}, Defaults{}) != want {
			t.Errorf("%q: want %v", values, want)
		}
	}
}

func TestImpossibleConversions(t *testing.T) {
	for _, c := range []struct {
		from, to string
		opts     Options
	}{
		{"date", "boolean", Options{}}, {"array<int>", "int", Options{}}, {"int", "binary", Options{}}, {"array<int>", "map<string,int>", Options{}},
		{"string", "date", Options{Format: "YYYY-MM-dd"}}, {"string", "date", Options{Format: "yyyy-MM-ddTHH"}}, {"string", "array<date>", Options{Zone: "Local"}},
	} {
		if _, err := NewConverter("c", mustType(t, c.from), mustType(t, c.to), c.opts, Defaults{}); err == nil {
			t.Errorf("%+v was accepted", c)
		}
	}
}

func TestTypeNames(t *testing.T) {
	for name, want := range map[string]string{
		"LONG": "bigint", "Decimal": "decimal(38,18)", "char( 3 )": "varchar(3)", "timestamp with local time zone": "instant",
		"STRUCT< Id : int, `a:b`:map<string, array<decimal(5)>>>": "struct<Id:int,`a:b`:map<string,array<decimal(5,0)>>>",
	} {
		parsed := mustType(t, name)
		var back Type
		if saved, err := json.Marshal(parsed); err != nil || json.Unmarshal(saved, &back) != nil || back.String() != want {
			t.Errorf("%s: got %s, want %s", name, back, want)
		}
	}
	for _, name := range []string{"", "uniontype<int>", "decimal(39,0)", "array", "map<int>", "struct<a:int,a:int>", "int x"} {
		if _, err := ParseType(name); err == nil {
			t.Errorf("%q was accepted", name)
		}
	}
}

func BenchmarkConvert(b *testing.B) {
	for name, sample := range map[string][]string{
		"int": {"7", "-1234", "567890"}, "bigint": {"1234567890123456789"}, "double": {"0.25", "1234.567"}, "decimal(12,2)": {"19.90", "123456.78"},
		"date": {"2024-01-02"}, "timestamp": {"2024-01-02 03:04:05"}, "instant": {"2024-01-02 03:04:05.678"},
	} {
		var values []string
		for i := range 3000 {
			values = append(values, sample[i%len(sample)])
		}
		source, text := texts(roomy, values...)
		typed := convert(b, source, text, mustType(b, name), Options{}, east8())
		for way, pair := range map[string][2]*Column{"parse": {text, typed}, "print": {typed, text}} {
			b.Run(way+"/"+name, func(b *testing.B) {
				c, _ := NewConverter("c", pair[0].Type, pair[1].Type, Options{}, east8())
				var batch Batch
				for b.Loop() {
					batch.Reset()
					c.Convert(&batch, pair[0])
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(values)), "ns/value")
			})
		}
	}
}
