package main

import (
	"context"
	"fmt"
	"maps"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
)

func (c *cli) vhostCommand() *cobra.Command {
	return group("vhost", "Manage virtual hosts",
		&cobra.Command{
			Use:   "add VHOST",
			Short: "Create a virtual host, on which you get every permission",
			RunE: c.run(func(ctx context.Context, conn *client.Conn, args []string) error {
				return conn.Admin().CreateVHost(ctx, args[0])
			}),
		},
		&cobra.Command{
			Use:   "delete VHOST",
			Short: "Delete a virtual host, and all that is in it",
			RunE: c.run(func(ctx context.Context, conn *client.Conn, args []string) error {
				return conn.Admin().DeleteVHost(ctx, args[0])
			}),
		},
		&cobra.Command{
			Use:   "list",
			Short: "List virtual hosts, with their counts",
			RunE: c.run(func(ctx context.Context, conn *client.Conn, _ []string) error {
				vhosts, err := conn.Admin().VHosts(ctx)
				if err != nil {
					return err
				}
				return printList(c, vhosts, "NAME,QUEUES,DELAYED,UNDECIDED,PARKED,DISCARDED", func(v client.VHost) []string {
					maps.DeleteFunc(v.Discarded, func(_ string, count uint64) bool { return count == 0 })
					return []string{v.Name, fmt.Sprint(v.Queues), fmt.Sprint(v.Delayed), fmt.Sprint(v.Undecided), fmt.Sprint(v.Parked), formatPairs(v.Discarded)}
				})
			}),
		},
	)
}
