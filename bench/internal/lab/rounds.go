package lab

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"runtime"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/spf13/pflag"

	"github.com/ferrymq/ferry/internal/load"
)

// A Contender is a running cluster, and the way to put a workload through it for a time.
type Contender struct {
	Name string
	Run  func(context.Context, time.Duration) (load.Result, error)
}

// Rounds is how contenders take turns.
type Rounds struct {
	Count  int
	WarmUp time.Duration
}

// AddFlags lets a command line change the rounds.
func (r *Rounds) AddFlags() {
	pflag.IntVar(&r.Count, "rounds", r.Count, "how many times to measure each broker")
	pflag.DurationVar(&r.WarmUp, "warm-up", r.WarmUp, "how long each broker runs unmeasured first")
}

// Validate names the flag that is out of range.
func (r *Rounds) Validate() error {
	if r.Count < 1 {
		return fmt.Errorf("--rounds is %d; give 1 or more", r.Count)
	}
	return nil
}

// Compare measures the contenders in turn, and prints a table under the title. Its ratios are to the last contender.
func (r *Rounds) Compare(ctx context.Context, title string, each time.Duration, contenders ...Contender) error {
	turns := slices.Clone(contenders)
	if r.WarmUp > 0 {
		for _, c := range turns {
			if _, err := c.measure(ctx, "warm-up", r.WarmUp); err != nil {
				return err
			}
		}
	}
	results := map[string][]load.Result{}
	for round := range r.Count {
		for _, c := range turns {
			result, err := c.measure(ctx, fmt.Sprint("round ", round+1), each)
			if err != nil {
				return err
			}
			results[c.Name] = append(results[c.Name], result)
		}
		slices.Reverse(turns) // None always runs in the same one's wake.
	}
	fmt.Printf("\n%d nodes each, %s, %d x %s, on %d cores (%s/%s)\n\n", Nodes, title, r.Count, each, runtime.NumCPU(), runtime.GOOS, runtime.GOARCH)
	return printSummary(contenders, results)
}

func (c Contender) measure(ctx context.Context, label string, duration time.Duration) (load.Result, error) {
	result, err := c.Run(ctx, duration)
	if err = cmp.Or(err, result.Err()); err != nil {
		return result, fmt.Errorf("%s, %s: %w", c.Name, label, err)
	}
	fmt.Fprintf(os.Stderr, "%-9s %-15s %8.0f a second; %d duplicated, %d out of order, %d left in the queue\n",
		label, c.Name, result.Rate, result.Duplicated, result.OutOfOrder, result.Left)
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

func printSummary(contenders []Contender, results map[string][]load.Result) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "BROKER\tMEDIAN RATE\tLOWEST\tHIGHEST\tDELIVERY P50\tDELIVERY P99\tRATIO\tROUND BY ROUND")
	theirs := results[contenders[len(contenders)-1].Name]
	rounds := len(theirs)
	theirRate := spreadOf(rounds, func(i int) float64 { return theirs[i].Rate })
	for _, c := range contenders {
		own := results[c.Name]
		rate := spreadOf(rounds, func(i int) float64 { return own[i].Rate })
		p50 := spreadOf(rounds, func(i int) float64 { return own[i].DeliveryLatency.P50 })
		p99 := spreadOf(rounds, func(i int) float64 { return own[i].DeliveryLatency.P99 })
		ratio := spreadOf(rounds, func(i int) float64 { return own[i].Rate / theirs[i].Rate })
		fmt.Fprintf(table, "%s\t%.0f/s\t%.0f\t%.0f\t%.1f ms\t%.1f ms\t%.2f\t%.2f to %.2f\n", c.Name,
			rate.median, rate.lowest, rate.highest, p50.median, p99.median, rate.median/theirRate.median, ratio.lowest, ratio.highest)
	}
	return table.Flush()
}
