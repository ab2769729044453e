package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
)

func (c *cli) exchangeTraceCommand() *cobra.Command {
	var m messageFlags
	cmd := &cobra.Command{
		Use:               "trace EXCHANGE [KEY]",
		Short:             "Show the bindings and queues that a message would reach, without publishing it",
		Example:           "  ferry exchange trace shop orders.asia.china --header total=120",
		ValidArgsFunction: c.completeArgs(exchangeNames),
		RunE: c.run(func(ctx context.Context, conn *client.Conn, args []string) error {
			m.exchange, m.key = args[0], optional(args, 1)
			e, err := m.envelope()
			if err != nil {
				return err
			}
			route, err := conn.Exchange(e.exchange).Trace(ctx, e.key, e.options...)
			if err != nil {
				return err
			}
			if !c.json && len(route.Hops) > 0 {
				if err := printList(c, route.Hops, bindingHeading, hopRow); err != nil {
					return err
				}
				fmt.Println()
			}
			return c.print(route, describeRoute(route))
		}),
	}
	cmd.Flags().StringArrayVar(&m.headers, "header", nil, "a header, as `name=value`; repeat for more")
	cmd.Flags().StringVar(&m.tag, "tag", "", "the tag by which --tags picks")
	cmd.Flags().StringVar(&m.id, "id", "", "the message's id, for an exchange that hashes it")
	return cmd
}

func hopRow(hop client.Hop) []string {
	if hop.Exchange = exchangeLabel(hop.Exchange); hop.Alternate {
		hop.ToExchange = exchangeLabel(hop.ToExchange) + " (alternate)"
	}
	return bindingRow(hop.Binding)
}

func describeRoute(route client.Route) string {
	const maxNamed = 10
	if route.QueueCount == 0 {
		return "The message would reach no queue."
	}
	named := strings.Join(route.Queues[:min(len(route.Queues), maxNamed)], ", ")
	if route.QueueCount > maxNamed {
		named += fmt.Sprintf(" and %d more", route.QueueCount-maxNamed)
	}
	return fmt.Sprintf("The message would reach %s: %s.", counted(route.QueueCount, "queue"), named) +
		optional(when(route.Truncated, " Not all its bindings are listed."), 0)
}
