package lab

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"text/tabwriter"
	"time"
)

// Standings are the rounds of some contenders on one workload.
type Standings []Series

// A Series is one contender's rounds.
type Series struct {
	Contender
	Rounds []Round
}

// A Figure is what contenders are compared by.
type Figure struct {
	Name   string
	Format string
	Of     func(Round) float64
	IsWait bool // Less is better.
}

// Rate is the usual figure.
var Rate = Figure{Name: "rate", Format: "%.0f/s", Of: func(r Round) float64 { return r.Rate }}

// A Spread is the middle and the ends of one figure over the rounds.
type Spread struct{ Lowest, Median, Highest float64 }

func spreadOf(rounds int, figure func(round int) float64) Spread {
	values := make([]float64, rounds)
	for round := range values {
		values[round] = figure(round)
	}
	slices.Sort(values)
	return Spread{values[0], (values[(rounds-1)/2] + values[rounds/2]) / 2, values[rounds-1]}
}

// Spread sums up one figure.
func (s Series) Spread(of func(Round) float64) Spread {
	return spreadOf(len(s.Rounds), func(round int) float64 { return of(s.Rounds[round]) })
}

// times says how many times better one value is than another.
func (f Figure) times(own, other float64) float64 {
	if f.IsWait {
		return other / own
	}
	return own / other
}

// Best returns the peer with the best median, or the first contender if there is no peer.
func (all Standings) Best(f Figure) Series {
	best := all[0]
	for _, s := range all {
		if s.Peer && (!best.Peer || f.times(s.Spread(f.Of).Median, best.Spread(f.Of).Median) > 1) {
			best = s
		}
	}
	return best
}

// Ratio says how many times better than the best peer a contender is. Its median is the ratio of medians, and its ends are those of single rounds.
func (all Standings) Ratio(s Series, f Figure) Spread {
	best := all.Best(f)
	ratio := spreadOf(len(s.Rounds), func(round int) float64 { return f.times(f.Of(s.Rounds[round]), f.Of(best.Rounds[round])) })
	ratio.Median = f.times(s.Spread(f.Of).Median, best.Spread(f.Of).Median)
	return ratio
}

// Print prints a table of one figure under a title.
func (all Standings) Print(title string, f Figure) error {
	fmt.Printf("\n%s: %s (%d rounds, %d cores, %s/%s)\n", title, f.Name, len(all[0].Rounds), runtime.NumCPU(), runtime.GOOS, runtime.GOARCH)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "BROKER\tMEDIAN\tLOWEST\tHIGHEST\tRATIO\tROUND BY ROUND\tBROKERS' CPU\tCLIENT'S CPU")
	for _, s := range all {
		own, ratio := s.Spread(f.Of), all.Ratio(s, f)
		fmt.Fprintf(table, "%s\t"+f.Format+"\t"+f.Format+"\t"+f.Format+"\t%.2f\t%.2f to %.2f\t%s\t%s\n",
			s.Name, own.Median, own.Lowest, own.Highest, ratio.Median, ratio.Lowest, ratio.Highest,
			s.cost(func(c Cost) time.Duration { return c.Brokers }), s.cost(func(c Cost) time.Duration { return c.Client }))
	}
	return table.Flush()
}

func (s Series) cost(part func(Cost) time.Duration) string {
	if median := s.Spread(func(r Round) float64 { return float64(part(r.Cost)) }).Median; median > 0 {
		return fmt.Sprintf("%.1f µs", median/float64(time.Microsecond))
	}
	return "-"
}
