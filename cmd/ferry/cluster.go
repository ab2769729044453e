package main

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
)

func (c *cli) clusterCommand() *cobra.Command {
	return group("cluster", "Inspect the cluster", &cobra.Command{
		Use:   "status",
		Short: "Show the nodes and the leader, as one node sees them",
		RunE: func(cmd *cobra.Command, _ []string) error {
			cluster, err := c.clusterStatus(cmd.Context())
			if err != nil {
				return err
			} else if c.json {
				return printJSON(cluster)
			}
			if cluster.Leader == "" {
				defer fmt.Fprintln(os.Stderr, "There is no leader. Clients wait until a majority of the nodes is up.")
			}
			return printList(c, cluster.Nodes, "NAME,ROLE,ALIVE,ADDRESS,ID", func(node client.Node) []string {
				role := "follower"
				if node.Name == cluster.Leader && node.Voter {
					role = "leader"
				} else if !node.Voter {
					role = "non-voter"
				}
				return []string{node.Name, role, yesNo(node.Alive), node.Address, node.ID}
			})
		},
	})
}

func (c *cli) clusterStatus(ctx context.Context) (cluster client.Cluster, err error) {
	err = c.within(ctx, func(ctx context.Context) error {
		cluster, err = client.ClusterStatus(ctx, c.target())
		return err
	})
	return cluster, err
}
