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
		clean.AddAttrs(h.clean(a))
		return true
	})
	return h.Handler.Handle(ctx, clean)
}

func (h redactingHandler) clean(a slog.Attr) slog.Attr {
	switch a.Value = a.Value.Resolve(); a.Value.Kind() {
	case slog.KindString, slog.KindAny:
		a.Value = slog.StringValue(h.job.Redact(a.Value.String()))
	case slog.KindGroup:
		a.Value = slog.GroupValue(h.cleanAll(a.Value.Group())...)
	}
	return a
}

func (h redactingHandler) cleanAll(attrs []slog.Attr) (clean []slog.Attr) {
	for _, a := range attrs {
		clean = append(clean, h.clean(a))
	}
	return clean
}

func (h redactingHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return redactingHandler{h.Handler.WithAttrs(h.cleanAll(attrs)), h.job}
}

func (h redactingHandler) WithGroup(name string) slog.Handler {
	return redactingHandler{h.Handler.WithGroup(name), h.job}
}
