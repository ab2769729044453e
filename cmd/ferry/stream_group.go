package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/lists"
)

func (c *cli) groupCommand() *cobra.Command {
	return group("group", "Inspect, rewind and delete the consumer groups of streams",
		c.groupListCommand(),
		c.onGroup("info", "Show a group's offset, lag and owner in each partition", c.showGroup),
		c.groupRewindCommand(),
		c.onGroup("delete", "Forget the offsets of a group that has no members", func(ctx context.Context, g client.Group) error {
			return g.Delete(ctx)
		}),
	)
}

func (c *cli) groupRewindCommand() *cobra.Command {
	var to client.Start
	var partitions []int
	cmd := c.onGroup("rewind", "Move a group's offsets back or forward, even while it runs", func(ctx context.Context, g client.Group) error {
		return g.Rewind(ctx, to, partitions...)
	})
	cmd.Example = `  ferry group rewind events billing --to '2h ago'
  ferry group rewind events billing --to 1501 --partition 3`
	addStartFlag(cmd, &to, "to", "where to carry on")
	cmd.Flags().IntSliceVar(&partitions, "partition", nil, "move only these `partitions`")
	cobra.CheckErr(cmd.MarkFlagRequired("to"))
	return cmd
}

// onGroup makes a command that takes a stream and one of its groups.
func (c *cli) onGroup(name, short string, act func(context.Context, client.Group) error) *cobra.Command {
	return &cobra.Command{
		Use:   name + " STREAM GROUP",
		Short: short,
		ValidArgsFunction: func(cmd *cobra.Command, args []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
			return c.completeArgs(streamNames, func(ctx context.Context, conn *client.Conn) ([]string, error) {
				groups, err := conn.Stream(args[0]).Groups(ctx)
				return lists.Map(groups, func(g client.GroupInfo) string { return g.Name }), err
			})(cmd, args, prefix)
		},
		RunE: c.run(func(ctx context.Context, conn *client.Conn, args []string) error {
			return act(ctx, conn.Stream(args[0]).Group(args[1]))
		}),
	}
}

func (c *cli) showGroup(ctx context.Context, g client.Group) error {
	info, err := g.Info(ctx)
	if err != nil {
		return err
	} else if c.json {
		return printJSON(info)
	}
	if err := printList(c, []client.GroupInfo{info}, groupHeading, groupRow); err != nil {
		return err
	}
	fmt.Println()
	return printList(c, info.Partitions, "PARTITION,OFFSET,LAG,MEMBER", func(p client.GroupPartition) []string {
		return []string{fmt.Sprint(p.Partition), fmt.Sprint(p.Offset), fmt.Sprint(p.Lag), optional(when(p.Member != 0, fmt.Sprint(p.Member)), 0)}
	})
}

const groupHeading = "STREAM,GROUP,MEMBERS,LAG,SELECTOR"

func groupRow(g client.GroupInfo) []string {
	return []string{g.Stream, g.Name, fmt.Sprint(g.Members), fmt.Sprint(g.Lag), formatSelector(g.Selector)}
}
