package main

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"time"
)

func (c *cli) timedOut() error { return fmt.Errorf("no answer within %s (see --timeout)", c.timeout) }

// within gives call --timeout to finish.
func (c *cli) within(ctx context.Context, call func(context.Context) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, c.timeout, c.timedOut())
	defer cancel()
	return explain(ctx, call(ctx))
}

// patiently ends its context once --timeout passes without a reset of the timer.
func (c *cli) patiently(ctx context.Context) (_ context.Context, patience *time.Timer, cancel func()) {
	ctx, giveUp := context.WithCancelCause(ctx)
	patience = time.AfterFunc(c.timeout, func() { giveUp(c.timedOut()) })
	return ctx, patience, func() {
		patience.Stop()
		giveUp(nil)
	}
}

// paged gives a list of any length --timeout for each item, not counting the time that the caller takes over them.
func paged[T any](ctx context.Context, c *cli, list func(context.Context) iter.Seq2[T, error]) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		ctx, patience, cancel := c.patiently(ctx)
		defer cancel()
		for item, err := range list(ctx) {
			if patience.Stop(); !yield(item, explain(ctx, err)) {
				return
			}
			patience.Reset(c.timeout)
		}
	}
}

// explain has an error say why ctx ended, where it would only say that it did.
func explain(ctx context.Context, err error) error {
	if ctx.Err() == nil || !errors.Is(err, ctx.Err()) {
		return err
	}
	cause := context.Cause(ctx)
	return reworded{strings.Replace(err.Error(), ctx.Err().Error(), cause.Error(), 1), []error{err, cause}}
}

type reworded struct {
	message string
	causes  []error
}

func (r reworded) Error() string   { return r.message }
func (r reworded) Unwrap() []error { return r.causes }
