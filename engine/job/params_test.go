package job_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/engine/job"
)

type login struct {
	Password job.Secret `key:"password"`
}

type column struct {
	Name  string `key:"name" shorthand:"true"`
	Index *int   `key:"index" min:"0"`
	Type  string `key:"type" default:"string"`
}

type settings struct {
	login
	Path      []string          `key:"path" required:"true" variables:"nonblank" doc:"Where."`
	Delimiter string            `key:"fieldDelimiter" alias:"sep" default:","`
	Mode      string            `key:"mode" enum:"append,nonConflict" default:"append"`
	Header    bool              `key:"header" default:"true"`
	Batch     int               `key:"batchSize" alias:"es.batch.size" volatile:"true"`
	Wait      time.Duration     `key:"wait" unit:"ms"`
	Size      job.Size          `key:"size"`
	Columns   []column          `key:"column"`
	Config    map[string]string `key:"config"`
	Query     job.Raw           `key:"query"`
	Old       job.Ignored       `key:"oldKnob"`
	Groovy    job.Refused       `key:"groovy" doc:"Use expr."`
}

func decode(parameters string, options job.Options) (*job.Job, *job.Params, settings) {
	j := job.Parse("j", []byte(withParameters(parameters)), options)
	var s settings
	p := j.Entries[0].Reader.Params
	p.Decode(&s)
	return j, p, s
}

func TestDecode(t *testing.T) {
	for parameters, change := range map[string]func(*settings){
		`"mode": "", "header": null, "wait": "", "groovy": [], "oldKnob": {"a": 1}`: func(*settings) {},

		`"sep": ""`:                               func(s *settings) { s.Delimiter = "" },
		`"sep": 1, "fieldDelimiter": "1"`:         func(s *settings) { s.Delimiter = "1" },
		`"mode": "NONCONFLICT", "header": "No"`:   func(s *settings) { s.Mode, s.Header = "nonConflict", false },
		`"es.batch.size": "9007199254740993"`:     func(s *settings) { s.Batch = 9007199254740993 },
		`"wait": 1500, "size": "1.5 MiB"`:         func(s *settings) { s.Wait, s.Size = 1500*time.Millisecond, 3<<19 },
		`"wait": "2d", "size": "5mb"`:             func(s *settings) { s.Wait, s.Size = 48*time.Hour, 5<<20 },
		`"password": 123`:                         func(s *settings) { s.Password = "123" },
		`"config": {"a.b": 1, "c": null}`:         func(s *settings) { s.Config = map[string]string{"a.b": "1"} },
		`"config": "{\"a\": \"\\ud83d\\ude00\"}"`: func(s *settings) { s.Config = map[string]string{"a": "😀"} },
		`"column": ["*", {"index": "2", "type": "long"}]`: func(s *settings) {
			s.Columns = []column{{Name: "*", Type: "string"}, {Index: new(2), Type: "long"}}
		},
		`"query": {"z": [12345678901234567890.10, /* c */ "<\ud83d\ude00>",], "a": null}`: func(s *settings) {
			s.Query = job.Raw(`{"z":[12345678901234567890.10,"<😀>"],"a":null}`)
		},
	} {
		t.Run(parameters, func(t *testing.T) {
			j, _, got := decode(`"path": "p", `+parameters, job.Options{})
			wantFaults(t, append(j.Faults(), j.Warnings()...))
			want := settings{Path: []string{"p"}, Delimiter: ",", Mode: "append", Header: true}
			if change(&want); !reflect.DeepEqual(got, want) {
				t.Errorf("got  %+v\nwant %+v", got, want)
			}
		})
	}
}

func TestAllFaultsComeAtOnceInFileOrder(t *testing.T) {
	j, p, _ := decode(`"mode": "apend",
"header": 1,
"feildDelimiter": ";",
"batchSize": 1.5,
"column": [{"name": "中文", "index": -1}, {"type": "x"}],
"wait": [], "size": "big",
"groovy": "x",
"colour": "red", "mode2": "append",
"es.batch.size": 7`, job.Options{})
	_ = p.Fault("column[1].type", "no such type")
	_ = p.Fault("column[0].index", "a second word on a value that failed")
	_ = p.Fault("path", "a second word on a missing key")
	_ = p.NameFault("no such reader")
	wantFaults(t, j.Faults(),
		`j:1:67: job.content[0].reader.name: no such reader`,
		`j:1:85: P.path: is required. Where.`,
		`j:2:9: P.mode: "apend" is not one of append, nonConflict; did you mean "append"?`,
		`j:3:11: P.header: expected true or false, not 1`,
		`j:4:1: P.feildDelimiter: unknown key; did you mean "fieldDelimiter"?`,
		`j:5:14: P.batchSize: expected a whole number, not 1.5`,
		`j:6:36: P.column[0].index: must be at least 0, not -1`,
		`j:6:50: P.column[1].type: no such type`,
		`j:7:9: P.wait: expected a duration`,
		`j:7:21: P.size: expected a size`,
		`j:8:11: P.groovy: is not supported. Use expr.`,
		`j:10:18: P.es.batch.size: batchSize and es.batch.size are one setting, and they differ`,
	)
	wantFaults(t, j.Warnings(), `j:9:1: P.colour: unknown key, ignored`, `j:9:18: P.mode2: unknown key, ignored; the nearest is "mode"`)
	if !slices.Contains(j.Faults(), j.Faults()[0]) {
		t.Error("a fault is not the same value from one call to the next")
	}
}

