package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
)

func (c *cli) vhostCommand() *cobra.Command {
	return group("vhost", "Manage virtual hosts",
		c.describingVHost(&cobra.Command{Use: "add VHOST", Short: "Create a virtual host, on which you get every permission"}, true),
		c.describingVHost(&cobra.Command{Use: "set VHOST", Short: "Change a virtual host's description, tags or default queue type"}, false),
		c.limitCommand(&cobra.Command{
			Use: "limit VHOST LIMIT COUNT", Short: "Set a virtual host's max-connections or max-queues, across the cluster",
			Example: "  ferry vhost limit shop max-queues 500\n  ferry vhost limit shop max-connections off",
		}, client.Admin.LimitVHost),
		&cobra.Command{
			Use:   "delete VHOST",
			Short: "Delete a virtual host, and all that is in it",
			RunE: c.run(deleting("vhost", among(vhostNames), func(ctx context.Context, conn *client.Conn, args []string) error {
				return conn.Admin().DeleteVHost(ctx, args[0])
			})),
		},
		&cobra.Command{
			Use:   "quota VHOST SIZE",
			Short: "Hold a virtual host's publishers while it stores this much",
			Example: `  ferry vhost quota shop 10GiB
  ferry vhost quota shop off`,
			RunE: c.run(func(ctx context.Context, conn *client.Conn, args []string) error {
				bytes, err := parseQuota(args[1])
				if err != nil {
					return err
				}
				return conn.Admin().SetQuota(ctx, args[0], bytes)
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
				return printList(c, vhosts, "NAME,STORED,QUOTA,QUEUES,DELAYED,UNDECIDED,PARKED,DISCARDED,LIMITS,DEFAULT-TYPE,TAGS,DESCRIPTION", func(v client.VHost) []string {
					maps.DeleteFunc(v.Discarded, func(_ string, count uint64) bool { return count == 0 })
					var quota string
					if v.QuotaBytes != 0 {
						quota = formatSize(v.QuotaBytes)
					}
					return []string{
						v.Name, formatSize(v.StoredBytes), quota,
						fmt.Sprint(v.Queues), fmt.Sprint(v.Delayed), fmt.Sprint(v.Undecided), fmt.Sprint(v.Parked), formatPairs(v.Discarded),
						formatPairs(v.Limits), v.DefaultQueueType, strings.Join(v.Tags, ","), v.Description,
					}
				})
			}),
		},
	)
}

// describingVHost has cmd change what its flags name of a virtual host, and keep the rest.
func (c *cli) describingVHost(cmd *cobra.Command, creates bool) *cobra.Command {
	flags := cmd.Flags()
	description := flags.String("description", "", "any `text`")
	tags := flags.String("tags", "", "any `tags`, with commas between them")
	queueType := flags.String("default-queue-type", "", "the `type` of a RabbitMQ client's queue that names none: classic, quorum or stream")
	cmd.RunE = c.run(func(ctx context.Context, conn *client.Conn, args []string) error {
		if !slices.ContainsFunc([]string{"description", "tags", "default-queue-type"}, flags.Changed) {
			if creates {
				return conn.Admin().CreateVHost(ctx, args[0])
			}
			return errors.New("say what to change: --description, --tags or --default-queue-type")
		}
		vhosts, err := conn.Admin().VHosts(ctx)
		if err != nil {
			return err
		}
		var m client.VHostMetadata
		if i := slices.IndexFunc(vhosts, func(v client.VHost) bool { return v.Name == args[0] }); i >= 0 {
			m = vhosts[i].VHostMetadata
		} else if !creates {
			return fmt.Errorf("virtual host %q does not exist; create it with `ferry vhost add`", args[0])
		}
		if flags.Changed("description") {
			m.Description = *description
		}
		if flags.Changed("tags") {
			m.Tags = splitTags(*tags)
		}
		if flags.Changed("default-queue-type") {
			m.DefaultQueueType = *queueType
		}
		return conn.Admin().PutVHost(ctx, args[0], m)
	})
	return cmd
}

// parseQuota refuses 0, which might mean either no quota or no messages.
func parseQuota(text string) (int64, error) {
	if text == "off" {
		return 0, nil
	}
	bytes, err := parseSize(text)
	if err != nil || bytes == 0 {
		return 0, fmt.Errorf("the quota is %q; give a size such as 500MB or 10GiB, or off for none", text)
	}
	return bytes, nil
}
