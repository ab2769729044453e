// Command scale measures three nodes with big backlogs and with many queues, connections and delayed messages,
// and prints each figure beside its target. It reads the kernel's counts, so it needs Linux.
//
//	go run ./bench/scale
//
// See ../../docs/scale.md for the method.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"syscall"
	"time"

	"github.com/spf13/pflag"

	"github.com/ferrymq/ferry/internal/lab"
)

type options struct {
	only, folder, program string
	share                 float64
}

// A trial is one case, which gets a new cluster.
type trial struct {
	name string
	run  func(context.Context, *cluster) error
}

var trials = []trial{
	{"backlog", backlog},
	{"delayed", delayed(false)},
	{"delayed-ids", delayed(true)},
	{"queues", queues},
	{"connections-amqp", connections(dialAMQP)},
	{"connections-ferry", connections(dialFerry)},
	{"written", written},
	{"stragglers", stragglers},
	{"pause", pause},
	{"catch-up-log", catchUp(false)},
	{"catch-up-snapshot", catchUp(true)},
}

// patience is how long one trial may take.
const patience = 15 * time.Minute

func main() {
	var o options
	pflag.StringVar(&o.only, "only", "", "a regular expression that picks cases by name")
	pflag.Float64Var(&o.share, "share", 1, "the share of each case's full size to run, such as 0.1")
	lab.AddFerryFlag(&o.program)
	lab.AddFolderFlag(&o.folder)
	pflag.Parse()
	lab.Main(func(ctx context.Context) error {
		r := &report{out: os.Stdout}
		if err := measure(ctx, o, r); err != nil {
			return err
		}
		return r.err()
	})
}

func measure(ctx context.Context, o options, r *report) (err error) {
	chosen, err := choose(o.only)
	if err != nil {
		return err
	}
	if !(o.share > 0 && o.share <= 100) {
		return errors.New("give a --share above 0 and at most 100")
	}
	l, err := lab.New(o.folder)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, l.Close()) }()
	if o.program == "" {
		if o.program, err = l.BuildFerry(ctx); err != nil {
			return err
		}
	}
	r.printf("%d nodes on %d cores (%s/%s), at %g of the full size\n\n", lab.Nodes, runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, o.share)
	r.printf("| Case | Figure | Measured | Target | Met |\n| --- | --- | --- | --- | --- |\n")
	for _, t := range chosen {
		r.trial = t.name
		if failed := t.onNewCluster(ctx, o, r); failed != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", t.name, failed))
		}
		if ctx.Err() != nil {
			break
		}
	}
	return err
}

func choose(only string) (chosen []trial, err error) {
	pattern, err := regexp.Compile(only)
	if err != nil {
		return nil, fmt.Errorf("--only: %w", err)
	}
	var names []string
	for _, t := range trials {
		if names = append(names, t.name); pattern.MatchString(t.name) {
			chosen = append(chosen, t)
		}
	}
	if len(chosen) == 0 {
		return nil, fmt.Errorf("--only matches none of %v", names)
	}
	return chosen, nil
}

func (t trial) onNewCluster(ctx context.Context, o options, r *report) (err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	c := &cluster{report: r, share: o.share}
	if c.lab, err = lab.New(o.folder); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.close()) }()
	syscall.Sync() // Or freeing the last cluster's files would hold up this one's disk.
	if err := c.start(ctx, o.program); err != nil {
		return err
	}
	return t.run(ctx, c)
}
