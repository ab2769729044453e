package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
)

func (c *cli) queueCommand() *cobra.Command {
	queue := func(conn *client.Conn, name string) bindable { return conn.Queue(name) }
	return group("queue", "Declare, bind, inspect and delete queues",
		c.queueDeclareCommand(),
		c.bindCommand("bind QUEUE EXCHANGE [KEY]", "Have an exchange route to a queue", queueNames, queue, bindable.Bind),
		c.bindCommand("unbind QUEUE EXCHANGE [KEY]", "Remove a binding to a queue", queueNames, queue, bindable.Unbind),
		&cobra.Command{
			Use:   "list",
			Short: "List queues, with their counts",
			RunE: c.run(func(ctx context.Context, conn *client.Conn, _ []string) error {
				queues, err := conn.Queues(ctx)
				if err != nil {
					return err
				}
				return c.printQueues(queues...)
			}),
		},
		&cobra.Command{
			Use:               "info QUEUE",
			Short:             "Show one queue's settings and counts",
			ValidArgsFunction: c.completeArgs(queueNames),
			RunE: c.run(func(ctx context.Context, conn *client.Conn, args []string) error {
				info, err := conn.Queue(args[0]).Info(ctx)
				if err != nil {
					return err
				} else if c.json {
					return printJSON(info)
				}
				return c.printQueues(info)
			}),
		},
		&cobra.Command{
			Use:               "purge QUEUE",
			Short:             "Discard a queue's ready messages",
			ValidArgsFunction: c.completeArgs(queueNames),
			RunE: c.run(func(ctx context.Context, conn *client.Conn, args []string) error {
				return c.printDiscarded(conn.Queue(args[0]).Purge(ctx))
			}),
		},
		c.queueDeleteCommand(),
	)
}

func (c *cli) queueDeclareCommand() *cobra.Command {
	var autoDelete bool
	cmd := &cobra.Command{
		Use:   "declare [QUEUE]",
		Short: "Create a queue, unless it exists; with no name, print the one that Ferry makes up",
		RunE: c.run(func(ctx context.Context, conn *client.Conn, args []string) error {
			name := optional(args, 0)
			queue, err := conn.DeclareQueue(ctx, name, when[client.QueueOption](autoDelete, client.AutoDelete())...)
			if err != nil {
				return err
			}
			return c.print(map[string]string{"name": queue.Name()}, when(name == "", queue.Name())...)
		}),
	}
	cmd.Flags().BoolVar(&autoDelete, "auto-delete", false, "delete the queue when its last consumer goes")
	return cmd
}

func (c *cli) queueDeleteCommand() *cobra.Command {
	var ifUnused, ifEmpty bool
	cmd := &cobra.Command{
		Use:               "delete QUEUE",
		Short:             "Delete a queue, with its messages and bindings",
		ValidArgsFunction: c.completeArgs(queueNames),
		RunE: c.run(func(ctx context.Context, conn *client.Conn, args []string) error {
			options := append(when[client.DeleteQueueOption](ifUnused, client.IfUnused()), when(ifEmpty, client.IfEmpty())...)
			return c.printDiscarded(conn.Queue(args[0]).Delete(ctx, options...))
		}),
	}
	cmd.Flags().BoolVar(&ifUnused, "if-unused", false, "refuse if the queue has consumers")
	cmd.Flags().BoolVar(&ifEmpty, "if-empty", false, "refuse if the queue has messages")
	return cmd
}

func (c *cli) printQueues(queues ...client.QueueInfo) error {
	return printList(c, queues, "NAME,READY,UNACKED,CONSUMERS,EXCLUSIVE,AUTO-DELETE", func(q client.QueueInfo) []string {
		return []string{q.Name, fmt.Sprint(q.Ready), fmt.Sprint(q.Unacked), fmt.Sprint(q.Consumers), yesNo(q.Exclusive), yesNo(q.AutoDelete)}
	})
}

func (c *cli) printDiscarded(count int, err error) error {
	if err != nil {
		return err
	}
	return c.print(map[string]int{"discarded": count}, "Discarded "+counted(count, "message")+".")
}

// when is a list of value alone if wanted, and otherwise empty.
func when[T any](wanted bool, value T) []T {
	if wanted {
		return []T{value}
	}
	return nil
}
