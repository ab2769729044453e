package main

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
)

func (c *cli) connectionCommand() *cobra.Command {
	return group("connection", "List and close the connections of every protocol",
		clientList(c, "connections", "began, channels, consumers", (*client.Conn).SearchConnections,
			"NAME,CLIENT,PROTOCOL,NODE,USER,VHOST,TLS,BEGAN,HELD,CHANNELS,CONSUMERS", func(i client.ConnectionInfo) []string {
				return []string{
					i.Connection, i.ClientName, i.Protocol, i.Node, i.User, i.VHost, yesNo(i.TLS), timestamp(i.Began), yesNo(i.Held),
					strconv.Itoa(i.Channels), strconv.Itoa(i.Consumers),
				}
			}),
		c.closeConnectionCommand(),
	)
}

func (c *cli) channelCommand() *cobra.Command {
	return group("channel", "List AMQP channels",
		clientList(c, "channels", "prefetch, unacked, unconfirmed, consumers", (*client.Conn).SearchChannels,
			"CONNECTION,NUMBER,CLIENT,USER,VHOST,MODE,PREFETCH,GLOBAL,UNACKED,UNCONFIRMED,CONSUMERS", func(i client.ChannelInfo) []string {
				return []string{
					i.Connection, strconv.Itoa(i.Number), i.ClientName, i.User, i.VHost, channelMode(i),
					unlessZero(i.Prefetch), unlessZero(i.GlobalPrefetch), strconv.Itoa(i.Unacked), strconv.Itoa(i.Unconfirmed), strconv.Itoa(i.Consumers),
				}
			}),
	)
}

func (c *cli) consumerCommand() *cobra.Command {
	return group("consumer", "List the consumers of queues and streams",
		clientList(c, "consumers", "queue, tag, prefetch, unacked", (*client.Conn).SearchConsumers,
			"QUEUE,VHOST,GROUP,TAG,CLIENT,CONNECTION,CHANNEL,PREFETCH,UNACKED,ACTIVE,EXCLUSIVE,ACKS", func(i client.ConsumerInfo) []string {
				return []string{
					i.Queue, i.VHost, i.Group, i.Tag, i.ClientName, i.Connection, unlessZero(i.Channel), unlessZero(i.Prefetch), strconv.Itoa(i.Unacked),
					yesNo(i.Active), yesNo(i.Exclusive), yesNo(i.Acknowledges),
				}
			}),
	)
}

func channelMode(i client.ChannelInfo) string {
	switch {
	case i.Confirms:
		return "confirm"
	case i.Transactional:
		return "tx"
	}
	return ""
}

func unlessZero(n int) string {
	if n == 0 {
		return ""
	}
	return strconv.Itoa(n)
}

// clientList makes the command that lists one of the three.
func clientList[Row any](c *cli, what, orders string,
	list func(*client.Conn, context.Context, client.ConnectionSearch) (client.Listing[Row], error), heading string, row func(Row) []string,
) *cobra.Command {
	var search client.ConnectionSearch
	cmd := &cobra.Command{Use: "list", Short: "List " + what + ", in every virtual host that you may see or in --vhost"}
	flags, names := cmd.Flags(), "the connection's name, its client's or its user's"
	if what == "consumers" {
		names += ", or their queue, group or tag"
		flags.StringVar(&search.Queue, "queue", "", "only this queue's, or this stream's")
	}
	addPageFlags(cmd, &search.Search, names)
	flags.StringVar(&search.User, "user", "", "only this user's")
	flags.StringVar(&search.Node, "node", "", "only this node's")
	flags.StringVar(&search.Protocol, "protocol", "", "only those of grpc, amqp or rocketmq")
	flags.StringVar(&search.Connection, "connection", "", "only those of the connection with this `name`")
	flags.StringVar(&search.Order, "sort", "", "the `order`: "+orders+", connection, client, node, protocol, user, vhost (default: the oldest connection first)")
	flags.BoolVar(&search.Reverse, "reverse", false, "turn the order round")
	cmd.RunE = c.run(func(ctx context.Context, conn *client.Conn, _ []string) error {
		search.AllVHosts = c.vhost == ""
		found, err := list(conn, ctx, search)
		if err != nil {
			return err
		}
		if err := printPage(c, found, heading, row); err != nil || len(found.SilentNodes) == 0 {
			return err
		}
		return fmt.Errorf("the list lacks the %s of %s, which did not answer; see `ferry cluster status`", what, strings.Join(found.SilentNodes, ", "))
	})
	return cmd
}

func (c *cli) closeConnectionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "close [NAME]",
		Short: "Close a connection, or all of a user's",
		Long: "Close a connection, or all of a user's. Unacknowledged messages go back to their queues, and exclusive queues are deleted.\n" +
			"Most clients then connect again, unless their login has been changed.",
		Example: `  ferry connection close '10.0.0.7:53122 -> 10.0.0.1:5672' --reason 'stuck worker'
  ferry connection close --user shop`,
	}
	user := cmd.Flags().String("user", "", "close all of this user's")
	reason := cmd.Flags().String("reason", "", "what the clients are told")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if (len(args) == 0) == (*user == "") {
			return misuse(cmd, "give either a connection's name, in quotes, or --user")
		}
		return c.request(cmd.Context(), args, func(ctx context.Context, conn *client.Conn, args []string) (err error) {
			closed := 1
			if *user != "" {
				closed, err = conn.Admin().CloseUserConnections(ctx, *user, *reason)
			} else {
				err = conn.Admin().CloseConnection(ctx, args[0], *reason)
			}
			if err != nil {
				return err
			}
			return c.print(map[string]int{"closed": closed}, "Closed "+counted(closed, "connection")+".")
		})
	}
	return cmd
}
