package main

import (
	"context"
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
		c.askingForPassword(&cobra.Command{Use: "passwd USER", Short: "Change a user's password"},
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
		c.userInfoCommand(),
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
					return []string{u.Name, strings.Join(u.Tags, ","), strings.Join(lists.Map(u.Permissions, formatPermissions), "; "), formatPairs(u.Limits)}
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

func (c *cli) userAddCommand() *cobra.Command {
	var administrator bool
	var tagList string
	cmd := c.askingForPassword(&cobra.Command{Use: "add USER", Short: "Create a user, with no permissions"},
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

// askingForPassword has cmd ask for a password before it connects, so that typing does not count against --timeout.
func (c *cli) askingForPassword(cmd *cobra.Command, act passwordAction) *cobra.Command {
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

// retag changes one tag, and keeps the rest.
func (c *cli) retag(use, short string, administrator bool) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: short,
		RunE: c.run(func(ctx context.Context, conn *client.Conn, args []string) error {
			user, err := conn.Admin().User(ctx, args[0])
			if err != nil {
				return err
			}
			tags := slices.DeleteFunc(user.Tags, func(tag string) bool { return tag == client.Administrator })
			if administrator {
				tags = slices.Insert(tags, 0, client.Administrator)
			}
			return conn.Admin().SetTags(ctx, args[0], tags...)
		}),
	}
}

func (c *cli) userTagsCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "tags USER TAGS",
		Short: "Replace a user's tags",
		Long: `Replace a user's tags, with commas between them. Any text is kept, and these have a meaning:
  management     may use the HTTP API and the console
  policymaker    also manages the policies of their own virtual hosts
  monitoring     also sees every virtual host, connection and node
  administrator  all of these, and manages users, virtual hosts and the cluster
  impersonator   may publish with another user's id; no other tag includes it`,
		Example: `  ferry user tags alice monitoring,policymaker
  ferry user tags alice ''`,
		RunE: c.run(func(ctx context.Context, conn *client.Conn, args []string) error {
			return conn.Admin().SetTags(ctx, args[0], splitTags(args[1])...)
		}),
	}
}

func splitTags(text string) []string {
	return slices.DeleteFunc(lists.Map(strings.Split(text, ","), strings.TrimSpace), func(tag string) bool { return tag == "" })
}

func (c *cli) userInfoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "info [USER]",
		Short: "Show a user's tags, permissions and limits, or your own",
		RunE: c.run(func(ctx context.Context, conn *client.Conn, args []string) error {
			u, err := conn.Admin().User(ctx, optional(args, 0))
			if err != nil {
				return err
			}
			lines := []string{"name:        " + u.Name, "tags:        " + strings.Join(u.Tags, ","), "limits:      " + formatPairs(u.Limits)}
			for _, p := range u.Permissions {
				lines = append(lines, "permissions: "+formatPermissions(p))
			}
			for _, p := range u.TopicPermissions {
				lines = append(lines, fmt.Sprintf("topics:      %s %s write='%s' read='%s'", p.VHost, p.Exchange, p.Write, p.Read))
			}
			return c.print(u, lines...)
		}),
	}
}

func (c *cli) userHashCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "hash USER",
		Short: "Print the hash of a user's password, as --hashed takes it",
		RunE: c.run(func(ctx context.Context, conn *client.Conn, args []string) error {
			hash, err := conn.Admin().PasswordHash(ctx, args[0])
			if err != nil {
				return err
			}
			return c.print(hash, "algorithm: "+hash.Algorithm, "hash:      "+hash.Hash)
		}),
	}
}
