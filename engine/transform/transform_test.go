package transform

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/enginetest"
	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/engine/record"
)

func jobWith(transformers string) string {
	return `{"job": {"setting": {"errorLimit": {"record": -1}}, "content": [{"reader": {"name": "memreader"},
		"transformer": [` + transformers + `], "writer": {"name": "memwriter"}}]}}`
}

func schemaOf(t testing.TB, columns string) record.Schema {
	t.Helper()
	fields, err := record.ParseType("struct<" + columns + ">")
	if err != nil {
		t.Fatal(err)
	}
	return fields.Fields
}

// run takes rows written as "a|b;c|d", with ~ for null. It gives the output in that form, then the
// cause of each dirty record after a "!".
func run(t *testing.T, columns, input, transformers string) (string, enginetest.Result) {
	t.Helper()
	var rows [][]any
	for line := range strings.SplitSeq(input, ";") {
		var row []any
		for text := range strings.SplitSeq(line, "|") {
			if row = append(row, text); text == "~" {
				row[len(row)-1] = nil
			}
		}
		rows = append(rows, row)
	}
	writer, collected := enginetest.Collect()
	result := enginetest.Run(t, engine.Registry{
		Readers:      []engine.Plugin[engine.Reader]{enginetest.Rows(schemaOf(t, columns), rows)},
		Transformers: Plugins(), Writers: []engine.Plugin[engine.Writer]{writer},
	}, jobWith(transformers))
	var lines []string
	for _, row := range collected.Rows {
		lines = append(lines, strings.TrimSuffix(strings.ReplaceAll(fmt.Sprintf(strings.Repeat("%v|", len(row)), row...), "<nil>", "~"), "|"))
	}
	for _, dirty := range result.DirtyLines {
		lines = append(lines, "!"+dirty.Cause)
	}
	return strings.Join(lines, ";"), result
}

func dx(name string, paras ...string) string {
	for i, para := range paras {
		paras[i] = string(record.AppendQuoted(nil, []byte(para)))
	}
	return fmt.Sprintf(`{"name": "dx_%s", "parameter": {"columnIndex": 0, "paras": [%s]}}`, name, strings.Join(paras, ","))
}

func expr(parameters string) string { return `{"name": "expr", "parameter": {` + parameters + `}}` }

func set(expression string) string { return expr(fmt.Sprintf(`"set": {"a": %q}`, expression)) }

