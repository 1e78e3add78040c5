package record

import (
	"encoding/json"
	"math"
	"math/big"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
)

func seeded() *rand.Rand { return rand.New(rand.NewPCG(1, 2)) }

var plainNumber = regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?$`)

// checkNumber compares the conversions of one text with math/big and strconv.
func checkNumber(t *testing.T, text string, precision, scale int) {
	t.Helper()
	as := func(to Type) (*Column, string) {
		b, in := texts(roomy, text)
		out := convert(t, b, in, to, Options{}, Defaults{})
		got := outcome(b, out, 0)
		b, in = texts("", text)
		if careful := outcome(b, convert(t, b, in, to, Options{}, Defaults{}), 0); careful != got {
			t.Fatalf("%q as %s: the quick path gives %s, the other %s", text, to, got, careful)
		}
		return out, got
	}
	_, integer := as(Type{Kind: Int64})
	_, decimal := as(Type{Kind: Decimal, Precision: precision, Scale: scale})
	_, number := as(Type{Kind: Number})
	if number[0] != '!' && !json.Valid([]byte(number)) {
		t.Fatalf("%q as a number is %s", text, number)
	}
	if !plainNumber.MatchString(text) {
		return
	}
	exact, _ := new(big.Rat).SetString(text)
	if fits := exact.IsInt() && exact.Num().IsInt64(); fits == (integer[0] == '!') || fits && integer != exact.Num().String() {
		t.Fatalf("%q as bigint: %s", text, integer)
	}
	scaled := new(big.Rat).Mul(exact, new(big.Rat).SetInt(new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil)))
	fits := scaled.IsInt() && len(new(big.Int).Abs(scaled.Num()).String()) <= precision
	if fits == (decimal[0] == '!') || fits && decimal != exact.FloatString(scale) {
		t.Fatalf("%q as decimal(%d,%d): %s", text, precision, scale, decimal)
	}
	for _, kind := range []Kind{Float32, Float64} {
		out, got := as(Type{Kind: kind})
		want, err := strconv.ParseFloat(text, floatSize(kind))
		mayBeDirty := err != nil || want == 0 && exact.Sign() != 0 || exact.IsInt() && exact.Cmp(new(big.Rat).SetFloat64(want)) != 0
		if got[0] == '!' && !mayBeDirty || got[0] != '!' && out.Floats[0] != want {
			t.Fatalf("%q as %s: %s", text, kind, got)
		}
	}
}

func TestNumbersAgreeWithBig(t *testing.T) {
	r := seeded()
	digits := func() string {
		text := make([]byte, r.IntN(1+r.IntN(24)))
		for i := range text {
			text[i] = "000123456789"[r.IntN(12)]
		}
		return string(text)
	}
	pick := func(options ...string) string { return options[r.IntN(len(options))] }
	for range 20000 {
		precision := 1 + r.IntN(MaxPrecision)
		text := pick("", "", "-", "+") + digits() + pick("", ".", ".", ".", "/") + digits() + pick("", "", "", "", "e3", "E-2", ".")
		checkNumber(t, text, precision, r.IntN(precision+1))
	}
}

func TestFloatsPrintTheirShortestDigits(t *testing.T) {
	r := seeded()
	for range 50000 {
		limit := int64(pow10[1+r.IntN(17)])
		for _, v := range []float64{math.Float64frombits(r.Uint64()), float64(r.Int64N(2*limit)-limit) / floatPow10[r.IntN(20)]} {
			text := string(appendFloat(nil, v, 64))
			back, err := strconv.ParseFloat(text, 64)
			if err != nil || back != v && !math.IsNaN(v) ||
				!strings.ContainsAny(text, "EN") && strings.TrimSuffix(text, ".0") != strconv.FormatFloat(v, 'f', -1, 64) {
				t.Fatalf("%v prints as %s", v, text)
			}
		}
	}
}

func TestTimesAgreeWithTheTimePackage(t *testing.T) {
	r := seeded()
	for _, zone := range []string{"UTC", "Asia/Shanghai", "America/New_York", "Australia/Lord_Howe", "GMT-3:30"} {
		location, err := LoadZone(zone)
		if err != nil {
			t.Fatal(err)
		}
		var values []string
		var moments []time.Time
		for i := range 6000 {
			seconds := r.Int64N(7e9) - 2.5e9
			if i%4 == 0 {
				seconds = r.Int64N(3e11) - 6e10
			}
			at := time.Unix(seconds, r.Int64N(1e9)/int64(pow10[i%10])*int64(pow10[i%10])).In(location)
			moments, values = append(moments, at), append(values, at.UTC().Format(time.RFC3339Nano))
		}
		d := Defaults{Zone: NewZone(location)}
		b, in := texts("", values...)
		instants := convert(t, b, in, instantType, Options{}, d)
		walls := convert(t, b, instants, stringType, Options{}, d)
		again := convert(t, b, convert(t, b, walls, instantType, Options{}, d), stringType, Options{}, d)
		for row, at := range moments {
			want := at.Format("2006-01-02 15:04:05.999999999")
			if instants.Ints[row] != at.Unix() || string(walls.Text(row)) != want || string(again.Text(row)) != want {
				t.Fatalf("%v: got %s and %s", at, outcome(b, walls, row), outcome(b, again, row))
			}
		}
		for _, format := range []string{"epoch_millis", "epoch_second", "strict_date_optional_time_nanos", "basic_week_date_time", "ordinal_date_time", "EEEE, d MMMM uuuu h:m:s.SSSSSSSSS a Z"} {
			opts := Options{Format: format}
			back := convert(t, b, convert(t, b, instants, stringType, opts, d), instantType, opts, d)
			for row := range moments {
				if got := outcome(b, back, row); got != `"`+values[row]+`"` {
					t.Fatalf("%s by %s in %s: got %s", values[row], format, zone, got)
				}
			}
		}
	}
}

func TestQuotedTextReadsBack(t *testing.T) {
	r, alphabet := seeded(), []rune("aaaaaaaaaaaa \"\\\n\x00\x1f\x7f中😀")
	for range 5000 {
		text := make([]rune, r.IntN(40))
		for i := range text {
			text[i] = alphabet[r.IntN(len(alphabet))]
		}
		var back string
		if err := json.Unmarshal(AppendQuoted(nil, []byte(string(text))), &back); err != nil || back != string(text) {
			t.Fatalf("%q came back as %q, %v", string(text), back, err)
		}
	}
}

func FuzzNumber(f *testing.F) {
	f.Add("-12.50e3", uint8(20))
	f.Add("1,234.5", uint8(3))
	f.Fuzz(func(t *testing.T, text string, scale uint8) {
		checkNumber(t, text, MaxPrecision, int(scale%MaxPrecision))
	})
}

func FuzzDate(f *testing.F) {
	f.Add("2024-01-02T03:04:05.678+08:00")
	f.Add("2024年1月2日 3:04")
	f.Fuzz(func(t *testing.T, text string) {
		careful, fault := scanYearFirst([]byte(text))
		if quick, ok := scanISO([]byte(text)); ok && (fault != nil || quick != careful) {
			t.Fatalf("%q: %+v and %+v, %v", text, quick, careful, fault)
		}
		if want, err := time.Parse(time.RFC3339Nano, text); err == nil && fault == nil && careful.seconds != want.Unix() {
			t.Fatalf("%q: %+v", text, careful)
		}
	})
}

func FuzzPattern(f *testing.F) {
	f.Add("EEE, d MMM yyyy['T'HH:mm:ss.SSS] VV", "Tue, 2 Jan 2024 Asia/Tokyo")
	f.Add("yyMMddhhmmaXXX", "2401020304PM+08:00")
	f.Fuzz(func(t *testing.T, java, text string) {
		pattern, err := ParsePattern(java)
		if err != nil {
			return
		}
		if at, err := pattern.Parse([]byte(text), time.UTC); err == nil && len(pattern.Append(nil, at)) == 0 {
			t.Fatalf("%q prints nothing", java)
		}
	})
}

func FuzzType(f *testing.F) {
	f.Add("struct<a:map<int,array<decimal(5,2)>>,`b c`:varchar(3)>")
	f.Fuzz(func(t *testing.T, name string) {
		if parsed, err := ParseType(name); err == nil && !mustType(t, parsed.String()).Equal(parsed) {
			t.Fatalf("%q does not read back from %s", name, parsed)
		}
	})
}
