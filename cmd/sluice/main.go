// Command sluice runs DataX-style job files.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/engine/report"
)

// version is set by the build of a release archive.
var version string

// exitStatus ends the process with a code, when all there is to say has been said.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

func main() {
	tuneRuntime()
	os.Exit(execute(cancelOnSignal(), os.Args[1:]))
}

// execute carries out a command line, and returns its exit code.
func execute(ctx context.Context, args []string) int {
	root := rootCommand()
	root.SetArgs(args)
	started := false
	root.PersistentPreRun = func(*cobra.Command, []string) { started = true }
	command, err := root.ExecuteContextC(ctx)

	var status exitStatus
	switch {
	case err == nil:
		return report.ExitOK
	case errors.As(err, &status):
		return int(status)
	case !started:
		err = engine.Usage(fmt.Errorf("%w\nSee '%s --help'", err, command.CommandPath()))
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	}
	fmt.Fprintln(os.Stderr, err)
	return engine.ExitCode(err)
}

// cancelOnSignal asks for a clean stop at the first signal, and ends the process at the second.
func cancelOnSignal() context.Context {
	signal.Ignore(syscall.SIGPIPE) // a closed stdout is then an error like any other
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(signals, syscall.SIGHUP)
	}
	ctx, cancel := context.WithCancelCause(context.Background())
	go func() {
		stopped := engine.Signalled{Signal: (<-signals).(syscall.Signal)}
		cancel(stopped)
		<-signals
		os.Exit(engine.ExitCode(stopped))
	}()
	return ctx
}

func rootCommand() *cobra.Command {
	run := &runFlags{}
	root := &cobra.Command{
		Use:   "sluice",
		Short: "Move text, CSV, JSON and Parquet between HDFS and Elasticsearch",
		Long: `sluice moves text, CSV, JSON and Parquet between HDFS and Elasticsearch, as a DataX-style
job file says. "sluice JOB" is short for "sluice run JOB".

Exit codes: 0 done; 1 failed; 2 bad job file or usage; 3 error limit exceeded;
4 passing outage, so a retry may succeed; 130 and 143 stopped by a signal.`,
		Example: `  sluice init --from orders.csv --to http://localhost:9200/orders > job.json
  sluice preview job.json
  sluice run job.json`,
		Version:       versionName(),
		Args:          refuseMisspeltCommand,
		SilenceErrors: true,
		SilenceUsage:  true,
		RunE: func(command *cobra.Command, jobs []string) error {
			if len(jobs) == 0 && command.Flags().NFlag() == 0 {
				command.SetOut(os.Stderr)
				return errors.Join(command.Help(), exitStatus(report.ExitBadJob))
			}
			return run.run(command, jobs)
		},
	}
	run.declare(root.Flags())
	hideFlags(root.Flags())
	root.AddCommand(initCommand(), runCommand(), checkCommand(), previewCommand(), ddlCommand(), schemaCommand(), &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		Run:   func(*cobra.Command, []string) { fmt.Println("sluice", versionName()) },
	})
	root.AddCommand(planCommand(), taskCommand(), commitCommand(), workerCommand(), archiveCommand())
	root.SetVersionTemplate("sluice {{.Version}}\n")
	return root
}

func refuseMisspeltCommand(root *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	if _, err := os.Stat(args[0]); err == nil {
		return nil
	}
	var names []string
	for _, command := range root.Commands() {
		names = append(names, command.Name())
	}
	if nearest, ok := job.Nearest(args[0], names); ok {
		return fmt.Errorf("there is no command or job file %q; did you mean %q?", args[0], nearest)
	}
	return nil
}

func versionName() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
