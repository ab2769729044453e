package workload

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/internal/wake"
	"github.com/ferrymq/ferry/jepsen/check"
	"github.com/ferrymq/ferry/jepsen/driver"
	"github.com/ferrymq/ferry/jepsen/history"
)

const (
	linearProcesses, linearAuditors = 3, 4
	// turnsPerQueue keeps each history short enough to search.
	turnsPerQueue = 40
	oneRequeueIn  = 4
	maxTurnPause  = 60 * time.Millisecond
)

// smallQueues moves all the processes on to a new queue after some turns.
type smallQueues struct {
	turns    atomic.Int64
	declared sync.Map // By number.
}

func smallQueue(number uint16) driver.Target {
	return driver.Target{Name: fmt.Sprint("linear.", number)}
}

// linear needs a driver.Getter.
func linear(r *Run) {
	q := &smallQueues{}
	r.producers = slices.Repeat([]job{q.takeTurns}, linearProcesses)
	for i := range uint16(linearAuditors) {
		r.auditors = append(r.auditors, func(ctx context.Context, p *process) error { return q.empty(ctx, p, i) })
	}
	r.remaining = append(r.remaining, func(context.Context) (queues int, _ error) {
		for range q.declared.Range {
			queues++
		}
		return queues, nil
	})
	r.checkers = append(r.checkers, check.Lost, check.Stays, check.Acked, check.Linearizable(r.env.Driver.RidesOut))
}

func (q *smallQueues) takeTurns(ctx context.Context, p *process) (err error) {
	for ; err == nil && ctx.Err() == nil; wake.Sleep(ctx, p.between(0, maxTurnPause)) {
		number := uint16(q.turns.Add(1) / turnsPerQueue)
		if _, declared := q.declared.Load(number); !declared {
			if err := p.client.Declare(ctx, smallQueue(number)); err != nil {
				return err
			}
			q.declared.Store(number, true)
		}
		if p.random.IntN(2) == 0 {
			_, err = getAndSettle(p, number, p.random.IntN(oneRequeueIn) == 0)
			continue
		}
		id := p.nextID()
		p.record(history.Event{Kind: history.Send, ID: id, Partition: number})
		err = p.client.Publish(p.ctx, smallQueue(number), driver.Message{Body: Body(id, 0)})(p.ctx)
		p.record(history.Event{Kind: answerTo(err), ID: id})
	}
	return err
}

func getAndSettle(p *process, number uint16, requeue bool) (found bool, err error) {
	p.record(history.Event{Kind: history.Get, Partition: number})
	d, settle, err := p.client.(driver.Getter).Get(p.ctx, smallQueue(number))
	if err != nil {
		p.record(history.Event{Kind: history.Fail})
		return false, err
	} else if settle == nil {
		p.record(history.Event{Kind: history.Empty})
		return false, nil
	}
	id, request, answer := p.receive(history.Deliver, d).ID, history.Settle, history.Ack
	if requeue {
		request, answer = history.HandBack, history.Requeue
	}
	p.record(history.Event{Kind: request, ID: id, Partition: number})
	if err = settle(p.ctx, requeue); errors.Is(err, driver.ErrRefused) && !requeue {
		answer = history.Void
	} else if err != nil {
		answer = history.Fail
	}
	p.record(history.Event{Kind: answer, ID: id})
	return true, err
}

// empty gets what is left in one auditor's share of the queues, which shows the order of the last publishes too.
func (q *smallQueues) empty(ctx context.Context, p *process, auditor uint16) error {
	for key := range q.declared.Range {
		for number := key.(uint16); number%linearAuditors == auditor; {
			if found, err := getAndSettle(p, number, false); err != nil {
				return err
			} else if found {
				continue
			}
			if left, err := p.left(ctx, smallQueue(number)); err != nil {
				return err
			} else if left == 0 {
				q.declared.Delete(number)
				break
			}
			wake.Sleep(ctx, 10*drainPoll)
		}
	}
	return nil
}
