package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
)

func (c *cli) getCommand() *cobra.Command {
	var requeue bool
	var then settleFlags
	cmd := &cobra.Command{
		Use:               "get QUEUE",
		Short:             "Print a queue's first message, or fail if it has none",
		ValidArgsFunction: c.completeArgs(queueNames),
		RunE: func(cmd *cobra.Command, args []string) error {
			return c.connect(cmd.Context(), args, func(ctx context.Context, conn *client.Conn, args []string) error {
				return c.get(ctx, conn.Queue(args[0]), requeue, then)
			})
		},
	}
	cmd.Flags().BoolVar(&requeue, "requeue", false, "put the message back in its place, marked as redelivered")
	addSettleFlags(cmd, &then)
	cmd.MarkFlagsMutuallyExclusive("requeue", "reject", "retry", "retry-after")
	return cmd
}

func (c *cli) get(ctx context.Context, queue client.Queue, requeue bool, then settleFlags) error {
	var delivery *client.Delivery
	err := c.within(ctx, func(ctx context.Context) (err error) {
		delivery, err = queue.Get(ctx)
		return err
	})
	if errors.Is(err, client.ErrEmpty) {
		return fmt.Errorf("queue %q has no message ready; `ferry consume` waits for one", queue.Name())
	} else if err != nil {
		return err
	}
	settle := then.of(delivery)
	if _, err = c.messageWriter()(&delivery.Message); err != nil {
		err = fmt.Errorf("%w; the message is still in the queue", err)
	}
	if err != nil || requeue {
		settle = delivery.Requeue
	}
	return errors.Join(err, c.within(context.WithoutCancel(ctx), settle))
}
