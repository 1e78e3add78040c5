package job_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/engine/job"
)

const content = `"content": {"reader": {"name": "r"}, "writer": {"name": "w"}}`

// withSetting is a job with this setting block, and with more top-level keys if any.
func withSetting(setting, more string) string {
	return `{"job": {` + content + `, "setting": {` + setting + `}}, ` + more + `}`
}

// withParameters is a job whose reader's parameters start on line 2.
func withParameters(parameters string) string {
	return `{"job": {"content": [{"writer": {"name": "w"}, "reader": {"name": "r", "parameter": {` + "\n" + parameters + `}}}]}}`
}

func parse(text string) *job.Job { return job.Parse("j", []byte(text), job.Options{}) }

func messages(faults []*job.Fault) string {
	var lines []string
	for _, fault := range faults {
		lines = append(lines, strings.Replace(fault.Error(), "job.content[0].reader.parameter", "P", 1))
	}
	return strings.Join(lines, "\n")
}

// wantFaults checks that there are just these faults, each starting as given.
func wantFaults(t *testing.T, faults []*job.Fault, want ...string) {
	t.Helper()
	got := messages(faults)
	lines := strings.FieldsFunc(got, func(r rune) bool { return r == '\n' })
	if len(lines) != len(want) {
		t.Fatalf("got\n%s\nwant\n%s", got, strings.Join(want, "\n"))
	}
	for i := range want {
		if !strings.HasPrefix(lines[i], want[i]) {
			t.Errorf("got  %s\nwant %s", lines[i], want[i])
		}
	}
}

func TestFilesAsUsersSaveThemGiveTheSameJob(t *testing.T) {
	clean := `{"job": {"content": [{"reader": {"name": "r", "parameter": {"a": "x\ty//z", "b": [1]}}, "writer": {"name": "w"}}]}}`
	want := parse(clean).Entries[0].Fingerprint()
	for name, text := range map[string]string{
		"BOM":               "\ufeff" + clean,
		"CRLF":              strings.ReplaceAll(clean, ", ", ",\r\n"),
		"comments":          "// 头 it's “x” {\n" + strings.ReplaceAll(clean, ", ", `, /* " ${x} */ `) + "// end",
		"trailing commas":   strings.NewReplacer("}", ",}", "]", ",]").Replace(clean),
		"no outer braces":   "/* c */ " + clean[1:len(clean)-1] + ", // end",
		"pasted spaces":     strings.ReplaceAll(clean, " ", "\u00a0\u3000\u200b"),
		"a typed tab":       strings.ReplaceAll(clean, `\t`, "\t"),
		"content an object": strings.NewReplacer("[{", "{", "}]", "}").Replace(clean),
	} {
		t.Run(name, func(t *testing.T) {
			j := parse(text)
			wantFaults(t, append(j.Faults(), j.Warnings()...))
			if j.Entries[0].Fingerprint() != want {
				t.Error("the job differs from the clean one")
			}
		})
	}
}

