package workload

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/ferrymq/ferry/jepsen/check"
	"github.com/ferrymq/ferry/jepsen/driver"
	"github.com/ferrymq/ferry/jepsen/history"
)

const (
	publishers = 2
	// minRate keeps a publisher with a small share busy in a slow run.
	minRate    = 10
	burstPause = 20 * time.Millisecond
	// window is how much of its rate a publisher may have unconfirmed.
	window = 2 * time.Second
)

// A flow is a steady supply of messages.
type flow struct {
	to       driver.Target
	keys     uint64 // Given in turn, if there are any.
	maxDelay time.Duration
}

// publish adds a flow's publishers, and checks that nothing of theirs is lost.
func (r *Run) publish(f flow) {
	r.producers = append(r.producers, slices.Repeat([]job{f.send}, publishers)...)
	r.checkers = append(r.checkers, check.Lost)
	r.checkIf(r.env.Driver.RidesOut, check.Answered)
	r.checkIf(f.to.MaxLength == 0, check.Accepted)
}

func (r *Run) publisherRate() float64 { return max(r.rate()/publishers, minRate) }

type unconfirmed struct {
	id   history.ID
	wait driver.Confirmation
}

// send publishes until ctx ends or an outcome is unknown, and then waits for the rest of its answers.
func (f flow) send(ctx context.Context, p *process) error {
	rate := p.publisherRate()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	waiting, answered := make(chan unconfirmed, int(rate*window.Seconds())), make(chan struct{})
	go func() {
		defer close(answered)
		for u := range waiting {
			err := u.wait(p.ctx)
			if p.record(history.Event{Kind: answerTo(err), ID: u.id}); answerTo(err) == history.Doubt {
				fail(err)
			}
		}
	}()
	for due, ticks := 0.0, time.Tick(burstPause); ctx.Err() == nil; <-ticks {
		for due += rate * burstPause.Seconds(); due >= 1 && ctx.Err() == nil; due-- {
			id := p.nextID()
			m := f.message(id, p)
			p.record(history.Event{Kind: history.Send, ID: id, Value: int64(m.Delay)})
			if m.Delay > 0 && p.random.IntN(2) == 0 { // A wrong clock could move this one.
				m.Delay, m.At = 0, time.Now().Add(m.Delay+time.Millisecond).Truncate(time.Millisecond)
			}
			waiting <- unconfirmed{id, p.client.Publish(p.ctx, f.to, m)}
		}
	}
	close(waiting)
	<-answered
	return context.Cause(ctx)
}

func (f flow) message(id history.ID, p *process) driver.Message {
	m := driver.Message{Body: Body(id, 0)}
	if f.keys > 0 {
		m.Key = strconv.FormatUint(id.Number()%f.keys, 10)
	}
	if f.maxDelay > 0 {
		m.Delay = p.between(time.Millisecond, f.maxDelay).Truncate(time.Millisecond)
	}
	return m
}
