package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
)

// addPageFlags has --filter look in the names that it is told of.
func addPageFlags(cmd *cobra.Command, search *client.Search, names string) {
	flags := cmd.Flags()
	flags.StringVar(&search.Text, "filter", "", "only those with this `text` in "+names+", in either case")
	flags.BoolVar(&search.Regex, "regex", false, "--filter is a regular expression")
	numberVar(flags, &search.Limit, "limit", 0, "list at most this `number` (default: all)")
	numberVar(flags, &search.Offset, "offset", 0, "skip this `number` first")
}

// addSearchFlags is addPageFlags for a list that covers one virtual host unless it is asked for more.
func addSearchFlags(cmd *cobra.Command, search *client.Search, names string) {
	addPageFlags(cmd, search, names)
	cmd.Flags().BoolVar(&search.AllVHosts, "all-vhosts", false, "look in every virtual host that you may see")
}

// printPage is printList, and says if there is more.
func printPage[T any](c *cli, found client.Listing[T], heading string, row func(T) []string) error {
	err := printList(c, found.Items, heading, row)
	if !c.json && len(found.Items) < found.Matched {
		fmt.Fprintf(os.Stderr, "%d of %d; see --limit and --offset.\n", len(found.Items), found.Matched)
	}
	return err
}

// printFound is printPage for rows that begin with their virtual host, which is shown if there may be several.
func printFound[T any](c *cli, search client.Search, found client.Listing[T], heading string, row func(T) []string) error {
	skipped := 1
	if search.AllVHosts {
		heading, skipped = "VHOST,"+heading, 0
	}
	return printPage(c, found, heading, func(item T) []string { return row(item)[skipped:] })
}

func (c *cli) queueListCommand() *cobra.Command {
	search := client.QueueSearch{Kind: client.OnlyQueues}
	var withStreams bool
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List queues, with their counts, age and rates, and why any is stuck",
		Example: `  ferry queue list --stuck
  ferry queue list --filter orders --sort depth --limit 10`,
	}
	addSearchFlags(cmd, &search.Search, "their name")
	cmd.Flags().BoolVar(&search.OnlyStuck, "stuck", false, "only those that are stuck")
	cmd.Flags().BoolVar(&withStreams, "streams", false, "list streams too")
	cmd.Flags().BoolVar(&search.Reverse, "reverse", false, "turn the order round")
	orders := []string{"name", "depth", "age", "rate", "stuck", "ready", "unacked", "consumers"}
	cmd.Flags().Func("sort", "the `order`, with the most first: "+strings.Join(orders, ", ")+" (default: name)", func(name string) (err error) {
		search.Order, err = client.ParseQueueOrder(name)
		return err
	})
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("sort", cobra.FixedCompletions(orders, cobra.ShellCompDirectiveNoFileComp)))
	cmd.RunE = c.run(func(ctx context.Context, conn *client.Conn, _ []string) error {
		if withStreams {
			search.Kind = client.QueuesAndStreams
		}
		found, err := conn.SearchQueues(ctx, search)
		if err != nil {
			return err
		}
		return printFound(c, search.Search, found, queueHeading+",OLDEST,IN/S,ACKED/S,STUCK", func(q client.QueueStatus) []string {
			row := queueRow(q.QueueInfo)
			if q.Stream {
				row[len(row)-1] = "stream"
			}
			return slices.Concat([]string{q.VHost}, row, []string{formatAge(q.Oldest), formatRate(q.Rates.Published), formatRate(q.Rates.Acknowledged), q.Stuck.Words})
		})
	})
	return cmd
}

func (c *cli) exchangeListCommand() *cobra.Command {
	var search client.Search
	cmd := &cobra.Command{Use: "list", Short: "List exchanges"}
	addSearchFlags(cmd, &search, "their name")
	cmd.RunE = c.run(func(ctx context.Context, conn *client.Conn, _ []string) error {
		found, err := conn.SearchExchanges(ctx, search)
		if err != nil {
			return err
		}
		return printFound(c, search, found, "NAME,TYPE,AUTO-DELETE,INTERNAL,SETTINGS", func(x client.FoundExchange) []string {
			return []string{
				x.VHost, exchangeLabel(x.Name), formatExchangeType(x.ExchangeInfo), yesNo(x.AutoDelete), yesNo(x.Internal), formatSettings(x.Configuration.Effective),
			}
		})
	})
	return cmd
}

func (c *cli) bindingListCommand() *cobra.Command {
	var search client.BindingSearch
	cmd := &cobra.Command{Use: "list", Short: "List bindings"}
	addSearchFlags(cmd, &search.Search, "their source, destination or key")
	cmd.Flags().StringVar(&search.Exchange, "exchange", "", "only those from this exchange")
	cmd.Flags().StringVar(&search.Queue, "queue", "", "only those to this queue or stream")
	cmd.Flags().StringVar(&search.ToExchange, "to-exchange", "", "only those to this exchange")
	cmd.RunE = c.run(func(ctx context.Context, conn *client.Conn, _ []string) error {
		found, err := conn.SearchBindings(ctx, search)
		if err != nil {
			return err
		}
		return printFound(c, search.Search, found, bindingHeading, func(b client.FoundBinding) []string { return append([]string{b.VHost}, bindingRow(b.Binding)...) })
	})
	return cmd
}

func (c *cli) groupListCommand() *cobra.Command {
	var search client.GroupSearch
	cmd := &cobra.Command{Use: "list [STREAM]", Short: "List groups, with their lag", ValidArgsFunction: c.completeArgs(streamNames)}
	addSearchFlags(cmd, &search.Search, "their own name or their stream's")
	cmd.Flags().BoolVar(&search.ByLag, "by-lag", false, "list the furthest behind first")
	cmd.RunE = c.run(func(ctx context.Context, conn *client.Conn, args []string) error {
		if len(args) == 0 {
			found, err := conn.SearchGroups(ctx, search)
			if err != nil {
				return err
			}
			return printFound(c, search.Search, found, groupHeading, func(g client.FoundGroup) []string { return append([]string{g.VHost}, groupRow(g.GroupInfo)...) })
		} else if search != (client.GroupSearch{}) {
			return misuse(cmd, "a stream's groups are listed whole; to search, leave it out and give --filter")
		}
		groups, err := conn.Stream(args[0]).Groups(ctx)
		if err != nil {
			return err
		}
		return printList(c, groups, groupHeading, groupRow)
	})
	return cmd
}
