package main

import (
	"context"
	"math"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/wake"
)

const (
	catchUpMessages = 2_000_000
	// deadMessages leave a hole at the start of the log, so that a wiped node needs a snapshot.
	deadMessages = 300_000
	steadyRate   = 10_000
	watchGap     = 100 * time.Millisecond
)

// catchUp wipes a node under a backlog, and has it replace itself while clients keep the other two busy.
func catchUp(fromSnapshot bool) func(context.Context, *cluster) error {
	return func(ctx context.Context, c *cluster) error {
		err := c.declare(ctx, "backlog", "steady")
		if fromSnapshot && err == nil {
			err = c.flow("steady", c.sized(deadMessages), 0, plainly("steady", kib))(ctx)
		}
		if err != nil {
			return err
		}
		if err := inTurn(ctx, c.fill(c.sized(catchUpMessages), plainly("backlog", kib)), func(context.Context) error { return c.disconnect() }); err != nil {
			return err
		}
		last := len(c.Processes) - 1
		wiped := c.Processes[last]
		c.lab.Kill(wiped)
		c.NodeURLs = c.NodeURLs[:last]
		if err := inTurn(ctx, func(context.Context) error { return os.RemoveAll(c.lab.Path(wiped.Name())) }, c.connect); err != nil {
			return err
		}
		if err := c.underSteadyLoad(ctx, "before", func(ctx context.Context) error { return c.rest(ctx, 5*time.Second) }); err != nil {
			return err
		}
		return c.underSteadyLoad(ctx, "meanwhile", func(ctx context.Context) (err error) {
			if c.Processes[last], err = c.lab.StartAgain(wiped); err != nil {
				return err
			}
			return c.awaitCatchUp(ctx)
		})
	}
}

// underSteadyLoad runs work, and notes what clients got.
func (c *cluster) underSteadyLoad(ctx context.Context, when string, work step) error {
	var sent atomic.Int64
	publish := paced(steadyRate, plainly("steady", kib))
	flow := c.flow("steady", math.MaxInt32, 0, func(ctx context.Context, conn *client.Conn, i int) *client.Confirmation {
		defer sent.Add(1)
		return publish(ctx, conn, i)
	})
	began := time.Now()
	wait, err := c.longestWait(ctx, func(ctx context.Context) error {
		return during(ctx, func(ctx context.Context) error {
			err := work(ctx)
			c.note("Steady load "+when, float64(sent.Load())/time.Since(began).Seconds(), perSecond)
			return err
		}, func(ctx context.Context) error {
			if err := flow(ctx); ctx.Err() == nil {
				return err
			}
			return nil
		})
	})
	c.note("Longest wait "+when, inMillis(wait), millis)
	return err
}

// awaitCatchUp returns once every member is ready, and notes the time and memory that it took.
func (c *cluster) awaitCatchUp(ctx context.Context) error {
	var sender, receiver float64
	for began := time.Now(); ; {
		now, err := c.read(resident)
		if err != nil {
			return err
		}
		sender, receiver = max(sender, slices.Max(now[:len(now)-1])), max(receiver, now[len(now)-1])
		status, err := c.conns[0].Admin().Cluster(ctx)
		if err != nil {
			return err
		}
		if len(status.Nodes) == len(c.Processes) && !slices.ContainsFunc(status.Nodes, func(n client.Node) bool { return n.Report == nil || n.Report.State != "ready" }) {
			c.note("Until it votes", inMillis(time.Since(began)), millis)
			c.atMost("Memory of the others", sender/mib, 256, mebibytes)
			c.atMost("Memory of the wiped node", receiver/mib, 256, mebibytes)
			return nil
		}
		if !wake.Sleep(ctx, watchGap) {
			return context.Cause(ctx)
		}
	}
}
