package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/sluice/sluice/engine/report"
)

const (
	barAfter  = 0.3 // seconds; a quicker run shows no bar
	barSteps  = 1000
	lineEvery = 5.0 // seconds between progress lines where there is no terminal
)

// screen is standard error: the log, the progress and the summary.
type screen struct {
	log      *slog.Logger
	json     bool
	live     bool    // progress is a bar
	lastLine float64 // when the last progress line was logged

	mu  sync.Mutex
	bar *progressbar.ProgressBar
}

func newScreen(level slog.Level, json bool, jobID string) *screen {
	s := &screen{json: json, live: !json && level <= slog.LevelInfo && isTerminal(os.Stderr)}
	s.log = slog.New(plainHandler{out: s, level: level})
	if json {
		s.log = slog.New(slog.NewJSONHandler(s, &slog.HandlerOptions{Level: level}))
	}
	if jobID != "" {
		s.log = s.log.With("job", jobID)
	}
	return s
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// Write puts a log line where the bar was. The bar comes back below it.
func (s *screen) Write(line []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.clearBar()
	return os.Stderr.Write(line)
}

func (s *screen) clearBar() {
	if s.bar != nil {
		_ = s.bar.Clear()
	}
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

// data keeps the bar out of records that are printed to the same terminal.
func (s *screen) data(stdout io.Writer) io.Writer {
	if !s.live || !isTerminal(os.Stdout) {
		return stdout
	}
	return writerFunc(func(records []byte) (int, error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.clearBar()
		return stdout.Write(records)
	})
}

func (s *screen) progress(p report.Progress) {
	rate := int64(float64(p.Records) / p.Seconds)
	var left time.Duration
	if done := p.Done - p.Resumed; done > 0 {
		left = time.Duration(p.Seconds * (1 - p.Done) / done * float64(time.Second)).Round(time.Second)
	}
	switch {
	case s.live && p.Seconds >= barAfter:
		text := fmt.Sprintf("%s read, %s/s, %s dirty", report.Count(p.Records), report.Count(rate), report.Count(p.Dirty))
		if left > 0 {
			text += fmt.Sprintf(", %s left", left)
		}
		s.drawBar(max(0, p.Done), text)
	case !s.live && p.Seconds-s.lastLine >= lineEvery:
		s.lastLine = p.Seconds
		attrs := []any{"records", p.Records, "dirty", p.Dirty, "bytes", p.Bytes, "recordsPerSecond", rate}
		if p.Done >= 0 {
			attrs = append(attrs, "percent", int(100*p.Done), "secondsLeft", int(left.Seconds()))
		}
		s.log.Info("progress", attrs...)
	}
}

func (s *screen) drawBar(done float64, text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.bar == nil {
		s.bar = progressbar.NewOptions(barSteps, progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetWidth(15),
			progressbar.OptionSetPredictTime(false), progressbar.OptionSetElapsedTime(false), progressbar.OptionShowDescriptionAtLineEnd())
	}
	s.bar.Describe(text)
	// A full bar would stop redrawing, though the commit is still to come.
	_ = s.bar.Set(min(int(done*barSteps), barSteps-1))
}

// summarise ends the screen. There is nowhere to report a failure to write to it.
func (s *screen) summarise(r *report.Report, dataX bool) {
	if s.json {
		finished := slog.NewRecord(time.Now(), slog.LevelInfo, "finished", 0)
		if r.ExitCode != report.ExitOK {
			finished.Level = slog.LevelError
		}
		finished.Add("result", r.Result)
		_ = s.log.Handler().Handle(context.Background(), finished)
	} else {
		_ = r.WriteSummary(s)
	}
	if dataX {
		_ = r.WriteDataX(s)
	}
}
