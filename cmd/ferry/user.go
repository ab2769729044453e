package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
)

func (c *cli) userCommand() *cobra.Command {
	return group("user", "Manage users and their permissions",
		c.userAddCommand(),
		c.withPassword(&cobra.Command{Use: "passwd USER", Short: "Change a user's password"},
			func(ctx context.Context, conn *client.Conn, user, password string) error {
				return conn.Admin().SetPassword(ctx, user, password)
			}),
		&cobra.Command{
			Use:   "promote USER",
			Short: "Make a user an administrator",
			RunE: c.run(func(ctx context.Context, conn *client.Conn, args []string) error {
				return conn.Admin().SetAdministrator(ctx, args[0], true)
			}),
		},
		&cobra.Command{
			Use:   "demote USER",
			Short: "Make an administrator an ordinary user",
			RunE: c.run(func(ctx context.Context, conn *client.Conn, args []string) error {
				return conn.Admin().SetAdministrator(ctx, args[0], false)
			}),
		},
		c.userGrantCommand(),
		c.userKeyCommand(),
		&cobra.Command{
			Use:   "revoke USER",
			Short: "Take away a user's access to the virtual host",
			RunE: c.run(func(ctx context.Context, conn *client.Conn, args []string) error {
				vhost, err := c.currentVHost()
				if err != nil {
					return err
				}
				return conn.Admin().Revoke(ctx, args[0], vhost)
			}),
		},
		&cobra.Command{
			Use:   "list",
			Short: "List users, with their permissions",
			RunE: c.run(func(ctx context.Context, conn *client.Conn, _ []string) error {
				users, err := conn.Admin().Users(ctx)
				if err != nil {
					return err
				}
				return printList(c, users, "NAME,ADMINISTRATOR,PERMISSIONS", func(u client.User) []string {
					return []string{u.Name, yesNo(u.Administrator), strings.Join(mapped(u.Permissions, formatPermissions), "; ")}
				})
			}),
		},
		&cobra.Command{
			Use:   "delete USER",
			Short: "Delete a user with their access keys, and end their connections",
			RunE: c.run(func(ctx context.Context, conn *client.Conn, args []string) error {
				return conn.Admin().DeleteUser(ctx, args[0])
			}),
		},
	)
}

func formatPermissions(p client.Permissions) string {
	return fmt.Sprintf("%s configure='%s' write='%s' read='%s'", p.VHost, p.Configure, p.Write, p.Read)
}

func (c *cli) userAddCommand() *cobra.Command {
	var administrator bool
	cmd := c.withPassword(&cobra.Command{Use: "add USER", Short: "Create a user, with no permissions"},
		func(ctx context.Context, conn *client.Conn, user, password string) error {
			if err := conn.Admin().CreateUser(ctx, user, password, administrator); err != nil {
				return err
			}
			fmt.Fprintf(os.Stderr, "Added %s, who may use no queue or exchange yet. Allow some with `ferry user grant USER --all`, or see its --help.\n", printable(user))
			return nil
		})
	cmd.Flags().BoolVar(&administrator, "admin", false, "let the user manage users, virtual hosts and parked messages")
	return cmd
}

// withPassword has cmd ask for a password before it connects, so that typing does not count against --timeout.
func (c *cli) withPassword(cmd *cobra.Command, act func(ctx context.Context, conn *client.Conn, user, password string) error) *cobra.Command {
	fromStdin := cmd.Flags().Bool("password-stdin", false, "read the password from standard input, as is done whenever that is no terminal")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		password, err := readPassword(cmd.Context(), *fromStdin)
		if err != nil {
			return err
		}
		return c.request(cmd.Context(), args, func(ctx context.Context, conn *client.Conn, args []string) error {
			return act(ctx, conn, args[0], password)
		})
	}
	return cmd
}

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