func TestFaultsOfSyntaxAndEnvelope(t *testing.T) {
	for _, c := range []struct{ text, want string }{
		{" // nothing\n", "j: the job file is empty"},
		{"\ufeff{\"名字\": 1 \"b\": 2}", "j:1:10: expected a comma or }"},
		{"\"a\": 1\r\n\"b\": 2", "j:2:1: expected a comma or }"},
		{`{"a"： 1}`, "j:1:5: ： is a full-width or typographic character; type a plain :"},
		{`{“a”: 1}`, "j:1:2: “ is a full-width"},
		{"{\"a\": \"b”\n}", "j:1:9: this string ends with a full-width"},
		{`{'a': 'b'}`, "j:1:2: JSON has no single quotes"},
		{"{# note\n}", "j:1:2: a comment starts with //"},
		{`{job: 1}`, "j:1:2: keys and text need double quotes"},
		{`{"password": hunter2}`, "j:1:14: keys and text need double quotes"},
		{`{"a": 中}`, "j:1:7: keys and text need double quotes"},
		{`{"a": "\001"}`, "j:1:8: this backslash starts no JSON escape"},
		{`{"a": "\ud800"}`, "j:1:8: this backslash starts no JSON escape"},
		{"{\"a\": \"b\n}", "j:1:7: this string is not closed"},
		{`{"a": ${n`, "j:1:7: expected a variable"},
		{`{"a": 1,, }`, "j:1:9: a value is missing"},
		{`{"a": [1`, "j:1:9: the file ends before"},
		{`"a": {"b": 1`, "j:1:13: the file ends before"},
		{`{"a": 1}}`, "j:1:9: text follows the end"},
		{`{} /* x`, "j:1:4: this comment is never closed"},
		{"{\n\"a\": \"\xd6\xd0\"}", "j:2:7: the file is not UTF-8"},
		{"\xff\xfe{\x00}\x00", "j:1:1: the file is saved as UTF-16"},
		{strings.Repeat("[", 1<<20), "j:1:257: values are nested more than 256 deep"},
		{strings.Repeat(" ", job.MaxFileSize+1), "j: a job file may be at most 8 MiB"},
		{`[]`, "j:1:1: expected an object, not a list"},
		{`{}`, "j:1:1: job: is required"},
		{`{"Job": {}}`, `j:1:2: Job: unknown key; did you mean "job"?`},
		{`{"job": {"content": []}}`, "j:1:21: job.content: needs at least one value"},
		{`{"job": {"content": {"reader": {"name": "r"}}}}`, "j:1:21: job.content.writer: is required"},
		{`{"type": "job", "steps": []}`, "j:1:17: steps: this is a DataWorks job"},
		{`{"job": {"postHandler": {"a": 1}, ` + content + `}}`, "j:1:25: job.postHandler: is not supported. Run the hook"},
		{withParameters(`"a": 1, "a": 2`), "j:2:9: P.a: this key is given twice"},
		{withSetting("\n"+`"errorLimit": {"percentage": 2}`, ""), "j:2:30: job.setting.errorLimit.percentage: must be at most 1, not 2. The largest share"},
		{withSetting("\n"+`"speed": {"chanel": 2}`, ""), `j:2:11: job.setting.speed.chanel: unknown key; did you mean "channel"?`},
		{withSetting("", "\n"+`"common": {"column": {"timeZone": "Mars/Base"}}`), "j:2:35: common.column.timeZone: "},
		{withSetting("", "\n"+`"common": {"column": {"extraFormats": ["yyyy'"]}}`), "j:2:40: common.column.extraFormats[0]: "},
	} {
		t.Run(c.want, func(t *testing.T) {
			faults := parse(c.text).Faults()
			wantFaults(t, faults, c.want)
			if strings.Contains(messages(faults), "hunter2") {
				t.Error("the fault shows a password")
			}
		})
	}
}

func TestSettings(t *testing.T) {
	none := job.ErrorLimit{Record: new(int64)}
	perChannel := `"core": {"transport": {"channel": {"speed": {"byte": 100, "record": 10}, "byteCapacity": 999}}, "container": {"job": {}}}`
	for _, c := range []struct {
		setting, more string
		want          job.Job
	}{
		{``, ``, job.Job{ErrorLimit: none}},
		{`"speed": {"channel": "3", "byte": -1, "record": 50}`, ``, job.Job{Channels: 3, RecordRate: 50, ErrorLimit: none}},
		{`"speed": {"channel": 3}`, perChannel, job.Job{Channels: 3, ByteRate: 300, RecordRate: 30, MaxRecordSize: 999, ErrorLimit: none}},
		{`"speed": {"byte": 500}, "maxRecordSize": "1kb"`, perChannel, job.Job{ByteRate: 500, RecordRate: 50, MaxRecordSize: 1024, ErrorLimit: none}},
		{`"errorLimit": 7`, ``, job.Job{ErrorLimit: job.ErrorLimit{Record: new(int64(7))}}},
		{`"errorLimit": {"record": -1}`, ``, job.Job{}},
		{`"errorLimit": {"record": ""}`, ``, job.Job{ErrorLimit: none}},
		{`"errorLimit": {"record": "", "percentage": "0.02"}`, ``, job.Job{ErrorLimit: job.ErrorLimit{Percentage: new(0.02)}}},
		{
			`"dryRun": "TRUE", "allowEmpty": true, "dirtyFile": "d", "retryBudget": 90`, ``,
			job.Job{DryRun: true, AllowEmpty: true, DirtyFile: "d", RetryBudget: 90 * time.Second, ErrorLimit: none},
		},
	} {
		t.Run(c.setting, func(t *testing.T) {
			j := parse(withSetting(c.setting, c.more))
			wantFaults(t, append(j.Faults(), j.Warnings()...))
			got := job.Job{
				Channels: j.Channels, ByteRate: j.ByteRate, RecordRate: j.RecordRate, ErrorLimit: j.ErrorLimit, MaxRecordSize: j.MaxRecordSize,
				DryRun: j.DryRun, AllowEmpty: j.AllowEmpty, DirtyFile: j.DirtyFile, RetryBudget: j.RetryBudget,
			}
			if c.want.MaxRecordSize == 0 {
				c.want.MaxRecordSize = 64 << 20
			}
			if !reflect.DeepEqual(got, c.want) {
				t.Errorf("got %+v, want %+v", got, c.want)
			}
		})
	}
}

