package main

import (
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
}

func newVerdicts(m machine, nodes int) verdicts {
	v := verdicts{tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0), m, nodes}
	fmt.Fprintln(v, "\nWORKLOAD\tFIGURE\tBROKER\tTIMES BETTER\tTHAN\tTARGET\tMET\tLIMIT\tSET BY\tSHARE")
	return v
}

func (v verdicts) add(w workload, standings lab.Standings, f lab.Figure) {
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
