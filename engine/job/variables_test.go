package job_test

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice/sluice/engine/job"
)

var variables = map[string]string{
	"a": "A", "n": "3", "es.host": "h", "blank": " ", "quotes": `x", "y": "${a}\`, "list": `["$a", 1]`, "MM": "mine",
}

func TestVariables(t *testing.T) {
	file := filepath.Join(t.TempDir(), "value")
	if err := os.WriteFile(file, []byte("\ufefffrom file\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("FROM_ENV", "[1]")
	for value, want := range map[string]string{
		`"${a}-$a-$ab-${es.host}"`: `"A-A-$ab-h"`,
		`"$.a[0] ^x$ $ $1"`:        `"$.a[0] ^x$ $ $1"`,
		`"$${a} $${"`:              `"${a} ${"`,
		`"${quotes}"`:              `"x\", \"y\": \"${a}\\"`,
		`[${quotes}, ${n}, $n]`:    `["x\", \"y\": \"${a}\\",3,3]`,
		`${list}`:                  `["$a",1]`,
		`{"${a}": "${n}", $n: 1}`:  `{"A":"3","3":1}`,
		`${env:FROM_ENV}`:          `"[1]"`,
		`"${file:` + file + `}"`:   `"from file"`,
		`"${filetrans_di_src}.ok"`: `"${filetrans_di_src}.ok"`,
		`"${MM}"`:                  `"mine"`,
	} {
		j, _, s := decode(`"path": "p", "query": `+value, job.Options{Variables: variables})
		wantFaults(t, j.Faults())
		if string(s.Query) != want {
			t.Errorf("%s gave %s, want %s", value, s.Query, want)
		}
	}
}

func TestFaultsOfVariables(t *testing.T) {
	for parameters, want := range map[string]string{
		`"path": "/d/${day}"`:                      "j:2:9: P.path: ${day} is not defined; pass -D day=VALUE",
		`"path": "${es.hots}"`:                     "j:2:9: P.path: ${es.hots} is not defined; did you mean ${es.host}?",
		`"batchSize": $size, "path": "p"`:          "j:2:14: P.batchSize: ${size} is not defined",
		`"path": ["/d/${blank}/x"]`:                "j:2:10: P.path[0]: ${blank} is blank",
		`"path": "/d/$blank"`:                      "j:2:9: P.path: ${blank} is blank",
		`"path": "/d/${a"`:                         "j:2:9: P.path: a ${ is never closed",
		`"path": "${env:SLUICE_NOT_SET}"`:          "j:2:9: P.path: the environment variable SLUICE_NOT_SET is not set",
		`"path": "${file:no/such/file}"`:           "j:2:9: P.path: cannot fill in ${file:...}: open no/such/file",
		`"path": "${yyyymmdd}"`:                    "j:2:9: P.path: mm in ${yyyymmdd} is the minute",
		`"path": "${yyyy-MM-dd-1}"`:                "j:2:9: P.path: the offset in ${yyyy-MM-dd-1} needs a unit",
		`"config": {"A": 1, "$a": 2}, "path": "p"`: "j:2:20: P.config.A: this key is given twice",
	} {
		j, _, _ := decode(parameters, job.Options{Variables: variables})
		wantFaults(t, j.Faults(), want)
	}
	j, _, _ := decode(`"path": "`+strings.Repeat("$big", 1000)+`"`, job.Options{Variables: map[string]string{"big": strings.Repeat("x", 1<<20)}})
	wantFaults(t, j.Faults(), "j:2:9: P.path: variables add more than 8 MiB")
	j, _, _ = decode(`"path": "p"`, job.Options{Time: "07/10/2021"})
	wantFaults(t, j.Faults(), `j: --time "07/10/2021" is not a time`)
}

func TestTimeVariables(t *testing.T) {
	const base = "2021-07-10 08:00:00"
	for _, c := range []struct{ time, zone, form, want string }{
		{base, "", "yyyyMMdd-1d", "20210709"},
		{base, "", "yyyyMMdd-1M", "20210610"},
		{base, "", "yyyyMMddHHmmss-25m", "20210710073500"},
		{base, "", "yyyy-MM-dd HH:mm:ss+1w-2h", "2021-07-17 06:00:00"},
		{base, "", "yy年MM月", "21年07月"},
		{base, "", "yyyy-MM-01-1M", "2021-06-01"},
		{base, "", "timestamp", "1625875200"},
		{base, "", "timestamp-3600+1", "1625871601"},
		{base, "", "timestamp_ms-1d", "1625788800000"},
		{"2024/3/31", "", "yyyyMMdd-1M", "20240229"},
		{"20240229", "", "yyyyMMdd+1y", "20250228"},
		{"2021-07-10T20:00:00Z", "", "yyyyMMddHH", "2021071104"},
		{"2021-07-10T20:00:00+00:00", "UTC", "yyyyMMddHH", "2021071020"},
		{"2024-03-11 00:30", "America/New_York", "yyyyMMddHHmm-1d", "202403100030"},
	} {
		text := withSetting(`"dirtyFile": "${`+c.form+`}"`, `"common": {"column": {"timeZone": "${zone}"}}`)
		j := job.Parse("j", []byte(text), job.Options{Time: c.time, Variables: map[string]string{"zone": c.zone}})
		wantFaults(t, j.Faults())
		if j.DirtyFile != c.want || !j.Defaults.Zone.Used() {
			t.Errorf("%+v gave %s; zone used: %v", c, j.DirtyFile, j.Defaults.Zone.Used())
		}
	}
	if parse(withSetting("", "")).Defaults.Zone.Used() {
		t.Error("a job with no time variable used its zone")
	}
}

func TestParseParams(t *testing.T) {
	got, err := job.ParseParams(` -Dk=v  -Dk2='a b' "-Dq=x='1'" -D e= -Dsep=\t -Dj="{\"a\"}" -Ds=a\ b -D名=值 -Dk=last`)
	want := map[string]string{"k": "last", "k2": "a b", "q": "x='1'", "e": "", "sep": `\t`, "j": `{"a"}`, "s": "a b", "名": "值"}
	if err != nil || !maps.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
	for _, bad := range []string{"-Dpassword=a hunter2", "-Dk", "-D=v", "-Dk='hunter2", "-D"} {
		if _, err := job.ParseParams(bad); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gave %v", bad, err)
		}
	}
}
