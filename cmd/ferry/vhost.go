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
				return printList(c, vhosts, "NAME,STORED,QUOTA,QUEUES,DELAYED,UNDECIDED,PARKED,DISCARDED", func(v client.VHost) []string {
					maps.DeleteFunc(v.Discarded, func(_ string, count uint64) bool { return count == 0 })
					var quota string
					if v.QuotaBytes != 0 {
						quota = formatSize(v.QuotaBytes)
					}
					return []string{
						v.Name, formatSize(v.StoredBytes), quota,
						fmt.Sprint(v.Queues), fmt.Sprint(v.Delayed), fmt.Sprint(v.Undecided), fmt.Sprint(v.Parked), formatPairs(v.Discarded),
					}
				})
			}),
		},
	)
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
