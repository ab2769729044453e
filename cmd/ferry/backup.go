package main

import (
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
)

func (c *cli) backupCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "backup FILE",
		Short: "Copy the running cluster, messages included, to a new file",
		Long: `Copy the running cluster, messages included, to a new file, or to standard output if FILE is -.

The copy is of one moment, and has all that was confirmed before the command began.
It holds password hashes and access keys, so keep it private.`,
		Example:           "  ferry backup monday.ferry\n  ferry backup - | gzip > monday.ferry.gz",
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault),
		RunE: func(cmd *cobra.Command, args []string) error {
			if args[0] == "-" && isTerminal(os.Stdout) {
				return errors.New("a backup is not text; give a file, or pipe it to another program")
			}
			return c.connect(cmd.Context(), nil, func(ctx context.Context, conn *client.Conn, _ []string) error {
				return c.save(ctx, args[0], conn.Admin().Backup)
			})
		},
	}
}
