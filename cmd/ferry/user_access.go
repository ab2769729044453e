package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
)

func (c *cli) userGrantCommand() *cobra.Command {
	var permissions client.Permissions
	var all bool
	cmd := &cobra.Command{
		Use:   "grant USER",
		Short: "Replace a user's permissions on the virtual host",
		Long: `Replace a user's permissions on the virtual host that --vhost or the URL names.
Each is a regular expression, not anchored, on the names of queues and exchanges. One that is left out allows nothing.
The default exchange, through which --queue publishes, is called amq.default here.`,
		Example: `  ferry user grant alice --all
  ferry user grant billing --vhost shop --write '^invoices$' --read '^orders\.'`,
		RunE: c.run(func(ctx context.Context, conn *client.Conn, args []string) (err error) {
			if all == (permissions != client.Permissions{}) {
				return errors.New("say what to allow: either --all, or any of --configure, --write and --read")
			}
			if all {
				permissions = client.Permissions{Configure: ".*", Write: ".*", Read: ".*"}
			}
			if permissions.VHost, err = c.currentVHost(); err != nil {
				return err
			}
			return conn.Admin().Grant(ctx, args[0], permissions)
		}),
	}
	cmd.Flags().BoolVar(&all, "all", false, "allow everything in the virtual host")
	cmd.Flags().StringVar(&permissions.Configure, "configure", "", "a `pattern` of what the user may declare and delete")
	cmd.Flags().StringVar(&permissions.Write, "write", "", "a `pattern` of what the user may publish to, and bind as a target")
	cmd.Flags().StringVar(&permissions.Read, "read", "", "a `pattern` of what the user may consume and purge, and bind as a source")
	return cmd
}

func formatPermissions(p client.Permissions) string {
	return fmt.Sprintf("%s configure='%s' write='%s' read='%s'", p.VHost, p.Configure, p.Write, p.Read)
}

func (c *cli) userGrantTopicCommand() *cobra.Command {
	var p client.TopicPermissions
	cmd := &cobra.Command{
		Use:   "grant-topic USER EXCHANGE",
		Short: "Restrict the keys that a user may use on a topic exchange",
		Long: `Restrict the keys that a user may use on a topic exchange of the virtual host.
Each pattern is a regular expression, not anchored, in which {username} and {vhost} stand for those names. One that is left out allows nothing.`,
		Example: `  ferry user grant-topic alice amq.topic --write '^{username}\.' --read '.*'`,
		RunE: c.run(func(ctx context.Context, conn *client.Conn, args []string) (err error) {
			if p.VHost, err = c.currentVHost(); err != nil {
				return err
			}
			p.Exchange = args[1]
			return conn.Admin().GrantTopic(ctx, args[0], p)
		}),
	}
	cmd.Flags().StringVar(&p.Write, "write", "", "a `pattern` of the keys that the user may publish with")
	cmd.Flags().StringVar(&p.Read, "read", "", "a `pattern` of the keys that the user may bind with")
	return cmd
}

func (c *cli) userClearTopicCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "clear-topic USER [EXCHANGE]",
		Short: "Let a user use any key again, on one exchange or on all of the virtual host's",
		RunE: c.run(func(ctx context.Context, conn *client.Conn, args []string) error {
			vhost, err := c.currentVHost()
			if err != nil {
				return err
			}
			if len(args) > 1 && args[1] == "" { // As from a variable that was not set.
				return errors.New("the exchange's name is empty; give one, or leave it out to mean all")
			}
			return conn.Admin().ClearTopic(ctx, args[0], vhost, optional(args, 1))
		}),
	}
}

// limitCommand sets a limit of a user or of a virtual host.
func (c *cli) limitCommand(cmd *cobra.Command, set func(client.Admin, context.Context, string, client.Limit, int64) error) *cobra.Command {
	cmd.RunE = c.run(func(ctx context.Context, conn *client.Conn, args []string) error {
		value, err := parseCount(args[2])
		if args[2] == "off" {
			value = client.NoLimit
		} else if err != nil {
			return fmt.Errorf("the limit is %q; give a whole number, or off for none", args[2])
		}
		return set(conn.Admin(), ctx, args[0], client.Limit(args[1]), int64(value))
	})
	return cmd
}
