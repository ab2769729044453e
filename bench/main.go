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
	"time"

	"github.com/spf13/pflag"

	"github.com/ferrymq/ferry/internal/lab"
)

type settings struct {
	rounds                 lab.Rounds
	duration               time.Duration
	suite, only, brokers   string
	program, folder, chart string
	nodes                  int
	tls                    bool
}

func main() {
	s := settings{rounds: lab.Rounds{Count: 3, WarmUp: time.Second}}
	s.rounds.AddFlags()
	pflag.DurationVar(&s.duration, "duration", 5*time.Second, "how long to publish in each round")
	pflag.StringVar(&s.suite, "suite", "main", "which workloads: main, shapes or http")
	pflag.StringVar(&s.only, "only", "", "a regular expression that picks workloads by name")
	pflag.StringVar(&s.brokers, "brokers", "", "a regular expression that picks brokers by name")
	pflag.IntVar(&s.nodes, "nodes", lab.Nodes, "how many nodes each broker has")
	pflag.BoolVar(&s.tls, "tls", false, "have clients use TLS, which leaves out plain stubs and HTTP")
	pflag.StringVar(&s.chart, "chart", "", "an SVG file to draw the rates in")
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
	verdicts   verdicts
	panels     []panel
}

func compare(ctx context.Context, s settings) (err error) {
	only, badOnly := regexp.Compile(s.only)
	brokers, badBrokers := regexp.Compile(s.brokers)
	if err := errors.Join(s.rounds.Validate(), badOnly, badBrokers); err != nil {
		return err
	}
	chosen := slices.DeleteFunc(slices.Clone(suites[s.suite]), func(w workload) bool {
		return !only.MatchString(w.name) || w.outage != nil && s.nodes < 3 || s.tls && w.plaintext
	})
	if len(chosen) == 0 || s.nodes < 1 {
		return errors.New("--suite, --only, --nodes and --tls leave no workload; bench/README.md lists them")
	}
	c := comparison{settings: s}
	if c.lab, err = lab.New(s.folder); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.lab.Close()) }()
	if c.lab.Nodes = s.nodes; s.tls {
		err = c.lab.UseTLS()
	}
	bare, unmeasured := measureMachine(c.lab)
	if err = errors.Join(err, unmeasured); err != nil {
		return err
	}
	fmt.Printf("Each broker has %d nodes.\n%s\n", s.nodes, bare.describe(s.nodes))
	if c.started, err = startBrokers(ctx, c.lab, s.program, brokers, chosen); err != nil {
		return err
	}
	c.verdicts = newVerdicts(bare, s.nodes)
	for _, w := range chosen {
		if err := c.run(ctx, w); err != nil {
			return fmt.Errorf("%s: %w", w.name, err)
		}
	}
	if s.chart != "" {
		err = writeChart(s.chart, c.panels)
	}
	return errors.Join(err, c.verdicts.finish())
}

func (c *comparison) run(ctx context.Context, w workload) error {
	if w.halfOfRabbitMQ {
		if w.shape.Rate = int(c.rabbitRate / 2); w.shape.Rate == 0 {
			fmt.Fprintf(os.Stderr, "Skipping %q, which needs RabbitMQ's rate in %q\n", w.name, mainSuite[0].name)
			return nil
		}
	}
	rounds, contenders := c.rounds, c.contenders(w)
	if len(contenders) == 0 {
		return nil
	} else if w.outage != nil {
		rounds.WarmUp = 0
	}
	before, err := c.ferryTerm()
	if err != nil {
		return err
	}
	standings, err := rounds.Measure(ctx, max(c.duration, w.shortest), contenders...)
	after, uncounted := c.ferryTerm()
	if err = errors.Join(err, uncounted); err == nil && w.outage == nil && after > 0 {
		c.verdicts.noteElections(w, after-before)
	}
	for i := 0; i < len(w.figures) && err == nil; i++ {
		err = standings.Print(w.name, w.figures[i])
		if c.verdicts.add(w, standings, w.figures[i]); !w.figures[i].IsWait {
			c.panels = append(c.panels, newPanel(len(c.panels), w.name, standings))
		}
	}
	if i := slices.IndexFunc(standings, func(s lab.Series) bool { return s.Name == rabbitQuorum }); i >= 0 && w.name == mainSuite[0].name {
		c.rabbitRate = standings[i].Spread(lab.Rate.Of).Median
	}
	return err
}

// ferryTerm is zero if Ferry is left out.
func (c *comparison) ferryTerm() (int, error) {
	for _, b := range c.started {
		if b.name == ferryNative || b.name == ferryAMQP {
			return lab.FerryTerm(b.processes)
		}
	}
	return 0, nil
}

func (c *comparison) contenders(w workload) (contenders []lab.Contender) {
	for _, b := range c.started {
		if w.goesThrough(b.door) {
			contenders = append(contenders, lab.Contender{Name: b.name, Peer: b.peer, Run: func(ctx context.Context, duration time.Duration) (lab.Round, error) {
				return w.run(ctx, c.lab, b, duration)
			}})
		}
	}
	return contenders
}
