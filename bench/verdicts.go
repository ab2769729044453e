package main

import (
	"errors"
	"fmt"
	"os"
	"text/tabwriter"
	"time"

	"github.com/ferrymq/ferry/internal/lab"
)

// verdicts is the table that ends a run: each of Ferry's figures beside the best peer, its target and the machine's limit.
type verdicts struct {
	*tabwriter.Writer
	machine machine
	nodes   int

	watched  int      // The workloads in which no node was away,
	deposing []string // and those of them in which Ferry held an election all the same.
}

func newVerdicts(m machine, nodes int) verdicts {
	v := verdicts{Writer: tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0), machine: m, nodes: nodes}
	fmt.Fprintln(v, "\nWORKLOAD\tFIGURE\tBROKER\tTIMES BETTER\tTHAN\tTARGET\tMET\tLIMIT\tSET BY\tSHARE")
	return v
}

func (v *verdicts) add(w workload, standings lab.Standings, f lab.Figure) {
	best := standings.Best(f)
	for _, s := range standings {
		target := map[string]float64{ferryAMQP: w.overAMQP, ferryNative: w.natively}[s.Name]
		if target == 0 || !best.Peer {
			continue
		}
		ratio, met := standings.Ratio(s, f).Median, "yes"
		if ratio < target {
			met = "NO"
		}
		fmt.Fprintf(v, "%s\t%s\t%s\t%.1f\t%s\t%g\t%s\t", w.name, f.Name, s.Name, ratio, best.Name, target, met)
		if client := s.Spread(func(r lab.Round) float64 { return float64(r.Cost.Client) }).Median; client > 0 && !f.IsWait {
			limit := v.machine.limit(w.shape, v.nodes, time.Duration(client))
			fmt.Fprintf(v, "%.0f/s\t%s\t%.0f%%\n", limit.rate, limit.setBy, 100*s.Spread(f.Of).Median/limit.rate)
		} else {
			fmt.Fprintln(v, "\t\t")
		}
	}
}

func (v *verdicts) noteElections(w workload, terms int) {
	if v.watched++; terms > 0 {
		v.deposing = append(v.deposing, w.name)
	}
}

// finish prints the table, and fails if load alone has cost Ferry its leader.
func (v *verdicts) finish() error {
	err := v.Flush()
	if len(v.deposing) > 0 {
		return errors.Join(err, fmt.Errorf("no node was away, and yet Ferry elected a new leader during %q", v.deposing))
	} else if v.watched > 0 {
		fmt.Printf("\nFerry kept its leader through every workload without an outage (%d).\n", v.watched)
	}
	return err
}
