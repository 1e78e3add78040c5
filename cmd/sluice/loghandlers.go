package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"
)

// plainHandler writes log lines for people: the time, the message, then key=value pairs.
type plainHandler struct {
	out   io.Writer
	level slog.Level
	attrs string
}

func (h plainHandler) Enabled(_ context.Context, level slog.Level) bool { return level >= h.level }

func (h plainHandler) Handle(_ context.Context, r slog.Record) error {
	message := r.Message
	if strings.ContainsFunc(message, unicode.IsControl) {
		message = strconv.Quote(message)
	}
	line := fmt.Sprintf("%s %-5s %s", r.Time.Format(time.DateTime), r.Level, message)
	r.Attrs(func(a slog.Attr) bool {
		line += plainAttr(a)
		return true
	})
	_, err := io.WriteString(h.out, line+h.attrs+"\n")
	return err
}

func (h plainHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	for _, a := range attrs {
		h.attrs += plainAttr(a)
	}
	return h
}

func (h plainHandler) WithGroup(string) slog.Handler { return h }

func plainAttr(a slog.Attr) string {
	value := a.Value.String()
	if strings.ContainsFunc(value, func(r rune) bool { return r == ' ' || unicode.IsControl(r) }) {
		value = strconv.Quote(value)
	}
	return " " + a.Key + "=" + value
}

// onceHandler drops repeats, as a job's warnings come again each time it is parsed.
type onceHandler struct {
	slog.Handler
	said *sync.Map
}

func (h onceHandler) Handle(ctx context.Context, r slog.Record) error {
	line := r.Message
	r.Attrs(func(a slog.Attr) bool {
		line += plainAttr(a)
		return true
	})
	if _, said := h.said.LoadOrStore(line, true); said {
		return nil
	}
	return h.Handler.Handle(ctx, r)
}
