package main

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
)

func (c *cli) clusterStatusCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "status",
		Short: "Show each node's role, lag, version and disk use, with or without a majority",
		RunE: func(cmd *cobra.Command, _ []string) error {
			cluster, err := c.clusterStatus(cmd.Context())
			if err != nil {
				return err
			} else if c.json {
				return printJSON(cluster)
			}
			err = printList(c, cluster.Nodes, "NAME,ROLE,STATE,LAG,DATA,FREE,VERSIONS,RELEASE,ADDRESS,ID", nodeRow)
			for _, note := range clusterNotes(cluster) {
				fmt.Fprintln(os.Stderr, printable(note))
			}
			return err
		},
	}
}

func (c *cli) clusterStatus(ctx context.Context) (cluster client.Cluster, err error) {
	err = c.reach(ctx, func(ctx context.Context, url string, options ...client.DialOption) error {
		cluster, err = client.ClusterStatus(ctx, url, options...)
		return err
	})
	return cluster, err
}

func nodeRow(node client.Node) []string {
	role := "follower"
	if node.Leads {
		role = "leader"
	} else if !node.Voter {
		role = "non-voter"
	}
	reported := make([]string, 5)
	if r := node.Report; r != nil {
		reported = []string{
			fmt.Sprint(node.Lag), formatSize(r.DataBytes), formatSize(r.DiskFreeBytes), fmt.Sprintf("%d-%d", r.OldestVersion, r.NewestVersion), r.Release,
		}
	}
	return slices.Concat([]string{node.Name, role, nodeState(node)}, reported, []string{node.Address, node.ID})
}

func nodeState(node client.Node) string {
	switch r := node.Report; {
	case r == nil && node.Drained:
		return "no answer, drained"
	case r == nil:
		return "no answer"
	case r.Snapshot.TotalBytes > 0:
		return fmt.Sprintf("%s, %d%% of %s", r.State, 100*r.Snapshot.Bytes/r.Snapshot.TotalBytes, formatSize(r.Snapshot.TotalBytes))
	default:
		return r.State
	}
}

// clusterNotes says what the table cannot.
func clusterNotes(cluster client.Cluster) (notes []string) {
	if cluster.Leader == "" {
		notes = append(notes, "There is no leader. Clients wait until a majority of the nodes is up.")
	}
	if cluster.Alarm != "" {
		notes = append(notes, "Publishers are held: "+cluster.Alarm)
	}
	upgraded := 0
	for _, node := range cluster.Nodes {
		if node.Report == nil {
			continue
		}
		if node.Report.NewestVersion > cluster.Version {
			upgraded++
		}
		if node.Report.Repairs > 0 {
			notes = append(notes, fmt.Sprintf("%s: has made %s to damaged files since it started; check its disk", node.Name, counted(node.Report.Repairs, "repair")))
		}
		for _, warning := range node.Report.Warnings {
			notes = append(notes, node.Name+": "+warning)
		}
	}
	if upgraded > 0 {
		notes = append(notes, fmt.Sprintf("The cluster is at version %d, and %d of %d nodes support a newer one. When all do, run `ferry cluster finalize`.",
			cluster.Version, upgraded, len(cluster.Nodes)))
	}
	return notes
}
