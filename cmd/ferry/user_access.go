package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/lists"
)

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

func (c *cli) userShowCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "show [USER]",
		Short: "Show a user's tags, permissions and limits, or your own",
		RunE: c.run(func(ctx context.Context, conn *client.Conn, args []string) error {
			u, err := conn.Admin().User(ctx, optional(args, 0))
			if err != nil {
				return err
			}
			lines := []string{"name:        " + u.Name, "tags:        " + strings.Join(u.Tags, ","), "limits:      " + formatLimits(u.Limits)}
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
			return conn.Admin().RevokeTopic(ctx, args[0], vhost, optional(args, 1))
		}),
	}
}

// limitCommand sets a limit of a user or of a virtual host.
func (c *cli) limitCommand(cmd *cobra.Command, set func(client.Admin, context.Context, string, client.Limit, int64) error) *cobra.Command {
	cmd.RunE = c.run(func(ctx context.Context, conn *client.Conn, args []string) error {
		value, err := strconv.ParseInt(args[2], 10, 64)
		if args[2] == "off" {
			value = client.NoLimit
		} else if err != nil {
			return fmt.Errorf("the limit is %q; give a whole number, or off for none", args[2])
		}
		return set(conn.Admin(), ctx, args[0], client.Limit(args[1]), value)
	})
	return cmd
}

func formatLimits(limits map[client.Limit]int64) string {
	var pairs []string
	for limit, value := range limits {
		pairs = append(pairs, fmt.Sprint(limit, "=", value))
	}
	slices.Sort(pairs)
	return strings.Join(pairs, " ")
}
