package node

import (
	"context"
	"io"
	"log/slog"

	"github.com/hashicorp/go-hclog"
)

// raftLogger passes Raft's own log lines on at debug level. They call routine events errors,
// and the node reports those that matter in its own words.
func raftLogger(logger *slog.Logger) hclog.Logger {
	intercept := hclog.NewInterceptLogger(&hclog.LoggerOptions{Output: io.Discard, Level: hclog.Off})
	if logger.Enabled(context.Background(), slog.LevelDebug) {
		intercept.RegisterSink(raftSink{logger.With("from", "raft")})
	}
	return intercept
}

type raftSink struct{ logger *slog.Logger }

func (s raftSink) Accept(_ string, _ hclog.Level, text string, args ...any) {
	s.logger.Debug(text, args...)
}
