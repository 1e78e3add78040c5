package yarn

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/retry"
)

// The files that Hadoop ships to each container, and those that it uses in the work directory.
const (
	binaryName = "sluice"
	bundleName = "sluice.bundle"
	sharesName = "shares"
	outputName = "failures"
)

// WorkerCommand is the command of sluice that a mapper runs.
const WorkerCommand = "yarn-worker"

const (
	attempts    = 4
	killTimeout = 2 * time.Minute
	linesKept   = 15
)

// Application is one submission.
type Application struct {
	Hadoop     Hadoop
	Name       string
	Queue      string
	Properties []string // Hadoop's, as key=value; they override the sizes chosen here
	Workers    int
	Channels   int // of each worker
	Work       engine.Workplace
	Log        *slog.Logger
}

var (
	// Hadoop reads commas and wildcards in a path, and ${...} in any property.
	hadoopSyntax = regexp.MustCompile(`[,*?\[\]{}$\\]`)
	unfitForName = regexp.MustCompile(`[^\pL\pN ._-]`)
	plainUser    = regexp.MustCompile(`^[\pL\pN._@-]+$`) // YARN puts it in a shell script
	jobID        = regexp.MustCompile(`(?:Submitting tokens for job|Running job): (job_\d+_\d+)`)
	jobEnded     = regexp.MustCompile(`Job job_\d+_\d+ (completed successfully|failed with state)`)
	chatter      = regexp.MustCompile(`^\s|^$|\bINFO\b`)
	diagnosis    = regexp.MustCompile(`failed with state|Status : FAILED`)
)

