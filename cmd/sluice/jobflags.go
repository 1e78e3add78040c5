package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/plugins/hdfswriter"
)

var errNoJob = errors.New("name a job file, or - to read it from standard input")

// jobFlags are the flags of every command that takes a job file.
type jobFlags struct {
	params, defines []string
	time            string
	channels        channelCount
	logLevel        string
	logFormat       choice
}

func (f *jobFlags) declare(flags *pflag.FlagSet) {
	flags.StringArrayVarP(&f.params, "params", "p", nil, "variables as DataX takes them: `\"-Dk=v ...\"`")
	flags.StringArrayVarP(&f.defines, "define", "D", nil, "one variable, as `k=v`")
	flags.StringVar(&f.time, "time", "", "base `time` of ${yyyyMMdd} and the like, such as \"2026-03-04 05:00\" (default now)")
	flags.Var(&f.channels, "channel", "parallelism, in place of the job's speed.channel")
	flags.StringVarP(&f.logLevel, "loglevel", "L", "info", "`level` of the log: debug, info, warn or error")
	f.logFormat = choice{"text", []string{"text", "json"}}
	flags.Var(&f.logFormat, "log-format", "form of the log, the progress and the summary")
}

func (f *jobFlags) level() (level slog.Level, err error) {
	switch name := strings.ToLower(f.logLevel); name {
	case "all", "trace":
		return slog.LevelDebug, nil
	case "off":
		return slog.LevelError, nil
	default:
		if level.UnmarshalText([]byte(name)) != nil {
			return level, engine.Usage(fmt.Errorf("--loglevel %q: use debug, info, warn or error", f.logLevel))
		}
		return level, nil
	}
}

func (f *jobFlags) options(log *slog.Logger) engine.Options {
	return engine.Options{Channels: int(f.channels), Cores: cores, Log: log, Stdout: os.Stdout, OpenFolder: hdfswriter.OpenFolder}
}

func (f *jobFlags) variables() (map[string]string, error) {
	variables := map[string]string{}
	for _, params := range f.params {
		more, err := job.ParseParams(params)
		if err != nil {
			return nil, fmt.Errorf("-p: %w", err)
		}
		maps.Copy(variables, more)
	}
	for _, define := range f.defines {
		name, value, ok := strings.Cut(define, "=")
		if !ok || name == "" {
			return nil, errors.New("-D takes a name, = and a value, as in -D day=20260304")
		}
		variables[name] = value
	}
	return variables, nil
}

// load parses job files. Their faults are the engine's to report.
func (f *jobFlags) load(ctx context.Context, names []string) ([]*job.Job, error) {
	if len(names) == 0 {
		return nil, engine.Usage(errNoJob)
	}
	variables, err := f.variables()
	if err != nil {
		return nil, engine.Usage(err)
	}
	opts := job.Options{Variables: variables, Time: f.time}
	var jobs []*job.Job
	for _, name := range names {
		label, text, err := readJob(ctx, name)
		if err != nil {
			return nil, err
		}
		jobs = append(jobs, job.Parse(label, text, opts))
		if base := jobs[0].Time; opts.Time == "" && !base.IsZero() {
			opts.Time = base.Format(time.RFC3339Nano) // so that all the jobs agree on the day
		}
	}
	return jobs, nil
}

func completeJobFiles(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	return []string{"json"}, cobra.ShellCompDirectiveFilterFileExt
}

// channelCount is a flag with the bound of speed.channel. 0 leaves the count to the job.
type channelCount int

const mostChannels = 4096

func (c *channelCount) String() string { return strconv.Itoa(int(*c)) }
func (c *channelCount) Type() string   { return "N" }

func (c *channelCount) Set(value string) error {
	count, err := strconv.Atoi(value)
	if err != nil || count < 0 || count > mostChannels {
		return fmt.Errorf("give a whole number up to %d", mostChannels)
	}
	*c = channelCount(count)
	return nil
}

// choice is a flag with a fixed set of values.
type choice struct {
	value   string
	allowed []string
}

func (c *choice) String() string { return c.value }
func (c *choice) Type() string   { return strings.Join(c.allowed, "|") }

func (c *choice) Set(value string) error {
	if !slices.Contains(c.allowed, value) {
		return fmt.Errorf("use %s", strings.Join(c.allowed, " or "))
	}
	c.value = value
	return nil
}

func hideFlags(flags *pflag.FlagSet) {
	flags.VisitAll(func(flag *pflag.Flag) { flag.Hidden = true })
}
