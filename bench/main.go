// Command bench compares Ferry with RabbitMQ on this machine: three nodes of each, one workload, rounds taken in turn.
//
//	go run ./bench
//
// Both brokers sync each message to a majority's disks before they confirm it. See README.md for the method.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/spf13/pflag"

	"github.com/ferrymq/ferry/bench/internal/lab"
	"github.com/ferrymq/ferry/internal/load"
)

const nodes = lab.Nodes

type settings struct {
	shape  load.Shape
	rounds int
	warmUp time.Duration
	folder string
}

func main() {
	s := settings{shape: load.DefaultShape()}
	s.shape.AddFlags(pflag.CommandLine)
	pflag.IntVar(&s.rounds, "rounds", 5, "how many times to measure each broker")
	pflag.DurationVar(&s.warmUp, "warm-up", 3*time.Second, "how long each broker runs unmeasured first")
	lab.AddFolderFlag(&s.folder)
	pflag.Parse()
	lab.Main(func(ctx context.Context) error { return compare(ctx, s) })
}

// A contender is a running cluster and its results so far.
type contender struct {
	name    string
	broker  load.Broker
	results []load.Result
}

func compare(ctx context.Context, s settings) (err error) {
	if s.rounds < 1 {
		return fmt.Errorf("--rounds is %d; give 1 or more", s.rounds)
	}
	if err := s.shape.Validate(); err != nil {
		return err
	}
	cache, err := lab.Cache()
	if err != nil {
		return err
	}
	l, err := lab.New(s.folder)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, l.Close()) }()

	fmt.Fprintln(os.Stderr, "Building and starting Ferry ...")
	ferry, err := l.StartFerry(ctx)
	if err != nil {
		return err
	}
	defer ferry.Control.Close() //nolint:errcheck // It has published nothing.
	fmt.Fprintln(os.Stderr, "Starting RabbitMQ ...")
	rabbit, err := startRabbitMQ(ctx, l, cache)
	if err != nil {
		return err
	}
	theirs := &contender{name: "RabbitMQ " + rabbitVersion, broker: rabbit}
	ours := []*contender{{name: "Ferry", broker: ferry}, {name: "Ferry, AMQP", broker: amqpCluster(ferry.AMQPURLs)}}

	turns := append(slices.Clone(ours), theirs)
	if s.warmUp > 0 {
		warmUp := s.shape
		warmUp.Duration = s.warmUp
		for _, c := range turns {
			if _, err := c.run(ctx, "warm-up", warmUp); err != nil {
				return err
			}
		}
	}
	for round := range s.rounds {
		for _, c := range turns {
			result, err := c.run(ctx, fmt.Sprint("round ", round+1), s.shape)
			if err != nil {
				return err
			}
			c.results = append(c.results, result)
		}
		slices.Reverse(turns) // None always runs in the same one's wake.
	}
	return printSummary(s, ours, theirs)
}

func (c *contender) run(ctx context.Context, label string, shape load.Shape) (load.Result, error) {
	result, err := load.Run(ctx, c.broker, shape, func(load.Progress) {})
	if err = cmp.Or(err, result.Err()); err != nil {
		return result, fmt.Errorf("%s, %s: %w", c.name, label, err)
	}
	fmt.Fprintf(os.Stderr, "%-9s %-15s %8.0f a second; %d duplicated, %d out of order, %d left in the queue\n",
		label, c.name, result.Rate, result.Duplicated, result.OutOfOrder, result.Left)
	return result, nil
}

// spread is the middle and the ends of one figure over the rounds.
type spread struct{ lowest, median, highest float64 }

func spreadOf(rounds int, figure func(round int) float64) spread {
	values := make([]float64, rounds)
	for round := range values {
		values[round] = figure(round)
	}
	slices.Sort(values)
	return spread{values[0], (values[(rounds-1)/2] + values[rounds/2]) / 2, values[rounds-1]}
}

func printSummary(s settings, ours []*contender, theirs *contender) error {
	fmt.Printf("\n%d nodes each, %d-byte messages, %d x %s, on %d cores (%s/%s)\n\n",
		nodes, s.shape.Size, s.rounds, s.shape.Duration, runtime.NumCPU(), runtime.GOOS, runtime.GOARCH)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "BROKER\tMEDIAN RATE\tLOWEST\tHIGHEST\tDELIVERY P50\tDELIVERY P99\tRATIO\tROUND BY ROUND")
	rateOf := func(c *contender) spread { return spreadOf(s.rounds, func(i int) float64 { return c.results[i].Rate }) }
	for _, c := range append(ours, theirs) {
		rate := rateOf(c)
		p50 := spreadOf(s.rounds, func(i int) float64 { return c.results[i].DeliveryLatency.P50 })
		p99 := spreadOf(s.rounds, func(i int) float64 { return c.results[i].DeliveryLatency.P99 })
		ratio := spreadOf(s.rounds, func(i int) float64 { return c.results[i].Rate / theirs.results[i].Rate })
		fmt.Fprintf(table, "%s\t%.0f/s\t%.0f\t%.0f\t%.1f ms\t%.1f ms\t%.2f\t%.2f to %.2f\n", c.name,
			rate.median, rate.lowest, rate.highest, p50.median, p99.median, rate.median/rateOf(theirs).median, ratio.lowest, ratio.highest)
	}
	return table.Flush()
}
