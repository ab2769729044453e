package workload

import (
	"context"
	"errors"
	"time"

	"github.com/ferrymq/ferry/internal/wake"
	"github.com/ferrymq/ferry/jepsen/check"
	"github.com/ferrymq/ferry/jepsen/driver"
	"github.com/ferrymq/ferry/jepsen/history"
)

// compete adds a consumer that stays, and one that comes and goes.
func (r *Run) compete(consumer job) { r.consumers = append(r.consumers, consumer, briefly(consumer)) }

func queue(r *Run) {
	t := r.anyTarget(driver.Target{})
	r.publish(flow{to: t})
	r.compete(consume(t))
}

// backlog keeps its messages alive through every snapshot, compaction and install.
func backlog(r *Run) {
	t := r.anyTarget(driver.Target{SingleActiveConsumer: true})
	r.publish(flow{to: t})
	r.auditors = append(r.auditors, consume(t))
	r.checkIf(r.env.Driver.KeepsOrder && t.Partitions == 0, check.Order(1))
}

// acks needs a driver.Committer that is a driver.Shirker.
func acks(r *Run) {
	t := r.use(driver.Target{Name: r.Name})
	r.publish(flow{to: t})
	r.compete(transact(t, func(*process, []history.Event) []driver.Addressed { return nil }))
	r.producers = append(r.producers, shirk(t))
	r.checkers = append(r.checkers, check.Stays, check.HandedBack, check.Acked)
}

// A shirker ends shirkFor after its first delivery, and rests for up to maxShirkPause.
const shirkFor, maxShirkPause = 50 * time.Millisecond, time.Second

// shirk is the job of taking some messages, and then having them retried, or abandoning them with the connection.
func shirk(t driver.Target) job {
	return func(ctx context.Context, p *process) error {
		shirking, stop := context.WithCancel(ctx)
		defer stop()
		p.record(history.Event{Kind: history.Subscribe})
		err := p.client.(driver.Shirker).Shirk(shirking, t, p.random.IntN(2) == 0, func(d driver.Delivery) {
			p.record(history.Event{Kind: history.HandBack, ID: p.receive(history.Deliver, d).ID})
			time.AfterFunc(shirkFor, stop)
		})
		wake.Sleep(ctx, p.between(0, maxShirkPause))
		return errors.Join(err, errAgain)
	}
}

// transact is the job of committing the acks of each batch, with what step sends for it.
func transact(t driver.Target, step func(*process, []history.Event) []driver.Addressed) job {
	return func(ctx context.Context, p *process) error {
		p.record(history.Event{Kind: history.Subscribe})
		return p.client.(driver.Committer).Transact(ctx, t, func(batch []driver.Delivery) driver.Transaction {
			var taken []history.Event
			for _, d := range batch {
				taken = append(taken, p.receive(history.Deliver, d))
			}
			recordAll := func(kind history.Kind) {
				for _, e := range taken {
					p.record(history.Event{Kind: kind, ID: e.ID})
				}
			}
			sentBefore := p.sent
			publishes := step(p, taken)
			recordAll(history.Settle)
			return driver.Transaction{Publishes: publishes, Done: func(err error) {
				for number := sentBefore + 1; number <= p.sent; number++ {
					p.record(history.Event{Kind: answerTo(err), ID: history.NewID(p.id, number)})
				}
				if err == nil {
					recordAll(history.Ack)
				} else if errors.Is(err, driver.ErrRefused) {
					recordAll(history.Void)
				}
			}}
		})
	}
}

// refusals has a consumer that is away half of the time, so that its queue fills.
func refusals(r *Run) {
	t := r.use(driver.Target{Name: r.Name, MaxLength: 10})
	r.publish(flow{to: t})
	r.consumers = []job{func(ctx context.Context, p *process) error {
		wake.Sleep(ctx, time.Second)
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		return briefly(consume(t))(ctx, p)
	}}
	r.auditors = []job{consume(t)}
}

func order(r *Run) {
	t := r.use(driver.Target{Name: r.Name, SingleActiveConsumer: true})
	r.publish(flow{to: t})
	r.consumers = []job{briefly(consume(t)), briefly(consume(t))}
	r.checkIf(r.env.Driver.KeepsOrder, check.Order(1))
}

// A key moves one message for each round trip, so there must be enough of them to keep up.
const orderKeys = 64

// keyHold gives another message of the same key the time to arrive, if it could.
const keyHold = 5 * time.Millisecond

// keys needs a driver.Committer.
func keys(r *Run) {
	t := r.use(driver.Target{Name: r.Name})
	r.publish(flow{to: t, keys: orderKeys})
	r.compete(transact(t, func(p *process, _ []history.Event) []driver.Addressed {
		wake.Sleep(p.ctx, keyHold)
		return nil
	}))
	r.checkers = append(r.checkers, check.Stays, check.Acked, check.OneHolder(orderKeys))
	r.checkIf(r.env.Driver.KeepsOrder, check.Order(orderKeys))
}

func deadLetters(r *Run) {
	dead := driver.Target{Name: r.Name + ".dead", SingleActiveConsumer: true}
	r.publish(flow{to: r.use(driver.Target{Name: r.Name, DeadLetterQueue: dead.Name, TTL: 200 * time.Millisecond})})
	r.compete(consume(r.use(dead)))
	r.checkIf(r.env.Driver.KeepsOrder, check.Order(1))
}

func delay(r *Run) {
	r.remaining = append(r.remaining, func(ctx context.Context) (count int, err error) {
		for _, err = range r.env.Admin.Scheduled(ctx) {
			count++
		}
		return count, err
	})
	t := r.anyTarget(driver.Target{})
	r.publish(flow{to: t, maxDelay: 2 * time.Second})
	r.compete(consume(t))
	r.checkers = append(r.checkers, check.Early)
}
