package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
)

const stuckInOverview = 10

func (c *cli) overviewCommand() *cobra.Command {
	var scope client.OverviewScope
	cmd := &cobra.Command{
		Use:   "overview",
		Short: "Show totals, rates and what is stuck, in every virtual host that you may see or in --vhost",
		RunE: c.run(func(ctx context.Context, conn *client.Conn, _ []string) error {
			scope.AllVHosts = c.vhost == ""
			o, err := conn.Overview(ctx, scope)
			if err != nil {
				return err
			}
			if err := c.print(o, describeOverview(o)...); err != nil || c.json || len(o.Stuck) == 0 {
				return err
			}
			stuck, err := conn.SearchQueues(ctx, client.QueueSearch{
				Search: client.Search{AllVHosts: scope.AllVHosts, Limit: stuckInOverview}, OnlyStuck: true, Order: client.ByDepth,
			})
			if err != nil {
				return err
			}
			fmt.Println()
			return printList(c, stuck.Items, "VHOST,NAME,READY,OLDEST,STUCK", func(q client.QueueStatus) []string {
				return []string{q.VHost, q.Name, fmt.Sprint(q.Ready), formatAge(q.Oldest), q.Stuck.Words}
			})
		}),
	}
	durationVar(cmd.Flags(), &scope.History, "history", 0, "with --json, add the cluster's rates and depth for each second of this `time`, up to 5m")
	return cmd
}

func describeOverview(o client.Overview) []string {
	return []string{
		"Topology:   " + strings.Join([]string{
			counted(len(o.VHosts), "virtual host"), counted(o.Queues, "queue"), counted(o.Streams, "stream"),
			counted(o.Exchanges, "exchange"), counted(o.Bindings, "binding"),
		}, ", "),
		fmt.Sprintf("Clients:    %s, %s, %s", counted(o.Connections, "connection"), counted(o.Channels, "channel"), counted(o.Consumers, "consumer")),
		fmt.Sprintf("In queues:  %d ready, %d unacknowledged, %d retrying", o.Ready, o.Unacked, o.Retrying) +
			optional(when(o.Oldest > 0, "; the oldest for "+formatAge(o.Oldest)), 0),
		fmt.Sprintf("Elsewhere:  %d in streams, %d delayed, %d undecided, %d parked, %s on their way",
			o.Kept, o.Delayed, o.Undecided, o.Parked, counted(o.DeadLetters, "dead letter")),
		"Stored:     " + formatSize(o.StoredBytes),
		fmt.Sprintf("A second:   %s published, %s delivered, %s redelivered, %s acknowledged",
			formatRate(o.Rates.Published), formatRate(o.Rates.Delivered), formatRate(o.Rates.Redelivered), formatRate(o.Rates.Acknowledged)),
		"Discarded:  " + byReason(o.Discarded),
		"Stuck:      " + byReason(o.Stuck),
	}
}

func byReason[R ~string, N int | uint64](counts map[R]N) string {
	var parts []string
	for _, reason := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, when(counts[reason] > 0, fmt.Sprintf("%d %s", counts[reason], reason))...)
	}
	return cmp.Or(strings.Join(parts, ", "), "none")
}
