package main

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/lists"
)

// A lister asks the cluster for the names that an argument can take.
type lister func(context.Context, *client.Conn) ([]string, error)

// completionLimit keeps a shell from hanging on a cluster that is away.
const completionLimit = time.Second

// completeArgs completes each argument from the lister in its position.
func (c *cli) completeArgs(listers ...lister) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
		if len(args) >= len(listers) {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return c.completeFrom(listers[len(args)])(cmd, args, prefix)
	}
}

func (c *cli) completeFrom(list lister) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), completionLimit)
		defer cancel()
		var matches []cobra.Completion
		// A failure has nowhere to be shown, and leaves nothing to offer.
		_ = c.connect(ctx, nil, func(ctx context.Context, conn *client.Conn, _ []string) error {
			names, err := list(ctx, conn)
			for _, name := range names {
				if name != "" && strings.HasPrefix(name, prefix) && name == printable(name) {
					matches = append(matches, name)
				}
			}
			return err
		})
		return matches, cobra.ShellCompDirectiveNoFileComp
	}
}

func queueNames(ctx context.Context, conn *client.Conn) ([]string, error) {
	queues, err := conn.Queues(ctx)
	return lists.Map(queues, func(q client.QueueInfo) string { return q.Name }), err
}

func streamNames(ctx context.Context, conn *client.Conn) ([]string, error) {
	streams, err := conn.Streams(ctx)
	return lists.Map(streams, func(s client.StreamInfo) string { return s.Name }), err
}

func exchangeNames(ctx context.Context, conn *client.Conn) ([]string, error) {
	exchanges, err := conn.Exchanges(ctx)
	return lists.Map(exchanges, func(x client.ExchangeInfo) string { return x.Name }), err
}

func policyNames(ctx context.Context, conn *client.Conn) ([]string, error) {
	policies, err := conn.Admin().Policies(ctx)
	return lists.Map(policies, func(p client.Policy) string { return p.Name }), err
}

func vhostNames(ctx context.Context, conn *client.Conn) ([]string, error) {
	vhosts, err := conn.Admin().VHosts(ctx)
	return lists.Map(vhosts, func(v client.VHost) string { return v.Name }), err
}

func nodeNames(ctx context.Context, conn *client.Conn) ([]string, error) {
	cluster, err := conn.Admin().Cluster(ctx)
	return lists.Map(cluster.Nodes, func(n client.Node) string { return n.Name }), err
}
