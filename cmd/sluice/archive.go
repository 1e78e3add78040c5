package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/mattn/go-runewidth"
	"github.com/spf13/cobra"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/report"
	"github.com/sluice/sluice/plugins/archive"
)

func archiveCommand() *cobra.Command {
	group := &cobra.Command{
		Use:   "archive",
		Short: "Search, check and maintain the archive that a job writes",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return engine.Usage(errors.New("name what to do: search, get, verify, reindex or expire; see 'sluice archive --help'"))
		},
	}
	group.AddCommand(archiveSearchCommand(), archiveGetCommand(), archiveExpireCommand(),
		archivePassCommand("verify", "Report dangling pointers, bad checksums and unindexed records", (*archive.Archive).Verify),
		archivePassCommand("reindex", "Rebuild the index from the stored files", (*archive.Archive).Reindex))
	return group
}

// onArchive completes a command whose first argument is the job of an archive.
func onArchive(command *cobra.Command, do func(ctx context.Context, a *archive.Archive, args []string) error) *cobra.Command {
	flags, opts := &jobFlags{}, archive.Options{CacheBytes: -1}
	flags.declare(command.Flags())
	command.Flags().IntVar(&opts.Entry, "entry", 0, "the content entry, counting from 1, if several have an archive")
	command.ValidArgsFunction = completeJobFiles
	command.RunE = func(command *cobra.Command, args []string) error {
		level, err := flags.level()
		if err != nil {
			return err
		}
		jobs, err := flags.load(command.Context(), args[:1])
		if err != nil {
			return err
		}
		opts.Log, opts.Channels = newScreen(level, flags.logFormat.value == "json", "").log, int(flags.channels)
		a, err := archive.Open(jobs[0], opts)
		if err == nil {
			err = do(command.Context(), a, args[1:])
			_ = a.Close()
		}
		if err == nil {
			return nil
		}
		fmt.Fprintln(os.Stderr, jobs[0].Redact(err.Error()))
		if stopped := context.Cause(command.Context()); stopped != nil {
			err = stopped
		}
		return exitStatus(engine.ExitCode(err))
	}
	return command
}

func archiveSearchCommand() *cobra.Command {
	query := archive.Query{Highlight: true}
	var dsl string
	format := choice{"table", []string{"table", "jsonl"}}
	command := onArchive(&cobra.Command{
		Use:   "search JOB [WORD...]",
		Short: "Find documents, and print them with their highlights",
		Example: `  sluice archive search job.json lost parcel
  sluice archive search job.json --query '{"term":{"tags":"refund"}}' --format jsonl`,
		Args: cobra.MinimumNArgs(1),
	}, func(ctx context.Context, a *archive.Archive, words []string) error {
		query.Text, query.DSL = strings.Join(words, " "), []byte(strings.TrimSpace(dsl))
		result, err := a.Search(ctx, query)
		if err != nil {
			return err
		}
		printHits := printHitTable
		if format.value == "jsonl" {
			printHits = printHitLines
		}
		failures := []error{printHits(result.Hits)}
		fmt.Fprintf(os.Stderr, "%d of %s hits.\n", len(result.Hits), report.Count(result.Total))
		for _, hit := range result.Hits {
			if hit.Problem != nil {
				failures = append(failures, errors.New(report.Printable(hit.Problem.Error())))
			}
		}
		return errors.Join(failures...)
	})
	command.Flags().StringVarP(&dsl, "query", "q", "", "a query clause or request body, in `JSON`")
	command.Flags().IntVarP(&query.Size, "rows", "n", 0, "how many hits to show (default 10)")
	command.Flags().IntVar(&query.From, "from", 0, "how many hits to pass over")
	command.Flags().Var(&format, "format", "form of the hits; a table shows the start of each document")
	return command
}

func printHitTable(hits []archive.Hit) error {
	const cellWidth = 100
	cut := func(text string) string { return runewidth.Truncate(text, cellWidth, "...") }
	marks := strings.NewReplacer("<em>", "[", "</em>", "]")
	var rows [][]string
	for _, hit := range hits {
		var highlights []string
		for _, field := range slices.Sorted(maps.Keys(hit.Highlights)) {
			highlights = append(highlights, field+": "+marks.Replace(strings.Join(hit.Highlights[field], " ... ")))
		}
		rows = append(rows, []string{hit.ID, fmt.Sprintf("%.2f", hit.Score), cut(strings.Join(highlights, "; ")), cut(string(hit.JSON))})
	}
	return report.Table(os.Stdout, []string{"id", "score", "highlights", "document"}, rows)
}

