package main

import (
	"context"
	"encoding/json"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/sluice/internal/yarn"
	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/engine/report"
)

func workerCommand() *cobra.Command {
	return &cobra.Command{
		Use: yarn.WorkerCommand, Hidden: true, Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return yarn.Work(command.Context(), doShare) },
	}
}

func doShare(ctx context.Context, bundle *yarn.Bundle, imports *job.Imports, share engine.Share) *report.Report {
	flags := jobFlags{channels: channelCount(bundle.Channels), logLevel: bundle.LogLevel}
	level, _ := flags.level() // the submitter has checked it
	opts := flags.options(newScreen(level, false, "").log)
	var saved savedJob
	if err := json.Unmarshal(bundle.Job, &saved); err != nil {
		return engine.Failure(time.Now(), err, opts)
	}
	s, err := newSteps(&saved, imports, opts)
	if err == nil {
		defer s.Close()
		err = s.open(bundle.Work)
	}
	if err != nil {
		return s.failure(err)
	}
	return s.task(ctx, share)
}
