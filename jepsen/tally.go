package main

import (
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/ferrymq/ferry/jepsen/nemesis"
	"github.com/ferrymq/ferry/jepsen/report"
)

// A tally sums up some runs.
type tally struct {
	report.Counts
	report.Exposure
	runs, bad, missed int
	faults            []nemesis.Strike
	recoveries        []time.Duration
}

func (t *tally) add(r *report.Result, x report.Exposure) {
	if t.runs++; len(r.Breaches()) > 0 {
		t.bad++
	}
	t.faults, t.missed = append(t.faults, r.Faults()...), t.missed+len(r.Strikes)-len(r.Faults())
	t.Unconsumed, t.LostSectors = t.Unconsumed+x.Unconsumed, t.LostSectors+x.LostSectors
	for _, workload := range r.Workloads {
		t.Add(workload.Events)
	}
	for _, recovery := range r.Recoveries {
		t.recoveries = append(t.recoveries, recovery.Took)
	}
	slices.Sort(t.recoveries)
}

func (t *tally) printRow(w io.Writer, label string) {
	at := func(share float64) float64 { // By nearest rank.
		return t.recoveries[int(math.Ceil(share*float64(len(t.recoveries))))-1].Seconds()
	}
	fmt.Fprintf(w, "| %s | %d | %s | %s | %s | %s | %.1f s, %.1f s, %.1f s | %d |\n",
		label, t.runs, count(len(t.faults)), count(t.Confirmed), count(t.Unconsumed), count(t.LostSectors), at(0.5), at(0.99), at(1), t.bad)
}

// printTables writes the figures of all the runs and of each kind, in Markdown.
func printTables(w io.Writer, all *tally, kinds map[string]*tally) {
	fmt.Fprintln(w, "| Client and nodes | Runs | Faults | Confirmed | Unconsumed through a fault | Sectors lost | Recovery: median, 99%, slowest | Runs with a violation |")
	fmt.Fprintln(w, "| --- | --- | --- | --- | --- | --- | --- | --- |")
	for _, kind := range slices.Sorted(maps.Keys(kinds)) {
		kinds[kind].printRow(w, kind)
	}
	all.printRow(w, "**All**")

	bit := map[string]int{}
	for _, s := range all.faults {
		bit[s.Name]++
	}
	fmt.Fprintln(w, "\n| Family | Faults | Of each kind |\n| --- | --- | --- |")
	for _, family := range nemesis.Families {
		var sum int
		var each []string
		for _, f := range nemesis.All {
			if f.Family == family {
				sum, each = sum+bit[f.Name], append(each, fmt.Sprintf("%s %d", f.Name, bit[f.Name]))
			}
		}
		fmt.Fprintf(w, "| `%s` | %d | %s |\n", family, sum, strings.Join(each, ", "))
	}
	fmt.Fprintf(w, "\nAnother %s faults missed. There were %s recoveries, and %s deliveries, of which %s were marked repeats and %s were handed back on purpose.\n",
		count(all.missed), count(len(all.recoveries)), count(all.Received), count(all.Marked), count(all.HandedBack))
	fmt.Fprintf(w, "Besides the confirmed messages, %s were refused or rolled back, and %s had an unknown outcome.\n", count(all.Refused), count(all.Unknown))
}

func count(n int) string { return humanize.Comma(int64(n)) }
