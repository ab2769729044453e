package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/ferrymq/ferry/node/disk"
)

// A download writes a file that the cluster sends.
type download func(context.Context, io.Writer) error

// save writes one that has secrets to a new file, or for "-" to standard output.
func (c *cli) save(ctx context.Context, path string, from download) error {
	if path != "-" {
		return c.saveToFile(ctx, path, from)
	}
	if err := makePrivate(os.Stdout); err != nil {
		return fmt.Errorf("keep the output private: %w; give a file of this user's own", err)
	}
	_, err := c.fetch(ctx, from, os.Stdout)
	return err
}

// makePrivate is for a file that the shell has made, under its own umask.
func makePrivate(file *os.File) error {
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Mode()&0o077 == 0 {
		return err
	}
	return file.Chmod(0o600)
}

// saveToFile names the file only once it is whole and durable.
func (c *cli) saveToFile(ctx context.Context, path string, from download) error {
	if _, err := os.Lstat(path); err == nil {
		return fmt.Errorf("%s exists, and this replaces nothing; give another name, or delete it", path)
	}
	draft, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return fmt.Errorf("%w; give a file in a folder that this user can write", err)
	}
	size, err := c.fetch(ctx, from, draft)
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

func (c *cli) fetch(ctx context.Context, from download, out io.Writer) (size int64, err error) {
	ctx, patience, cancel := c.patiently(ctx)
	defer cancel()
	var written atomic.Int64
	defer showProgress(out == os.Stdout && isTerminal(os.Stdout), func() string { return formatSize(written.Load()) + " written" })()
	err = from(ctx, writerFunc(func(data []byte) (int, error) {
		patience.Stop() // A slow disk or pipe is not the cluster's silence.
		defer patience.Reset(c.timeout)
		written.Add(int64(len(data)))
		return out.Write(data)
	}))
	return written.Load(), explain(ctx, err)
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(data []byte) (int, error) { return f(data) }