func TestTransformers(t *testing.T) {
	for _, c := range []struct{ columns, input, transformers, want string }{
		{"a:string", "dataxTest;da;d;~;中文字符串;a😀bc;abc😀", dx("substr", "2", "2"), "ta;;~;字符;😀b;c;!text-too-short"},
		{"a:bigint", "1234567890123", dx("substr", "9", "100"), "0123"},
		{"a:string", "dataxTest;dat;~;abcde😀z", dx("replace", "2", "4", "****"), "da****est;da****;~;ab****z"},
		{"a:string", "7;~;abcdefg;中文;abcd😀", dx("pad", "L", "5", "xy"), "xyxy7;xyxyx;abcde;xyx中文;xabcd"},
		{"a:string", "7", dx("pad", "r", "3", "零"), "7零零"},
		{"a:string", "abc;~", dx("digest", "MD5", "toUpperCase"), "900150983CD24FB0D6963F7D28E17F72;D41D8CD98F00B204E9800998ECF8427E"},
		{"a:string", "abc", dx("digest", "sha1", "toLowerCase"), "a9993e364706816aba3e25717850c26c9cd0d89d"},
		{"a:string", "10;1.000;-0.5;~;x", dx("map", "/", "3"), "3.33;0.333;-0.2;~;!not-a-number"},
		{"a:bigint", "9223372036854775807", dx("map", "+", "0.10"), "9223372036854775807.10"},
		{"a:string", "1.5;1e5000", dx("map", "^", "2"), "2.25;!out-of-range"},
		{"a:string", "abc;xabc;~", dx("filter", "like", `\p{Lower}b.`), "xabc;~"},
		{"a:string", "中文;a;~", dx("filter", "NOT LIKE", `[\u4e00-\u9fa5]+`), "中文"},
		{"a:bigint", "9007199254740993;9007199254740992;~", dx("filter", ">", "9007199254740992"), "9007199254740992;~"},
		{"a:string", "9;1", dx("filter", ">", "10"), "1"},
		{"a:json", "9;11", dx("filter", ">", "10"), "9"},
		{"a:int", "1;~", dx("filter", "=", "NULL"), "1"},
		{"a:int", "1;2;~", dx("filter", "!=", "1"), "1"},
		{"a:float", "0.1;0.2", dx("filter", "==", "0.1"), "0.2"},
		{"a:timestamp", "1970-01-01 08:00:00;1970-01-01 08:00:02", dx("filter", "<", "1000"), "1970-01-01 08:00:02"},
		{"a:date", "2024-01-01;2024-01-02", dx("filter", ">=", "2024-01-02"), "2024-01-01"},
		{"a:int,b:string", "x|long;1|long", `{"name": "dx_substr", "parameter": {"column": "B", "paras": [0, 2]}}`, "1|lo;!not-a-number"},

		{"a:bigint", "4611686018427387903;4611686018427387904;~", set("a * 2 + 1"), "9223372036854775807;~;!out-of-range"},
		{"a:bigint", "9223372036854775807", set("decimal(a) * 2"), "18446744073709551614"},
		{"a:decimal(38,2)", "123456789012345678901234567890.10", set("a + 0.2"), "123456789012345678901234567890.30"},
		{"a:int", "4;3;0", set("10 / a"), "2.5;3.333333333333333333;!division-by-zero"},
		{"a:int", "0;-2;~", set("a != 0 ? abs(10 / a) : -1"), "-1;5;~"},
		{"a:double", "2.675;1e308", set("round(a * 1.0 + a - a, 2)"), "2.68;!out-of-range"},
		{"a:string", " Ab ;~", set("upper(trim(a ?? 'none')) + '-' + string(len(a) ?? 0)"), "AB-4;NONE-0"},
		{"a:string", "中文字;x", set("replace(substr(a, 1, 5), '字', md5('')) + substr(a, 0, 1)"), "文d41d8cd98f00b204e9800998ecf8427e中;x"},
		{"a:string", "02/01/2024;x", set("string(date(a, 'dd/MM/yyyy'), 'yyyyMMdd')"), "20240102;!not-a-date"},
		{"a:int", "1;2;5;~", expr(`"filter": "a in 1..3 or a == nil", "drop": "a in [2, 7]"`), "1;~"},
		{"a:int", "1;5;~", expr(`"filter": "not (a > 2)"`), "1"},
		{"a:date", "2024-01-01;2024-01-03", expr(`"filter": "a > '2024-01-02' && string(a) matches '^2024'"`), "2024-01-03"},
		{"单价:decimal(5,2),`n o`:int", "1.25|3", expr(`"set": {"z": "单价 * column('n o') * 1.0", "b": {"value": "z + $env['n o']", "type": "decimal(6,4)"}}`), "1.25|3|3.750|6.7500"},
	} {
		if got, result := run(t, c.columns, c.input, c.transformers); got != c.want {
			t.Errorf("%s on %s:\n got %s\nwant %s\n%v", c.transformers, c.input, got, c.want, result.Error)
		}
	}
}

func TestFaultsComeBeforeTheRun(t *testing.T) {
	for transformers, want := range map[string]string{
		dx("substr", "-1", "2"): "whole number", dx("substr", "1"): "takes 2 paras", dx("pad", "l", "3", ""): "pad is empty",
		dx("digest", "crc", "toLowerCase"): "md5", dx("map", "/", "0"): "division by zero", dx("map", "^", "0.5"): "whole number",
		dx("filter", "like", "a(?!b)"): "lookahead", dx("filter", "like", `(a)\1`): "back reference", dx("filter", "like", "a*+"): "possessive",
		dx("filter", "like", "[a-z&&b]"): "intersection", dx("filter", "like", "a)(b"): "regexp", dx("filter", ">", "x"): "not a number",
		`{"name": "dx_pad", "parameter": {"columnIndex": 2, "paras": ["l", "1", "x"]}}`: "no column 2",
		set("nme"): `did you mean "name"`, set("name > 3"): "do not go together", set("a +"): "unexpected", set("1 / 0"): "division by zero",
		set("sum([a])"): "no function sum", set("substr(name)"): "substr(text,start", expr(`"filter": "a"`): "true or false", expr(""): "needs filter",
		`{"name": "dx_groovy", "parameter": {"code": "record.setColumn(3, new StringColumn(md5(record.getColumn(3).asString())))"}}`: "md5(column(3))",
	} {
		_, result := run(t, "a:int,name:string", "1|x", transformers)
		if result.ExitCode != 2 || result.Records.Read != 0 || !strings.Contains(fmt.Sprint(result.Error), want) {
			t.Errorf("%s: exit %d, %v; want %q", transformers, result.ExitCode, result.Error, want)
		}
	}
}

