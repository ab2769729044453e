package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/node/disk"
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
				if args[0] == "-" {
					if err := makePrivate(os.Stdout); err != nil {
						return fmt.Errorf("keep the backup private: %w; give a file of this user's own", err)
					}
					_, err := c.backup(ctx, conn, os.Stdout)
					return err
				}
				return c.backupToFile(ctx, conn, args[0])
			})
		},
	}
}

// makePrivate is for a file that the shell has made, under its own umask.
func makePrivate(file *os.File) error {
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Mode()&0o077 == 0 {
		return err
	}
	return file.Chmod(0o600)
}

// backupToFile names the file only once it is whole and durable.
func (c *cli) backupToFile(ctx context.Context, conn *client.Conn, path string) error {
	if _, err := os.Lstat(path); err == nil {
		return fmt.Errorf("%s exists, and a backup replaces nothing; give another name, or delete it", path)
	}
	draft, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return fmt.Errorf("%w; give a file in a folder that this user can write", err)
	}
	size, err := c.backup(ctx, conn, draft)
	if err = errors.Join(err, draft.Sync(), draft.Close()); err == nil {
		err = os.Rename(draft.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(draft.Name()))
	}
	if err := (disk.OS{}).SyncFolder(filepath.Dir(path)); err != nil {
		return err
	}
	return c.print(map[string]int64{"bytes": size}, fmt.Sprintf("Wrote %s to %s.", formatSize(size), path))
}

func (c *cli) backup(ctx context.Context, conn *client.Conn, out io.Writer) (size int64, err error) {
	ctx, patience, cancel := c.patiently(ctx)
	defer cancel()
	var written atomic.Int64
	defer showProgress(false, func() string { return formatSize(written.Load()) + " written" })()
	err = conn.Admin().Backup(ctx, writerFunc(func(data []byte) (int, error) {
		patience.Stop() // A slow disk or pipe is not the cluster's silence.
		defer patience.Reset(c.timeout)
		written.Add(int64(len(data)))
		return out.Write(data)
	}))
	return written.Load(), explain(ctx, err)
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(data []byte) (int, error) { return f(data) }
