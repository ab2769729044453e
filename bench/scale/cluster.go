package main

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/lab"
	"github.com/ferrymq/ferry/internal/wake"
)

const (
	kib = 1 << 10
	mib = 1 << 20
)

// A cluster is three running nodes, with a connection to each.
type cluster struct {
	*report
	lab.Ferry
	lab   *lab.Lab
	conns []*client.Conn
	share float64
}

func (c *cluster) start(ctx context.Context, program string) (err error) {
	if c.Ferry, err = c.lab.StartCluster(ctx, program); err != nil {
		return err
	}
	return errors.Join(c.Control.Close(), c.connect(ctx))
}

func (c *cluster) connect(ctx context.Context) error {
	for _, url := range c.NodeURLs {
		conn, err := client.Dial(ctx, url)
		if err != nil {
			return err
		}
		c.conns = append(c.conns, conn)
	}
	return nil
}

func (c *cluster) disconnect() (err error) {
	for _, conn := range c.conns {
		err = errors.Join(err, conn.Close())
	}
	c.conns = nil
	return err
}

func (c *cluster) close() error { return errors.Join(c.disconnect(), c.lab.Close()) }

// sized returns this run's share of a full count.
func (c *cluster) sized(full int) int { return max(int(float64(full)*c.share), 1) }

// rest waits for this run's share of a time, and never for longer than the whole.
func (c *cluster) rest(ctx context.Context, full time.Duration) error {
	wake.Sleep(ctx, min(time.Duration(float64(full)*c.share), full))
	return context.Cause(ctx)
}

func (c *cluster) declare(ctx context.Context, queues ...string) error {
	for _, name := range queues {
		if _, err := c.conns[0].DeclareQueue(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

// A step is one part of a trial.
type step func(context.Context) error

// together runs steps at once, until all have ended or one fails.
func together(ctx context.Context, steps ...step) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, s := range steps {
		group.Go(func() error { return s(ctx) })
	}
	return group.Wait()
}

// during runs work, and beside it steps that last until their context ends.
func during(ctx context.Context, work step, beside ...step) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	return together(ctx, append(beside, func(ctx context.Context) error {
		err := work(ctx)
		if err == nil {
			stop()
		}
		return err
	})...)
}

func timed(ctx context.Context, s step) (time.Duration, error) {
	start := time.Now()
	err := s(ctx)
	return time.Since(start), err
}

// onEachNode is a step that runs work on every connection at once.
func (c *cluster) onEachNode(work func(ctx context.Context, node int, conn *client.Conn) error) step {
	return func(ctx context.Context) error {
		var steps []step
		for node, conn := range c.conns {
			steps = append(steps, func(ctx context.Context) error { return work(ctx, node, conn) })
		}
		return together(ctx, steps...)
	}
}

// inTurn runs steps one after another, until one fails.
func inTurn(ctx context.Context, steps ...step) (err error) {
	for i := 0; i < len(steps) && err == nil; i++ {
		err = steps[i](ctx)
	}
	return err
}
