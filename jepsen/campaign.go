package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"sync"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/ferrymq/ferry/jepsen/nemesis"
	"github.com/ferrymq/ferry/jepsen/report"
)

// A campaign is runs with consecutive seeds, until there have been enough faults and messages.
type campaign struct {
	options
	clients                []string
	minFaults, minMessages int
	parallel               int

	mu                  sync.Mutex
	started, ended, bad int
	counts              report.Counts
	faults              []nemesis.Strike
	recoveries          []time.Duration
}

func campaignCommand(out *string) *cobra.Command {
	c := &campaign{options: defaults(), clients: []string{"go", "amqp"}, minFaults: 1000, minMessages: 10_000_000, parallel: 2}
	c.Rounds, c.Rate = 12, 8000
	cmd := &cobra.Command{
		Use: "campaign", Short: "Make runs on three and five nodes, over each client, until there have been enough", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c.seedIfUnset(cmd)
			return c.conduct(cmd.Context(), cmd.OutOrStdout(), *out)
		},
	}
	c.addShared(cmd.Flags())
	cmd.Flags().StringSliceVar(&c.clients, "clients", c.clients, "the client libraries to take in turn")
	cmd.Flags().IntVar(&c.minFaults, "min-faults", c.minFaults, "how many faults must strike")
	cmd.Flags().IntVar(&c.minMessages, "min-messages", c.minMessages, "how many messages must be confirmed")
	cmd.Flags().IntVar(&c.parallel, "parallel", c.parallel, "how many clusters run at once")
	return cmd
}

// overlaps are taken in turn. There are five, so that each meets every size of cluster and every client.
var overlaps = []int{4, 5, 3, 6, 1}

// nth returns the plan of a run, counted from 0.
func (c *campaign) nth(n int) (plan, error) {
	o := c.options
	o.Seed, o.Nodes, o.Client, o.Overlap = o.Seed+uint64(n), 3+n%2*2, c.clients[n/2%len(c.clients)], overlaps[n%len(overlaps)]
	return o.plan()
}

func (c *campaign) conduct(ctx context.Context, w io.Writer, out string) error {
	if len(c.clients) == 0 || c.parallel < 1 {
		return errors.New("a campaign needs a client, and --parallel above 0")
	}
	for n := range 2 * len(c.clients) {
		if _, err := c.nth(n); err != nil {
			return err
		}
	}
	return withBinary(ctx, false, func(binary string) error {
		began := time.Now()
		group, ctx := errgroup.WithContext(ctx)
		for range c.parallel {
			group.Go(func() error { return c.work(ctx, w, binary, out) })
		}
		err := group.Wait()
		if err = errors.Join(err, c.print(w, time.Since(began))); c.bad > 0 {
			err = errors.Join(err, fmt.Errorf("%w in %d of the runs; their histories and logs are in %s", errViolation, c.bad, out))
		}
		return err
	})
}

func (c *campaign) work(ctx context.Context, w io.Writer, binary, out string) error {
	for {
		c.mu.Lock()
		n, enough := c.started, len(c.faults) >= c.minFaults && c.counts.Confirmed >= c.minMessages
		c.started++
		c.mu.Unlock()
		if enough {
			return nil
		}
		p, _ := c.nth(n) // conduct has tried every client.
		result, err := p.execute(ctx, binary, filepath.Join(out, fmt.Sprint(p.Seed)))
		if err != nil {
			return err
		}
		c.add(w, result)
	}
}

func (c *campaign) add(w io.Writer, r *report.Result) {
	c.mu.Lock()
	defer c.mu.Unlock()
	r.Print(w)
	if c.ended++; len(r.Breaches()) > 0 {
		c.bad++
	}
	c.faults = append(c.faults, r.Faults()...)
	for _, workload := range r.Workloads {
		c.counts.Add(workload.Events)
	}
	for _, recovery := range r.Recoveries {
		c.recoveries = append(c.recoveries, recovery.Took)
	}
}

func (c *campaign) print(out io.Writer, took time.Duration) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "\nruns\t%d in %v, from seed %d; %d with a violation\n", c.ended, took.Round(time.Second), c.Seed, c.bad)
	fmt.Fprintf(w, "messages\t%d confirmed, %d refused or rolled back, %d of unknown outcome\n", c.counts.Confirmed, c.counts.Refused, c.counts.Unknown)
	fmt.Fprintf(w, "deliveries\t%d, of which %d were marked repeats\n", c.counts.Received, c.counts.Marked)
	if slices.Sort(c.recoveries); len(c.recoveries) > 0 {
		at := func(share float64) float64 { return c.recoveries[int(share*float64(len(c.recoveries)-1))].Seconds() }
		fmt.Fprintf(w, "recoveries\t%d: median %.1f s, 99th percentile %.1f s, slowest %.1f s\n", len(c.recoveries), at(0.5), at(0.99), at(1))
	}
	fmt.Fprintf(w, "faults\t%d\n", len(c.faults))
	struck := map[string]int{}
	for _, s := range c.faults {
		struck[s.Name]++
	}
	for _, f := range nemesis.All {
		fmt.Fprintf(w, "  %s\t%d\n", f.Name, struck[f.Name])
	}
	return w.Flush()
}
