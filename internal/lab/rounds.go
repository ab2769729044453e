package lab

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"time"

	"github.com/spf13/pflag"

	"github.com/ferrymq/ferry/internal/load"
)

// A Contender is a running cluster, and the way to put a workload through it for a time.
type Contender struct {
	Name string
	Peer bool // Ratios are to the best of the peers.
	Run  func(context.Context, time.Duration) (Round, error)
}

// A Round is one measurement of one contender.
type Round struct {
	load.Result
	Cost Cost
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

// Measure runs the contenders in turn, and returns their rounds in the contenders' order.
func (r *Rounds) Measure(ctx context.Context, each time.Duration, contenders ...Contender) (Standings, error) {
	standings := make(Standings, len(contenders))
	for i, c := range contenders {
		if standings[i].Contender = c; r.WarmUp > 0 {
			if _, err := c.measure(ctx, "warm-up", r.WarmUp); err != nil {
				return nil, err
			}
		}
	}
	for round := range r.Count {
		for i := range standings {
			if round%2 == 1 { // None always runs in the same one's wake.
				i = len(standings) - 1 - i
			}
			measured, err := standings[i].measure(ctx, fmt.Sprint("round ", round+1), each)
			if err != nil {
				return nil, err
			}
			standings[i].Rounds = append(standings[i].Rounds, measured)
		}
	}
	return standings, nil
}

func (c Contender) measure(ctx context.Context, label string, duration time.Duration) (Round, error) {
	round, err := c.Run(ctx, duration)
	if err = cmp.Or(err, round.Err()); err != nil {
		return round, fmt.Errorf("%s, %s: %w", c.Name, label, err)
	}
	fmt.Fprintf(os.Stderr, "%-9s %-20s %8.0f a second; %d duplicated, %d out of order, %d left in the queue\n",
		label, c.Name, round.Rate, round.Duplicated, round.OutOfOrder, round.Left)
	return round, nil
}
