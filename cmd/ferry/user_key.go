package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
)

func (c *cli) userKeyCommand() *cobra.Command {
	return group("key", "Manage the access keys that RocketMQ clients sign with",
		c.userKeyAddCommand(),
		&cobra.Command{
			Use:   "list [USER]",
			Short: "List access keys, without their secrets",
			RunE: c.run(func(ctx context.Context, conn *client.Conn, args []string) error {
				keys, err := conn.Admin().AccessKeys(ctx)
				if err != nil {
					return err
				}
				keys = slices.DeleteFunc(keys, func(key client.AccessKey) bool { return len(args) > 0 && key.User != args[0] })
				return printList(c, keys, "ID,USER", func(key client.AccessKey) []string { return []string{key.ID, key.User} })
			}),
		},
		&cobra.Command{
			Use:   "delete ID",
			Short: "Delete an access key",
			RunE: c.run(func(ctx context.Context, conn *client.Conn, args []string) error {
				return conn.Admin().DeleteAccessKey(ctx, args[0])
			}),
		},
	)
}

func (c *cli) userKeyAddCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "add USER",
		Short: "Create an access key, which has the user's permissions",
		Long:  "Create an access key, which has the user's permissions. Its secret is made up and shown once, unless you bring one.",
		Example: `  ferry user key add shop
  ferry user key add shop --id rocketmq2 --secret-stdin < secret.txt`,
	}
	id := cmd.Flags().String("id", "", "the key's `id`, which RocketMQ calls its access key (default: a random one)")
	brought := cmd.Flags().Bool("secret-stdin", false, "read an existing secret from standard input")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		key, secret := client.AccessKey{ID: cmp.Or(*id, rand.Text()), User: args[0]}, rand.Text()
		if *brought {
			if secret, err = readKeySecret(cmd.Context()); err != nil {
				return fmt.Errorf("read the secret from standard input: %w", err)
			}
		}
		return c.request(cmd.Context(), args, func(ctx context.Context, conn *client.Conn, _ []string) error {
			if err := conn.Admin().CreateAccessKey(ctx, key, secret); err != nil {
				return err
			}
			if *brought {
				return c.print(key, "id:     "+key.ID)
			}
			defer fmt.Fprintln(os.Stderr, "Keep the secret now: it is never shown again.")
			return c.print(map[string]string{"id": key.ID, "user": key.User, "secret": secret}, "id:     "+key.ID, "secret: "+secret)
		})
	}
	return cmd
}

// readKeySecret keeps a terminal from showing what is typed.
func readKeySecret(ctx context.Context) (string, error) {
	if isTerminal(os.Stdin) {
		return prompt(ctx, "Secret: ")
	}
	return readSecret(stdin(ctx))
}
