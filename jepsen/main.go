// Command jepsen runs real ferry processes under faults, through public clients, and checks what the clients saw.
package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/jepsen/cluster"
	"github.com/ferrymq/ferry/jepsen/nemesis"
	"github.com/ferrymq/ferry/jepsen/planted"
	"github.com/ferrymq/ferry/jepsen/workload"
)

var errViolation = errors.New("a promise was broken")

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := rootCommand().ExecuteContext(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "jepsen:", err)
		os.Exit(1)
	}
}

func rootCommand() *cobra.Command {
	o, out := defaults(), "jepsen-out"
	root := &cobra.Command{
		Use: "jepsen", Short: "Run a cluster under faults, and check that it keeps its promises",
		Args: cobra.NoArgs, SilenceUsage: true, SilenceErrors: true, CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
		RunE: func(cmd *cobra.Command, _ []string) error {
			o.seedIfUnset(cmd)
			p, err := o.plan()
			if err != nil {
				return err
			}
			return withBinary(cmd.Context(), o.Bug != "", func(binary string) error {
				folder := filepath.Join(out, fmt.Sprint(o.Seed))
				result, err := p.execute(cmd.Context(), binary, folder)
				if err != nil {
					return err
				}
				result.Print(cmd.OutOrStdout())
				if fmt.Fprintln(cmd.OutOrStdout(), "report:", filepath.Join(folder, "report.html")); len(result.Breaches()) > 0 {
					return fmt.Errorf("%w; the history and the nodes' logs are in %s", errViolation, folder)
				}
				return nil
			})
		},
	}
	o.add(root.Flags())
	root.PersistentFlags().StringVar(&out, "out", out, "the `folder` for each run's own")
	root.AddCommand(campaignCommand(&out), &cobra.Command{Use: "list", Short: "List the workloads, faults and bugs", Args: cobra.NoArgs, RunE: list})
	return root
}

func (o *options) seedIfUnset(cmd *cobra.Command) {
	if !cmd.Flags().Changed("seed") {
		o.Seed = rand.Uint64N(1e9)
	}
}

// withBinary builds ferry, and lends its path.
func withBinary(ctx context.Context, withBugs bool, use func(binary string) error) error {
	folder, err := os.MkdirTemp("", "jepsen-")
	if err != nil {
		return err
	}
	binary := filepath.Join(folder, "ferry")
	if withBugs {
		err = planted.Build(ctx, binary)
	} else {
		err = cluster.Build(ctx, binary)
	}
	if err == nil {
		err = use(binary)
	}
	return errors.Join(err, os.RemoveAll(folder))
}

func list(cmd *cobra.Command, _ []string) error {
	w := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "WORKLOAD")
	for _, item := range workload.All {
		fmt.Fprintf(w, "%s\t%s\n", item.Name, item.About)
	}
	fmt.Fprintln(w, "\nFAULT\tFAMILY")
	for _, item := range nemesis.All {
		fmt.Fprintf(w, "%s\t%s\t%s\n", item.Name, item.Family, item.About)
	}
	fmt.Fprintln(w, "\nBUG")
	for _, item := range planted.All {
		fmt.Fprintf(w, "%s\t%s\n", item.Name, item.About)
	}
	return w.Flush()
}
