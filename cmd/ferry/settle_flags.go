package main

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
)

// settleFlags say what get and consume do with a message that they have printed, in place of acknowledging it.
type settleFlags struct {
	reject, retry bool
	retryAfter    *time.Duration
}

func addSettleFlags(cmd *cobra.Command, s *settleFlags) {
	cmd.Flags().BoolVar(&s.reject, "reject", false, "reject what is printed, which dead-letters or discards it")
	cmd.Flags().BoolVar(&s.retry, "retry", false, "have what is printed come again, after the queue's back-off")
	cmd.Flags().Func("retry-after", "have what is printed come again after this `time`", func(text string) error {
		wait, err := parseDuration(text)
		if err == nil && (wait <= 0 || wait > 366*day) {
			return errors.New("give a positive time of at most 366d")
		}
		s.retryAfter = &wait
		return err
	})
	cmd.MarkFlagsMutuallyExclusive("reject", "retry", "retry-after")
}

// result is what a handler returns to settle so.
func (s settleFlags) result() error {
	switch {
	case s.reject:
		return client.Reject(nil)
	case s.retry:
		return errors.New("retry")
	case s.retryAfter != nil:
		return client.RetryAfter(*s.retryAfter, nil)
	}
	return nil
}

// of returns the call that settles a delivery so.
func (s settleFlags) of(d *client.Delivery) func(context.Context) error {
	switch {
	case s.reject:
		return d.Reject
	case s.retry:
		return d.Retry
	case s.retryAfter != nil:
		return func(ctx context.Context) error { return d.RetryAfter(ctx, *s.retryAfter) }
	}
	return d.Ack
}
