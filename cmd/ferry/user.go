package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/lists"
)

func (c *cli) userCommand() *cobra.Command {
	return group("user", "Manage users and their permissions",
		c.userAddCommand(),
		c.withPassword(&cobra.Command{Use: "passwd USER", Short: "Change a user's password"},
			func(ctx context.Context, conn *client.Conn, user, password string, hash *client.PasswordHash) error {
				if hash != nil {
					return conn.Admin().SetPasswordHash(ctx, user, *hash)
				}
				return conn.Admin().SetPassword(ctx, user, password)
			}),
		c.userTagsCommand(),
		c.retag("promote USER", "Make a user an administrator", true),
		c.retag("demote USER", "Make an administrator an ordinary user", false),
		c.userGrantCommand(),
		c.userGrantTopicCommand(),
		c.userClearTopicCommand(),
		c.limitCommand(&cobra.Command{
			Use: "limit USER LIMIT COUNT", Short: "Set a user's max-connections or max-channels, across the cluster",
			Example: "  ferry user limit shop max-connections 100\n  ferry user limit shop max-channels off",
		}, client.Admin.LimitUser),
		c.userKeyCommand(),
		c.userShowCommand(),
		c.userHashCommand(),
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
				return printList(c, users, "NAME,TAGS,PERMISSIONS,LIMITS", func(u client.User) []string {
					return []string{u.Name, strings.Join(u.Tags, ","), strings.Join(lists.Map(u.Permissions, formatPermissions), "; "), formatLimits(u.Limits)}
				})
			}),
		},
		&cobra.Command{
			Use:   "delete USER",
			Short: "Delete a user with their access keys, and end their connections",
			RunE: c.run(deleting("user", findUser, func(ctx context.Context, conn *client.Conn, args []string) error {
				return conn.Admin().DeleteUser(ctx, args[0])
			})),
		},
	)
}

func formatPermissions(p client.Permissions) string {
	return fmt.Sprintf("%s configure='%s' write='%s' read='%s'", p.VHost, p.Configure, p.Write, p.Read)
}

func (c *cli) userAddCommand() *cobra.Command {
	var administrator bool
	var tagList string
	cmd := c.withPassword(&cobra.Command{Use: "add USER", Short: "Create a user, with no permissions"},
		func(ctx context.Context, conn *client.Conn, user, password string, hash *client.PasswordHash) (err error) {
			tags := splitTags(tagList)
			if administrator && !slices.Contains(tags, client.Administrator) {
				tags = slices.Insert(tags, 0, client.Administrator)
			}
			if hash != nil {
				err = conn.Admin().CreateUserWithHash(ctx, user, *hash, tags...)
			} else {
				err = conn.Admin().CreateUser(ctx, user, password, tags...)
			}
			if err != nil {
				return err
			}
			fmt.Fprintf(os.Stderr, "Added %s, who may use no queue or exchange yet. Allow some with `ferry user grant USER --all`, or see its --help.\n", printable(user))
			return nil
		})
	cmd.Flags().BoolVar(&administrator, "admin", false, "give the tag administrator, to manage users, virtual hosts and the cluster")
	cmd.Flags().StringVar(&tagList, "tags", "", "`tags` with commas between them, such as management, policymaker or monitoring")
	return cmd
}

// A passwordAction is given a hash, which may be that of no password, or else a password.
type passwordAction func(ctx context.Context, conn *client.Conn, user, password string, hash *client.PasswordHash) error

// withPassword has cmd ask for a password before it connects, so that typing does not count against --timeout.
func (c *cli) withPassword(cmd *cobra.Command, act passwordAction) *cobra.Command {
	fromStdin := cmd.Flags().Bool("password-stdin", false, "read the password from standard input, as is done whenever that is no terminal")
	algorithm := cmd.Flags().String("hashed", "", "read a password_hash in place of the password, made with this `algorithm`, such as rabbit_password_hashing_sha256")
	none := cmd.Flags().Bool("no-password", false, "leave the user with no password, to log in by certificate or access key")
	cmd.MarkFlagsMutuallyExclusive("no-password", "hashed")
	cmd.MarkFlagsMutuallyExclusive("no-password", "password-stdin")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		var password string
		var hash *client.PasswordHash
		if !*none {
			if password, err = readPassword(cmd.Context(), *fromStdin); err != nil {
				return err
			}
		}
		if *none || *algorithm != "" {
			hash = &client.PasswordHash{Algorithm: *algorithm, Hash: password}
		}
		return c.request(cmd.Context(), args, func(ctx context.Context, conn *client.Conn, args []string) error {
			return act(ctx, conn, args[0], password, hash)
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
