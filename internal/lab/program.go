package lab

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/spf13/pflag"
)

// Main runs a benchmark, and exits if it fails. The nodes are in process groups of their own,
// so a signal only ends the context, and this process lives to stop them.
func Main(run func(context.Context) error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// AddFolderFlag adds the flag whose value New takes.
func AddFolderFlag(folder *string) {
	pflag.StringVar(folder, "dir", "", "where the nodes' data goes for the run (default: the user's cache, since /tmp may be memory)")
}

// AddFerryFlag adds the flag whose value StartCluster takes.
func AddFerryFlag(program *string) {
	pflag.StringVar(program, "ferry", "", "the ferry program to measure (default: build this clone's)")
}

// Cache returns the folder for what is kept between runs.
func Cache() (string, error) {
	cache, err := os.UserCacheDir()
	return filepath.Join(cache, "ferry-peers"), err
}
