package workload

import (
	"context"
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
	r.checkers = append(r.checkers, check.Lost, check.Acked, check.Linearizable)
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
			_, err = getAndAck(p, number)
			continue
		}
		id := p.nextID()
		p.record(history.Event{Kind: history.Send, ID: id, Partition: number})
		err = p.client.Publish(p.ctx, smallQueue(number), driver.Message{Body: body(id, 0)})(p.ctx)
		p.record(history.Event{Kind: answerTo(err), ID: id})
	}
	return err
}

func getAndAck(p *process, number uint16) (found bool, err error) {
	p.record(history.Event{Kind: history.Get, Partition: number})
	d, ack, err := p.client.(driver.Getter).Get(p.ctx, smallQueue(number))
	if err == nil && ack == nil {
		p.record(history.Event{Kind: history.Empty})
		return false, nil
	}
	answer := history.Event{Kind: history.Fail}
	if err == nil {
		id := p.receive(history.Deliver, d).ID
		p.record(history.Event{Kind: history.Settle, ID: id, Partition: number})
		if err = ack(p.ctx); err == nil {
			answer = history.Event{Kind: history.Ack, ID: id}
		}
	}
	p.record(answer)
	return true, err
}

// empty gets what is left in one auditor's share of the queues, which shows the order of the last publishes too.
func (q *smallQueues) empty(ctx context.Context, p *process, auditor uint16) error {
	for key := range q.declared.Range {
		for number := key.(uint16); number%linearAuditors == auditor; {
			if found, err := getAndAck(p, number); err != nil {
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
