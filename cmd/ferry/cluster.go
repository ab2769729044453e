package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
)

func (c *cli) clusterCommand() *cobra.Command {
	return group("cluster", "Inspect and change the cluster",
		c.clusterStatusCommand(),
		&cobra.Command{
			Use:               "drain NODE",
			Short:             "Have a node hand over leadership and send its clients away, until undrain",
			ValidArgsFunction: c.completeArgs(nodeNames),
			RunE: c.run(func(ctx context.Context, conn *client.Conn, args []string) error {
				return conn.Admin().DrainNode(ctx, args[0])
			}),
		},
		&cobra.Command{
			Use:               "undrain NODE",
			Short:             "Let a drained node serve again",
			ValidArgsFunction: c.completeArgs(nodeNames),
			RunE: func(cmd *cobra.Command, args []string) error {
				return c.reach(cmd.Context(), func(ctx context.Context, url string, options ...client.DialOption) error {
					return client.UndrainNode(ctx, url, args[0], options...)
				})
			},
		},
		&cobra.Command{
			Use:               "remove NODE",
			Short:             "Take a node out of the cluster for good, whether it runs or not",
			ValidArgsFunction: c.completeArgs(nodeNames),
			RunE: c.run(func(ctx context.Context, conn *client.Conn, args []string) error {
				return conn.Admin().RemoveNode(ctx, args[0])
			}),
		},
		&cobra.Command{
			Use:   "finalize",
			Short: "Finish an upgrade: turn on what is new, and give up rolling back",
			RunE: c.run(func(ctx context.Context, conn *client.Conn, _ []string) error {
				version, err := conn.Admin().FinalizeCluster(ctx)
				if err != nil {
					return err
				}
				return c.print(map[string]int{"version": version}, fmt.Sprintf("The cluster is at version %d.", version))
			}),
		},
		c.verifyCommand(),
		c.recoverCommand(),
	)
}
