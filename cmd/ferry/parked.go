package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/lists"
)

func (c *cli) parkedCommand() *cobra.Command {
	return group("parked", "List, retry and discard messages that have nowhere to go or are past their delivery limit",
		&cobra.Command{
			Use:   "list",
			Short: "List parked messages",
			RunE: c.run(func(ctx context.Context, conn *client.Conn, _ []string) error {
				parked, err := conn.Admin().Parked(ctx)
				if err != nil {
					return err
				}
				return printList(c, parked, "ID,QUEUE,REASON,EXCHANGE,KEY,MESSAGE-ID,PARKED", func(p client.Parked) []string {
					return []string{p.ID, p.Queue, string(p.Reason), exchangeLabel(p.Exchange), p.Key, p.MessageID, timestamp(p.ParkedAt)}
				})
			}),
		},
		c.onParked("retry [ID...]", "Return parked messages to their queues, or route again those that have none",
			func(ctx context.Context, conn *client.Conn, ids []string) error {
				count, err := conn.Admin().RetryParked(ctx, ids...)
				if err != nil {
					return err
				}
				return c.print(map[string]int{"retried": count}, "Retried "+counted(count, "message")+".")
			}),
		c.onParked("discard [ID...]", "Discard parked messages",
			func(ctx context.Context, conn *client.Conn, ids []string) error {
				return c.printDiscarded(conn.Admin().DiscardParked(ctx, ids...))
			}),
	)
}

// onParked makes a command that acts on the ids in its arguments, or with --all on every parked message.
func (c *cli) onParked(use, short string, act action) *cobra.Command {
	var all bool
	cmd := &cobra.Command{Use: use, Short: short}
	cmd.RunE = c.run(func(ctx context.Context, conn *client.Conn, ids []string) error {
		if all == (len(ids) > 0) {
			return misuse(cmd, "give either ids or --all")
		}
		if all {
			parked, err := conn.Admin().Parked(ctx)
			if err != nil {
				return err
			}
			ids = lists.Map(parked, func(p client.Parked) string { return p.ID })
		}
		return act(ctx, conn, ids)
	})
	cmd.Flags().BoolVar(&all, "all", false, "every parked message of the virtual host")
	return cmd
}
