package main

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
)

func (c *cli) queuePeekCommand() *cobra.Command {
	var count int
	var all, parked bool
	cmd := &cobra.Command{
		Use:   "peek QUEUE",
		Short: "Show the messages that wait in a queue, and change nothing",
		Long: `Show the messages that wait in a queue, oldest first, and change nothing. Those that consumers hold are left out.
The table has the start of each body. With --json, each line is a whole message with its history.`,
		ValidArgsFunction: c.completeArgs(queueNames),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := checkCount(cmd, count); err != nil {
				return err
			}
			return c.connect(cmd.Context(), args, func(ctx context.Context, conn *client.Conn, args []string) error {
				var rows [][]string
				seen := 0
				for message, err := range paged(ctx, c, func(ctx context.Context) iter.Seq2[*client.Peeked, error] {
					return conn.Queue(args[0]).Peek(ctx, when(parked, client.FromParked())...)
				}) {
					switch {
					case err != nil:
					case c.json:
						err = printJSON(peekedJSON{newMessageJSON(&message.Message), message.Position, message.Since, message.RetryAt})
					default:
						rows = append(rows, peekedRow(message))
					}
					if err != nil {
						return err
					}
					if seen++; seen == count && !all {
						break
					}
				}
				if c.json {
					return nil
				}
				return printList(c, rows, "POSITION,SINCE,ID,REDELIVERIES,RETRY-AT,LAST-DEATH,BODY", func(row []string) []string { return row })
			})
		},
	}
	numberVar(cmd.Flags(), &count, "count", 10, "how many messages to show")
	cmd.Flags().BoolVar(&all, "all", false, "show every message")
	cmd.Flags().BoolVar(&parked, "parked", false, "show the queue's parked messages instead")
	cmd.MarkFlagsMutuallyExclusive("count", "all")
	return cmd
}

// peekedJSON adds what only a peeked message has.
type peekedJSON struct {
	messageJSON
	Position uint64    `json:"position"`
	Since    time.Time `json:"since"`
	RetryAt  time.Time `json:"retry_at,omitzero"`
}

// shownBodyRunes is how much of a body fits in a table.
const shownBodyRunes = 60

func peekedRow(m *client.Peeked) []string {
	var retryAt, death string
	if !m.RetryAt.IsZero() {
		retryAt = timestamp(m.RetryAt)
	}
	if len(m.Deaths) > 0 {
		death = fmt.Sprintf("%s in %s", m.Deaths[0].Reason, m.Deaths[0].Queue)
	}
	body := fmt.Sprintf("%.*s", shownBodyRunes, m.Body)
	if len(body) < len(m.Body) {
		body += "..."
	}
	return []string{fmt.Sprint(m.Position), timestamp(m.Since), m.ID, fmt.Sprint(m.Redeliveries), retryAt, death, body}
}
