package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
)

func (c *cli) streamCommand() *cobra.Command {
	stream := func(conn *client.Conn, name string) bindable { return conn.Stream(name) }
	return group("stream", "Declare, read, change, bind, inspect and delete streams",
		c.streamDeclareCommand(),
		c.streamReadCommand(),
		updateCommand(c, forStreams, (*client.Conn).Stream, &cobra.Command{
			Use:               "update STREAM",
			Short:             "Change a running stream's settings; applications may go on declaring it as it was",
			Example:           "  ferry stream update events --max-age 30d --disable max-length-bytes",
			ValidArgsFunction: c.completeArgs(streamNames),
		}),
		c.bindCommand("bind STREAM EXCHANGE [KEY]", "Have an exchange route to a stream", streamNames, stream, bindable.Bind),
		c.bindCommand("unbind STREAM EXCHANGE [KEY]", "Remove a binding to a stream", streamNames, stream, bindable.Unbind),
		&cobra.Command{
			Use:   "list",
			Short: "List streams, with their counts",
			RunE: c.run(func(ctx context.Context, conn *client.Conn, _ []string) error {
				streams, err := conn.Streams(ctx)
				if err != nil {
					return err
				}
				return c.printStreams(streams...)
			}),
		},
		&cobra.Command{
			Use:               "info STREAM",
			Short:             "Show one stream's counts, partitions and settings",
			ValidArgsFunction: c.completeArgs(streamNames),
			RunE:              c.run(c.showStream),
		},
		&cobra.Command{
			Use:               "delete STREAM",
			Short:             "Delete a stream, with its messages, groups and bindings",
			ValidArgsFunction: c.completeArgs(streamNames),
			RunE: c.run(deleting("stream", findStream, func(ctx context.Context, conn *client.Conn, args []string) error {
				return c.printDiscarded(conn.Stream(args[0]).Delete(ctx))
			})),
		},
	)
}

func (c *cli) streamDeclareCommand() *cobra.Command {
	var partitions int
	var settings *client.Settings
	cmd := &cobra.Command{
		Use:     "declare STREAM",
		Short:   "Create a stream, unless it exists; with no limit of age or size, it keeps everything",
		Example: "  ferry stream declare events --partitions 8 --max-age 7d --max-length-bytes 100GB",
		RunE: c.run(func(ctx context.Context, conn *client.Conn, args []string) error {
			options := []client.StreamOption{client.Partitions(partitions)}
			for _, setting := range *settings {
				options = append(options, setting)
			}
			if _, err := conn.DeclareStream(ctx, args[0], options...); err != nil {
				return err
			}
			return c.print(map[string]string{"name": args[0]})
		}),
	}
	numberVar(cmd.Flags(), &partitions, "partitions", 1, "how many partitions it has, for good")
	settings = addSettingFlags(cmd, forStreams)
	return cmd
}

func (c *cli) showStream(ctx context.Context, conn *client.Conn, args []string) error {
	info, err := conn.Stream(args[0]).Info(ctx)
	if err != nil {
		return err
	} else if c.json {
		return printJSON(info)
	}
	if err := c.printStreams(info); err != nil {
		return err
	}
	fmt.Println()
	if err := printList(c, info.Partitions, "PARTITION,FIRST,NEXT,MESSAGES", func(p client.PartitionInfo) []string {
		return []string{fmt.Sprint(p.Partition), fmt.Sprint(p.First), fmt.Sprint(p.Next), fmt.Sprint(p.Next - p.First)}
	}); err != nil {
		return err
	}
	return c.printConfiguration(info.Configuration)
}

func (c *cli) printStreams(streams ...client.StreamInfo) error {
	return printList(c, streams, "NAME,PARTITIONS,MESSAGES,SIZE,GROUPS", func(s client.StreamInfo) []string {
		return []string{s.Name, fmt.Sprint(len(s.Partitions)), fmt.Sprint(s.Messages), formatSize(s.Bytes), fmt.Sprint(s.Groups)}
	})
}
