// Command bench compares Ferry with RabbitMQ and NATS on this machine: three nodes of each, and rounds taken in turn.
//
//	go run ./bench
//
// See README.md for the method.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/spf13/pflag"

	"github.com/ferrymq/ferry/bench/internal/lab"
	"github.com/ferrymq/ferry/internal/load"
)

const nodes = lab.Nodes

type settings struct {
	rounds                         lab.Rounds
	duration                       time.Duration
	only, brokers, program, folder string
}

func main() {
	s := settings{rounds: lab.Rounds{Count: 3, WarmUp: time.Second}}
	s.rounds.AddFlags()
	pflag.DurationVar(&s.duration, "duration", 5*time.Second, "how long to publish in each round")
	pflag.StringVar(&s.only, "only", "", "a regular expression that picks workloads by name")
	pflag.StringVar(&s.brokers, "brokers", "", "a regular expression that picks brokers by name")
	lab.AddFerryFlag(&s.program)
	lab.AddFolderFlag(&s.folder)
	pflag.Parse()
	lab.Main(func(ctx context.Context) error { return compare(ctx, s) })
}

// A comparison is one run of the program.
type comparison struct {
	settings
	lab        *lab.Lab
	started    []*broker
	rabbitRate float64
	verdicts   *tabwriter.Writer
}

func compare(ctx context.Context, s settings) (err error) {
	only, badOnly := regexp.Compile(s.only)
	brokers, badBrokers := regexp.Compile(s.brokers)
	if err := errors.Join(s.rounds.Validate(), badOnly, badBrokers); err != nil {
		return err
	}
	chosen := slices.DeleteFunc(slices.Clone(workloads), func(w workload) bool { return !only.MatchString(w.name) })
	if len(chosen) == 0 {
		return errors.New("--only matches no workload; bench/README.md lists them")
	}
	c := comparison{settings: s, verdicts: tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)}
	if c.lab, err = lab.New(s.folder); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.lab.Close()) }()
	if c.started, err = startBrokers(ctx, c.lab, s.program, brokers); err != nil {
		return err
	}
	fmt.Fprintln(c.verdicts, "\nWORKLOAD\tFIGURE\tBROKER\tTIMES BETTER\tTHAN\tTARGET\tMET")
	for _, w := range chosen {
		if err := c.run(ctx, w); err != nil {
			return fmt.Errorf("%s: %w", w.name, err)
		}
	}
	return c.verdicts.Flush()
}

func (c *comparison) run(ctx context.Context, w workload) error {
	if w.halfOfRabbitMQ {
		if w.shape.Rate = int(c.rabbitRate / 2); w.shape.Rate == 0 {
			fmt.Fprintf(os.Stderr, "Skipping %q, which needs RabbitMQ's rate in %q\n", w.name, workloads[0].name)
			return nil
		}
	}
	rounds, contenders := c.rounds, c.contenders(w)
	if len(contenders) == 0 {
		return nil
	} else if w.outage != nil {
		rounds.WarmUp = 0
	}
	standings, err := rounds.Measure(ctx, c.duration, contenders...)
	for i := 0; i < len(w.figures) && err == nil; i++ {
		err = standings.Print(w.name, w.figures[i])
		c.judge(w, standings, w.figures[i])
	}
	if i := slices.IndexFunc(standings, func(s lab.Series) bool { return s.Name == rabbitQuorum }); i >= 0 && w.name == workloads[0].name {
		c.rabbitRate = standings[i].Spread(lab.Rate.Of).Median
	}
	return err
}

func (c *comparison) contenders(w workload) (contenders []lab.Contender) {
	for _, b := range c.started {
		if w.outage != nil && b.leader == nil {
			continue
		}
		contenders = append(contenders, lab.Contender{Name: b.name, Peer: b.peer, Run: func(ctx context.Context, duration time.Duration) (lab.Round, error) {
			shape, meter := w.shape, lab.Meter{Brokers: b.processes}
			if shape.Duration = duration; w.outage != nil {
				return w.outage.run(ctx, c.lab, b, shape)
			}
			result, err := load.Run(ctx, b, shape, meter.Report)
			return lab.Round{Result: result, Cost: meter.Cost()}, err
		}})
	}
	return contenders
}

func (c *comparison) judge(w workload, standings lab.Standings, f lab.Figure) {
	best := standings.Best(f)
	for _, s := range standings {
		if target := map[string]float64{ferryAMQP: w.overAMQP, ferryNative: w.natively}[s.Name]; target > 0 && best.Peer {
			ratio, met := standings.Ratio(s, f).Median, "yes"
			if ratio < target {
				met = "NO"
			}
			fmt.Fprintf(c.verdicts, "%s\t%s\t%s\t%.1f\t%s\t%g\t%s\n", w.name, f.Name, s.Name, ratio, best.Name, target, met)
		}
	}
}
