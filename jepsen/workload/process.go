package workload

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/ferrymq/ferry/internal/wake"
	"github.com/ferrymq/ferry/jepsen/driver"
	"github.com/ferrymq/ferry/jepsen/history"
)

const (
	firstDialLimit, lastDialLimit = time.Second, 8 * time.Second
	redialPause                   = 150 * time.Millisecond
)

// A job is what a process does with one connection. If it fails, it is run again with another.
type job func(context.Context, *process) error

var errAgain = errors.New("the job goes on with another connection")

// A process is one client, with its part of the history.
type process struct {
	*Run
	id     history.Process
	random *rand.Rand
	client driver.Client
	pinned *driver.Node // The only node to dial, if any.
	sent   uint64
}

func (r *Run) newProcess() *process {
	id := r.env.processes.Add(1)
	return &process{Run: r, id: history.Process(id), random: rand.New(rand.NewPCG(r.env.Seed, uint64(id)))}
}

// run does a job until it succeeds, or else returns its last error once ctx has ended.
func (p *process) run(ctx context.Context, do job) (err error) {
	for limit := firstDialLimit; ctx.Err() == nil; wake.Sleep(ctx, redialPause) {
		dialing, cancel := context.WithTimeout(ctx, limit)
		p.client, err = p.env.Driver.Dial(dialing, p.pickNode())
		if dialing.Err() != nil {
			limit = min(limit+limit/2, lastDialLimit)
		}
		if cancel(); err != nil {
			continue
		}
		limit, err = firstDialLimit, do(ctx, p)
		if _ = p.client.Close(); err == nil {
			return nil
		}
	}
	return errors.Join(err, ctx.Err())
}

func (p *process) pickNode() driver.Node {
	if p.pinned != nil {
		return *p.pinned
	}
	nodes := p.env.Nodes()
	return nodes[p.random.IntN(len(nodes))]
}

func (p *process) record(e history.Event) {
	e.Process = p.id
	p.History.Record(e)
}

func (p *process) nextID() history.ID {
	p.sent++
	return history.NewID(p.id, p.sent)
}

// answerTo returns the kind of event that a publish's result is.
func answerTo(err error) history.Kind {
	switch {
	case err == nil:
		return history.Confirm
	case errors.Is(err, driver.ErrRefused):
		return history.Refuse
	}
	return history.Doubt
}

// receive records a delivery as one of the kinds of arrival, and returns the event.
func (p *process) receive(kind history.Kind, d driver.Delivery) history.Event {
	id, amount, intact := parse(d.Body)
	e := history.Event{Kind: kind, ID: id, Value: amount, Marked: d.Marked}
	if !intact {
		e = history.Event{Kind: history.Garble, Value: int64(len(d.Body))}
	} else if e.HasOffset() {
		e.Partition, e.Value = uint16(d.Partition), int64(d.Offset)
	}
	p.record(e)
	return e
}

// consume is the job of recording and acknowledging whatever comes from a target.
func consume(t driver.Target) job {
	if t.Partitions > 0 {
		return consumeAs(history.Read, t)
	}
	return consumeAs(history.Deliver, t)
}

func consumeAs(kind history.Kind, t driver.Target) job {
	return func(ctx context.Context, p *process) error {
		p.record(history.Event{Kind: history.Subscribe})
		return p.client.Consume(ctx, t, func(d driver.Delivery) { p.receive(kind, d) })
	}
}

// briefly has a job stop and start again every few seconds, on any node.
func briefly(do job) job {
	return func(ctx context.Context, p *process) error {
		ctx, cancel := context.WithTimeout(ctx, p.between(2*time.Second, 8*time.Second))
		defer cancel()
		return errors.Join(do(ctx, p), errAgain)
	}
}

// onNode has a job done through one of the members.
func onNode(i int, do job) job {
	return func(ctx context.Context, p *process) error {
		if p.pinned == nil {
			p.pinned = &p.env.Nodes()[i]
			return errAgain
		}
		return do(ctx, p)
	}
}

func (p *process) between(least, most time.Duration) time.Duration {
	return least + time.Duration(p.random.Int64N(int64(most-least)))
}