func printHitLines(hits []archive.Hit) error {
	out := bufio.NewWriter(os.Stdout)
	lines := json.NewEncoder(out)
	lines.SetEscapeHTML(false)
	for _, hit := range hits {
		line := struct {
			ID         string              `json:"id"`
			Version    int64               `json:"version"`
			Score      float64             `json:"score"`
			Highlights map[string][]string `json:"highlights,omitempty"`
			Problem    *archive.Problem    `json:"problem,omitempty"`
			Document   json.RawMessage     `json:"document,omitempty"`
		}{hit.ID, hit.Version, hit.Score, hit.Highlights, hit.Problem, hit.JSON}
		if err := lines.Encode(line); err != nil {
			return err
		}
	}
	return out.Flush()
}

func archiveGetCommand() *cobra.Command {
	return onArchive(&cobra.Command{
		Use:   "get JOB ID...",
		Short: "Print documents byte for byte, each followed by a line break",
		Args:  cobra.MinimumNArgs(2),
	}, func(ctx context.Context, a *archive.Archive, ids []string) error {
		var failures []error
		for _, id := range ids {
			document, err := a.Get(ctx, id)
			if errors.Is(err, archive.ErrNotFound) || document.Problem != nil {
				failures = append(failures, fmt.Errorf("%q: %s", id, report.Printable(err.Error())))
				continue
			}
			if err == nil {
				_, err = os.Stdout.Write(append(document.JSON, '\n'))
			}
			if err != nil {
				return err
			}
		}
		return errors.Join(failures...)
	})
}

// archivePassCommand goes through the whole archive, and prints each problem as a line of JSON.
func archivePassCommand(name, short string, pass func(*archive.Archive, context.Context, func(*archive.Problem)) (archive.Tally, error)) *cobra.Command {
	return onArchive(&cobra.Command{Use: name + " JOB", Short: short, Args: cobra.ExactArgs(1)},
		func(ctx context.Context, a *archive.Archive, _ []string) error {
			lines := json.NewEncoder(os.Stdout)
			tally, err := pass(a, ctx, func(problem *archive.Problem) { _ = lines.Encode(problem) }) // the count fails the command anyway
			if err != nil {
				return err
			}
			summary := "Stored records: " + report.Count(tally.Records)
			if tally.Pointers > 0 {
				summary += ", pointers: " + report.Count(tally.Pointers)
			}
			if summary += ", problems: " + report.Count(tally.Problems) + "."; tally.Problems > 0 {
				return errors.New(summary)
			}
			fmt.Fprintln(os.Stderr, summary)
			return nil
		})
}

func archiveExpireCommand() *cobra.Command {
	var before string
	var confirmed bool
	command := onArchive(&cobra.Command{
		Use:     "expire JOB --before DAY [--yes]",
		Short:   "Remove whole days from the index and the files",
		Example: "  sluice archive expire job.json --before 2026-01-01 --yes",
		Args:    cobra.ExactArgs(1),
	}, func(ctx context.Context, a *archive.Archive, _ []string) error {
		day, err := time.Parse("20060102", strings.NewReplacer("-", "", "/", "").Replace(before))
		if err != nil {
			return engine.Usage(errors.New("--before takes the first day to keep, such as 2026-01-01"))
		}
		days, err := a.DaysBefore(ctx, day)
		var expiry archive.Expiry
		if err == nil && confirmed {
			expiry, err = a.Expire(ctx, day)
			days = expiry.Days
		}
		if err != nil {
			return err
		}
		for _, day := range days {
			fmt.Println(day)
		}
		switch {
		case len(days) == 0:
			fmt.Fprintln(os.Stderr, "The archive has no earlier day.")
		case !confirmed:
			return engine.Usage(fmt.Errorf("nothing was removed; add --yes to remove these days (%d)", len(days)))
		default:
			fmt.Fprintf(os.Stderr, "Removed days: %d, pointers: %s.\n", len(days), report.Count(expiry.Pointers))
		}
		if expiry.Trashed {
			fmt.Fprintln(os.Stderr, "The files are in the trash.")
		}
		return nil
	})
	command.Flags().StringVar(&before, "before", "", "the first `day` to keep")
	command.Flags().BoolVar(&confirmed, "yes", false, "remove them; without it the days are only listed")
	return command
}
