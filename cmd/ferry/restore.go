package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/node/backup"
	"github.com/ferrymq/ferry/server"
)

func (c *cli) restoreCommand() *cobra.Command {
	config := server.Defaults()
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Make the first node of a new cluster from a backup",
		Long: `Fill an empty data folder from a backup, which is read from standard input if FILE is -.

Then start the node with ferry serve, and start any others with empty data folders and --join.`,
		Example:           "  ferry restore monday.ferry --name n1 --data /var/lib/ferry/data\n  ferry restore monday.ferry --check",
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault),
	}
	flags := cmd.Flags()
	flags.StringVar(&config.Name, "name", config.Name, "the node's name (FERRY_NAME)")
	flags.StringVar(&config.DataDir, "data", config.DataDir, "the folder for the node's data (FERRY_DATA)")
	checkOnly := flags.Bool("check", false, "only read the backup through, and say whether it is whole")
	cmd.PersistentPreRunE = func(*cobra.Command, []string) error {
		_, err := fromEnvironment(flags.Lookup("name"), flags.Lookup("data"))
		return err
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		in := &watchedReader{ctx: cmd.Context(), source: os.Stdin}
		if args[0] != "-" {
			if in.source, err = os.Open(args[0]); err != nil {
				return unreadable(err)
			}
		}
		stopProgress := showProgress(false, func() string { return formatSize(in.read.Load()) + " read" })
		outcome := "Start the node on " + config.DataDir + " with `ferry serve`."
		b, err := backup.Open(in)
		if err == nil && *checkOnly {
			outcome, err = "It is whole.", b.Check()
		} else if err == nil {
			err = server.Restore(config, b)
		}
		if stopProgress(); err != nil {
			return err
		}
		taken := time.UnixMilli(int64(b.Taken))
		return c.print(restored{taken, b.Messages},
			fmt.Sprintf("The backup was taken at %s, and has %s. %s", timestamp(taken), counted(b.Messages, "message"), outcome))
	}
	return withoutClientFlags(cmd)
}

type restored struct {
	Taken    time.Time `json:"taken"`
	Messages int       `json:"messages"`
}

// A watchedReader counts its bytes, and fails once the command is interrupted.
type watchedReader struct {
	ctx    context.Context
	source io.Reader
	read   atomic.Int64
}

func (r *watchedReader) Read(buf []byte) (int, error) {
	if err := context.Cause(r.ctx); err != nil {
		return 0, err
	}
	n, err := r.source.Read(buf)
	r.read.Add(int64(n))
	return n, err
}
