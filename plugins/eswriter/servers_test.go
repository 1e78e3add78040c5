package eswriter_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/sluice/sluice/test/testenv"
)

func coreSet(t *testing.T, server string) {
	for name, test := range map[string]func(*site){
		"types": typesKeepTheirValues, "documents": wholeDocuments, "actions": everyAction, "new index": newIndexShowsWhenComplete,
		"cleanup": cleanupKeepsTheDefinition, "templates": templatesApply,
	} {
		t.Run(name, func(t *testing.T) { test(on(t, server)) })
	}
}

func TestElasticsearch7(t *testing.T) { coreSet(t, testenv.Search7(t)) }

func TestOpenSearch(t *testing.T) {
	coreSet(t, testenv.OpenSearch(t))
	t.Run("data stream", func(t *testing.T) { dataStream(on(t, testenv.OpenSearch(t))) })
	t.Run("pipeline", func(t *testing.T) {
		s := on(t, testenv.OpenSearch(t))
		s.temporary("_ingest/pipeline/INDEX", `{"processors": [{"drop": {"if": "ctx.a == 'noise'"}},
			{"fail": {"if": "ctx.a == 'bad'", "message": "no good"}}, {"uppercase": {"field": "a"}}]}`)
		in := rows("_id string; a string", row{"1", "x"}, row{"2", "noise"}, row{"3", "bad"})
		for _, more := range []string{"", `, "cleanup": true`} {
			result := s.load(in, `"es.ingest.pipeline": "INDEX"`+more, "3:refused-by-server")
			s.holds("INDEX", "1", `{"a":"X"}`)
			if !strings.Contains(fmt.Sprint(result.Notes), "1 records changed nothing") {
				t.Errorf("notes: %v", result.Notes)
			}
		}
		s.fails(in, `"pipeline": "missing"`, 1, "does not exist")
	})
}

func TestTLSAndPassword(t *testing.T) {
	server := testenv.SearchTLS(t)
	s := on(t, server.URL)
	login := func(password string) string {
		return fmt.Sprintf(`"username": %q, "password": %q`, server.User, password)
	}
	trust := fmt.Sprintf(`, "caFile": %q`, server.CAFile)
	s.fails(one("1", "x"), login(server.Password), 1, "caFile")
	if result := s.fails(one("1", "x"), login("not-the-password")+trust, 1, "check username and password"); strings.Contains(result.Error+result.Log, "not-the-password") {
		t.Errorf("the password shows: %s", result.Error)
	}
	s.load(one("1", strings.Repeat("x", 2000)), login(server.Password)+trust+`, "compress": true`)
	s.holds("INDEX", "1", `{"a":"`+strings.Repeat("x", 2000)+`"}`)
}

func TestAnAccountThatMayOnlyWrite(t *testing.T) {
	s := newSite(t)
	s.put("INDEX", "")
	restricted := s.through(func(x *testenv.Exchange) {
		if !isBulk(x) {
			x.Respond(http.StatusForbidden, `{"error": {"type": "security_exception", "reason": "action is unauthorized"}}`)
		}
	})
	restricted.fails(one("1", "x"), "", 1, "set esVersion")
	restricted.fails(one("1", "x"), `"esVersion": 8, "cleanup": true`, 1, "may see and manage")
	restricted.load(one("1", "x"), `"esVersion": 8`)
	s.call(http.MethodPost, "INDEX/_refresh", "")
	s.holds("INDEX", "1", `{"a":"x"}`)
}
