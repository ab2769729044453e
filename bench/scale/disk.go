package main

import (
	"context"
	"fmt"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/wake"
)

const (
	largeBody = kib
	// writtenCopies is how many messages enter queues at each fan-out, up to writtenMessages published.
	writtenMessages = 400_000
	writtenCopies   = 4_000_000

	passingBytes = 10_000_000_000
	// One message in strayGap stays behind.
	strayGap = 1000
	// diskAllowance is the open segment, the one before it, four spares, and room for the snapshot and the node's record.
	diskAllowance = 400 * mib
	// diskPatience is over two rounds of the collection that a node does by the clock.
	diskPatience = 70 * time.Second
)

// written compares what each node writes with the bodies that were published, until all have been acknowledged.
func written(ctx context.Context, c *cluster) error {
	bytesWritten := deviceWrites
	if _, err := c.read(bytesWritten); err != nil {
		c.printf("| %s | The disk has no counts, so these are the processes' own, which can be too high | | | |\n", c.trial)
		bytesWritten = processWrites
	}
	for _, fanOut := range []int{1, 10, 100} {
		count, body, key := c.sized(min(writtenMessages, writtenCopies/fanOut)), randomBody(largeBody), fmt.Sprint("to", fanOut)
		steps := []step{c.fill(count, func(ctx context.Context, conn *client.Conn, _ int) *client.Confirmation {
			return conn.Exchange("amq.direct").PublishAsync(ctx, key, body)
		})}
		for i := range fanOut {
			queue, err := c.conns[0].DeclareQueue(ctx, fmt.Sprint(key, ".", i))
			if err == nil {
				err = queue.Bind(ctx, "amq.direct", key)
			}
			if err != nil {
				return err
			}
			steps = append(steps, c.drain(queue.Name(), count, new(atomic.Int64)))
		}
		syscall.Sync() // Or what others had yet to write would count.
		before, err := c.read(bytesWritten)
		if err != nil {
			return err
		}
		if err := together(ctx, steps...); err != nil {
			return err
		}
		wrote, err := c.growth(bytesWritten, before)
		if err != nil {
			return err
		}
		c.atMost(fmt.Sprint("Bytes written for each body byte, fan-out ", fanOut), wrote/float64(count*largeBody), 1.2, ratio)
	}
	return nil
}

// withStrays publishes to the queue "passing", except that stray takes one message in strayGap.
func withStrays(stray publisher) publisher {
	plain := plainly("passing", largeBody)
	return func(ctx context.Context, conn *client.Conn, i int) *client.Confirmation {
		if i%strayGap == strayGap-1 {
			return stray(ctx, conn, i/strayGap)
		}
		return plain(ctx, conn, i)
	}
}

func delayedForADay() publisher {
	body := randomBody(largeBody)
	return func(ctx context.Context, conn *client.Conn, _ int) *client.Confirmation {
		return conn.Queue("passing").PublishAsync(ctx, body, client.Delay(24*time.Hour))
	}
}

// stragglers passes many bytes, and leaves a few messages among them delayed or unacknowledged, by turns.
func stragglers(ctx context.Context, c *cluster) error {
	if err := c.declare(ctx, "passing", "held"); err != nil {
		return err
	}
	count := c.sized(passingBytes / largeBody)
	strays, kinds := count/strayGap, []publisher{plainly("held", largeBody), delayedForADay()}
	hold := func(ctx context.Context) error {
		return c.conns[0].Queue("held").Consume(ctx, func(context.Context, *client.Message) error {
			<-ctx.Done()
			return client.ErrRelease
		}, client.Prefetch(min(strays+1, 65_535)))
	}
	pass := c.flow("passing", count, strays, withStrays(func(ctx context.Context, conn *client.Conn, i int) *client.Confirmation {
		return kinds[i%len(kinds)](ctx, conn, i)
	}))
	return during(ctx, func(ctx context.Context) error {
		wait, err := c.longestWait(ctx, pass)
		if err != nil {
			return err
		}
		c.note("Longest wait on quiet queues, with the cores saturated", inMillis(wait), millis)
		return inTurn(ctx, c.awaitQueue("held", func(q client.QueueInfo) bool { return q.Unacked == (strays+1)/2 }),
			func(ctx context.Context) error { return c.awaitDiskUse(ctx, float64(strays*largeBody)) })
	}, hold)
}

func (c *cluster) awaitDiskUse(ctx context.Context, live float64) error {
	target := 2*live + diskAllowance
	for start := time.Now(); ; {
		used, err := c.highest(diskUse)
		if err != nil {
			return err
		}
		if used <= target || time.Since(start) > diskPatience {
			c.note("Live bodies", live/mib, mebibytes)
			c.atMost("Disk use", used/mib, target/mib, mebibytes)
			c.note("Reached after", inMillis(time.Since(start)), millis)
			return nil
		}
		if !wake.Sleep(ctx, 100*time.Millisecond) {
			return context.Cause(ctx)
		}
	}
}
