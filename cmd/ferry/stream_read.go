package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
)

// A reading is what `stream read` is asked for.
type reading struct {
	limits
	start      client.Start
	selector   *client.Selector
	partitions []int
	group      string
}

func (c *cli) streamReadCommand() *cobra.Command {
	var r reading
	cmd := &cobra.Command{
		Use:   "read STREAM",
		Short: "Print a stream's messages, and then those that come, a body a line",
		Long: `Print a stream's messages, and then those that come, a body a line, until --count, --idle or Ctrl-C.
With --group, print a share of the partitions, from where the group has got to, and commit what is written.`,
		Example: `  ferry stream read events --idle 1s
  ferry stream read events --from '2h ago' --where "region = 'asia'" --json
  ferry stream read events --group billing --count 10`,
		ValidArgsFunction: c.completeArgs(streamNames),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := r.check(cmd); err != nil {
				return err
			}
			return c.connect(cmd.Context(), args, func(ctx context.Context, conn *client.Conn, args []string) error {
				if cmd.Flags().Changed("group") {
					return c.readInGroup(ctx, conn.Stream(args[0]).Group(r.group), r)
				}
				return c.readAlone(ctx, conn.Stream(args[0]), r)
			})
		},
	}
	r.addFlags(cmd)
	r.selector = addSelectorFlags(cmd)
	addStartFlag(cmd, &r.start, "from", "where to start, unless the group exists")
	cmd.Flags().IntSliceVar(&r.partitions, "partition", nil, "read only these `partitions`")
	cmd.Flags().StringVar(&r.group, "group", "", "read as a member of this group")
	cmd.MarkFlagsMutuallyExclusive("partition", "group")
	return cmd
}

func (c *cli) readAlone(ctx context.Context, stream client.Stream, r reading) error {
	var positions sync.Map
	drained := func(ctx context.Context) (bool, error) {
		info, err := stream.Info(ctx)
		for _, p := range info.Partitions {
			if next, read := positions.Load(p.Partition); read && next.(uint64) < p.Next {
				return false, nil
			}
		}
		return true, err
	}
	return follow(ctx, c, r.limits, drained, c.recordWriter(), "the stream is unchanged",
		func(ctx context.Context, handler func(context.Context, *client.Record) error, subscribed client.ConsumeOption) error {
			return stream.Read(ctx, handler, r.start, *r.selector, client.OnlyPartitions(r.partitions...), client.OnMissed(warnOfMissed), subscribed,
				client.OnAdvance(func(partition int, next uint64) { positions.Store(partition, next) }))
		})
}

func (c *cli) readInGroup(ctx context.Context, group client.Group, r reading) error {
	drained := func(ctx context.Context) (bool, error) {
		info, err := group.Info(ctx)
		return info.Lag == 0, err
	}
	return follow(ctx, c, r.limits, drained, c.recordWriter(), "the group will get that message again",
		func(ctx context.Context, handler func(context.Context, *client.Record) error, subscribed client.ConsumeOption) error {
			return group.Consume(ctx, handler, r.start, *r.selector, client.OnMissed(warnOfMissed), subscribed)
		})
}

func warnOfMissed(partition int, count uint64) {
	fmt.Fprintf(os.Stderr, "ferry: retention removed %s of partition %d unread\n", counted(int(count), "message"), partition)
}

type recordJSON struct {
	messageJSON
	Partition int       `json:"partition"`
	Offset    uint64    `json:"offset"`
	Time      time.Time `json:"time"`
}

func (c *cli) recordWriter() func(*client.Record) (begun bool, err error) {
	return lineWriter(c, func(r *client.Record) []byte { return r.Body }, func(r *client.Record) recordJSON {
		return recordJSON{newMessageJSON(&r.Message), r.Partition, r.Offset, r.Time}
	})
}

func addStartFlag(cmd *cobra.Command, start *client.Start, name, usage string) {
	cmd.Flags().Func(name, usage+": a `position` such as first, next, 1500, '2h ago' or an RFC 3339 time", func(text string) (err error) {
		*start, err = parseStart(text, time.Now())
		return err
	})
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions([]string{"first", "next"}, cobra.ShellCompDirectiveNoFileComp)))
}

var ago = regexp.MustCompile(`(?i)ago$`)

func parseStart(text string, now time.Time) (client.Start, error) {
	text = strings.TrimSpace(text)
	switch strings.ToLower(text) {
	case "first":
		return client.FromFirst(), nil
	case "next":
		return client.FromNext(), nil
	}
	if offset, err := strconv.ParseUint(withoutSeparators(text), 10, 64); err == nil {
		return client.FromOffset(offset), nil
	}
	if t, err := parseTime(text); err == nil {
		return client.FromTime(t), nil
	}
	if age, err := parseDuration(ago.ReplaceAllString(text, "")); err == nil && age >= 0 {
		return client.FromTime(now.Add(-age)), nil
	}
	return client.Start{}, errors.New("give first, next, an offset, an age such as '2h ago', or a time with its zone such as 2030-01-31T09:00:00+01:00")
}