func TestJunkFromDataXIsAWarning(t *testing.T) {
	j := parse(withSetting("\n"+`"speed": {"bytes": -1}, "owner": "me"`, ""))
	wantFaults(t, j.Faults())
	wantFaults(t, j.Warnings(), "j:2:11: job.setting.speed.bytes: has no effect", "j:2:25: job.setting.owner: unknown key, ignored")
}

func TestAllowEmptyAmongParameters(t *testing.T) {
	j := parse(withParameters(`"allowEmpty": "true"`))
	j.Entries[0].Reader.Params.Decode(&struct{}{})
	wantFaults(t, append(j.Faults(), j.Warnings()...))
	if !j.AllowEmpty {
		t.Error("allowEmpty was not taken")
	}
}

func TestAFileFullOfFaultsGivesABoundedList(t *testing.T) {
	var keys strings.Builder
	for i := range 50_000 {
		fmt.Fprintf(&keys, `"k%d": "${u}${u}",`, i)
	}
	if faults := parse(withParameters(keys.String())).Faults(); len(faults) != 200 {
		t.Errorf("got %d faults", len(faults))
	}
}

func FuzzParse(f *testing.F) {
	f.Add(withParameters(`"path": "${a}/$a/${yyyyMMdd-1M}", "column": ["x", {"index": $n}], "query": ${json}, "wait": "5m", // c` + "\n"))
	f.Add(withParameters(`"config": "{\"a\": 1}", "size": "1.5mb", "password": "\ud83d\ude00", "mode": "http://u:p@h"`))
	f.Add(`"job": {` + content + `, "setting": {"errorLimit": 3}}, /* */ "common": {"column": {"timeZone": "UTC"}},`)
	options := job.Options{Variables: map[string]string{"a": `"\`, "n": "3", "json": `{"a": ["$a"]}`}, Time: "2024-03-31"}
	f.Fuzz(func(t *testing.T, text string) {
		text = strings.ReplaceAll(text, "file:", "") // never read whatever path the fuzzer hits on
		j := job.Parse("j", []byte(text), options)
		for _, entry := range j.Entries {
			var s settings
			entry.Reader.Params.Decode(&s)
			entry.Reader.Params.Warn("column[1].index", "doubtful")
			if entry.Fingerprint() == "" || s.Query != nil && !json.Valid(s.Query) {
				t.Errorf("fingerprint %q, query %s", entry.Fingerprint(), s.Query)
			}
		}
		if len(j.Entries) == 0 && len(j.Faults()) == 0 {
			t.Error("no entry, and no fault")
		}
		for _, fault := range j.Faults() {
			if fault.Line > 1+strings.Count(text, "\n") || fault.Message == "" {
				t.Errorf("bad fault %+v", fault)
			}
		}
	})
}
