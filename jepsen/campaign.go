package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/ferrymq/ferry/jepsen/driver"
	"github.com/ferrymq/ferry/jepsen/report"
)

// A campaign is runs with consecutive seeds, until there have been enough faults and messages.
type campaign struct {
	options
	clients                []string
	minFaults, minMessages int
	parallel               int
	limit                  time.Duration

	began   time.Time
	started atomic.Int64
	mu      sync.Mutex
	all     tally
	kinds   map[string]*tally // By client and size.
}

func newCampaign() *campaign {
	c := &campaign{options: defaults(), clients: names(driver.All, driverName), minFaults: 1000, minMessages: 10_000_000, parallel: 3}
	c.Rounds, c.Rate, c.kinds = 8, 13_000, map[string]*tally{}
	return c
}

func campaignCommand(out *string) *cobra.Command {
	c := newCampaign()
	cmd := &cobra.Command{
		Use: "campaign", Short: "Make runs on three and five nodes, over each client, until there have been enough", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c.seedIfUnset(cmd)
			return c.conduct(cmd.Context(), cmd.OutOrStdout(), *out)
		},
	}
	c.addShared(cmd.Flags())
	cmd.Flags().StringSliceVar(&c.clients, "clients", c.clients, "the client libraries to take in turn")
	cmd.Flags().IntVar(&c.minFaults, "min-faults", c.minFaults, "how many faults must bite")
	cmd.Flags().IntVar(&c.minMessages, "min-messages", c.minMessages, "how many messages must be confirmed")
	cmd.Flags().IntVar(&c.parallel, "parallel", c.parallel, "how many clusters run at once")
	cmd.Flags().DurationVar(&c.limit, "time-limit", 0, "begin to stop after this long, even without enough (default: none)")
	return cmd
}

// overlaps are taken in turn. There are five, so that each meets every size of cluster and every client.
var overlaps = []int{6, 4, 6, 5, 1}

// unbatchedCost keeps a client that makes a call for each message from starving the other clusters.
const unbatchedCost = 3

// nth returns the plan of a run, counted from 0. Neighbours differ in client and size, so that the costly ones seldom run together.
func (c *campaign) nth(n int) (plan, error) {
	o, lap, client := c.options, n/len(c.clients), n%len(c.clients)
	o.Seed, o.Nodes, o.Client, o.Overlap = o.Seed+uint64(n), 3+(lap+client)%2*2, c.clients[client], overlaps[n%len(overlaps)]
	if p, _ := o.plan(); p.driver.Unbatched {
		o.Rate = max(1, o.Rate/unbatchedCost)
	}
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
		c.began = time.Now()
		group, ctx := errgroup.WithContext(ctx)
		for range c.parallel {
			group.Go(func() error { return c.work(ctx, w, binary, out) })
		}
		err := group.Wait()
		if c.all.runs > 0 {
			fmt.Fprintf(w, "\nFrom seed %d, in %v:\n\n", c.Seed, time.Since(c.began).Round(time.Second))
			printTables(w, &c.all, c.kinds)
		}
		if err == nil && !c.enough() {
			err = fmt.Errorf("the time ran out before %d faults and %d messages; raise --time-limit", c.minFaults, c.minMessages)
		}
		if c.all.bad > 0 {
			err = errors.Join(err, fmt.Errorf("%w in %d of the runs; their histories and logs are in %s", errViolation, c.all.bad, out))
		}
		return err
	})
}

func (c *campaign) work(ctx context.Context, w io.Writer, binary, out string) error {
	for !c.over() {
		p, _ := c.nth(int(c.started.Add(1) - 1)) // conduct has tried every client.
		p.cutShort = c.over
		result, err := p.execute(ctx, binary, filepath.Join(out, fmt.Sprint(p.Seed)))
		if err != nil {
			return err
		}
		c.add(w, result)
	}
	return nil
}

func (c *campaign) over() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.enough() || c.limit > 0 && time.Since(c.began) > c.limit
}

func (c *campaign) enough() bool {
	return len(c.all.faults) >= c.minFaults && c.all.Confirmed >= c.minMessages
}

func (c *campaign) add(w io.Writer, r *report.Result) {
	kind, exposure := fmt.Sprintf("`%s`, %d", r.Client, r.Nodes), r.Exposure()
	c.mu.Lock()
	defer c.mu.Unlock()
	r.Print(w)
	if c.kinds[kind] == nil {
		c.kinds[kind] = &tally{}
	}
	c.kinds[kind].add(r, exposure)
	c.all.add(r, exposure)
}
