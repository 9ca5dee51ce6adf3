package config

import (
	"errors"
	"io"
	"log/slog"
	"strings"
)

// Log says what is logged, and how.
type Log struct {
	Level  level
	Format format
}

// Logger returns one that writes to w.
func (l Log) Logger(w io.Writer) *slog.Logger {
	opts := &slog.HandlerOptions{Level: l.Level.Level}
	if l.Format == "json" {
		return slog.New(slog.NewJSONHandler(w, opts))
	}
	return slog.New(slog.NewTextHandler(w, opts))
}

type level struct{ slog.Level }

func (l *level) UnmarshalText(text []byte) error {
	if l.Level.UnmarshalText(text) != nil {
		return errors.New("write debug, info, warn or error")
	}
	return nil
}

type format string

func (f format) String() string { return string(f) }

func (f *format) UnmarshalText(text []byte) error {
	if *f = format(strings.ToLower(string(text))); *f != "text" && *f != "json" {
		return errors.New("write text or json")
	}
	return nil
}