// Check refuses what Hadoop would not take as it is written.
func (a *Application) Check() error {
	if hadoopSyntax.MatchString(a.Work.URL()) {
		return fmt.Errorf(`the work directory %s has characters that Hadoop would misread; give --work one with none of , * ? [ ] { } $ \`, a.Work.URL())
	}
	if hadoopSyntax.MatchString(a.Queue) {
		return fmt.Errorf("--queue %q is not the name of a queue", a.Queue)
	}
	for _, property := range a.Properties {
		if strings.Index(property, "=") < 1 {
			return errors.New("--hadoop-conf takes a name, = and a value, as in mapreduce.map.memory.mb=4096")
		}
	}
	return nil
}

func (a *Application) arguments() []string {
	properties := []string{
		"mapreduce.job.name=sluice " + unfitForName.ReplaceAllString(a.Name, "_"),
		"mapreduce.map.memory.mb=" + strconv.Itoa(max(2048, 512*a.Channels)),
		"mapreduce.map.cpu.vcores=" + strconv.Itoa(min(a.Channels, 4)), // the most that YARN allows by default
		// The container's memory is for sluice: its JVM only passes one line on.
		"mapreduce.map.java.opts=-Xmx200m -XX:+UseSerialGC -XX:TieredStopAtLevel=1",
	}
	if user := a.Work.Site().User; plainUser.MatchString(user) {
		// On Java 25 MapReduce's threads forget whose job it is, and would make its output as YARN's own account.
		properties = append(properties, "yarn.app.mapreduce.am.env.HADOOP_USER_NAME="+user, "mapreduce.map.env.HADOOP_USER_NAME="+user)
	}
	if a.Queue != "" {
		properties = append(properties, "mapreduce.job.queuename="+a.Queue)
	}
	properties = append(append(properties, a.Properties...),
		"mapreduce.framework.name=yarn",
		"mapreduce.map.speculative=false",
		"mapreduce.map.maxattempts="+strconv.Itoa(attempts),
		"mapreduce.job.ubertask.enable=false",
		"mapreduce.job.sharedcache.mode=disabled", // which is public
		"fs.permissions.umask-mode=077",
		"mapreduce.input.lineinputformat.linespermap=1",
		"stream.map.input.ignoreKey=true",
		"mapreduce.output.fileoutputformat.compress=false",
		"mapreduce.fileoutputcommitter.algorithm.version=2", // a failure shows as soon as its worker ends
	)
	args := append([]string{}, a.Hadoop.streaming...)
	for _, property := range properties {
		args = append(args, "-D", property)
	}
	return append(args, "-files", binaryName+","+bundleName,
		"-inputformat", "org.apache.hadoop.mapred.lib.NLineInputFormat", "-input", a.Work.URL()+"/"+sharesName,
		"-output", a.Work.Child(outputName).URL(), "-lazyOutput",
		"-mapper", "./"+binaryName+" "+WorkerCommand, "-numReduceTasks", "0")
}

// Run submits the application and waits for its end. It kills the application if ctx ends first.
func (a *Application) Run(ctx context.Context, bundle *Bundle) error {
	dir, err := os.MkdirTemp("", "sluice-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if err := a.prepare(ctx, dir, bundle); err != nil {
		return err
	}
	client := a.Hadoop.command(ctx, a.Work.Site().User, a.arguments()...)
	output, printed := io.Pipe()
	client.Dir, client.Stdout, client.Stderr = dir, printed, printed
	followed := make(chan clientLog)
	go func() { followed <- a.follow(output) }()
	err = client.Run()
	_ = printed.Close()
	log := <-followed
	if log.jobID != "" && !log.ended {
		a.kill(ctx, log.jobID)
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err != nil {
		return fmt.Errorf("%s: %w\n%s", a.Hadoop.path, err, strings.Join(log.notable, "\n"))
	}
	return nil
}

func (a *Application) prepare(ctx context.Context, dir string, bundle *Bundle) error {
	binary, err := os.Executable()
	if err != nil {
		return err
	}
	var shares strings.Builder
	for i := range a.Workers {
		fmt.Fprintln(&shares, engine.Share{Index: i, Count: a.Workers})
	}
	return errors.Join(
		os.Symlink(binary, filepath.Join(dir, binaryName)),
		bundle.save(filepath.Join(dir, bundleName)),
		a.Work.Child(outputName).RemoveAll(ctx),
		a.Work.Put(ctx, sharesName, strings.NewReader(shares.String())))
}

// Tidy removes Hadoop's files from the work directory.
func (a *Application) Tidy(ctx context.Context) error {
	return errors.Join(a.Work.Child(outputName).RemoveAll(ctx), a.Work.Remove(ctx, sharesName))
}

// clientLog is what Hadoop's client has told.
type clientLog struct {
	jobID   string
	ended   bool
	notable []string // the last lines that may explain a failure
}

func (a *Application) follow(output io.Reader) (log clientLog) {
	lines := bufio.NewReader(output)
	for {
		line, err := lines.ReadString('\n')
		line = strings.TrimRight(line, "\r\n")
		a.Log.Debug("hadoop: " + strings.TrimSpace(line))
		if id := jobID.FindStringSubmatch(line); id != nil && log.jobID == "" {
			log.jobID = id[1]
			a.Log.Info("submitting to YARN", "application", strings.Replace(id[1], "job", "application", 1), "workers", a.Workers)
		}
		if _, attempt, ok := strings.Cut(line, "Task Id : "); ok {
			a.Log.Warn("a worker ended early, and Hadoop runs its share again: " + attempt)
		}
		log.ended = log.ended || jobEnded.MatchString(line)
		if !chatter.MatchString(line) || diagnosis.MatchString(line) {
			log.notable = append(log.notable[max(0, len(log.notable)-linesKept+1):], line)
		}
		if err != nil {
			return log
		}
	}
}

func (a *Application) kill(ctx context.Context, id string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), killTimeout)
	defer cancel()
	a.Log.Info("killing the application")
	if output, err := a.Hadoop.command(ctx, a.Work.Site().User, "job", "-kill", id).CombinedOutput(); err != nil {
		a.Log.Warn("could not kill the application; if it was submitted, run: mapred job -kill "+id, "error", err)
		a.Log.Debug("hadoop: " + string(output))
	}
}

// Failure returns the lasting failure of the first worker that has had one, or nil.
func (a *Application) Failure(ctx context.Context) (*Failure, error) {
	output := a.Work.Child(outputName)
	names, err := output.List(ctx)
	for _, name := range names {
		if strings.HasPrefix(name, "part-") {
			return readFailure(ctx, output, name)
		}
	}
	return nil, err
}

// Watch calls look every second or, where that is slow, less often, until it reports false or ctx ends.
func Watch(ctx context.Context, look func() bool) {
	for pause := time.Second; retry.Sleep(ctx, pause) == nil; {
		began := time.Now()
		if !look() {
			return
		}
		pause = max(time.Second, 10*time.Since(began))
	}
}