func TestComputedValuesStayOutOfTheReport(t *testing.T) {
	got, result := run(t, "a:string", "secret", expr(`"set": {"n": {"value": "a", "type": "int"}, "a": "md5(a)"}`))
	if shown := fmt.Sprintf("%+v %s", *result.Report, result.Log); got != "!not-a-number" || strings.Contains(shown, "secret") {
		t.Errorf("got %s, and %s", got, shown)
	}
}

func bound(t testing.TB, columns, transformer string) (engine.Transformer, engine.Effect) {
	t.Helper()
	spec := job.Parse("job.json", []byte(jobWith(transformer)), job.Options{}).Entries[0].Transformers[0]
	plugins := Plugins()
	settings := plugins[slices.IndexFunc(plugins, func(p engine.Plugin[engine.Transformer]) bool { return p.Names[0] == spec.Name })].Settings()
	spec.Params.Decode(settings)
	made := settings.New(spec.Params, &engine.Env{})
	effect, err := made.Bind(schemaOf(t, columns))
	if err != nil {
		t.Fatal(err)
	}
	return made, effect
}

func TestEffect(t *testing.T) {
	_, effect := bound(t, "a:int,b:int,c:int,d:int", expr(`"drop": "d > 1", "set": {"new": "a", "c": "new / 2"}`))
	if got := fmt.Sprint(effect.Reads, effect.Changes, effect.Out); got != "[3 0] [2] [{a int} {b int} {c number} {d int} {new bigint}]" {
		t.Error(got)
	}
}

func TestArithmeticAgreesWithBig(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	random := func() (exact, *big.Rat) {
		text := string(exact{small: int64(r.Uint64()) >> r.IntN(64), scale: r.Int32N(1 + r.Int32N(22))}.append(nil))
		n, _ := parseExact([]byte(text))
		rational, _ := new(big.Rat).SetString(text)
		return n, rational
	}
	for range 20000 {
		a, x := random()
		b, y := random()
		check := func(operator string, got exact, want *big.Rat, rounded bool) {
			if rounded {
				want.SetString(want.FloatString(int(got.scale)))
			}
			if value, _ := new(big.Rat).SetString(string(got.append(nil))); value.Cmp(want) != 0 || a.compare(b) != x.Cmp(y) {
				t.Fatalf("%s %s %s: got %s", a.append(nil), operator, b.append(nil), got.append(nil))
			}
		}
		for operator, want := range map[string]*big.Rat{"+": new(big.Rat).Add(x, y), "-": new(big.Rat).Sub(x, y), "*": new(big.Rat).Mul(x, y)} {
			got, _ := exactOperators[operator](a, b)
			check(operator, got, want, false)
		}
		if got, p := a.divide(b, r.Int32N(5)); p == nil {
			check("/", got, new(big.Rat).Quo(x, y), true)
		}
	}
}

func BenchmarkApply(b *testing.B) {
	const rows = 3000
	for name, transformer := range map[string]string{
		"substr": dx("substr", "0", "6"), "replace": dx("replace", "4", "8", "****"), "pad": dx("pad", "l", "24", "-"),
		"filter": dx("filter", "=", "x"), "expr": expr(`"filter": "n < 9000", "set": {"n": "n * 2 + 1"}`),
	} {
		b.Run(name, func(b *testing.B) {
			made, _ := bound(b, "a:string,n:bigint", transformer)
			var source, batch record.Batch
			text, numbers := source.NewColumn(stringType, rows), source.NewColumn(record.Type{Kind: record.Int64}, rows)
			for row := range rows {
				text.SetText(row, []byte("0123456789abcdef"))
				numbers.Ints[row] = int64(row)
			}
			origins := make([]record.Origin, rows)
			for b.Loop() {
				batch.Reset()
				batch.Origins, batch.Columns = origins, append(batch.Columns, text, numbers)
				if err := made.Apply(&batch); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*rows), "ns/row")
		})
	}
}
