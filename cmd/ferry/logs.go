package main

import (
	"errors"
	"io"
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/pflag"
	"google.golang.org/grpc/grpclog"
)

// errLogged ends the program after a failure that the log has told of.
var errLogged = errors.New("the log says why")

// logFlags say how a node logs.
type logFlags struct {
	level slog.Level
	json  bool
}

func (f *logFlags) add(flags *pflag.FlagSet) {
	flags.Func("log-level", "the least `level` to log: debug, info, warn or error (default: info)", func(level string) error {
		if f.level.UnmarshalText([]byte(level)) != nil {
			return errors.New("give debug, info, warn or error")
		}
		return nil
	})
	flags.Func("log-format", "the log's `format`: text or json (default: text)", func(format string) error {
		if f.json = strings.EqualFold(format, "json"); !f.json && !strings.EqualFold(format, "text") {
			return errors.New("give text or json")
		}
		return nil
	})
}

// open returns the process's logger, which also gets what libraries would write to standard error.
func (f *logFlags) open() *slog.Logger {
	options := &slog.HandlerOptions{Level: f.level}
	logger := slog.New(slog.NewTextHandler(os.Stderr, options))
	if f.json {
		logger = slog.New(slog.NewJSONHandler(os.Stderr, options))
	}
	slog.SetDefault(logger)
	fromGRPC := slog.NewLogLogger(logger.With("from", "grpc").Handler(), slog.LevelWarn).Writer()
	grpclog.SetLoggerV2(grpclog.NewLoggerV2(io.Discard, io.Discard, fromGRPC))
	return logger
}

// lastWords keeps a log that is JSON so to its last line.
func (f *logFlags) lastWords(logger *slog.Logger, err error) error {
	if err == nil || !f.json {
		return err
	}
	logger.Error("the node has failed", "error", oneLine(err))
	return errLogged
}
