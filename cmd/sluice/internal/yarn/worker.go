package yarn

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/engine/report"
	"github.com/sluice/sluice/engine/retry"
)

const heartbeatEvery = 2 * time.Second

// Failure is how a worker ended when running it again would not help. It is the mapper's only
// output, so Hadoop delivers it even when the worker cannot log in.
type Failure struct {
	Share    string `json:"share"`
	Host     string `json:"host"`
	ExitCode int    `json:"exitCode"`
	Message  string `json:"message"`
}

// Err returns an error with the worker's message and exit code. The error limit is left for the
// commit to find passed.
func (f *Failure) Err() error {
	err := fmt.Errorf("worker %s on %s: %s", f.Share, f.Host, f.Message)
	switch f.ExitCode {
	case report.ExitBadJob:
		return engine.Usage(err)
	case report.ExitOutage:
		return retry.Transient(err)
	}
	return err
}

func readFailure(ctx context.Context, folder engine.Folder, name string) (*Failure, error) {
	content, err := folder.Get(ctx, name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = content.Close() }()
	var failure Failure
	if err := json.NewDecoder(content).Decode(&failure); err != nil {
		return nil, fmt.Errorf("reading a worker's failure: %w", err)
	}
	return &failure, nil
}

// Work is a mapper: it does the share named on standard input. An error has Hadoop try again.
func Work(ctx context.Context, do func(context.Context, *Bundle, *job.Imports, engine.Share) *report.Report) error {
	bundle, err := loadBundle()
	if err != nil {
		return err
	}
	line, err := io.ReadAll(os.Stdin)
	if err != nil {
		return err
	}
	var share engine.Share
	if err := share.Set(strings.TrimSpace(string(line))); err != nil {
		return err
	}
	dir, err := os.MkdirTemp(".", "private-") // in the container's directory, which YARN removes
	if err == nil {
		dir, err = filepath.Abs(dir)
	}
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	imports, err := bundle.unpack(dir)
	if err != nil {
		return err
	}

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() { cancel(beat(ctx, share)) }()
	result := do(ctx, bundle, imports, share)
	switch {
	case result.ExitCode == report.ExitOK:
		return nil
	case ctx.Err() != nil, result.ExitCode == report.ExitOutage && attemptsLeft():
		return fmt.Errorf("share %s: %s", share, result.Error)
	}
	host, _ := os.Hostname()
	return json.NewEncoder(os.Stdout).Encode(Failure{share.String(), host, result.ExitCode, result.Error})
}

// beat keeps mapreduce.task.timeout from ending a long share. It fails if the container's JVM is gone.
func beat(ctx context.Context, share engine.Share) error {
	for {
		if _, err := fmt.Fprintf(os.Stderr, "reporter:status:share %s\n", share); err != nil {
			return err
		}
		if err := retry.Sleep(ctx, heartbeatEvery); err != nil {
			return err
		}
	}
}

func attemptsLeft() bool {
	id := os.Getenv("mapreduce_task_attempt_id")
	earlier, err := strconv.Atoi(id[strings.LastIndexByte(id, '_')+1:])
	return err == nil && earlier+1 < attempts
}