func TestKeysAreFoundUnderTheirAliases(t *testing.T) {
	_, p, _ := decode(`"path": "p", "es.batch.size": 5, "header": null, "wait": "", "config": {"a.b": "c"}`, job.Options{})
	for key, want := range map[string]bool{"batchSize": true, "path[0]": true, "config.a.b": true, "header": false, "wait": false, "mode": false} {
		if p.Has(key) != want {
			t.Errorf("Has(%q) is not %v", key, want)
		}
	}
	wantFaults(t, []*job.Fault{p.Fault("batchSize", "%d is odd", 5), p.Fault("mode", "needed"), p.Fault("", "all wrong")},
		"j:2:31: P.es.batch.size: 5 is odd", "j:1:85: P.mode: needed", "j:1:58: job.content[0].reader: all wrong")
}

func TestSecretsAreNeverShown(t *testing.T) {
	t.Setenv("TOKEN", "s3cr/et token")
	j, p, s := decode(`"path": "http://me:p%40ss-word@host/x", "password": "Bearer ${env:TOKEN}", "pasword": "elastic",
		"batchSize": "${env:TOKEN}", "config": {"key": "from-a-map"}`, job.Options{})
	_ = p.Fault("config", "from-a-map is refused")
	p.Conceal("config.key")

	var log strings.Builder
	slog.New(slog.NewJSONHandler(&log, nil)).Info("", "password", s.Password)
	marshalled, err := json.Marshal(s.login)
	if err != nil {
		t.Fatal(err)
	}
	shown := fmt.Sprintf("%v %#v %s %s %s", s.Password, s.Password, marshalled, &log, messages(j.Faults()))
	if strings.Contains(shown, "s3cr") || strings.Contains(shown, "from-a-map") {
		t.Errorf("a secret shows in %s", shown)
	}
	for text, want := range map[string]string{
		"got s3cr/et token, s3cr%2Fet+token":   "got ***, ***",
		"p@ss-word and p%40ss-word":            "*** and ***",
		"elastic on elasticsearch":             "*** on elasticsearch",
		"https://a:b/c@h:1,https://d:e@f@h":    "https://a:***@h:1,https://d:***@h",
		"hdfs://nn:8020/mail/someone@host.txt": "hdfs://nn:8020/mail/someone@host.txt",
	} {
		if got := j.Redact(text); got != want {
			t.Errorf("Redact(%q) = %q", text, got)
		}
	}
}

func TestFingerprint(t *testing.T) {
	fingerprint := func(parameters, day string) string {
		j, _, _ := decode(parameters, job.Options{Time: day})
		return j.Entries[0].Fingerprint()
	}
	const base = `"path": "http://u:one@h/${yyyyMMdd}", "password": "a", "query": {"n": 1}`
	want := fingerprint(base, "2024-01-01")
	for parameters, same := range map[string]bool{
		`"query": {"n": 1}, /* c */ "path": "http://u:two@h/20240101", "password": "b"`: true,

		base + `, "batchSize": 9, "oldKnob": 1, "note": "x"`: true,
		base + `, "sep": ";"`:                                false,
		strings.Replace(base, `1}`, `"1"}`, 1):               false,
	} {
		if (fingerprint(parameters, "2024-01-01") == want) != same {
			t.Errorf("%s: the same fingerprint should be %v", parameters, same)
		}
	}
	if fingerprint(base, "2024-01-02") == want {
		t.Error("another day has the same fingerprint")
	}
	if parse(withSetting(`"speed": {"channel": 9}`, "")).Entries[0].Fingerprint() != parse(withSetting("", "")).Entries[0].Fingerprint() {
		t.Error("speed changes the fingerprint")
	}
	if parse(withSetting("", `"common": {"column": {"timeZone": "UTC"}}`)).Entries[0].Fingerprint() == parse(withSetting("", "")).Entries[0].Fingerprint() {
		t.Error("the time zone does not change the fingerprint")
	}
}

func TestNearest(t *testing.T) {
	valid := []string{"path", "port", "type", "defaultFS", "writeMode", "id"}
	for word, want := range map[string]string{
		"pth": "path", "paht": "path", "defaultFs": "defaultFS", "write_mode": "writeMode", "ID": "id", "name": "", "ip": "", "": "",
	} {
		if got, _ := job.Nearest(word, valid); got != want {
			t.Errorf("Nearest(%q) = %q, want %q", word, got, want)
		}
	}
}
