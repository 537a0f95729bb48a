package main

import (
	"errors"
	"io"
	"log/slog"
	"strings"

	"github.com/spf13/pflag"

	"github.com/mvd/mvd/internal/inert"
)

// logFormat is true for JSON.
type logFormat bool

func (l *logFormat) Set(text string) error {
	if text = strings.ToLower(text); text != "text" && text != "json" {
		return errors.New("expected text or json")
	}
	*l = text == "json"
	return nil
}

func (l *logFormat) String() string {
	if *l {
		return "json"
	}
	return "text"
}

func (*logFormat) Type() string { return "format" }

type logLevel slog.Level

func (l *logLevel) Set(text string) error {
	if (*slog.Level)(l).UnmarshalText([]byte(text)) != nil {
		return errors.New("expected debug, info, warn or error")
	}
	return nil
}

func (l *logLevel) String() string { return strings.ToLower(slog.Level(*l).String()) }
func (*logLevel) Type() string     { return "level" }

// logFlags are those of a command that runs until it is stopped.
type logFlags struct {
	json  logFormat
	level logLevel
}

func (f *logFlags) add(flags *pflag.FlagSet) {
	flags.Var(&f.json, "log-format", "log as text or json")
	flags.Var(&f.level, "log-level", "log from this level up: debug, info, warn or error")
}

func (f *logFlags) logger(w io.Writer) *slog.Logger {
	options := &slog.HandlerOptions{Level: slog.Level(f.level)}
	if f.json {
		return slog.New(slog.NewJSONHandler(escapingWriter{w, inert.JSON}, options))
	}
	return slog.New(slog.NewTextHandler(escapingWriter{w, inert.Lines}, options))
}

// escapingWriter escapes what slog lets through. Each write is a whole record.
type escapingWriter struct {
	out    io.Writer
	escape func(string) string
}

func (w escapingWriter) Write(record []byte) (int, error) {
	if _, err := io.WriteString(w.out, w.escape(string(record))); err != nil {
		return 0, err
	}
	return len(record), nil
}
