package main

import (
	"context"
	"errors"
	"slices"
	"syscall"
	"time"

	"github.com/ferrymq/ferry/internal/lab"
	"github.com/ferrymq/ferry/internal/load"
)

// An outage takes a node away, and brings it back.
type outage struct {
	begin syscall.Signal
	end   func(ctx context.Context, l *lab.Lab, b *broker, node int) error
}

var (
	kill = outage{syscall.SIGKILL, func(ctx context.Context, l *lab.Lab, b *broker, node int) (err error) {
		l.Kill(b.processes[node])
		if b.processes[node], err = l.StartAgain(b.processes[node]); err != nil {
			return err
		}
		return lab.AwaitLog(ctx, b.processes[node:node+1], b.ready)
	}}
	freeze = outage{syscall.SIGSTOP, func(_ context.Context, _ *lab.Lab, b *broker, node int) error {
		return b.processes[node].Signal(syscall.SIGCONT)
	}}
)

const (
	// outagePatience outlasts any broker's failover.
	outagePatience = 2 * time.Minute
	// rejoinTime lets a node that has come back settle in before anything else is asked of its cluster.
	rejoinTime = 3 * time.Second
)

// survivors is a cluster whose clients stay away from the node that is to fail.
type survivors struct {
	amqpCluster
	whole  amqpCluster
	rejoin func() error
}

func (s survivors) Declare(ctx context.Context, layout load.Layout) error {
	return s.whole.Declare(ctx, layout)
}

func (s survivors) Delete(ctx context.Context, layout load.Layout) (int, error) {
	if err := s.rejoin(); err != nil {
		return 0, err
	}
	time.Sleep(rejoinTime)
	return s.amqpCluster.Delete(ctx, layout)
}

// run takes the leader away after a second of the workload, until the clients have finished.
func (o *outage) run(ctx context.Context, l *lab.Lab, b *broker, shape load.Shape) (lab.Round, error) {
	leader, err := b.leader(ctx)
	if err != nil {
		return lab.Round{}, err
	}
	urls, struck := b.amqp.urls, errors.New("the run ended before the outage; give a --duration over 1s")
	shape.Patience = outagePatience
	cluster := survivors{amqpCluster{urls: slices.Delete(slices.Clone(urls), leader, leader+1)}, b.amqp, func() error {
		if struck != nil {
			return struck
		}
		return o.end(ctx, l, b, leader)
	}}
	result, err := load.Run(ctx, cluster, shape, func(load.Progress) {
		if struck != nil {
			struck = b.processes[leader].Signal(o.begin)
		}
	})
	return lab.Round{Result: result}, err
}
