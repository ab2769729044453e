// Package workload is what clients do during a run. Each workload has its own queues, history and checkers.
package workload

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/wake"
	"github.com/ferrymq/ferry/jepsen/check"
	"github.com/ferrymq/ferry/jepsen/driver"
	"github.com/ferrymq/ferry/jepsen/history"
)

// A Workload is one way of using the broker.
type Workload struct {
	Name, About string
	share       float64 // Of the run's rate.
	setUp       func(*Run)
}

// All lists the workloads.
var All = []Workload{
	{"queue", "Publishers and competing consumers", 0.35, queue},
	{"backlog", "A queue that is consumed only at the end", 0.30, backlog},
	{"acks", "Consumers whose acks are confirmed, and one that retries or abandons all that it gets", 0.10, acks},
	{"refusals", "A short queue that refuses when it is full", 0.015, refusals},
	{"order", "A queue with a single active consumer", 0.10, order},
	{"keys", "Order keys, with competing consumers", 0.02, keys},
	{"dead-letters", "Messages that expire into another queue", 0.02, deadLetters},
	{"delay", "Delayed messages: for a while, or until a time", 0.02, delay},
	{"half", "Half-messages: committed, rolled back or left to the check-back", 0.005, half},
	{"transfer", "Atomic commits that move amounts between queues", 0.02, transfer},
	{"stream", "Readers of a stream, and at the end one on every node", 0.02, stream},
	{"group", "A group that shares a stream's partitions", 0.015, group},
	{"linear", "Many short histories of publish, get, ack and requeue", 0, linear},
}

// An Environment is what a run's workloads share.
type Environment struct {
	Driver driver.Driver
	Nodes  func() []driver.Node // The members now.
	Admin  *client.Conn         // Tells when queues are empty, whichever the driver.
	Rate   float64              // The messages a second that all the workloads together would offer.
	Seed   uint64
	Began  time.Time

	processes atomic.Uint32
}

// A Run is a workload under way.
type Run struct {
	Workload
	History history.Recorder
	env     *Environment

	// setUp fills these in.
	targets  []driver.Target
	checkers []check.Checker
	prepare  job // Runs to its end before the others.
	// Producers run until the drain, auditors from then on, and consumers throughout.
	producers, consumers, auditors []job
	// Each of these in turn counts what is still to be consumed.
	remaining []func(context.Context) (int, error)

	ctx                  context.Context
	end, stopProducing   context.CancelFunc
	producing, consuming sync.WaitGroup
}

const drainPoll = 50 * time.Millisecond

// Start declares a workload's queues, and sets its clients going. They stop at Drain, or when ctx ends.
func Start(ctx context.Context, w Workload, env *Environment, patience time.Duration) (*Run, error) {
	r := &Run{Workload: w, env: env, History: history.Recorder{Began: env.Began}}
	r.ctx, r.end = context.WithCancel(ctx)
	r.checkers = []check.Checker{check.Busy, check.Unexpected, check.Intact}
	r.checkIf(env.Driver.StoresOnce, check.Duplicates)
	w.setUp(r)

	starting, cancel := context.WithTimeout(r.ctx, patience)
	defer cancel()
	if err := r.newProcess().run(starting, r.declare); err != nil {
		r.end()
		return nil, fmt.Errorf("start workload %s: %w", w.Name, err)
	}
	var producing context.Context
	producing, r.stopProducing = context.WithCancel(r.ctx)
	r.spawn(producing, &r.producing, r.producers)
	r.spawn(r.ctx, &r.consuming, r.consumers)
	return r, nil
}

func (r *Run) declare(ctx context.Context, p *process) error {
	for _, t := range r.targets {
		if err := p.client.Declare(ctx, t); err != nil {
			return err
		}
	}
	if r.prepare == nil {
		return nil
	}
	return r.prepare(ctx, p)
}

func (r *Run) spawn(ctx context.Context, group *sync.WaitGroup, jobs []job) {
	for _, job := range jobs {
		p := r.newProcess()
		group.Go(func() { _ = p.run(ctx, job) })
	}
}

func (r *Run) checkIf(promised bool, c check.Checker) {
	if promised {
		r.checkers = append(r.checkers, c)
	}
}

// ConfirmedSince reports whether the workload has had a message confirmed since a time into the run.
func (r *Run) ConfirmedSince(since time.Duration) bool {
	for _, e := range slices.Backward(r.History.Events()) {
		if e.Time < since {
			break
		} else if e.Confirms() {
			return true
		}
	}
	return false
}

// Drain stops the producers, waits until all is consumed or ctx ends, and stops the rest.
func (r *Run) Drain(ctx context.Context) error {
	defer r.consuming.Wait()
	defer r.end()
	defer context.AfterFunc(ctx, r.end)()
	r.stopProducing()
	r.producing.Wait()
	r.spawn(r.ctx, &r.consuming, r.auditors)
	for _, remaining := range r.remaining {
		for stuck := error(nil); ; wake.Sleep(ctx, drainPoll) {
			count, err := remaining(ctx)
			if err == nil && count == 0 {
				break
			}
			if err == nil {
				stuck = fmt.Errorf("%d are left", count)
			} else if stuck == nil {
				stuck = err
			}
			if ctx.Err() != nil {
				return fmt.Errorf("workload %s did not drain: %w", r.Name, stuck)
			}
		}
	}
	return nil
}

// Check returns the verdicts on a drained run.
func (r *Run) Check() []check.Verdict { return check.Run(r.History.Events(), r.checkers...) }

func (r *Run) rate() float64 { return r.share * r.env.Rate }

// use has a target declared at the start, and emptied at the end.
func (r *Run) use(t driver.Target) driver.Target {
	r.targets = append(r.targets, t)
	r.remaining = append(r.remaining, func(ctx context.Context) (int, error) { return r.left(ctx, t) })
	if t.Partitions > 0 {
		r.reread(t)
	}
	return t
}

// anyTarget is use for a workload that needs only somewhere to send its messages.
func (r *Run) anyTarget(queue driver.Target) driver.Target {
	if r.env.Driver.StreamsOnly {
		return r.use(driver.Target{Name: r.Name, Partitions: groupPartitions})
	}
	queue.Name = r.Name
	return r.use(queue)
}

// left counts a queue's messages, or those that a stream's group has yet to commit.
func (r *Run) left(ctx context.Context, t driver.Target) (int, error) {
	if t.Partitions > 0 {
		info, err := r.env.Admin.Stream(t.Name).Group(t.Name).Info(ctx)
		return info.Lag, err
	}
	info, err := r.env.Admin.Queue(t.Name).Info(ctx)
	return held(info), err
}

func held(q client.QueueInfo) int { return q.Ready + q.Unacked + q.Retrying + q.DeadLetters }
