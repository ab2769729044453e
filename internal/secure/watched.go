package secure

import (
	"context"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/internal/pemfile"
)

// rereadEvery is how often the files are read. Their content shows every way of replacing them, which no notice or time stamp does.
const rereadEvery = 500 * time.Millisecond

// watched is the last usable value of some files.
type watched[T any] struct{ atomic.Pointer[T] }

// follow fails unless the files are usable now, and then takes each usable change until ctx ends.
func (w *watched[T]) follow(ctx context.Context, logger *slog.Logger, read func() []pemfile.File, parse func([]pemfile.File) (*T, error)) error {
	inUse := read()
	value, err := parse(inUse)
	if err != nil {
		return err
	}
	w.Store(value)
	go func() {
		same := func(a, b []pemfile.File) bool { return slices.EqualFunc(a, b, pemfile.File.Equal) }
		seen, complaint := inUse, ""
		for ticks := time.Tick(rereadEvery); ; {
			select {
			case <-ticks:
			case <-ctx.Done():
				return
			}
			before := seen
			if seen = read(); !same(seen, before) {
				continue // They may be half written, and yet parse.
			}
			switch value, err := parse(seen); { // Unchanged ones too, since dates pass.
			case err == nil && !same(seen, inUse):
				w.Store(value)
				inUse, complaint = seen, ""
				logger.Info("reloaded the files for TLS")
			case err == nil:
				complaint = ""
			case err.Error() != complaint:
				complaint = err.Error()
				logger.Error("the files for TLS cannot be used, so the last that were loaded stay", "cause", complaint)
			}
		}
	}()
	return nil
}
