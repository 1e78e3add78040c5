package engine

import (
	"context"
	"log/slog"

	"github.com/sluice/sluice/engine/job"
)

// redacted is an error whose text has had the job's secrets taken out.
type redacted struct {
	error
	text string
}

func (r redacted) Error() string { return r.text }
func (r redacted) Unwrap() error { return r.error }

func redact(j *job.Job, err error) error {
	if err == nil {
		return nil
	}
	return redacted{err, j.Redact(err.Error())}
}

// redactingHandler is the last guard against a secret in a log line.
type redactingHandler struct {
	slog.Handler
	job *job.Job
}

func (h redactingHandler) Handle(ctx context.Context, r slog.Record) error {
	clean := slog.NewRecord(r.Time, r.Level, h.job.Redact(r.Message), r.PC)
	r.Attrs(func(a slog.Attr) bool {
		if kind := a.Value.Kind(); kind == slog.KindString || kind == slog.KindAny {
			a = slog.String(a.Key, h.job.Redact(a.Value.String()))
		}
		clean.AddAttrs(a)
		return true
	})
	return h.Handler.Handle(ctx, clean)
}

func (h redactingHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return redactingHandler{h.Handler.WithAttrs(attrs), h.job}
}
