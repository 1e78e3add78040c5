package hdfsreader

import (
	"context"
	"fmt"
	"time"

	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/engine/retry"
	"github.com/sluice/sluice/plugins/internal/filestore"
)

const (
	firstPause   = 100 * time.Millisecond
	longestPause = 10 * time.Second
)

type waitSettings struct {
	WaitFor *struct {
		Path    string        `key:"path" shorthand:"true" required:"true" variables:"nonblank" doc:"The marker, such as an upstream job's .ok or _SUCCESS file. It may be a pattern."`
		Timeout time.Duration `key:"timeout" unit:"s" default:"1h" volatile:"true" doc:"How long to wait. After that the job exits with code 4."`
	} `key:"waitFor" doc:"A file that must exist before the input is listed."`
	MarkDoneFileName string `key:"markDoneFileName" variables:"nonblank" doc:"DataWorks' name for waitFor."`
	MaxRetryTime     int    `key:"maxRetryTime" default:"60" min:"0" volatile:"true" doc:"How many minutes to wait for markDoneFileName."`
}

// marker is a file to wait for.
type marker struct {
	path     string
	timeout  time.Duration
	deadline time.Time // set by the first wait, so that trying again does not extend it
}

// marker returns nil if the job waits for nothing.
func (s waitSettings) marker(p *job.Params, resolve func(key, location string) string) *marker {
	switch {
	case s.WaitFor != nil && s.MarkDoneFileName != "":
		_ = p.Fault("markDoneFileName", "give waitFor or markDoneFileName, not both")
	case s.WaitFor != nil:
		return &marker{path: resolve("waitFor", s.WaitFor.Path), timeout: s.WaitFor.Timeout}
	case s.MarkDoneFileName != "":
		return &marker{path: resolve("markDoneFileName", s.MarkDoneFileName), timeout: time.Duration(s.MaxRetryTime) * time.Minute}
	}
	return nil
}

func (r *reader) awaitMarker(ctx context.Context) error {
	m := r.marker
	if m.deadline.IsZero() {
		m.deadline = time.Now().Add(m.timeout)
	}
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		found, err := filestore.MatchMarker(ctx, r.store, m.path)
		if err = filestore.IgnoreMissing(err); err != nil || len(found) > 0 {
			return err
		}
		left := time.Until(m.deadline)
		if left <= 0 {
			return retry.Transient(fmt.Errorf("the marker %s did not appear within %s: check the job that writes it, or wait longer", r.store.URL(m.path), m.timeout))
		}
		if pause == firstPause {
			r.env.Log.Info("waiting for a marker", "path", r.store.URL(m.path), "left", left.Round(time.Second).String())
		}
		if err := retry.Sleep(ctx, min(pause, left)); err != nil {
			return err
		}
	}
}
