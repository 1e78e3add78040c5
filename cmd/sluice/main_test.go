package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/sluice/sluice/engine"
)

const oneRecord = `{"job": {"content": {
	"reader": {"name": "streamreader", "parameter": {"sliceRecordCount": 1, "column": [{"value": "a"}]}},
	"writer": {"name": "streamwriter", "parameter": {"print": false}}}}}`

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// enter moves to an empty directory that holds job.json.
func enter(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	ok(t, os.WriteFile("job.json", []byte(oneRecord), 0o600))
}

func wantExit(t *testing.T, ctx context.Context, want int, args ...string) {
	t.Helper()
	if got := execute(ctx, args); got != want {
		t.Errorf("%q ended with %d, not %d", args, got, want)
	}
}

func TestTheExitCodeSaysWhyAJobCouldNotBeFetched(t *testing.T) {
	enter(t)
	stopping, stop := context.WithCancelCause(t.Context())
	defer stop(nil)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/good":
			fmt.Fprint(w, oneRecord)
		case "/busy":
			w.WriteHeader(http.StatusServiceUnavailable)
		case "/cut":
			panic(http.ErrAbortHandler)
		case "/short":
			w.Header().Set("Content-Length", "100")
		case "/slow":
			stop(engine.Signalled{Signal: syscall.SIGTERM})
			<-r.Context().Done()
		default:
			http.NotFound(w, r)
		}
	}))
	defer server.Close()
	for path, want := range map[string]int{"/good": 0, "/missing": 2, "/busy": 4, "/cut": 4, "/short": 4} {
		wantExit(t, t.Context(), want, "run", server.URL+path)
	}
	wantExit(t, stopping, 143, "run", server.URL+"/slow")
}

func TestAReportGoesThroughALinkAndNotIntoADirectory(t *testing.T) {
	enter(t)
	ok(t, os.Symlink("real.prom", "link.prom"))
	wantExit(t, t.Context(), 0, "job.json", "--metrics", "link.prom")
	if text, err := os.ReadFile("real.prom"); !strings.Contains(string(text), "sluice_success") {
		t.Errorf("the link's target holds %q, %v", text, err)
	}
	ok(t, os.Mkdir("folder.json", 0o700))
	wantExit(t, t.Context(), 2, "job.json", "--report", "folder.json")
}

func TestTheChannelFlagHasTheBoundOfTheSetting(t *testing.T) {
	enter(t)
	wantExit(t, t.Context(), 0, "job.json", "--channel", "4096")
	wantExit(t, t.Context(), 2, "job.json", "--channel", "4097")
}

func TestOutputThatCannotBeWrittenIsAFailure(t *testing.T) {
	enter(t)
	toFiles := strings.Replace(oneRecord, `"streamwriter", "parameter": {"print": false}`, `"txtfilewriter", "parameter": {"path": "out"}`, 1)
	ok(t, os.WriteFile("job.json", []byte(toFiles), 0o600))
	wantExit(t, t.Context(), 0, "ddl", "job.json")

	readOnly, err := os.Open("job.json")
	ok(t, err)
	stdout := os.Stdout
	defer func() { os.Stdout, _ = stdout, readOnly.Close() }()
	os.Stdout = readOnly
	wantExit(t, t.Context(), 1, "ddl", "job.json")
	wantExit(t, t.Context(), 1, "-r", "streamreader", "-w", "streamwriter")
}
