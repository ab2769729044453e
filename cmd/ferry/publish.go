package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
)

func (c *cli) publishCommand() *cobra.Command {
	var message messageFlags
	var lines, together bool
	cmd := &cobra.Command{
		Use:   "publish [BODY]",
		Short: "Send a message, or one for each line of input",
		Long: `Send a message, and wait until a majority of nodes has it on disk.
Its body is the argument, or else all of standard input.`,
		Example: `  ferry publish --queue orders 'one order'
  ferry publish --exchange shop --key orders.asia.china --delay 5s < order.json
  ferry publish --queue orders --lines < orders.txt`,
		RunE: func(cmd *cobra.Command, args []string) error {
			to, err := message.envelope()
			if err != nil {
				return err
			}
			switch {
			case lines && len(args) > 0:
				return errLinesWithBody
			case together && !lines:
				return errors.New("--atomic needs --lines, since one message is always stored whole")
			case together:
				return c.publishAtomically(cmd.Context(), to)
			case lines:
				return c.connect(cmd.Context(), args, tellingHolds(func(ctx context.Context, conn *client.Conn, _ []string) error {
					return c.publishLines(ctx, conn, to)
				}))
			}
			body, err := readBody(cmd.Context(), args)
			if err != nil {
				return err
			}
			return c.request(cmd.Context(), args, tellingHolds(func(ctx context.Context, conn *client.Conn, _ []string) error {
				if err := conn.Exchange(to.exchange).Publish(ctx, to.key, body, to.options...); err != nil {
					return err
				}
				return c.print(map[string]int{"published": 1})
			}))
		},
	}
	c.addMessageFlags(cmd, &message)
	cmd.Flags().BoolVar(&lines, "lines", false, "send each line of standard input as a message, in order")
	cmd.Flags().BoolVar(&together, "atomic", false, "with --lines, store all the lines or none")
	return cmd
}
