package main

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ferrymq/ferry/internal/wake"
)

const (
	backlogMessages = 10_000_000
	smallBody       = 100
	// An empty queue's rates are those of filling it with shortBacklog messages and draining it, shortRounds times.
	shortBacklog = 100_000
	shortRounds  = 5
	redialPause  = 10 * time.Millisecond
)

// backlog fills a queue, keeps it through load and crashes, and drains it.
func backlog(ctx context.Context, c *cluster) error {
	count, short := c.sized(backlogMessages), c.sized(shortBacklog)
	var empty, full struct{ fill, drain time.Duration }
	var peak float64
	add := func(total *time.Duration, s step) step {
		return func(ctx context.Context) error {
			took, err := timed(ctx, s)
			*total += took
			return err
		}
	}
	// The machine's speed drifts, so the short rounds stand on either side of the long one.
	timeEmpty := func(ctx context.Context) (err error) {
		for i := 0; i < shortRounds && err == nil; i++ {
			err = inTurn(ctx, add(&empty.fill, c.fill(short, plainly("backlog", smallBody))),
				add(&empty.drain, c.drain("backlog", short, new(atomic.Int64))))
		}
		return err
	}
	notePeak := func(context.Context) error {
		highest, err := c.highest(peakResident)
		peak = max(peak, highest)
		return err
	}
	if err := inTurn(ctx,
		func(ctx context.Context) error { return c.declare(ctx, "backlog") },
		timeEmpty,
		add(&full.fill, c.fill(count, plainly("backlog", smallBody))),
		notePeak, c.crash("one node", 1), notePeak, c.crash("all three", len(c.Processes)),
		func(ctx context.Context) error { return pause(ctx, c) },
		add(&full.drain, c.drain("backlog", count, new(atomic.Int64))),
		timeEmpty, notePeak,
	); err != nil {
		return err
	}
	c.atMost("Peak memory", peak/mib, 256, mebibytes)
	compare := func(what string, full, empty time.Duration) {
		rate := float64(count) / full.Seconds()
		c.note(what, rate, perSecond)
		c.atLeast(what+", of an empty queue's rate", 100*rate/(float64(2*shortRounds*short)/empty.Seconds()), 80, percent)
	}
	compare("Fill", full.fill, empty.fill)
	compare("Drain", full.drain, empty.drain)
	return nil
}

// crash kills the first nodes, starts them again, and times how long it is until each has served the backlog's head.
func (c *cluster) crash(which string, nodes int) step {
	return func(ctx context.Context) (err error) {
		if err := c.disconnect(); err != nil {
			return err
		}
		c.lab.Kill(c.Processes[:nodes]...)
		start := time.Now()
		var clients []step
		for i := range nodes {
			if c.Processes[i], err = c.lab.StartAgain(c.Processes[i]); err != nil {
				return err
			}
			clients = append(clients, func(ctx context.Context) error { return awaitService(ctx, c.AMQPURLs[i]) })
		}
		if err := together(ctx, clients...); err != nil {
			return err
		}
		c.atMost("Serving after SIGKILL of "+which, inMillis(time.Since(start)), 2000, millis)
		return c.connect(ctx)
	}
}

// awaitService returns once a node has delivered a message of the backlog, and stored its return.
// It speaks AMQP, whose client has no pauses of its own between attempts.
func awaitService(ctx context.Context, url string) error {
	conn, err := amqp.Dial(url)
	for ; err != nil; conn, err = amqp.Dial(url) {
		if !wake.Sleep(ctx, redialPause) {
			return err
		}
	}
	defer conn.Close() //nolint:errcheck // It holds nothing by then.
	channel, err := conn.Channel()
	if err != nil {
		return err
	}
	if _, found, err := channel.Get("backlog", false); err != nil || !found {
		return errors.Join(err, errors.New("the backlog gave no message"))
	}
	return channel.Close()
}
