package main

import (
	"errors"
	"fmt"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/plugins/guess"
)

func initCommand() *cobra.Command {
	var request guess.Request
	format := choice{allowed: []string{"parquet", "csv", "json", "text"}}
	command := &cobra.Command{
		Use:   "init --from URL --to URL",
		Short: "Sample files or an index, and print a job that moves them",
		Long: `Sample files or an index, and print a job that runs as it is. Nothing is written.

Files are a path, a pattern in quotes or hdfs://host:port/path; as a target, that is a directory.
An index is http://host:9200/name, with user:password@ before the host if it needs a login.
The job then takes the password from the environment.`,
		Example: `  sluice init --from orders.csv --to http://localhost:9200/orders > load.json
  sluice init --from http://localhost:9200/orders --to hdfs://namenode:8020/warehouse/orders > export.json
  sluice init --from 'logs/*.json.gz' --to out/logs --format csv | sluice run -`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return errors.New("init takes only flags; put a pattern in quotes, so that the shell leaves it whole")
			}
			return nil
		},
		RunE: func(command *cobra.Command, _ []string) error {
			request.Format, request.Log = format.value, newScreen(slog.LevelWarn, false, "").log
			text, err := guess.Job(command.Context(), registry(), request)
			if err != nil {
				return err
			}
			_, err = fmt.Print(text)
			return err
		},
	}
	flags := command.Flags()
	flags.StringVar(&request.From, "from", "", "the files or the index to read, as a path or `URL`")
	flags.StringVar(&request.To, "to", "", "the directory or the index to write, as a path or `URL`")
	flags.Var(&format, "format", "format of the files to write (default: by the suffix of --to, or else parquet)")
	flags.StringVar(&request.Encoding, "encoding", "", "the input's `encoding` (default: by its byte-order mark, or UTF-8, or else GB18030)")
	flags.StringVar(&request.TimeZone, "time-zone", "GMT+8", "the `zone` of times that name none, such as UTC or Europe/Oslo")
	flags.StringVar(&request.CAFile, "ca-file", "", "a PEM `file` with the certificates to trust for https")
	return command
}
