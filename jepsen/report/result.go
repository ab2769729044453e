// Package report sums up a run, for the terminal and as a page of HTML.
package report

import (
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/ferrymq/ferry/jepsen/check"
	"github.com/ferrymq/ferry/jepsen/history"
	"github.com/ferrymq/ferry/jepsen/nemesis"
)

// A Result is what a run did, and what the checkers made of it.
type Result struct {
	Command    string // Repeats it.
	Client     string
	Nodes      int
	Seed       uint64
	Began      time.Time
	Took       time.Duration
	Strikes    []nemesis.Strike
	Recoveries []check.Recovery
	Verdicts   []check.Verdict // On the cluster.
	Workloads  []Workload
}

// A Workload is one workload's part of a Result.
type Workload struct {
	Name, About string
	Events      []history.Event
	Verdicts    []check.Verdict
}

// Counts are of a history's messages.
type Counts struct{ Sent, Confirmed, Refused, Unknown, Received, Marked, HandedBack int }

// Add counts a history too.
func (c *Counts) Add(events []history.Event) {
	for _, e := range events {
		switch {
		case e.Kind == history.Send:
			c.Sent++
		case e.Confirms():
			c.Confirmed++
		case e.Kind == history.Refuse || e.Kind == history.Rollback:
			c.Refused++
		case e.Kind == history.Doubt:
			c.Unknown++
		case e.Kind == history.HandBack:
			c.HandedBack++
		case e.Receives():
			if c.Received++; e.Marked {
				c.Marked++
			}
		}
	}
}

// Counts counts the workload's messages.
func (w Workload) Counts() (c Counts) {
	c.Add(w.Events)
	return c
}

// Counts counts the run's messages.
func (r *Result) Counts() (c Counts) {
	for _, w := range r.Workloads {
		c.Add(w.Events)
	}
	return c
}

// Faults lists the strikes that did not miss.
func (r *Result) Faults() []nemesis.Strike {
	return slices.DeleteFunc(slices.Clone(r.Strikes), func(s nemesis.Strike) bool { return s.Missed })
}

// A Breach is a verdict with violations, and what it is about.
type Breach struct {
	Of string
	check.Verdict
}

// Breaches lists what the checkers found. It is empty if the run passed.
func (r *Result) Breaches() (breaches []Breach) {
	for _, w := range append([]Workload{{Name: "cluster", Verdicts: r.Verdicts}}, r.Workloads...) {
		for _, v := range w.Verdicts {
			if v.Violations > 0 {
				breaches = append(breaches, Breach{w.Name, v})
			}
		}
	}
	return breaches
}

// SlowestRecovery returns the longest time from a healing until every node served.
func (r *Result) SlowestRecovery() (slowest time.Duration) {
	for _, recovery := range r.Recoveries {
		slowest = max(slowest, recovery.Took)
	}
	return slowest
}

// Print writes the verdict in a line, and for a failure, the violations and the command that repeats it.
func (r *Result) Print(w io.Writer) {
	breaches, verdict := r.Breaches(), "passed"
	if len(breaches) > 0 {
		verdict = "FAILED"
	}
	fmt.Fprintf(w, "%s: seed %d, %d nodes, %s client, %d faults (%d more missed), %d confirmed messages in %.0f s; slowest recovery %.1f s\n",
		verdict, r.Seed, r.Nodes, r.Client, len(r.Faults()), len(r.Strikes)-len(r.Faults()), r.Counts().Confirmed, r.Took.Seconds(), r.SlowestRecovery().Seconds())
	for _, b := range breaches {
		fmt.Fprintf(w, "  %s, %s: %d against %q\n", b.Of, b.Checker, b.Violations, b.Promise)
		for _, example := range b.Examples[:min(3, len(b.Examples))] {
			fmt.Fprintf(w, "    %s\n", example)
		}
	}
	if len(breaches) > 0 {
		fmt.Fprintf(w, "  repeat with: %s\n", r.Command)
	}
}
