package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
)

func (c *cli) txCommand() *cobra.Command {
	return group("tx", "Prepare half-messages, and commit them or roll them back",
		c.txPrepareCommand(),
		&cobra.Command{
			Use:   "commit ID",
			Short: "Publish a half-message, exactly once",
			RunE: c.run(func(ctx context.Context, conn *client.Conn, args []string) error {
				return conn.Commit(ctx, client.TxID(args[0]))
			}),
		},
		&cobra.Command{
			Use:   "rollback ID",
			Short: "Discard a half-message",
			RunE: c.run(func(ctx context.Context, conn *client.Conn, args []string) error {
				return conn.Rollback(ctx, client.TxID(args[0]))
			}),
		},
		&cobra.Command{
			Use:   "list",
			Short: "List undecided half-messages",
			RunE: c.run(func(ctx context.Context, conn *client.Conn, _ []string) error {
				transactions, err := conn.Transactions(ctx)
				if err != nil {
					return err
				}
				return printList(c, transactions, "ID,GROUP,MESSAGES,EXCHANGE,KEY,PREPARED,CHECKS", func(tx client.Transaction) []string {
					return []string{string(tx.ID), tx.Group, fmt.Sprint(tx.Messages), exchangeLabel(tx.Exchange), tx.Key, timestamp(tx.PreparedAt), fmt.Sprint(tx.Checks)}
				})
			}),
		},
	)
}

func (c *cli) txPrepareCommand() *cobra.Command {
	var message messageFlags
	var producers, id string
	var lines bool
	var checkAfter time.Duration
	cmd := &cobra.Command{
		Use:   "prepare [BODY]",
		Short: "Store a message that no consumer sees until it is committed, and print its id",
		Example: `  id=$(ferry tx prepare --group billing --queue orders 'paid')
  ferry tx commit "$id"`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if producers == "" {
				return errors.New("--group is missing; name the producers that can say how the transaction ended")
			}
			to, err := message.envelope()
			if err != nil {
				return err
			}
			var bodies [][]byte
			switch {
			case lines && len(args) > 0:
				err = errLinesWithBody
			case lines:
				bodies, err = readLines(cmd.Context())
			default:
				bodies = make([][]byte, 1)
				bodies[0], err = readBody(cmd.Context(), args)
			}
			if err != nil {
				return err
			}
			options := append(when(id != "", client.TransactionID(client.TxID(id))), when(checkAfter != 0, client.CheckAfter(checkAfter))...)
			return c.request(cmd.Context(), args, tellingHolds(func(ctx context.Context, conn *client.Conn, _ []string) error {
				id, err := to.gather(conn, bodies).Prepare(ctx, producers, options...)
				if err != nil {
					return err
				}
				return c.print(map[string]client.TxID{"id": id}, string(id))
			}))
		},
	}
	c.addMessageFlags(cmd, &message)
	cmd.Flags().StringVar(&producers, "group", "", "the producers that Ferry asks if the transaction stays undecided")
	cmd.Flags().StringVar(&id, "tx-id", "", "your own id for the transaction, which makes it safe to prepare again")
	cmd.Flags().BoolVar(&lines, "lines", false, "store each line of standard input as a message; they are committed together")
	durationVar(cmd.Flags(), &checkAfter, "check-after", 0, "when Ferry first asks the group (default 5s)")
	return cmd
}
