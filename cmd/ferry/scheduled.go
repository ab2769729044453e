package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
)

func (c *cli) scheduledCommand() *cobra.Command {
	return group("scheduled", "List, cancel and reschedule delayed messages",
		&cobra.Command{
			Use:   "list",
			Short: "List delayed messages, the soonest first",
			RunE: func(cmd *cobra.Command, args []string) error {
				return c.connect(cmd.Context(), args, c.listScheduled)
			},
		},
		&cobra.Command{
			Use:   "cancel ID...",
			Short: "Discard the delayed messages that have these ids",
			RunE: c.run(func(ctx context.Context, conn *client.Conn, ids []string) error {
				count, err := conn.CancelScheduled(ctx, ids...)
				if err != nil {
					return err
				}
				return c.print(map[string]int{"cancelled": count}, "Cancelled "+counted(count, "message")+".")
			}),
		},
		c.rescheduleCommand(),
	)
}

func (c *cli) listScheduled(ctx context.Context, conn *client.Conn, _ []string) error {
	var all []client.Scheduled
	for scheduled, err := range paged(ctx, c, conn.Scheduled) {
		if err != nil {
			return err
		}
		all = append(all, scheduled)
	}
	return printList(c, all, "ID,EXCHANGE,KEY,DUE", func(s client.Scheduled) []string {
		return []string{s.ID, exchangeLabel(s.Exchange), s.Key, timestamp(s.DeliverAt)}
	})
}

func (c *cli) rescheduleCommand() *cobra.Command {
	var due dueFlags
	cmd := &cobra.Command{
		Use:     "reschedule ID...",
		Short:   "Change when the delayed messages that have these ids are due",
		Example: "  ferry scheduled reschedule reminder-17 --delay 2d",
		RunE: c.run(func(ctx context.Context, conn *client.Conn, ids []string) error {
			options, err := due.options()
			if err != nil {
				return err
			}
			if len(options) == 0 {
				options = append(options, client.Delay(0))
			}
			count, err := conn.Reschedule(ctx, options[0], ids...)
			if err != nil {
				return err
			}
			return c.print(map[string]int{"rescheduled": count}, "Rescheduled "+counted(count, "message")+".")
		}),
	}
	addDueFlags(cmd, &due)
	cmd.Flags().Bool("now", false, "deliver them at once")
	cmd.MarkFlagsOneRequired("delay", "at", "now")
	cmd.MarkFlagsMutuallyExclusive("delay", "at", "now")
	return cmd
}
