package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/manual"
	"github.com/sluice/sluice/engine/report"
)

const sourcesShown = 5

// lookCommand completes a command that binds each entry of a job and writes nothing.
func lookCommand(command *cobra.Command, see func(context.Context, engine.Bound) error) *cobra.Command {
	flags := &jobFlags{}
	flags.declare(command.Flags())
	command.Args, command.ValidArgsFunction = cobra.MinimumNArgs(1), completeJobFiles
	command.RunE = func(command *cobra.Command, names []string) error {
		ctx := command.Context()
		level, err := flags.level()
		if err != nil {
			return err
		}
		jobs, err := flags.load(ctx, names)
		opts := flags.options(newScreen(level, flags.logFormat.value == "json", "").log)
		seen := false
		for _, j := range jobs {
			err = errors.Join(err, registry().Look(ctx, j, opts, func(entry engine.Bound) error {
				if seen {
					fmt.Println()
				}
				seen = true
				return see(ctx, entry)
			}))
		}
		return err
	}
	return command
}

func checkCommand() *cobra.Command {
	return lookCommand(&cobra.Command{
		Use:   "check JOB...",
		Short: "Validate a job, connect, and print its plan, without writing",
	}, check)
}

func check(ctx context.Context, entry engine.Bound) error {
	effects, err := entry.Effects(ctx)
	if err != nil {
		return err
	}
	plan := entry.Plan()
	fmt.Printf("%s is ready to run.\n\nReads\n", entry.Name())
	for _, source := range plan.Sources[:min(len(plan.Sources), sourcesShown)] {
		fmt.Println("  " + report.Printable(source))
	}
	if more := len(plan.Sources) - sourcesShown; more > 0 {
		fmt.Printf("  and %s more\n", report.Count(int64(more)))
	}
	fmt.Printf("  tasks: %d, channels: %d", len(plan.Tasks), entry.Channels())
	if bytes := plan.Bytes(); bytes > 0 {
		fmt.Printf(", size: %s", report.Size(bytes))
	}
	if plan.Records != nil {
		fmt.Printf(", records: %s", report.Count(*plan.Records))
	}
	fmt.Print("\n\nWrites\n")
	if target := entry.Writer().Target(); len(effects) == 0 && target != "" {
		effects = []string{target}
	}
	for _, effect := range effects {
		fmt.Println("  " + report.Printable(effect))
	}
	if plan.Tree != nil {
		return nil
	}
	fmt.Println()

	var rows [][]string
	for i, out := range entry.Columns() {
		from := ""
		if i < len(plan.Columns) {
			from = plan.Columns[i].Name
		}
		rows = append(rows, []string{from, out.Name, out.Type.String()})
	}
	return report.Table(os.Stdout, []string{"read as", "written as", "type"}, rows)
}

func previewCommand() *cobra.Command {
	var count uint
	command := lookCommand(&cobra.Command{
		Use:   "preview JOB...",
		Short: "Show a job's first rows, typed and transformed, and its rejects, without writing",
	}, func(ctx context.Context, entry engine.Bound) error { return preview(ctx, entry, int(count)) })
	command.Flags().UintVarP(&count, "rows", "n", 10, "how many rows to show")
	return command
}

func preview(ctx context.Context, entry engine.Bound, count int) error {
	found, err := entry.Preview(ctx, count)
	if err != nil {
		return err
	}
	var types []string
	for _, column := range entry.Columns() {
		types = append(types, column.Type.String())
	}
	rows := [][]string{types}
	for _, values := range found.Rows {
		row := make([]string, len(values))
		for i, value := range values {
			row[i] = previewCell(value)
		}
		rows = append(rows, row)
	}
	if err := report.Table(os.Stdout, entry.Columns().Names(), rows); err != nil || len(found.Rejects) == 0 {
		return err
	}

	fmt.Print("\nThese records would be dirty:\n\n")
	rows = nil
	for _, reject := range found.Rejects {
		rows = append(rows, []string{reject.Position(), reject.Column, reject.Value, reject.Message})
	}
	return report.Table(os.Stdout, []string{"record", "column", "value", "cause"}, rows)
}

// previewCell keeps null, the empty string and the word NULL apart.
func previewCell(value *string) string {
	switch {
	case value == nil:
		return "NULL"
	case *value == "" || *value == "NULL":
		return strconv.Quote(*value)
	default:
		return *value
	}
}

func ddlCommand() *cobra.Command {
	var table string
	command := lookCommand(&cobra.Command{
		Use:   "ddl JOB...",
		Short: "Print the Hive table definition for the files that a job writes",
	}, func(_ context.Context, entry engine.Bound) error {
		writer, ok := entry.Writer().(interface {
			DDL(table string) (string, error)
		})
		if !ok {
			return engine.Usage(errors.New("the job does not write files, so there is no table to define"))
		}
		statement, err := writer.DDL(table)
		if err == nil {
			_, err = fmt.Print(statement)
		}
		return err
	})
	command.Flags().StringVar(&table, "table", "", "the table's `name`, or database.name (default: the directory's name)")
	return command
}

func schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "schema",
		Short:   "Print the JSON Schema of job files, for editors",
		Example: "  sluice schema > sluice.schema.json",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			_, err := os.Stdout.Write(manual.JSONSchema(registry()))
			return err
		},
	}
}
