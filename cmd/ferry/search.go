package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
)

// searchFlags choose a page of queues, exchanges, bindings or groups.
type searchFlags struct {
	given client.Search
	regex bool
}

// addSearchFlags has --filter look in the names that it is told of.
func addSearchFlags(cmd *cobra.Command, names string) *searchFlags {
	f, flags := &searchFlags{}, cmd.Flags()
	flags.StringVar(&f.given.Text, "filter", "", "only those with this `text` in "+names+", in either case")
	flags.BoolVar(&f.regex, "regex", false, "--filter is a regular expression")
	flags.BoolVar(&f.given.AllVHosts, "all-vhosts", false, "look in every virtual host that you may see")
	numberVar(flags, &f.given.Limit, "limit", 0, "list at most this `number` (default: all)")
	numberVar(flags, &f.given.Offset, "offset", 0, "skip this `number` first")
	return f
}

func (f *searchFlags) search() client.Search {
	search := f.given
	if f.regex {
		search.Text, search.Pattern = "", search.Text
	}
	return search
}

// printFound is printList for a page. Each row begins with its virtual host, which is shown if there may be several.
func printFound[T any](c *cli, f *searchFlags, found client.Listing[T], heading string, row func(T) []string) error {
	skipped := 1
	if f.given.AllVHosts {
		heading, skipped = "VHOST,"+heading, 0
	}
	err := printList(c, found.Items, heading, func(item T) []string { return row(item)[skipped:] })
	if !c.json && len(found.Items) < found.Matched {
		fmt.Fprintf(os.Stderr, "%d of %d; see --limit and --offset.\n", len(found.Items), found.Matched)
	}
	return err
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
	f := addSearchFlags(cmd, "their name")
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
		if search.Search = f.search(); withStreams {
			search.Kind = client.QueuesAndStreams
		}
		found, err := conn.SearchQueues(ctx, search)
		if err != nil {
			return err
		}
		return printFound(c, f, found, queueHeading+",OLDEST,IN/S,ACKED/S,STUCK", func(q client.QueueStatus) []string {
			row := queueRow(q.QueueInfo)
			if q.Stream {
				row[len(row)-1] = "stream"
			}
			return slices.Concat([]string{q.VHost}, row, []string{formatAge(q.Oldest), formatRate(q.Rates.Published), formatRate(q.Rates.Acknowledged), q.Stuck.Words})
		})
	})
	return cmd
}

// formatAge keeps two units at most, and is empty for no age.
func formatAge(age time.Duration) string {
	switch {
	case age == 0:
		return ""
	case age >= day:
		age = age.Truncate(time.Hour)
	case age >= time.Hour:
		age = age.Truncate(time.Minute)
	}
	return formatDuration(age.Truncate(time.Second))
}

func formatRate(rate float64) string {
	if rate > 0 && rate < 10 {
		return fmt.Sprintf("%.1f", rate)
	}
	return fmt.Sprintf("%.0f", rate)
}

func (c *cli) exchangeListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List exchanges"}
	f := addSearchFlags(cmd, "their name")
	cmd.RunE = c.run(func(ctx context.Context, conn *client.Conn, _ []string) error {
		found, err := conn.SearchExchanges(ctx, f.search())
		if err != nil {
			return err
		}
		return printFound(c, f, found, "NAME,TYPE,AUTO-DELETE,INTERNAL,SETTINGS", func(x client.FoundExchange) []string {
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
	f := addSearchFlags(cmd, "their source, destination or key")
	cmd.Flags().StringVar(&search.Exchange, "exchange", "", "only those from this exchange")
	cmd.Flags().StringVar(&search.Queue, "queue", "", "only those to this queue or stream")
	cmd.Flags().StringVar(&search.ToExchange, "to-exchange", "", "only those to this exchange")
	cmd.RunE = c.run(func(ctx context.Context, conn *client.Conn, _ []string) error {
		search.Search = f.search()
		found, err := conn.SearchBindings(ctx, search)
		if err != nil {
			return err
		}
		return printFound(c, f, found, bindingHeading, func(b client.FoundBinding) []string { return append([]string{b.VHost}, bindingRow(b.Binding)...) })
	})
	return cmd
}

func (c *cli) groupListCommand() *cobra.Command {
	var byLag bool
	cmd := &cobra.Command{Use: "list [STREAM]", Short: "List groups, with their lag", ValidArgsFunction: c.completeArgs(streamNames)}
	f := addSearchFlags(cmd, "their own name or their stream's")
	cmd.Flags().BoolVar(&byLag, "by-lag", false, "list the furthest behind first")
	cmd.RunE = c.run(func(ctx context.Context, conn *client.Conn, args []string) error {
		if len(args) == 0 {
			found, err := conn.SearchGroups(ctx, client.GroupSearch{Search: f.search(), ByLag: byLag})
			if err != nil {
				return err
			}
			return printFound(c, f, found, groupHeading, func(g client.FoundGroup) []string { return append([]string{g.VHost}, groupRow(g.GroupInfo)...) })
		} else if byLag || f.given != (client.Search{}) {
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
