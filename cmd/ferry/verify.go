package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
)

func (c *cli) verifyCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "verify",
		Short: "Check that every node has the same state, at one entry of the log",
		RunE: c.run(func(ctx context.Context, conn *client.Conn, _ []string) error {
			comparison, err := conn.Admin().CompareReplicas(ctx)
			if err != nil {
				return err
			}
			return errors.Join(printList(c, comparison.Replicas, "NAME,DIGEST", func(r client.Replica) []string {
				return []string{r.Name, cmp.Or(r.Digest, "-")}
			}), disagreement(comparison))
		}),
	}
}

func disagreement(comparison client.Comparison) error {
	var digests []string
	var silence error
	for _, r := range comparison.Replicas {
		if r.Digest == "" {
			silence = fmt.Errorf("node %s gave no digest; try again once it runs and has caught up", r.Name)
		} else {
			digests = append(digests, r.Digest)
		}
	}
	if len(slices.Compact(digests)) > 1 {
		return fmt.Errorf("the nodes' states differ at index %d; stop any that is in the minority, and start it with an empty data folder", comparison.Index)
	}
	return silence
}
