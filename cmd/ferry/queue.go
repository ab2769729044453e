package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
)

func (c *cli) queueCommand() *cobra.Command {
	queue := func(conn *client.Conn, name string) bindable { return conn.Queue(name) }
	return group("queue", "Declare, change, bind, inspect and delete queues",
		c.queueDeclareCommand(),
		updateCommand(c, forQueues, (*client.Conn).Queue, &cobra.Command{
			Use:   "update QUEUE",
			Short: "Change a running queue's settings; applications may go on declaring it as it was",
			Example: `  ferry queue update orders --max-length-bytes 1GiB --overflow reject-publish
  ferry queue update orders --disable message-ttl --restore max-length-bytes,overflow`,
			ValidArgsFunction: c.completeArgs(queueNames),
		}),
		c.bindCommand("bind QUEUE EXCHANGE [KEY]", "Have an exchange route to a queue", queueNames, queue, bindable.Bind),
		c.bindCommand("unbind QUEUE EXCHANGE [KEY]", "Remove a binding to a queue", queueNames, queue, bindable.Unbind),
		c.queueListCommand(),
		&cobra.Command{
			Use:               "info QUEUE",
			Short:             "Show one queue's counts and settings, and where each setting comes from",
			ValidArgsFunction: c.completeArgs(queueNames),
			RunE: c.run(func(ctx context.Context, conn *client.Conn, args []string) error {
				info, err := conn.Queue(args[0]).Info(ctx)
				if err != nil {
					return err
				} else if c.json {
					return printJSON(info)
				}
				if err := printList(c, []client.QueueInfo{info}, queueHeading, queueRow); err != nil {
					return err
				}
				return c.printConfiguration(info.Configuration)
			}),
		},
		c.queuePeekCommand(),
		c.queueRedriveCommand(),
		c.queueMoveCommand(),
		c.onQueue("pause", "Stop a queue's deliveries; it still takes messages", client.Queue.Pause),
		c.onQueue("resume", "Restart a paused queue's deliveries", client.Queue.Resume),
		&cobra.Command{
			Use:               "purge QUEUE",
			Short:             "Discard a queue's ready and retrying messages",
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
	var settings *client.Settings
	cmd := &cobra.Command{
		Use:     "declare [QUEUE]",
		Short:   "Create a queue, unless it exists; with no name, print the one that Ferry makes up",
		Example: "  ferry queue declare orders --delivery-limit 5 --dead-letter-queue failed --message-ttl 7d",
		RunE: c.run(func(ctx context.Context, conn *client.Conn, args []string) error {
			name := optional(args, 0)
			options := when[client.QueueOption](autoDelete, client.AutoDelete())
			for _, setting := range *settings {
				options = append(options, setting)
			}
			queue, err := conn.DeclareQueue(ctx, name, options...)
			if err != nil {
				return err
			}
			return c.print(map[string]string{"name": queue.Name()}, when(name == "", queue.Name())...)
		}),
	}
	cmd.Flags().BoolVar(&autoDelete, "auto-delete", false, "delete the queue when its last consumer goes")
	settings = addSettingFlags(cmd, forQueues)
	return cmd
}

// onQueue makes a command that takes a queue and has no result.
func (c *cli) onQueue(name, short string, act func(client.Queue, context.Context) error) *cobra.Command {
	return &cobra.Command{
		Use:               name + " QUEUE",
		Short:             short,
		ValidArgsFunction: c.completeArgs(queueNames),
		RunE: c.run(func(ctx context.Context, conn *client.Conn, args []string) error {
			return act(conn.Queue(args[0]), ctx)
		}),
	}
}

func (c *cli) queueDeleteCommand() *cobra.Command {
	var ifUnused, ifEmpty bool
	cmd := &cobra.Command{
		Use:               "delete QUEUE",
		Short:             "Delete a queue, with its messages and bindings",
		ValidArgsFunction: c.completeArgs(queueNames),
		RunE: c.run(deleting("queue", findQueue, func(ctx context.Context, conn *client.Conn, args []string) error {
			options := append(when[client.DeleteQueueOption](ifUnused, client.IfUnused()), when(ifEmpty, client.IfEmpty())...)
			return c.printDiscarded(conn.Queue(args[0]).Delete(ctx, options...))
		})),
	}
	cmd.Flags().BoolVar(&ifUnused, "if-unused", false, "refuse if the queue has consumers")
	cmd.Flags().BoolVar(&ifEmpty, "if-empty", false, "refuse if the queue has messages")
	return cmd
}

const queueHeading = "NAME,READY,UNACKED,RETRYING,PARKED,DEAD-LETTERS,SIZE,CONSUMERS,STATE"

func queueRow(q client.QueueInfo) []string {
	state := slices.Concat(when(q.Paused, "paused"), when(q.Exclusive, "exclusive"), when(q.AutoDelete, "auto-delete"),
		when(q.Dialect.Type != "", q.Dialect.Type), when(q.Dialect.Transient, "transient"), when(q.Dialect.AtLeastOnce, "at-least-once"))
	return []string{
		q.Name, fmt.Sprint(q.Ready), fmt.Sprint(q.Unacked), fmt.Sprint(q.Retrying), fmt.Sprint(q.Parked), fmt.Sprint(q.DeadLetters),
		formatSize(q.Bytes), fmt.Sprint(q.Consumers), strings.Join(state, ","),
	}
}

func (c *cli) printDiscarded(count int, err error) error {
	if err != nil {
		return err
	}
	return c.print(map[string]int{"discarded": count}, "Discarded "+counted(count, "message")+".")
}
